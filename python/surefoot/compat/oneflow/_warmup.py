"""OneFlow's warm-up schedule."""

from typing import Any

from surefoot import _checks, errors
from surefoot.optim import Optimizer
from surefoot.optim.lr_scheduler import ConstantLR, LRScheduler
from surefoot.optim.lr_scheduler._combined import _Combined


class WarmupLR(_Combined):
    """Starts at `warmup_factor` times the rate, and after `warmup_iters` follows a scheduler.

    That has counted the steps of the warm-up too, unless `warmup_prefix` is set.
    """

    def __init__(
        self,
        scheduler_or_optimizer: LRScheduler | Optimizer,
        warmup_factor: float = 1 / 3,
        warmup_iters: int = 5,
        warmup_method: str = "linear",
        warmup_prefix: bool = False,
    ) -> None:
        call, later = "WarmupLR", scheduler_or_optimizer
        self.warmup_factor = _checks.number(call, "warmup_factor", warmup_factor)
        self.warmup_iters = _checks.integer(call, "warmup_iters", warmup_iters, 0)
        methods = "linear", "constant"
        self.warmup_method = _checks.choice(call, "warmup_method", warmup_method, methods)
        skipped = 0 if _checks.flag(call, "warmup_prefix", warmup_prefix) else self.warmup_iters
        if isinstance(later, Optimizer):
            later = ConstantLR(later, 1.0)
        if not isinstance(later, LRScheduler):
            raise _checks.wrong_type(
                call, "scheduler_or_optimizer", "an LRScheduler or an Optimizer", later
            )
        self._adopt([later], None)
        if later.last_epoch != 0:
            raise errors.ValueError(f"{call}: the scheduler must not have stepped yet")
        self.base_lrs = self._options("initial_lr")
        # The scheduler waits at the step where it takes over.
        was_called, self.optimizer._opt_called = self.optimizer._opt_called, True
        try:
            for _ in range(skipped):
                later.step()
        finally:
            self.optimizer._opt_called = was_called
        self._final_lrs, self.last_epoch = self._options(), -1
        self._initial_step()

    def get_lr(self) -> list[Any]:
        if self.last_epoch > self.warmup_iters:
            self._schedulers[0].step()
            return self._options()
        if self.last_epoch == self.warmup_iters:
            return self._final_lrs
        part = self.last_epoch / self.warmup_iters if self.warmup_method == "linear" else 0
        return [
            first * self.warmup_factor * (1 - part) + final * part
            for first, final in zip(self.base_lrs, self._final_lrs, strict=True)
        ]
