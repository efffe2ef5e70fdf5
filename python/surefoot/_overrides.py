"""The `__torch_function__` protocol, by which a subclass of `Tensor` sees the ops on it."""

import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import Any, cast

from surefoot import _C, errors


class _State(threading.local):
    def __init__(self) -> None:
        self.modes: list[Any] = []


_state = _State()


def push_mode(mode: Any) -> None:
    _state.modes.append(mode)
    _C._set_function_mode(True)


def pop_mode() -> Any:
    mode = _state.modes.pop()
    _C._set_function_mode(bool(_state.modes))
    return mode


class DisableTorchFunctionSubclass:
    """Inside it, ops on this thread treat every subclass as a plain tensor, and pass no mode."""

    def __enter__(self) -> None:
        self._previous = _C._enable_overrides(False)

    def __exit__(self, *exception: object) -> None:
        _C._enable_overrides(self._previous)


def disabled(
    func: Callable[..., Any],
    types: Any,
    args: Iterable[Any] = (),
    kwargs: dict[str, Any] | None = None,
) -> Any:
    """The `__torch_function__` of a class whose ops give plain tensors, as `Parameter`'s do."""
    with DisableTorchFunctionSubclass():
        return func(*args, **(kwargs or {}))


def refuse(func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
    """The `__torch_function__` of a class that counts on `__torch_dispatch__`."""
    raise errors.NotImplementedError(
        f"{func.__name__}: a subclass must override ops with __torch_function__, as Surefoot "
        "never calls __torch_dispatch__"
    )


def expect(cls: type) -> None:
    """Make ops look for overrides among their arguments, for as long as `cls` exists."""
    _C._count_overriding_classes(True, disabled)
    weakref.finalize(cls, _C._count_overriding_classes, False, disabled).atexit = False


def as_class(result: Any, cls: type[Any]) -> Any:
    """`result`, with the tensors in it as instances of `cls`."""
    if isinstance(result, _C.TensorBase) and not isinstance(result, cls):
        return _C._with_class(cls, cast("Any", result), True)
    if isinstance(result, (tuple, list)) and any(isinstance(x, _C.TensorBase) for x in result):
        items = [as_class(item, cls) for item in result]
        return result._make(items) if hasattr(result, "_make") else type(result)(items)
    return result


def _flattened(values: Iterable[Any]) -> Iterator[Any]:
    for value in values:
        yield value
        if isinstance(value, (tuple, list)):
            yield from value


def overriders(values: Iterable[Any]) -> list[Any]:
    """One value of each class that overrides ops: from left to right, but subclasses first."""
    found: list[Any] = []
    for value in _flattened(values):
        cls = type(value)
        if cls.__base__ is _C.TensorBase or any(type(other) is cls for other in found):
            continue
        if getattr(cls, "__torch_function__", None) not in (None, disabled):
            parents = (i for i, other in enumerate(found) if isinstance(value, type(other)))
            found.insert(next(parents, len(found)), value)
    return found


def intercepts(values: Iterable[Any]) -> bool:
    """Whether `dispatch` has anything to offer a call with these arguments to."""
    return bool(_state.modes or overriders(values))


def dispatch(
    func: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    values: Iterable[Any] | None = None,
) -> Any:
    """Offer a call to the newest mode, then to each override among `values` or its arguments."""
    found = overriders((*args, *kwargs.values()) if values is None else values)
    types = tuple(map(type, found))
    asked = list(types)
    if _state.modes:
        mode = pop_mode()
        try:
            result = mode.__torch_function__(func, types, args, kwargs)
        finally:
            push_mode(mode)
        if result is not NotImplemented:
            return result
        asked.insert(0, type(mode))
    for value in found:
        result = value.__torch_function__(func, types, args, *([kwargs] if kwargs else []))
        if result is not NotImplemented:
            return result
    names = ", ".join(cls.__name__ for cls in asked)
    raise errors.TypeError(
        f"{func.__name__}: an argument's __torch_function__ must implement this op, "
        f"got NotImplemented from {names}"
    )


# Subclasses written for PyTorch look for these in the extension.
vars(_C).update(
    DisableTorchFunction=DisableTorchFunctionSubclass,
    DisableTorchFunctionSubclass=DisableTorchFunctionSubclass,
    _disabled_torch_function_impl=disabled,
)
