"""Rotations, and affine and perspective maps.

A map is a 3x3 matrix from the result's coordinates to the image's, in which the pixel at row `y`
and column `x` has its centre at `(x + 0.5, y + 0.5)`.
"""

import math
from collections.abc import Sequence
from typing import Any

import surefoot as sf
from surefoot import Tensor, _checks, errors
from surefoot.nn import functional as F
from surefoot.vision import _images
from surefoot.vision._images import Image, dimensions, is_pillow, numbers
from surefoot.vision.transforms._geometry import InterpolationMode, mode_of, pillow_filter


def sampling_mode(call: str, interpolation: Any) -> InterpolationMode:
    mode = mode_of(call, interpolation)
    name = mode.name.removesuffix("_EXACT")
    return InterpolationMode[
        _checks.choice(call, "interpolation", name, ("NEAREST", "BILINEAR", "BICUBIC"))
    ]


def _sample(call: str, img: Tensor, matrix: Any, size: Sequence[int], mode: str, fill: Any) -> Any:
    channels, height, width = dimensions(call, img)
    batch = _images.floating(img).reshape(-1, channels, height, width)
    y, x = (sf.arange(count, dtype=batch.dtype, device=img.device) + 0.5 for count in size)
    u, v, depth = (a * x + (b * y[:, None] + c) for a, b, c in matrix.tolist())
    grid = sf.stack([u / depth * (2 / width) - 1, v / depth * (2 / height) - 1], -1)[None]
    result = F.grid_sample(batch, grid.expand(len(batch), -1, -1, -1), mode, align_corners=False)
    if fill is not None:
        cover = F.grid_sample(batch.new_ones(1, 1, height, width), grid, mode, align_corners=False)
        result = result * cover + _images.tensor_fill(call, batch, fill) * (1 - cover)
    return _images.restored(result.reshape(*img.shape[:-2], *size), img.dtype)


def _warp(call: str, img: Image, matrix: Any, size: Sequence[int], mode: Any, fill: Any) -> Image:
    mode = sampling_mode(call, mode)
    if not is_pillow(img):
        with _checks.speaking_as(call):
            return _sample(call, img, matrix, size, mode.value, fill)
    kinds = _images.pillow().Transform
    kind, count = (kinds.PERSPECTIVE, 8) if call == "perspective" else (kinds.AFFINE, 6)
    colour = _images.pillow_fill(call, img, fill)
    data = matrix.flatten()[:count].tolist()
    return img.transform(tuple(size[::-1]), kind, data, pillow_filter(mode), fillcolor=colour)


def _shift(x: float, y: float) -> Any:
    import numpy as np

    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], float)


def _inverse(
    angle: float, center: Sequence[float], scale: float = 1, shear: Sequence[float] = (0, 0)
) -> Any:
    """Undoes a shear along x, one along y, a clockwise turn and a scaling, all about `center`."""
    import numpy as np

    cos, sin = (wave(math.radians(angle)) / scale for wave in (math.cos, math.sin))
    along_x, along_y = (math.tan(math.radians(each)) for each in shear)
    unshear = np.array([[1 + along_x * along_y, along_x, 0], [along_y, 1, 0], [0, 0, 1]])
    unturn = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
    return _shift(*center) @ unshear @ unturn @ _shift(-center[0], -center[1])


def rotate(
    img: Image,
    angle: float,
    interpolation: InterpolationMode = InterpolationMode.NEAREST,
    expand: bool = False,
    center: Sequence[float] | None = None,
    fill: Any = None,
) -> Image:
    """Turn anticlockwise by `angle` degrees. With `expand`, the result holds the whole image."""
    _, height, width = dimensions("rotate", img)
    angle = _checks.number("rotate", "angle", angle, -math.inf)
    pivot = None if center is None else tuple(numbers("rotate", "center", center, 2))
    if is_pillow(img):
        resample = pillow_filter(sampling_mode("rotate", interpolation))
        colour = _images.pillow_fill("rotate", img, fill)
        return img.rotate(angle, resample, expand, pivot, fillcolor=colour)
    if expand and pivot is None and angle % 90 == 0:
        sampling_mode("rotate", interpolation)
        return img.rot90(int(angle % 360) // 90, (-2, -1))
    matrix, size = _inverse(-angle, pivot or (width / 2, height / 2)), [height, width]
    if expand:
        corners = matrix @ [[0, 0, width, width], [0, height, 0, height], [1, 1, 1, 1]]
        size = [
            math.ceil(row.max() - 1e-4) - math.floor(row.min() + 1e-4) for row in corners[1::-1]
        ]
        matrix = matrix @ _shift((width - size[1]) / 2, (height - size[0]) / 2)
    return _warp("rotate", img, matrix, size, interpolation, fill)


def affine(
    img: Image,
    angle: float,
    translate: Sequence[float],
    scale: float,
    shear: float | Sequence[float],
    interpolation: InterpolationMode = InterpolationMode.NEAREST,
    fill: Any = None,
    center: Sequence[float] | None = None,
) -> Image:
    """Shear, turn clockwise and scale about `center`, then move by `translate`, an (x, y)."""
    _, height, width = dimensions("affine", img)
    angle = _checks.number("affine", "angle", angle, -math.inf)
    x, y = numbers("affine", "translate", translate, 2)
    if (scale := _checks.number("affine", "scale", scale)) == 0:
        raise errors.ValueError("affine: scale must be above 0, got 0")
    shears = [*numbers("affine", "shear", shear, 1, 2), 0][:2]
    pivot = (width / 2, height / 2) if center is None else numbers("affine", "center", center, 2)
    matrix = _inverse(angle, pivot, scale, shears) @ _shift(-x, -y)
    return _warp("affine", img, matrix, (height, width), interpolation, fill)


def perspective(
    img: Image,
    startpoints: Sequence[Sequence[float]],
    endpoints: Sequence[Sequence[float]],
    interpolation: InterpolationMode = InterpolationMode.BILINEAR,
    fill: Any = None,
) -> Image:
    """The projective map that takes four (x, y) points to four others."""
    import numpy as np

    _, height, width = dimensions("perspective", img)
    quadrilaterals = []
    for name, points in ("startpoints", startpoints), ("endpoints", endpoints):
        if not hasattr(points, "__len__") or len(points) != 4:
            raise errors.ValueError(f"perspective: {name} must be four points, got {points}")
        quadrilaterals.append([numbers("perspective", name, point, 2) for point in points])
    equations, values = [], []
    for (u, v), (x, y) in zip(*quadrilaterals, strict=True):
        equations += [[x, y, 1, 0, 0, 0, -u * x, -u * y], [0, 0, 0, x, y, 1, -v * x, -v * y]]
        values += [u, v]
    matrix = np.append(np.linalg.lstsq(equations, values, rcond=None)[0], 1).reshape(3, 3)
    return _warp("perspective", img, matrix, (height, width), interpolation, fill)
