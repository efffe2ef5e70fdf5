"""Calls between two ranks. A send completes once its receive has been called.

If the two differ in shape or dtype, both raise and nothing changes.
"""

from collections.abc import Callable
from typing import Any

from surefoot import Tensor, _checks, errors
from surefoot.distributed import _blocks, _groups
from surefoot.distributed._agreement import Terms
from surefoot.distributed._blocks import Block
from surefoot.distributed._calls import Call, shape_of, spoken
from surefoot.distributed._errors import DistBackendError
from surefoot.distributed._groups import ProcessGroup
from surefoot.distributed._objects import pickled, unpickled
from surefoot.distributed._work import Work

_Group = ProcessGroup | None


def _begin(name: str, group: Any) -> Call | None:
    name = spoken(name)
    if (found := _groups.resolve(name, group)) is None:
        return None
    found._session.engine.require_usable(name)
    if (fault := found._channel.fault) is not None:
        raise DistBackendError(f"{name}: the group has failed earlier: {fault}")
    return Call(name, found)


def _peer(call: Call, name: str, in_world: Any, in_group: Any, is_blocking: bool) -> int:
    index = call.member(name, in_world, in_group)
    rank = call.group._ranks[index]
    if is_blocking and index == call.index:
        raise errors.ValueError(f"{call.name}: {name} must be another rank, got this one, {rank}")
    return rank


def _describe(call: Call, value: Any, is_object: bool, is_written: bool) -> Terms:
    if is_object:
        length = len(_checks.instance(call.name, "object_list", value, list))
        return Terms("objects", length=length)
    tensor = call.tensor("tensor", value, is_written)
    return Terms("a tensor", dtype=tensor.dtype._name, shape=shape_of(tensor))


def _started(call: Call, operation: Any, refusal: Exception | None, tensors: list[Tensor]) -> Work:
    """A refused call has been posted too, so that its partner raises and does not wait."""
    engine = call.group._session.engine
    operation.is_seen = refusal is not None
    engine.poll()
    engine.carry_on()
    if refusal is not None:
        raise refusal
    return Work(engine, operation, tensors)


def _send(name: str, value: Any, dst: Any, group: Any, tag: Any, group_dst: Any) -> Work | None:
    if (call := _begin(name, group)) is None:
        return None
    peer = _peer(call, "dst", dst, group_dst, name != "isend")
    tag, is_object = _checks.integer(call.name, "tag", tag, 0), name == "send_object_list"
    refusal = None
    try:
        terms = _describe(call, value, is_object, False)
        block = (
            _blocks.of_bytes(pickled(call.name, "object_list", value))
            if is_object
            else call.read(value)
        )
    except Exception as error:
        refusal, terms, block = error, Terms.refusing(error), Block(None, 0, 0)
    found = call.group
    operation = found._session.post.send(
        call.name, found._channel, peer, tag, terms, block, found._timeout
    )
    return _started(call, operation, refusal, [] if is_object else [value])


def _receive(name: str, value: Any, src: Any, group: Any, tag: Any, group_src: Any) -> Work | None:
    if (call := _begin(name, group)) is None:
        return None
    is_any = src is None and group_src is None
    if is_any and call.size == 1 and name != "irecv":
        raise errors.ValueError(f"{call.name}: the group must have another rank to receive from")
    peer = None if is_any else _peer(call, "src", src, group_src, name != "irecv")
    tag, is_object = _checks.integer(call.name, "tag", tag, 0), name == "recv_object_list"
    refusal, found = None, call.group
    room_for: Callable[[int], Block] = _blocks.fresh
    try:
        terms = _describe(call, value, is_object, True)
        if not is_object:
            room = call.write(value)
            room_for = lambda size: room  # noqa: E731
    except Exception as error:
        refusal, terms = error, Terms.refusing(error)

    def finish(sender: int, block: Block) -> Any:
        if is_object:
            return sender, block
        _blocks.deliver(value, block)
        return found._ranks.index(sender)

    post = found._session.post
    operation = post.receive(
        call.name, found._channel, peer, tag, terms, room_for, finish, found._timeout
    )
    return _started(call, operation, refusal, call.written)


def isend(
    tensor: Tensor,
    dst: int | None = None,
    group: _Group = None,
    tag: int = 0,
    group_dst: int | None = None,
) -> Work | None:
    """Start to send what `tensor` holds now to rank `dst`."""
    return _send("isend", tensor, dst, group, tag, group_dst)


def irecv(
    tensor: Tensor,
    src: int | None = None,
    group: _Group = None,
    tag: int = 0,
    group_src: int | None = None,
) -> Work | None:
    """Start to receive the next message with this `tag` from rank `src`, or from any if None."""
    return _receive("irecv", tensor, src, group, tag, group_src)


def send(
    tensor: Tensor,
    dst: int | None = None,
    group: _Group = None,
    tag: int = 0,
    group_dst: int | None = None,
) -> None:
    """Send `tensor` to rank `dst`, and wait until that has asked for it."""
    if work := _send("send", tensor, dst, group, tag, group_dst):
        work.wait()


def recv(
    tensor: Tensor,
    src: int | None = None,
    group: _Group = None,
    tag: int = 0,
    group_src: int | None = None,
) -> int:
    """As `irecv`, but wait. Return the sender's rank in the world, or -1 outside the group."""
    if (work := _receive("recv", tensor, src, group, tag, group_src)) is None:
        return -1
    return (group or _groups.default_group("recv"))._ranks[work.source_rank()]


def send_object_list(
    object_list: list[Any],
    dst: int | None = None,
    group: _Group = None,
    device: Any = None,
    group_dst: int | None = None,
    use_batch: bool = False,
) -> None:
    """Send the pickled items of `object_list`. `device` and `use_batch` are hints."""
    if work := _send("send_object_list", object_list, dst, group, 0, group_dst):
        work.wait()


def recv_object_list(
    object_list: list[Any],
    src: int | None = None,
    group: _Group = None,
    device: Any = None,
    group_src: int | None = None,
    use_batch: bool = False,
) -> int:
    """Replace the items of `object_list` with those that are sent, and return the sender's rank."""
    if (work := _receive("recv_object_list", object_list, src, group, 0, group_src)) is None:
        return -1
    work.wait()
    sender, block = work._operation.result
    object_list[:] = unpickled(block)
    return int(sender)


class P2POp:
    """An `isend` or an `irecv` with its arguments, for `batch_isend_irecv`."""

    __module__ = "surefoot.distributed"

    def __init__(
        self,
        op: Callable[..., Work | None],
        tensor: Tensor,
        peer: int | None = None,
        group: _Group = None,
        tag: int = 0,
        group_peer: int | None = None,
    ) -> None:
        if op is not isend and op is not irecv:
            raise errors.ValueError(f"P2POp: op must be isend or irecv, got {op!r}")
        self.op, self.tensor = op, _checks.instance("P2POp", "tensor", tensor, Tensor)
        self.tag = _checks.integer("P2POp", "tag", tag, 0)
        self.group, self.peer, self.group_peer = group, peer, group_peer
        if (found := _groups.resolve("P2POp", group)) is not None:
            self.group_peer = Call("P2POp", found).member("peer", peer, group_peer)
            self.group, self.peer = found, found._ranks[self.group_peer]


def batch_isend_irecv(p2p_op_list: list[P2POp]) -> list[Work]:
    """Start each of the sends and receives, and return their handles."""
    call = "batch_isend_irecv"
    for index, each in enumerate(_checks.instance(call, "p2p_op_list", p2p_op_list, list)):
        _checks.instance(call, f"p2p_op_list[{index}]", each, P2POp)
    works = [each.op(each.tensor, each.peer, each.group, each.tag) for each in p2p_op_list]
    return [work for work in works if work is not None]
