"""What all schedulers share. Their attributes have PyTorch's names, as checkpoints hold them."""

import math
import types
import warnings
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

from surefoot import _C, Tensor, _checks, errors
from surefoot.optim.optimizer import Optimizer


class LRScheduler:
    """Sets the learning rate of each parameter group at each `step`. Subclasses define `get_lr`.

    `last_epoch` is the number of the last step of an earlier run, or -1 to start afresh.
    """

    _get_lr_called_within_step = False
    _is_initial = False
    # The attributes that `state_dict` leaves out.
    _unsaved: ClassVar[tuple[str, ...]] = ("optimizer",)

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        self._attach(optimizer, last_epoch)
        for group in optimizer.param_groups:
            group.setdefault("initial_lr", snapshot(group["lr"]))
        self.base_lrs: list[Any] = self._options("initial_lr")
        self.last_epoch: Any = last_epoch
        self._initial_step()

    def _attach(self, optimizer: Optimizer, last_epoch: int = -1) -> str:
        """Check and keep the optimizer, changing nothing in it; return the name for errors."""
        call = type(self).__name__
        if not isinstance(optimizer, Optimizer):
            raise _checks.wrong_type(call, "optimizer", "an Optimizer", optimizer)
        _checks.number(call, "last_epoch", last_epoch, -1)
        for place, group in enumerate(optimizer.param_groups):
            if "lr" not in group:
                raise errors.KeyError(f"{call}: param_groups[{place}] must have an 'lr'")
            if last_epoch != -1 and "initial_lr" not in group:
                raise errors.KeyError(
                    f"{call}: param_groups[{place}] must have an 'initial_lr' to resume from "
                    f"last_epoch={last_epoch}; load the optimizer's state first"
                )
        self.optimizer = optimizer
        return call

    def _initial_step(self) -> None:
        self._step_count, self._is_initial = 0, True
        try:
            self.step()
        finally:
            self._is_initial = False

    def _options(self, name: str = "lr") -> list[Any]:
        return [snapshot(group[name]) for group in self.optimizer.param_groups]

    def _scaled(self, factor: float) -> list[Any]:
        return [group["lr"] * factor for group in self.optimizer.param_groups]

    def _per_group(self, name: str, value: Any) -> list[Any]:
        """Return one value for each parameter group, from a list of them or from one for all."""
        count = len(self.optimizer.param_groups)
        if not isinstance(value, (list, tuple)):
            return [value] * count
        if len(value) != count:
            raise errors.ValueError(
                f"{type(self).__name__}: {name} must have one value for each of the {count} "
                f"parameter groups, got {len(value)}"
            )
        return list(value)

    def _numbers(self, name: str, value: Any) -> list[float]:
        return [_checks.number(type(self).__name__, name, x) for x in self._per_group(name, value)]

    def _set(self, rates: Iterable[Any]) -> None:
        call = type(self).__name__
        if _C._is_recording():
            raise errors.ValueError(
                f"{call}: a graph cannot replay a scheduler's step; give the scheduler to "
                "add_optimizer, or step it between calls"
            )
        if not isinstance(rates, Iterable):
            raise _checks.wrong_type(call, "get_lr()", "a list of numbers", rates)
        rates = list(rates)
        for rate in rates:
            _checks.number(call, "the new learning rate", rate, -math.inf)
        # A group that was added later keeps its own rate.
        for group, rate in zip(self.optimizer.param_groups, rates, strict=False):
            set_option(group, "lr", rate)
        self._last_lr = self._options()

    def get_lr(self) -> list[Any]:
        """Compute the rates of step `last_epoch`. To read the current ones, use `get_last_lr`."""
        raise errors.NotImplementedError(f"{type(self).__name__}: the scheduler has no get_lr")

    def get_last_lr(self) -> list[Any]:
        """Return the rate that this scheduler last gave each parameter group."""
        return self._last_lr

    def step(self, epoch: int | None = None) -> None:
        """Go on to the next step's rates, or to those of step `epoch`."""
        if epoch is not None:
            _checks.number(type(self).__name__, "epoch", epoch, -1)
        count = getattr(self, "_step_count", 0)
        if count == 1 and not self.optimizer._opt_called:
            warnings.warn(
                f"{type(self).__name__}: `lr_scheduler.step()` before `optimizer.step()` skips "
                "the first learning rate of the schedule",
                stacklevel=2,
            )
        self._step_count = count + 1
        try:
            self._update_lr(epoch)
        except Exception:
            self._step_count = count
            raise

    def _update_lr(self, epoch: int | None = None) -> None:
        before = self.last_epoch
        self.last_epoch = before + 1 if epoch is None else epoch
        # Most rates are computed from the last, so that schedulers combine; a jump needs a formula.
        compute = (
            self.get_lr if epoch is None else getattr(self, "_get_closed_form_lr", self.get_lr)
        )
        self._get_lr_called_within_step = True
        try:
            self._set(compute())
        except Exception:
            self.last_epoch = before
            raise
        finally:
            self._get_lr_called_within_step = False

    def state_dict(self) -> dict[str, Any]:
        """Return the scheduler's attributes. The rates themselves are in the optimizer's state."""
        return {key: value for key, value in vars(self).items() if key not in self._unsaved}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Take up what `state_dict` returned. A refused load changes nothing."""
        self._check_saved(state_dict)
        vars(self).update({k: v for k, v in state_dict.items() if k not in self._unsaved})

    def _check_saved(self, saved: Mapping[str, Any]) -> None:
        call = f"{type(self).__name__}.load_state_dict"
        if not isinstance(saved, Mapping):
            raise _checks.wrong_type(call, "state_dict", "a dict", saved)
        if "param_groups" in saved and not hasattr(self, "param_groups"):
            raise errors.ValueError(f"{call}: state_dict must be a scheduler's, got an optimizer's")
        for name in ("last_epoch", "_step_count"):
            _checks.number(call, name, saved.get(name, 0), -math.inf)
        for rate in _checks.instance(call, "base_lrs", saved.get("base_lrs", []), list):
            _checks.number(call, "base_lrs", rate, -math.inf)

    def _saved_list(self, saved: Mapping[str, Any], name: str, count: int) -> list[Any]:
        items = saved.get(name)
        if not isinstance(items, list) or len(items) != count:
            raise errors.ValueError(
                f"{type(self).__name__}.load_state_dict: state_dict must hold {name}, "
                f"a list of {count}, got {items!r:.80}"
            )
        return items


class _LRScheduler(LRScheduler):
    """The name under which older code subclasses `LRScheduler`."""


def snapshot(value: Any) -> Any:
    """Return `value`, or a copy of it if it is a tensor, which a step changes in place."""
    return value.detach().clone() if isinstance(value, Tensor) else value


def set_option(group: dict[str, Any], name: str, value: Any) -> None:
    """Set an option of a parameter group, in place if it is a tensor."""
    if isinstance(group.get(name), Tensor):
        group[name].detach().fill_(float(value))
    else:
        group[name] = value


def positive(call: str, name: str, value: Any, high: float = math.inf) -> float:
    """Return `value`, which must be a number above 0 and at most `high`."""
    if (result := _checks.number(call, name, value, -math.inf, high)) <= 0:
        raise errors.ValueError(f"{call}: {name} must be above 0, got {value}")
    return result


def function_state(function: object) -> dict[str, Any] | None:
    """Return the attributes of a callable object; a plain function has no state to save."""
    plain = isinstance(function, types.FunctionType) or not hasattr(function, "__dict__")
    return None if plain else dict(vars(function))
