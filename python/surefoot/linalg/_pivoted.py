"""The LU factorisation, and the forms of other ops that report a failure and do not raise."""

import math
from collections.abc import Sequence
from typing import Any

from surefoot import _types, errors, return_types
from surefoot._C import functions
from surefoot._python_op import compute, op, require
from surefoot._tensor import Tensor
from surefoot.autograd.function import Function
from surefoot.linalg import _matrices
from surefoot.linalg._factor import cholesky
from surefoot.linalg._matrices import diagonal, finite, on_diagonal, require_matrices
from surefoot.linalg._solve import divide, inv, solve


def _triangles(packed: Tensor) -> tuple[Tensor, Tensor]:
    k = min(packed.shape[-2:])
    ones = functions.eye(packed.shape[-2], k, dtype=_types.bool_, device=packed.device)
    return packed[..., :k].tril(-1) + ones, packed[..., :k, :].triu()


def _permutation(pivots: Tensor, rows: int, dtype: _types.dtype) -> Tensor:
    """The `P` that undoes the exchanges of rows which `pivots` lists, counting from 1."""
    places = functions.arange(rows, device=pivots.device)
    if pivots.shape[-1] > 0:
        order = compute(
            "pivoted_order", [pivots], [((*pivots.shape[:-1], rows), _types.int64)], rows
        )[0]
    else:
        order = places.expand(*pivots.shape[:-1], rows)
    return (places[:, None] == order[..., None, :]).to(dtype)


class Lu(Function):
    @staticmethod
    def forward(ctx: Any, a: Tensor, pivot: bool) -> tuple[Tensor, ...]:
        layouts = [(a.shape, a.dtype), ((*a.shape[:-2], min(a.shape[-2:])), _types.int32)]
        results = compute("lu", [a], layouts, pivot)
        ctx.save_for_backward(*results)
        return results

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Any:
        (packed, pivots), grad, k = ctx.saved_tensors, grads[0], min(grads[0].shape[-2:])
        lower, upper = map(_matrices.adjoint, _triangles(packed))
        # Beside the leading square, a wide matrix has only more of U, and a tall one more of L.
        right = divide(lower[..., :k], grad[..., :k, k:], upper=True)
        below = divide(upper[..., :k, :], grad[..., k:, :k], upper=False, left=False)
        of_lower = lower[..., :k] @ (grad[..., :k, :k] - right @ upper[..., k:, :])
        of_upper = (grad[..., :k, :k] - lower[..., k:] @ below) @ upper[..., :k, :]
        square = divide(lower[..., :k], of_lower.tril(-1) + of_upper.triu(), upper=True)
        square = divide(upper[..., :k, :], square, upper=False, left=False)
        whole = (
            functions.cat([square, right], -1)
            if right.shape[-1]
            else functions.cat([square, below], -2)
        )
        return _permutation(pivots, packed.shape[-2], packed.dtype) @ whole, None


def _require_pivots(name: str, pivots: Tensor, packed: Tensor) -> None:
    shape, rows = (*packed.shape[:-2], min(packed.shape[-2:])), packed.shape[-2]
    require(
        pivots.dtype in (_types.int32, _types.int64),
        f"{name} must have dtype int32 or int64, got {pivots.dtype._name}",
        errors.TypeError,
    )
    require(pivots.shape == shape, f"{name} must have shape {shape}, got {tuple(pivots.shape)}")
    require(
        pivots.device == packed.device,
        f"{name} must be on '{packed.device}', got '{pivots.device}'",
    )
    bad = [] if pivots.is_meta else pivots[(pivots < 1) | (pivots > rows)][:1].tolist()
    require(not bad, f"{name} must be in [1, {rows}], got {bad and bad[0]}", errors.IndexError)


@op
def lu_factor(
    A: Tensor, *, pivot: bool = True, out: Sequence[Tensor] | None = None
) -> return_types.linalg_lu_factor:
    """`L` and `U` of `lu` in one matrix, and the row that each step exchanged, counted from 1."""
    require_matrices("A", A)
    return return_types.linalg_lu_factor(*Lu.apply(finite("A", A), pivot))


@op
def lu_unpack(
    LU_data: Tensor, LU_pivots: Tensor, unpack_data: bool = True, unpack_pivots: bool = True
) -> return_types.linalg_lu:
    """`P`, `L` and `U` from what `linalg.lu_factor` gives. Those not asked for are empty."""
    require_matrices("LU_data", LU_data)
    p, lower, upper = (LU_data.new_zeros(0) for _ in range(3))
    if unpack_pivots:
        _require_pivots("LU_pivots", LU_pivots, LU_data)
        p = _permutation(LU_pivots, LU_data.shape[-2], LU_data.dtype)
    if unpack_data:
        lower, upper = _triangles(LU_data)
    return return_types.linalg_lu(p, lower, upper)


@op
def lu(
    A: Tensor, *, pivot: bool = True, out: Sequence[Tensor] | None = None
) -> return_types.linalg_lu:
    """`A = P @ L @ U`, with ones on the diagonal of `L`. Unless `pivot`, `P` is empty."""
    return lu_unpack(*lu_factor(A, pivot=pivot), unpack_pivots=pivot)


@op
def lu_solve(
    LU: Tensor,
    pivots: Tensor,
    B: Tensor,
    *,
    left: bool = True,
    adjoint: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    """`solve` for the matrix that `lu_factor` has factored, or for its `adjoint`."""
    require_matrices("LU", LU, square=True)
    _require_pivots("pivots", pivots, LU)
    _matrices.require_system(LU, B, left)
    lower, upper = _triangles(finite("LU", LU))
    p, flip = _permutation(pivots, LU.shape[-1], LU.dtype), _matrices.adjoint
    # A system from the right is the adjoint system from the left.
    b = B if left else flip(B)
    if adjoint == left:
        result = p @ divide(flip(lower), divide(flip(upper), b, upper=False), upper=True)
    else:
        result = divide(upper, divide(lower, p.mT @ b, upper=False), upper=True)
    return result if left else flip(result)


def _where_possible(a: Tensor, info: Tensor, function: Any) -> Tensor:
    failed = (info != 0)[..., None, None]
    result: Tensor = function(functions.where(failed, on_diagonal(a), a))
    return result.masked_fill(failed, math.nan)


@op
def cholesky_ex(
    A: Tensor, *, upper: bool = False, check_errors: bool = False
) -> return_types.linalg_cholesky_ex:
    """`cholesky`, and the order of the first minor that is not positive-definite, or 0.

    Unless `check_errors`, such a matrix gives NaN and no error.
    """
    require_matrices("A", A, square=True)
    (info,) = compute("cholesky_info", [A.mT if upper else A], [(A.shape[:-2], _types.int32)])
    unchecked = info * 0 if check_errors else info
    factor = _where_possible(A, unchecked, lambda a: cholesky(a, upper=upper))
    return return_types.linalg_cholesky_ex(factor, info)


@op
def lu_factor_ex(
    A: Tensor, *, pivot: bool = True, check_errors: bool = False
) -> return_types.linalg_lu_factor_ex:
    """`lu_factor`, and the place of the first zero pivot counted from 1, or 0.

    With `check_errors`, a zero pivot raises `LinAlgError`.
    """
    packed, pivots = lu_factor(A, pivot=pivot)
    zeros = diagonal(packed.detach()) == 0
    info = (((zeros.cumsum(-1) == 0).sum(-1) + 1) * zeros.any(-1)).int()
    is_refused = check_errors and not A.is_meta and zeros.any()
    require(not is_refused, "A must have full rank, got a zero pivot", errors.LinAlgError)
    return return_types.linalg_lu_factor_ex(packed, pivots, info)


@op
def inv_ex(A: Tensor, *, check_errors: bool = False) -> return_types.linalg_inv_ex:
    """`inv`, and the place of the first zero pivot counted from 1, or 0.

    Unless `check_errors`, a singular matrix gives NaN and no error.
    """
    require_matrices("A", A, square=True)
    info = lu_factor_ex(A.detach()).info
    return return_types.linalg_inv_ex(
        _where_possible(A, info * 0 if check_errors else info, inv), info
    )


@op
def solve_ex(
    A: Tensor, B: Tensor, *, left: bool = True, check_errors: bool = False
) -> return_types.linalg_solve_ex:
    """`solve`, and `info` as `inv_ex` gives it. Unless `check_errors`, a singular `A` gives NaN."""
    require_matrices("A", A, square=True)
    info = lu_factor_ex(A.detach()).info
    failed = (info * 0 if check_errors else info)[..., None, None] != 0
    result = solve(functions.where(failed, on_diagonal(A), A), B, left=left)
    failed = failed[..., 0] if _matrices.holds_vectors(A, B) else failed
    return return_types.linalg_solve_ex(result.masked_fill(failed, math.nan), info)
