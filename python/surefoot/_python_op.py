"""What makes an op that is written in Python behave as one that the extension declares."""

import functools
import math
import numbers
import operator
from collections.abc import Callable, Sequence
from types import NoneType
from typing import Any, ParamSpec, TypeVar, get_args

from surefoot import _C, _checks, _overrides, _types, errors, memory
from surefoot._C import functions
from surefoot._tensor import Tensor

_P = ParamSpec("_P")
_R = TypeVar("_R")

Ints = int | Sequence[int]
Layout = tuple[Sequence[int], _types.dtype]

# PyTorch's documentation, its parser and NumPy disagree on some names.
_SYNONYMS = {
    "A": "input",
    "input": "A",
    "x": "input",
    "b": "B",
    "axis": "dim",
    "keepdims": "keepdim",
}
_NOT_WIDENED = {
    "dropout",
    "embedding",
    "batch_norm",
    "constant_pad_nd",
    "fftshift",
    "ifftshift",
    "matrix_power",
    "multi_dot",
    "norm",
    "vector_norm",
}
_NUMPY_MAX_RANK = 32
# NumPy works in double precision, on a copy, and LAPACK asks for room of its own.
_WORKING_COPIES = 3


def require(condition: object, message: str, kind: type[errors.Error] = errors.ValueError) -> None:
    """Raise unless `condition` holds. Outside an `op`, only a gradient rule can be running."""
    if not condition:
        raise kind(f"backward: {message}")


def require_choice(name: str, value: object, *choices: object) -> None:
    listed = ", ".join(map(repr, choices))
    require(value in choices, f"{name} must be one of {listed}, got {value!r}")


def wrap_dims(dim: Ints, rank: int, name: str = "dim") -> tuple[int, ...]:
    """Return distinct dimensions of a tensor of `rank`, counted from the front."""
    given = (dim,) if isinstance(dim, int) else tuple(dim)
    allowed = f"be in [{-rank}, {rank - 1}]" if rank else "name no dimension of a 0-d tensor"
    for each in given:
        require(-rank <= each < rank, f"{name} must {allowed}, got {each}", errors.IndexError)
    dims = tuple(each % rank for each in given)
    require(len(set(dims)) == len(dims), f"{name} must name each dimension at most once, got {dim}")
    return dims


def _integer(value: Any) -> int:
    if isinstance(value, bool):
        raise TypeError
    result = operator.index(value)
    if not -(2**63) <= result < 2**63:
        raise OverflowError
    return result


def _real(value: Any) -> float:
    is_number = isinstance(value, Tensor) and value.numel() == 1 and not value.is_complex()
    return float(value if is_number else _instance(numbers.Real, value))


def _flag(value: Any) -> bool:
    is_numpy_bool = type(value).__name__ in ("bool", "bool_")
    return bool(value if is_numpy_bool else _instance(numbers.Integral, value))


def _instance(kind: Any, value: Any) -> Any:
    if not isinstance(value, kind):
        raise TypeError
    return value


def _each(convert: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda value: tuple(map(convert, _instance((tuple, list), value)))


# For each annotation that an op may use: its name in a message, and what converts to it.
_KINDS: dict[Any, tuple[str, Callable[[Any], Any]]] = {
    Tensor: ("a tensor", functools.partial(_instance, Tensor)),
    str: ("a string", functools.partial(_instance, str)),
    _types.dtype: ("a dtype", functools.partial(_instance, _types.dtype)),
    _types.device: ("a device", functools.partial(_instance, _types.device)),
    NoneType: ("None", functools.partial(_instance, NoneType)),
    bool: ("a bool", _flag),
    int: ("an integer", _integer),
    float: ("a real number", _real),
    Sequence[int]: ("a sequence of integers", _each(_integer)),
    Sequence[Tensor]: ("a sequence of tensors", _each(functools.partial(_instance, Tensor))),
}


def _converted(name: str, value: Any, annotation: Any) -> Any:
    members = (annotation,) if annotation in _KINDS else get_args(annotation)
    for member in members:
        try:
            return _KINDS[member][1](value)
        except TypeError:
            continue
        except OverflowError:
            raise errors.OverflowError(f"{name} must fit in 64 bits") from None
    allowed = " or ".join(_KINDS[member][0] for member in members)
    raise errors.TypeError(f"{name} must be {allowed}, got {type(value).__name__}")


def _bound(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """Return the arguments by name, each converted to the type that it is annotated with."""
    code = function.__code__
    positional = code.co_varnames[: code.co_argcount]
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    if len(args) > len(positional):
        raise errors.TypeError(
            f"takes at most {len(positional)} positional arguments, got {len(args)}"
        )
    given = dict(zip(positional, args, strict=False))
    for keyword, value in kwargs.items():
        name = keyword if keyword in names else _SYNONYMS.get(keyword)
        if name not in names:
            raise errors.TypeError(f"got an unexpected keyword argument {keyword!r}")
        if name in given:
            raise errors.TypeError(f"got multiple values for {keyword!r}")
        given[name] = value
    required = positional[: len(positional) - len(function.__defaults__ or ())]
    for name in names:
        is_required = name in required or (
            name not in positional and name not in (function.__kwdefaults__ or ())
        )
        if is_required and name not in given:
            raise errors.TypeError(f"missing the argument {name!r}")
    kinds = function.__annotations__
    return {name: _converted(name, value, kinds[name]) for name, value in given.items()}


def _in_full_precision(function: Callable[..., Any], given: dict[str, Any]) -> Any:
    """Under autocast, decompositions and transforms run in float32, as do the products in them."""
    for name, value in given.items():
        if isinstance(value, Tensor) and value.dtype in (_types.float16, _types.bfloat16):
            given[name] = value.float()
    dtype = _C._autocast_dtype()
    _C._set_autocast(False, dtype)
    try:
        return function(**given)
    finally:
        _C._set_autocast(True, dtype)


def op(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """Check the arguments against their annotations, write the result to `out` if there is one,
    and put the function's name on any error from the ops that it is composed of."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if _C._overrides_apply() and _overrides.intercepts((*args, *kwargs.values())):
            return _overrides.dispatch(call, args, kwargs)
        with _checks.speaking_as(function.__name__):
            given = _bound(function, args, kwargs)
            out = given.pop("out", None)
            result: Any
            if _C._is_autocast_enabled() and function.__name__ not in _NOT_WIDENED:
                result = _in_full_precision(function, given)
            else:
                result = function(**given)  # type: ignore[call-arg]
            if out is None:
                return result
            if isinstance(out, Tensor):
                _C._write_out([out], [result])
                return out
            _C._write_out(out, result)
            return type(result)(*out)

    return call


def require_room(*layouts: Layout) -> None:
    """Refuse work on arrays like these if NumPy, which has no limit, would go beyond ours."""
    needed = _WORKING_COPIES * sum(
        math.prod(shape) * (16 if dtype.is_complex else 8) for shape, dtype in layouts
    )
    require(
        needed <= memory.limit(),
        f"the work must fit in the memory limit of {memory.limit()} bytes, got about {needed}",
        errors.OutOfMemoryError,
    )


def compute(
    kernel: str, inputs: Sequence[Tensor], results: Sequence[Layout], *options: Any
) -> tuple[Tensor, ...]:
    """Call the function of that name in `_numpy_kernels`, whose results are as described."""
    device = inputs[0].device
    if inputs[0].is_meta or all(0 in shape for shape, _ in results):
        return tuple(functions.zeros(shape, dtype=dtype, device=device) for shape, dtype in results)
    layouts = [*((tensor.shape, tensor.dtype) for tensor in inputs), *results]
    rank = max(len(shape) for shape, _ in layouts)
    require(
        rank <= _NUMPY_MAX_RANK,
        f"tensors must have at most {_NUMPY_MAX_RANK} dimensions, got {rank}",
    )
    require_room(*layouts)

    from surefoot import _numpy_kernels

    return _numpy_kernels.run(kernel, inputs, [dtype for _, dtype in results], options)
