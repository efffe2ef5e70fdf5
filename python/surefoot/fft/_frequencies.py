"""The frequencies that transforms give, and the transforms of Hermitian signals."""

from surefoot import _types, errors
from surefoot._C import functions
from surefoot._python_op import Ints, op, require, require_choice
from surefoot._tensor import Tensor
from surefoot.fft._transforms import irfft, irfftn, rfft, rfftn

_Device = _types.device | str | None


def _frequencies(
    n: int, count: int, d: float, dtype: _types.dtype | None, device: _Device
) -> Tensor:
    require(n >= 0, f"n must be at least 0, got {n}")
    dtype = functions.get_default_dtype() if dtype is None else dtype
    require(
        dtype.is_floating_point or dtype.is_complex,
        f"dtype must be a floating-point or complex one, got {dtype._name}",
        errors.TypeError,
    )
    return functions.arange(count, dtype=_types.float64, device=device).div(n * d).to(dtype)


@op
def fftfreq(
    n: int,
    d: float = 1.0,
    *,
    out: Tensor | None = None,
    dtype: _types.dtype | None = None,
    device: _Device = None,
    requires_grad: bool = False,
) -> Tensor:
    """The frequency of each result of `fft`, for `n` samples that are `d` apart."""
    sizes = _frequencies(n, n // 2 + 1, d, dtype, device)
    return functions.cat([sizes[: (n + 1) // 2], -sizes[1:].flip(0)]).requires_grad_(requires_grad)


@op
def rfftfreq(
    n: int,
    d: float = 1.0,
    *,
    out: Tensor | None = None,
    dtype: _types.dtype | None = None,
    device: _Device = None,
    requires_grad: bool = False,
) -> Tensor:
    """The frequency of each result of `rfft`, for `n` samples that are `d` apart."""
    return _frequencies(n, n // 2 + 1, d, dtype, device).requires_grad_(requires_grad)


def _opposite(norm: str | None) -> str:
    require_choice("norm", norm, None, "backward", "forward", "ortho")
    return {"forward": "backward", "ortho": "ortho"}.get(norm or "backward", "forward")


@op
def hfft(
    input: Tensor,
    n: int | None = None,
    dim: int = -1,
    norm: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """The real Fourier transform of a Hermitian signal, given its first half."""
    return irfft(input.conj(), n, dim, _opposite(norm))


@op
def ihfft(
    input: Tensor,
    n: int | None = None,
    dim: int = -1,
    norm: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """The inverse of `hfft`."""
    return rfft(input, n, dim, _opposite(norm)).conj()


@op
def hfftn(
    input: Tensor,
    s: Ints | None = None,
    dim: Ints | None = None,
    norm: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """`hfft` in the last of `dim`, and `fft` in the others."""
    return irfftn(input.conj(), s, dim, _opposite(norm))


@op
def ihfftn(
    input: Tensor,
    s: Ints | None = None,
    dim: Ints | None = None,
    norm: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """The inverse of `hfftn`."""
    return rfftn(input, s, dim, _opposite(norm)).conj()


@op
def hfft2(
    input: Tensor,
    s: Ints | None = None,
    dim: Ints | None = (-2, -1),
    norm: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """`hfftn` in the last two dimensions, by default."""
    return hfftn(input, s, dim, norm)


@op
def ihfft2(
    input: Tensor,
    s: Ints | None = None,
    dim: Ints | None = (-2, -1),
    norm: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """The inverse of `hfft2`."""
    return ihfftn(input, s, dim, norm)
