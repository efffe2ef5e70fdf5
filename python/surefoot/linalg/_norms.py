"""Norms of matrices."""

import math

from surefoot import _types, errors
from surefoot._C import functions
from surefoot._C.linalg import vector_norm
from surefoot._python_op import Ints, op, require, require_choice, wrap_dims
from surefoot._tensor import Tensor
from surefoot.linalg._spectral import svdvals


def _widened(a: Tensor, dtype: _types.dtype | None) -> Tensor:
    require(
        a.is_floating_point() or a.is_complex(),
        f"A must have a floating-point or complex dtype, got {a.dtype._name}",
        errors.TypeError,
    )
    dtype = dtype or a.dtype
    require(
        dtype.is_complex == a.is_complex() and functions.promote_types(dtype, a.dtype) is dtype,
        f"dtype must be of the kind of {a.dtype._name} and at least as wide, got {dtype._name}",
        errors.TypeError,
    )
    return a.to(dtype)


@op
def matrix_norm(
    A: Tensor,
    ord: float | str = "fro",
    dim: Ints = (-2, -1),
    keepdim: bool = False,
    *,
    dtype: _types.dtype | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The norm of the matrices in `dim`: 'fro', 'nuc' (the sum of the singular values), or the
    largest column sum (1), singular value (2) or row sum (inf); a negative `ord` takes the least.
    """
    require(A.ndim >= 2, f"A must have at least 2 dimensions, got shape {tuple(A.shape)}")
    dims = wrap_dims(dim, A.ndim)
    require(len(dims) == 2, f"dim must name 2 dimensions, got {dim}")
    require_choice("ord", ord, "fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf)
    wide = _widened(A, dtype)
    if ord == "fro":
        return vector_norm(wide, 2, dims, keepdim)

    matrices = wide.movedim(dims, (-2, -1))
    if ord in ("nuc", 2, -2):
        sizes = svdvals(matrices)
    else:
        sizes = vector_norm(matrices, 1, -2 if ord in (1, -1) else -1)
    if isinstance(ord, str) or (ord > 0 and sizes.shape[-1] == 0):
        result = sizes.sum(-1)
    else:
        require(
            sizes.shape[-1] > 0,
            f"A must not be empty along dim for an ord of {ord}, got shape {tuple(A.shape)}",
        )
        result = sizes.amax(-1) if ord > 0 else sizes.amin(-1)
    return result.unsqueeze(min(dims)).unsqueeze(max(dims)) if keepdim else result


@op
def norm(
    A: Tensor,
    ord: float | str | None = None,
    dim: Ints | None = None,
    keepdim: bool = False,
    *,
    dtype: _types.dtype | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """`vector_norm` over one dimension or `matrix_norm` over two. With no `ord`, the 2-norm of the
    elements.
    """
    if ord is not None:
        count = A.ndim if dim is None else 1 if isinstance(dim, int) else len(dim)
        require(
            count in (1, 2),
            f"A must have 1 or 2 dimensions if ord is given without dim, got shape {tuple(A.shape)}"
            if dim is None
            else f"dim must name 1 or 2 dimensions, got {dim}",
        )
        if count == 2 or isinstance(ord, str):
            return matrix_norm(A, ord, (0, 1) if dim is None else dim, keepdim, dtype=dtype)
    return vector_norm(_widened(A, dtype), 2 if ord is None else ord, dim, keepdim)
