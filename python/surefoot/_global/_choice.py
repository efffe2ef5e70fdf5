"""The ways in which an op can run on parts, and the choice of the cheapest."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from surefoot._global._call import Arguments, Call
from surefoot._global._layout import BROADCAST, PARTIAL, Axes, Layout
from surefoot._tensor import Tensor


class Way(NamedTuple):
    """Along one axis of the mesh: operands that are spread thus give a result spread thus."""

    operands: tuple[int, ...]
    result: int


class Choice(NamedTuple):
    operands: list[Layout]
    result: Layout


@dataclasses.dataclass
class Rule:
    """Broadcast operands give a broadcast result for every op, so no rule lists that way."""

    ways: Sequence[Way] = ()
    #: Whether a rank's part may be empty where the tensor is not.
    takes_empty: bool = False
    #: Rejects choices that are wrong though each of their axes is right.
    allows: Callable[[Choice], bool] | None = None
    #: Computes a part of the result, if the op itself on the parts does not.
    run: Callable[[Arguments, Choice], Any] | None = None
    #: The method that does so instead, given only the shape of that part.
    sized: str | None = None


Labels = Sequence[Hashable]


def is_inexact(tensor: Tensor) -> bool:
    return tensor.is_floating_point() or tensor.is_complex()


def linear_ways(call: Call, groups: Iterable[Iterable[int]]) -> list[Way]:
    """For an op that is linear in each group of operands, taken together."""
    count = len(call.operands)
    return [
        Way(tuple(PARTIAL if index in group else BROADCAST for index in range(count)), PARTIAL)
        for group in map(set, groups)
        if group
        and is_inexact(call.outputs[0])
        and all(is_inexact(call.operands[index].shard.meta) for index in group)
    ]


def labelled(
    call: Call, operands: Sequence[Labels], result: Labels, addends: Sequence[int] | None = None
) -> list[Way]:
    """The ways to split an op whose dimensions have labels, as in `einsum`. None marks one that
    must stay whole. A label that the result lacks is summed over, but only if `addends` is given:
    the operands that are added to the sum."""
    shapes = [operand.shard.meta.shape for operand in call.operands]
    ways = []
    for label in dict.fromkeys(label for labels in operands for label in labels):
        dims = [labels.index(label) if label in labels else None for labels in operands]
        sizes = [
            None if dim is None else shape[dim] for dim, shape in zip(dims, shapes, strict=True)
        ]
        full = {size for size in sizes if size not in (None, 1)} or {1}
        if label is None or len(full) > 1 or any(labels.count(label) > 1 for labels in operands):
            continue
        codes = [
            dim if dim is not None and size in full else BROADCAST
            for dim, size in zip(dims, sizes, strict=True)
        ]
        if label in result:
            if call.outputs[0].shape[result.index(label)] in full:
                ways.append(Way(tuple(codes), result.index(label)))
        elif addends is not None and not call.has_constants:
            for index in addends:
                codes[index] = PARTIAL
            ways.append(Way(tuple(codes), PARTIAL))
    return ways


def by_name(call: Call, labels: Mapping[str, Labels]) -> list[Labels]:
    """The labels of each operand, aligned with its last dimensions. Others must stay whole."""
    found: list[Labels] = []
    for name, _, shard in call.operands:
        own, ndim = list(labels.get(name, ())), shard.meta.ndim
        found.append([None] * (ndim - len(own)) + own[max(len(own) - ndim, 0) :])
    return found


def _share_moved(source: int, target: int, ranks: int) -> float:
    """The bytes that a conversion sends, all ranks together, for each byte of the tensor."""
    if source in (target, BROADCAST):
        return 0
    others = max(ranks - 1, 1e-6)  # a single rank chooses as several would
    if source == PARTIAL:
        return others * (2 if target == BROADCAST else 1)
    # A split could become partial by padding, but every rank would then do all the work.
    return others if target < 0 else others / max(ranks, 2)


@functools.lru_cache(maxsize=4096)
def _ranked(
    ways: tuple[Way, ...],
    mesh: tuple[int, ...],
    operands: tuple[tuple[Axes, int, bool], ...],
    result_bytes: int,
) -> list[tuple[list[Axes], Axes]]:
    """Each combination of one way for each axis, the cheapest first."""

    def cost(axis: int, way: Way) -> float:
        total, ranks = 0.0, mesh[axis]
        for (axes, size, is_written), code in zip(operands, way.operands, strict=True):
            total += size * _share_moved(axes[axis], code, ranks)
            total += is_written * size * _share_moved(code, axes[axis], ranks)
        if total and way.result == PARTIAL:  # the sum will have to be taken too
            total += result_bytes * _share_moved(PARTIAL, 0, ranks)
        changes = sum(
            own[0][axis] != code for own, code in zip(operands, way.operands, strict=True)
        )
        return total + changes * 1e-9

    priced = [[(cost(axis, way), way) for way in ways] for axis in range(len(mesh))]
    combinations = sorted(itertools.product(*priced), key=lambda each: sum(c for c, _ in each))
    return [
        (
            list(zip(*(way.operands for _, way in each), strict=True)),
            tuple(w.result for _, w in each),
        )
        for each in combinations
    ]


def _has_empty_part(call: Call, choice: Choice) -> bool:
    return any(
        code >= 0 and operand.shard.meta.shape[code] < layout.parts(code)
        for operand, layout in zip(call.operands, choice.operands, strict=True)
        for code in layout.axes
    )


def choose(call: Call, rule: Rule, written: Sequence[int]) -> Choice:
    """The same on every rank, since it rests on logical shapes and layouts alone."""
    shards = [operand.shard for operand in call.operands]
    if all(shard.layout.is_whole() for shard in shards):
        return Choice([shard.layout for shard in shards], shards[0].layout)
    ways = [way for way in rule.ways if not call.is_in_place or way.operands[0] == way.result]
    ranked = _ranked(
        (Way((BROADCAST,) * len(shards), BROADCAST), *ways),
        call.placement._mesh,
        tuple((s.layout.axes, s.meta.nbytes + 1, i in written) for i, s in enumerate(shards)),
        sum(output.nbytes for output in call.outputs),
    )
    for operands, result in ranked:
        layouts = [Layout(call.placement, axes) for axes in operands]
        choice = Choice(layouts, Layout(call.placement, result))
        fits = rule.takes_empty or not _has_empty_part(call, choice)
        if fits and (rule.allows is None or rule.allows(choice)):
            return choice
    raise AssertionError("broadcast is always allowed")
