"""Resizing, cropping, padding and flipping."""

import enum
from collections.abc import Sequence
from typing import Any

import surefoot as sf
from surefoot import Tensor, _checks, errors
from surefoot.nn import functional as F
from surefoot.vision import _images
from surefoot.vision._images import Image, dimensions, is_pillow

Size = int | Sequence[int]
PADDING_MODES = ("constant", "edge", "reflect", "symmetric")


class InterpolationMode(enum.Enum):
    """How pixels are resampled. Box, Hamming and Lanczos filters take only Pillow images."""

    NEAREST = "nearest"
    NEAREST_EXACT = "nearest-exact"
    BILINEAR = "bilinear"
    BICUBIC = "bicubic"
    BOX = "box"
    HAMMING = "hamming"
    LANCZOS = "lanczos"


_PILLOW_FILTERS = ("nearest", "lanczos", "bilinear", "bicubic", "box", "hamming")  # by number


def mode_of(call: str, value: Any) -> InterpolationMode:
    """The mode that a member, its value or one of Pillow's constants stands for."""
    if isinstance(value, int) and 0 <= value < len(_PILLOW_FILTERS):
        value = _PILLOW_FILTERS[value]
    try:
        return InterpolationMode(value)
    except ValueError:
        raise errors.ValueError(
            f"{call}: interpolation must be an InterpolationMode, got {value!r}"
        ) from None


def pillow_filter(mode: InterpolationMode) -> int:
    return _PILLOW_FILTERS.index(mode.value.removesuffix("-exact"))


def pair(call: str, name: str, value: Any) -> tuple[int, int]:
    """A height and a width."""
    value = int(value) if isinstance(value, float) and value.is_integer() else value
    height, width = _checks.sizes(call, name, value, 2, 1)
    return height, width


def resized_size(call: str, size: Any, max_size: Any, height: int, width: int) -> tuple[int, int]:
    short, long = sorted((height, width))
    if short == 0:
        raise errors.ValueError(f"{call}: img must not be empty, got {height}x{width}")
    if isinstance(size, (tuple, list)) and len(size) != 1:
        if max_size is not None:
            raise errors.ValueError(f"{call}: max_size needs size to be one int, got {size}")
        return pair(call, "size", size)
    if size is None and max_size is not None:
        long_side = _checks.integer(call, "max_size", max_size, 1)
        short_side = max(long_side * short // long, 1)
    else:
        short_side = pair(call, "size", size)[0]
        long_side = short_side * long // short
        if max_size is not None:
            limit = _checks.integer(call, "max_size", max_size, short_side + 1)
            if long_side > limit:
                short_side, long_side = max(limit * short_side // long_side, 1), limit
    return (long_side, short_side) if width <= height else (short_side, long_side)


def resize(
    img: Image,
    size: Size | None,
    interpolation: InterpolationMode = InterpolationMode.BILINEAR,
    max_size: int | None = None,
    antialias: bool | None = True,
) -> Image:
    """Resize to (height, width), or the shorter side to `size`. Pillow always antialiases."""
    channels, *old = dimensions("resize", img)
    new = resized_size("resize", size, max_size, *old)
    mode = mode_of("resize", interpolation)
    if list(new) == old:
        return img
    if is_pillow(img):
        _images.require_room("resize", *new)
        return img.resize(new[::-1], pillow_filter(mode))
    smooth = mode.value in ("bilinear", "bicubic")
    if not smooth and "nearest" not in mode.value:
        raise errors.ValueError(f"resize: interpolation {mode.name} needs a Pillow image")
    with _checks.speaking_as("resize"):
        batch = (_images.floating(img) if smooth else img).reshape(-1, channels, *old)
        batch = F.interpolate(batch, new, mode=mode.value, antialias=smooth and bool(antialias))
        result = batch.reshape(*img.shape[:-2], *new)
        return _images.restored(result, img.dtype) if smooth else result


def margins(call: str, padding: Any) -> tuple[int, ...]:
    """Left, top, right and bottom."""
    items = padding if isinstance(padding, (tuple, list)) else [padding]
    if len(items) not in (1, 2, 4):
        raise errors.ValueError(f"{call}: padding must have 1, 2 or 4 values, got {padding}")
    return tuple(_checks.integer(call, "padding", each) for each in items) * (4 // len(items))


def _pad_by_repeating(img: Image, sides: Sequence[int], mode: str) -> Image:
    import numpy as np

    _, height, width = dimensions("pad", img)
    rows, columns = (
        np.pad(np.arange(count), tuple(sides[start::2]), mode)  # type: ignore[call-overload]
        for count, start in ((height, 1), (width, 0))
    )
    if not is_pillow(img):
        for dim, index in (-2, rows), (-1, columns):
            img = img.index_select(dim, sf.tensor(index, device=img.device))
        return img
    result = img.crop((0, 0, len(columns), len(rows)))  # keeps the mode and the palette
    pixels = np.asarray(img)[rows][:, columns]
    result.frombytes((np.packbits(pixels, axis=1) if img.mode == "1" else pixels).tobytes())
    return result


def pad(img: Image, padding: Size, fill: Any = 0, padding_mode: str = "constant") -> Image:
    """Pad by one amount, by (x, y), or by (left, top, right, bottom). Negative amounts crop."""
    _, height, width = dimensions("pad", img)
    left, top, right, bottom = sides = margins("pad", padding)
    _checks.choice("pad", "padding_mode", padding_mode, PADDING_MODES)
    cut = [max(-side, 0) for side in sides]
    kept = height - cut[1] - cut[3], width - cut[0] - cut[2]
    if min(kept) < 1:
        raise errors.ValueError(
            f"pad: padding must leave some of an image of {height}x{width}, got {padding}"
        )
    _images.require_room("pad", height + top + bottom, width + left + right)
    img = crop(img, cut[1], cut[0], *kept) if any(cut) else img
    left, top, right, bottom = sides = tuple(max(side, 0) for side in sides)
    with _checks.speaking_as("pad"):
        if padding_mode != "constant":
            return _pad_by_repeating(img, sides, padding_mode)
        if is_pillow(img):
            size = left + kept[1] + right, top + kept[0] + bottom
            result = _images.pillow().new(img.mode, size, _images.pillow_fill("pad", img, fill))
            if img.palette is not None:
                result.putpalette(img.getpalette())
            result.paste(img, (left, top))
            return result
        colour, amounts = _images.tensor_fill("pad", img, fill or 0), (left, right, top, bottom)
        inside = F.pad(img.new_ones(kept, dtype=sf.bool), amounts)
        return sf.where(inside, F.pad(img, amounts), colour)


def crop(img: Image, top: int, left: int, height: int, width: int) -> Image:
    """The given rectangle, black where it leaves the image."""
    _, rows, columns = dimensions("crop", img)
    top, left = _checks.integer("crop", "top", top), _checks.integer("crop", "left", left)
    bottom = top + _checks.integer("crop", "height", height, 0)
    right = left + _checks.integer("crop", "width", width, 0)
    if is_pillow(img):
        _images.require_room("crop", abs(top) + bottom - top, abs(left) + right - left)
        return img.crop((left, top, right, bottom))
    part = img[..., max(top, 0) : max(bottom, 0), max(left, 0) : max(right, 0)]
    if min(top, left, rows - bottom, columns - right) >= 0:
        return part
    x, y = min(max(-left, 0), width), min(max(-top, 0), height)
    with _checks.speaking_as("crop"):
        return F.pad(part, (x, width - x - part.shape[-1], y, height - y - part.shape[-2]))


def center_crop(img: Image, output_size: Size) -> Image:
    """The middle of the image, padded with black if the image is smaller."""
    _, *old = dimensions("center_crop", img)
    new = pair("center_crop", "output_size", output_size)
    top, left = (
        round((have - want) / 2) if have >= want else -((want - have) // 2)
        for have, want in zip(old, new, strict=True)
    )
    with _checks.speaking_as("center_crop"):
        return crop(img, top, left, *new)


def resized_crop(
    img: Image,
    top: int,
    left: int,
    height: int,
    width: int,
    size: Size,
    interpolation: InterpolationMode = InterpolationMode.BILINEAR,
    antialias: bool | None = True,
) -> Image:
    """`crop`, then `resize`."""
    with _checks.speaking_as("resized_crop"):
        return resize(crop(img, top, left, height, width), size, interpolation, None, antialias)


def hflip(img: Image) -> Image:
    """Swap left and right."""
    dimensions("hflip", img)
    return _images.pillow("ImageOps").mirror(img) if is_pillow(img) else img.flip(-1)


def vflip(img: Image) -> Image:
    """Swap top and bottom."""
    dimensions("vflip", img)
    return _images.pillow("ImageOps").flip(img) if is_pillow(img) else img.flip(-2)


def five_crop(img: Image, size: Size) -> tuple[Image, ...]:
    """The top left, top right, bottom left and bottom right corners, and the middle."""
    _, rows, columns = dimensions("five_crop", img)
    height, width = pair("five_crop", "size", size)
    if height > rows or width > columns:
        raise errors.ValueError(
            f"five_crop: size must fit in an image of {rows}x{columns}, got {(height, width)}"
        )
    corners = [(top, left) for top in (0, rows - height) for left in (0, columns - width)]
    return (*(crop(img, *at, height, width) for at in corners), center_crop(img, size))


def ten_crop(img: Image, size: Size, vertical_flip: bool = False) -> tuple[Image, ...]:
    """`five_crop` of the image and of its mirror image."""
    with _checks.speaking_as("ten_crop"):
        return five_crop(img, size) + five_crop((vflip if vertical_flip else hflip)(img), size)


def erase(img: Tensor, i: int, j: int, h: int, w: int, v: Any, inplace: bool = False) -> Tensor:
    """Set the `h` by `w` rectangle at row `i` and column `j` to `v`."""
    dimensions("erase", _checks.instance("erase", "img", img, Tensor))
    i, j, h, w = (
        _checks.integer("erase", *each, 0) for each in zip("ijhw", (i, j, h, w), strict=True)
    )
    with _checks.speaking_as("erase"):
        result = img if inplace else img.clone()
        result[..., i : i + h, j : j + w] = v
    return result
