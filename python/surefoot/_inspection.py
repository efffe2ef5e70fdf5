"""Small questions about objects."""

from typing import Any

from surefoot import _checks, _storage
from surefoot._tensor import Tensor


def is_storage(obj: object) -> bool:
    """Whether `obj` is a tensor's storage."""
    return isinstance(obj, _storage.Storage)


def typename(obj: Any) -> str:
    """The legacy type of a tensor, or else the full name of a class, a function or obj's class."""
    if isinstance(obj, Tensor):
        return str(obj.type())
    named = obj if hasattr(obj, "__qualname__") else type(obj)
    module = getattr(named, "__module__", None)
    return f"{module}.{named.__qualname__}".removeprefix("builtins.").removeprefix("None.")


def _assert(condition: Any, message: str) -> None:
    """The `assert` statement as a function."""
    if not _checks.flag("_assert", "condition", condition):
        raise AssertionError(message)
