"""Turning the recording of history on and off. The mode belongs to the thread."""

import functools
import inspect
from collections.abc import Callable, Generator
from typing import Any, TypeVar, cast

from surefoot import _checks
from surefoot._C import _set_grad_enabled
from surefoot._C.functions import is_grad_enabled

__all__ = ["enable_grad", "inference_mode", "no_grad", "set_grad_enabled"]

_Function = TypeVar("_Function", bound=Callable[..., Any])


def _call_in(mode: bool, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    previous = is_grad_enabled()
    _set_grad_enabled(mode)
    try:
        return function(*args, **kwargs)
    finally:
        _set_grad_enabled(previous)


def _iterate_in(mode: bool, steps: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
    """Drive a generator so that the mode holds inside it but not between its yields."""
    try:
        value = _call_in(mode, steps.send, None)
        while True:
            try:
                sent = yield value
            except GeneratorExit:
                _call_in(mode, steps.close)
                raise
            except BaseException as error:
                value = _call_in(mode, steps.throw, error)
            else:
                value = _call_in(mode, steps.send, sent)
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

    def __call__(self, function: _Function) -> _Function:
        mode = self._enabled

        def call(*args: Any, **kwargs: Any) -> Any:
            return _call_in(mode, function, *args, **kwargs)

        def iterate(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            return (yield from _iterate_in(mode, function(*args, **kwargs)))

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
