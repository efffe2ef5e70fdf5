"""Adam."""

import math
from typing import Any

import surefoot as sf
from surefoot import Tensor, _checks, errors
from surefoot.optim._elementwise import ElementwiseOptimizer, Work
from surefoot.optim.optimizer import ParamsT

__all__ = ["Adam"]


class Adam(ElementwiseOptimizer):
    """Steps along the running mean of the gradient, divided by its running root mean square.

    `foreach` and `fused` are speed hints that the one implementation, which is fused, already
    serves. `capturable=True` and `differentiable=True` are not supported.
    """

    _buffers = ("exp_avg", "exp_avg_sq", "max_exp_avg_sq")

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
        call, betas = type(self).__name__, group["betas"]
        _checks.number(call, "eps", group["eps"])
        if not hasattr(betas, "__len__") or len(betas) != 2:
            raise errors.ValueError(f"{call}: betas must be a pair of numbers, got {betas!r}")
        for beta in betas:
            if not 0 <= _checks.number(call, "betas", beta, -math.inf) < 1:
                raise errors.ValueError(f"{call}: betas must each be in [0, 1), got {betas}")

    def _check_state(self, parameter: Tensor, state: dict[str, Any]) -> None:
        super()._check_state(parameter, state)
        call = type(self).__name__
        for name in ("step", "exp_avg", "exp_avg_sq") if state else ():
            if state.get(name) is None:
                raise errors.ValueError(f"{call}: state must hold {name}, got {list(state)}")
        if state:
            # Old checkpoints count in an int.
            state["step"] = _counter(_checks.number(call, "state step", state["step"]))

    def _update(self, group: dict[str, Any], work: Work) -> None:
        lr, eps, decay = float(group["lr"]), float(group["eps"]), float(group["weight_decay"])
        beta1, beta2 = map(float, group["betas"])
        amsgrad, maximize = group["amsgrad"], group["maximize"]
        decoupled = group["decoupled_weight_decay"]
        for parameter, gradient in work:
            state = self.state[parameter]
            if "step" not in state:
                state["step"] = _counter(0.0)
                state["exp_avg"] = sf.zeros_like(parameter)
                state["exp_avg_sq"] = sf.zeros_like(parameter)
            if amsgrad and "max_exp_avg_sq" not in state:
                state["max_exp_avg_sq"] = sf.zeros_like(parameter)
            step = state["step"].add_(1).item()
            mean, square = state["exp_avg"], state["exp_avg_sq"]

            if maximize:
                gradient = -gradient
            if decay and decoupled:
                parameter.mul_(1 - lr * decay)
            elif decay:
                gradient = gradient.add(parameter, alpha=decay)
            if is_complex := parameter.is_complex():
                parameter, gradient, mean, square = map(
                    sf.view_as_real, (parameter, gradient, mean, square)
                )
            mean.lerp_(gradient, 1 - beta1)
            square.mul_(beta2).addcmul_(gradient, gradient, value=1 - beta2)
            if amsgrad:
                peak = state["max_exp_avg_sq"]
                peak = sf.view_as_real(peak) if is_complex else peak
                square = peak.copy_(sf.maximum(peak, square))
            # Both bias corrections are folded into scalars, which saves an op.
            root = math.sqrt(1 - beta2**step)
            size = lr * root / (1 - beta1**step)
            parameter.addcdiv_(mean, square.sqrt() + eps * root, value=-size)


def _counter(steps: float) -> Tensor:
    return sf.tensor(steps, dtype=sf.float32, device="cpu")
