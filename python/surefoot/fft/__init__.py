"""Discrete Fourier transforms, computed by NumPy.

`n` or `s` crops the input or pads it with zeros. `norm` names the direction that is divided by the
number of points: 'backward' (the default), 'forward', or 'ortho' for its square root in both.
Integers are transformed in the default dtype, and half-precision floats in float32.
"""

from surefoot.fft._frequencies import fftfreq, hfft, hfft2, hfftn, ihfft, ihfft2, ihfftn, rfftfreq
from surefoot.fft._transforms import (
    fft,
    fft2,
    fftn,
    fftshift,
    ifft,
    ifft2,
    ifftn,
    ifftshift,
    irfft,
    irfft2,
    irfftn,
    rfft,
    rfft2,
    rfftn,
)

__all__ = [
    "fft",
    "fft2",
    "fftfreq",
    "fftn",
    "fftshift",
    "hfft",
    "hfft2",
    "hfftn",
    "ifft",
    "ifft2",
    "ifftn",
    "ifftshift",
    "ihfft",
    "ihfft2",
    "ihfftn",
    "irfft",
    "irfft2",
    "irfftn",
    "rfft",
    "rfft2",
    "rfftfreq",
    "rfftn",
]
