"""Turning the recording of history on and off. The mode belongs to the thread."""

import functools
import inspect
import threading
from collections.abc import Callable, Generator
from typing import Any, TypeVar, cast

from surefoot import _checks
from surefoot._C import _set_grad_enabled
from surefoot._C.functions import is_grad_enabled

__all__ = [
    "enable_grad",
    "inference_mode",
    "is_inference_mode_enabled",
    "no_grad",
    "set_grad_enabled",
]

_Function = TypeVar("_Function", bound=Callable[..., Any])


class _State(threading.local):
    is_inference = False


_state = _State()


def is_inference_mode_enabled() -> bool:
    """Whether this thread is inside `inference_mode`."""
    return _state.is_inference


def _call_in(mode: bool, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    previous = is_grad_enabled()
    _set_grad_enabled(mode)
    try:
        return function(*args, **kwargs)
    finally:
        _set_grad_enabled(previous)


def _iterate_in(
    call_in: Callable[..., Any], steps: Generator[Any, Any, Any]
) -> Generator[Any, Any, Any]:
    """Drive a generator so that the mode holds inside it but not between its yields."""
    try:
        value = call_in(steps.send, None)
        while True:
            try:
                sent = yield value
            except GeneratorExit:
                call_in(steps.close)
                raise
            except BaseException as error:
                value = call_in(steps.throw, error)
            else:
                value = call_in(steps.send, sent)
    except StopIteration as stop:
        return stop.value


class _GradMode:
    """A context manager and a decorator, with or without parentheses."""

    _enabled: bool

    def __new__(cls, function: Any = None, /, **options: Any) -> Any:
        return cls()(function) if callable(function) else super().__new__(cls)

    def __init__(self) -> None:
        self._previous: list[bool] = []

    def __enter__(self) -> None:
        self._previous.append(is_grad_enabled())
        _set_grad_enabled(self._enabled)

    def __exit__(self, *exception: object) -> None:
        _set_grad_enabled(self._previous.pop())

    def _caller(self) -> Callable[..., Any]:
        """What calls a function in this mode. It keeps no state, so threads can share it."""
        return functools.partial(_call_in, self._enabled)

    def __call__(self, function: _Function) -> _Function:
        call_in = self._caller()

        def call(*args: Any, **kwargs: Any) -> Any:
            return call_in(function, *args, **kwargs)

        def iterate(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            return (yield from _iterate_in(call_in, function(*args, **kwargs)))

        wrapper = iterate if inspect.isgeneratorfunction(function) else call
        return cast(_Function, functools.wraps(function)(wrapper))


class no_grad(_GradMode):
    """Inside it, ops record no history, and their results require no gradient."""

    _enabled = False


class enable_grad(_GradMode):
    """Inside it, ops record their history again."""

    _enabled = True


class inference_mode(_GradMode):
    """The same as `no_grad`, or as `enable_grad` if `mode` is false."""

    def __init__(self, mode: bool = True) -> None:
        super().__init__()
        self._enabled = not _checks.flag("inference_mode", "mode", mode)
        self._was_inference: list[bool] = []

    def __enter__(self) -> None:
        super().__enter__()
        self._was_inference.append(_state.is_inference)
        _state.is_inference = not self._enabled

    def __exit__(self, *exception: object) -> None:
        _state.is_inference = self._was_inference.pop()
        super().__exit__()

    def _caller(self) -> Callable[..., Any]:
        def call_in(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
            with inference_mode(not self._enabled):
                return function(*args, **kwargs)

        return call_in


class set_grad_enabled(_GradMode):
    """Sets the mode at once. As a context manager or decorator, it also restores it."""

    def __init__(self, mode: bool) -> None:
        self._enabled = _checks.flag("set_grad_enabled", "mode", mode)
        self._previous = [is_grad_enabled()]
        _set_grad_enabled(self._enabled)

    def __enter__(self) -> None:
        if not self._previous:
            super().__enter__()

    def __call__(self, function: _Function) -> _Function:
        self.__exit__()
        return super().__call__(function)
