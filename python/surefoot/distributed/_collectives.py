"""The collectives on tensors.

Each reads its inputs at the call. If the ranks' calls differ, it raises on all and changes nothing.
`src` and `dst` are ranks of the world, and `group_src` and `group_dst` are ranks of the group.
"""

import math
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from surefoot import Tensor, _checks, errors
from surefoot.distributed._blocks import Block
from surefoot.distributed._calls import Call, listed, result_of, run, shape_of, spoken
from surefoot.distributed._channel import Rounds, nothing
from surefoot.distributed._folding import ReduceOp, checked_op
from surefoot.distributed._groups import ProcessGroup
from surefoot.distributed._work import Work, seconds_of

_Group = ProcessGroup | None


def all_reduce(
    tensor: Tensor, op: ReduceOp = ReduceOp.SUM, group: _Group = None, async_op: bool = False
) -> Work | None:
    """Replace `tensor` with that of all ranks combined. Every rank gets the same bits."""

    def describe(call: Call) -> Rounds:
        dtype = call.tensor("tensor", tensor, is_written=True).dtype
        call.agree_on("all_reduce", checked_op(call.name, op, dtype), shape=shape_of(tensor))
        return call.carrier.all_reduce(call.read(tensor), call.write(tensor), op, dtype)

    return run("all_reduce", group, async_op, describe)


def reduce(
    tensor: Tensor,
    dst: int | None = None,
    op: ReduceOp = ReduceOp.SUM,
    group: _Group = None,
    async_op: bool = False,
    group_dst: int | None = None,
) -> Work | None:
    """Replace `tensor` on rank `dst` with that of all ranks combined. The others keep theirs."""

    def describe(call: Call) -> Rounds:
        root = call.member("dst", dst, group_dst)
        dtype = call.tensor("tensor", tensor, is_written=root == call.index).dtype
        terms = {"dst": call.group._ranks[root], "shape": shape_of(tensor)}
        call.agree_on("reduce", checked_op(call.name, op, dtype), **terms)
        result = call.write(tensor) if root == call.index else None
        return call.carrier.reduce(call.read(tensor), result, op, dtype, root)

    return run("reduce", group, async_op, describe)


def broadcast(
    tensor: Tensor,
    src: int | None = None,
    group: _Group = None,
    async_op: bool = False,
    group_src: int | None = None,
) -> Work | None:
    """Replace `tensor` with that of rank `src`."""

    def describe(call: Call) -> Rounds:
        root = call.member("src", src, group_src)
        call.tensor("tensor", tensor, is_written=root != call.index)
        call.agree_on("broadcast", src=call.group._ranks[root], shape=shape_of(tensor))
        if root != call.index:
            return call.carrier.broadcast(call.write(tensor), root)
        call.written.append(tensor)
        return call.carrier.broadcast(call.read(tensor), root)

    return run("broadcast", group, async_op, describe)


def _reading(call: Call, tensors: dict[int, Tensor]) -> dict[int, Block]:
    """The blocks of the tensors that go to these ranks."""
    for index, tensor in tensors.items():
        call.sends(index, f"shape {shape_of(tensor)}")
    distinct = {id(tensor): tensor for tensor in tensors.values()}
    blocks = {key: call.read(tensor) for key, tensor in distinct.items()}
    return {index: blocks[id(tensor)] for index, tensor in tensors.items()}


def _writing(call: Call, tensors: dict[int, Tensor]) -> dict[int, Block]:
    """The blocks of the tensors that come from these ranks."""
    for index, tensor in tensors.items():
        call.expects(index, f"shape {shape_of(tensor)}")
    return {index: call.write(tensor) for index, tensor in tensors.items()}


def _root_only(call: Call, name: str, values: Any, root: int, is_written: bool) -> list[Tensor]:
    if root == call.index:
        return call.tensors(name, values, is_written)
    if values is not None and not (isinstance(values, (list, tuple)) and not values):
        raise errors.ValueError(
            f"{call.name}: {name} must be None except on rank {call.group._ranks[root]}, got a "
            f"{type(values).__name__}"
        )
    return []


def all_gather(
    tensor_list: list[Tensor], tensor: Tensor, group: _Group = None, async_op: bool = False
) -> Work | None:
    """Put the `tensor` of rank i in `tensor_list[i]` on every rank. Ranks' shapes may differ."""

    def describe(call: Call) -> Rounds:
        call.tensor("tensor", tensor)
        outputs = call.tensors("tensor_list", tensor_list, is_written=True)
        call.agree_on("all_gather")
        outgoing = _reading(call, dict.fromkeys(range(call.size), tensor))
        return call.carrier.exchange(outgoing, _writing(call, dict(enumerate(outputs))))

    return run("all_gather", group, async_op, describe)


def gather(
    tensor: Tensor,
    gather_list: list[Tensor] | None = None,
    dst: int | None = None,
    group: _Group = None,
    async_op: bool = False,
    group_dst: int | None = None,
) -> Work | None:
    """Put the `tensor` of rank i in `gather_list[i]` on rank `dst`, which is 0 unless given."""

    def describe(call: Call) -> Rounds:
        root = call.member("dst", dst, group_dst, 0)
        call.tensor("tensor", tensor)
        outputs = _root_only(call, "gather_list", gather_list, root, is_written=True)
        call.agree_on("gather", dst=call.group._ranks[root])
        outgoing = _reading(call, {root: tensor})
        return call.carrier.exchange(outgoing, _writing(call, dict(enumerate(outputs))))

    return run("gather", group, async_op, describe)


def scatter(
    tensor: Tensor,
    scatter_list: list[Tensor] | None = None,
    src: int | None = None,
    group: _Group = None,
    async_op: bool = False,
    group_src: int | None = None,
) -> Work | None:
    """Put the `scatter_list[i]` of rank `src`, which is 0 unless given, in `tensor` on rank i."""

    def describe(call: Call) -> Rounds:
        root = call.member("src", src, group_src, 0)
        call.tensor("tensor", tensor, is_written=True)
        inputs = _root_only(call, "scatter_list", scatter_list, root, is_written=False)
        call.agree_on("scatter", src=call.group._ranks[root])
        outgoing = _reading(call, dict(enumerate(inputs)))
        return call.carrier.exchange(outgoing, _writing(call, {root: tensor}))

    return run("scatter", group, async_op, describe)


def all_to_all(
    output_tensor_list: list[Tensor],
    input_tensor_list: list[Tensor],
    group: _Group = None,
    async_op: bool = False,
) -> Work | None:
    """Put the `input_tensor_list[j]` of rank i in `output_tensor_list[i]` on rank j."""

    def describe(call: Call) -> Rounds:
        inputs = call.tensors("input_tensor_list", input_tensor_list)
        outputs = call.tensors("output_tensor_list", output_tensor_list, is_written=True)
        call.agree_on("all_to_all")
        outgoing = _reading(call, dict(enumerate(inputs)))
        return call.carrier.exchange(outgoing, _writing(call, dict(enumerate(outputs))))

    return run("all_to_all", group, async_op, describe)


def _require_multiple(call: Call, name: str, whole: Tensor, part_name: str, part: Tensor) -> None:
    if whole.numel() != call.size * part.numel():
        raise errors.ValueError(
            f"{call.name}: {name} must have {call.size} times the elements of {part_name}, whose "
            f"shape is {tuple(part.shape)}, got shape {tuple(whole.shape)}"
        )


def all_gather_into_tensor(
    output_tensor: Tensor, input_tensor: Tensor, group: _Group = None, async_op: bool = False
) -> Work | None:
    """Fill `output_tensor` with the ranks' `input_tensor`s, one after another."""

    def describe(call: Call) -> Rounds:
        call.tensor("input_tensor", input_tensor)
        call.tensor("output_tensor", output_tensor, is_written=True)
        _require_multiple(call, "output_tensor", output_tensor, "input_tensor", input_tensor)
        call.agree_on("all_gather_into_tensor", shape=shape_of(input_tensor))
        source = call.read(input_tensor)
        results = call.write(output_tensor).split([source.size] * call.size)
        return call.carrier.all_gather(source, results)

    return run("all_gather_into_tensor", group, async_op, describe)


def reduce_scatter(
    output: Tensor,
    input_list: list[Tensor],
    op: ReduceOp = ReduceOp.SUM,
    group: _Group = None,
    async_op: bool = False,
) -> Work | None:
    """Put the ranks' `input_list[i]`, combined, in `output` on rank i."""

    def describe(call: Call) -> Rounds:
        dtype = call.tensor("output", output, is_written=True).dtype
        inputs = call.tensors("input_list", input_list)
        call.agree_on("reduce_scatter", checked_op(call.name, op, dtype))
        sources = list(_reading(call, dict(enumerate(inputs))).values())
        for index in range(call.size):
            call.expects(index, f"shape {shape_of(output)}")
        return call.carrier.reduce_scatter(sources, call.write(output), op, dtype)

    return run("reduce_scatter", group, async_op, describe)


def reduce_scatter_tensor(
    output: Tensor,
    input: Tensor,
    op: ReduceOp = ReduceOp.SUM,
    group: _Group = None,
    async_op: bool = False,
) -> Work | None:
    """Combine the ranks' `input`s, and put the i-th of equal parts of that in rank i's `output`."""

    def describe(call: Call) -> Rounds:
        dtype = call.tensor("input", input).dtype
        call.tensor("output", output, is_written=True)
        _require_multiple(call, "input", input, "output", output)
        call.agree_on(
            "reduce_scatter_tensor", checked_op(call.name, op, dtype), shape=shape_of(input)
        )
        return call.carrier.reduce_scatter_whole(call.read(input), call.write(output), op, dtype)

    return run("reduce_scatter_tensor", group, async_op, describe)


def _parts(call: Call, name: str, tensor: Tensor, splits: Any) -> list[int]:
    """How many elements the rows for each rank hold."""
    if tensor.dim() == 0:
        raise errors.ValueError(f"{call.name}: {name} must have a dimension to split, got a scalar")
    rows, label = tensor.shape[0], f"{name}_split_sizes"
    splits = listed(call.name, splits)
    if splits is None or splits in ([], ()):
        if rows % call.size:
            raise errors.ValueError(
                f"{call.name}: {name} must have a multiple of {call.size} rows unless {label} is "
                f"given, got shape {tuple(tensor.shape)}"
            )
        splits = [rows // call.size] * call.size
    counts = [_checks.integer(call.name, label, each, 0) for each in call.one_each(label, splits)]
    if sum(counts) != rows:
        raise errors.ValueError(
            f"{call.name}: {label} must add up to the {rows} rows of {name}, got {counts}"
        )
    return [count * math.prod(tensor.shape[1:]) for count in counts]


def all_to_all_single(
    output: Tensor,
    input: Tensor,
    output_split_sizes: Sequence[int] | None = None,
    input_split_sizes: Sequence[int] | None = None,
    group: _Group = None,
    async_op: bool = False,
) -> Work | None:
    """Send the j-th run of rows of `input` to rank j, and fill `output` with the runs that come."""

    def describe(call: Call) -> Rounds:
        unit = call.tensor("input", input).dtype.itemsize
        call.tensor("output", output, is_written=True)
        sent = _parts(call, "input", input, input_split_sizes)
        expected = _parts(call, "output", output, output_split_sizes)
        call.agree_on("all_to_all_single")
        for index in range(call.size):
            call.sends(index, f"{sent[index]} elements")
            call.expects(index, f"{expected[index]} elements")
        outgoing = call.read(input).split(count * unit for count in sent)
        incoming = call.write(output).split(count * unit for count in expected)
        return call.carrier.exchange(dict(enumerate(outgoing)), dict(enumerate(incoming)))

    return run("all_to_all_single", group, async_op, describe)


def _meeting(call: Call) -> Rounds:
    call.agree_on("barrier")
    return nothing()


def barrier(
    group: _Group = None,
    async_op: bool = False,
    device_ids: list[int] | None = None,
    timeout: timedelta | None = None,
) -> Work | None:
    """Wait until every rank has called this. It uses no device, so `device_ids` has no effect."""
    seconds = seconds_of(spoken("barrier"), timeout, 0)
    return run("barrier", group, async_op, _meeting, seconds)


def monitored_barrier(
    group: _Group = None, timeout: timedelta | None = None, wait_all_ranks: bool = False
) -> None:
    """`barrier`, whose time-out names all the ranks that are late whatever `wait_all_ranks` is."""
    result_of("monitored_barrier", group, _meeting, seconds_of("monitored_barrier", timeout, 0))
