"""RMSprop."""

from typing import Any

from surefoot import Tensor, _checks
from surefoot.optim._elementwise import (
    ElementwiseOptimizer,
    Work,
    as_real,
    optional_buffer,
    real,
    with_decay,
)
from surefoot.optim.optimizer import ParamsT

__all__ = ["RMSprop"]


class RMSprop(ElementwiseOptimizer):
    """Divides the gradient by its running RMS or, if `centered`, by its standard deviation."""

    _buffers = ("square_avg", "momentum_buffer", "grad_avg")
    _optional = ("momentum_buffer", "grad_avg")

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
        capturable: bool = False,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        defaults = {
            "lr": lr,
            "momentum": momentum,
            "alpha": alpha,
            "eps": eps,
            "centered": centered,
            "weight_decay": weight_decay,
            "capturable": capturable,
            "foreach": foreach,
            "maximize": maximize,
            "differentiable": differentiable,
        }
        super().__init__(params, defaults)

    def _check_group(self, group: dict[str, Any]) -> None:
        super()._check_group(group)
        _checks.number(type(self).__name__, "alpha", group["alpha"], 0, 1)
        for name in ("eps", "momentum"):
            _checks.number(type(self).__name__, name, group[name])

    def _update(self, group: dict[str, Any], work: Work) -> None:
        lr, alpha, eps = real(group["lr"]), float(group["alpha"]), float(group["eps"])
        momentum = real(group["momentum"])
        for parameter, gradient in work:
            state, _ = self._advance(group, parameter)
            gradient = with_decay(group, parameter, gradient)
            weights, gradient, square = as_real(parameter, gradient, state["square_avg"])
            velocity = optional_buffer(state, "momentum_buffer", parameter) if momentum else None
            square.mul_(alpha).addcmul_(gradient, gradient, value=1 - alpha)
            if group["centered"]:
                mean = optional_buffer(state, "grad_avg", parameter).lerp_(gradient, 1 - alpha)
                # A steady gradient leaves a variance that rounding can make negative.
                square = square.addcmul(mean, mean, value=-1).clamp(min=0)
            spread = square.sqrt() + eps
            if velocity is None:
                weights.addcdiv_(gradient, spread, value=-lr)
            else:
                weights.add_(velocity.mul_(momentum).addcdiv_(gradient, spread), alpha=-lr)
