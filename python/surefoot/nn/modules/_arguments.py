"""Checks of a layer's arguments. Most return the value as given, which is what `repr` shows."""

import math
from collections.abc import Iterable
from typing import Any, TypeVar

from surefoot import Tensor, _checks, errors

_T = TypeVar("_T")
Sizes = int | tuple[int, ...] | list[int]


class Check:
    """Raises in the name of one layer's class."""

    def __init__(self, layer: object) -> None:
        self.call = type(layer).__name__

    def flag(self, name: str, value: _T) -> _T:
        _checks.flag(self.call, name, value)
        return value

    def integer(self, name: str, value: Any, minimum: int | None = None) -> int:
        return _checks.integer(self.call, name, value, minimum)

    def number(self, name: str, value: _T, low: float = 0, high: float = math.inf) -> _T:
        """A finite number in [low, high]."""
        _checks.number(self.call, name, value, low, high)
        return value

    def real(self, name: str, value: _T) -> _T:
        """Any real number, infinite ones too."""
        if isinstance(value, complex) or not (
            hasattr(value, "__float__") and math.prod(getattr(value, "shape", ())) == 1
        ):
            raise _checks.wrong_type(self.call, name, "a number", value)
        return value

    def ordered(self, names: tuple[str, str], low: Any, high: Any) -> None:
        with _checks.speaking_as(self.call):
            first, second = float(self.real(names[0], low)), float(self.real(names[1], high))
        if not first <= second:
            raise errors.ValueError(
                f"{self.call}: {names[0]} must be at most {names[1]} ({high}), got {low}"
            )

    def sizes(self, name: str, value: _T, count: int, minimum: int) -> _T:
        _checks.sizes(self.call, name, value, count, minimum)
        return value

    def shape(self, name: str, value: Any, minimum: int | None = 0) -> tuple[int, ...]:
        """One int, or any number of them."""
        is_many = isinstance(value, Iterable) and getattr(value, "ndim", 1) == 1
        if is_many and hasattr(value, "__len__") and len(value) > 64:
            raise errors.ValueError(
                f"{self.call}: {name} must have at most 64 entries, got {len(value)}"
            )
        return tuple(self.integer(name, size, minimum) for size in (value if is_many else [value]))

    def choice(self, name: str, value: _T, *allowed: object) -> _T:
        return _checks.choice(self.call, name, value, allowed)

    def tensor(self, name: str, value: object) -> Tensor:
        return _checks.instance(self.call, name, value, Tensor)

    def rank(self, input: object, *allowed: int) -> Tensor:
        tensor = self.tensor("input", input)
        if tensor.dim() not in allowed:
            raise errors.ValueError(
                f"{self.call}: input must have {' or '.join(map(str, allowed))} dimensions, "
                f"got shape {tuple(tensor.shape)}"
            )
        return tensor

    def function(self, name: str, value: _T) -> _T:
        """A callable, or None."""
        if value is not None and not callable(value):
            raise _checks.wrong_type(self.call, name, "callable", value)
        return value
