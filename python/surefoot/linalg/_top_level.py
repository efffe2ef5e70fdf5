"""The linear algebra that PyTorch has at its top level, under older conventions than `linalg`'s."""

import math
from collections.abc import Sequence

from surefoot import _checks, linalg, return_types
from surefoot._C import functions
from surefoot._python_op import op, require
from surefoot._tensor import Tensor
from surefoot.linalg import det, matrix_exp, matrix_power, slogdet
from surefoot.linalg._matrices import adjoint, finite, on_diagonal, require_matrices
from surefoot.linalg._pivoted import lu_unpack

__all__ = [
    "chain_matmul",
    "cholesky",
    "cholesky_inverse",
    "cholesky_solve",
    "det",
    "logdet",
    "lu",
    "lu_solve",
    "lu_unpack",
    "matrix_exp",
    "matrix_power",
    "pca_lowrank",
    "pinverse",
    "qr",
    "slogdet",
    "svd",
    "svd_lowrank",
    "triangular_solve",
]


def _checked(name: str, a: Tensor, square: bool = False) -> Tensor:
    require_matrices(name, a, square)
    return finite(name, a)


@op
def logdet(input: Tensor) -> Tensor:
    """The logarithm of each determinant, without overflow. A negative one gives NaN."""
    sign, size = slogdet(_checked("input", input, square=True))
    return size + sign.log() if sign.is_complex() else size.masked_fill(sign < 0, math.nan)


@op
def cholesky(input: Tensor, upper: bool = False, *, out: Tensor | None = None) -> Tensor:
    """The same as `linalg.cholesky`."""
    require_matrices("input", input, square=True)
    return linalg.cholesky(input, upper=upper)


@op
def cholesky_solve(
    input: Tensor, input2: Tensor, upper: bool = False, *, out: Tensor | None = None
) -> Tensor:
    """The `X` of `A @ X = input`, given the Cholesky factor `input2` of `A`."""
    require_matrices("input2", input2, square=True)
    lower = adjoint(input2) if upper else input2
    halfway = linalg.solve_triangular(lower, input, upper=False)
    return linalg.solve_triangular(adjoint(lower), halfway, upper=True)


@op
def cholesky_inverse(input: Tensor, upper: bool = False, *, out: Tensor | None = None) -> Tensor:
    """The inverse of the matrix whose Cholesky factor is `input`."""
    require_matrices("input", input, square=True)
    return cholesky_solve(on_diagonal(input).to(input.dtype), input, upper)


@op
def triangular_solve(
    b: Tensor, A: Tensor, upper: bool = True, transpose: bool = False, unitriangular: bool = False
) -> return_types.triangular_solve:
    """`linalg.solve_triangular` for `A` or its transpose, and a copy of `A`."""
    require_matrices("A", A, square=True)
    solution = linalg.solve_triangular(
        A.mT if transpose else A, b, upper=upper != transpose, unitriangular=unitriangular
    )
    return return_types.triangular_solve(solution, A.clone())


@op
def lu(A: Tensor, pivot: bool = True, get_infos: bool = False) -> tuple[Tensor, ...]:
    """`linalg.lu_factor`, or with `get_infos` `linalg.lu_factor_ex`."""
    return tuple((linalg.lu_factor_ex if get_infos else linalg.lu_factor)(A, pivot=pivot))


@op
def lu_solve(b: Tensor, LU_data: Tensor, LU_pivots: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`linalg.lu_solve`, with the right-hand side first."""
    return linalg.lu_solve(LU_data, LU_pivots, b)


def chain_matmul(*matrices: Tensor, out: Tensor | None = None) -> Tensor:
    """`linalg.multi_dot` of its arguments, which must all be matrices."""
    with _checks.speaking_as("chain_matmul"):
        require(matrices, "matrices must hold at least 1 tensor, got 0")
        for matrix in matrices:
            shape = tuple(_checks.instance("chain_matmul", "each matrix", matrix, Tensor).shape)
            require(len(shape) == 2, f"each matrix must have 2 dimensions, got shape {shape}")
        if len(matrices) == 1:
            return functions.cat(matrices, out=out)  # a copy
        return linalg.multi_dot(matrices, out=out)


@op
def pinverse(input: Tensor, rcond: float = 1e-15) -> Tensor:
    """The same as `linalg.pinv`."""
    return linalg.pinv(_checked("input", input), rcond)


@op
def qr(
    input: Tensor, some: bool = True, *, out: Sequence[Tensor] | None = None
) -> return_types.linalg_qr:
    """`linalg.qr`, which is 'reduced' if `some` and else 'complete'."""
    return linalg.qr(_checked("input", input), "reduced" if some else "complete")


@op
def svd(
    input: Tensor,
    some: bool = True,
    compute_uv: bool = True,
    *,
    out: Sequence[Tensor] | None = None,
) -> return_types.svd:
    """`linalg.svd` with `V` in place of `Vh`, and reduced if `some`.

    Unless `compute_uv`, `U` and `V` are square matrices of zeros.
    """
    _checked("input", input)
    if compute_uv:
        u, s, vh = linalg.svd(input, not some)
        return return_types.svd(u, s, adjoint(vh))
    u, v = (input.new_zeros((*input.shape[:-2], side, side)) for side in input.shape[-2:])
    return return_types.svd(u, linalg.svdvals(input), v)


@op
def svd_lowrank(
    A: Tensor, q: int | None = 6, niter: int | None = 2, M: Tensor | None = None
) -> return_types.svd:
    """An estimate of the first `q` parts of `svd(A - M)`, from a random subspace.

    `niter` rounds of subspace iteration refine it (Halko, Martinsson and Tropp, 2011).
    """
    q, niter = 6 if q is None else q, 2 if niter is None else niter
    require(q >= 0, f"q must be at least 0, got {q}")
    require(0 <= niter <= 1000, f"niter must be in [0, 1000], got {niter}")
    require_matrices("A", A)
    a = _checked("A", A if M is None else A - M)
    probes = functions.randn(a.shape[-1], min(q, *a.shape[-2:]), dtype=a.dtype, device=a.device)
    basis = linalg.qr(a @ probes).Q
    for _ in range(niter):
        basis = linalg.qr(a @ linalg.qr(adjoint(a) @ basis).Q).Q
    u, s, v = svd(adjoint(basis) @ a)
    return return_types.svd(basis @ u, s, v)


@op
def pca_lowrank(
    A: Tensor, q: int | None = None, center: bool = True, niter: int = 2
) -> return_types.svd:
    """`svd_lowrank` of the rows, less their mean if `center`. `V` holds the principal axes."""
    require_matrices("A", A)
    most = min(A.shape[-2:])
    require(q is None or 0 <= q <= most, f"q must be in [0, {most}], got {q}")
    return svd_lowrank(A, q, niter, A.mean(-2, keepdim=True) if center else None)


for _name in set(__all__) - {"chain_matmul", "lu_unpack", "pca_lowrank", "svd_lowrank"}:
    setattr(Tensor, _name, globals()[_name])
