"""Messages from one rank to another. The sender offers, and data moves if the receiver accepts."""

import itertools
import math
from collections.abc import Callable
from typing import Any

from surefoot import errors
from surefoot.distributed._agreement import Terms, disagreement
from surefoot.distributed._blocks import Block
from surefoot.distributed._channel import Channel
from surefoot.distributed._engine import Engine, Operation, Pause, Refusal, Steps
from surefoot.distributed._errors import DistBackendError
from surefoot.distributed._wire import PAIRS, Transfer


class _End:
    """One end of a message. `peer` is a rank of the world, or None for any sender."""

    def __init__(
        self, call: str, channel: Channel, peer: int | None, tag: int, terms: Terms
    ) -> None:
        self.call, self.channel, self.peer, self.tag, self.terms = call, channel, peer, tag, terms
        self.block: Block | None = None
        self.room_for: Callable[[int], Block] | None = None
        self.transfer = Transfer(channel.wire)
        self.error: Exception | None = None
        self.is_matched = False

    def awaited(self) -> list[int]:
        if self.peer is not None:
            return [self.peer]
        return [self.channel.ranks[peer] for peer in self.channel.peers]


class Post:
    """Matches this rank's sends and receives with the others', in the order of the calls."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._wire = engine, engine.wire
        self._numbers = itertools.count()
        self._sends: dict[int, _End] = {}
        self._receives: list[_End] = []
        self._offers: list[tuple[int, str, int, int, int, list[Any]]] = []
        self._wire.handlers.update(offer=self._note_offer, answer=self._note_answer)

    def send(
        self,
        call: str,
        channel: Channel,
        peer: int,
        tag: int,
        terms: Terms,
        block: Block,
        timeout: float,
    ) -> Operation:
        end = _End(call, channel, peer, tag, terms)
        end.block = block
        with self._engine.lock:
            number = next(self._numbers)
            self._sends[number] = end
            self._wire.note(peer, "offer", channel.key, tag, number, block.size, terms.fields())
            return self._start(end, timeout, lambda: None)

    def receive(
        self,
        call: str,
        channel: Channel,
        peer: int | None,
        tag: int,
        terms: Terms,
        room_for: Callable[[int], Block],
        finish: Callable[[int, Block], Any],
        timeout: float,
    ) -> Operation:
        """The result is `finish(sender, room_for(size))`, once that room has been filled."""
        end = _End(call, channel, peer, tag, terms)
        end.room_for = room_for
        with self._engine.lock:
            self._receives.append(end)
            for offer in self._offers:
                if self._accepts(end, *offer):
                    self._offers.remove(offer)
                    break
            return self._start(end, timeout, lambda: finish(end.peer, end.block))  # type: ignore

    def withdraw_receives(self, channel: Channel | None = None) -> None:
        """End those that nothing has matched, as their group or their process is ending."""
        with self._engine.lock:
            for end in [end for end in self._receives if channel in (None, end.channel)]:
                self._receives.remove(end)
                end.error = DistBackendError(f"{end.call}: its group ended before a message came")
                end.is_matched = True

    def _start(self, end: _End, timeout: float, finish: Callable[[], Any]) -> Operation:
        def abandon(reason: str) -> None:
            if end in self._receives:
                self._receives.remove(end)
            end.channel.abandon(reason)

        operation = Operation(end.call, self._run(end, finish), timeout, abandon)
        self._engine.submit(operation, operation)
        return operation

    def _run(self, end: _End, finish: Callable[[], Any]) -> Steps:
        def is_matched() -> bool:
            if not end.is_matched:
                self._require_partner(end)
            return end.is_matched

        def has_arrived() -> bool:
            if end.transfer.is_over():
                return True
            self._wire.require_alive(*end.awaited())
            return False

        yield Pause(is_matched, end.awaited, awaits_calls=len(end.awaited()) == 1)
        if end.error is not None:
            raise Refusal(end.error)
        yield Pause(has_arrived, end.awaited, end.transfer.size)
        return finish()

    def _require_partner(self, end: _End) -> None:
        """A rank's notes keep their order, so none follows the one that closes its channel."""
        absence = None
        for rank in end.awaited():
            try:
                end.channel.require_present(rank, math.inf)
                return
            except DistBackendError as error:
                absence = absence or error
        if absence is not None:
            if end in self._receives:
                self._receives.remove(end)
            raise Refusal(DistBackendError(f"{end.call}: {absence}"))

    def _note_offer(self, *offer: Any) -> None:
        if not any(self._accepts(end, *offer) for end in self._receives):
            self._offers.append(offer)

    def _accepts(
        self, end: _End, rank: int, key: str, tag: int, number: int, size: int, fields: list[Any]
    ) -> bool:
        if (key, tag) != (end.channel.key, end.tag) or end.peer not in (None, rank):
            return False
        self._receives.remove(end)
        end.peer, end.is_matched = rank, True
        terms = end.terms
        end.error = self._difference(
            end.call, rank, Terms.from_fields(fields), self._wire.rank, terms
        )
        if end.error is None and end.room_for is not None:
            try:
                end.block = end.room_for(size)
            except errors.Error as error:
                end.error, terms = error, Terms.refusing(error)
        if end.block is not None and rank != self._wire.rank:
            end.transfer.receive(rank, PAIRS, end.block)
        elif end.block is not None and (source := self._sends[number].block):
            end.block.view()[:] = source.view()
        self._wire.note(rank, "answer", number, terms.fields())
        return True

    def _note_answer(self, rank: int, number: int, fields: list[Any]) -> None:
        # Receives are posted in the order of the answers, so sends in that order need no own tags.
        end = self._sends.pop(number)
        end.is_matched = True
        end.error = self._difference(
            end.call, self._wire.rank, end.terms, rank, Terms.from_fields(fields)
        )
        if end.error is None and end.block is not None and rank != self._wire.rank:
            end.transfer.send(rank, PAIRS, end.block)

    @staticmethod
    def _difference(
        call: str, sender: int, sent: Terms, receiver: int, expected: Terms
    ) -> Exception | None:
        for rank, terms in ((sender, sent), (receiver, expected)):
            if terms.refusal:
                return disagreement(call, {rank: terms})
        for name, value in sent.common.items():
            if value != (wanted := expected.common.get(name)):
                kind = errors.TypeError if name == "dtype" else errors.ValueError
                shown = "" if name == "call" else f"{name} "
                return kind(
                    f"{call}: each rank must expect what it is sent, but rank {sender} sends "
                    f"{shown}{value} to rank {receiver}, which expects {wanted}"
                )
        return None
