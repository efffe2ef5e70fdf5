"""The transforms that draw nothing at random."""

from collections.abc import Sequence
from typing import Any

import surefoot as sf
from surefoot import _checks
from surefoot.vision import _images
from surefoot.vision.transforms import _conversion, _geometry
from surefoot.vision.transforms import functional as F
from surefoot.vision.transforms._base import Step, Transform
from surefoot.vision.transforms._geometry import InterpolationMode, Size


class _Converter(Step):
    def __call__(self, pic: Any) -> Any:
        return self._run(pic)

    def __init__(self) -> None:
        """It has no settings."""


class ToTensor(_Converter):
    """Makes a tensor, channels first, of a Pillow image or an array. Bytes are scaled to [0, 1]."""

    def _change(self, img: Any, drawn: Any) -> Any:
        return F.to_tensor(img)


class PILToTensor(_Converter):
    """Makes a tensor, channels first, of a Pillow image, unscaled."""

    def _change(self, img: Any, drawn: Any) -> Any:
        return F.pil_to_tensor(img)


class ToPILImage(_Converter):
    """Makes a Pillow image of a tensor or an array."""

    def __init__(self, mode: str | None = None) -> None:
        self.mode = None if mode is None else _checks.instance("ToPILImage", "mode", mode, str)

    def _change(self, img: Any, drawn: Any) -> Any:
        return F.to_pil_image(img, self.mode)


class ConvertImageDtype(Transform):
    """Converts a tensor to `dtype`, scaled so that white stays white."""

    def __init__(self, dtype: sf.dtype = sf.float32) -> None:
        super().__init__()
        self.dtype = _checks.instance("ConvertImageDtype", "dtype", dtype, sf.dtype)

    def _change(self, img: Any, drawn: Any) -> Any:
        return F.convert_image_dtype(img, self.dtype)


class Normalize(Transform):
    """`(tensor - mean) / std`, with one mean and deviation for each channel or for all."""

    _shown = ("mean", "std")

    def __init__(self, mean: Sequence[float], std: Sequence[float], inplace: bool = False) -> None:
        super().__init__()
        _conversion.check_statistics("Normalize", mean, std)
        self.mean, self.std = mean, std
        self.inplace = _checks.flag("Normalize", "inplace", inplace)

    def _change(self, img: Any, drawn: Any) -> Any:
        return F.normalize(img, self.mean, self.std, self.inplace)


class Resize(Transform):
    """Resizes to (height, width), or so that the shorter side is `size`."""

    _shown = ("size", "interpolation", "max_size", "antialias")

    def __init__(
        self,
        size: Size | None,
        interpolation: InterpolationMode = InterpolationMode.BILINEAR,
        max_size: int | None = None,
        antialias: bool | None = True,
    ) -> None:
        super().__init__()
        _geometry.resized_size("Resize", size, max_size, 1, 1)
        self.size, self.max_size, self.antialias = size, max_size, antialias
        self.interpolation = _geometry.mode_of("Resize", interpolation)

    def _change(self, img: Any, drawn: Any) -> Any:
        return F.resize(img, self.size, self.interpolation, self.max_size, self.antialias)


class _Crop(Transform):
    _shown = ("size",)

    def __init__(self, size: Size) -> None:
        super().__init__()
        self.size = _geometry.pair(type(self).__name__, "size", size)


class CenterCrop(_Crop):
    """Takes the middle of the image, padded with black if the image is smaller."""

    def _change(self, img: Any, drawn: Any) -> Any:
        return F.center_crop(img, self.size)


class FiveCrop(_Crop):
    """Takes the four corners and the middle, as a tuple."""

    def _change(self, img: Any, drawn: Any) -> Any:
        return F.five_crop(img, self.size)


class TenCrop(_Crop):
    """`FiveCrop` of the image and of its mirror image."""

    def __init__(self, size: Size, vertical_flip: bool = False) -> None:
        super().__init__(size)
        self.vertical_flip = _checks.flag("TenCrop", "vertical_flip", vertical_flip)

    def _change(self, img: Any, drawn: Any) -> Any:
        return F.ten_crop(img, self.size, self.vertical_flip)


def check_padding(call: str, padding: Any, fill: Any, mode: str) -> None:
    _geometry.margins(call, padding)
    _images.numbers(call, "fill", 0 if fill is None else fill)
    _checks.choice(call, "padding_mode", mode, _geometry.PADDING_MODES)


class Pad(Transform):
    """Pads by one amount, by (x, y), or by (left, top, right, bottom)."""

    _shown = ("padding", "fill", "padding_mode")

    def __init__(self, padding: Size, fill: Any = 0, padding_mode: str = "constant") -> None:
        super().__init__()
        check_padding("Pad", padding, fill, padding_mode)
        self.padding, self.fill, self.padding_mode = padding, fill, padding_mode

    def _change(self, img: Any, drawn: Any) -> Any:
        return F.pad(img, self.padding, self.fill, self.padding_mode)


class Grayscale(Transform):
    """Keeps the brightness, in one channel or in three equal ones."""

    _shown = ("num_output_channels",)

    def __init__(self, num_output_channels: int = 1) -> None:
        super().__init__()
        _checks.choice("Grayscale", "num_output_channels", num_output_channels, (1, 3))
        self.num_output_channels = num_output_channels

    def _change(self, img: Any, drawn: Any) -> Any:
        return F.rgb_to_grayscale(img, self.num_output_channels)
