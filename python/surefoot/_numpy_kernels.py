"""The decompositions and transforms that NumPy computes, which `compute` calls by name."""

import bisect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from surefoot import _numpy, _types, errors
from surefoot._numpy import Array
from surefoot._python_op import require
from surefoot._tensor import Tensor

# Below this size, a general solver is faster than halving a triangular system again.
_SMALL_TRIANGLE = 64


def run(
    kernel: str, inputs: Sequence[Tensor], dtypes: Sequence[_types.dtype], options: Sequence[Any]
) -> tuple[Tensor, ...]:
    # Copies go both ways, because ops on memory that NumPy can see are no longer fused.
    arrays = [_numpy.to_array(tensor.detach().to("cpu", copy=True)) for tensor in inputs]
    try:
        with np.errstate(all="ignore"):
            results = globals()[kernel](*arrays, *options)
            results = results if isinstance(results, tuple) else (results,)
            return tuple(
                _numpy.copy_of(np.asarray(result, dtype._name, order="C"), kernel).to(
                    inputs[0].device
                )
                for result, dtype in zip(results, dtypes, strict=True)
            )
    except np.linalg.LinAlgError as error:
        raise errors.LinAlgError(f"{kernel}: LAPACK could not factor the matrix: {error}") from None
    except MemoryError as error:
        if isinstance(error, errors.Error):
            raise
        raise errors.OutOfMemoryError(f"{kernel}: the system is out of memory") from None


def _blame(factor: Callable[[Array], Any], a: Array, name: str, complaint: str) -> None:
    """Raise for the first matrix of the batch that `factor` refuses."""
    for place in np.ndindex(a.shape[:-2]):
        try:
            factor(a[place])
        except np.linalg.LinAlgError:
            subject = f"{name}{list(place) if place else ''}"
            raise errors.LinAlgError(f"backward: {subject} must be {complaint}") from None


def inv(a: Array, name: str) -> Array:
    try:
        return np.linalg.inv(a)
    except np.linalg.LinAlgError:
        _blame(np.linalg.inv, a, name, "invertible, got a singular matrix")
        raise


def solve(a: Array, b: Array) -> Array:
    try:
        # NumPy 1 takes a `b` with one dimension less than `a` for vectors.
        return np.linalg.solve(a, b[(None,) * (a.ndim - b.ndim)])
    except np.linalg.LinAlgError:
        inv(a, "A")
        raise


def solve_triangular(a: Array, b: Array, upper: bool) -> Array:
    require(
        np.diagonal(a, 0, -2, -1).all(),
        "A must be invertible, got a zero on its diagonal",
        errors.LinAlgError,
    )
    if upper:
        return _substitute(a, b)
    return _substitute(a[..., ::-1, ::-1].copy(), b[..., ::-1, :])[..., ::-1, :]


def _substitute(upper: Array, b: Array) -> Array:
    """Back substitution by blocks: NumPy has only a general solver, whose time is cubic."""
    if upper.shape[-1] <= _SMALL_TRIANGLE:
        return solve(upper, b)
    half = upper.shape[-1] // 2
    tail = _substitute(upper[..., half:, half:], b[..., half:, :])
    head = _substitute(upper[..., :half, :half], b[..., :half, :] - upper[..., :half, half:] @ tail)
    return np.concatenate([head, tail], axis=-2)


def cholesky(a: Array) -> Array:
    try:
        return np.linalg.cholesky(a)
    except np.linalg.LinAlgError:
        complaint = "positive-definite, got a matrix with an eigenvalue of at most 0"
        _blame(np.linalg.cholesky, a, "A", complaint)
        raise


def svd(a: Array, full_matrices: bool) -> Any:
    return np.linalg.svd(a, full_matrices)


def svdvals(a: Array) -> Any:
    return np.linalg.svd(a, compute_uv=False)


def cholesky_info(a: Array) -> Array:
    def is_definite(minor: Array) -> bool:
        try:
            return bool(np.isfinite(np.tril(minor)).all() and np.linalg.cholesky(minor) is not None)
        except np.linalg.LinAlgError:
            return False

    def first_failure(matrix: Array) -> int:
        orders = range(len(matrix) + 1)
        failure = bisect.bisect(orders, False, key=lambda k: not is_definite(matrix[:k, :k]))
        return failure % len(orders)

    info = np.zeros(a.shape[:-2], np.int32)
    if not is_definite(a):
        for place in np.ndindex(info.shape):
            info[place] = first_failure(a[place])
    return info


def lu(a: Array, pivot: bool) -> tuple[Array, Array]:
    """Doolittle's method, on all matrices at once: NumPy does not offer LAPACK's."""
    work, steps = a.reshape(-1, *a.shape[-2:]).copy(), min(a.shape[-2:])
    each, pivots = np.arange(len(work)), np.empty((len(work), steps), np.int32)
    for k in range(steps):
        work[:, k:, k : k + 1] -= work[:, k:, :k] @ work[:, :k, k : k + 1]
        sizes = abs(work[:, k:, k].real) + abs(work[:, k:, k].imag)
        rows = k + sizes.argmax(-1) * pivot
        work[each, k], work[each, rows] = work[each, rows], work[each, k]
        pivots[:, k] = rows + 1
        work[:, k : k + 1, k + 1 :] -= work[:, k : k + 1, :k] @ work[:, :k, k + 1 :]
        head = work[:, k, k, None]
        require(
            not work[:, k + 1 :, k][head[:, 0] == 0].any(),
            f"A must have no zero pivot unless pivot is True, got one in column {k}",
            errors.LinAlgError,
        )
        work[:, k + 1 :, k] /= np.where(head == 0, 1, head)
    return work.reshape(a.shape), pivots.reshape(*a.shape[:-2], steps)


def pivoted_order(pivots: Array, rows: int) -> Array:
    """Which row each one was, before the exchanges that `pivots` lists."""
    exchanges = pivots.reshape(-1, pivots.shape[-1]) - 1
    each, order = np.arange(len(exchanges)), np.tile(np.arange(rows), (len(exchanges), 1))
    for k, other in enumerate(exchanges.T):
        order[each, k], order[each, other] = order[each, other], order[each, k]
    return order.reshape(*pivots.shape[:-1], rows)


def slogdet(a: Array) -> Any:
    return tuple(np.linalg.slogdet(a))


det, qr = np.linalg.det, np.linalg.qr
eig, eigvals = np.linalg.eig, np.linalg.eigvals
eigh, eigvalsh = np.linalg.eigh, np.linalg.eigvalsh


# None of the transforms is scaled.
def fft(x: Array, dims: Sequence[int], inverse: bool) -> Array:
    return np.fft.ifftn(x, axes=dims, norm="forward") if inverse else np.fft.fftn(x, axes=dims)


def rfft(x: Array, dims: Sequence[int]) -> Array:
    return np.fft.rfftn(x, axes=dims)


def irfft(x: Array, dims: Sequence[int], sizes: Sequence[int]) -> Array:
    return np.fft.irfftn(x, sizes, dims, norm="forward")
