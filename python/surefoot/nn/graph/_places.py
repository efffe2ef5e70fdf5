"""Places that hold a value: an item of a dict or a list, or an attribute."""

import enum
from typing import Any, NamedTuple

from surefoot import _types
from surefoot._tensor import Tensor


class Absent(enum.Enum):
    ABSENT = 0


#: What a place holds that does not exist.
ABSENT = Absent.ABSENT
_DEEPEST = 8


class Place(NamedTuple):
    owner: Any
    # Of a list, also a slice.
    key: Any

    def identity(self) -> tuple[int, Any]:
        return id(self.owner), id(self.key) if isinstance(self.key, (Tensor, slice)) else self.key

    def get(self) -> Any:
        owner, key = self
        if isinstance(owner, dict):
            return dict.get(owner, key, ABSENT)
        try:
            return owner[key] if isinstance(owner, list) else getattr(owner, key)
        except (AttributeError, IndexError, ValueError):  # the last is an empty cell's
            return ABSENT

    def put(self, value: Any) -> None:
        owner, key = self
        if isinstance(owner, (dict, list)):
            if value is not ABSENT:
                owner[key] = value
            elif key in owner:
                del owner[key]
        elif value is not ABSENT:
            setattr(owner, key, value)
        elif self.get() is not ABSENT:
            delattr(owner, key)


def is_constant(value: Any) -> bool:
    return value is None or type(value) in (Absent, bool, int, float, str)


def state_in(value: Any, depth: int = 0) -> list[Tensor] | None:
    """The tensors of a value that can pass from one call to the next, or None for any other.

    That is a constant, a tensor that is no parameter, or tuples, lists and dicts of those.
    """
    if is_constant(value):
        return []
    if type(value) is Tensor:
        return None if value.is_meta or (value.requires_grad and value.is_leaf) else [value]
    is_container = type(value) in (list, tuple, dict, _types.Size) or hasattr(type(value), "_make")
    if not is_container or depth == _DEEPEST:
        return None
    tensors = []
    for item in value.values() if type(value) is dict else value:
        if (found := state_in(item, depth + 1)) is None:
            return None
        tensors += found
    return tensors


def can_be_input(value: Any) -> bool:
    """Whether it is such a value, and no gradient would flow on through it."""
    tensors = state_in(value)
    return tensors is not None and not any(tensor.requires_grad for tensor in tensors)


def has_tensor(value: Any, depth: int = 0) -> bool:
    if isinstance(value, (dict, list, tuple)) and depth < _DEEPEST:
        items = value.values() if isinstance(value, dict) else value
        return any(has_tensor(item, depth + 1) for item in items)
    return isinstance(value, Tensor)
