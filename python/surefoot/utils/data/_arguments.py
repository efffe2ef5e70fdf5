"""Checks that the data sets and samplers share."""

from typing import Any

from surefoot import Generator, _checks


def _is_scalar_array(value: Any) -> bool:
    return hasattr(type(value), "ndim") and value.ndim == 0


def has_length(value: Any) -> bool:
    return hasattr(type(value), "__len__") and not _is_scalar_array(value)


def sized(call: str, name: str, value: Any) -> Any:
    if not has_length(value):
        raise _checks.wrong_type(call, name, "something with a length", value)
    return value


def indexable(call: str, name: str, value: Any) -> Any:
    if not hasattr(type(value), "__getitem__"):
        raise _checks.wrong_type(call, name, "indexable", value)
    return value


def iterable(call: str, name: str, value: Any) -> Any:
    kind = type(value)
    is_scalar = hasattr(kind, "__index__") and not hasattr(kind, "__len__")
    is_scalar = is_scalar or _is_scalar_array(value)
    if is_scalar or not (hasattr(kind, "__iter__") or hasattr(kind, "__getitem__")):
        raise _checks.wrong_type(call, name, "iterable", value)
    return value


def generator(call: str, value: Any) -> Generator | None:
    return None if value is None else _checks.instance(call, "generator", value, Generator)
