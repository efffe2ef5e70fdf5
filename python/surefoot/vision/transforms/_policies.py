"""Augmentation by changes that are drawn from a fixed list."""

import math
from typing import Any

from surefoot import Tensor, _checks
from surefoot.vision import _images
from surefoot.vision.transforms import functional as F
from surefoot.vision.transforms._base import below
from surefoot.vision.transforms._geometry import InterpolationMode
from surefoot.vision.transforms._random_geometry import _Warp

_CHANGES = (
    *("identity", "shear_x", "shear_y", "translate_x", "translate_y", "rotate", "posterize"),
    *("brightness", "saturation", "contrast", "sharpness", "solarize", "autocontrast", "equalize"),
)


class _Policy(_Warp):
    """A subclass says how far each change goes at full strength."""

    _shear: float
    _degrees: float
    _enhancement: float
    _bits: int

    def __init__(self, num_magnitude_bins: int, interpolation: Any, fill: Any) -> None:
        super().__init__(interpolation, fill)
        self.fill = fill
        call = type(self).__name__
        self.num_magnitude_bins = _checks.integer(call, "num_magnitude_bins", num_magnitude_bins, 2)

    def _shift(self, side: int) -> float:
        raise NotImplementedError

    def _pick(self, magnitude: int) -> tuple[str, float]:
        """A change, and its strength in [-1, 1]."""
        strength = magnitude / (self.num_magnitude_bins - 1)
        return _CHANGES[below(len(_CHANGES))], -strength if below(2) else strength

    def _one(self, img: Any, name: str, strength: float) -> Any:
        _, height, width = _images.dimensions(type(self).__name__, img)
        x, y, options = name.endswith("_x"), name.endswith("_y"), (self.interpolation, self.fill)
        if name.startswith("shear"):
            angle = math.degrees(math.atan(self._shear * strength))
            return F.affine(img, 0, (0, 0), 1, (angle * x, angle * y), *options, (0, 0))
        if name.startswith("translate"):
            step = int(self._shift(width if x else height) * strength)
            return F.affine(img, 0, (step * x, step * y), 1, 0, *options)
        if name == "rotate":
            return F.rotate(img, self._degrees * strength, self.interpolation, fill=self.fill)
        if name == "posterize":
            return F.posterize(img, 8 - round(self._bits * abs(strength)))
        if name == "solarize":
            top = _images.white(img.dtype) if isinstance(img, Tensor) else 255
            return F.solarize(img, top * (1 - abs(strength)))
        if name in ("autocontrast", "equalize"):
            return getattr(F, name)(img)
        if name == "identity":
            return img
        return getattr(F, f"adjust_{name}")(img, 1 + self._enhancement * strength)

    def _change(self, img: Any, drawn: Any) -> Any:
        for name, strength in drawn:
            img = self._one(img, name, strength)
        return img


class RandAugment(_Policy):
    """Makes `num_ops` random changes, each of strength `magnitude` out of `num_magnitude_bins`."""

    _shown = ("num_ops", "magnitude", "num_magnitude_bins", "interpolation", "fill")
    _shear, _degrees, _enhancement, _bits = 0.3, 30, 0.9, 4

    def __init__(
        self,
        num_ops: int = 2,
        magnitude: int = 9,
        num_magnitude_bins: int = 31,
        interpolation: InterpolationMode = InterpolationMode.NEAREST,
        fill: Any = None,
    ) -> None:
        super().__init__(num_magnitude_bins, interpolation, fill)
        self.num_ops = _checks.integer("RandAugment", "num_ops", num_ops, 0)
        self.magnitude = _checks.position("RandAugment", "magnitude", magnitude, num_magnitude_bins)

    def _shift(self, side: int) -> float:
        return side * 150 / 331

    def _draw(self, img: Any) -> Any:
        return [self._pick(self.magnitude) for _ in range(self.num_ops)]


class TrivialAugmentWide(_Policy):
    """Makes one random change of random strength."""

    _shown = ("num_magnitude_bins", "interpolation", "fill")
    _shear, _degrees, _enhancement, _bits = 0.99, 135, 0.99, 6

    def __init__(
        self,
        num_magnitude_bins: int = 31,
        interpolation: InterpolationMode = InterpolationMode.NEAREST,
        fill: Any = None,
    ) -> None:
        super().__init__(num_magnitude_bins, interpolation, fill)

    def _shift(self, side: int) -> float:
        return 32

    def _draw(self, img: Any) -> Any:
        return [self._pick(below(self.num_magnitude_bins))]
