"""Gradient clipping. `foreach` is a speed hint that the one fused implementation already serves."""

import math
from collections.abc import Iterable

import surefoot as sf
from surefoot import Tensor, _checks, errors

__all__ = ["clip_grad_norm_", "clip_grad_value_"]


def _gradients(call: str, parameters: Tensor | Iterable[Tensor]) -> list[Tensor]:
    if not isinstance(parameters, (Tensor, Iterable)):
        raise _checks.wrong_type(call, "parameters", "a Tensor or an iterable of them", parameters)
    tensors = [parameters] if isinstance(parameters, Tensor) else parameters
    gradients = (_checks.instance(call, "each parameter", p, Tensor).grad for p in tensors)
    return [gradient for gradient in gradients if gradient is not None]


def _limit(call: str, name: str, value: float) -> float:
    return math.inf if value == math.inf else _checks.number(call, name, value)


def clip_grad_norm_(
    parameters: Tensor | Iterable[Tensor],
    max_norm: float,
    norm_type: float | str = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """Scale the gradients so that their joint norm is at most `max_norm`; return what it was."""
    max_norm = _limit("clip_grad_norm_", "max_norm", max_norm)
    order = float(norm_type)
    gradients = _gradients("clip_grad_norm_", parameters)
    if not gradients:
        return sf.tensor(0.0)
    with sf.no_grad():
        total = sf.stack([gradient.norm(order) for gradient in gradients]).norm(order)
        if error_if_nonfinite and not math.isfinite(total.item()):
            raise errors.ValueError(
                f"clip_grad_norm_: the norm of the gradients must be finite, got {total.item()}"
            )
        scale = (max_norm / (total + 1e-6)).clamp(max=1.0)
        for gradient in gradients:
            gradient.mul_(scale)
    return total


def clip_grad_value_(
    parameters: Tensor | Iterable[Tensor], clip_value: float, foreach: bool | None = None
) -> None:
    """Clamp every element of the gradients to [-clip_value, clip_value]."""
    limit = _limit("clip_grad_value_", "clip_value", clip_value)
    with sf.no_grad():
        for gradient in _gradients("clip_grad_value_", parameters):
            gradient.clamp_(-limit, limit)
