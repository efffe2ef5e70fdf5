"""A quick way for a call that is like an earlier one, since a training loop makes no other."""

from collections.abc import Callable
from typing import Any, NamedTuple

from surefoot import _types
from surefoot._global._call import Call
from surefoot._global._choice import Choice
from surefoot._global._tensor import GlobalTensor
from surefoot._tensor import Tensor

_MOST_KEPT = 8192
_PLAIN = frozenset((int, bool, str, type(None), type(...), _types.dtype, _types.memory_format))


class Step(NamedTuple):
    """What was decided for a call with one result, whose operands are all positional."""

    choice: Choice
    #: The shape and dtype of the result; None if it is the first operand, changed in place.
    result: tuple[Any, ...] | None
    is_view: bool
    #: Stands for the op on the first part.
    instead: Callable[[Tensor], Tensor] | None


_steps: dict[Any, Step] = {}


class _Unusual(Exception):
    pass


def _kind(value: Any, depth: int = 0) -> Any:
    """What of an argument can bear on a choice, short of changing the result's shape or dtype."""
    kind = type(value)
    if kind in _PLAIN:
        return kind, value
    if kind is float:
        return kind
    is_number = kind is Tensor and not (value.ndim or value.requires_grad or depth)
    if is_number and value.is_floating_point():
        return kind
    if kind is slice:
        return kind, _kind((value.start, value.stop, value.step), depth)
    if kind in (tuple, list, _types.Size) and depth < 2:
        return kind, tuple([_kind(item, depth + 1) for item in value])
    raise _Unusual


def key_of(func: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    """None for a call that is not to be remembered."""
    key: list[Any] = [func]
    try:
        for value in args:
            key.append(value._shard.kind() if isinstance(value, GlobalTensor) else _kind(value))
        for name, value in kwargs.items():
            key += name, _kind(value, 1)
    except _Unusual:
        return None
    return tuple(key)


def remember(call: Call, step: Step) -> None:
    if (key := key_of(call.func, call.args, call.kwargs)) is not None:
        if len(_steps) >= _MOST_KEPT:
            _steps.clear()
        _steps[key] = step


def recall(func: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Step | None:
    return _steps.get(key_of(func, args, kwargs))
