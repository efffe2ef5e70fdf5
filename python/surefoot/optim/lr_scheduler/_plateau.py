"""A schedule that follows a metric."""

import math
from collections.abc import Sequence
from typing import Any, SupportsFloat

from surefoot import Tensor, _checks, errors
from surefoot.optim.lr_scheduler._base import LRScheduler
from surefoot.optim.optimizer import Optimizer


class ReduceLROnPlateau(LRScheduler):
    """Multiplies the rate by `factor` once a metric has not improved for over `patience` steps.

    An improvement must exceed `threshold`, as a share of the best ("rel") or as it is ("abs").
    After a cut, `cooldown` steps are not counted.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        mode: str = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: float | Sequence[float] = 0,
        eps: float = 1e-8,
    ) -> None:
        call = self._attach(optimizer)
        if _checks.number(call, "factor", factor) >= 1:
            raise errors.ValueError(f"{call}: factor must be in [0, 1), got {factor}")
        for name, value in (("patience", patience), ("cooldown", cooldown), ("eps", eps)):
            _checks.number(call, name, value)
        self.factor, self.patience, self.cooldown, self.eps = factor, patience, cooldown, eps
        self.min_lrs = self._numbers("min_lr", min_lr)
        self.default_min_lr = None if isinstance(min_lr, (list, tuple)) else min_lr
        self.mode = _checks.choice(call, "mode", mode, ("min", "max"))
        self.threshold = _checks.number(call, "threshold", threshold, -math.inf)
        self.threshold_mode = _checks.choice(call, "threshold_mode", threshold_mode, ("rel", "abs"))
        self.mode_worse = math.inf if mode == "min" else -math.inf
        self.last_epoch, self._last_lr = 0, self._options()
        self._reset()

    def _reset(self) -> None:
        self.best, self.cooldown_counter, self.num_bad_epochs = self.mode_worse, 0, 0

    @property
    def in_cooldown(self) -> bool:
        """Whether steps without improvement are not being counted."""
        return self.cooldown_counter > 0

    def _is_better(self, value: float, best: float) -> bool:
        margin = -self.threshold if self.mode == "min" else self.threshold
        bar = best * (1 + margin) if self.threshold_mode == "rel" else best + margin
        return value < bar if self.mode == "min" else value > bar

    def step(self, metrics: SupportsFloat, epoch: int | None = None) -> None:  # type: ignore[override]
        """Take note of the metric's newest value, and cut the rates if it has stalled."""
        call = type(self).__name__
        if not hasattr(metrics, "__float__") or math.prod(getattr(metrics, "shape", ())) != 1:
            raise _checks.wrong_type(call, "metrics", "one number", metrics)
        with _checks.speaking_as(call):
            value = float(metrics.detach() if isinstance(metrics, Tensor) else metrics)
        if epoch is not None:
            _checks.number(call, "epoch", epoch, -1)
        if len(self.min_lrs) != len(self.optimizer.param_groups):
            given = self.min_lrs if self.default_min_lr is None else self.default_min_lr
            self.min_lrs = self._numbers("min_lr", given)
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        self.num_bad_epochs += 1
        if self._is_better(value, self.best):
            self.best, self.num_bad_epochs = value, 0
        if self.in_cooldown:
            self.cooldown_counter, self.num_bad_epochs = self.cooldown_counter - 1, 0
        if self.num_bad_epochs > self.patience:
            self._reduce_lr(self.last_epoch)
            self.cooldown_counter, self.num_bad_epochs = self.cooldown, 0
        self._last_lr = self._options()

    def _reduce_lr(self, epoch: int) -> None:
        rates: list[Any] = []
        for rate, least in zip(map(float, self._options()), self.min_lrs, strict=True):
            lower = max(rate * self.factor, least)
            rates.append(lower if rate - lower > self.eps else rate)
        self._set(rates)
