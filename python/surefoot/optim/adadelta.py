"""Adadelta."""

from typing import Any

from surefoot import Tensor, _checks
from surefoot.optim._elementwise import ElementwiseOptimizer, Work, as_real, real, with_decay
from surefoot.optim.optimizer import ParamsT

__all__ = ["Adadelta"]


class Adadelta(ElementwiseOptimizer):
    """Scales the gradient by the ratio of the running RMS of past steps to that of gradients."""

    _buffers = ("square_avg", "acc_delta")

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1.0,
        rho: float = 0.9,
        eps: float = 1e-6,
        weight_decay: float = 0,
        foreach: bool | None = None,
        *,
        capturable: bool = False,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        defaults = {
            "lr": lr,
            "rho": rho,
            "eps": eps,
            "weight_decay": weight_decay,
            "maximize": maximize,
            "capturable": capturable,
            "foreach": foreach,
            "differentiable": differentiable,
        }
        super().__init__(params, defaults)

    def _check_group(self, group: dict[str, Any]) -> None:
        super()._check_group(group)
        _checks.number(type(self).__name__, "rho", group["rho"], 0, 1)
        _checks.number(type(self).__name__, "eps", group["eps"])

    def _update(self, group: dict[str, Any], work: Work) -> None:
        lr, rho, eps = real(group["lr"]), float(group["rho"]), float(group["eps"])
        for parameter, gradient in work:
            state, _ = self._advance(group, parameter)
            gradient = with_decay(group, parameter, gradient)
            weights, gradient, square, moved = as_real(
                parameter, gradient, state["square_avg"], state["acc_delta"]
            )
            square.mul_(rho).addcmul_(gradient, gradient, value=1 - rho)
            delta = (moved + eps).sqrt() / (square + eps).sqrt() * gradient
            moved.mul_(rho).addcmul_(delta, delta, value=1 - rho)
            weights.add_(delta, alpha=-lr)
