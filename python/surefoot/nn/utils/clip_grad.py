"""Gradient clipping. `foreach` is a speed hint that the one fused implementation already serves."""

import math
from collections.abc import Iterable
from typing import Any

import surefoot as sf
from surefoot import Tensor, _checks, errors
from surefoot.nn.utils._arguments import tensor_list

__all__ = [
    "clip_grad_norm",
    "clip_grad_norm_",
    "clip_grad_value_",
    "clip_grads_with_norm_",
    "get_total_norm",
]


def _gradients(call: str, parameters: Tensor | Iterable[Tensor]) -> list[Tensor]:
    gradients = (parameter.grad for parameter in tensor_list(call, "parameters", parameters))
    return [gradient for gradient in gradients if gradient is not None]


def _total_norm(call: str, tensors: list[Tensor], norm_type: Any, must_be_finite: bool) -> Tensor:
    is_infinite = isinstance(norm_type, (str, float)) and str(norm_type).lstrip("-") == "inf"
    order = (
        float(norm_type) if is_infinite else _checks.number(call, "norm_type", norm_type, -math.inf)
    )
    must_be_finite = _checks.flag(call, "error_if_nonfinite", must_be_finite)
    if not tensors:
        return sf.tensor(0.0)
    with sf.no_grad(), _checks.speaking_as(call):
        norms = [tensor.norm(order) for tensor in tensors]
        if norms[0].is_global:
            from surefoot._global import _api

            norms = _api.on_every_rank(norms)
        total = sf.stack(norms).norm(order)
        if must_be_finite and not math.isfinite(total.item()):
            raise errors.ValueError(
                f"{call}: the norm of the gradients must be finite, got {total.item()}"
            )
    return total


def _scale(call: str, gradients: list[Tensor], max_norm: float, total: Tensor) -> None:
    with sf.no_grad(), _checks.speaking_as(call):
        scale = (max_norm / (total + 1e-6)).clamp(max=1.0)
        for gradient in gradients:
            gradient.mul_(scale)


def _limit(call: str, name: str, value: float) -> float:
    return (
        value
        if isinstance(value, float) and value == math.inf
        else _checks.number(call, name, value)
    )


def clip_grad_norm_(
    parameters: Tensor | Iterable[Tensor],
    max_norm: float,
    norm_type: float | str = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """Scale the gradients so that their joint norm is at most `max_norm`; return what it was."""
    max_norm = _limit("clip_grad_norm_", "max_norm", max_norm)
    gradients = _gradients("clip_grad_norm_", parameters)
    total = _total_norm("clip_grad_norm_", gradients, norm_type, error_if_nonfinite)
    _scale("clip_grad_norm_", gradients, max_norm, total)
    return total


clip_grad_norm = clip_grad_norm_


def get_total_norm(
    tensors: Tensor | Iterable[Tensor],
    norm_type: float | str = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """Return the norm of all the elements of `tensors` together."""
    listed = tensor_list("get_total_norm", "tensors", tensors)
    return _total_norm("get_total_norm", listed, norm_type, error_if_nonfinite)


def clip_grads_with_norm_(
    parameters: Tensor | Iterable[Tensor],
    max_norm: float,
    total_norm: Tensor,
    foreach: bool | None = None,
) -> None:
    """Scale the gradients, whose joint norm is `total_norm`, so that it is at most `max_norm`."""
    call = "clip_grads_with_norm_"
    if _checks.instance(call, "total_norm", total_norm, Tensor).numel() != 1:
        raise errors.ValueError(
            f"{call}: total_norm must have one element, got shape {tuple(total_norm.shape)}"
        )
    limit = _limit(call, "max_norm", max_norm)
    _scale(call, _gradients(call, parameters), limit, total_norm.reshape(()))


def clip_grad_value_(
    parameters: Tensor | Iterable[Tensor], clip_value: float, foreach: bool | None = None
) -> None:
    """Clamp every element of the gradients to [-clip_value, clip_value]."""
    limit = _limit("clip_grad_value_", "clip_value", clip_value)
    with sf.no_grad(), _checks.speaking_as("clip_grad_value_"):
        for gradient in _gradients("clip_grad_value_", parameters):
            gradient.clamp_(-limit, limit)
