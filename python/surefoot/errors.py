"""Surefoot's exceptions. Work can go on after any of them.

Each derives from the built-in of its name and from `RuntimeError`, so that handlers written for
PyTorch, which raises `RuntimeError` for most mistakes, keep working.
"""

import builtins

__all__ = [
    "AutogradError",
    "BufferError",
    "Error",
    "IndexError",
    "InternalError",
    "KeyError",
    "LinAlgError",
    "NotImplementedError",
    "OutOfMemoryError",
    "OverflowError",
    "TypeError",
    "ValueError",
    "ZeroDivisionError",
]


class Error(RuntimeError):
    """The base of all that Surefoot raises."""


class ValueError(Error, builtins.ValueError):
    """An argument has a value or shape that is not allowed."""


class LinAlgError(ValueError):
    """A matrix is singular, not positive-definite or not finite, so it cannot be factored."""


class IndexError(Error, builtins.IndexError):
    """An index, a label or a dimension is out of range."""


class KeyError(Error, builtins.KeyError):
    """A name is missing or is not allowed."""


class TypeError(Error, builtins.TypeError):
    """An argument has the wrong type or dtype."""


class OverflowError(Error, builtins.OverflowError):
    """A size or a number does not fit its type."""


class ZeroDivisionError(Error, builtins.ZeroDivisionError):
    """An integer division has a divisor of zero."""


class OutOfMemoryError(Error, MemoryError):
    """A tensor does not fit in memory, or within `surefoot.memory.limit()`."""


class NotImplementedError(Error, builtins.NotImplementedError):
    """Surefoot lacks what the call asks for."""


class BufferError(Error, builtins.BufferError):
    """A tensor's memory cannot be lent through DLPack."""


class AutogradError(Error):
    """A gradient cannot be computed, or an op would make it wrong."""


class InternalError(Error):
    """A bug in Surefoot, never the caller's mistake."""
