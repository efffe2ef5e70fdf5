"""Initial values: `name(shape, dtype, ...)` makes a Var, and `name_(var, ...)` refills one."""

import math
from typing import Any

import surefoot as sf
from surefoot import _checks, errors
from surefoot.compat.jittor._types import lacking, native_dtype, sizes_in
from surefoot.compat.jittor._var import AnyFunction, Var, op
from surefoot.nn.init import calculate_gain

__all__ = ["calculate_gain"]
__getattr__ = lacking("jittor.init")


def _maker(function: AnyFunction) -> AnyFunction:
    __all__.append(function.__name__)
    return op(function, wide=True)


def _blank(shape: Any, dtype: Any) -> sf.Tensor:
    return sf.empty(sizes_in([shape]), dtype=native_dtype("", dtype))


def _fan(shape: Any, mode: str) -> int:
    if len(sizes_in([shape])) < 2:
        raise errors.ValueError(f": shape must have at least 2 dimensions, got {shape}")
    is_in = _checks.choice("", "mode", mode, ["fan_in", "fan_out"]) == "fan_in"
    return max(int(shape[is_in] * math.prod(shape[2:])), 1)


def _within(shape: Any, dtype: Any, bound: float) -> Any:
    return _blank(shape, dtype).uniform_(-bound, bound)


@_maker
def constant(shape: Any, dtype: Any = "float32", value: Any = 0.0) -> Any:
    """`value` everywhere."""
    return _blank(shape, dtype).copy_(value)


@_maker
def zero(shape: Any, dtype: Any = "float32") -> Any:
    """Zeros."""
    return _blank(shape, dtype).zero_()


@_maker
def one(shape: Any, dtype: Any = "float32") -> Any:
    """Ones."""
    return _blank(shape, dtype).fill_(1)


@_maker
def eye(shape: Any, dtype: Any = "float32") -> Any:
    """An identity matrix."""
    return sf.nn.init.eye_(_blank(_checks.sizes("", "shape", shape, 2, 0), dtype))


@_maker
def uniform(shape: Any, dtype: Any = "float32", low: float = 0, high: float = 1) -> Any:
    """Uniform numbers between `low` and `high`."""
    return _blank(shape, dtype).uniform_(low, high)


@_maker
def gauss(shape: Any, dtype: Any = "float32", mean: float = 0.0, std: float = 1.0) -> Any:
    """Normal numbers."""
    return _blank(shape, dtype).normal_(mean, std)


@_maker
def invariant_uniform(shape: Any, dtype: Any = "float32", mode: str = "fan_in") -> Any:
    """Uniform numbers within 1 / sqrt(fan) of zero."""
    return _within(shape, dtype, _fan(shape, mode) ** -0.5)


@_maker
def relu_invariant_gauss(shape: Any, dtype: Any = "float32", mode: str = "fan_in") -> Any:
    """Normal numbers with a variance of 2 / fan."""
    return _blank(shape, dtype).normal_(0, math.sqrt(2 / _fan(shape, mode)))


@_maker
def xavier_uniform(shape: Any, dtype: Any = "float32", gain: float = 1.0) -> Any:
    """Uniform numbers with Glorot's variance."""
    return sf.nn.init.xavier_uniform_(_blank(shape, dtype), gain)


@_maker
def xavier_gauss(shape: Any, dtype: Any = "float32", gain: float = 1.0) -> Any:
    """Normal numbers with Glorot's variance."""
    return sf.nn.init.xavier_normal_(_blank(shape, dtype), gain)


def _filler(name: str, make: AnyFunction, doc: str) -> AnyFunction:
    def fill(var: Var, *args: Any, **kwargs: Any) -> Var:
        _checks.instance(name, "var", var, Var)
        with _checks.speaking_as(name):
            return var.update(make(var.shape, var.dtype, *args, **kwargs))

    fill.__name__, fill.__qualname__, fill.__doc__ = name, name, doc
    __all__.append(name)
    setattr(Var, name, fill)
    return fill


def _refill(make: AnyFunction) -> AnyFunction:
    doc = f"Refill a Var as `{make.__name__}` would, and return it."
    return _filler(f"{make.__name__}_", make, doc)


def _as_in_pytorch(name: str) -> AnyFunction:
    def make(shape: Any, dtype: Any, *args: Any, **kwargs: Any) -> Any:
        return getattr(sf.nn.init, name)(_blank(shape, dtype), *args, **kwargs)

    return _filler(name, make, f"Refill a Var as `surefoot.nn.init.{name}` does, and return it.")


constant_, zero_, one_, eye_, uniform_, gauss_ = map(
    _refill, (constant, zero, one, eye, uniform, gauss)
)
invariant_uniform_, relu_invariant_gauss_, xavier_uniform_, xavier_gauss_ = map(
    _refill, (invariant_uniform, relu_invariant_gauss, xavier_uniform, xavier_gauss)
)
kaiming_uniform_, kaiming_normal_, trunc_normal_ = map(
    _as_in_pytorch, ("kaiming_uniform_", "kaiming_normal_", "trunc_normal_")
)
fill = Var.fill_ = constant_  # type: ignore[attr-defined]
Var.normal_ = gauss_  # type: ignore[attr-defined]
