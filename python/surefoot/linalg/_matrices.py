"""Checks and small formulas for batches of matrices."""

from itertools import zip_longest

from surefoot import _types, errors
from surefoot._C import functions
from surefoot._python_op import require
from surefoot._tensor import Tensor

# The dtypes that LAPACK has, each with its real and its complex counterpart.
_COUNTERPARTS = {
    _types.float32: (_types.float32, _types.complex64),
    _types.complex64: (_types.float32, _types.complex64),
    _types.float64: (_types.float64, _types.complex128),
    _types.complex128: (_types.float64, _types.complex128),
}


def real_dtype(a: Tensor) -> _types.dtype:
    return _COUNTERPARTS[a.dtype][0]


def complex_dtype(a: Tensor) -> _types.dtype:
    return _COUNTERPARTS[a.dtype][1]


def require_matrices(name: str, a: Tensor, square: bool = False) -> None:
    shape = tuple(a.shape)
    require(a.ndim >= 2, f"{name} must have at least 2 dimensions, got shape {shape}")
    require(not square or shape[-1] == shape[-2], f"{name} must be square, got shape {shape}")
    require(
        a.dtype in _COUNTERPARTS,
        f"{name} must have dtype float32, float64, complex64 or complex128, got {a.dtype._name}",
        errors.TypeError,
    )


def finite(name: str, a: Tensor) -> Tensor:
    """Return `a`, which must be finite: on anything else LAPACK may never return."""
    good = a.detach().isfinite()
    if a.is_meta or good.all():
        return a
    rest, place = int(good.logical_not().byte().argmax()), list[int]()
    for size in reversed(a.shape):
        rest, index = divmod(rest, size)
        place.insert(0, index)
    value = a[tuple(place)].item()
    raise errors.LinAlgError(f"{name}{place} must be finite, got {value}")


def common_batch(a: Tensor, b: Tensor) -> tuple[int, ...]:
    """The shape that the batch dimensions of `A` and `B` broadcast to."""
    pairs = list(zip_longest(a.shape[-3::-1], b.shape[-3::-1], fillvalue=1))
    require(
        all(x == y or 1 in (x, y) for x, y in pairs),
        f"the batch dimensions of A and B must broadcast, got {a.shape[:-2]} and {b.shape[:-2]}",
    )
    return tuple(y if x == 1 else x for x, y in reversed(pairs))


def holds_vectors(a: Tensor, b: Tensor) -> bool:
    """Whether the right-hand side `b` is one vector, or one for each matrix of `a`."""
    return b.ndim == 1 or b.shape == a.shape[:-1]


def require_system(a: Tensor, b: Tensor, left: bool = True) -> None:
    """For `A X = B`, or `X A = B` unless `left`."""
    require(b.ndim >= 2, f"B must have at least 2 dimensions, got shape {tuple(b.shape)}")
    require(
        b.dtype is a.dtype,
        f"B must have the dtype of A, {a.dtype._name}, got {b.dtype._name}",
        errors.TypeError,
    )
    require(b.device == a.device, f"B must be on the device of A, '{a.device}', got '{b.device}'")
    dim, lines = (-2, "rows") if left else (-1, "columns")
    require(
        b.shape[dim] == a.shape[dim],
        f"B must have {a.shape[dim]} {lines} to match A of shape {tuple(a.shape)}, "
        f"got {b.shape[dim]}",
    )
    common_batch(a, b)


def adjoint(a: Tensor) -> Tensor:
    return a.mT.conj()


def diagonal(a: Tensor) -> Tensor:
    return a.diagonal(0, -2, -1)


def on_diagonal(a: Tensor) -> Tensor:
    """A square mask of the diagonal, as wide as the last dimension of `a`."""
    return functions.eye(a.shape[-1], dtype=_types.bool_, device=a.device)


def diagonal_matrix(values: Tensor) -> Tensor:
    return functions.where(on_diagonal(values), values.unsqueeze(-2), 0)


def fold_complement(basis: Tensor, grad: Tensor, count: int) -> Tensor:
    """The gradient of the first `count` columns of an orthonormal basis, from that of all of them.

    The other columns are arbitrary, except that they must turn to stay orthogonal to the first.
    """
    if basis.shape[-1] == count:
        return grad
    return grad[..., :count] - basis[..., count:] @ (
        adjoint(grad[..., count:]) @ basis[..., :count]
    )
