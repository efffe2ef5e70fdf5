"""Functions of matrices that are built on products and on the decompositions."""

import functools
import math
from collections.abc import Sequence
from typing import Any

from surefoot import _types, return_types
from surefoot._C import functions
from surefoot._python_op import compute, op, require, require_choice
from surefoot._tensor import Tensor
from surefoot.autograd.function import Function
from surefoot.linalg._least_squares import _default_rtol, _tolerance
from surefoot.linalg._matrices import adjoint, finite, on_diagonal, real_dtype, require_matrices
from surefoot.linalg._norms import matrix_norm
from surefoot.linalg._solve import inv
from surefoot.linalg._spectral import eigvalsh, svdvals

# For a norm of at most 1, the first term left out is below float64's precision.
_TAYLOR_TERMS = 18
# The best order of a longer chain would take more time to find than it saves.
_LONGEST_PLANNED = 64


class Slogdet(Function):
    @staticmethod
    def forward(ctx: Any, a: Tensor) -> tuple[Tensor, ...]:
        batch = a.shape[:-2]
        sign, size = compute("slogdet", [a], [(batch, a.dtype), (batch, real_dtype(a))])
        ctx.save_for_backward(a, sign)
        return sign, size

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Any:
        a, sign = ctx.saved_tensors
        grad = grads[1] + 1j * (grads[0] * sign.conj()).imag if a.is_complex() else grads[1]
        # A singular matrix has no gradient, which NaN says here as it does for other ops.
        singular = (sign == 0)[..., None, None]
        slope = adjoint(inv(functions.where(singular, on_diagonal(a), a)))
        return grad[..., None, None] * slope.masked_fill(singular, math.nan)


@op
def slogdet(A: Tensor, *, out: Sequence[Tensor] | None = None) -> return_types.linalg_slogdet:
    """The sign of each determinant and the logarithm of its size: 0 and -inf if it is singular."""
    require_matrices("A", A, square=True)
    return return_types.linalg_slogdet(*Slogdet.apply(finite("A", A)))


@op
def matrix_power(A: Tensor, n: int, *, out: Tensor | None = None) -> Tensor:
    """The product of `n` copies of each square matrix, or of `-n` copies of its inverse."""
    shape = tuple(A.shape)
    require(A.ndim >= 2 and shape[-1] == shape[-2], f"A must be square, got shape {shape}")
    if n == 0:
        return functions.where(on_diagonal(A), 1, A.new_zeros(()).expand(shape)).to(A.dtype)
    base = inv(A) if n < 0 else A
    result = base.clone()
    for bit in f"{abs(n):b}"[1:]:
        result = result @ result
        result = result @ base if bit == "1" else result
    return result


@op
def matrix_exp(A: Tensor) -> Tensor:
    """The exponential of each square matrix, by scaling and squaring in double precision."""
    require_matrices("A", A, square=True)
    if finite("A", A).numel() == 0 or A.is_meta:
        return A.clone()
    wide = A.to(functions.promote_types(A.dtype, _types.float64))
    norms = wide.detach().abs().sum(-2, keepdim=True).amax(-1, keepdim=True)
    halvings = norms.log2().ceil().clamp(0, 1023)
    small, result = wide / halvings.exp2(), on_diagonal(A).to(wide.dtype)
    for k in range(_TAYLOR_TERMS, 0, -1):
        result = on_diagonal(A) + small @ result / k
    for done in range(int(halvings.max())):
        result = functions.where(halvings > done, result @ result, result)
    return result.to(A.dtype)


@op
def matrix_rank(
    A: Tensor,
    tol: Tensor | float | None = None,
    hermitian: bool = False,
    *,
    atol: Tensor | float | None = None,
    rtol: Tensor | float | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The number of singular values above `max(atol, rtol * largest)`, with the defaults of `pinv`.

    `tol` is another name for `atol`.
    """
    require(tol is None or atol is None, "tol and atol must not both be given")
    values = eigvalsh(A.detach()).abs() if hermitian else svdvals(A.detach())
    name, given = ("atol", atol) if tol is None else ("tol", tol)
    absolute = _tolerance(name, 0.0 if given is None else given, A)
    relative = _tolerance("rtol", _default_rtol(A) if rtol is None else rtol, A)
    if rtol is None:
        relative = relative * (absolute == 0)
    if values.shape[-1] == 0:
        return values.new_zeros(A.shape[:-2], dtype=_types.int64)
    return (values > functions.maximum(absolute, relative * values.amax(-1))[..., None]).sum(-1)


@op
def cond(A: Tensor, p: float | str | None = None, *, out: Tensor | None = None) -> Tensor:
    """The condition number in the matrix norm `p`, by default 2; infinite if `A` is singular."""
    require_choice("p", p, None, "fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf)
    require_matrices("A", A, square=p not in (None, 2, -2))
    if 0 in A.shape[-2:]:
        return A.real.new_zeros(A.shape[:-2])
    if p is None or p in (2, -2):
        values = svdvals(A)
        return values[..., -1] / values[..., 0] if p == -2 else values[..., 0] / values[..., -1]
    singular = slogdet(A.detach()).sign == 0
    inverse = inv(functions.where(singular[..., None, None], on_diagonal(A), A))
    return (matrix_norm(A, p) * matrix_norm(inverse, p)).masked_fill(singular, math.inf)


def _cheapest_product(chain: Sequence[Tensor]) -> Tensor:
    if len(chain) > _LONGEST_PLANNED:
        return functools.reduce(functions.mm, chain)
    sides = [chain[0].shape[0], *(matrix.shape[1] for matrix in chain)]
    plans = {(i, i + 1): (0, i) for i in range(len(chain))}  # the cost of a run, and its last split
    for length in range(2, len(chain) + 1):
        for i, j in zip(range(len(chain)), range(length, len(chain) + 1), strict=False):
            plans[i, j] = min(
                (plans[i, k][0] + plans[k, j][0] + sides[i] * sides[k] * sides[j], k)
                for k in range(i + 1, j)
            )
    return _product(chain, plans, 0, len(chain))


def _product(
    chain: Sequence[Tensor], plans: dict[tuple[int, int], tuple[int, int]], start: int, end: int
) -> Tensor:
    if end == start + 1:
        return chain[start]
    split = plans[start, end][1]
    return _product(chain, plans, start, split) @ _product(chain, plans, split, end)


@op
def multi_dot(tensors: Sequence[Tensor], *, out: Tensor | None = None) -> Tensor:
    """The product of a chain of matrices, in the cheapest order. The two ends may be vectors."""
    require(len(tensors) >= 2, f"tensors must hold at least 2 tensors, got {len(tensors)}")
    first, *middle, last = tensors
    chain = [first[None] if first.ndim == 1 else first, *middle]
    chain.append(last[:, None] if last.ndim == 1 else last)
    for i, matrix in enumerate(chain):
        shape = tuple(tensors[i].shape)
        require(matrix.ndim == 2, f"tensors[{i}] must be a matrix, got shape {shape}")
        rows = chain[i - 1].shape[1] if i else len(matrix)
        require(len(matrix) == rows, f"tensors[{i}] must have {rows} rows, got shape {shape}")
    return _cheapest_product(chain).view((*first.shape[:-1], *last.shape[1:]))
