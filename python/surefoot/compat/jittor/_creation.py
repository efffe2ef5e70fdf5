"""New Vars, and the seed of the random ones."""

import random as python_random
from typing import Any

import numpy as np

import surefoot as sf
from surefoot import Tensor, _checks
from surefoot.compat.jittor._flags import flag_scope
from surefoot.compat.jittor._mpi import PLACE
from surefoot.compat.jittor._types import native_dtype, sizes_in
from surefoot.compat.jittor._var import AnyFunction, Var, array, attach, op

__all__ = [
    *("arange", "array64", "bernoulli", "empty", "full", "full_like", "get_seed", "index"),
    *("index_var", "linspace", "multinomial", "normal", "ones", "ones_like", "rand", "rand_like"),
    *("randint", "randn", "randn_like", "random", "randperm", "seed", "set_global_seed"),
    *("set_seed", "zeros", "zeros_like"),
]


def _factory(function: AnyFunction) -> AnyFunction:
    return op(function, wide=True)


def _dtype(dtype: Any, like: Tensor | None = None) -> sf.dtype:
    return like.dtype if dtype is None and like is not None else native_dtype("", dtype)


def _shaped(make: AnyFunction, shape: tuple[Any, ...], dtype: Any) -> Any:
    """The dtype may also follow the sizes."""
    if shape and isinstance(shape[-1], (str, type, np.dtype)):
        shape, dtype = shape[:-1], shape[-1]
    return make(sizes_in(shape), dtype=_dtype(dtype))


def array64(data: Any, dtype: Any = None) -> Var:
    """`array` that keeps 64-bit numbers."""
    with flag_scope(auto_convert_64_to_32=0):
        return array(data, dtype)


@_factory
def zeros(*shape: Any, dtype: Any = "float32") -> Any:
    """A Var of zeros."""
    return _shaped(sf.zeros, shape, dtype)


@_factory
def ones(*shape: Any, dtype: Any = "float32") -> Any:
    """A Var of ones."""
    return _shaped(sf.ones, shape, dtype)


@_factory
def empty(*shape: Any, dtype: Any = "float32") -> Any:
    """A Var whose elements are yet to be set."""
    return _shaped(sf.empty, shape, dtype)


@_factory
def full(shape: Any, val: Any, dtype: Any = "float32") -> Any:
    """A Var filled with `val`."""
    return sf.full(sizes_in([shape]), val, dtype=_dtype(dtype))


@_factory
def zeros_like(x: Tensor, dtype: Any = None) -> Any:
    """Zeros in the shape of `x`."""
    return sf.zeros_like(x, dtype=_dtype(dtype, x))


@_factory
def ones_like(x: Tensor) -> Any:
    """Ones in the shape and dtype of `x`."""
    return sf.ones_like(x)


@_factory
def full_like(x: Tensor, val: Any, dtype: Any = None) -> Any:
    """`val` in the shape of `x`."""
    return sf.full_like(x, val, dtype=_dtype(dtype, x))


for _name in ("new_zeros", "new_ones", "new_empty", "new_full"):
    attach(_factory(getattr(Tensor, _name)))


@_factory
def random(shape: Any, dtype: Any = "float32", type: str = "uniform") -> Any:
    """Random numbers: 'uniform' in [0, 1), or standard 'normal'."""
    is_uniform = _checks.choice("", "type", type, ["uniform", "normal"]) == "uniform"
    return _shaped(sf.rand if is_uniform else sf.randn, (shape,), dtype)


def rand(*size: Any, dtype: Any = "float32", requires_grad: bool = True) -> Any:
    """Numbers drawn uniformly from [0, 1)."""
    var = op(_shaped, "rand")(sf.rand, size, dtype)
    return var if requires_grad else var.stop_grad()


def randn(*size: Any, dtype: Any = "float32", requires_grad: bool = True) -> Any:
    """Standard normal numbers."""
    var = op(_shaped, "randn")(sf.randn, size, dtype)
    return var if requires_grad else var.stop_grad()


@_factory
def rand_like(x: Tensor, dtype: Any = None) -> Any:
    """`rand` in the shape of `x`."""
    return sf.rand_like(x, dtype=_dtype(dtype, x))


@_factory
def randn_like(x: Tensor, dtype: Any = None) -> Any:
    """`randn` in the shape of `x`."""
    return sf.randn_like(x, dtype=_dtype(dtype, x))


@_factory
def randint(low: int, high: int | None = None, shape: Any = (1,), dtype: Any = "int32") -> Any:
    """Integers drawn uniformly from [low, high), or from [0, low)."""
    low, high = (0, low) if high is None else (low, high)
    return sf.randint(low, high, shape, dtype=_dtype(dtype))


@_factory
def normal(mean: Any, std: Any, size: Any = None, dtype: Any = "float32") -> Any:
    """Normal numbers, of `size` or of the shape of `mean` and `std`."""
    if size is None:
        size = (sf.as_tensor(mean) + std).shape
    return sf.randn(size, dtype=_dtype(dtype)) * std + mean


@_factory
def randperm(n: int, dtype: Any = "int32") -> Any:
    """The integers below `n` in a random order."""
    return sf.randperm(n, dtype=_dtype(dtype))


@op
def bernoulli(input: Tensor) -> Any:
    """1 with the chance in each element, else 0."""
    return sf.bernoulli(input.detach())


@op
def multinomial(weights: Tensor, num_samples: int, replacement: bool = False) -> Any:
    """Indices drawn from each row, with chances in proportion to its elements."""
    return sf.multinomial(weights, num_samples, replacement)


@_factory
def arange(start: Any = 0, end: Any = None, step: Any = 1, dtype: Any = None) -> Any:
    """The numbers from `start` up to `end`, or from 0 up to `start`."""
    bounds = (0, start, step) if end is None else (start, end, step)
    steps = sf.arange(*(each.item() if isinstance(each, Tensor) else each for each in bounds))
    return steps.to(_dtype(dtype or ("float32" if steps.is_floating_point() else "int32")))


@_factory
def linspace(start: float, end: float, steps: int) -> Any:
    """`steps` evenly spaced numbers from `start` to `end`."""
    return sf.linspace(start, end, steps, dtype=sf.float32)


@attach
@_factory
def index(shape: Any, dim: Any = None, dtype: Any = "int32") -> Any:
    """The coordinate along `dim` of each element of a shape or a Var; or a list of all of them."""
    if isinstance(dim, str):
        dim, dtype = None, dim
    sizes = sf.empty(shape.shape if isinstance(shape, Tensor) else shape, device="meta").shape
    grids = list(sf.meshgrid([sf.arange(n, dtype=_dtype(dtype)) for n in sizes], indexing="ij"))
    return grids if dim is None else grids[_checks.position("", "dim", dim, len(grids))]


index_var = attach(index, "index_var")


def set_seed(seed: int) -> None:
    """Seed the random Vars."""
    with _checks.speaking_as("set_seed"):
        sf.manual_seed(seed)


seed = set_seed


def get_seed() -> int:
    """The last seed."""
    return sf.initial_seed()


def set_global_seed(seed: int, different_seed_for_mpi: bool = True) -> None:
    """Seed the random Vars, NumPy and Python. By default each rank gets a seed of its own."""
    seed = _checks.integer("set_global_seed", "seed", seed, 0)
    if _checks.flag("set_global_seed", "different_seed_for_mpi", different_seed_for_mpi) and PLACE:
        seed += 2591 * PLACE.rank
    set_seed(seed)
    python_random.seed(seed)
    np.random.seed(seed % 2**32)
