"""Expanding one size to one for each dimension. Model libraries import these private names."""

from collections.abc import Callable, Iterable
from typing import Any


def _ntuple(n: int) -> Callable[[Any], tuple[Any, ...]]:
    def expand(value: Any) -> tuple[Any, ...]:
        return tuple(value) if isinstance(value, Iterable) else (value,) * n

    return expand


_single, _pair, _triple, _quadruple = map(_ntuple, (1, 2, 3, 4))
