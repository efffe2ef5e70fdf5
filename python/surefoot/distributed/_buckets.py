"""Sending many tensors as one message."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import surefoot as sf
from surefoot import Tensor, _checks, errors
from surefoot.distributed._calls import Call, run
from surefoot.distributed._channel import Rounds
from surefoot.distributed._collectives import broadcast
from surefoot.distributed._folding import ReduceOp
from surefoot.distributed._queries import get_rank

_BROADCAST_BYTES = 16 << 20


def plan_buckets(
    tensors: Sequence[Tensor], order: Iterable[int], caps: Sequence[float]
) -> list[list[int]]:
    """Group the numbers of `tensors`, which come in `order`; return the groups as they complete.

    A bucket has one dtype and device, and is complete at its cap in bytes. The last of `caps`
    serves for all later buckets. A tensor that fills one goes alone, and so need not be copied.
    """
    places = {number: place for place, number in enumerate(order)}
    buckets: list[list[int]] = []
    unfilled: dict[object, tuple[list[int], int]] = {}
    for number in places:
        tensor, cap = tensors[number], caps[min(len(buckets), len(caps) - 1)]
        kind, size = (tensor.dtype, tensor.device), tensor.numel() * tensor.element_size()
        members, held = unfilled.pop(kind, ([], 0)) if size < cap else ([], 0)
        members.append(number)
        if held + size >= cap:
            buckets.append(members)
        else:
            unfilled[kind] = members, held + size
    buckets += [members for members, _ in unfilled.values()]
    return sorted(buckets, key=lambda members: places[members[-1]])


def pack(tensors: Sequence[Tensor]) -> Tensor:
    """A new vector of all their elements. Gradient mode must be off."""
    if len(tensors) == 1:
        return tensors[0].reshape(-1).clone()
    return sf.cat([tensor.reshape(-1) for tensor in tensors])


def unpack(vector: Tensor, shapes: Sequence[Sequence[int]]) -> list[Tensor]:
    """Views of what `pack` made."""
    parts = vector.split([math.prod(shape) for shape in shapes])
    return [part.view(shape) for part, shape in zip(parts, shapes, strict=True)]


def start_all_reduce(call: str, vector: Tensor, op: ReduceOp, group: Any, label: str) -> Any:
    """An asynchronous `all_reduce` that no other of its size can be mistaken for."""

    def describe(this: Call) -> Rounds:
        dtype = this.tensor("tensor", vector, is_written=True).dtype
        this.agree_on(f"all_reduce of {label}", op, length=len(vector))
        return this.carrier.all_reduce(this.read(vector), this.write(vector), op, dtype)

    return run(call, group, True, describe)


def broadcast_all(tensors: Sequence[Tensor], source: int, group: Any) -> None:
    """Give `tensors` the values that they have on the group's rank `source`.

    Autograd does not notice, so an earlier forward pass that saved one can still go backward.
    """
    receives = get_rank(group) != source
    with sf.no_grad():
        for numbers in plan_buckets(tensors, range(len(tensors)), [_BROADCAST_BYTES]):
            members = [tensors[number] for number in numbers]
            vector = pack(members)
            broadcast(vector, group=group, group_src=source)
            if receives:
                values = unpack(vector, [member.shape for member in members])
                for member, value in zip(members, values, strict=True):
                    member.data.copy_(value)


class GradBucket:
    """The gradients that `DistributedDataParallel` gives a communication hook to average."""

    __module__ = "surefoot.distributed"

    def __init__(
        self, index: int, buffer: Tensor, parameters: Sequence[Tensor], is_last: bool
    ) -> None:
        self._index, self._buffer = index, buffer
        self._parameters, self._is_last = parameters, is_last

    def index(self) -> int:
        """Its place among the buckets of a backward pass."""
        return self._index

    def is_last(self) -> bool:
        """Whether it is the last of them."""
        return self._is_last

    def buffer(self) -> Tensor:
        """This rank's gradients, as one vector."""
        return self._buffer

    def set_buffer(self, buffer: Tensor) -> None:
        """Replace that vector by another as long, which may have another dtype."""
        if _checks.instance("set_buffer", "buffer", buffer, Tensor).shape != self._buffer.shape:
            raise errors.ValueError(
                f"set_buffer: buffer must have shape {tuple(self._buffer.shape)}, "
                f"got {tuple(buffer.shape)}"
            )
        self._buffer = buffer

    def gradients(self) -> list[Tensor]:
        """A view of `buffer()` for each of `parameters()`."""
        return unpack(self._buffer, [parameter.shape for parameter in self._parameters])

    def parameters(self) -> list[Tensor]:
        """The parameters whose gradients it holds."""
        return list(self._parameters)
