"""The short-time Fourier transform, and its inverse."""

from surefoot import errors, fft
from surefoot._C import functional, functions
from surefoot._python_op import op, require, require_choice
from surefoot._tensor import Tensor


def _centred(signals: Tensor, margin: int, mode: str) -> Tensor:
    shortest = {"constant": 0, "replicate": 1, "circular": margin, "reflect": margin + 1}[mode]
    require(
        signals.shape[-1] >= shortest,
        f"input must have at least {shortest} samples to be centred in pad_mode {mode!r}, "
        f"got {signals.shape[-1]}",
    )
    return functional.pad(signals, (margin, margin), mode)


@op
def stft(
    input: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    pad_mode: str = "reflect",
    normalized: bool = False,
    onesided: bool | None = None,
    return_complex: bool | None = None,
    align_to_window: bool | None = None,
) -> Tensor:
    """The spectra of windowed frames of a signal or a batch of them, as (frequency, frame).

    Frames have `n_fft` samples and start `hop_length` apart, by default `n_fft // 4`. Real input
    needs `return_complex`; if False, a last dimension holds the real and imaginary parts.
    """
    require(
        input.ndim in (1, 2), f"input must have 1 or 2 dimensions, got shape {tuple(input.shape)}"
    )
    require(
        input.is_floating_point() or input.is_complex(),
        f"input must have a floating-point or complex dtype, got {input.dtype._name}",
        errors.TypeError,
    )
    require(1 <= n_fft < 2**31, f"n_fft must be in [1, 2**31), got {n_fft}")
    hop = n_fft // 4 if hop_length is None else hop_length
    require(hop >= 1, f"hop_length must be at least 1, got {hop}")
    width = n_fft if win_length is None else win_length
    require(1 <= width <= n_fft, f"win_length must be in [1, {n_fft}], got {width}")
    if window is None:
        window = input.real.new_ones(()).expand(width)
    require(
        window.shape == (width,), f"window must have shape {(width,)}, got {tuple(window.shape)}"
    )
    require_choice("pad_mode", pad_mode, "constant", "reflect", "replicate", "circular")
    is_complex = input.is_complex() or window.is_complex()
    require(not (onesided and is_complex), "onesided must not be True for complex input or window")
    require(is_complex or return_complex is not None, "return_complex must be given for real input")
    require(
        not center or align_to_window is None,
        f"align_to_window must be None if center is True, got {align_to_window}",
    )

    margins = (n_fft - width) // 2, (n_fft - width + 1) // 2
    signals = input if input.ndim == 2 else input.unsqueeze(0)
    if center:
        signals = _centred(signals, n_fft // 2, pad_mode)
    elif align_to_window:
        signals = functional.pad(signals, margins)
    count, length = signals.shape
    require(n_fft <= length, f"n_fft must be at most the padded length {length}, got {n_fft}")
    frames = signals.contiguous().as_strided(
        (count, 1 + (length - n_fft) // hop, n_fft), (length, min(hop, length), 1)
    )
    transform = fft.fft if is_complex or onesided is False else fft.rfft
    spectra = transform(
        frames * functional.pad(window, margins), norm="ortho" if normalized else None
    )
    result = spectra.mT if input.ndim == 2 else spectra.mT.squeeze(0)
    return functions.view_as_real(result) if return_complex is False else result


def _overlap_add(frames: Tensor, hop: int) -> Tensor:
    """Each (frame, sample) matrix as one signal, whose frames start `hop` apart."""
    count, width = frames.shape[-2:]
    starts = functions.arange(count, device=frames.device) * hop
    places = starts[:, None] + functions.arange(width, device=frames.device)
    silence = frames.new_zeros((*frames.shape[:-2], width + hop * (count - 1)))
    return silence.index_add(-1, places.flatten(), frames.flatten(-2))


@op
def istft(
    input: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    normalized: bool = False,
    onesided: bool | None = None,
    length: int | None = None,
    return_complex: bool = False,
) -> Tensor:
    """The signal whose `stft` is nearest to `input`, cropped or padded to `length`.

    The windows must leave no sample of it uncovered.
    """
    shape = tuple(input.shape)
    require(
        input.is_complex(),
        f"input must have a complex dtype, got {input.dtype._name}",
        errors.TypeError,
    )
    require(
        input.ndim in (2, 3) and shape[-1] > 0,
        f"input must be ([batch,] frequency, frame), with a frame, got shape {shape}",
    )
    require(1 <= n_fft < 2**31, f"n_fft must be in [1, 2**31), got {n_fft}")
    onesided = shape[-2] != n_fft if onesided is None else onesided
    bins = n_fft // 2 + 1 if onesided else n_fft
    require(shape[-2] == bins, f"input must have {bins} frequencies, got shape {shape}")
    width = n_fft if win_length is None else win_length
    require(1 <= width <= n_fft, f"win_length must be in [1, {n_fft}], got {width}")
    hop = n_fft // 4 if hop_length is None else hop_length
    require(1 <= hop <= width, f"hop_length must be in [1, {width}], got {hop}")
    window = input.real.new_ones(width) if window is None else window
    require(
        window.shape == (width,), f"window must have shape {(width,)}, got {tuple(window.shape)}"
    )
    require(not (onesided and return_complex), "return_complex must be False for onesided input")
    require(
        return_complex or not window.is_complex(),
        "return_complex must be True for a complex window",
    )
    require(length is None or length >= 0, f"length must be at least 0, got {length}")

    transform = fft.ifft if return_complex else fft.irfft
    window = functional.pad(window, ((n_fft - width) // 2, (n_fft - width + 1) // 2))
    frames = transform(input.mT, n_fft, norm="ortho" if normalized else None) * window
    start = n_fft // 2 if center else 0
    kept = slice(start, (-start or None) if length is None else start + length)
    signals = _overlap_add(frames, hop)[..., kept]
    cover = _overlap_add(window.square().expand(shape[-1], n_fft), hop)[kept]
    require(
        cover.is_meta or not (cover.abs() < 1e-11).any(),
        "window must cover every sample when its copies overlap, got a gap",
    )
    missing = 0 if length is None else length - len(cover)
    return functional.pad(signals / cover, (0, missing))
