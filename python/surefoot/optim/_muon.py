"""Muon."""

import math
from typing import Any

import surefoot as sf
from surefoot import Tensor, _checks, errors
from surefoot.optim import _options
from surefoot.optim._elementwise import (
    ElementwiseOptimizer,
    Work,
    optional_buffer,
    real,
)
from surefoot.optim.optimizer import ParamsT

__all__ = ["Muon"]


class Muon(ElementwiseOptimizer):
    """Momentum for matrices, made nearly orthogonal by `ns_steps` Newton-Schulz iterations.

    The iterations run in bfloat16, as PyTorch's do.
    """

    _buffers = _optional = ("momentum_buffer",)
    _scalars = ()
    _takes_complex = False

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-3,
        weight_decay: float = 0.1,
        momentum: float = 0.95,
        nesterov: bool = True,
        ns_coefficients: tuple[float, float, float] = (3.4445, -4.775, 2.0315),
        eps: float = 1e-7,
        ns_steps: int = 5,
        adjust_lr_fn: str | None = None,
    ) -> None:
        defaults = {
            "lr": lr,
            "weight_decay": weight_decay,
            "momentum": momentum,
            "nesterov": nesterov,
            "ns_coefficients": ns_coefficients,
            "eps": eps,
            "ns_steps": ns_steps,
            "adjust_lr_fn": adjust_lr_fn,
        }
        super().__init__(params, defaults)

    def _check_group(self, group: dict[str, Any]) -> None:
        super()._check_group(group)
        call = type(self).__name__
        for name in ("momentum", "eps"):
            _checks.number(call, name, group[name])
        for value in _options.several(call, "ns_coefficients", group["ns_coefficients"], 3):
            _checks.number(call, "ns_coefficients", value, -math.inf)
        _checks.number(
            call, "ns_steps", _checks.integer(call, "ns_steps", group["ns_steps"]), 0, 99
        )
        _checks.choice(
            call, "adjust_lr_fn", group["adjust_lr_fn"], (None, "original", "match_rms_adamw")
        )
        for parameter in group["params"]:
            if parameter.dim() != 2:
                raise errors.ValueError(
                    f"{call}: each parameter must be a matrix, got shape {tuple(parameter.shape)}"
                )

    def _update(self, group: dict[str, Any], work: Work) -> None:
        lr, decay, momentum = (real(group[name]) for name in ("lr", "weight_decay", "momentum"))
        for parameter, gradient in work:
            if not parameter.numel():
                continue
            mean = optional_buffer(self.state[parameter], "momentum_buffer", parameter)
            mean.lerp_(gradient, 1 - momentum)
            update = _orthogonalized(
                gradient.lerp(mean, momentum) if group["nesterov"] else mean, group
            )
            rows, columns = parameter.shape
            if group["adjust_lr_fn"] == "match_rms_adamw":
                scale = 0.2 * math.sqrt(max(rows, columns))
            else:
                scale = math.sqrt(max(1, rows / columns))
            parameter.mul_(1 - lr * decay).add_(update, alpha=-lr * scale)


def _orthogonalized(matrix: Tensor, group: dict[str, Any]) -> Tensor:
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalized(matrix.T, group).T
    linear, cubic, quintic = map(float, group["ns_coefficients"])
    matrix = matrix.to(sf.bfloat16)
    matrix = matrix / matrix.norm().clamp(min=float(group["eps"]))
    for _ in range(group["ns_steps"]):
        gram = matrix @ matrix.T
        factor = sf.addmm(gram, gram, gram, beta=cubic, alpha=quintic)
        matrix = sf.addmm(matrix, factor, matrix, beta=linear)
    return matrix
