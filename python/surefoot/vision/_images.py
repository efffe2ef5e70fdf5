"""The two kinds of image: Pillow's, and tensors of shape (..., channels, height, width)."""

import importlib
import sys
from typing import Any

import surefoot as sf
from surefoot import Tensor, _checks, errors

Image = Any


def pillow(module: str = "Image") -> Any:
    """Import one of Pillow's modules."""
    try:
        return importlib.import_module(f"PIL.{module}")
    except ModuleNotFoundError:
        message = 'surefoot.vision needs Pillow for this: pip install "surefoot[vision]"'
        raise ModuleNotFoundError(message, name="PIL") from None


def is_pillow(value: object) -> bool:
    module = sys.modules.get("PIL.Image")
    return module is not None and isinstance(value, module.Image)


def dimensions(call: str, img: Image, channels: tuple[int, ...] = ()) -> tuple[int, int, int]:
    """The channels, height and width. A tensor must have one of `channels`, if any are given."""
    if is_pillow(img):
        return len(img.getbands()), img.height, img.width
    if not isinstance(img, Tensor):
        raise _checks.wrong_type(call, "img", "a Pillow image or a Tensor", img)
    if img.ndim < 2 or (channels and (img.ndim < 3 or img.shape[-3] not in channels)):
        allowed = " or ".join(map(str, channels)) or "channels"
        raise errors.ValueError(
            f"{call}: img must have shape (..., {allowed}, height, width), got {tuple(img.shape)}"
        )
    return img.shape[-3] if img.ndim > 2 else 1, img.shape[-2], img.shape[-1]


def require_room(call: str, height: int, width: int, channels: int = 4) -> None:
    """Pillow allocates outside the memory limit, so its images are held to it beforehand."""
    if max(height, width) >= 2**31 or height * width * channels > sf.memory.limit():
        raise errors.OutOfMemoryError(
            f"{call}: an image of {height}x{width} does not fit in memory"
        )


def white(dtype: sf.dtype) -> int:
    """The value of full brightness."""
    return 1 if dtype.is_floating_point or dtype is sf.bool else sf.iinfo(dtype).max


def floating(img: Tensor) -> Tensor:
    return img if img.dtype in (sf.float32, sf.float64) else img.float()


def restored(result: Tensor, dtype: sf.dtype) -> Tensor:
    """Undo `floating`."""
    if not dtype.is_floating_point:
        low = 0 if dtype is sf.bool else sf.iinfo(dtype).min
        result = result.round().clamp(low, white(dtype))
    return result.to(dtype)


def numbers(call: str, name: str, value: Any, *counts: int) -> list[float]:
    """A number or a sequence of them as a list, whose length is one of `counts` if any."""
    value = value.tolist() if hasattr(value, "tolist") else value
    items = value if isinstance(value, (tuple, list)) else [value]
    if counts and len(items) not in counts:
        allowed = " or ".join(map(str, sorted(set(counts))))
        raise errors.ValueError(f"{call}: {name} must have {allowed} values, got {len(items)}")
    return [_checks.number(call, name, item, -sf.inf) for item in items]


def pillow_fill(call: str, img: Image, fill: Any) -> Any:
    channels = len(img.getbands())
    values = numbers(call, "fill", 0 if fill is None else fill, 1, channels)
    values = values if img.mode == "F" else list(map(int, values))
    return values[0] if channels == 1 else tuple(values * (channels // len(values)))


def tensor_fill(call: str, img: Tensor, fill: Any) -> Tensor:
    """The colour as a tensor that broadcasts with `img`."""
    values = numbers(call, "fill", fill, 1, dimensions(call, img)[0])
    with _checks.speaking_as(call):
        return img.new_tensor(values).view((-1, 1, 1) if len(values) > 1 else ())
