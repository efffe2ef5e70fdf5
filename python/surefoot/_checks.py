"""Argument checks for the Python layer, worded like those of the core."""

import contextlib
import math
import operator
import os
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

from surefoot import errors

_T = TypeVar("_T")


@contextlib.contextmanager
def speaking_as(call: str) -> Iterator[None]:
    """Make the errors of the ops within name the call that the user wrote."""
    try:
        yield
    except errors.Error as error:
        error.args = (f"{call}: {str(error).partition(': ')[2] or error}",)
        raise


def wrong_type(call: str, name: str, allowed: str, value: object) -> Exception:
    """Return the error for an argument that should have been `allowed`."""
    return errors.TypeError(f"{call}: {name} must be {allowed}, got {type(value).__name__}")


def instance(call: str, name: str, value: object, kind: type[_T]) -> _T:
    """Return `value`, which must be a `kind`."""
    if not isinstance(value, kind):
        raise wrong_type(call, name, f"a {kind.__name__}", value)
    return value


def flag(call: str, name: str, value: Any) -> bool:
    """Return the truth of `value`, which must not be an array that has no one truth."""
    if hasattr(value, "shape") and (
        math.prod(value.shape) != 1 or getattr(value, "is_meta", False)
    ):
        raise wrong_type(call, name, "a bool", value)
    return bool(value)


def integer(call: str, name: str, value: Any, minimum: int | None = None) -> int:
    """Return `value` as an int of at least `minimum`."""
    try:
        result = operator.index(value)
    except (TypeError, errors.Error):
        raise wrong_type(call, name, "an int", value) from None
    if minimum is not None and result < minimum:
        raise errors.ValueError(f"{call}: {name} must be at least {minimum}, got {result}")
    return result


def position(call: str, name: str, value: Any, length: int) -> int:
    """Return the place in a sequence that `value` names, counting from the end if negative."""
    index = integer(call, name, value)
    if not -length <= index < length:
        raise errors.IndexError(f"{call}: {name} must be in [{-length}, {length}), got {index}")
    return index % length


def number(call: str, name: str, value: Any, low: float = 0, high: float = math.inf) -> float:
    """Return `value`, a number or a one-element tensor, as a finite float in [low, high]."""
    if type(value) is float:
        result = value
    elif hasattr(value, "__float__") and math.prod(getattr(value, "shape", ())) == 1:
        try:
            with speaking_as(call):
                result = float(value)
        except OverflowError:
            raise errors.OverflowError(f"{call}: {name} must fit in a float64") from None
    else:
        raise wrong_type(call, name, "a number", value)
    if not (low <= result <= high and math.isfinite(result)):
        allowed = "finite" if low == -math.inf else f"finite and at least {low}"
        allowed = allowed if high == math.inf else f"in [{low}, {high}]"
        raise errors.ValueError(f"{call}: {name} must be {allowed}, got {result}")
    return result


def sizes(call: str, name: str, value: Any, count: int, minimum: int) -> tuple[int, ...]:
    """Return `count` ints of at least `minimum`, from one that serves for all or from one each."""
    items = tuple(value) if isinstance(value, (tuple, list)) else (value,)
    if len(items) not in (1, count):
        raise errors.ValueError(f"{call}: {name} must be an int or {count} ints, got {value}")
    result = tuple(integer(call, name, item) for item in items)
    if min(result) < minimum:
        raise errors.ValueError(
            f"{call}: {name} must be at least {minimum} in each dimension, got {value}"
        )
    return result * (count // len(result))


def path(call: str, name: str, value: object) -> str:
    """Return `value`, a string or a path object, as a string."""
    if not isinstance(value, (str, os.PathLike)):
        raise wrong_type(call, name, "a path", value)
    return os.fsdecode(value)


def choice(call: str, name: str, value: _T, allowed: Iterable[object]) -> _T:
    """Return `value`, which must be one of `allowed`."""
    options = list(allowed)
    if hasattr(value, "shape") or value not in options:
        listed = ", ".join(map(repr, options))
        raise errors.ValueError(f"{call}: {name} must be one of {listed}, got {value!r}")
    return value
