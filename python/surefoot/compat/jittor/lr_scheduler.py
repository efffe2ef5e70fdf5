"""Schedules for `optimizer.lr`, and for the groups that have a rate of their own."""

import math
from collections.abc import Sequence
from typing import Any

from surefoot import _checks
from surefoot.compat.jittor._types import lacking
from surefoot.compat.jittor.optim import Optimizer

__all__ = ["CosineAnnealingLR", "ExponentialLR", "MultiStepLR", "StepLR"]
__getattr__ = lacking("jittor.lr_scheduler")


class _Schedule:
    def __init__(self, optimizer: Optimizer, last_epoch: int) -> None:
        call = type(self).__name__
        self.optimizer = _checks.instance(call, "optimizer", optimizer, Optimizer)
        self.last_epoch = _checks.integer(call, "last_epoch", last_epoch, -1)
        self._first_rates = [holder.get("lr") for holder in self._holders()]

    def _holders(self) -> list[dict[str, Any]]:
        return [vars(self.optimizer), *self.optimizer.param_groups]

    def _rate(self, first: Any, now: Any) -> Any:
        raise NotImplementedError

    def step(self) -> None:
        """Go on to the next epoch. The first call goes to epoch 0."""
        self.last_epoch += 1
        for holder, first in zip(self._holders(), self._first_rates, strict=False):
            if first is not None:
                holder["lr"] = self._rate(first, holder["lr"])


class StepLR(_Schedule):
    """Multiplies the rate by `gamma` at every `step_size`-th call of `step`."""

    def __init__(
        self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        super().__init__(optimizer, last_epoch)
        self.step_size = _checks.integer("StepLR", "step_size", step_size, 1)
        self.gamma = _checks.number("StepLR", "gamma", gamma)
        self._lead = int(last_epoch < 0)

    def _rate(self, first: Any, now: Any) -> Any:
        is_due = self.last_epoch > 0 and (self.last_epoch + self._lead) % self.step_size == 0
        return now * self.gamma if is_due else now


class MultiStepLR(_Schedule):
    """Multiplies the rate by `gamma` at each of the epochs in `milestones`."""

    def __init__(
        self,
        optimizer: Optimizer,
        milestones: Sequence[int] = (),
        gamma: float = 0.1,
        last_epoch: int = -1,
    ) -> None:
        super().__init__(optimizer, last_epoch)
        self.milestones = [_checks.integer("MultiStepLR", "milestones", m) for m in milestones]
        self.gamma = _checks.number("MultiStepLR", "gamma", gamma)

    def _rate(self, first: Any, now: Any) -> Any:
        return now * self.gamma if self.last_epoch in self.milestones else now


class ExponentialLR(_Schedule):
    """The first rate times `gamma ** epoch`."""

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        super().__init__(optimizer, last_epoch)
        self.gamma = _checks.number("ExponentialLR", "gamma", gamma)

    def _rate(self, first: Any, now: Any) -> Any:
        return first * self.gamma**self.last_epoch


class CosineAnnealingLR(_Schedule):
    """Follows a cosine from the first rate down to `eta_min` at epoch `T_max`."""

    def __init__(
        self, optimizer: Optimizer, T_max: int, eta_min: float = 0, last_epoch: int = -1
    ) -> None:
        super().__init__(optimizer, last_epoch)
        self.T_max = _checks.integer("CosineAnnealingLR", "T_max", T_max, 1)
        self.eta_min = _checks.number("CosineAnnealingLR", "eta_min", eta_min)

    def _rate(self, first: Any, now: Any) -> Any:
        height = (1 + math.cos(math.pi * self.last_epoch / self.T_max)) / 2
        return self.eta_min + (first - self.eta_min) * height
