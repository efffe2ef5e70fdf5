"""Hints for a tracing compiler. Surefoot fuses ops as they are called, so none has any effect."""

from collections.abc import Callable
from typing import Any, TypeVar

from surefoot import _checks

__all__ = [
    "allow_in_graph",
    "assume_constant_result",
    "cudagraph_mark_step_begin",
    "disable",
    "is_compiling",
    "is_dynamo_compiling",
    "is_exporting",
    "reset",
]

_T = TypeVar("_T")


def disable(
    fn: Callable[..., Any] | None = None, recursive: bool = True, *, reason: str | None = None
) -> Any:
    """A decorator, with or without arguments, that gives `fn` itself: nothing is ever traced."""
    if fn is not None and not callable(fn):
        raise _checks.wrong_type("compiler.disable", "fn", "callable", fn)
    return disable if fn is None else fn


def allow_in_graph(fn: _T) -> _T:
    """Return `fn` itself."""
    return fn


def assume_constant_result(fn: _T) -> _T:
    """Return `fn` itself."""
    return fn


def is_compiling() -> bool:
    """Whether the caller is being traced, which it never is."""
    return False


def is_dynamo_compiling() -> bool:
    """The same as `is_compiling`."""
    return False


def is_exporting() -> bool:
    """Whether the caller is being exported, which it never is."""
    return False


def reset() -> None:
    """Forget the traced graphs, of which there are none."""


def cudagraph_mark_step_begin() -> None:
    """Mark the start of a step for CUDA graphs, of which there are none."""
