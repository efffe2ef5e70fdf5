"""Helpers for writing distributions."""

import numbers
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

import surefoot as sf
from surefoot import Size, Tensor, _checks, errors

__all__ = ["broadcast_all", "clamp_probs", "lazy_property", "logits_to_probs", "probs_to_logits"]


_T = TypeVar("_T")
_Number = Tensor | float
_Shape = Sequence[int]

euler_constant = 0.5772156649015329


def _broadcast(call: str, values: dict[str, Any]) -> tuple[Tensor, ...]:
    like = next((value for value in values.values() if isinstance(value, Tensor)), None)
    dtype = like.dtype if like is not None and like.is_floating_point() else sf.get_default_dtype()
    tensors = []
    for name, value in values.items():
        if isinstance(value, numbers.Real):
            with _checks.speaking_as(call):
                value = sf.tensor(value, dtype=dtype, device=None if like is None else like.device)
        elif not isinstance(value, Tensor):
            raise _checks.wrong_type(call, name, "a Tensor or a number", value)
        tensors.append(value)
    if len({tensor.shape for tensor in tensors}) <= 1:
        return tuple(tensors)
    shape = _common_shape(call, **{name: t.shape for name, t in zip(values, tensors, strict=True)})
    return tuple(tensor.expand(shape) for tensor in tensors)


def _common_shape(call: str, **shapes: _Shape) -> Size:
    try:
        return Size(sf.broadcast_shapes(*shapes.values()))
    except errors.ValueError:
        got = " and ".join(str(tuple(shape)) for shape in shapes.values())
        message = f"{call}: {' and '.join(shapes)} must have shapes that broadcast, got {got}"
        raise errors.ValueError(message) from None


def broadcast_all(*values: _Number) -> tuple[Tensor, ...]:
    """Return tensors of one shape; numbers take the dtype and device of the first tensor."""
    return _broadcast("broadcast_all", {f"values[{i}]": value for i, value in enumerate(values)})


def _standard_normal(shape: _Shape, dtype: sf.dtype, device: sf.device) -> Tensor:
    return sf.randn(shape, dtype=dtype, device=device)


def _sum_rightmost(value: Tensor, dim: int) -> Tensor:
    return value.sum(list(range(-dim, 0))) if dim else value


def _weighted(probs: Tensor, logs: Tensor) -> Tensor:
    """Return `probs * logs`, in which an impossible outcome counts for nothing."""
    return probs * sf.where((probs == 0) & ~logs.isfinite(), 0.0, logs)


def _log_beta(a: Tensor, b: Tensor) -> Tensor:
    return a.lgamma() + b.lgamma() - (a + b).lgamma()


def clamp_probs(probs: Tensor) -> Tensor:
    """Keep probabilities one rounding error away from 0 and 1."""
    eps = sf.finfo(probs.dtype).eps
    return probs.clamp(eps, 1 - eps)


def logits_to_probs(logits: Tensor, is_binary: bool = False) -> Tensor:
    """Return the sigmoid of log-odds, or else the softmax of log-probabilities."""
    return logits.sigmoid() if is_binary else logits.softmax(-1)


def probs_to_logits(probs: Tensor, is_binary: bool = False) -> Tensor:
    """Return finite log-odds, or else finite log-probabilities."""
    probs = clamp_probs(probs)
    return probs.log() - (-probs).log1p() if is_binary else probs.log()


class lazy_property(Generic[_T]):
    """An attribute that is computed, with its history, when it is first read."""

    def __init__(self, wrapped: Callable[[Any], _T]) -> None:
        self.wrapped, self.__doc__ = wrapped, wrapped.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> _T:
        if instance is None:
            return self  # type: ignore[return-value]
        with sf.enable_grad():
            value = vars(instance)[self.wrapped.__name__] = self.wrapped(instance)
        return value
