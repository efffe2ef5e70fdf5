"""Elementwise ops and casts. `FUNCTIONS` holds those that are made from tables, by name."""

import functools
import numbers
from typing import Any

import numpy as np

import surefoot as sf
from surefoot import Tensor, _checks
from surefoot.compat.jittor._types import NAMES, native_dtype
from surefoot.compat.jittor._var import AnyFunction, Var, attach, method, op, tensor_of

__all__ = ["binary", "cast", "clamp", "masked_fill", "ternary", "type_as", "unary", "where"]

FUNCTIONS: dict[str, AnyFunction] = {}
_UNARY: list[str] = []
_BINARY: list[str] = []


def define(names: str, function: AnyFunction, doc: str) -> AnyFunction:
    made = op(function, names.split()[0])
    made.__doc__ = doc
    FUNCTIONS.update(dict.fromkeys(names.split(), made))
    return attach(made, *names.split())


def _number(x: Tensor) -> Tensor:
    return x.int() if x.dtype is sf.bool else x


def real(x: Tensor) -> Tensor:
    return x if x.is_floating_point() else x.float()


def _round(x: Tensor) -> Tensor:
    """Halves go away from zero, as in C."""
    whole = x.trunc()
    return sf.where((x - whole).abs() == 0.5, whole + x.sign(), x.round())


def _define_unary(names: str, function: AnyFunction, doc: str) -> AnyFunction:
    def apply(x: Tensor) -> Any:
        return function(x)

    _UNARY.extend(names.split())
    return define(names, apply, doc)


for _names in (
    *("abs", "sqrt", "rsqrt", "exp", "expm1", "log", "log2", "sin", "cos", "tan", "sinh", "cosh"),
    *("tanh", "asin arcsin", "acos arccos", "atan arctan", "asinh arcsinh", "acosh arccosh"),
    *("atanh arctanh", "sigmoid", "erf", "erfinv", "floor", "ceil", "sign", "logical_not"),
    *("bitwise_not", "isnan", "isinf", "isfinite", "deg2rad", "rad2deg"),
):
    _plain = _names.split()[0]
    _define_unary(_names, getattr(sf, _plain), f"`surefoot.{_plain}` of each element.")
_define_unary("negative", lambda x: -_number(x), "Each element with the other sign.")
_define_unary("sqr", lambda x: x * x, "The square of each element.")
_define_unary("round", _round, "The nearest whole numbers; halves go away from zero.")
_define_unary("round_int", lambda x: _round(x).int(), "`round`, as int32.")
_define_unary("floor_int", lambda x: x.floor().int(), "`floor`, as int32.")
_define_unary("ceil_int", lambda x: x.ceil().int(), "`ceil`, as int32.")
_define_unary("safe_log", lambda x: x.clamp(1e-30, 1e30).log(), "`log` of at least 1e-30.")
for _name, _target in (("neg", "negative"), ("abs", "abs"), ("invert", "bitwise_not")):
    setattr(Var, f"__{_name}__", FUNCTIONS[_target])


def _counting(function: AnyFunction) -> AnyFunction:
    """Bools count as 0 and 1."""
    return lambda x, y: function(*(_number(v) if isinstance(v, Tensor) else v for v in (x, y)))


def _on_tensors(function: AnyFunction) -> AnyFunction:
    def apply(x: Any, y: Any) -> Any:
        dtype = sf.result_type(x, y)
        return function(*(sf.as_tensor(each, dtype=dtype) for each in (x, y)))

    return apply


def _floor_divide(x: Any, y: Any) -> Tensor:
    return sf.div(
        x, y, rounding_mode="floor" if sf.result_type(x, y).is_floating_point else "trunc"
    )


def _mod(x: Any, y: Any) -> Any:
    return _on_tensors(sf.remainder if sf.result_type(x, y).is_floating_point else sf.fmod)(x, y)


def _define_binary(names: str, operator: str, function: AnyFunction, doc: str = "") -> None:
    def apply(x: Any, y: Any) -> Any:
        if not isinstance(x, Tensor) and not (
            isinstance(x, numbers.Real) and isinstance(y, Tensor)
        ):
            x = tensor_of("", x)
        return function(x, y if isinstance(y, (Tensor, numbers.Real)) else tensor_of("", y))

    made = define(names, apply, doc or f"`{names.split()[0]}` of each broadcast pair.")
    _BINARY.extend(names.split())
    if not operator:
        return
    allowed = (Var, numbers.Real, np.ndarray, np.generic, list, tuple)

    def forward(x: Var, y: Any) -> Any:
        return made(x, y) if isinstance(y, allowed) else NotImplemented

    def reflected(x: Var, y: Any) -> Any:
        return made(y, x) if isinstance(y, allowed) else NotImplemented

    setattr(Var, f"__{operator}__", forward)
    if operator not in ("lt", "le", "gt", "ge", "eq", "ne"):
        setattr(Var, f"__r{operator}__", reflected)
        setattr(Var, f"__i{operator}__", lambda x, y: x.assign(made(x, y)))


_define_binary("add", "add", _counting(sf.add))
_define_binary("subtract sub", "sub", _counting(sf.sub))
_define_binary("multiply mul", "mul", sf.mul)
_define_binary("divide div", "truediv", sf.div)
_define_binary("floor_divide", "floordiv", _floor_divide, "`x // y`; integers truncate, as in C.")
_define_binary("mod", "mod", _mod, "`x % y`; for integers it has the sign of `x`, as in C.")
_define_binary("pow", "pow", sf.pow)
_define_binary("matmul", "matmul", sf.matmul, "The matrix product.")
_define_binary("less", "lt", _on_tensors(sf.lt))
_define_binary("less_equal", "le", _on_tensors(sf.le))
_define_binary("greater", "gt", _on_tensors(sf.gt))
_define_binary("greater_equal", "ge", _on_tensors(sf.ge))
_define_binary("equal", "eq", _on_tensors(sf.eq))
_define_binary("not_equal ne", "ne", _on_tensors(sf.ne))
_define_binary("left_shift", "lshift", sf.bitwise_left_shift)
_define_binary("right_shift", "rshift", sf.bitwise_right_shift)
_define_binary("atan2 arctan2", "", _on_tensors(sf.atan2))
_define_binary("bmm", "", sf.matmul, "The product of batches of matrices.")
_define_binary("outer", "", sf.outer, "The outer product of two vectors.")
for _name in ("and", "or", "xor"):
    _define_binary(f"bitwise_{_name}", _name, getattr(sf, f"bitwise_{_name}"))
for _name in ("maximum", "minimum", "hypot", "logical_and", "logical_or", "logical_xor"):
    _define_binary(_name, "", _on_tensors(getattr(sf, _name)))


def _cast(x: Tensor, op: Any) -> Tensor:
    """`x` converted to the dtype `op`."""
    return x.to(native_dtype("", op))


cast = attach(op(_cast, "cast", wide=True), "cast", "astype")
_CASTS = {name: name for name in NAMES.values()}
_CASTS |= {"float": "float32", "double": "float64", "half": "float16"}  # type: ignore[dict-item]
for _name, _target in (*_CASTS.items(), ("int", "int32"), ("long", "int32")):
    _converter = op(functools.partial(_cast, op=_target), str(_name), wide=True)
    _converter.__doc__ = f"The Var as {_target}."
    attach(_converter)


@attach
def unary(x: Var, op: Any) -> Any:
    """The elementwise op named `op`, such as 'exp'; or a cast, if `op` is a dtype."""
    if isinstance(op, str) and op in _UNARY:
        return FUNCTIONS[op](x)
    with _checks.speaking_as("unary"):
        return cast(x, op)


@attach
def binary(x: Var, y: Var, p: str) -> Any:
    """The op named `p`, such as 'add', of each broadcast pair."""
    return FUNCTIONS[_checks.choice("binary", "p", p, _BINARY)](x, y)


@attach
def to(x: Var, target: Any) -> Any:
    """The Var with a dtype, or with that of another Var; 'cpu' changes nothing."""
    if isinstance(target, str) and target == "cpu":
        return x
    return cast(x, target.dtype if isinstance(target, Var) else target)


@method
def type_as(a: Tensor, b: Tensor) -> Tensor:
    """`a` with the dtype of `b`."""
    return a.type_as(b)


@method
def clamp(x: Tensor, min_v: Any = None, max_v: Any = None) -> Tensor:
    """Each element moved into [min_v, max_v]."""
    x = x if min_v is None else x.clamp(min=min_v)
    return x if max_v is None else x.clamp(max=max_v)


@method
def ternary(cond: Tensor, x: Any, y: Any) -> Tensor:
    """`x` where `cond` is not zero, else `y`."""
    return sf.where(cond.bool(), x, y)


@method
def where(cond: Tensor, x: Any = None, y: Any = None) -> Any:
    """`ternary`; or, of `cond` alone, a list of the coordinates of what is not zero."""
    if x is None and y is None:
        return [each.int() for each in cond.nonzero().unbind(1)]
    return sf.where(cond.bool(), x, y)


@method
def masked_fill(x: Tensor, mask: Any, value: Any) -> Tensor:
    """`value` where `mask` is not zero, else `x`."""
    return sf.where(sf.as_tensor(mask).bool(), value, x)
