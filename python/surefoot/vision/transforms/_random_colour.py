"""Random changes of colour, blur and erasing."""

import math
from collections.abc import Sequence
from typing import Any

import surefoot as sf
from surefoot import Tensor, _checks
from surefoot.vision._images import dimensions, numbers
from surefoot.vision.transforms import _base, _colour
from surefoot.vision.transforms import functional as F
from surefoot.vision.transforms._base import Sometimes, Transform, below, uniform
from surefoot.vision.transforms._random_geometry import random_sides

_Range = Sequence[float]


def _jitter_range(name: str, value: Any) -> tuple[float, float] | None:
    """The factors to draw from, or None if they would change nothing."""
    middle, low, high = (0, -0.5, 0.5) if name == "hue" else (1, 0, math.inf)
    if len(ends := numbers("ColorJitter", name, value or 0, 1, 2)) == 1:
        reach = _checks.number("ColorJitter", name, ends[0], 0, high)
        ends = [max(middle - reach, low), middle + reach]
    result = _base.interval("ColorJitter", name, ends, low, high)
    return None if result == (middle, middle) else result


class ColorJitter(Transform):
    """Changes brightness, contrast, saturation and hue by random amounts, in a random order."""

    _shown = ("brightness", "contrast", "saturation", "hue")

    def __init__(
        self,
        brightness: float | _Range = 0,
        contrast: float | _Range = 0,
        saturation: float | _Range = 0,
        hue: float | _Range = 0,
    ) -> None:
        super().__init__()
        self.brightness = _jitter_range("brightness", brightness)
        self.contrast = _jitter_range("contrast", contrast)
        self.saturation = _jitter_range("saturation", saturation)
        self.hue = _jitter_range("hue", hue)

    @staticmethod
    def get_params(
        brightness: _Range | None,
        contrast: _Range | None,
        saturation: _Range | None,
        hue: _Range | None,
    ) -> tuple[Any, ...]:
        """Draw the order of the four changes, then a factor for each that has a range."""
        ranges = brightness, contrast, saturation, hue
        order = sf.randperm(4, device="cpu")
        return order, *(None if ends is None else uniform(*ends) for ends in ranges)

    def _draw(self, img: Any) -> Any:
        dimensions("ColorJitter", img)
        return self.get_params(self.brightness, self.contrast, self.saturation, self.hue)

    def _change(self, img: Any, drawn: Any) -> Any:
        order, *factors = drawn
        changes = F.adjust_brightness, F.adjust_contrast, F.adjust_saturation, F.adjust_hue
        for place in order.tolist():
            img = img if factors[place] is None else changes[place](img, factors[place])
        return img


class GaussianBlur(Transform):
    """Blurs with a Gaussian whose deviation is `sigma`, or is drawn from that range."""

    _shown = ("kernel_size", "sigma")

    def __init__(
        self, kernel_size: int | Sequence[int], sigma: float | _Range = (0.1, 2.0)
    ) -> None:
        super().__init__()
        self.kernel_size = _colour.kernel_sides("GaussianBlur", kernel_size)
        ends = numbers("GaussianBlur", "sigma", sigma, 1, 2)
        self.sigma = _base.positive_interval("GaussianBlur", "sigma", (ends * 2)[:2])

    def _draw(self, img: Any) -> Any:
        return uniform(*self.sigma)

    def _change(self, img: Any, drawn: Any) -> Any:
        return F.gaussian_blur(img, self.kernel_size, drawn)


class RandomErasing(Sometimes):
    """With probability `p`, sets a rectangle of a tensor to `value`, or to noise if "random"."""

    _shown = ("p", "scale", "ratio", "value", "inplace")

    def __init__(
        self,
        p: float = 0.5,
        scale: _Range = (0.02, 0.33),
        ratio: _Range = (0.3, 3.3),
        value: Any = 0,
        inplace: bool = False,
    ) -> None:
        super().__init__(p)
        self.scale = _base.interval("RandomErasing", "scale", scale, 0, 1)
        self.ratio = _base.positive_interval("RandomErasing", "ratio", ratio)
        if isinstance(value, str):
            _checks.choice("RandomErasing", "value", value, ["random"])
        else:
            numbers("RandomErasing", "value", value)
        self.value, self.inplace = value, _checks.flag("RandomErasing", "inplace", inplace)

    def _draw(self, img: Any) -> Any:
        if not isinstance(img, Tensor):
            raise _checks.wrong_type("RandomErasing", "img", "a Tensor, as from ToTensor", img)
        channels, rows, columns = dimensions("RandomErasing", img)
        is_noise = isinstance(self.value, str)
        colour = [] if is_noise else numbers("RandomErasing", "value", self.value, 1, channels)
        for _ in range(10 if uniform() < self.p else 0):
            height, width = random_sides(rows * columns, self.scale, self.ratio)
            if height < rows and width < columns:
                patch = sf.randn(channels, height, width) if is_noise else sf.tensor(colour)
                top, left = below(rows - height + 1), below(columns - width + 1)
                return top, left, height, width, patch if is_noise else patch.view(-1, 1, 1)
        return None

    def _change(self, img: Any, drawn: Any) -> Any:
        if drawn is None:
            return img
        top, left, height, width, patch = drawn
        return F.erase(img, top, left, height, width, patch.to(img), self.inplace)


class RandomGrayscale(Sometimes):
    """Removes the colour with probability `p`, and keeps the number of channels."""

    def __init__(self, p: float = 0.1) -> None:
        super().__init__(p)

    def _do(self, img: Any) -> Any:
        return F.rgb_to_grayscale(img, F.get_image_num_channels(img))


class RandomInvert(Sometimes):
    """Makes the negative with probability `p`."""

    def _do(self, img: Any) -> Any:
        return F.invert(img)


class RandomAutocontrast(Sometimes):
    """Stretches each channel from black to white with probability `p`."""

    def _do(self, img: Any) -> Any:
        return F.autocontrast(img)


class RandomEqualize(Sometimes):
    """Flattens each channel's histogram with probability `p`."""

    def _do(self, img: Any) -> Any:
        return F.equalize(img)


class RandomPosterize(Sometimes):
    """Keeps only the highest `bits` of each channel with probability `p`."""

    _shown = ("bits", "p")

    def __init__(self, bits: int, p: float = 0.5) -> None:
        super().__init__(p)
        self.bits = _checks.choice("RandomPosterize", "bits", bits, range(9))

    def _do(self, img: Any) -> Any:
        return F.posterize(img, self.bits)


class RandomSolarize(Sometimes):
    """Inverts the values from `threshold` up with probability `p`."""

    _shown = ("threshold", "p")

    def __init__(self, threshold: float, p: float = 0.5) -> None:
        super().__init__(p)
        self.threshold = _checks.number("RandomSolarize", "threshold", threshold)

    def _do(self, img: Any) -> Any:
        return F.solarize(img, self.threshold)


class RandomAdjustSharpness(Sometimes):
    """Scales the sharpness with probability `p`."""

    _shown = ("sharpness_factor", "p")

    def __init__(self, sharpness_factor: float, p: float = 0.5) -> None:
        super().__init__(p)
        call = "RandomAdjustSharpness"
        self.sharpness_factor = _checks.number(call, "sharpness_factor", sharpness_factor)

    def _do(self, img: Any) -> Any:
        return F.adjust_sharpness(img, self.sharpness_factor)
