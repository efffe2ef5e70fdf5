"""`transforms.functional`, and the names that the second version of the API adds."""

from typing import Any

import surefoot as sf
from surefoot import Tensor, _checks
from surefoot.vision import _images, tv_tensors
from surefoot.vision.transforms import _conversion
from surefoot.vision.transforms import functional as _v1
from surefoot.vision.transforms.functional import *  # noqa: F403

horizontal_flip, vertical_flip = _v1.hflip, _v1.vflip
get_num_channels = _v1.get_image_num_channels


def get_size(inpt: Any) -> list[int]:
    """The height and width."""
    return list(_images.dimensions("get_size", inpt)[1:])


def to_image(inpt: Any) -> tv_tensors.Image:
    """A Pillow image, an array (channels last) or a tensor as an `Image`, unscaled."""
    is_tensor = isinstance(inpt, Tensor)
    return tv_tensors.Image(inpt if is_tensor else _conversion.channels_first("to_image", inpt))


def to_dtype(inpt: Tensor, dtype: sf.dtype = sf.float32, scale: bool = False) -> Tensor:
    """The image in another dtype. With `scale`, white stays white."""
    _checks.instance("to_dtype", "inpt", inpt, Tensor)
    _checks.instance("to_dtype", "dtype", dtype, sf.dtype)
    with _checks.speaking_as("to_dtype"):
        return _v1.convert_image_dtype(inpt, dtype) if scale else inpt.to(dtype)


def grayscale_to_rgb(inpt: Any) -> Any:
    """The image with three channels."""
    channels = _images.dimensions("grayscale_to_rgb", inpt, (1, 3))[0]
    if _images.is_pillow(inpt):
        return inpt.convert("RGB")
    return inpt if channels == 3 else sf.cat([inpt] * 3, -3)
