"""Schedules that raise and lower the learning rate, and move the momentum the other way."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from surefoot import _checks, errors
from surefoot.optim.lr_scheduler._base import LRScheduler, function_state, positive, set_option
from surefoot.optim.optimizer import Optimizer

_Numbers = float | Sequence[float]


class _MomentumLR(LRScheduler):
    def _momentum_range(
        self, cycle: bool, base: _Numbers, peak: _Numbers
    ) -> list[tuple[float, float]]:
        """Check the options of momentum, and return its least and greatest for each group."""
        call, defaults = type(self).__name__, self.optimizer.defaults
        self.cycle_momentum = _checks.flag(call, "cycle_momentum", cycle)
        if not cycle:
            return []
        if "momentum" not in defaults and "betas" not in defaults:
            raise errors.ValueError(
                f"{call}: cycle_momentum must be False for {type(self.optimizer).__name__}, "
                "which has neither momentum nor betas"
            )
        self.use_beta1 = "betas" in defaults
        return list(
            zip(
                self._numbers("base_momentum", base),
                self._numbers("max_momentum", peak),
                strict=True,
            )
        )

    def _start_momentum(self, ranges: list[tuple[float, float]]) -> None:
        for group, (base, peak) in zip(self.optimizer.param_groups, ranges, strict=False):
            self._set_momentum(group, peak)
            group.update(max_momentum=peak, base_momentum=base)

    def _set_momentum(self, group: dict[str, Any], momentum: float) -> None:
        if self.use_beta1:
            group["betas"] = (momentum, *group["betas"][1:])
        else:
            group["momentum"] = momentum


class CyclicLR(_MomentumLR):
    """Moves the rate from `base_lr` to `max_lr` and back, in straight lines, again and again.

    The height stays ("triangular"), halves each cycle ("triangular2"), is scaled by `gamma` each
    step ("exp_range"), or is `scale_fn` of the cycle or the step, as `scale_mode` says.
    """

    _unsaved = ("optimizer", "_scale_fn_custom")

    def __init__(
        self,
        optimizer: Optimizer,
        base_lr: _Numbers,
        max_lr: _Numbers,
        step_size_up: int = 2000,
        step_size_down: int | None = None,
        mode: str = "triangular",
        gamma: float = 1.0,
        scale_fn: Callable[[float], float] | None = None,
        scale_mode: str = "cycle",
        cycle_momentum: bool = True,
        base_momentum: _Numbers = 0.8,
        max_momentum: _Numbers = 0.9,
        last_epoch: int = -1,
    ) -> None:
        call = self._attach(optimizer, last_epoch)
        bases, self.max_lrs = self._numbers("base_lr", base_lr), self._numbers("max_lr", max_lr)
        up = positive(call, "step_size_up", step_size_up)
        down = (
            up if step_size_down is None else _checks.number(call, "step_size_down", step_size_down)
        )
        self.total_size, self.step_ratio = up + down, up / (up + down)
        self.mode, self.gamma = mode, _checks.number(call, "gamma", gamma)
        self._scale_fn_custom = scale_fn
        self.scale_mode = _checks.choice(call, "scale_mode", scale_mode, ("cycle", "iterations"))
        if scale_fn is None:
            _checks.choice(call, "mode", mode, ("triangular", "triangular2", "exp_range"))
            self.scale_mode = "iterations" if mode == "exp_range" else "cycle"
        elif not callable(scale_fn):
            raise _checks.wrong_type(call, "scale_fn", "callable", scale_fn)
        ranges = self._momentum_range(cycle_momentum, base_momentum, max_momentum)
        if cycle_momentum:
            self.base_momentums = [base for base, _ in ranges]
            self.max_momentums = [peak for _, peak in ranges]
        if last_epoch == -1:
            self._start_momentum(ranges)
            for group, base in zip(optimizer.param_groups, bases, strict=True):
                set_option(group, "lr", base)
        super().__init__(optimizer, last_epoch)
        self.base_lrs = bases

    def scale_fn(self, x: float) -> float:
        """Return the share of the full height at cycle or step `x`."""
        if self._scale_fn_custom is not None:
            return self._scale_fn_custom(x)
        if self.mode == "triangular2":
            return math.pow(0.5, x - 1)
        return math.pow(self.gamma, x) if self.mode == "exp_range" else 1.0

    def get_lr(self) -> list[Any]:
        cycles, place = divmod(self.last_epoch, self.total_size)
        place, peak = place / self.total_size, self.step_ratio
        height = place / peak if place <= peak else (1 - place) / (1 - peak)
        height *= self.scale_fn(int(cycles) + 1 if self.scale_mode == "cycle" else self.last_epoch)
        if self.cycle_momentum:
            ranges = zip(
                self.optimizer.param_groups, self.base_momentums, self.max_momentums, strict=False
            )
            for group, low, high in ranges:
                self._set_momentum(group, high - (high - low) * height)
        return [
            low + (high - low) * height
            for low, high in zip(self.base_lrs, self.max_lrs, strict=True)
        ]

    def state_dict(self) -> dict[str, Any]:
        """Return the scheduler's attributes, and those of a `scale_fn` that is an object."""
        return {**super().state_dict(), "_scale_fn_custom": function_state(self._scale_fn_custom)}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Take up what `state_dict` returned."""
        super().load_state_dict(state_dict)
        if self._scale_fn_custom is not None and state_dict.get("_scale_fn_custom"):
            vars(self._scale_fn_custom).update(state_dict["_scale_fn_custom"])


class OneCycleLR(_MomentumLR):
    """Raises the rate from `max_lr / div_factor` to `max_lr`, then lowers it far below the start.

    It is stepped after each batch, `total_steps` or `epochs * steps_per_epoch` times.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        max_lr: _Numbers,
        total_steps: int | None = None,
        epochs: int | None = None,
        steps_per_epoch: int | None = None,
        pct_start: float = 0.3,
        anneal_strategy: str = "cos",
        cycle_momentum: bool = True,
        base_momentum: _Numbers = 0.85,
        max_momentum: _Numbers = 0.95,
        div_factor: float = 25.0,
        final_div_factor: float = 1e4,
        three_phase: bool = False,
        last_epoch: int = -1,
    ) -> None:
        call = self._attach(optimizer, last_epoch)
        if total_steps is not None:
            self.total_steps = _checks.integer(call, "total_steps", total_steps, 1)
        elif epochs is None or steps_per_epoch is None:
            raise errors.ValueError(f"{call}: give total_steps, or both epochs and steps_per_epoch")
        else:
            self.total_steps = _checks.integer(call, "epochs", epochs, 1)
            self.total_steps *= _checks.integer(call, "steps_per_epoch", steps_per_epoch, 1)
        rise = _checks.number(call, "pct_start", pct_start, 0, 1) * self.total_steps - 1
        # Each corner is a step, and the options of a group that hold its rate and its momentum.
        corners = [(0.0, "initial_lr", "max_momentum"), (rise, "max_lr", "base_momentum")]
        if _checks.flag(call, "three_phase", three_phase):
            corners.append((2 * rise, "initial_lr", "max_momentum"))
        corners.append((self.total_steps - 1, "min_lr", "max_momentum"))
        self._schedule_phases: list[dict[str, Any]] = [
            {
                "end_step": b[0],
                "start_lr": a[1],
                "end_lr": b[1],
                "start_momentum": a[2],
                "end_momentum": b[2],
            }
            for a, b in itertools.pairwise(corners)
        ]
        self._anneal_func_type = _checks.choice(
            call, "anneal_strategy", anneal_strategy, ("cos", "linear")
        )
        peaks = self._numbers("max_lr", max_lr)
        first = positive(call, "div_factor", div_factor)
        final = positive(call, "final_div_factor", final_div_factor)
        ranges = self._momentum_range(cycle_momentum, base_momentum, max_momentum)
        if last_epoch == -1:
            for group, peak in zip(optimizer.param_groups, peaks, strict=True):
                group.update(initial_lr=peak / first, max_lr=peak, min_lr=peak / first / final)
            self._start_momentum(ranges)
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[Any]:
        call, step, start = type(self).__name__, self.last_epoch, 0.0
        if step > self.total_steps:
            raise errors.ValueError(
                f"{call}: step must be called at most total_steps={self.total_steps} times, "
                f"got {step}"
            )
        for phase in self._schedule_phases:
            if step <= phase["end_step"] or phase is self._schedule_phases[-1]:
                break
            start = phase["end_step"]
        length = phase["end_step"] - start
        done = (step - start) / length if length else 1.0
        left = (1 + math.cos(math.pi * done)) / 2 if self._anneal_func_type == "cos" else 1 - done

        def between(group: dict[str, Any], what: str) -> Any:
            first, last = phase[f"start_{what}"], phase[f"end_{what}"]
            if first not in group or last not in group:
                raise errors.KeyError(f"{call}: each parameter group must have {first} and {last}")
            return group[last] + (group[first] - group[last]) * left

        # A line passes below 0 at the step after the last.
        rates = [max(0.0, between(group, "lr")) for group in self.optimizer.param_groups]
        for group in self.optimizer.param_groups if self.cycle_momentum else ():
            self._set_momentum(group, between(group, "momentum"))
        return rates
