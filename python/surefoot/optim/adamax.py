"""Adamax."""

from typing import Any

import surefoot as sf
from surefoot import Tensor
from surefoot.optim import _options
from surefoot.optim._elementwise import ElementwiseOptimizer, Work, as_real, real, with_decay
from surefoot.optim.optimizer import ParamsT

__all__ = ["Adamax"]


class Adamax(ElementwiseOptimizer):
    """`Adam` that divides by a decaying maximum of the gradient's size."""

    _buffers = ("exp_avg", "exp_inf")

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 2e-3,
        betas: tuple[float | Tensor, float | Tensor] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        capturable: bool = False,
    ) -> None:
        defaults = {
            "lr": lr,
            "betas": betas,
            "eps": eps,
            "weight_decay": weight_decay,
            "foreach": foreach,
            "maximize": maximize,
            "differentiable": differentiable,
            "capturable": capturable,
        }
        super().__init__(params, defaults)

    def _check_group(self, group: dict[str, Any]) -> None:
        super()._check_group(group)
        _options.check_moments(type(self).__name__, group)

    def _update(self, group: dict[str, Any], work: Work) -> None:
        lr, eps = real(group["lr"]), float(group["eps"])
        beta1, beta2 = map(real, group["betas"])
        for parameter, gradient in work:
            state, step = self._advance(group, parameter)
            gradient = with_decay(group, parameter, gradient)
            weights, gradient, mean, peak = as_real(
                parameter, gradient, state["exp_avg"], state["exp_inf"]
            )
            mean.lerp_(gradient, 1 - beta1)
            peak.copy_(sf.maximum(peak * beta2, gradient.abs() + eps))
            weights.addcdiv_(mean, peak, value=-lr / (1 - beta1**step))
