"""The common steps from a Pillow image to a NumPy array of shape (channels, height, width)."""

import random
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from surefoot import _checks, errors
from surefoot.compat.jittor._types import lacking

__all__ = [
    *("CenterCrop", "Compose", "Gray", "ImageNormalize", "RandomCrop", "RandomHorizontalFlip"),
    *("Resize", "ToTensor", "to_tensor"),
]
__getattr__ = lacking("jittor.transform")

_BILINEAR, _FLIP_LEFT_RIGHT = 2, 0  # Pillow's numbers


def _image(step: object, img: Any) -> Any:
    if not hasattr(img, "getbands"):
        raise _checks.wrong_type(type(step).__name__, "img", "a Pillow image", img)
    return img


def to_tensor(pic: Any) -> Any:
    """An image as float32 in [0, 1], channels first. An array is taken to have that layout."""
    values = np.asarray(pic)
    values = values[None] if values.ndim == 2 else values
    if hasattr(pic, "getbands") and len(pic.getbands()) > 1:
        values = values.transpose(2, 0, 1)
    if values.ndim != 3:
        raise errors.ValueError(f"to_tensor: pic must have 2 or 3 dimensions, got {values.shape}")
    return values.astype(np.float32) / np.float32(255 if values.dtype == np.uint8 else 1)


class ToTensor:
    """`to_tensor` as a step."""

    def __call__(self, pic: Any) -> Any:
        return to_tensor(pic)


class Compose:
    """Applies steps in turn."""

    def __init__(self, transforms: Sequence[Callable[..., Any]]) -> None:
        self.transforms = transforms

    def __call__(self, *data: Any) -> Any:
        for step in self.transforms:
            data = (step(*data),) if len(data) == 1 else step(*data)
        return data[0] if len(data) == 1 else data


class ImageNormalize:
    """`(img - mean) / std` for each channel, after `to_tensor` if it is an image."""

    def __init__(self, mean: Any, std: Any) -> None:
        self.mean, self.std = (np.asarray(v, np.float32).reshape(-1, 1, 1) for v in (mean, std))
        if not self.std.all():
            raise errors.ValueError(f"ImageNormalize: std must not be zero, got {std}")

    def __call__(self, img: Any) -> Any:
        return ((to_tensor(img) if hasattr(img, "getbands") else img) - self.mean) / self.std


class Gray:
    """An image in grey, as a float32 array in [0, 1] of one or three equal channels."""

    def __init__(self, num_output_channels: int = 1) -> None:
        self.channels = _checks.choice("Gray", "num_output_channels", num_output_channels, [1, 3])

    def __call__(self, img: Any) -> Any:
        return to_tensor(_image(self, img).convert("L")).repeat(self.channels, 0)


class Resize:
    """An image resized to (height, width), or to a square."""

    def __init__(self, size: Any, mode: Any = _BILINEAR) -> None:
        self.size, self.mode = _checks.sizes("Resize", "size", size, 2, 1), mode

    def __call__(self, img: Any) -> Any:
        return _image(self, img).resize(self.size[::-1], self.mode)


class CenterCrop:
    """The middle of an image."""

    def __init__(self, size: Any) -> None:
        self.size = _checks.sizes(type(self).__name__, "size", size, 2, 1)

    def _start(self, spare: int) -> int:
        return round(spare / 2)

    def __call__(self, img: Any) -> Any:
        (width, height), (rows, columns) = _image(self, img).size, self.size
        top, left = self._start(height - rows), self._start(width - columns)
        return img.crop((left, top, left + columns, top + rows))


class RandomCrop(CenterCrop):
    """A part of an image, from a random place."""

    def _start(self, spare: int) -> int:
        if spare < 0:
            raise errors.ValueError(f"RandomCrop: size must fit in the image, got {self.size}")
        return random.randint(0, spare)


class RandomHorizontalFlip:
    """An image mirrored, with chance `p`."""

    def __init__(self, p: float = 0.5) -> None:
        self.p = _checks.number("RandomHorizontalFlip", "p", p, 0, 1)

    def __call__(self, img: Any) -> Any:
        return _image(self, img).transpose(_FLIP_LEFT_RIGHT) if random.random() < self.p else img
