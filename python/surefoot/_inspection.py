"""Small questions about objects."""

from typing import Any

from surefoot import _checks, _storage, _types, errors
from surefoot._C import functions
from surefoot._tensor import Tensor


def is_storage(obj: object) -> bool:
    """Whether `obj` is a tensor's storage."""
    return isinstance(obj, _storage.Storage)


def is_inference(input: Tensor) -> bool:
    """The same as `Tensor.is_inference`."""
    return _checks.instance("is_inference", "input", input, Tensor).is_inference()


def typename(obj: Any) -> str:
    """The legacy type of a tensor, or else the full name of a class, a function or obj's class."""
    if isinstance(obj, Tensor):
        return str(obj.type())
    named = obj if hasattr(obj, "__qualname__") else type(obj)
    module = getattr(named, "__module__", None)
    return f"{module}.{named.__qualname__}".removeprefix("builtins.").removeprefix("None.")


def _shape_as_tensor(input: Tensor) -> Tensor:
    """The tensor's sizes as an int64 vector."""
    shape = _checks.instance("_shape_as_tensor", "input", input, Tensor).shape
    return functions.tensor(shape, dtype=_types.int64, device="cpu")


def _assert_async(input: Tensor, assert_msg: str = "input must be true, got False") -> None:
    """Raise a `RuntimeError`, at once, unless the one element of `input` is true."""
    if not _checks.flag("_assert_async", "input", input):
        raise errors.ValueError(f"_assert_async: {assert_msg}")


def _assert(condition: Any, message: str) -> None:
    """The `assert` statement as a function."""
    if not _checks.flag("_assert", "condition", condition):
        raise AssertionError(message)
