"""Triangular factorisations and the determinant."""

import math
from collections.abc import Sequence
from typing import Any

from surefoot import return_types
from surefoot._C import functions
from surefoot._python_op import compute, op, require_choice
from surefoot._tensor import Tensor
from surefoot.autograd.function import Function
from surefoot.linalg._matrices import (
    adjoint,
    finite,
    fold_complement,
    on_diagonal,
    require_matrices,
)
from surefoot.linalg._solve import Inv, divide
from surefoot.linalg._spectral import Svd


def _mirrored(a: Tensor) -> Tensor:
    """The Hermitian matrix with the lower triangle of `a`."""
    return functions.where(on_diagonal(a), a.real, a.tril() + adjoint(a.tril()))


class Cholesky(Function):
    @staticmethod
    def forward(ctx: Any, a: Tensor) -> Tensor:
        (lower,) = compute("cholesky", [a], [(a.shape, a.dtype)])
        ctx.save_for_backward(lower)
        return lower

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Any:
        (lower,) = ctx.saved_tensors
        middle = _mirrored(adjoint(lower) @ grads[0]) / 2
        return divide(lower, divide(adjoint(lower), middle, upper=True), upper=False, left=False)


class Qr(Function):
    @staticmethod
    def forward(ctx: Any, a: Tensor, mode: str) -> tuple[Tensor, ...]:
        *batch, m, n = a.shape
        k = m if mode == "complete" else min(m, n)
        factors = compute("qr", [a], [((*batch, m, k), a.dtype), ((*batch, k, n), a.dtype)], mode)
        ctx.save_for_backward(*factors)
        return factors

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Any:
        (q, r), (grad_q, grad_r) = ctx.saved_tensors, grads
        k = min(r.shape[-2:])
        grad_q = fold_complement(q, grad_q, k)
        q, r, grad_r = q[..., :k], r[..., :k, :], grad_r[..., :k, :]
        # The first k columns fix q. Any others, y, only give the rest of r, as q^H y.
        square, grad_rest = r[..., :k], grad_r[..., k:]
        grad_q = grad_q + q @ (r[..., k:] @ adjoint(grad_rest))
        middle = _mirrored(square @ adjoint(grad_r[..., :k]) - adjoint(grad_q) @ q)
        # Dependent columns have no gradient, which NaN says here as it does for other ops.
        zeros = on_diagonal(square) & (square == 0)
        first = divide(adjoint(square + zeros), grad_q + q @ middle, upper=False, left=False)
        first = first.masked_fill(zeros.any((-2, -1), keepdim=True), math.nan)
        return functions.cat([first, q @ grad_rest], -1), None


class Det(Function):
    @staticmethod
    def forward(ctx: Any, a: Tensor) -> Tensor:
        (result,) = compute("det", [a], [(a.shape[:-2], a.dtype)])
        ctx.save_for_backward(a, result)
        return result

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Any:
        a, result = ctx.saved_tensors
        if a.is_meta or result.ne(0).all():
            return (grads[0] * result.conj())[..., None, None] * adjoint(Inv.apply(a))
        # A singular matrix has no inverse, but it still has cofactors.
        u, s, vh = Svd.apply(a, False)
        others = functions.where(on_diagonal(s), 1, s.unsqueeze(-2)).prod(-1)
        factor = grads[0] * (Det.apply(u) * Det.apply(vh)).conj()
        return factor[..., None, None] * ((u * others.unsqueeze(-2)) @ vh)


@op
def cholesky(A: Tensor, *, upper: bool = False, out: Tensor | None = None) -> Tensor:
    """The lower triangular `L` of `A = L @ L.mH`, or `L.mH` if `upper`.

    Only that triangle of `A` is read, though the gradient is Hermitian. `A` must be
    positive-definite.
    """
    require_matrices("A", A, square=True)
    finite("A", A.detach().triu() if upper else A.detach().tril())
    lower: Tensor = Cholesky.apply(adjoint(A) if upper else A)
    return adjoint(lower) if upper else lower


@op
def qr(
    A: Tensor, mode: str = "reduced", *, out: Sequence[Tensor] | None = None
) -> return_types.linalg_qr:
    """`A = Q @ R`, with orthonormal columns in `Q` and an upper triangular `R`.

    `Q` is square in mode 'complete' and empty in mode 'r'. The gradient is NaN unless the first
    `min(A.shape[-2:])` columns are independent.
    """
    require_matrices("A", A)
    require_choice("mode", mode, "reduced", "complete", "r")
    q, r = Qr.apply(finite("A", A), "reduced" if mode == "r" else mode)
    return return_types.linalg_qr(A.new_zeros(0) if mode == "r" else q, r)


@op
def det(A: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The determinant of each square matrix."""
    require_matrices("A", A, square=True)
    result: Tensor = Det.apply(finite("A", A))
    return result
