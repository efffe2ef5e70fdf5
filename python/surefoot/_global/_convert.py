"""Moving a tensor's parts from one layout to another, and its gradient back."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

from surefoot._C import functions
from surefoot._global import _transport
from surefoot._global._layout import (
    BROADCAST,
    FIRST,
    PARTIAL,
    Box,
    Layout,
    Shape,
    device_of,
    sizes_of,
)
from surefoot._global._placement import placement as Placement
from surefoot._tensor import Tensor
from surefoot._types import contiguous_format
from surefoot.autograd.function import Function

Route = tuple[Layout, Layout]


class _Piece(NamedTuple):
    peer: int
    box: Box  # relative to this rank's part


def _overlap(shape: Shape, route: Route, sender: int, receiver: int) -> Box | None:
    """What one rank owes another. A receiver adds up all that it gets, and has zeros elsewhere."""
    source, target = route
    here, there = source.placement._places[sender], target.placement._places[receiver]
    on_one_mesh = (source.placement._mesh, source.placement._ranks) == (
        target.placement._mesh,
        target.placement._ranks,
    )
    for axis, code in enumerate(target.axes):
        if code == PARTIAL and on_one_mesh and source.axes[axis] not in (BROADCAST, FIRST):
            if here[axis] != there[axis]:  # each term stays where it is
                return None
        elif code == PARTIAL and there[axis] != 0:
            return None
    # Of the replicas, the receiver's own serves it; those of another placement take turns.
    ranks = source.placement._ranks
    turn = source.placement._places[ranks[target.placement._ranks.index(receiver) % len(ranks)]]
    nearest = source.placement._places.get(receiver, turn)
    for code, index, wanted in zip(source.axes, here, nearest, strict=True):
        if (code == BROADCAST and index != wanted) or (code == FIRST and index != 0):
            return None
    sides = zip(source.box(shape, sender), target.box(shape, receiver), strict=True)
    box = tuple((max(a, c), min(b, d)) for (a, b), (c, d) in sides)
    return box if all(start < stop for start, stop in box) else None


@functools.lru_cache(maxsize=4096)
def _plan(shape: Shape, route: Route, rank: int) -> tuple[list[_Piece], list[_Piece]]:
    """What `rank` sends and what it receives, from and to itself too."""

    def pieces(own: Layout, boxes: list[tuple[int, Box | None]]) -> list[_Piece]:
        corner = [start for start, _ in own.box(shape, rank)]
        return [
            _Piece(peer, tuple((a - c, b - c) for (a, b), c in zip(box, corner, strict=True)))
            for peer, box in boxes
            if box is not None
        ]

    source, target = route
    senders, receivers = source.placement._ranks, target.placement._ranks
    sends, receives = [], []
    if rank in senders:
        sends = pieces(source, [(peer, _overlap(shape, route, rank, peer)) for peer in receivers])
    if rank in receivers:
        receives = pieces(target, [(peer, _overlap(shape, route, peer, rank)) for peer in senders])
    return sends, receives


def _cut(tensor: Tensor, box: Box) -> Tensor:
    return tensor[tuple(slice(start, stop) for start, stop in box)]


def _peers(placement: Placement, along: Sequence[bool]) -> list[int]:
    """The ranks whose coordinates differ from this one's only along the marked axes."""
    own = placement._places[_transport.rank()]
    return [
        rank
        for rank, place in placement._places.items()
        if all(is_free or a == b for is_free, a, b in zip(along, place, own, strict=True))
    ]


def _partners(source: Layout, target: Layout) -> list[int]:
    """The ranks with which this one may have pieces to exchange. They all give the same answer."""
    if source.placement != target.placement or source.boxes or target.boxes:
        ranks = list({*source.placement._ranks, *target.placement._ranks})
        return ranks if _transport.rank() in ranks else []
    if not source.is_here():
        return []
    along, changed = [], set[int]()
    for old, new in zip(source.axes, target.axes, strict=True):
        is_local = old in (new, BROADCAST) or (old >= 0 and new == PARTIAL)
        # An axis cuts what the earlier ones leave, so its cuts move when theirs do.
        along.append(not is_local or (old >= 0 and old in changed))
        changed.update((old, new) if old != new else ())
    return _peers(source.placement, along)


def _reduced(part: Tensor, route: Route) -> tuple[Tensor, Layout]:
    """Add up the terms that every rank will want, for which an all-reduce is the cheapest way."""
    source, target = route
    if source.placement != target.placement:
        return part, source
    pairs = list(zip(source.axes, target.axes, strict=True))
    is_summed = [pair == (PARTIAL, BROADCAST) for pair in pairs]
    if not any(is_summed):
        return part, source
    ranks = _peers(source.placement, is_summed)
    axes = tuple(new if done else old for done, (old, new) in zip(is_summed, pairs, strict=True))
    return _transport.summed(part, ranks), source._replace(axes=axes)


def move(part: Tensor, shape: Shape, source: Layout, target: Layout) -> Tensor:
    """This rank's part in `target`: contiguous, in memory of its own, and without history."""
    part, rank = part.detach(), _transport.rank()
    if source.is_here():
        part, source = _reduced(part, (source, target))
        if source == target:
            return part.clone(memory_format=contiguous_format)
    sends, receives = _plan(shape, (source, target), rank)
    device = target.device()
    # Between two kinds of device, the parts travel through the host.
    way = device_of(target.placement) if source.placement._type == target.placement._type else "cpu"
    outgoing = {peer: _cut(part, box) for peer, box in sends}
    if source.placement._type != target.placement._type:
        outgoing = {peer: piece.cpu() for peer, piece in outgoing.items()}
    incoming = {
        peer: functions.empty(sizes_of(box), dtype=part.dtype, device=way)
        for peer, box in receives
        if peer != rank
    }
    kept = outgoing.pop(rank, None)
    none = functions.empty(0, dtype=part.dtype, device=way)
    _transport.exchange(outgoing, incoming, _partners(source, target), none)

    sizes = sizes_of(target.box(shape)) if target.is_here() else shape
    result = functions.zeros(sizes, dtype=part.dtype, device=device)
    filled = set()
    for peer, box in receives:
        piece = kept if peer == rank else incoming[peer]
        assert piece is not None
        # The terms come in one order everywhere, so replicas get the same bits.
        if box in filled:
            _cut(result, box).add_(piece.to(device))
        else:
            _cut(result, box).copy_(piece)
        filled.add(box)
    return result


class ToGlobal(Function):
    """Every rank records it at the same point, so backward passes communicate in one order."""

    @staticmethod
    def forward(ctx: Any, part: Tensor, shape: Shape, forth: Route, back: Route) -> Tensor:
        ctx.way_back = shape, back, forth
        return move(part, shape, *forth)

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> Any:
        return ToGlobal.apply(gradients[0], *ctx.way_back), None, None, None


def routed(part: Tensor, shape: Shape, forth: Route, back: Route) -> Tensor:
    """Move a part along `forth`, and its gradient along `back`."""
    if part.requires_grad and functions.is_grad_enabled():
        moved: Tensor = ToGlobal.apply(part, shape, forth, back)
        return moved
    return move(part, shape, *forth)


def convert(part: Tensor, shape: Shape, source: Layout, target: Layout) -> Tensor:
    return routed(part, shape, (source, target), (target.summed(), source.summed()))


class _StandIn(Function):
    @staticmethod
    def forward(ctx: Any, made: list[Tensor], *inputs: Tensor) -> tuple[Tensor, ...]:
        ctx.kinds = [(each.shape, each.dtype, each.device) for each in inputs]
        return tuple(made)

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> Any:
        zeros = [functions.zeros(s, dtype=dtype, device=device) for s, dtype, device in ctx.kinds]
        return None, *(stand_in(each, [g for g in gradients if g is not None]) for each in zeros)


def stand_in(made: Tensor, inputs: list[Tensor]) -> Tensor:
    """`made` as if computed from `inputs`, which keeps whole the graph of a rank without data."""
    if not (made.is_floating_point() or made.is_complex()):
        return made
    result: Tensor = _StandIn.apply([made], *inputs)[0]
    return result
