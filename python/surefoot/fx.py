"""The one part of symbolic tracing that models mention when they are not being traced."""

from typing import TypeVar

from surefoot import _checks

__all__ = ["wrap"]

_T = TypeVar("_T")


def wrap(fn_or_name: _T) -> _T:
    """Return the function or its name. It would be kept whole in a trace, but nothing is traced."""
    if not (callable(fn_or_name) or isinstance(fn_or_name, str)):
        raise _checks.wrong_type("fx.wrap", "fn_or_name", "a function or its name", fn_or_name)
    return fn_or_name
