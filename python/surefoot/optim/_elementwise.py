"""The step that optimizers share when each parameter is updated from its own gradient alone."""

from collections.abc import Callable
from typing import Any, ClassVar

import surefoot as sf
from surefoot import Tensor, _checks, errors
from surefoot.optim.optimizer import Optimizer

# Pairs of a parameter and its gradient.
Work = list[tuple[Tensor, Tensor]]


class ElementwiseOptimizer(Optimizer):
    """Checks every option and every state before it updates anything."""

    # The entries of a parameter's state that have its shape and dtype. If the parameter is resized
    # or cast, all of them stop fitting, so a step checks only the first.
    _buffers: ClassVar[tuple[str, ...]]

    def _update(self, group: dict[str, Any], work: Work) -> None:
        raise NotImplementedError

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update each parameter that has a gradient. A refused step changes nothing.

        `closure`, if given, is called first to compute the gradients; its result is returned.
        """
        loss = None
        if closure is not None:
            if not callable(closure):
                raise _checks.wrong_type(type(self).__name__, "closure", "callable", closure)
            with sf.enable_grad():
                loss = closure()
        plans = [(group, self._plan(group)) for group in self.param_groups]
        with sf.no_grad():
            for group, work in plans:
                self._update(group, work)
        return loss

    def _plan(self, group: dict[str, Any]) -> Work:
        self._check_group(group)
        states, first = self.state, self._buffers[0]
        work = []
        for parameter in group["params"]:
            gradient = parameter.grad
            if gradient is not None:
                state = states.get(parameter)
                if state and (buffer := state.get(first)) is not None:
                    self._check_buffer(first, buffer, parameter)
                work.append((parameter, gradient))
        return work

    def _check_buffer(self, name: str, buffer: object, parameter: Tensor) -> None:
        if not isinstance(buffer, Tensor):
            raise _checks.wrong_type(type(self).__name__, f"state {name}", "a Tensor", buffer)
        if buffer.shape != parameter.shape or buffer.dtype != parameter.dtype:
            raise errors.ValueError(
                f"{type(self).__name__}: state {name} must match its parameter, "
                f"{tuple(parameter.shape)} of {parameter.dtype}, "
                f"got {tuple(buffer.shape)} of {buffer.dtype}"
            )

    def _check_state(self, parameter: Tensor, state: dict[str, Any]) -> None:
        _checks.instance(type(self).__name__, "each parameter's state", state, dict)
        for name in self._buffers:
            if state.get(name) is not None:
                self._check_buffer(name, state[name], parameter)

    def _check_group(self, group: dict[str, Any]) -> None:
        call = type(self).__name__
        _checks.number(call, "lr", group["lr"])
        _checks.number(call, "weight_decay", group["weight_decay"])
        for name in ("differentiable", "capturable"):
            if group.get(name):
                raise errors.NotImplementedError(f"{call}: {name}=True is not supported")
