"""Intercepting ops: for one's own functions that honour `__torch_function__`, and for a block."""

import functools
from collections.abc import Callable, Iterable, Iterator, ValuesView
from typing import Any, ParamSpec, TypeVar

from surefoot import _C, _checks, _overrides, errors
from surefoot._tensor import Tensor

__all__ = [
    "TorchFunctionMode",
    "handle_torch_function",
    "has_torch_function",
    "has_torch_function_unary",
    "has_torch_function_variadic",
    "is_tensor_like",
    "is_tensor_method_or_property",
    "wrap_torch_function",
]

_P = ParamSpec("_P")
_R = TypeVar("_R")
_Mode = TypeVar("_Mode", bound="TorchFunctionMode")


def _values(call: str, relevant_args: Iterable[Any]) -> tuple[Any, ...]:
    if not isinstance(relevant_args, (tuple, list, Iterator, ValuesView)):
        raise _checks.wrong_type(call, "relevant_args", "a tuple or a list", relevant_args)
    return tuple(relevant_args)


def has_torch_function(relevant_args: Iterable[Any]) -> bool:
    """Whether one of the values overrides ops, or a `TorchFunctionMode` is on."""
    values = _values("has_torch_function", relevant_args)
    return _C._overrides_enabled() and _overrides.intercepts(values)


def has_torch_function_unary(obj: object) -> bool:
    """`has_torch_function` of one value."""
    return has_torch_function((obj,))


def has_torch_function_variadic(*args: object) -> bool:
    """`has_torch_function` of the arguments."""
    return has_torch_function(args)


def handle_torch_function(
    public_api: Callable[..., Any], relevant_args: Iterable[Any], *args: Any, **kwargs: Any
) -> Any:
    """Offer the call `public_api(*args, **kwargs)` to the modes, then to `relevant_args`."""
    call = "handle_torch_function"
    if not callable(public_api):
        raise _checks.wrong_type(call, "public_api", "a function", public_api)
    values = _values(call, relevant_args)
    if not _overrides.intercepts(values):
        raise errors.TypeError(f"{call}: one of relevant_args must have a __torch_function__")
    return _overrides.dispatch(public_api, args, kwargs, values)


def wrap_torch_function(
    dispatcher: Callable[..., Iterable[Any]],
) -> Callable[[Callable[_P, _R]], Callable[_P, _R]]:
    """A decorator that lets a function be overridden by the arguments that `dispatcher` returns."""
    if not callable(dispatcher):
        raise _checks.wrong_type("wrap_torch_function", "dispatcher", "a function", dispatcher)

    def decorate(function: Callable[_P, _R]) -> Callable[_P, _R]:
        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            values = _values("wrap_torch_function", dispatcher(*args, **kwargs))
            if has_torch_function(values):
                return _overrides.dispatch(call, args, kwargs, values)
            return function(*args, **kwargs)

        return call

    return decorate


def is_tensor_like(inp: object) -> bool:
    """Whether it is a tensor, or of another class that has a `__torch_function__`."""
    return hasattr(type(inp), "__torch_function__")


def is_tensor_method_or_property(func: Callable[..., Any]) -> bool:
    """Whether the function that a `__torch_function__` was given is a member of `Tensor`."""
    name = getattr(func, "__name__", "")
    return name == "__get__" or getattr(Tensor, name, None) is func is not None


class TorchFunctionMode:
    """Inside it, each op that this thread calls goes to its `__torch_function__`, factories too.

    The mode is off while that runs, so calling `func` there reaches the next mode, or the op.
    """

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: tuple[type, ...],
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        raise errors.NotImplementedError(
            f"{type(self).__name__}: a mode must define __torch_function__"
        )

    def __enter__(self: _Mode) -> _Mode:
        _overrides.push_mode(self)
        return self

    def __exit__(self, *exception: object) -> None:
        _overrides.pop_mode()
