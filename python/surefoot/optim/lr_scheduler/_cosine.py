"""Schedules along half a cosine."""

import math
from typing import Any

from surefoot import _checks
from surefoot.optim.lr_scheduler._base import LRScheduler, positive
from surefoot.optim.optimizer import Optimizer


def _height(step: float, period: float) -> float:
    return (1 + math.cos(math.pi * step / period)) / 2


class CosineAnnealingLR(LRScheduler):
    """Lowers the rate to `eta_min` over `T_max` steps, and then raises it again."""

    def __init__(
        self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0, last_epoch: int = -1
    ) -> None:
        positive(type(self).__name__, "T_max", T_max)
        _checks.number(type(self).__name__, "eta_min", eta_min)
        self.T_max, self.eta_min = T_max, eta_min
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[Any]:
        epoch, floor, rates = self.last_epoch, self.eta_min, self._options()
        if self._is_initial:
            return rates
        if self._step_count == 1 and epoch > 0:
            return self._get_closed_form_lr()
        now, before = _height(epoch, self.T_max), _height(epoch - 1, self.T_max)
        if before == 0:
            pairs = zip(rates, self.base_lrs, strict=False)
            return [rate + (base - floor) * now for rate, base in pairs]
        return [floor + (rate - floor) * (now / before) for rate in rates]

    def _get_closed_form_lr(self) -> list[Any]:
        height = _height(self.last_epoch, self.T_max)
        return [self.eta_min + (base - self.eta_min) * height for base in self.base_lrs]


class CosineAnnealingWarmRestarts(LRScheduler):
    """Lowers the rate to `eta_min` over `T_0` steps, then restarts, `T_mult` times as slowly."""

    def __init__(
        self,
        optimizer: Optimizer,
        T_0: int,
        T_mult: int = 1,
        eta_min: float = 0.0,
        last_epoch: int = -1,
    ) -> None:
        call = type(self).__name__
        self.T_0 = self.T_i = _checks.integer(call, "T_0", T_0, 1)
        self.T_mult = _checks.integer(call, "T_mult", T_mult, 1)
        _checks.number(call, "eta_min", eta_min)
        self.eta_min = eta_min
        self.T_cur: float = last_epoch
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[Any]:
        height = _height(self.T_cur, self.T_i)
        return [self.eta_min + (base - self.eta_min) * height for base in self.base_lrs]

    def step(self, epoch: float | None = None) -> None:
        """Go on to the next step's rates, or to those of `epoch`, which may have a fraction."""
        self._update_lr(epoch)

    def _update_lr(self, epoch: float | None = None) -> None:
        if epoch is None and self.last_epoch < 0:
            epoch = 0
        if epoch is None:
            epoch, place, period = self.last_epoch + 1, self.T_cur + 1, self.T_i
        else:
            _checks.number(type(self).__name__, "epoch", epoch)
            place, period = epoch, self.T_0
        if self.T_mult == 1:
            place %= period
        while place >= period:
            place, period = place - period, period * self.T_mult
        self.T_cur, self.T_i, self.last_epoch = place, period, math.floor(epoch)
        self._set(self.get_lr())
