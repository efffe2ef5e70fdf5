"""The collectives on Python objects, which are pickled. Ranks trust each other as one program.

Objects travel by MPI, so `device` has no effect.
"""

import pickle
from typing import Any

from surefoot import _checks, errors
from surefoot.distributed._blocks import Block
from surefoot.distributed._calls import Call, result_of
from surefoot.distributed._channel import Rounds, exchange_bytes
from surefoot.distributed._groups import ProcessGroup

_Group = ProcessGroup | None


def pickled(call: str, name: str, value: Any) -> bytes:
    try:
        return pickle.dumps(value, protocol=4)
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise errors.TypeError(f"{call}: {name} must be picklable, got {error}") from error


def unpickled(block: Block) -> Any:
    return pickle.loads(block.view())


def _outputs(call: Call, name: str, values: Any) -> None:
    call.one_each(name, _checks.instance(call.name, name, values, list))


def all_gather_object(object_list: list[Any], obj: Any, group: _Group = None) -> None:
    """Put a copy of the `obj` of rank i in `object_list[i]` on every rank."""

    def describe(call: Call) -> Rounds:
        _outputs(call, "object_list", object_list)
        call.agree_on("all_gather_object")
        everyone = range(call.size)
        return exchange_bytes(dict.fromkeys(everyone, pickled(call.name, "obj", obj)), everyone)

    if blocks := result_of("all_gather_object", group, describe):
        object_list[:] = map(unpickled, blocks.values())


def gather_object(
    obj: Any,
    object_gather_list: list[Any] | None = None,
    dst: int | None = None,
    group: _Group = None,
    group_dst: int | None = None,
) -> None:
    """Put a copy of the `obj` of rank i in `object_gather_list[i]` on rank `dst`."""

    def describe(call: Call) -> Rounds:
        root = call.member("dst", dst, group_dst, 0)
        if root == call.index:
            _outputs(call, "object_gather_list", object_gather_list)
        elif object_gather_list:
            raise errors.ValueError(
                f"{call.name}: object_gather_list must be None except on rank "
                f"{call.group._ranks[root]}, got a {type(object_gather_list).__name__}"
            )
        call.agree_on("gather_object", dst=call.group._ranks[root])
        sources = range(call.size if root == call.index else 0)
        return exchange_bytes({root: pickled(call.name, "obj", obj)}, sources)

    if (blocks := result_of("gather_object", group, describe)) and object_gather_list:
        object_gather_list[:] = map(unpickled, blocks.values())


def broadcast_object_list(
    object_list: list[Any],
    src: int | None = None,
    group: _Group = None,
    device: Any = None,
    group_src: int | None = None,
) -> None:
    """Replace the items of `object_list` with copies of those on rank `src`."""

    def describe(call: Call) -> Rounds:
        root = call.member("src", src, group_src, 0)
        length = len(_checks.instance(call.name, "object_list", object_list, list))
        call.agree_on("broadcast_object_list", src=call.group._ranks[root], length=length)
        if root != call.index:
            return exchange_bytes({}, [root])
        data = pickled(call.name, "object_list", object_list)
        return exchange_bytes(dict.fromkeys(call.group._channel.peers, data), [])

    if blocks := result_of("broadcast_object_list", group, describe):
        object_list[:] = unpickled(*blocks.values())


def scatter_object_list(
    scatter_object_output_list: list[Any],
    scatter_object_input_list: list[Any] | None = None,
    src: int | None = None,
    group: _Group = None,
    group_src: int | None = None,
) -> None:
    """Put a copy of item i of rank `src`'s input list first in the output list of rank i."""

    def describe(call: Call) -> Rounds:
        root, name = call.member("src", src, group_src, 0), "scatter_object_output_list"
        if not _checks.instance(call.name, name, scatter_object_output_list, list):
            raise errors.ValueError(f"{call.name}: {name} must have an item to replace, got []")
        call.agree_on("scatter_object_list", src=call.group._ranks[root])
        name = "scatter_object_input_list"
        inputs = call.one_each(name, scatter_object_input_list) if root == call.index else []
        outgoing = {index: pickled(call.name, name, each) for index, each in enumerate(inputs)}
        return exchange_bytes(outgoing, [root])

    if blocks := result_of("scatter_object_list", group, describe):
        scatter_object_output_list[0] = unpickled(*blocks.values())
