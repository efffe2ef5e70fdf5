"""Eigenvalues and singular values, with their vectors.

A gradient that no one asked for stays None here, and not zero: the terms for the vectors divide by
the gaps between values, which would make NaN of it where values repeat.
"""

from collections.abc import Sequence
from typing import Any

from surefoot import errors, return_types
from surefoot._C import functions
from surefoot._python_op import compute, op, require, require_choice
from surefoot._tensor import Tensor
from surefoot.autograd.function import Function
from surefoot.linalg._matrices import (
    adjoint,
    complex_dtype,
    diagonal,
    diagonal_matrix,
    finite,
    fold_complement,
    on_diagonal,
    real_dtype,
    require_matrices,
)
from surefoot.linalg._solve import divide


def _over_gaps(a: Tensor, values: Tensor) -> Tensor:
    """`a[i, j] / (values[j] - values[i])`, and zero on the diagonal."""
    mask = on_diagonal(values)
    gaps = functions.where(mask, 1, values.unsqueeze(-2) - values.unsqueeze(-1))
    return functions.where(mask, 0, a / gaps)


def _require_any_phase(projected: Tensor) -> None:
    """`projected` is the adjoint of some vectors times their gradient."""
    if not projected.is_complex() or projected.is_meta or projected.numel() == 0:
        return
    turning = diagonal(projected.detach()).imag.abs()
    require(
        not (turning > 0.01 * (1 + projected.detach().abs().amax())).any(),
        "the loss must not depend on the phase of an eigenvector or a singular vector, "
        "which is arbitrary",
        errors.AutogradError,
    )


def _is_tracked(a: Tensor) -> bool:
    return a.requires_grad and functions.is_grad_enabled()


class Eigh(Function):
    @staticmethod
    def forward(ctx: Any, a: Tensor, triangle: str) -> tuple[Tensor, ...]:
        layouts = [(a.shape[:-1], real_dtype(a)), (a.shape, a.dtype)]
        factors = compute("eigh", [a], layouts, triangle)
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*factors)
        return factors

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Any:
        (values, vectors), (grad_values, grad_vectors) = ctx.saved_tensors, grads
        left = 0 if grad_values is None else vectors * grad_values.unsqueeze(-2)
        if grad_vectors is not None:
            projected = adjoint(vectors) @ grad_vectors
            _require_any_phase(projected)
            left = left + vectors @ _over_gaps((projected - adjoint(projected)) / 2, values)
        return left @ adjoint(vectors), None


class Eig(Function):
    @staticmethod
    def forward(ctx: Any, a: Tensor) -> tuple[Tensor, ...]:
        dtype = complex_dtype(a)
        factors = compute("eig", [a], [(a.shape[:-1], dtype), (a.shape, dtype)])
        ctx.is_complex = a.is_complex()
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*factors)
        return factors

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Any:
        (values, vectors), (grad_values, grad_vectors) = ctx.saved_tensors, grads
        back = adjoint(vectors)
        middle = 0 if grad_values is None else diagonal_matrix(grad_values)
        if grad_vectors is not None:
            projected = back @ grad_vectors
            _require_any_phase(projected)
            # The vectors keep a length of 1, whatever the gradient asks.
            projected = projected - (back @ vectors) * diagonal(projected).real.unsqueeze(-2)
            middle = middle + _over_gaps(projected, values.conj())
        grad = divide(back, middle @ back)
        return grad if ctx.is_complex else grad.real


class Svd(Function):
    @staticmethod
    def forward(ctx: Any, a: Tensor, full: bool) -> tuple[Tensor, ...]:
        *batch, m, n = a.shape
        k = min(m, n)
        layouts = [
            ((*batch, m, m if full else k), a.dtype),
            ((*batch, k), real_dtype(a)),
            ((*batch, n if full else k, n), a.dtype),
        ]
        factors = compute("svd", [a], layouts, full)
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*factors)
        return factors

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Any:
        (whole_u, s, whole_vh), (grad_u, grad_s, grad_vh) = ctx.saved_tensors, grads
        k = s.shape[-1]
        u, vh = whole_u[..., :k], whole_vh[..., :k, :]
        if grad_u is None and grad_vh is None:
            return (u * grad_s.unsqueeze(-2)) @ vh, None

        v, across, down = adjoint(vh), s.unsqueeze(-2), s.unsqueeze(-1)
        grad_u = u * 0 if grad_u is None else fold_complement(whole_u, grad_u, k)
        grad_v = (
            v * 0 if grad_vh is None else fold_complement(adjoint(whole_vh), adjoint(grad_vh), k)
        )
        on_u, on_v = adjoint(u) @ grad_u, vh @ grad_v
        _require_any_phase(on_u + on_v)
        turn_u, turn_v = on_u - adjoint(on_u), on_v - adjoint(on_v)
        middle = _over_gaps(turn_u * across + down * turn_v, s * s)
        if grad_s is not None:
            middle = middle + diagonal_matrix(grad_s)
        if u.is_complex():
            middle = middle + diagonal_matrix(diagonal(turn_u) / (2 * s))
        grad = u @ middle @ vh
        # The longer vectors can also leave the space that they span.
        if u.shape[-2] > k and grads[0] is not None:
            grad = grad + ((grad_u - u @ on_u) / across) @ vh
        if v.shape[-2] > k and grad_vh is not None:
            grad = grad + u @ adjoint((grad_v - v @ on_v) / across)
        return grad, None


def require_hermitian(a: Tensor, triangle: str) -> None:
    require_matrices("A", a, square=True)
    require_choice("UPLO", triangle, "L", "U", "l", "u")
    finite("A", a.detach().tril() if triangle in "Ll" else a.detach().triu())


@op
def eigh(
    A: Tensor, UPLO: str = "L", *, out: Sequence[Tensor] | None = None
) -> return_types.linalg_eigh:
    """The ascending eigenvalues of a Hermitian matrix, and its eigenvectors as columns.

    Only the lower ('L') or upper ('U') triangle is read, though the gradient is Hermitian.
    """
    require_hermitian(A, UPLO)
    return return_types.linalg_eigh(*Eigh.apply(A, UPLO))


@op
def eigvalsh(A: Tensor, UPLO: str = "L", *, out: Tensor | None = None) -> Tensor:
    """The eigenvalues of `eigh`."""
    if _is_tracked(A):
        return eigh(A, UPLO).eigenvalues
    require_hermitian(A, UPLO)
    return compute("eigvalsh", [A], [(A.shape[:-1], real_dtype(A))], UPLO)[0]


@op
def eig(A: Tensor, *, out: Sequence[Tensor] | None = None) -> return_types.linalg_eig:
    """The complex eigenvalues of a square matrix, in no order, and its eigenvectors as columns."""
    require_matrices("A", A, square=True)
    return return_types.linalg_eig(*Eig.apply(finite("A", A)))


@op
def eigvals(A: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The eigenvalues of `eig`."""
    if _is_tracked(A):
        return eig(A).eigenvalues
    require_matrices("A", A, square=True)
    return compute("eigvals", [finite("A", A)], [(A.shape[:-1], complex_dtype(A))])[0]


@op
def svd(
    A: Tensor,
    full_matrices: bool = True,
    *,
    driver: str | None = None,
    out: Sequence[Tensor] | None = None,
) -> return_types.linalg_svd:
    """`A = U @ diag(S) @ Vh`, with `S` descending. `U` and `Vh` are square if `full_matrices`."""
    require(driver is None, f"driver must be None, as it chooses a CUDA routine, got {driver!r}")
    require_matrices("A", A)
    return return_types.linalg_svd(*Svd.apply(finite("A", A), full_matrices))


@op
def svdvals(A: Tensor, *, driver: str | None = None, out: Tensor | None = None) -> Tensor:
    """The singular values of each matrix, in descending order."""
    if _is_tracked(A) or driver is not None:
        return svd(A, False, driver=driver).S
    require_matrices("A", A)
    shape = (*A.shape[:-2], min(A.shape[-2:]))
    return compute("svdvals", [finite("A", A)], [(shape, real_dtype(A))])[0]
