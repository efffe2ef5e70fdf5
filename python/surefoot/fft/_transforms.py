"""The transforms and their gradients."""

import math
from collections.abc import Sequence
from typing import Any, Literal, cast

from surefoot import _types, errors
from surefoot._C import functions
from surefoot._python_op import Ints, compute, op, require, require_choice, wrap_dims
from surefoot._tensor import Tensor
from surefoot.autograd.function import Function


def _shape_with(x: Tensor, dim: int, size: int) -> tuple[int, ...]:
    return (*x.shape[:dim], size, *x.shape[dim + 1 :])


def _resized(x: Tensor, dim: int, size: int) -> Tensor:
    if size <= x.shape[dim]:
        return x.narrow(dim, 0, size)
    return functions.cat([x, x.new_zeros(_shape_with(x, dim, size - x.shape[dim]))], dim)


def _complex_dtype(x: Tensor) -> _types.dtype:
    return functions.promote_types(x.dtype, _types.complex64)


# These three are not scaled, which makes the inverse transform the adjoint of the forward one.
class _Fft(Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, dims: Sequence[int], inverse: bool) -> Tensor:
        ctx.dims, ctx.inverse = dims, inverse
        return compute("fft", [x], [(x.shape, x.dtype)], dims, inverse)[0]

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Any:
        return _Fft.apply(grads[0], ctx.dims, not ctx.inverse), None, None


class _Rfft(Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, dims: Sequence[int]) -> Tensor:
        ctx.dims, ctx.size = dims, x.shape[dims[-1]]
        shape = _shape_with(x, dims[-1], ctx.size // 2 + 1)
        return compute("rfft", [x], [(shape, _complex_dtype(x))], dims)[0]

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Any:
        return _Fft.apply(_resized(grads[0], ctx.dims[-1], ctx.size), ctx.dims, True).real, None


class _Irfft(Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, dims: Sequence[int], sizes: Sequence[int]) -> Tensor:
        ctx.dims, ctx.size = dims, sizes[-1]
        layout = _shape_with(x, dims[-1], ctx.size), x.real.dtype
        return compute("irfft", [x], [layout], dims, sizes)[0]

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Any:
        half = _Rfft.apply(grads[0], ctx.dims).movedim(ctx.dims[-1], -1)
        # A frequency that is not its own mirror image stands for two.
        frequency = functions.arange(half.shape[-1], device=half.device)
        count = functions.where((frequency == 0) | (2 * frequency == ctx.size), 1, 2)
        return (half * count).movedim(-1, ctx.dims[-1]), None, None


def _unscaled(kind: str, x: Tensor, dims: Sequence[int], sizes: Sequence[int]) -> Tensor:
    if kind == "rfft":
        return cast(Tensor, _Rfft.apply(x, dims))
    if kind == "irfft":
        return cast(Tensor, _Irfft.apply(x, dims, sizes))
    return cast(Tensor, _Fft.apply(x, dims, kind == "ifft"))


def _geometry(
    x: Tensor, name: str, given: Ints | None, dim: Ints | None, from_half: bool
) -> tuple[tuple[int, ...], list[int]]:
    """The dimensions to transform, and the length of the signal in each."""
    wanted = [given] if isinstance(given, int) else given
    if dim is None:
        count = x.ndim if wanted is None else len(wanted)
        require(count <= x.ndim, f"{name} must hold at most {x.ndim} sizes, got {given}")
        dim = range(x.ndim - count, x.ndim)
    dims = wrap_dims(dim, x.ndim)
    sizes = [x.shape[each] for each in dims]
    if from_half and sizes:
        sizes[-1] = 2 * (sizes[-1] - 1)
    if wanted is not None:
        require(
            len(wanted) == len(dims), f"{name} must hold a size for each of dim {dim}, got {given}"
        )
        keeps = [name == "s" and size == -1 for size in wanted]
        require(
            all(keep or size >= 1 for keep, size in zip(keeps, wanted, strict=True)),
            f"{name} must be at least 1{' or -1 in each dimension' * (name == 's')}, got {given}",
        )
        sizes = [own if new == -1 else new for own, new in zip(sizes, wanted, strict=True)]
    require(
        all(size >= 1 for size in sizes),
        f"input must give at least 1 point in each of dim {dims}, got shape {tuple(x.shape)}",
    )
    return dims, sizes


def _transform(
    kind: Literal["fft", "ifft", "rfft", "irfft"],
    x: Tensor,
    name: str,
    given: Ints | None,
    dim: Ints | None,
    norm: str | None,
) -> Tensor:
    require_choice("norm", norm, None, "backward", "forward", "ortho")
    dims, sizes = _geometry(x, name, given, dim, kind == "irfft")
    require(dims or kind in ("fft", "ifft"), "dim must name at least one dimension, got ()")
    if not (x.is_floating_point() or x.is_complex()):
        x = x.to(functions.get_default_dtype())
    if kind == "rfft":
        require(
            not x.is_complex(),
            f"input must have a real dtype, got {x.dtype._name}",
            errors.TypeError,
        )
        x = x.to(functions.promote_types(x.dtype, _types.float32))
    else:
        x = x.to(_complex_dtype(x))
    if not dims:
        return x.clone()

    for each, size in zip(dims, sizes, strict=True):
        x = _resized(x, each, size // 2 + 1 if kind == "irfft" and each == dims[-1] else size)
    result = _unscaled(kind, x, dims, sizes)
    if norm == "ortho":
        return result.mul(1 / math.sqrt(math.prod(sizes)))
    return (
        result.mul(1 / math.prod(sizes)) if kind.startswith("i") != (norm == "forward") else result
    )


@op
def fft(
    input: Tensor,
    n: int | None = None,
    dim: int = -1,
    norm: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """The Fourier transform along `dim`."""
    return _transform("fft", input, "n", n, dim, norm)


@op
def ifft(
    input: Tensor,
    n: int | None = None,
    dim: int = -1,
    norm: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """The inverse Fourier transform along `dim`."""
    return _transform("ifft", input, "n", n, dim, norm)


@op
def rfft(
    input: Tensor,
    n: int | None = None,
    dim: int = -1,
    norm: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """The Fourier transform of real input, without its negative frequencies, along `dim`."""
    return _transform("rfft", input, "n", n, dim, norm)


@op
def irfft(
    input: Tensor,
    n: int | None = None,
    dim: int = -1,
    norm: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """The real signal whose `rfft` is `input`, along `dim`. An odd length needs `n`."""
    return _transform("irfft", input, "n", n, dim, norm)


@op
def fft2(
    input: Tensor,
    s: Ints | None = None,
    dim: Ints | None = (-2, -1),
    norm: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """`fftn` in the last two dimensions, by default."""
    return _transform("fft", input, "s", s, dim, norm)


@op
def ifft2(
    input: Tensor,
    s: Ints | None = None,
    dim: Ints | None = (-2, -1),
    norm: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """`ifftn` in the last two dimensions, by default."""
    return _transform("ifft", input, "s", s, dim, norm)


@op
def rfft2(
    input: Tensor,
    s: Ints | None = None,
    dim: Ints | None = (-2, -1),
    norm: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """`rfftn` in the last two dimensions, by default."""
    return _transform("rfft", input, "s", s, dim, norm)


@op
def irfft2(
    input: Tensor,
    s: Ints | None = None,
    dim: Ints | None = (-2, -1),
    norm: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """`irfftn` in the last two dimensions, by default."""
    return _transform("irfft", input, "s", s, dim, norm)


@op
def fftn(
    input: Tensor,
    s: Ints | None = None,
    dim: Ints | None = None,
    norm: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """The Fourier transform in `dim`: by default all, or the last `len(s)`."""
    return _transform("fft", input, "s", s, dim, norm)


@op
def ifftn(
    input: Tensor,
    s: Ints | None = None,
    dim: Ints | None = None,
    norm: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """The inverse Fourier transform in `dim`: by default all, or the last `len(s)`."""
    return _transform("ifft", input, "s", s, dim, norm)


@op
def rfftn(
    input: Tensor,
    s: Ints | None = None,
    dim: Ints | None = None,
    norm: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """`fftn` of real input, without the negative frequencies of the last dimension."""
    return _transform("rfft", input, "s", s, dim, norm)


@op
def irfftn(
    input: Tensor,
    s: Ints | None = None,
    dim: Ints | None = None,
    norm: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """The real signal whose `rfftn` is `input`."""
    return _transform("irfft", input, "s", s, dim, norm)


def _shifted(x: Tensor, dim: Ints | None, back: bool) -> Tensor:
    dims = wrap_dims(range(x.ndim) if dim is None else dim, x.ndim)
    for each in dims:
        size = x.shape[each]
        cut = size // 2 if back else (size + 1) // 2
        x = functions.cat(x.split([cut, size - cut], each)[::-1], each)
    return x if dims else x.clone()


@op
def fftshift(input: Tensor, dim: Ints | None = None) -> Tensor:
    """A spectrum with its zero frequency moved to the middle of `dim`, or of every dimension."""
    return _shifted(input, dim, back=False)


@op
def ifftshift(input: Tensor, dim: Ints | None = None) -> Tensor:
    """The inverse of `fftshift`."""
    return _shifted(input, dim, back=True)
