"""A search along a direction for a step that meets the strong Wolfe conditions."""

import math
from collections.abc import Callable
from typing import NamedTuple

from surefoot import Tensor

_DECREASE, _CURVATURE, _RESOLUTION = 1e-4, 0.9, 1e-9


class Point(NamedTuple):
    """The objective at distance `t` along the direction."""

    t: float
    loss: float
    gradient: Tensor
    slope: float


def _cubic_minimum(a: Point, b: Point, low: float, high: float) -> float:
    """Return where in [low, high] the cubic through two points is least, or else the middle."""
    a, b = (a, b) if a.t <= b.t else (b, a)
    try:
        bend = a.slope + b.slope - 3 * (a.loss - b.loss) / (a.t - b.t)
        root = math.sqrt(bend * bend - a.slope * b.slope)
        t = b.t - (b.t - a.t) * (b.slope + root - bend) / (b.slope - a.slope + 2 * root)
    except (ValueError, ZeroDivisionError):
        t = math.nan
    return (low + high) / 2 if math.isnan(t) else min(max(t, low), high)


def strong_wolfe(
    probe: Callable[[float], Point], start: Point, t: float, reach: float, budget: int
) -> tuple[Point, int]:
    """Return the point found and the number of probes, at most `budget` after the first.

    `reach` is the largest element of the direction. A loss that is NaN counts as too high.
    """

    def overshoots(point: Point) -> bool:
        return not point.loss <= start.loss + _DECREASE * point.t * start.slope

    def is_flat(point: Point) -> bool:
        return abs(point.slope) <= -_CURVATURE * start.slope

    # Go outwards until a minimum lies between two points.
    last, point, used = start, probe(t), 0
    while used < budget:
        if overshoots(point) or (used > 1 and point.loss >= last.loss):
            break
        if is_flat(point):
            return point, used + 1
        if point.slope >= 0:
            break
        t = _cubic_minimum(last, point, point.t + 0.01 * (point.t - last.t), 10 * point.t)
        last, point, used = point, probe(t), used + 1
    else:
        last = start

    best, other = (point, last) if point.loss < last.loss else (last, point)
    stalled = False
    while used < budget and abs(best.t - other.t) * reach >= _RESOLUTION:
        low, high = sorted((best.t, other.t))
        t, margin = _cubic_minimum(best, other, low, high), 0.1 * (high - low)
        # A probe close to an end narrows the interval little, so two in a row are not allowed.
        near_end = min(high - t, t - low) < margin
        if near_end and (stalled or not low < t < high):
            t, near_end = high - margin if high - t < t - low else low + margin, False
        stalled = near_end
        point, used = probe(t), used + 1
        if overshoots(point) or point.loss >= best.loss:
            best, other = (point, best) if point.loss < best.loss else (best, point)
        elif is_flat(point):
            return point, used + 1
        else:
            best, other = point, best if point.slope * (other.t - best.t) >= 0 else other
    return best, used + 1
