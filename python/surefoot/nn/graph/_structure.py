"""Taking nested arguments and results apart into tensors, and putting them together again."""

import dataclasses
import enum
import sys
import types
from collections import UserDict, defaultdict
from collections.abc import Iterator
from typing import Any

from surefoot import _types, errors
from surefoot._tensor import Tensor

# None for a tensor, (type, value) for a constant, and (type, keys, children) for a container.
Structure = tuple[Any, ...] | None

_CONSTANTS = (
    *(type(None), int, float, complex, str, bytes, enum.Enum, _types.dtype, _types.device),
    *(range, types.EllipsisType),
)
_DEEPEST = 64


@dataclasses.dataclass
class _DefaultDict:
    factory: Any

    def __call__(self, entries: dict[Any, Any]) -> Any:
        return defaultdict(self.factory, entries)


def _slice(parts: list[Any]) -> slice:
    return slice(*parts)


def flatten(value: Any, tensors: list[Tensor], what: str, depth: int = 0) -> Structure:
    """Append the tensors in `value`, and return all else about it."""
    if isinstance(value, Tensor):
        tensors.append(value)
        return None
    kind: Any = type(value)
    if isinstance(value, _CONSTANTS):
        # The text tells -0.0 from 0.0, and makes NaN equal itself.
        return (float, repr(value)) if kind is float else (kind, value)
    if depth == _DEEPEST:
        raise errors.ValueError(f"Graph: {what} must be nested at most {_DEEPEST} deep")
    keys: tuple[Any, ...] | None = None
    items: Any
    if kind is list or isinstance(value, tuple):
        items = value
    elif dataclasses.is_dataclass(kind):
        keys = tuple(field.name for field in dataclasses.fields(value))
        items = [getattr(value, key) for key in keys]
    elif isinstance(value, (dict, UserDict, types.SimpleNamespace)):
        entries = vars(value) if isinstance(value, types.SimpleNamespace) else value
        keys, items = tuple(entries), entries.values()
        if kind is defaultdict:
            kind = _DefaultDict(value.default_factory)  # type: ignore[union-attr]
    elif kind is slice:
        kind, items = _slice, (value.start, value.stop, value.step)
    elif kind.__module__ == "numpy" and issubclass(kind, sys.modules["numpy"].generic):
        return flatten(value.item(), tensors, what, depth + 1)
    else:
        raise errors.TypeError(
            f"Graph: {what} must be tensors, numbers, strings or None, or tuples, lists, dicts or "
            f"dataclasses of them, got {kind.__name__}"
        )
    return kind, keys, tuple([flatten(item, tensors, what, depth + 1) for item in items])


def unflatten(structure: Structure, tensors: Iterator[Tensor]) -> Any:
    if structure is None:
        return next(tensors)
    if len(structure) == 2:
        kind, value = structure
        return float(value) if kind is float else value
    kind, keys, children = structure
    items = [unflatten(child, tensors) for child in children]
    if keys is None:
        return kind._make(items) if hasattr(kind, "_make") else kind(items)
    entries = dict(zip(keys, items, strict=True))
    if not (isinstance(kind, type) and dataclasses.is_dataclass(kind)):
        is_namespace = isinstance(kind, type) and issubclass(kind, types.SimpleNamespace)
        return kind(**entries) if is_namespace else kind(entries)
    late = {
        field.name: entries.pop(field.name) for field in dataclasses.fields(kind) if not field.init
    }
    result = kind(**entries)
    for name, item in late.items():
        object.__setattr__(result, name, item)
    return result


def in_plain_form(call: str, structure: Structure) -> Any:
    """Return it as JSON holds it. Named tuples become tuples, and dataclasses dicts."""
    if structure is None:
        return None
    if len(structure) == 2:
        kind, value = structure
        if issubclass(kind, float) and kind is not float:
            kind, value = float, repr(float(value))
        if kind not in (type(None), bool, int, float, str):
            raise errors.TypeError(
                f"{call}: a constant must be None, a bool, an int, a float or a str, got {value!r}"
            )
        return ["float" if kind is float else "constant", value]
    kind, keys, children = structure
    if kind is _slice:
        raise errors.TypeError(f"{call}: the arguments and results must not hold a slice")
    items = [in_plain_form(call, child) for child in children]
    if keys is None:
        return ["list" if kind is list else "tuple", items]
    if not all(type(key) in (str, int) for key in keys):
        raise errors.TypeError(f"{call}: the keys of a dict must be str or int, got {list(keys)}")
    return ["dict", list(keys), items]


def from_plain_form(form: Any, depth: int = 0) -> Structure:
    """The inverse of `in_plain_form`. Raises a `ValueError` for anything else."""
    match form:
        case None:
            return None
        case ["constant", None | int() | str() as value]:
            return type(value), value
        case ["float", str() as value]:
            return float, repr(float(value))
        case ["list" | "tuple" as kind, list() as items] if depth < _DEEPEST:
            children = tuple(from_plain_form(item, depth + 1) for item in items)
            return (list if kind == "list" else tuple), None, children
        case ["dict", list() as keys, list() as items] if depth < _DEEPEST:
            if len(keys) == len(items) and all(type(key) in (str, int) for key in keys):
                return dict, tuple(keys), tuple(from_plain_form(item, depth + 1) for item in items)
    raise ValueError("no structure")


def count_tensors(structure: Structure) -> int:
    if structure is None:
        return 1
    return 0 if len(structure) == 2 else sum(map(count_tensors, structure[2]))
