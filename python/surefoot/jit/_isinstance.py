"""Checking a value against an annotation."""

import types
import typing
from typing import Any


def _has_type(value: Any, kind: Any) -> bool:
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if isinstance(kind, tuple) or origin in (typing.Union, types.UnionType):
        return any(_has_type(value, each) for each in parts or kind)
    if kind is Any:
        return True
    if not isinstance(value, origin or kind):
        return False
    if not parts:
        return True
    if isinstance(value, dict):
        return all(_has_type(k, parts[0]) and _has_type(v, parts[1]) for k, v in value.items())
    if origin is tuple and parts[-1] is not Ellipsis:
        return len(value) == len(parts) and all(map(_has_type, value, parts))
    return all(_has_type(item, parts[0]) for item in value)
