"""Adam."""

from typing import Any

import surefoot as sf
from surefoot import Tensor
from surefoot.optim import _options
from surefoot.optim._elementwise import (
    ElementwiseOptimizer,
    Work,
    as_real,
    optional_buffer,
    real,
    with_decay,
)
from surefoot.optim.optimizer import ParamsT

__all__ = ["Adam"]


class Adam(ElementwiseOptimizer):
    """Steps along the running mean of the gradient, divided by its running root mean square.

    `foreach`, `fused` and `capturable` are speed hints that the one implementation, which is fused,
    already serves. `differentiable=True` is not supported.
    """

    _buffers = ("exp_avg", "exp_avg_sq", "max_exp_avg_sq")
    _optional = ("max_exp_avg_sq",)

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-3,
        betas: tuple[float | Tensor, float | Tensor] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
        decoupled_weight_decay: bool = False,
    ) -> None:
        defaults = {
            "lr": lr,
            "betas": betas,
            "eps": eps,
            "weight_decay": weight_decay,
            "amsgrad": amsgrad,
            "maximize": maximize,
            "foreach": foreach,
            "capturable": capturable,
            "differentiable": differentiable,
            "fused": fused,
            "decoupled_weight_decay": decoupled_weight_decay,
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
            weights, gradient, mean, square = as_real(
                parameter, gradient, state["exp_avg"], state["exp_avg_sq"]
            )
            mean.lerp_(gradient, 1 - beta1)
            square.mul_(beta2).addcmul_(gradient, gradient, value=1 - beta2)
            if group["amsgrad"]:
                peak = optional_buffer(state, "max_exp_avg_sq", parameter)
                square = peak.copy_(sf.maximum(peak, square))
            # Both bias corrections are folded into scalars, which saves an op.
            root = (1 - beta2**step) ** 0.5
            size = lr * root / (1 - beta1**step)
            weights.addcdiv_(mean, square.sqrt() + eps * root, value=-size)
