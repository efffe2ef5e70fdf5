"""Random crops, flips and warps."""

import math
from collections.abc import Sequence
from typing import Any

from surefoot import _checks, errors
from surefoot.vision._images import dimensions, numbers
from surefoot.vision.transforms import _base, _fixed, _geometry, _warp
from surefoot.vision.transforms import functional as F
from surefoot.vision.transforms._base import Sometimes, Transform, below, uniform
from surefoot.vision.transforms._geometry import InterpolationMode, Size

_Range = Sequence[float]
_Box = tuple[int, int, int, int]


class RandomHorizontalFlip(Sometimes):
    """Swaps left and right with probability `p`."""

    def _do(self, img: Any) -> Any:
        return F.hflip(img)


class RandomVerticalFlip(Sometimes):
    """Swaps top and bottom with probability `p`."""

    def _do(self, img: Any) -> Any:
        return F.vflip(img)


def _place(size: Sequence[int], rows: int, columns: int) -> _Box:
    height, width = size
    if height > rows or width > columns:
        raise errors.ValueError(
            f"RandomCrop: size must fit in an image of {rows}x{columns}, got {tuple(size)}; pass "
            "pad_if_needed=True to pad it"
        )
    return below(rows - height + 1), below(columns - width + 1), height, width


class RandomCrop(Transform):
    """Pads if asked to, then takes a part of the given size from anywhere."""

    _shown = ("size", "padding")

    def __init__(
        self,
        size: Size,
        padding: Size | None = None,
        pad_if_needed: bool = False,
        fill: Any = 0,
        padding_mode: str = "constant",
    ) -> None:
        super().__init__()
        _fixed.check_padding("RandomCrop", 0 if padding is None else padding, fill, padding_mode)
        self.size = _geometry.pair("RandomCrop", "size", size)
        self.padding, self.fill, self.padding_mode = padding, fill, padding_mode
        self.pad_if_needed = _checks.flag("RandomCrop", "pad_if_needed", pad_if_needed)

    @staticmethod
    def get_params(img: Any, output_size: Sequence[int]) -> _Box:
        """Draw the top, left, height and width of a crop."""
        size = _geometry.pair("RandomCrop", "output_size", output_size)
        return _place(size, *dimensions("RandomCrop", img)[1:])

    def _draw(self, img: Any) -> Any:
        _, rows, columns = dimensions("RandomCrop", img)
        left, top, right, bottom = _geometry.margins("RandomCrop", self.padding or 0)
        rows, columns = rows + top + bottom, columns + left + right
        y, x = (
            max(wanted - had, 0) * self.pad_if_needed
            for wanted, had in zip(self.size, (rows, columns), strict=True)
        )
        sides = left + x, top + y, right + x, bottom + y
        return sides, _place(self.size, rows + 2 * y, columns + 2 * x)

    def _change(self, img: Any, drawn: Any) -> Any:
        sides, box = drawn
        return F.crop(F.pad(img, sides, self.fill, self.padding_mode) if any(sides) else img, *box)


def random_sides(area: float, scale: _Range, ratio: _Range) -> tuple[int, int]:
    """Two sides that enclose a share of `area`, the first longer by a factor within `ratio`."""
    side = math.sqrt(area * uniform(*scale))
    stretch = math.exp(uniform(*map(math.log, ratio)) / 2)
    return round(side * stretch), round(side / stretch)


class RandomResizedCrop(Transform):
    """Takes a part with a share of the area in `scale` and a shape in `ratio`, and resizes it."""

    _shown = ("size", "scale", "ratio", "interpolation", "antialias")

    def __init__(
        self,
        size: Size,
        scale: _Range = (0.08, 1.0),
        ratio: _Range = (3 / 4, 4 / 3),
        interpolation: InterpolationMode = InterpolationMode.BILINEAR,
        antialias: bool | None = True,
    ) -> None:
        super().__init__()
        call = "RandomResizedCrop"
        self.size = _geometry.pair(call, "size", size)
        self.scale = _base.interval(call, "scale", scale, 0)
        self.ratio = _base.positive_interval(call, "ratio", ratio)
        self.interpolation, self.antialias = _geometry.mode_of(call, interpolation), antialias

    @staticmethod
    def get_params(img: Any, scale: _Range, ratio: _Range) -> _Box:
        """Draw the top, left, height and width of a crop; the middle, if ten tries do not fit."""
        _, rows, columns = dimensions("RandomResizedCrop", img)
        for _ in range(10):
            width, height = random_sides(rows * columns, scale, ratio)
            if 0 < height <= rows and 0 < width <= columns:
                return _place((height, width), rows, columns)
        height = max(min(rows, round(columns / min(ratio))), 1)
        width = max(min(columns, round(rows * max(ratio))), 1)
        return (rows - height) // 2, (columns - width) // 2, height, width

    def _draw(self, img: Any) -> Any:
        return self.get_params(img, self.scale, self.ratio)

    def _change(self, img: Any, drawn: Any) -> Any:
        return F.resize(F.crop(img, *drawn), self.size, self.interpolation, None, self.antialias)


def _angles(call: str, name: str, value: Any) -> list[float]:
    """A range of degrees, of which one number gives both ends."""
    if len(ends := numbers(call, name, value, 1, 2)) == 1:
        return [-_checks.number(call, name, ends[0]), ends[0]]
    return ends


class _Warp(Transform):
    def __init__(self, interpolation: Any, fill: Any, center: Any = None) -> None:
        super().__init__()
        call = type(self).__name__
        self.interpolation = _warp.sampling_mode(call, interpolation)
        self.fill = 0 if fill is None else fill
        numbers(call, "fill", self.fill)
        self.center = None if center is None else numbers(call, "center", center, 2)


class RandomRotation(_Warp):
    """Turns by an angle in `degrees`, a (least, most) or one number for both directions."""

    _shown = ("degrees", "interpolation", "expand", "fill")

    def __init__(
        self,
        degrees: float | _Range,
        interpolation: InterpolationMode = InterpolationMode.NEAREST,
        expand: bool = False,
        center: _Range | None = None,
        fill: Any = 0,
    ) -> None:
        super().__init__(interpolation, fill, center)
        self.degrees = _angles("RandomRotation", "degrees", degrees)
        self.expand = _checks.flag("RandomRotation", "expand", expand)

    @staticmethod
    def get_params(degrees: _Range) -> float:
        """Draw an angle."""
        return uniform(*degrees)

    def _draw(self, img: Any) -> Any:
        return self.get_params(self.degrees)

    def _change(self, img: Any, drawn: Any) -> Any:
        return F.rotate(img, drawn, self.interpolation, self.expand, self.center, self.fill)


class RandomAffine(_Warp):
    """Turns, moves by up to the shares `translate` of the width and height, scales and shears."""

    _shown = ("degrees", "translate", "scale", "shear")

    def __init__(
        self,
        degrees: float | _Range,
        translate: _Range | None = None,
        scale: _Range | None = None,
        shear: float | _Range | None = None,
        interpolation: InterpolationMode = InterpolationMode.NEAREST,
        fill: Any = 0,
        center: _Range | None = None,
    ) -> None:
        super().__init__(interpolation, fill, center)
        call = "RandomAffine"
        self.degrees = _angles(call, "degrees", degrees)
        for share in () if translate is None else numbers(call, "translate", translate, 2):
            _checks.number(call, "translate", share, 0, 1)
        self.translate = translate
        self.scale = None if scale is None else _base.positive_interval(call, "scale", scale)
        self.shear = None if shear is None else numbers(call, "shear", shear, 1, 2, 4)
        if self.shear is not None and len(self.shear) == 1:
            self.shear = _angles(call, "shear", shear)

    @staticmethod
    def get_params(
        degrees: _Range,
        translate: _Range | None,
        scale_ranges: _Range | None,
        shears: _Range | None,
        img_size: Sequence[int],
    ) -> tuple[float, tuple[int, ...], float, tuple[float, float]]:
        """Draw the angle, translation, scale and shear for `affine`, given (width, height)."""
        shares = (0, 0) if translate is None else translate
        reach = (share * side for share, side in zip(shares, img_size, strict=True))
        ends = [*(shears or ()), 0, 0, 0, 0]
        return (
            uniform(*degrees),
            tuple(round(uniform(-most, most)) for most in reach),
            uniform(*(scale_ranges or (1, 1))),
            (uniform(*ends[:2]), uniform(*ends[2:4])),
        )

    def _draw(self, img: Any) -> Any:
        size = F.get_image_size(img)
        return self.get_params(self.degrees, self.translate, self.scale, self.shear, size)

    def _change(self, img: Any, drawn: Any) -> Any:
        angle, shift, scale, shear = drawn
        return F.affine(img, angle, shift, scale, shear, self.interpolation, self.fill, self.center)


class RandomPerspective(_Warp):
    """With probability `p`, moves each corner up to `distortion_scale` of the way to the middle."""

    _shown = ("p",)

    def __init__(
        self,
        distortion_scale: float = 0.5,
        p: float = 0.5,
        interpolation: InterpolationMode = InterpolationMode.BILINEAR,
        fill: Any = 0,
    ) -> None:
        super().__init__(interpolation, fill)
        call = "RandomPerspective"
        self.distortion_scale = _checks.number(call, "distortion_scale", distortion_scale, 0, 1)
        self.p = _checks.number(call, "p", p, 0, 1)

    @staticmethod
    def get_params(
        width: int, height: int, distortion_scale: float
    ) -> tuple[list[list[int]], list[list[int]]]:
        """The corners, clockwise from the top left, and a draw of where they go."""

        def inwards(place: int, side: int) -> int:
            step = below(int(distortion_scale * (side // 2)) + 1)
            return place - step if place else step

        corners = [[0, 0], [width - 1, 0], [width - 1, height - 1], [0, height - 1]]
        return corners, [[inwards(x, width), inwards(y, height)] for x, y in corners]

    def _draw(self, img: Any) -> Any:
        width, height = F.get_image_size(img)
        return self.get_params(width, height, self.distortion_scale) if uniform() < self.p else None

    def _change(self, img: Any, drawn: Any) -> Any:
        if drawn is None:
            return img
        return F.perspective(img, drawn[0], drawn[1], self.interpolation, self.fill)
