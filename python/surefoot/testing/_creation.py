"""Random tensors for tests."""

import math
from typing import Any

import surefoot as sf
from surefoot import Tensor, _checks, errors


def _bound(name: str, value: Any, default: float, least: float, most: float) -> float:
    if value is None:
        return min(max(default, least), most)
    if not isinstance(value, int) and not (isinstance(value, float) and math.isinf(value)):
        value = _checks.number("make_tensor", name, value, -math.inf)
    return min(max(least, value), most)


def make_tensor(
    *shape: Any,
    dtype: sf.dtype,
    device: Any,
    low: float | None = None,
    high: float | None = None,
    requires_grad: bool = False,
    noncontiguous: bool = False,
    exclude_zero: bool = False,
    memory_format: sf.memory_format | None = None,
) -> Tensor:
    """Return a tensor that is uniform in [low, high): by default [-9, 9), or -9 to 9 for integers.

    The range is cut to what `dtype` holds. `exclude_zero` replaces 0 by the least positive number.
    """
    call = "make_tensor"
    inexact = _checks.instance(call, "dtype", dtype, sf.dtype).is_floating_point or dtype.is_complex
    if noncontiguous and memory_format is not None:
        raise errors.ValueError(f"{call}: give only one of noncontiguous and memory_format")
    size = tuple(shape[0]) if len(shape) == 1 and isinstance(shape[0], (tuple, list)) else shape
    if inexact:
        least, most = sf.finfo(dtype).min, sf.finfo(dtype).max
    else:
        least, most = (
            (0, 2)
            if dtype == sf.bool
            else (sf.iinfo(dtype).min, min(sf.iinfo(dtype).max + 1, 2**63 - 1))
        )
    first, end = (
        _bound("low", low, -9, least, most),
        _bound("high", high, 9 if inexact else 10, least, most),
    )
    if first > end or (first == end and not inexact):
        raise errors.ValueError(
            f"{call}: low must be less than high within the range of {dtype}, got {low} and {high}"
        )
    with _checks.speaking_as(call):
        if inexact:
            result = sf.empty(size, dtype=dtype, device=device)
            parts = sf.view_as_real(result) if dtype.is_complex else result
            # The width of the whole range overflows.
            scale = 2 if end - first > most else 1
            parts.uniform_(first / scale, end / scale).mul_(scale)
        else:
            result = sf.randint(math.ceil(first), math.ceil(end), size, dtype=dtype, device=device)
        if exclude_zero:
            result.masked_fill_(result == 0, sf.finfo(dtype).tiny if inexact else 1)
        if noncontiguous and result.numel() > 1:
            result = result.repeat_interleave(2, -1)[..., 1::2]
        elif memory_format is not None:
            result = result.clone(memory_format=memory_format)
        return result.detach().requires_grad_(requires_grad)
