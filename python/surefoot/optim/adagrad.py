"""Adagrad."""

from typing import Any

import surefoot as sf
from surefoot import Tensor, _checks
from surefoot.optim._elementwise import (
    ElementwiseOptimizer,
    Work,
    as_real,
    real,
    scalar,
    with_decay,
)
from surefoot.optim.optimizer import ParamsT

__all__ = ["Adagrad"]


class Adagrad(ElementwiseOptimizer):
    """Divides the gradient by the root of the sum of all its past squares."""

    _buffers = ("sum",)

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-2,
        lr_decay: float = 0,
        weight_decay: float = 0,
        initial_accumulator_value: float = 0,
        eps: float = 1e-10,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        defaults = {
            "lr": lr,
            "lr_decay": lr_decay,
            "eps": eps,
            "weight_decay": weight_decay,
            "initial_accumulator_value": initial_accumulator_value,
            "foreach": foreach,
            "maximize": maximize,
            "differentiable": differentiable,
            "fused": fused,
        }
        super().__init__(params, defaults)
        for group in self.param_groups:
            for parameter in group["params"]:
                self._start(group, parameter, self.state[parameter])

    def _check_group(self, group: dict[str, Any]) -> None:
        super()._check_group(group)
        for name in ("lr_decay", "eps", "initial_accumulator_value"):
            _checks.number(type(self).__name__, name, group[name])

    def _start(self, group: dict[str, Any], parameter: Tensor, state: dict[str, Any]) -> None:
        first = float(group["initial_accumulator_value"])
        with _checks.speaking_as(type(self).__name__):
            total = sf.full_like(
                parameter, complex(first, first) if parameter.is_complex() else first
            )
        state.update(step=scalar(0.0), sum=total)

    def share_memory(self) -> None:
        """Move the sums of squares to memory that forked processes share."""
        for state in self.state.values():
            state["sum"].share_memory_()

    def _update(self, group: dict[str, Any], work: Work) -> None:
        lr, lr_decay, eps = real(group["lr"]), float(group["lr_decay"]), float(group["eps"])
        for parameter, gradient in work:
            state, step = self._advance(group, parameter)
            gradient = with_decay(group, parameter, gradient)
            weights, gradient, total = as_real(parameter, gradient, state["sum"])
            total.addcmul_(gradient, gradient)
            weights.addcdiv_(gradient, total.sqrt() + eps, value=-lr / (1 + (step - 1) * lr_decay))
