"""Jittor's dtypes and shapes, and the error for a name that this layer lacks."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

import surefoot as sf
from surefoot import _checks, _types, errors

SYNONYMS = {"float": "float32", "double": "float64", "half": "float16", "int": "int32"}


class NanoString(str):
    """A dtype. It equals its name, and calling it converts to it."""

    __slots__ = ()

    def __call__(self, x: Any) -> Any:
        from surefoot.compat.jittor._var import Var, array

        return array(x, self) if not isinstance(x, Var) else x.cast(self)

    def __repr__(self) -> str:
        return str(self)

    def is_float(self) -> bool:
        """Whether it is a floating-point dtype."""
        return "float" in self

    is_floating_point = is_float

    def is_int(self) -> bool:
        """Whether it is an integer dtype or bool."""
        return "int" in self or self.is_bool()

    def is_bool(self) -> bool:
        """Whether it is bool."""
        return self == "bool"


NAMES = {dtype: NanoString(name) for name, dtype in _types.DTYPES.items() if not dtype.is_complex}


def native_dtype(call: str, dtype: Any) -> sf.dtype:
    """Return the dtype that a name, a NumPy dtype or a Python type stands for."""
    if isinstance(dtype, sf.dtype):
        dtype = dtype._name
    name = str(dtype) if isinstance(dtype, (str, np.dtype)) else getattr(dtype, "__name__", None)
    if name is None:
        raise _checks.wrong_type(call, "dtype", "a dtype or its name", dtype)
    name = SYNONYMS.get(name, name.rstrip("_"))
    return _types.DTYPES[_checks.choice(call, "dtype", name, NAMES.values())]


class NanoVector(tuple[int, ...]):
    """A shape. It equals, and adds to, both lists and tuples."""

    __slots__ = ()
    __hash__ = tuple.__hash__

    def __eq__(self, other: object) -> bool:
        return isinstance(other, (list, tuple)) and tuple(self) == tuple(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __add__(self, other: Sequence[Any]) -> "NanoVector":
        return NanoVector((*self, *other))

    def __radd__(self, other: Sequence[int]) -> "NanoVector":
        return NanoVector((*other, *self))

    def __getitem__(self, key: Any) -> Any:
        found = super().__getitem__(key)
        return NanoVector(found) if isinstance(key, slice) else found

    def __repr__(self) -> str:
        return "[" + "".join(f"{size}," for size in self) + "]"

    def numel(self) -> int:
        """The product of the sizes."""
        return math.prod(self)


def sizes_in(arguments: Sequence[Any]) -> Any:
    """Return the sizes of `f(2, 3)` or of `f([2, 3])`."""
    is_packed = len(arguments) == 1 and isinstance(arguments[0], (list, tuple, range))
    return tuple(arguments[0] if is_packed else arguments)


def lacking(owner: str) -> Callable[[str], NoReturn]:
    """Return a module's `__getattr__`."""

    def absent(name: str) -> NoReturn:
        raise AttributeError(f"Surefoot lacks {owner}.{name}")

    return absent


def unsupported(call: str, name: str, allowed: object, value: object) -> Exception:
    """Return the error for a value that Jittor takes and this layer does not."""
    return errors.NotImplementedError(
        f"{call}: {name} must be {allowed} in Surefoot, got {value!r}"
    )
