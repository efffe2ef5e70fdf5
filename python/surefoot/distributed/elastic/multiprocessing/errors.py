"""Reporting a rank's errors."""

from collections.abc import Callable
from typing import Any, TypeVar

from surefoot import _checks

__all__ = ["record"]

_Function = TypeVar("_Function", bound=Callable[..., Any])


def record(fn: _Function) -> _Function:
    """Return `fn`. A rank's uncaught exception is reported, with its rank, in any case."""
    if not callable(fn):
        raise _checks.wrong_type("record", "fn", "callable", fn)
    return fn
