"""Inverses and square systems of equations."""

import math
from collections.abc import Sequence
from typing import Any

from surefoot._C import functions
from surefoot._python_op import compute, op, require, wrap_dims
from surefoot._tensor import Tensor
from surefoot.autograd.function import Function
from surefoot.linalg._matrices import (
    adjoint,
    common_batch,
    finite,
    holds_vectors,
    on_diagonal,
    require_matrices,
    require_system,
)


class Inv(Function):
    @staticmethod
    def forward(ctx: Any, a: Tensor, name: str = "A") -> Tensor:
        (result,) = compute("inv", [a], [(a.shape, a.dtype)], name)
        ctx.save_for_backward(result)
        return result

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Any:
        back = adjoint(ctx.saved_tensors[0])
        return -(back @ grads[0] @ back), None


class Solve(Function):
    """`a^-1 b`. Unless `upper` is None, it tells outside which triangle `a` holds zeros."""

    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor, upper: bool | None) -> Tensor:
        layout = [((*common_batch(a, b), *b.shape[-2:]), a.dtype)]
        if upper is None:
            (result,) = compute("solve", [a, b], layout)
        else:
            (result,) = compute("solve_triangular", [a, b], layout, upper)
        ctx.upper = upper
        ctx.save_for_backward(a, result)
        return result

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Any:
        a, result = ctx.saved_tensors
        grad_b = divide(adjoint(a), grads[0], None if ctx.upper is None else not ctx.upper)
        return -(grad_b @ adjoint(result)) if ctx.needs_input_grad[0] else None, grad_b, None


def divide(a: Tensor, b: Tensor, upper: bool | None = None, left: bool = True) -> Tensor:
    """`a^-1 b`, or `b a^-1` unless `left`, with no checks."""
    if not left:
        return divide(a.mT, b.mT, None if upper is None else not upper).mT
    if a.ndim == 2 and b.ndim > 2:  # as more columns, so that `a` is factored once
        columns = b.movedim(-2, 0)
        return divide(a, columns.flatten(1), upper).reshape(columns.shape).movedim(0, -2)
    result: Tensor = Solve.apply(a, b, upper)
    return result


def _checked_inverse(name: str, a: Tensor) -> Tensor:
    require_matrices(name, a, square=True)
    result: Tensor = Inv.apply(finite(name, a), name)
    return result


@op
def inv(A: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The inverse of each square matrix. A singular one raises `LinAlgError`."""
    return _checked_inverse("A", A)


@op
def inverse(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The inverse of each square matrix, as `linalg.inv` gives it."""
    return _checked_inverse("input", input)


@op
def solve(A: Tensor, B: Tensor, *, left: bool = True, out: Tensor | None = None) -> Tensor:
    """The `X` of `A @ X = B`, or of `X @ A = B` unless `left`. `B` may hold vectors or matrices."""
    require_matrices("A", A, square=True)
    vectors = holds_vectors(A, B)
    require(left or not vectors, f"B must hold matrices unless left, got shape {tuple(B.shape)}")
    columns = B.unsqueeze(-1) if vectors else B
    require_system(A, columns, left)
    result = divide(finite("A", A), columns, left=left)
    return result.squeeze(-1) if vectors else result


@op
def solve_triangular(
    A: Tensor,
    B: Tensor,
    *,
    upper: bool,
    left: bool = True,
    unitriangular: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    """`solve` with one triangle of `A`, and with ones for its diagonal if `unitriangular`."""
    require_matrices("A", A, square=True)
    require_system(A, B, left)
    triangle = A.triu() if upper else A.tril()
    if unitriangular:
        triangle = functions.where(on_diagonal(A), 1, triangle)
    return divide(finite("A", triangle), B, upper, left)


def _as_square(a: Tensor, count: int) -> Tensor:
    """The matrix whose rows are the first `count` dimensions."""
    side = math.prod(a.shape[:count])
    require(
        side == math.prod(a.shape[count:]),
        f"the first {count} dimensions of A must hold as many elements as the others, "
        f"got shape {tuple(a.shape)}",
    )
    return a.reshape(side, side)


@op
def tensorinv(A: Tensor, ind: int = 2, *, out: Tensor | None = None) -> Tensor:
    """The inverse of `A` under `tensordot` over `ind` dimensions."""
    require(1 <= ind <= A.ndim, f"ind must be in [1, {A.ndim}], got {ind}")
    return inv(_as_square(A, ind)).reshape((*A.shape[ind:], *A.shape[:ind]))


@op
def tensorsolve(
    A: Tensor, B: Tensor, dims: Sequence[int] | None = None, *, out: Tensor | None = None
) -> Tensor:
    """The `X` of `tensordot(A, X, X.ndim) = B`, once `dims` of `A` have moved to its end."""
    moved = wrap_dims(dims or (), A.ndim, "dims")
    a = A.permute((*(dim for dim in range(A.ndim) if dim not in moved), *moved))
    require(
        a.shape[: B.ndim] == B.shape,
        f"B must have the first sizes of A, {tuple(a.shape)}, got shape {tuple(B.shape)}",
    )
    return solve(_as_square(a, B.ndim), B.flatten()).reshape(a.shape[B.ndim :])
