"""The pseudoinverse, and the systems of equations that it solves as nearly as they can be."""

import math
from collections.abc import Sequence
from typing import Any

from surefoot import _types, errors, return_types
from surefoot._C import functions
from surefoot._python_op import op, require, require_choice
from surefoot._tensor import Tensor
from surefoot.autograd.function import Function
from surefoot.linalg._matrices import (
    adjoint,
    finite,
    holds_vectors,
    real_dtype,
    require_matrices,
    require_system,
)
from surefoot.linalg._spectral import Eigh, Svd, require_hermitian, svdvals


class Pinv(Function):
    """Also gives the singular values and the rank, which have no gradient."""

    @staticmethod
    def forward(ctx: Any, a: Tensor, atol: Tensor, rtol: Tensor, hermitian: bool) -> Any:
        if hermitian:
            s, u = Eigh.apply(a, "L")
            v = u
        else:
            u, s, vh = Svd.apply(a, False)
            v = adjoint(vh)
        largest = s.abs().amax(-1, keepdim=True) if s.shape[-1] > 0 else s
        kept = s.abs() > functions.maximum(atol.unsqueeze(-1), rtol.unsqueeze(-1) * largest)
        result = (v * functions.where(kept, 1 / s, 0).unsqueeze(-2)) @ adjoint(u)
        ctx.mark_non_differentiable(s)
        ctx.save_for_backward(a, result)
        return result, s, kept.sum(-1)

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Any:
        a, result = ctx.saved_tensors
        if a.shape[-2] >= a.shape[-1]:
            return _tall_gradient(a, result, grads[0]), None, None, None
        return _tall_gradient(a.mT, result.mT, grads[0].mT).mT, None, None, None


def _tall_gradient(a: Tensor, inverse: Tensor, grad: Tensor) -> Tensor:
    """Holds the rank constant, and makes no square matrix of the longer side."""
    back = adjoint(inverse)
    outside = adjoint(grad) @ (inverse @ back)
    inside = inverse @ adjoint(grad)
    middle = inside - inside @ (inverse @ a) - adjoint(inside)
    return outside - a @ (inverse @ outside) + back @ middle


def _tolerance(name: str, value: Tensor | float, a: Tensor) -> Tensor:
    """One for each matrix of `a`."""
    if not isinstance(value, Tensor):
        require(not math.isnan(value), f"{name} must be a number, got nan")
        value = functions.tensor(value, dtype=_types.float64)
    require(
        not value.is_complex(),
        f"{name} must have a real dtype, got {value.dtype._name}",
        errors.TypeError,
    )
    batch = a.shape[:-2]
    require(
        value.ndim <= len(batch)
        and all(x in (1, y) for x, y in zip(value.shape[::-1], batch[::-1], strict=False)),
        f"{name} must broadcast to the batch shape {batch}, got shape {tuple(value.shape)}",
    )
    require(value.is_meta or not value.isnan().any(), f"{name} must hold numbers, got nan")
    return value.detach().to(a.device, real_dtype(a)).clamp(min=0)


def _default_rtol(a: Tensor) -> float:
    return float(_types.finfo(real_dtype(a)).eps * max(a.shape[-2:]))


@op
def pinv(
    A: Tensor,
    rcond: Tensor | float | None = None,
    hermitian: bool = False,
    *,
    atol: Tensor | float | None = None,
    rtol: Tensor | float | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The pseudoinverse. Singular values up to `max(atol, rtol * largest)` count as zero.

    `rtol`, also called `rcond`, is by default the dtype's epsilon times the longer side, or 0 if
    `atol` is positive. If `hermitian`, only the lower triangle is read. The gradient takes the
    discarded singular values to be exactly zero.
    """
    require(rcond is None or rtol is None, "rcond and rtol must not both be given")
    if hermitian:
        require_hermitian(A, "L")
    else:
        require_matrices("A", A)
        finite("A", A)
    absolute = _tolerance("atol", 0.0 if atol is None else atol, A)
    name, given = ("rtol", rtol) if rcond is None else ("rcond", rcond)
    relative = _tolerance(name, _default_rtol(A) if given is None else given, A)
    if given is None:
        relative = relative * (absolute == 0)
    result: Tensor = Pinv.apply(A, absolute, relative, hermitian)[0]
    return result


@op
def lstsq(
    A: Tensor,
    B: Tensor,
    rcond: float | None = None,
    *,
    driver: str | None = None,
    out: Sequence[Tensor] | None = None,
) -> return_types.linalg_lstsq:
    """The shortest `X` that minimises the norm of `A @ X - B`, with `rcond` as in `pinv`.

    Every `driver` uses the SVD, and chooses only which other fields are not empty: `rank` unless
    'gels'; `singular_values` for 'gelsd' and 'gelss'; `residuals` unless 'gelsy', the default,
    if every `A` has full rank and more rows than columns.
    """
    require_matrices("A", A)
    require_choice("driver", driver, None, "gels", "gelsy", "gelsd", "gelss")
    vectors = holds_vectors(A, B)
    columns = B.unsqueeze(-1) if vectors else B
    require_system(A, columns)
    if rcond is None:
        rcond = _default_rtol(A)
    elif rcond < 0:  # LAPACK's way to ask for the precision of the dtype
        rcond = _types.finfo(real_dtype(A)).eps
    relative = _tolerance("rcond", rcond, A)
    inverse, values, rank = Pinv.apply(finite("A", A), relative.new_zeros(()), relative, False)
    solution = inverse @ columns

    m, n = A.shape[-2:]
    residuals = solution.real.flatten()[:0].clone()  # empty, but with a history as in PyTorch
    if driver not in (None, "gelsy") and m > n and (A.is_meta or (rank == n).all()):
        residuals = (A @ solution - columns).abs().square().sum(-2)
    has_values = driver in ("gelsd", "gelss")
    if has_values and inverse.requires_grad:
        values = svdvals(A)
    return return_types.linalg_lstsq(
        solution.squeeze(-1) if vectors else solution,
        residuals,
        rank.new_zeros(0) if driver == "gels" else rank,
        values if has_values else values.new_zeros(0),
    )
