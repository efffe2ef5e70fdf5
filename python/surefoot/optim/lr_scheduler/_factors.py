"""Schedules that multiply the learning rate by a factor."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from surefoot import _checks
from surefoot.optim._options import listed
from surefoot.optim.lr_scheduler._base import LRScheduler, function_state, positive
from surefoot.optim.optimizer import Optimizer

_Factor = Callable[[int], Any]


class _FunctionLR(LRScheduler):
    _unsaved = ("optimizer", "lr_lambdas")

    def __init__(
        self, optimizer: Optimizer, lr_lambda: _Factor | Sequence[_Factor], last_epoch: int = -1
    ) -> None:
        call = self._attach(optimizer, last_epoch)
        self.lr_lambdas: list[_Factor] = self._per_group("lr_lambda", lr_lambda)
        for function in self.lr_lambdas:
            if not callable(function):
                raise _checks.wrong_type(call, "lr_lambda", "callable", function)
        super().__init__(optimizer, last_epoch)

    def _times_factors(self, rates: list[Any]) -> list[Any]:
        factors = [function(self.last_epoch) for function in self.lr_lambdas]
        for factor in factors:
            _checks.number(type(self).__name__, "the result of lr_lambda", factor, -math.inf)
        return [rate * factor for rate, factor in zip(rates, factors, strict=False)]

    def state_dict(self) -> dict[str, Any]:
        """Return the scheduler's attributes, and those of each `lr_lambda` that is an object."""
        return {**super().state_dict(), "lr_lambdas": list(map(function_state, self.lr_lambdas))}

    def _check_saved(self, saved: Mapping[str, Any]) -> None:
        super()._check_saved(saved)
        for state in self._saved_list(saved, "lr_lambdas", len(self.lr_lambdas)):
            if state is not None:
                _checks.instance(type(self).__name__, "each of lr_lambdas", state, dict)

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Take up what `state_dict` returned."""
        super().load_state_dict(state_dict)
        for function, state in zip(self.lr_lambdas, state_dict["lr_lambdas"], strict=True):
            if state:
                vars(function).update(state)


class LambdaLR(_FunctionLR):
    """The initial rate times `lr_lambda(step)`. There may be one function for each group."""

    def get_lr(self) -> list[Any]:
        return self._times_factors(self.base_lrs)


class MultiplicativeLR(_FunctionLR):
    """The last rate times `lr_lambda(step)`. There may be one function for each group."""

    def get_lr(self) -> list[Any]:
        return self._options() if self._is_initial else self._times_factors(self._options())


class _FactorLR(LRScheduler):
    """A step scales the current rate, so that several schedulers can act on one optimizer."""

    def _ratio(self, epoch: int) -> float:
        """Return the rate of `epoch` over the one before it."""
        raise NotImplementedError

    def _total(self, epoch: int) -> float:
        """Return the rate of `epoch` over the initial one."""
        raise NotImplementedError

    def get_lr(self) -> list[Any]:
        return self._scaled(self._ratio(self.last_epoch))

    def _get_closed_form_lr(self) -> list[Any]:
        return [rate * self._total(self.last_epoch) for rate in self.base_lrs]


class StepLR(_FactorLR):
    """Multiplies the rate by `gamma` every `step_size` steps."""

    def __init__(
        self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        positive(type(self).__name__, "step_size", step_size)
        _checks.number(type(self).__name__, "gamma", gamma)
        self.step_size, self.gamma = step_size, gamma
        super().__init__(optimizer, last_epoch)

    def _ratio(self, epoch: int) -> float:
        return self.gamma if epoch and not epoch % self.step_size else 1

    def _total(self, epoch: int) -> float:
        return self.gamma ** (epoch // self.step_size)


class MultiStepLR(_FactorLR):
    """Multiplies the rate by `gamma` at each step in `milestones`."""

    def __init__(
        self,
        optimizer: Optimizer,
        milestones: Iterable[int],
        gamma: float = 0.1,
        last_epoch: int = -1,
    ) -> None:
        call = type(self).__name__
        milestones = listed(call, "milestones", milestones, "a list of ints")
        steps = [_checks.number(call, "milestones", step, -math.inf) for step in milestones]
        _checks.number(call, "gamma", gamma)
        self.milestones = Counter(int(step) if step.is_integer() else step for step in steps)
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def _ratio(self, epoch: int) -> float:
        return self.gamma ** self.milestones.get(epoch, 0)

    def _total(self, epoch: int) -> float:
        return self.gamma ** sum(count for step, count in self.milestones.items() if step <= epoch)


class ConstantLR(_FactorLR):
    """Scales the rate by `factor` for the first `total_iters` steps."""

    def __init__(
        self,
        optimizer: Optimizer,
        factor: float = 1.0 / 3,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        _checks.number(type(self).__name__, "factor", factor, 0, 1)
        _checks.number(type(self).__name__, "total_iters", total_iters)
        self.factor, self.total_iters = factor, total_iters
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[Any]:
        if self.last_epoch == self.total_iters and not self.factor:
            return self._get_closed_form_lr()
        return super().get_lr()

    def _ratio(self, epoch: int) -> float:
        if epoch == 0:
            return self.factor
        return 1 / self.factor if epoch == self.total_iters else 1

    def _total(self, epoch: int) -> float:
        return self.factor if epoch < self.total_iters else 1


class LinearLR(_FactorLR):
    """Scales the rate by a factor that goes from `start_factor` to `end_factor` in a line."""

    def __init__(
        self,
        optimizer: Optimizer,
        start_factor: float = 1.0 / 3,
        end_factor: float = 1.0,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        call = type(self).__name__
        positive(call, "start_factor", start_factor, 1)
        _checks.number(call, "end_factor", end_factor, 0, 1)
        _checks.number(call, "total_iters", total_iters)
        self.start_factor, self.end_factor, self.total_iters = start_factor, end_factor, total_iters
        super().__init__(optimizer, last_epoch)

    def _ratio(self, epoch: int) -> float:
        if epoch == 0:
            return self.start_factor
        if self._is_initial or epoch > self.total_iters:
            return 1
        return self._total(epoch) / self._total(epoch - 1)

    def _total(self, epoch: int) -> float:
        done = epoch / self.total_iters if epoch < self.total_iters else 1
        return (1 - done) * self.start_factor + done * self.end_factor


class ExponentialLR(_FactorLR):
    """Multiplies the rate by `gamma` at every step."""

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        _checks.number(type(self).__name__, "gamma", gamma)
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def _ratio(self, epoch: int) -> float:
        return 1 if self._is_initial else self.gamma

    def _total(self, epoch: int) -> float:
        return self.gamma**epoch


class PolynomialLR(_FactorLR):
    """Scales the rate by `(1 - step / total_iters) ** power`, down to 0."""

    def __init__(
        self, optimizer: Optimizer, total_iters: int = 5, power: float = 1.0, last_epoch: int = -1
    ) -> None:
        positive(type(self).__name__, "total_iters", total_iters)
        _checks.number(type(self).__name__, "power", power)
        self.total_iters, self.power = total_iters, power
        super().__init__(optimizer, last_epoch)

    def _ratio(self, epoch: int) -> float:
        left = self.total_iters - epoch
        return 1 if self._is_initial or left < 0 else math.pow(left / (left + 1), self.power)

    def _total(self, epoch: int) -> float:
        return math.pow(max(0, 1 - epoch / self.total_iters), self.power)
