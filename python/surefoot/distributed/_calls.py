"""What every collective does: check its arguments, start its rounds, and wait or not."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from surefoot import _C, Tensor, _checks, errors
from surefoot.distributed import _blocks, _groups
from surefoot.distributed._agreement import Terms
from surefoot.distributed._blocks import Block
from surefoot.distributed._channel import Rounds, nothing
from surefoot.distributed._folding import ReduceOp
from surefoot.distributed._groups import ProcessGroup
from surefoot.distributed._host import Host
from surefoot.distributed._work import Work

_speaker = threading.local()


@contextlib.contextmanager
def speaking_as(call: str) -> Iterator[None]:
    """Make the errors of the calls that start within name `call`, the one that the user wrote."""
    outer = getattr(_speaker, "name", None)
    _speaker.name = outer or call
    try:
        yield
    finally:
        _speaker.name = outer


def spoken(call: str) -> str:
    return getattr(_speaker, "name", None) or call


def listed(call: str, value: Any) -> Any:
    """A tensor or an array as a list, and anything else as it is."""
    with _checks.speaking_as(call):
        return value.tolist() if hasattr(value, "tolist") else value


def shape_of(tensor: Tensor) -> str:
    """How a shape is compared. A scalar fits a tensor of shape (1,)."""
    return str(tuple(tensor.shape) or (1,))


class Call:
    """One rank's arguments to a call, as they are checked and turned into blocks."""

    def __init__(self, name: str, group: ProcessGroup) -> None:
        self.name, self.group = name, group
        self.index, self.size = group.rank(), group.size()
        self.terms = Terms("")
        self.written: list[Tensor] = []
        self.carrier: Host = Host(self.index, self.size)
        self._deliveries: list[tuple[Tensor, Block]] = []
        self._first: tuple[str, Tensor] | None = None

    def tensor(self, name: str, value: Any, is_written: bool = False) -> Tensor:
        """Return `value`, a tensor with the dtype and the device of the call's others."""
        tensor = _checks.instance(self.name, name, value, Tensor)
        if tensor.is_meta or getattr(tensor, "is_global", False):
            got = "a meta" if tensor.is_meta else "a global"
            raise errors.ValueError(f"{self.name}: {name} must hold its own data, got {got} tensor")
        if is_written and not _C._transport_is_writable(tensor):
            raise errors.ValueError(
                f"{self.name}: {name} must be writable, but it is expanded or its memory is "
                "read-only; clone() it first"
            )
        first_name, first = self._first = self._first or (name, tensor)
        if tensor.dtype is not first.dtype:
            raise errors.TypeError(
                f"{self.name}: {name} must have the dtype of {first_name}, {first.dtype._name}, "
                f"got {tensor.dtype._name}"
            )
        if tensor is not first and tensor.device != first.device:
            raise errors.ValueError(
                f"{self.name}: {name} must be on the device of {first_name}, {first.device}, "
                f"got {tensor.device}"
            )
        return tensor

    def tensors(self, name: str, values: Any, is_written: bool = False) -> list[Tensor]:
        """Return `values`, which has a tensor for each rank."""
        values = self.one_each(name, values)
        return [self.tensor(f"{name}[{i}]", value, is_written) for i, value in enumerate(values)]

    def one_each(self, name: str, values: Any) -> Sequence[Any]:
        if not isinstance(values, (list, tuple)):
            raise _checks.wrong_type(self.name, name, "a list", values)
        if len(values) != self.size:
            raise errors.ValueError(
                f"{self.name}: {name} must have length {self.size}, the size of the group, "
                f"got {len(values)}"
            )
        return values

    def member(self, name: str, in_world: Any, in_group: Any, default: int | None = None) -> int:
        """The rank in the group, from `name`, a rank of the world, or from `group_<name>`."""
        ranks = self.group._ranks
        if in_group is not None:
            if in_world is not None:
                raise errors.ValueError(f"{self.name}: give {name} or group_{name}, not both")
            index = _checks.integer(self.name, f"group_{name}", in_group)
            if not 0 <= index < self.size:
                raise errors.ValueError(
                    f"{self.name}: group_{name} must be in [0, {self.size}), got {index}"
                )
            return index
        if in_world is None and default is None:
            raise errors.ValueError(f"{self.name}: {name} or group_{name} must be given")
        rank = _checks.integer(self.name, name, default if in_world is None else in_world)
        if rank not in ranks:
            is_world = ranks == tuple(range(self.size))
            allowed = f"in [0, {self.size})" if is_world else f"one of the group's {list(ranks)}"
            raise errors.ValueError(f"{self.name}: {name} must be {allowed}, got {rank}")
        return ranks.index(rank)

    def agree_on(self, kind: str, op: ReduceOp | None = None, /, **common: object) -> None:
        """Set the terms, once the tensors have been checked, and choose what carries them."""
        if op is not None:
            common = {"op": op.name, **common}
        if self._first is not None:
            first = self._first[1]
            common = {"dtype": first.dtype._name, **common}
            if first.is_cuda and self.size > 1:
                from surefoot.distributed import _device

                self.carrier = _device.carrier(self.name, self.group, first, op) or self.carrier
            if self.group._may_use_nccl():
                common["device"] = self.carrier.device.type
        self.terms = Terms(kind, **common)

    def sends(self, index: int, what: str) -> None:
        self.terms.sent[self.group._ranks[index]] = what

    def expects(self, index: int, what: str) -> None:
        self.terms.expected[self.group._ranks[index]] = what

    def read(self, tensor: Tensor) -> Block:
        with _checks.speaking_as(self.name):
            return _blocks.snapshot(tensor, self.carrier.device)

    def write(self, tensor: Tensor) -> Block:
        """Memory whose contents `tensor` takes if the call succeeds."""
        with _checks.speaking_as(self.name):
            block = _blocks.like(tensor, self.carrier.device)
        self.written.append(tensor)
        self._deliveries.append((tensor, block))
        return block

    def delivering(self, rounds: Rounds) -> Rounds:
        result = yield from rounds
        for tensor, block in self._deliveries:
            _blocks.deliver(tensor, block)
        return result


def refuse(name: str, group: ProcessGroup, error: Exception) -> None:
    """Have the other ranks, which are in this call or soon will be, raise as well."""
    channel = group._channel
    channel.engine.require_usable(name)
    channel.start(name, Terms.refusing(error), nothing(), group._timeout).is_seen = True
    channel.engine.poll()
    channel.engine.carry_on()


def start(
    name: str, group: Any, describe: Callable[[Call], Rounds], timeout: float = 0
) -> Work | None:
    """Start the collective that `describe` gives. A rank outside `group` does nothing."""
    name = spoken(name)
    if (found := _groups.resolve(name, group)) is None:
        return None
    channel, seconds = found._channel, timeout or found._timeout
    channel.engine.require_usable(name)
    call = Call(name, found)
    try:
        if _C._is_recording():
            raise errors.NotImplementedError(
                f"{name}: a graph cannot replay communication between ranks; do this outside build"
            )
        rounds = call.delivering(describe(call))
        operation = channel.start(name, call.terms, rounds, seconds)
    except Exception as error:
        refuse(name, found, error)
        raise
    return Work(channel.engine, operation, call.written)


def run(
    name: str, group: Any, async_op: Any, describe: Callable[[Call], Rounds], timeout: float = 0
) -> Work | None:
    """As `start`, but wait and return None unless `async_op`."""

    def checked(call: Call) -> Rounds:
        _checks.flag(call.name, "async_op", async_op)
        return describe(call)

    if (work := start(name, group, checked, timeout)) is None:
        return None
    if async_op:
        work._engine.poll()
        work._engine.carry_on()
        return work
    work.wait()
    return None


def result_of(name: str, group: Any, describe: Callable[[Call], Rounds], timeout: float = 0) -> Any:
    """What the collective's rounds return, or None on a rank outside `group`."""
    if (work := start(name, group, describe, timeout)) is None:
        return None
    work.wait()
    return work._operation.result


def agree(group: Any, call: str, /, **terms: object) -> None:
    """Raise on all ranks unless each term reads the same on all."""

    def describe(this: Call) -> Rounds:
        this.agree_on(call, **terms)
        return nothing()

    result_of(call, group, describe)
