"""Reading image files as tensors, through Pillow."""

import enum
import io
import os
from typing import Any

import surefoot as sf
from surefoot import Tensor, _checks, errors
from surefoot.vision import _images
from surefoot.vision.transforms.functional import pil_to_tensor

__all__ = ["ImageReadMode", "decode_image", "read_image"]


class ImageReadMode(enum.Enum):
    """The channels to convert an image to."""

    UNCHANGED, GRAY, GRAY_ALPHA, RGB, RGB_ALPHA = range(5)
    RGBA = RGB_ALPHA


_PILLOW_MODES = [None, "L", "LA", "RGB", "RGBA"]


def _decode(call: str, name: str, source: Any, mode: Any, upright: bool) -> Tensor:
    if not isinstance(mode, ImageReadMode):
        given = _checks.instance(call, "mode", mode, str).upper()
        mode = ImageReadMode[_checks.choice(call, "mode", given, ImageReadMode.__members__)]
    upright = _checks.flag(call, "apply_exif_orientation", upright)
    if isinstance(source, (str, os.PathLike)):
        with open(source, "rb") as file:
            data, name = file.read(), repr(os.fspath(source))
    elif isinstance(source, Tensor) and source.dtype is sf.uint8 and source.dim() == 1:
        data = source.numpy().tobytes()
    else:
        raise _checks.wrong_type(call, name, "a path or a vector of uint8", source)
    pillow = _images.pillow()
    from PIL import ImageOps

    try:
        image = pillow.open(io.BytesIO(data))
        image = ImageOps.exif_transpose(image) if upright else image
        wanted = _PILLOW_MODES[mode.value]
        return pil_to_tensor(image.convert(wanted) if wanted else image)
    except (OSError, SyntaxError, ValueError, pillow.DecompressionBombError) as error:
        raise errors.ValueError(f"{call}: {name} must be a whole image ({error})") from None


def decode_image(
    input: Any, mode: ImageReadMode | str = "UNCHANGED", apply_exif_orientation: bool = False
) -> Tensor:
    """The image at a path, or in a vector of bytes, with shape (channels, height, width)."""
    return _decode("decode_image", "input", input, mode, apply_exif_orientation)


def read_image(
    path: Any, mode: ImageReadMode | str = "UNCHANGED", apply_exif_orientation: bool = False
) -> Tensor:
    """The older name of `decode_image`."""
    return _decode("read_image", "path", path, mode, apply_exif_orientation)
