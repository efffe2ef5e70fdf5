"""The small value types. The extension imports this module, and finds its constants by name."""

import builtins
import math
import operator
import threading
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, SupportsIndex

from surefoot import errors

# The package that dtypes, sizes and legacy types print with: under an alias, the one imported.
shown_package = "surefoot"


class _Constant:
    """A named value that exists once, so that it compares by identity and pickles by name."""

    __module__ = "surefoot"

    def __init__(self, name: str) -> None:
        self._name = name

    def __repr__(self) -> str:
        return f"{shown_package}.{self._name}"

    def __reduce__(self) -> str:
        return self._name


class dtype(_Constant):
    """The type of a tensor's elements."""

    __module__ = "surefoot"

    def __init__(self, name: str, itemsize: int) -> None:
        super().__init__(name)
        self.itemsize = itemsize
        self.is_floating_point = "float" in name
        self.is_complex = "complex" in name
        self.is_signed = not name.startswith(("bool", "uint"))


class memory_format(_Constant):
    """An order in which a tensor's dimensions can lie in memory."""

    __module__ = "surefoot"


class layout(_Constant):
    """How elements are stored. All tensors are `strided`."""

    __module__ = "surefoot"


bool_ = dtype("bool", 1)
uint8 = dtype("uint8", 1)
int8 = dtype("int8", 1)
int16 = dtype("int16", 2)
uint16 = dtype("uint16", 2)
int32 = dtype("int32", 4)
int64 = dtype("int64", 8)
float16 = dtype("float16", 2)
bfloat16 = dtype("bfloat16", 2)
float32 = dtype("float32", 4)
float64 = dtype("float64", 8)
complex64 = dtype("complex64", 8)
complex128 = dtype("complex128", 16)
DTYPES = {value._name: value for value in list(globals().values()) if isinstance(value, dtype)}

preserve_format = memory_format("preserve_format")
contiguous_format = memory_format("contiguous_format")
channels_last = memory_format("channels_last")
channels_last_3d = memory_format("channels_last_3d")
strided = layout("strided")

_entered = threading.local()


class device:
    """Where a tensor is: "cpu", or "meta" for one with no data.

    Others, such as "mps", can be named and compared but hold no tensor. As a context manager, it
    is the default device of a block.
    """

    __module__ = "surefoot"
    __slots__ = ("_index", "_type")

    def __init__(self, type: "str | device | int", index: int | None = None) -> None:
        from surefoot import _C  # which imports this module

        self._type, number = _C._parse_device(type if index is None else f"{type}:{index!r}")
        self._index = None if number < 0 else number

    @property
    def type(self) -> str:
        """The kind of device, such as "cpu"."""
        return self._type

    @property
    def index(self) -> int | None:
        """Which device of its kind, if the name says."""
        return self._index

    def __enter__(self) -> "device":
        from surefoot import _C, _checks

        outer = _C._default_device()
        with _checks.speaking_as("device"):
            _C._set_default_device(self)
        vars(_entered).setdefault("outer", []).append(outer)
        return self

    def __exit__(self, *exception: object) -> None:
        from surefoot import _C

        _C._set_default_device(_entered.outer.pop())

    def __str__(self) -> str:
        return self._type if self._index is None else f"{self._type}:{self._index}"

    def __repr__(self) -> str:
        index = "" if self._index is None else f", index={self._index}"
        return f"device(type='{self._type}'{index})"

    def __eq__(self, other: object) -> bool:
        return str(self) == str(other) if isinstance(other, device) else NotImplemented

    def __hash__(self) -> int:
        return hash(str(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return device, (str(self),)


class Size(tuple[int, ...]):
    """The shape of a tensor: a tuple of integers."""

    __module__ = "surefoot"
    __slots__ = ()

    def __new__(cls, sizes: Iterable[SupportsIndex] = ()) -> "Size":
        try:
            return super().__new__(cls, map(operator.index, sizes))
        except (TypeError, errors.Error):
            raise errors.TypeError(f"Size: sizes must be integers, got {sizes!r}") from None

    def numel(self) -> int:
        """The number of elements of a tensor with this shape."""
        return math.prod(self)

    if TYPE_CHECKING:  # the extension supplies it, and makes a slice a `Size` too

        def __getitem__(self, key: Any) -> Any: ...

    def __add__(self, other: Any) -> Any:
        return Size((*self, *other)) if isinstance(other, tuple) else NotImplemented

    def __repr__(self) -> str:
        return f"{shown_package}.Size({list(self)})"


# The bits of the fraction, and the bias of the exponent.
_FLOAT_FORMATS = {
    "float8_e4m3fn": (3, 7),
    "float8_e5m2": (2, 15),
    "float16": (10, 15),
    "bfloat16": (7, 127),
    "float32": (23, 127),
    "float64": (52, 1023),
}


class finfo:
    """The limits of a floating-point dtype, or of a complex dtype's parts."""

    __module__ = "surefoot"

    def __init__(self, type: dtype | builtins.type[float] | None = None) -> None:
        from surefoot._C.functions import get_default_dtype

        given = get_default_dtype() if type is None else float64 if type is float else type
        real = float32 if given is complex64 else float64 if given is complex128 else given
        if not isinstance(real, dtype) or real._name not in _FLOAT_FORMATS:
            raise errors.TypeError(f"finfo: type must be a floating-point dtype, got {type!r}")
        fraction_bits, largest_exponent = _FLOAT_FORMATS[real._name]
        self.dtype = real._name
        self.bits = 8 * real.itemsize
        self.eps = math.ldexp(1, -fraction_bits)
        self.max = math.ldexp(2 - self.eps, largest_exponent)
        if real._name.endswith("fn"):  # no infinity: the top exponent holds numbers, and one NaN
            self.max = math.ldexp(2 - 2 * self.eps, largest_exponent + 1)
        self.min = -self.max
        self.tiny = self.smallest_normal = math.ldexp(1, 1 - largest_exponent)
        self.resolution = float(f"1e-{int(fraction_bits * math.log10(2))}")

    def __repr__(self) -> str:
        return f"finfo(min={self.min:g}, max={self.max:g}, eps={self.eps:g}, dtype={self.dtype})"


class iinfo:
    """The limits of an integer dtype."""

    __module__ = "surefoot"

    def __init__(self, type: dtype | builtins.type[int]) -> None:
        given = int64 if type is int else type
        if not isinstance(given, dtype) or "int" not in given._name:
            raise errors.TypeError(f"iinfo: type must be an integer dtype, got {type!r}")
        self.dtype = given._name
        self.bits = 8 * given.itemsize
        self.min = -(1 << (self.bits - 1)) if given.is_signed else 0
        self.max = self.min + (1 << self.bits) - 1

    def __repr__(self) -> str:
        return f"iinfo(min={self.min}, max={self.max}, dtype={self.dtype})"
