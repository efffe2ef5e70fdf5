"""Laying images out in a grid, and saving them."""

import os
from typing import Any

import surefoot as sf
from surefoot import Tensor, _checks, errors
from surefoot.nn import functional as F
from surefoot.serialization._files import File, name_of, replacing
from surefoot.vision import _images

__all__ = ["make_grid", "save_image"]


def _stretched(images: Tensor, value_range: Any, each: bool) -> Tensor:
    if value_range is not None:
        low, high = _images.numbers("make_grid", "value_range", value_range, 2)
        return (images.clamp(low, high) - low) / max(high - low, 1e-5)
    dims = (1, 2, 3) if each else (0, 1, 2, 3)
    least = images.amin(dims, keepdim=True)
    return (images - least) / (images.amax(dims, keepdim=True) - least).clamp(min=1e-5)


def make_grid(
    tensor: Tensor | list[Tensor],
    nrow: int = 8,
    padding: int = 2,
    normalize: bool = False,
    value_range: tuple[float, float] | None = None,
    scale_each: bool = False,
    pad_value: float = 0.0,
) -> Tensor:
    """One image that shows a batch, `nrow` to a row. `normalize` stretches values to [0, 1]."""
    nrow = _checks.integer("make_grid", "nrow", nrow, 1)
    padding = _checks.integer("make_grid", "padding", padding, 0)
    each = _checks.flag("make_grid", "scale_each", scale_each)
    with _checks.speaking_as("make_grid"):
        images = sf.stack(tensor) if isinstance(tensor, (list, tuple)) else tensor
        images = _checks.instance("make_grid", "tensor", images, Tensor).detach()
        if not 2 <= images.ndim <= 4 or images.numel() == 0:
            raise errors.ValueError(
                "make_grid: tensor must be an image or a batch of them, and not empty, got shape "
                f"{tuple(images.shape)}"
            )
        images = images[(None,) * (4 - images.ndim)]
        images = images.repeat(1, 3, 1, 1) if images.shape[1] == 1 else images
        if _checks.flag("make_grid", "normalize", normalize):
            images = _stretched(images, value_range, each)
        if len(images) == 1:
            return images[0]
        columns = min(nrow, len(images))
        margins = padding, 0, padding, 0, 0, 0, 0, -len(images) % columns
        cells = F.pad(images, margins, value=pad_value).unflatten(0, (-1, columns))
        grid = cells.permute(2, 0, 3, 1, 4).flatten(3).flatten(1, 2)
        return F.pad(grid, (0, padding, 0, padding), value=pad_value)


def save_image(
    tensor: Tensor | list[Tensor], fp: File, format: str | None = None, **kwargs: Any
) -> None:
    """Write `make_grid(tensor, **kwargs)`, whose values are in [0, 1], to an image file."""
    name = name_of("save_image", "fp", fp, "write")
    with _checks.speaking_as("save_image"):
        grid = make_grid(tensor, **kwargs)
        if grid.dtype is not sf.uint8 or grid.max() <= 1:  # else they are pixels already
            grid = (_images.floating(grid) * 255 + 0.5).nan_to_num().clamp(0, 255).to(sf.uint8)
        if len(grid) > 4:
            raise errors.ValueError(
                f"save_image: tensor must have 1 to 4 channels, got {len(grid)}"
            )
        pixels = grid.permute(1, 2, 0).contiguous().numpy()
    pillow = _images.pillow()
    formats = pillow.registered_extensions()
    chosen = format or formats.get(os.path.splitext(name)[1].lower())
    if not isinstance(chosen, str) or chosen.upper() not in pillow.SAVE:
        raise errors.ValueError(
            "save_image: format, or else the extension of fp, must name a format such as PNG or "
            f"JPEG, got {format or name!r}"
        )
    if not isinstance(fp, (str, bytes, os.PathLike)):
        pillow.fromarray(pixels).save(fp, chosen)
        return
    try:
        with replacing(fp) as file:
            pillow.fromarray(pixels).save(file, chosen)
    except OSError as error:
        if error.errno is None:
            raise errors.ValueError(f"save_image: {error}") from None
        raise OSError(error.errno, f"save_image: {error.strerror}", name) from None
