"""What ranks must agree on in a call, and the error that says which of them differs."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from surefoot import errors
from surefoot.distributed._errors import named

_LONGEST_TEXT = 1000


class Terms:
    """One rank's account of a call. Ranks are those of the world.

    `common` must be the same on every rank. `sent[b]` on rank a must equal `expected[a]` on rank b.
    A rank that cannot make the call has a `refusal` instead.
    """

    def __init__(self, kind: str, /, **common: object) -> None:
        self.common = {"call": kind, **{name: str(value) for name, value in common.items()}}
        self.sent: dict[int, str] = {}
        self.expected: dict[int, str] = {}
        self.refusal: tuple[str, str] | None = None

    @classmethod
    def refusing(cls, error: BaseException) -> "Terms":
        terms = cls("")
        terms.refusal = type(error).__name__, str(error)[:_LONGEST_TEXT]
        return terms

    def digest(self) -> int:
        """Zero for a refusal."""
        return 0 if self.refusal else _hash(self.common) | 1

    def balance(self, rank: int) -> int:
        """Cancels out over the ranks under exclusive or, if each gets what it expects."""
        total = 0
        for peer, shape in self.sent.items():
            total ^= _hash((rank, peer, shape))
        for peer, shape in self.expected.items():
            total ^= _hash((peer, rank, shape))
        return total

    def fields(self) -> list[Any]:
        """For JSON."""
        return [self.common, list(self.sent.items()), list(self.expected.items()), self.refusal]

    @classmethod
    def from_fields(cls, fields: list[Any]) -> "Terms":
        terms = cls("")
        terms.common, sent, expected, terms.refusal = fields
        terms.sent, terms.expected = dict(sent), dict(expected)
        return terms


def _hash(value: object) -> int:
    return int.from_bytes(hashlib.blake2b(ascii(value).encode(), digest_size=8).digest(), "little")


def disagreement(call: str, accounts: Mapping[int, Terms]) -> Exception | None:
    """The error for the first way in which the ranks' accounts differ."""
    ranks = sorted(accounts)
    for rank in ranks:
        if refusal := accounts[rank].refusal:
            kind = getattr(errors, refusal[0]) if refusal[0] in errors.__all__ else errors.Error
            error: Exception = kind(f"{call}: rank {rank} could not make its call: {refusal[1]}")
            return error
    for name in dict.fromkeys(name for rank in ranks for name in accounts[rank].common):
        holders = defaultdict(list)
        for rank in ranks:
            holders[accounts[rank].common.get(name, "none")].append(rank)
        if len(holders) > 1:
            return _difference(call, name, holders)
    for source in ranks:
        for target in ranks:
            sent = accounts[source].sent.get(target, "nothing")
            expected = accounts[target].expected.get(source, "nothing")
            if sent != expected:
                return errors.ValueError(
                    f"{call}: each rank must expect what it is sent, but rank {source} sends "
                    f"{sent} to rank {target}, which expects {expected}"
                )
    return None


def _difference(call: str, name: str, holders: dict[str, list[int]]) -> Exception:
    usual, *odd = sorted(holders, key=lambda value: -len(holders[value]))

    def clause(value: str) -> str:
        verb = "has" if len(holders[value]) == 1 else "have"
        return f"{named(holders[value])} {verb} {value[:_LONGEST_TEXT]}"

    kind = errors.TypeError if name == "dtype" else errors.ValueError
    return kind(
        f"{call}: {'the call' if name == 'call' else name} must be the same on every rank, but "
        f"{' and '.join(map(clause, odd[:4]))} where {clause(usual)}"
    )
