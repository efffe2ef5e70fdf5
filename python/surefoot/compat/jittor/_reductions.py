"""Reductions, scans and sorting."""

from typing import Any

import surefoot as sf
from surefoot import Tensor, _checks, errors
from surefoot.compat.jittor._math import cast, define, real
from surefoot.compat.jittor._var import AnyFunction, Var, attach, method, op

__all__ = [
    *("arg_reduce", "argmax", "argmin", "argsort", "cumprod", "cumsum", "einsum", "median", "norm"),
    *("normalize", "reduce", "sort", "std", "topk", "unique", "var"),
]


def _dims(x: Tensor, dim: Any, dims: Any = None) -> Any:
    if dim is not None and dims is not None:
        raise errors.TypeError(": dim and dims must not both be given")
    given = dims if dim is None else dim
    if given is None or (isinstance(given, (list, tuple, range)) and not given):
        return list(range(x.ndim))
    return given


def _product(x: Tensor, dims: Any, keepdim: bool) -> Tensor:
    shape = sf.empty_like(x, device="meta").sum(dims, keepdim).shape
    for dim in dims if isinstance(dims, (list, tuple, range)) else [dims]:
        x = x.prod(dim, True)
    return x.reshape(shape)


_REDUCTIONS: dict[str, AnyFunction] = {}


def _define_reduction(names: str, ops: str, function: AnyFunction, what: str) -> None:
    def apply(
        x: Tensor,
        dim: Any = None,
        keepdims: bool = False,
        *,
        dims: Any = None,
        keepdim: Any = False,
    ) -> Any:
        return function(x, _dims(x, dim, dims), keepdims or keepdim)

    made = define(names, apply, f"{what} over one or several dimensions, by default all.")
    _REDUCTIONS.update(dict.fromkeys(ops.split(), made))


_define_reduction("sum reduce_add", "add sum", sf.sum, "The sum")
_define_reduction("prod product reduce_multiply", "multiply prod product", _product, "The product")
_define_reduction("mean", "mean", lambda x, *how: real(x).mean(*how), "The mean")
_define_reduction("max reduce_maximum", "maximum max", sf.amax, "The largest element")
_define_reduction("min reduce_minimum", "minimum min", sf.amin, "The smallest element")
_define_reduction("all all_", "logical_and", lambda x, *how: x.bool().all(*how), "Whether all hold")
_define_reduction("any any_", "logical_or", lambda x, *how: x.bool().any(*how), "Whether any holds")
_define_reduction("logsumexp", "", sf.logsumexp, "`log(sum(exp(x)))`")


@attach
def reduce(x: Var, op: str, dim: Any = None, keepdims: bool = False, *, dims: Any = None) -> Any:
    """The reduction named `op`, such as 'add', 'mean' or 'maximum'."""
    return _REDUCTIONS[_checks.choice("reduce", "op", op, _REDUCTIONS)](x, dim, keepdims, dims=dims)


@method
def var(
    x: Tensor, dim: Any = None, dims: Any = None, unbiased: bool = False, keepdims: bool = False
) -> Tensor:
    """The variance, which is biased by default."""
    return real(x).var(_dims(x, dim, dims), unbiased=unbiased, keepdim=keepdims)


@method
def std(x: Tensor, dim: Any = None, keepdim: bool = False) -> Tensor:
    """The root of the unbiased variance, or 0.001 if that is more."""
    return real(x).var(_dims(x, dim), keepdim=keepdim).clamp(min=1e-6).sqrt()


def _norm(x: Tensor, p: Any, dim: Any, keepdim: bool, eps: float) -> Tensor:
    if _checks.choice("", "p", p, [1, 2]) == 1:
        return x.abs().sum(_dims(x, dim), keepdim)
    return (x * x).sum(_dims(x, dim), keepdim).clamp(min=eps).sqrt()


@method
def norm(
    x: Tensor,
    p: int = 2,
    dim: Any = -1,
    keepdims: bool = False,
    eps: float = 1e-30,
    keepdim: bool = False,
) -> Tensor:
    """The 1-norm or 2-norm, by default along the last dimension."""
    return _norm(x, p, dim, keepdims or keepdim, eps)


@method
def normalize(input: Tensor, p: int = 2, dim: int = 1, eps: float = 1e-30) -> Tensor:
    """`input` divided by its norm along `dim`."""
    return input / _norm(input, p, dim, True, eps)


def _extreme(find: AnyFunction, x: Tensor, dim: int | None, keepdims: bool) -> Any:
    values, indices = find(x.flatten(), 0, keepdims) if dim is None else find(x, dim, keepdims)
    return indices.int(), values


@method
def argmax(x: Tensor, dim: int | None, keepdims: bool = False) -> Any:
    """`(index, value)` of the largest element along `dim`."""
    return _extreme(sf.max, x, dim, keepdims)


@method
def argmin(x: Tensor, dim: int | None, keepdims: bool = False) -> Any:
    """`(index, value)` of the smallest element along `dim`."""
    return _extreme(sf.min, x, dim, keepdims)


@method
def arg_reduce(x: Tensor, op: str, dim: int, keepdims: bool = False) -> Any:
    """`argmax` or `argmin`, as `op` is 'max' or 'min'."""
    _checks.choice("", "op", op, ["max", "maximum", "min", "minimum"])
    return _extreme(getattr(sf, op[:3]), x, dim, keepdims)


@attach
def argsort(x: Any, dim: int = -1, descending: bool = False, dtype: Any = "int32") -> Any:
    """`(index, value)` of the elements in order along `dim`."""
    with _checks.speaking_as("argsort"):
        values, indices = sort(x, dim, descending)
        return cast(indices, dtype), values


@method
def sort(input: Tensor, dim: int = -1, descending: bool = False, stable: bool = False) -> Any:
    """`(value, index)` of the elements in order along `dim`. Equal ones always keep their order."""
    values, indices = input.sort(dim=dim, descending=descending, stable=True)
    return values, indices.int()


@method
def topk(
    input: Tensor, k: int, dim: int | None = None, largest: bool = True, sorted: bool = True
) -> Any:
    """`(value, index)` of the `k` largest or smallest elements along `dim`, or of all there are."""
    dim = -1 if dim is None else dim
    count = min(_checks.integer("", "k", k), input.size(dim))
    values, indices = input.topk(count, dim, largest, sorted)
    return values, indices.int()


@method
def median(x: Tensor, dim: int | None = None, keepdim: bool = False, keepdims: bool = False) -> Any:
    """The middle element, or the lower of two."""
    return x.median() if dim is None else x.median(dim, keepdim or keepdims)[0]


@method
def cumsum(x: Tensor, dim: int | None = None) -> Tensor:
    """The running sum, by default along the last dimension."""
    return x.cumsum(-1 if dim is None else dim)


@method
def cumprod(x: Tensor, dim: int | None = None) -> Tensor:
    """The running product, by default along the last dimension."""
    return x.cumprod(-1 if dim is None else dim)


@method
def unique(
    input: Tensor, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None
) -> Any:
    """The distinct elements in order; if asked, also the place of each and their counts."""
    return sf.unique(input.detach(), True, return_inverse, return_counts, dim)


@op
def einsum(string: str, *args: Tensor) -> Any:
    """A sum of products, in Einstein's notation."""
    return sf.einsum(string, *args)
