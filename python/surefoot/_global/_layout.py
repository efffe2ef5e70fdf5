"""Which elements of a global tensor each rank holds."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from surefoot import _checks, _types, env, errors, sbp
from surefoot._C import functions
from surefoot._global import _transport
from surefoot._global._placement import placement as Placement

BROADCAST, PARTIAL = sbp._BROADCAST, sbp._PARTIAL
#: As the source of a conversion: like broadcast, but only the first rank's data counts.
FIRST = -3

#: For each axis of a mesh, the dimension that it splits or one of the codes above.
Axes = tuple[int, ...]
Shape = tuple[int, ...]
#: The start and the end along each dimension.
Box = tuple[tuple[int, int], ...]


class Layout(NamedTuple):
    placement: Placement
    axes: Axes
    #: Each rank's box, where local tensors of any sizes have been joined.
    boxes: tuple[Box, ...] | None = None

    def spread(self, axes: Sequence[int]) -> "Layout":
        return Layout(self.placement, tuple(axes))

    def replacing(self, old: int, new: int) -> "Layout":
        return self._replace(axes=tuple(new if code == old else code for code in self.axes))

    def summed(self) -> "Layout":
        """Without partial sums. It is also the layout of a gradient, since each term gets all."""
        return self.replacing(PARTIAL, BROADCAST) if PARTIAL in self.axes else self

    def fitted(self, ndim: int) -> "Layout":
        """With broadcast in place of a split of a dimension that a tensor lacks."""
        return self.spread([BROADCAST if code >= ndim else code for code in self.axes])

    def is_whole(self) -> bool:
        return all(code == BROADCAST for code in self.axes)

    def is_here(self) -> bool:
        return _transport.rank() in self.placement._places

    def parts(self, dim: int) -> int:
        """Into how many stretches a dimension is cut."""
        sizes = zip(self.placement._mesh, self.axes, strict=True)
        return math.prod(size for size, code in sizes if code == dim)

    def box(self, shape: Sequence[int], rank: int | None = None) -> Box:
        """What `rank`, by default this one, holds. Each axis cuts what those before it leave."""
        rank = _transport.rank() if rank is None else rank
        if self.boxes is not None:
            return self.boxes[self.placement._ranks.index(rank)]
        box = [(0, size) for size in shape]
        place = self.placement._places[rank]
        for code, count, index in zip(self.axes, self.placement._mesh, place, strict=True):
            if code >= 0:
                start, stop = box[code]
                each, extra = divmod(stop - start, count)
                start += index * each + min(index, extra)
                box[code] = start, start + each + (index < extra)
        return tuple(box)

    def device(self) -> _types.device:
        """Where this rank keeps its part."""
        return device_of(self.placement) if self.is_here() else _types.device("meta")


def whole(placement: Placement) -> Layout:
    return Layout(placement, (BROADCAST,) * len(placement._mesh))


def sizes_of(box: Box) -> Shape:
    return tuple(stop - start for start, stop in box)


def device_of(placement: Placement) -> _types.device:
    if placement._type == "cpu":
        return _types.device("cpu")
    from surefoot import cuda

    return _types.device("cuda", env.get_local_rank() % max(cuda.device_count(), 1))


def has_everyone(placement: Placement) -> bool:
    return len(placement._ranks) == _transport.size()


def checked(call: str, placement: Any, spread: Any, ndim: int | None, name: str = "sbp") -> Layout:
    """The layout that a user's arguments stand for, on a tensor of `ndim` dimensions."""
    if placement is None or spread is None:
        missing = "placement" if placement is None else name
        raise errors.ValueError(
            f"{call}: placement and sbp must both be given to make a global tensor, "
            f"got no {missing}"
        )
    _checks.instance(call, "placement", placement, Placement)
    if max(placement._ranks) >= _transport.size():
        raise errors.ValueError(
            f"{call}: the ranks of placement must be in [0, {_transport.size()}), "
            f"got {placement.ranks.tolist()}"
        )
    if placement._type == "cuda":
        with _checks.speaking_as(call):
            functions.empty(0, device=device_of(placement))
    items = spread if isinstance(spread, (list, tuple)) else (spread,)
    for item in items:
        if not isinstance(item, sbp.sbp):
            raise _checks.wrong_type(call, name, "an sbp or a list of them", item)
        if ndim is not None and item._code >= ndim:
            raise errors.IndexError(
                f"{call}: {name} must split one of the tensor's {ndim} dimensions, got {item}"
            )
    if len(items) != len(placement._mesh):
        raise errors.ValueError(
            f"{call}: {name} must have an entry for each of the {len(placement._mesh)} axes of "
            f"the ranks {placement.ranks.tolist()}, got {len(items)}"
        )
    return Layout(placement, tuple(item._code for item in items))
