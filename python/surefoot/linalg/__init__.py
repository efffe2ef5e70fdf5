"""Linear algebra on matrices, or on batches of them in the leading dimensions.

Decompositions and solvers run in NumPy's LAPACK, for float32, float64 and the complex dtypes. They
refuse a matrix that holds NaN or an infinity.
"""

from surefoot._C.linalg import cross, diagonal, vander, vecdot, vector_norm
from surefoot.errors import LinAlgError
from surefoot.linalg._factor import cholesky, det, qr
from surefoot.linalg._least_squares import lstsq, pinv
from surefoot.linalg._norms import matrix_norm, norm
from surefoot.linalg._solve import inv, solve, solve_triangular
from surefoot.linalg._spectral import eig, eigh, eigvals, eigvalsh, svd, svdvals

__all__ = [
    "LinAlgError",
    "cholesky",
    "cross",
    "det",
    "diagonal",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "inv",
    "lstsq",
    "matrix_norm",
    "norm",
    "pinv",
    "qr",
    "solve",
    "solve_triangular",
    "svd",
    "svdvals",
    "vander",
    "vecdot",
    "vector_norm",
]
