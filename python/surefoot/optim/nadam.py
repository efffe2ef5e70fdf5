"""NAdam."""

from typing import Any

from surefoot import Tensor, _checks
from surefoot.optim import _options
from surefoot.optim._elementwise import ElementwiseOptimizer, Work, as_real, read, real, with_decay
from surefoot.optim.optimizer import ParamsT

__all__ = ["NAdam"]


class NAdam(ElementwiseOptimizer):
    """`Adam` with Nesterov momentum, which warms up at the rate `momentum_decay`."""

    _buffers = ("exp_avg", "exp_avg_sq")
    _scalars = ("step", "mu_product")

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 2e-3,
        betas: tuple[float | Tensor, float | Tensor] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum_decay: float = 4e-3,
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
            "momentum_decay": momentum_decay,
            "decoupled_weight_decay": decoupled_weight_decay,
            "maximize": maximize,
            "foreach": foreach,
            "capturable": capturable,
            "differentiable": differentiable,
        }
        super().__init__(params, defaults)

    def _check_group(self, group: dict[str, Any]) -> None:
        super()._check_group(group)
        _options.check_moments(type(self).__name__, group)
        _checks.number(type(self).__name__, "momentum_decay", group["momentum_decay"])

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
            rate = float(group["momentum_decay"])
            now, ahead = (beta1 * (1 - 0.5 * 0.96 ** (t * rate)) for t in (step, step + 1))
            product = read(group, state["mu_product"].mul_(now))
            spread = (square / (1 - beta2**step)).sqrt() + eps
            weights.addcdiv_(gradient, spread, value=-lr * (1 - now) / (1 - product))
            weights.addcdiv_(mean, spread, value=-lr * ahead / (1 - product * ahead))
