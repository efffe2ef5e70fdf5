"""OneFlow's own optimizer and schedule."""

import math
from typing import Any

import surefoot as sf
from surefoot import _checks, errors
from surefoot.optim import Optimizer, _options
from surefoot.optim._elementwise import ElementwiseOptimizer, Work, as_real, real
from surefoot.optim.lr_scheduler import LRScheduler
from surefoot.optim.optimizer import ParamsT


class LAMB(ElementwiseOptimizer):
    """Adam's step, scaled for each parameter by the ratio of its norm to that of the step."""

    _buffers = ("exp_avg", "exp_avg_sq")

    def __init__(
        self,
        params: ParamsT,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        adam_w_mode: bool = True,
        do_bias_correction: bool = True,
        amsgrad: bool = False,
    ) -> None:
        defaults = {
            "lr": lr,
            "betas": betas,
            "eps": eps,
            "weight_decay": weight_decay,
            "adam_w_mode": adam_w_mode,
            "do_bias_correction": do_bias_correction,
            "amsgrad": amsgrad,
        }
        super().__init__(params, defaults)

    def _check_group(self, group: dict[str, Any]) -> None:
        super()._check_group(group)
        _options.check_moments("LAMB", group)
        for name in "adam_w_mode", "do_bias_correction":
            _checks.flag("LAMB", name, group[name])
        if _checks.flag("LAMB", "amsgrad", group["amsgrad"]):
            raise errors.NotImplementedError("LAMB: amsgrad must be False")

    def _update(self, group: dict[str, Any], work: Work) -> None:
        lr, eps, decay = real(group["lr"]), float(group["eps"]), real(group["weight_decay"])
        beta1, beta2 = map(real, group["betas"])
        for parameter, gradient in work:
            state, step = self._advance(group, parameter)
            weights, gradient, mean, square = as_real(
                parameter, gradient, state["exp_avg"], state["exp_avg_sq"]
            )
            if decay and not group["adam_w_mode"]:
                gradient = gradient.add(weights, alpha=decay)
            mean.lerp_(gradient, 1 - beta1)
            square.mul_(beta2).addcmul_(gradient, gradient, value=1 - beta2)
            if group["do_bias_correction"]:
                mean, square = mean / (1 - beta1**step), square / (1 - beta2**step)
            direction = mean / (square.sqrt() + eps)
            size, length = weights.norm(), direction.norm()
            trust = sf.where((size > 0) & (length > 0), size / length, 1.0)
            if decay and group["adam_w_mode"]:
                direction = direction.add(weights, alpha=decay)
            weights.addcmul_(direction, trust, value=-lr)


class CosineDecayLR(LRScheduler):
    """Lowers the rate along half a cosine, to `alpha` times its start after `decay_steps`."""

    def __init__(
        self, optimizer: Optimizer, decay_steps: int, alpha: float = 0.0, last_step: int = -1
    ) -> None:
        self.decay_steps = _checks.integer("CosineDecayLR", "decay_steps", decay_steps, 1)
        self.alpha = _checks.number("CosineDecayLR", "alpha", alpha)
        super().__init__(optimizer, last_step)

    def get_lr(self) -> list[Any]:
        height = (1 + math.cos(math.pi * min(self.last_epoch / self.decay_steps, 1))) / 2
        return [rate * ((1 - self.alpha) * height + self.alpha) for rate in self.base_lrs]
