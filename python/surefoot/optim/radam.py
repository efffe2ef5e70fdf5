"""RAdam."""

import math
from typing import Any

from surefoot import Tensor
from surefoot.optim import _options
from surefoot.optim._elementwise import (
    ElementwiseOptimizer,
    Work,
    as_real,
    with_decay,
)
from surefoot.optim.optimizer import ParamsT

__all__ = ["RAdam"]


class RAdam(ElementwiseOptimizer):
    """`Adam` that trusts the running RMS only as far as the number of its samples allows."""

    _buffers = ("exp_avg", "exp_avg_sq")

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-3,
        betas: tuple[float | Tensor, float | Tensor] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        decoupled_weight_decay: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
    ) -> None:
        defaults = {
            "lr": lr,
            "betas": betas,
            "eps": eps,
            "weight_decay": weight_decay,
            "maximize": maximize,
            "foreach": foreach,
            "capturable": capturable,
            "decoupled_weight_decay": decoupled_weight_decay,
            "differentiable": differentiable,
        }
        super().__init__(params, defaults)

    def _check_group(self, group: dict[str, Any]) -> None:
        super()._check_group(group)
        _options.check_moments(type(self).__name__, group)

    def _update(self, group: dict[str, Any], work: Work) -> None:
        lr, eps = float(group["lr"]), float(group["eps"])
        beta1, beta2 = map(float, group["betas"])
        for parameter, gradient in work:
            state, step = self._advance(group, parameter)
            gradient = with_decay(group, parameter, gradient)
            weights, gradient, mean, square = as_real(
                parameter, gradient, state["exp_avg"], state["exp_avg_sq"]
            )
            mean.lerp_(gradient, 1 - beta1)
            square.mul_(beta2).addcmul_(gradient, gradient, value=1 - beta2)
            size, filled = lr / (1 - beta1**step), 1 - beta2**step
            # The length of the plain average that the running one amounts to, and its limit.
            limit = 2 / (1 - beta2) - 1
            length = limit - 2 * step * beta2**step / filled
            if length > 5:
                trust = (length - 4) * (length - 2) * limit / ((limit - 4) * (limit - 2) * length)
                weights.addcdiv_(mean, square.sqrt() + eps, value=-size * math.sqrt(trust * filled))
            else:
                weights.add_(mean, alpha=-size)
