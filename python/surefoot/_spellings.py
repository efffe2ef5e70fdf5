"""The top-level names of ops whose home is elsewhere, with the arguments that they take there."""

import math
from typing import Any

from surefoot import _checks, _storage, _types, errors
from surefoot._C import functional, functions
from surefoot._C.functional import (
    avg_pool1d,
    group_norm,
    layer_norm,
    max_pool1d,
    max_pool2d,
    max_pool3d,
)
from surefoot._python_op import Ints, op, require
from surefoot._tensor import Tensor

__all__ = [
    "asarray",
    "avg_pool1d",
    "batch_norm",
    "constant_pad_nd",
    "dropout",
    "embedding",
    "fill",
    "get_device",
    "group_norm",
    "layer_norm",
    "max_pool1d",
    "max_pool2d",
    "max_pool3d",
    "range",
]


def asarray(
    obj: Any,
    *,
    dtype: _types.dtype | None = None,
    device: _types.device | str | None = None,
    copy: bool | None = None,
    requires_grad: bool | None = None,
) -> Tensor:
    """A tensor from a tensor, an array, a DLPack exporter, a buffer, a number or nested sequences.

    It shares their memory where it can, unless `copy`; if `copy` is False, it must. A buffer is
    read as `dtype`, and a tensor keeps its history unless `requires_grad` is False.
    """
    call = "asarray"
    copy = None if copy is None else _checks.flag(call, "copy", copy)
    with _checks.speaking_as(call):
        source = _shared(obj, dtype)
        if source is None:
            result = functions.tensor(obj, dtype=dtype, device=device)
        else:
            result = source.to(device, dtype, copy=bool(copy))
        if copy is False and result is not source:
            raise errors.ValueError(
                f"{call}: copy must not be False, as this {type(obj).__name__} cannot be shared "
                "with that dtype and device"
            )
        if requires_grad is None:
            return result
        if _checks.flag(call, "requires_grad", requires_grad) == result.requires_grad:
            return result
        return result.detach().requires_grad_(requires_grad)


def _shared(obj: Any, dtype: _types.dtype | None) -> Tensor | None:
    if isinstance(obj, Tensor):
        return obj
    if isinstance(obj, _storage.Storage):
        return obj._as_tensor(functions.get_default_dtype() if dtype is None else dtype)
    if hasattr(obj, "__array_interface__"):
        from surefoot import _numpy

        return _numpy.share(obj, "asarray") if _numpy.can_share(obj) else None
    if hasattr(obj, "__dlpack__"):
        return functions.from_dlpack(obj)
    try:
        memoryview(obj)
    except TypeError:
        return None
    read_as = functions.get_default_dtype() if dtype is None else dtype
    return functions.frombuffer(obj, dtype=read_as)


@op
def batch_norm(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    training: bool,
    momentum: float,
    eps: float,
    cudnn_enabled: bool,
) -> Tensor:
    """`nn.functional.batch_norm`, with the weights first. `cudnn_enabled` is a hint for GPUs."""
    statistics = running_mean, running_var
    return functional.batch_norm(input, *statistics, weight, bias, training, momentum, eps)


@op
def constant_pad_nd(input: Tensor, pad: Ints, value: int | float = 0) -> Tensor:
    """`nn.functional.pad` with a constant."""
    return functional.pad(input, pad, "constant", value)


@op
def dropout(input: Tensor, p: float, train: bool) -> Tensor:
    """The same as `nn.functional.dropout`."""
    return functional.dropout(input, p, train)


@op
def embedding(
    weight: Tensor, indices: Tensor, padding_idx: int = -1, scale_grad_by_freq: bool = False
) -> Tensor:
    """`nn.functional.embedding`, with the weight first. A `padding_idx` of -1 means none."""
    padding = None if padding_idx == -1 else padding_idx
    return functional.embedding(indices, weight, padding, scale_grad_by_freq=scale_grad_by_freq)


@op
def fill(input: Tensor, value: int | float | Tensor) -> Tensor:
    """A tensor like `input` that holds `value` everywhere."""
    return input.clone().fill_(value)


@op
def get_device(input: Tensor) -> int:
    """The index of the tensor's GPU, or -1 if it is on none."""
    return input.get_device()


@op
def range(
    start: float,
    end: float,
    step: float = 1,
    *,
    out: Tensor | None = None,
    dtype: _types.dtype | None = None,
    device: _types.device | str | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """`arange` that includes `end`, and gives the default floating-point dtype."""
    require(math.isfinite(step) and step != 0, f"step must be finite and not 0, got {step}")
    steps = (end - start) / step
    require(0 <= steps < 2**59, f"end must be in reach of {start} by steps of {step}, got {end}")
    counts = functions.arange(int(steps) + 1, dtype=_types.float64, device=device)
    dtype = functions.get_default_dtype() if dtype is None else dtype
    return counts.mul(step).add(start).to(dtype).requires_grad_(requires_grad)
