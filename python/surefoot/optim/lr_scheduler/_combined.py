"""Schedules made of other schedules."""

import bisect
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from surefoot import _checks, errors
from surefoot.optim._options import listed
from surefoot.optim.lr_scheduler._base import LRScheduler, set_option
from surefoot.optim.lr_scheduler._plateau import ReduceLROnPlateau
from surefoot.optim.optimizer import Optimizer


class _Combined(LRScheduler):
    _unsaved = ("optimizer", "_schedulers")

    def _adopt(self, schedulers: Iterable[LRScheduler], optimizer: Optimizer | None) -> None:
        call = type(self).__name__
        self._schedulers = listed(call, "schedulers", schedulers, "a list of schedulers")
        if not self._schedulers:
            raise errors.ValueError(f"{call}: schedulers must not be empty")
        for place, scheduler in enumerate(self._schedulers):
            name = f"schedulers[{place}]"
            if not isinstance(scheduler, LRScheduler):
                raise _checks.wrong_type(call, name, "an LRScheduler", scheduler)
            if isinstance(scheduler, ReduceLROnPlateau):
                raise errors.ValueError(
                    f"{call}: {name} must not be a ReduceLROnPlateau, whose step needs a metric"
                )
            if place == 0:
                self._attach(scheduler.optimizer if optimizer is None else optimizer)
            if scheduler.optimizer is not self.optimizer:
                raise errors.ValueError(f"{call}: {name} must belong to the same optimizer")

    def state_dict(self) -> dict[str, Any]:
        """Return the scheduler's attributes, and the states of its parts."""
        return {**super().state_dict(), "_schedulers": [s.state_dict() for s in self._schedulers]}

    def _check_saved(self, saved: Mapping[str, Any]) -> None:
        super()._check_saved(saved)
        states = self._saved_list(saved, "_schedulers", len(self._schedulers))
        for scheduler, state in zip(self._schedulers, states, strict=True):
            scheduler._check_saved(state)

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Take up what `state_dict` returned."""
        super().load_state_dict(state_dict)
        for scheduler, state in zip(self._schedulers, state_dict["_schedulers"], strict=True):
            scheduler.load_state_dict(state)


def _take_back_first_step(scheduler: LRScheduler) -> None:
    if isinstance(scheduler, _Combined):
        for part in scheduler._schedulers:
            _take_back_first_step(part)
    else:
        scheduler.last_epoch -= 1


class SequentialLR(_Combined):
    """Follows one scheduler after another, changing over at each step in `milestones`."""

    def __init__(
        self,
        optimizer: Optimizer,
        schedulers: Sequence[LRScheduler],
        milestones: Sequence[int],
        last_epoch: int = -1,
    ) -> None:
        call = self._attach(optimizer, last_epoch)
        self._adopt(schedulers, optimizer)
        self._milestones = listed(call, "milestones", milestones, "a list of ints")
        steps = [_checks.number(call, "milestones", step) for step in self._milestones]
        if len(steps) != len(self._schedulers) - 1 or steps != sorted(steps):
            raise errors.ValueError(
                f"{call}: milestones must be {len(self._schedulers) - 1} steps in rising order, "
                f"one fewer than the schedulers, got {self._milestones}"
            )
        self.last_epoch = last_epoch + 1
        # Each part changed the rates when it was made, but only the first is to act yet.
        for group in optimizer.param_groups:
            set_option(group, "lr", group.get("initial_lr", group["lr"]))
        _take_back_first_step(self)
        self._initial_step()

    def _initial_step(self) -> None:
        first = self._schedulers[bisect.bisect_right(self._milestones, 0)]
        first._initial_step()
        self._last_lr = first.get_last_lr()

    def step(self) -> None:  # type: ignore[override]
        """Go on to the next step's rates."""
        epoch = self.last_epoch + 1
        place = bisect.bisect_right(self._milestones, epoch)
        scheduler = self._schedulers[place]
        if place and self._milestones[place - 1] == epoch:
            scheduler._update_lr(0)
        else:
            scheduler.step()
        self.last_epoch, self._last_lr = epoch, scheduler.get_last_lr()

    def _update_lr(self, epoch: int | None = None) -> None:
        """Start, as a later part of another `SequentialLR`."""
        self._schedulers[0]._update_lr(0)
        self.last_epoch, self._last_lr = 0, self._options()


class ChainedScheduler(_Combined):
    """Steps several schedulers together, so that their factors multiply."""

    def __init__(
        self, schedulers: Sequence[LRScheduler], optimizer: Optimizer | None = None
    ) -> None:
        self._adopt(schedulers, optimizer)
        self._last_lr = self._options()

    def _initial_step(self) -> None:
        for scheduler in self._schedulers:
            scheduler._initial_step()
        self._last_lr = self._options()

    def step(self) -> None:  # type: ignore[override]
        """Step each scheduler, in order."""
        for scheduler in self._schedulers:
            scheduler.step()
        self._last_lr = self._options()

    def _update_lr(self, epoch: int | None = None) -> None:
        """Start, as a later part of a `SequentialLR`."""
        self._set(self._options("initial_lr"))
        self._initial_step()
