"""All that global tensors ask of `surefoot.distributed`."""

import collections
import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from typing import Any

from surefoot import distributed, errors
from surefoot._tensor import Tensor
from surefoot.distributed._groups import _ensure_default_group, _local_group

_ADVICE = "every rank must run the same ops on global tensors, item(), numpy() and print() included"

#: Ranks repeat a checkpointed function at different times, so they must not wait for each other.
in_backward = ContextVar("in_backward", default=False)


class Traffic:
    #: The bytes of tensors that this rank has sent.
    sent = 0


def rank() -> int:
    return _ensure_default_group().rank()


def size() -> int:
    return _ensure_default_group().size()


def _run(collective: Callable[..., Any], ranks: Sequence[int], *args: Any) -> None:
    """Each set of ranks has one group, in which ranks that do different things are found out."""
    group = None if len(ranks) == size() else _local_group(sorted(ranks))
    try:
        collective(*args, group=group)
    except (errors.ValueError, errors.TypeError) as error:
        error.args = (f"{error}; {_ADVICE}",)
        raise


def exchange(
    sends: Mapping[int, Tensor], receives: Mapping[int, Tensor], ranks: Sequence[int], none: Tensor
) -> None:
    """All of `ranks` send to some of them and receive from some. `none` is an empty tensor."""
    if len(ranks) > 1:
        Traffic.sent += sum(part.nbytes for part in sends.values())
        lists = ([parts.get(peer, none) for peer in sorted(ranks)] for parts in (receives, sends))
        _run(distributed.all_to_all, ranks, *lists)


def summed(tensor: Tensor, ranks: Sequence[int]) -> Tensor:
    """The sum of the tensors that `ranks` hold, in memory of its own."""
    total = tensor.clone()
    if len(ranks) > 1:
        Traffic.sent += 2 * total.nbytes * (len(ranks) - 1) // len(ranks)
        _run(distributed.all_reduce, ranks, total)
    return total


def from_first(tensor: Tensor, ranks: Sequence[int]) -> Tensor:
    """The tensor that the first of `ranks` holds."""
    copy = tensor.clone()
    if len(ranks) > 1:
        _run(distributed.broadcast, ranks, copy, ranks[0])
    return copy


def from_all(call: str, value: Any) -> list[Any]:
    """The value of each rank of the job."""
    pairs = [(call, value)] * size()
    if len(pairs) > 1:
        _run(distributed.all_gather_object, range(size()), pairs, (call, value))
        require_same(call, "the call", {rank: pair[0] for rank, pair in enumerate(pairs)})
    return [value for _, value in pairs]


def from_one(value: Any, source: int) -> Any:
    """The value of one rank of the job."""
    values = [value]
    if size() > 1:
        _run(distributed.broadcast_object_list, range(size()), values, source)
    return values[0]


def require_same(call: str, name: str, values: Mapping[int, Any]) -> None:
    """Raise unless each rank has the same value, naming one that differs from most."""
    ((usual, _),) = collections.Counter(values.values()).most_common(1)
    for odd, value in values.items():
        if value != usual:
            other = next(rank for rank in values if values[rank] == usual)
            raise errors.ValueError(
                f"{call}: {name} must be the same on every rank, but rank {odd} has {value} "
                f"and rank {other} has {usual}"
            )


@contextlib.contextmanager
def failing_together(call: str, where: str = "on rank") -> Iterator[None]:
    """If the block raises on any rank of the job, raise on all of them."""
    try:
        yield
    except Exception as error:
        kinds = (
            k for k in type(error).__mro__ if k.__module__.startswith(("surefoot", "builtins"))
        )
        # These two kinds need more than a message to be made.
        kind = next(k for k in kinds if not issubclass(k, (UnicodeError, SyntaxError)))
        from_all(call, (kind, str(error)))
        if size() > 1 and isinstance(error, errors.Error):
            error.args = (f"{error} ({where} {rank()})",)
        raise
    for culprit, failure in enumerate(from_all(call, None)):
        if failure is not None:
            raise failure[0](f"{failure[1]} ({where} {culprit})")
