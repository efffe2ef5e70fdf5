"""Converting between Pillow images, arrays and tensors, and between dtypes."""

from collections.abc import Sequence
from typing import Any

import surefoot as sf
from surefoot import Tensor, _checks, errors
from surefoot.vision import _images
from surefoot.vision._images import Image

_MODES = {
    ("uint8", 1): ("L",),
    ("uint8", 2): ("LA",),
    ("uint8", 3): ("RGB", "YCbCr", "HSV"),
    ("uint8", 4): ("RGBA", "CMYK", "RGBX"),
    ("uint16", 1): ("I;16",),
    ("int16", 1): ("I;16",),
    ("int32", 1): ("I",),
    ("float32", 1): ("F",),
}


def get_dimensions(img: Image) -> list[int]:
    """The channels, height and width."""
    return list(_images.dimensions("get_dimensions", img))


def get_image_size(img: Image) -> list[int]:
    """The width and height."""
    return list(_images.dimensions("get_image_size", img)[:0:-1])


def get_image_num_channels(img: Image) -> int:
    """The number of channels."""
    return _images.dimensions("get_image_num_channels", img)[0]


def channels_first(call: str, pic: Any) -> Tensor:
    """A copy of a Pillow image, or of an array of shape (height, width[, channels])."""
    import numpy as np

    if not _images.is_pillow(pic) and not isinstance(pic, np.ndarray):
        raise _checks.wrong_type(call, "pic", "a Pillow image or a NumPy array", pic)
    array = np.asarray(pic)
    if array.ndim not in (2, 3):
        raise errors.ValueError(
            f"{call}: pic must have shape (height, width[, channels]), got {array.shape}"
        )
    array = array[None] if array.ndim == 2 else array.transpose(2, 0, 1)
    array = array != 0 if array.dtype == bool else array  # Pillow's True is 255
    with _checks.speaking_as(call):
        return sf.tensor(np.ascontiguousarray(array), device="cpu")


def pil_to_tensor(pic: Image) -> Tensor:
    """The pixels of a Pillow image, unscaled, with the channels first."""
    if not _images.is_pillow(pic):
        raise _checks.wrong_type("pil_to_tensor", "pic", "a Pillow image", pic)
    return channels_first("pil_to_tensor", pic)


def to_tensor(pic: Any) -> Tensor:
    """A Pillow image or an array, with the channels first. Bytes are scaled to floats in [0, 1]."""
    tensor = channels_first("to_tensor", pic)
    if tensor.dtype is sf.uint8:
        return tensor.to(sf.get_default_dtype()) / 255
    if _images.is_pillow(pic) and pic.mode != "F":
        return tensor.to(sf.get_default_dtype() if pic.mode == "1" else sf.int32)
    return tensor


def to_pil_image(pic: Any, mode: str | None = None) -> Image:
    """A tensor (channels first) or an array (channels last) as a Pillow image.

    Floats are clamped to [0, 1] and scaled to bytes, unless `mode` is "F".
    """
    import numpy as np

    if isinstance(pic, Tensor):
        with _checks.speaking_as("to_pil_image"):
            array = (pic.float() if pic.dtype is sf.bfloat16 else pic).detach().clone().numpy()
        array = array.transpose(1, 2, 0) if array.ndim == 3 else array
    elif isinstance(pic, np.ndarray):
        array = pic
    else:
        raise _checks.wrong_type("to_pil_image", "pic", "a Tensor or a NumPy array", pic)
    channels = array.shape[2] if array.ndim == 3 else 1
    if array.ndim not in (2, 3) or not 1 <= channels <= 4:
        raise errors.ValueError(
            f"to_pil_image: pic must be one image of 1 to 4 channels, got shape {tuple(pic.shape)}"
        )
    if array.dtype.kind in "fb" and mode != "F":
        array = (np.nan_to_num(array).clip(0, 1) * 255).astype(np.uint8)
    if (modes := _MODES.get((array.dtype.name, channels))) is None:
        raise errors.TypeError(
            f"to_pil_image: pic must be uint8 or floating, or have one channel of 16 or 32 bits, "
            f"got {channels} of {array.dtype}"
        )
    mode = _checks.choice("to_pil_image", "mode", mode or modes[0], modes)
    data = array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes()
    return _images.pillow().frombytes(mode, array.shape[1::-1], data)


def convert_image_dtype(image: Tensor, dtype: sf.dtype = sf.float32) -> Tensor:
    """The image in another dtype, scaled so that white stays white."""
    _checks.instance("convert_image_dtype", "image", image, Tensor)
    _checks.instance("convert_image_dtype", "dtype", dtype, sf.dtype)
    with _checks.speaking_as("convert_image_dtype"):
        old, new = _images.white(image.dtype), _images.white(dtype)
        if image.dtype is dtype or old == new:
            return image.to(dtype)
        if dtype.is_floating_point:
            return (image.to(sf.promote_types(dtype, sf.float32)) / old).to(dtype)
        if image.is_floating_point():
            if new * sf.finfo(image.dtype).eps > 1 and new > 2**15:
                raise errors.TypeError(
                    f"convert_image_dtype: {image.dtype._name} is too coarse to scale to "
                    f"{dtype._name}"
                )
            return (_images.floating(image) * (new + 0.999)).clamp(0, new).to(dtype)
        if old == 1:
            return image.to(dtype) * new
        if old > new:
            return (image // ((old + 1) // (new + 1))).to(dtype)
        return image.to(dtype) * ((new + 1) // (old + 1))


def check_statistics(call: str, mean: Any, std: Any) -> list[list[float]]:
    def flat(value: Any) -> Any:
        return value.reshape(-1) if hasattr(value, "reshape") else value

    values = [_images.numbers(call, *pair) for pair in (("mean", flat(mean)), ("std", flat(std)))]
    if 0 in values[1]:
        raise errors.ValueError(f"{call}: std must not be 0, got {values[1]}")
    return values


def normalize(
    tensor: Tensor, mean: Sequence[float], std: Sequence[float], inplace: bool = False
) -> Tensor:
    """`(tensor - mean) / std`, with one mean and deviation for each channel or for all."""
    if not isinstance(tensor, Tensor):
        raise _checks.wrong_type("normalize", "tensor", "a Tensor, as from ToTensor", tensor)
    if not tensor.is_floating_point():
        raise errors.TypeError(f"normalize: tensor must be floating, got {tensor.dtype._name}")
    if tensor.ndim < 3:
        raise errors.ValueError(
            "normalize: tensor must have shape (..., channels, height, width), got "
            f"{tuple(tensor.shape)}"
        )
    operands: list[Any] = []
    given = mean, std
    for value, flat in zip(given, check_statistics("normalize", *given), strict=True):
        if getattr(value, "ndim", 0) > 1:  # one for each pixel
            operands.append(sf.as_tensor(value, dtype=tensor.dtype, device=tensor.device))
        elif len(flat) not in (1, tensor.shape[-3]):
            raise errors.ValueError(
                f"normalize: mean and std must have one value, or one for each of the "
                f"{tensor.shape[-3]} channels of tensor, got {len(flat)}"
            )
        else:
            operands.append(flat[0] if len(flat) == 1 else tensor.new_tensor(flat).view(-1, 1, 1))
    with _checks.speaking_as("normalize"):
        result: Tensor = (tensor - operands[0]) / operands[1]
        return tensor.copy_(result) if inplace else result
