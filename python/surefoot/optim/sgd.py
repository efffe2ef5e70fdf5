"""Stochastic gradient descent."""

import math
from typing import Any

from surefoot import Tensor, _checks, errors
from surefoot.optim._elementwise import ElementwiseOptimizer, Work, real
from surefoot.optim.optimizer import ParamsT

__all__ = ["SGD"]


class SGD(ElementwiseOptimizer):
    """Gradient descent, with optional momentum, Nesterov look-ahead and L2 weight decay.

    `foreach` and `fused` are speed hints that the one implementation, which is fused, already
    serves. `differentiable=True` is not supported.
    """

    _buffers = _optional = ("momentum_buffer",)
    _scalars = ()

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float | Tensor = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        defaults = {
            "lr": lr,
            "momentum": momentum,
            "dampening": dampening,
            "weight_decay": weight_decay,
            "nesterov": nesterov,
            "maximize": maximize,
            "foreach": foreach,
            "differentiable": differentiable,
            "fused": fused,
        }
        super().__init__(params, defaults)

    def _check_group(self, group: dict[str, Any]) -> None:
        super()._check_group(group)
        call = type(self).__name__
        momentum = _checks.number(call, "momentum", group["momentum"])
        dampening = _checks.number(call, "dampening", group["dampening"], -math.inf)
        if group["nesterov"] and (dampening or not momentum):
            raise errors.ValueError(
                f"{call}: nesterov needs a positive momentum and no dampening, "
                f"got momentum={momentum}, dampening={dampening}"
            )

    def _update(self, group: dict[str, Any], work: Work) -> None:
        lr, decay = real(group["lr"]), real(group["weight_decay"])
        momentum, share = real(group["momentum"]), 1 - float(group["dampening"])
        maximize, nesterov = group["maximize"], group["nesterov"]
        for parameter, gradient in work:
            if maximize:
                gradient = -gradient
            if decay:
                gradient = gradient.add(parameter, alpha=decay)
            if momentum:
                state = self.state[parameter]
                velocity = state.get("momentum_buffer")
                if velocity is None:
                    velocity = state["momentum_buffer"] = gradient.clone()
                else:
                    velocity.mul_(momentum).add_(gradient, alpha=share)
                gradient = gradient.add(velocity, alpha=momentum) if nesterov else velocity
            parameter.add_(gradient, alpha=-lr)
