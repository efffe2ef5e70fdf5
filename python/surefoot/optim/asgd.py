"""ASGD."""

from typing import Any

from surefoot import Tensor, _checks
from surefoot.optim._elementwise import ElementwiseOptimizer, Work, scalar, with_decay
from surefoot.optim.optimizer import ParamsT

__all__ = ["ASGD"]


class ASGD(ElementwiseOptimizer):
    """Gradient descent that also keeps, in the state `ax`, the mean of the iterates after `t0`."""

    _buffers = ("ax",)
    _scalars = ("step", "eta", "mu")

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-2,
        lambd: float = 1e-4,
        alpha: float = 0.75,
        t0: float = 1e6,
        weight_decay: float = 0,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
        capturable: bool = False,
    ) -> None:
        defaults = {
            "lr": lr,
            "lambd": lambd,
            "alpha": alpha,
            "t0": t0,
            "weight_decay": weight_decay,
            "foreach": foreach,
            "maximize": maximize,
            "differentiable": differentiable,
            "capturable": capturable,
        }
        super().__init__(params, defaults)

    def _check_group(self, group: dict[str, Any]) -> None:
        super()._check_group(group)
        for name in ("lambd", "alpha", "t0"):
            _checks.number(type(self).__name__, name, group[name])

    def _start(self, group: dict[str, Any], parameter: Tensor, state: dict[str, Any]) -> None:
        super()._start(group, parameter, state)
        state["eta"] = scalar(float(group["lr"]))

    def _update(self, group: dict[str, Any], work: Work) -> None:
        lr, lambd, alpha, start = (float(group[name]) for name in ("lr", "lambd", "alpha", "t0"))
        for parameter, gradient in work:
            state, step = self._advance(group, parameter)
            gradient = with_decay(group, parameter, gradient)
            size, share = state["eta"].item(), state["mu"].item()
            parameter.mul_(1 - lambd * size).add_(gradient, alpha=-size)
            if share == 1:
                state["ax"].copy_(parameter)
            else:
                state["ax"].add_(parameter - state["ax"], alpha=share)
            state["eta"].fill_(lr * (1 + lambd * lr * step) ** -alpha)
            state["mu"].fill_(1 / max(1, step - start))
