"""The step that optimizers share when each parameter is updated from its own gradient alone."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import surefoot as sf
from surefoot import _C, Tensor, _checks, errors
from surefoot.optim import _options
from surefoot.optim.optimizer import Optimizer

# Pairs of a parameter and its gradient.
Work = list[tuple[Tensor, Tensor]]

_IMMUTABLE = frozenset((bool, int, float, str, type(None)))


class ElementwiseOptimizer(Optimizer):
    """Checks every option and every state before it updates anything."""

    # The entries of a parameter's state that have its shape and dtype. If the parameter is resized
    # or cast, all of them stop fitting, so a step checks only the first.
    _buffers: ClassVar[tuple[str, ...]]
    # Those of `_buffers` that only some options need, and that are made when first needed.
    _optional: ClassVar[tuple[str, ...]] = ()
    # The entries that are one number, which PyTorch's checkpoints hold as 0-d tensors.
    _scalars: ClassVar[tuple[str, ...]] = ("step",)
    # Whether `_buffer_shape` is always that of the parameter.
    _has_plain_buffers: ClassVar[bool] = True
    _takes_complex: ClassVar[bool] = True
    # The names and values of the groups that were last found valid, by their `id`.
    _valid: dict[int, tuple[list[str], list[Any]]] | None = None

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
        was_recording = sf.is_grad_enabled()
        try:
            _C._set_grad_enabled(False)
            for group, work in plans:
                self._update(group, work)
        finally:
            _C._set_grad_enabled(was_recording)
        return loss

    def _check_if_changed(self, group: dict[str, Any]) -> None:
        names = list(group)
        if self._valid is None or len(self._valid) > len(self.param_groups):
            self._valid = {}
        if (known := self._valid.get(id(group))) and known[0] == names:
            if type(lr := group["lr"]) is float and 0 <= lr < math.inf:  # a scheduler changes it
                known[1][names.index("lr")] = lr
            if all(map(operator.is_, group.values(), known[1])):
                return
        self._check_group(group)
        if all(_is_immutable(value) for name, value in group.items() if name != "params"):
            self._valid[id(group)] = names, list(group.values())

    def _plan(self, group: dict[str, Any]) -> Work:
        self._check_if_changed(group)
        return self._pair_up(group)

    def _pair_up(self, group: dict[str, Any]) -> Work:
        states, first, is_plain = self.state, self._buffers[0], self._has_plain_buffers
        work = []
        for parameter in group["params"]:
            gradient = parameter.grad
            if gradient is not None:
                state = states.get(parameter)
                if state and (buffer := state.get(first)) is not None:
                    if not (is_plain and _C._is_like(buffer, parameter)):
                        self._check_buffer(first, buffer, parameter)
                else:
                    self._check_parameter(parameter)
                    if state:
                        self._check_state(parameter, state)
                work.append((parameter, gradient))
        return work

    def _check_parameter(self, parameter: Tensor) -> None:
        if not (self._takes_complex or parameter.is_floating_point()):
            raise errors.TypeError(
                f"{type(self).__name__}: each parameter must be floating-point, "
                f"got {parameter.dtype}"
            )
        if not (parameter.is_floating_point() or parameter.is_complex()):
            raise errors.TypeError(
                f"{type(self).__name__}: a parameter with a gradient must have a floating-point "
                f"or complex dtype, got {parameter.dtype}"
            )

    def _buffer_shape(self, name: str, parameter: Tensor) -> Sequence[int]:
        return parameter.shape

    def _check_buffer(self, name: str, buffer: object, parameter: Tensor) -> None:
        if not isinstance(buffer, Tensor):
            raise _checks.wrong_type(type(self).__name__, f"state {name}", "a Tensor", buffer)
        shape = self._buffer_shape(name, parameter)
        if buffer.shape != shape or buffer.dtype != parameter.dtype:
            raise errors.ValueError(
                f"{type(self).__name__}: state {name} must match its parameter, "
                f"{tuple(shape)} of {parameter.dtype}, got {tuple(buffer.shape)} of {buffer.dtype}"
            )

    def _check_state(self, parameter: Tensor, state: dict[str, Any]) -> None:
        call = type(self).__name__
        _checks.instance(call, "each parameter's state", state, dict)
        names = (*self._scalars, *self._buffers)
        if not any(name in state for name in names):
            return
        for name in names:
            value = state.get(name)
            if value is None:
                if name not in self._optional:
                    raise errors.ValueError(f"{call}: state must hold {name}, got {list(state)}")
            elif name in self._buffers:
                self._check_buffer(name, value, parameter)
            else:
                # Old checkpoints count in an int.
                state[name] = scalar(_checks.number(call, f"state {name}", value))

    def _check_group(self, group: dict[str, Any]) -> None:
        _options.check_common(type(self).__name__, group, self.defaults)

    def _start(self, group: dict[str, Any], parameter: Tensor, state: dict[str, Any]) -> None:
        """Fill the state of a parameter that has not been updated yet."""
        for name in self._scalars:
            state[name] = scalar(0.0 if name == "step" else 1.0)
        for name in self._buffers:
            if name not in self._optional:
                state[name] = sf.zeros_like(parameter)

    def _advance(self, group: dict[str, Any], parameter: Tensor) -> tuple[dict[str, Any], float]:
        """Count a step of `parameter`; return its state and the step's number, from 1."""
        state = self.state[parameter]
        if "step" not in state:
            self._start(group, parameter, state)
        elif not isinstance(state["step"], Tensor):
            state["step"] = scalar(state["step"])
        return state, read(group, state["step"].add_(1))


def _is_immutable(value: object) -> bool:
    if type(value) is tuple:
        return _IMMUTABLE.issuperset(map(type, value))
    return type(value) in _IMMUTABLE


def real(option: Any) -> float:
    """Return an option that schedules change. A graph gives a float whose arithmetic it records."""
    return option if isinstance(option, float) else float(option)


def read(group: dict[str, Any], number: Tensor) -> float:
    """Return a 0-d tensor of the state as a float, or as the one that a graph has stand for it."""
    value: float = group["_read"](number) if "_read" in group else number.item()
    return value


def scalar(value: float) -> Tensor:
    """Return a number of the state as a checkpoint holds it."""
    wide = sf.get_default_dtype() == sf.float64
    return sf.tensor(value, dtype=sf.float64 if wide else sf.float32, device="cpu")


def optional_buffer(state: dict[str, Any], name: str, parameter: Tensor) -> Tensor:
    """Return a buffer that starts as zeros when it is first needed, as real numbers."""
    if state.get(name) is None:
        state[name] = sf.zeros_like(parameter)
    return as_real(state[name])[0]


def as_real(*tensors: Tensor) -> Sequence[Tensor]:
    """View tensors of one dtype as pairs of real numbers, if they are complex."""
    return [sf.view_as_real(tensor) for tensor in tensors] if tensors[0].is_complex() else tensors


def with_decay(group: dict[str, Any], parameter: Tensor, gradient: Tensor) -> Tensor:
    """Return the gradient under `maximize` and weight decay; decoupled decay is applied at once."""
    if group["maximize"]:
        gradient = -gradient
    if decay := real(group["weight_decay"]):
        if not group.get("decoupled_weight_decay"):
            return gradient.add(parameter, alpha=decay)
        parameter.mul_(1 - real(group["lr"]) * decay)
    return gradient
