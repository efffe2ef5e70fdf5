"""The checks that the layers over sequences share."""

from typing import Any

from surefoot import Tensor, _checks, errors

_MOST_LAYERS = 10_000


def layer_count(call: str, name: str, value: Any, minimum: int) -> int:
    """Return the depth of a stack. The limit refuses a mistake before it has eaten the memory."""
    count = _checks.integer(call, name, value, minimum)
    if count > _MOST_LAYERS:
        raise errors.ValueError(f"{call}: {name} must be at most {_MOST_LAYERS}, got {count}")
    return count


def shaped(call: str, name: str, value: Any, *shapes: tuple[int | str, ...]) -> Tensor:
    """Return `value`, a tensor with one of `shapes`, in which a word stands for any size."""
    tensor = _checks.instance(call, name, value, Tensor)
    given = tuple(tensor.shape)
    for shape in shapes:
        if len(shape) == len(given) and all(
            isinstance(size, str) or size == actual
            for size, actual in zip(shape, given, strict=True)
        ):
            return tensor
    allowed = " or ".join(map(str, shapes)).replace("'", "")
    raise errors.ValueError(f"{call}: {name} must have shape {allowed}, got {given}")
