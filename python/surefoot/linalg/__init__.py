"""Linear algebra on matrices, or on batches of them in the leading dimensions.

Decompositions and solvers run in NumPy's LAPACK, for float32, float64 and the complex dtypes. They
refuse a matrix that holds NaN or an infinity.
"""

from surefoot._C.functions import matmul
from surefoot._C.linalg import cross, diagonal, vander, vecdot, vector_norm
from surefoot.errors import LinAlgError
from surefoot.linalg._derived import cond, matrix_exp, matrix_power, matrix_rank, multi_dot, slogdet
from surefoot.linalg._factor import cholesky, det, qr
from surefoot.linalg._least_squares import lstsq, pinv
from surefoot.linalg._norms import matrix_norm, norm
from surefoot.linalg._pivoted import (
    cholesky_ex,
    inv_ex,
    lu,
    lu_factor,
    lu_factor_ex,
    lu_solve,
    solve_ex,
)
from surefoot.linalg._solve import inv, solve, solve_triangular, tensorinv, tensorsolve
from surefoot.linalg._spectral import eig, eigh, eigvals, eigvalsh, svd, svdvals

__all__ = [
    "LinAlgError",
    "cholesky",
    "cholesky_ex",
    "cond",
    "cross",
    "det",
    "diagonal",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "inv",
    "inv_ex",
    "lstsq",
    "lu",
    "lu_factor",
    "lu_factor_ex",
    "lu_solve",
    "matmul",
    "matrix_exp",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "multi_dot",
    "norm",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "solve_ex",
    "solve_triangular",
    "svd",
    "svdvals",
    "tensorinv",
    "tensorsolve",
    "vander",
    "vecdot",
    "vector_norm",
]
