"""The gamma distribution's CDF, and the slope of its quantiles, in float64.

Up to `_SWITCH` they are a power series. Beyond it they are integrals over the nearer tail, in
`u = log(t / x)`, where the density is proportional to `exp(a * u - x * expm1(u))`.
"""

import functools

import numpy as np

import surefoot as sf
from surefoot import Tensor

_SWITCH, _TERMS, _NODES = 2.0, 24, 40
_DEPTH = 32.0  # a tail ends where the density has fallen by this many factors of e


def _series(a: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
    """Return `a + n` and `x**n / (a (a + 1) ... (a + n))`, along a new last dimension."""
    n = sf.arange(_TERMS, dtype=a.dtype, device=a.device)
    shifted = a.unsqueeze(-1) + n
    return shifted, x.unsqueeze(-1) ** n * (-shifted.log().cumsum(-1)).exp()


@functools.cache
def _rule() -> tuple[list[float], list[float]]:
    nodes, weights = np.polynomial.legendre.leggauss(_NODES)
    return ((nodes + 1) / 2).tolist(), (weights / 2).tolist()


def _tail(a: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
    """Return the nodes `u` and their weights times the density; negative for the lower tail."""
    with sf.no_grad():
        gap = x - a
        above = 2 * _DEPTH / ((gap * gap + 2 * _DEPTH * x).sqrt() + gap)
        slope = -2 * gap - _DEPTH
        below = 4 * _DEPTH / ((slope * slope + 8 * _DEPTH * a).sqrt() + slope)
        end = sf.where(gap > 0, above, -below).unsqueeze(-1)
    nodes, weights = (end * a.new_tensor(part) for part in _rule())
    return nodes, weights * (a.unsqueeze(-1) * nodes - x.unsqueeze(-1) * nodes.expm1()).exp()


def _gamma_cdf(a: Tensor, x: Tensor) -> Tensor:
    """Return the regularized lower incomplete gamma function."""
    near, far = x.clamp(sf.finfo(x.dtype).tiny, _SWITCH), x.clamp(_SWITCH, 1e100)
    used = sf.where(x <= _SWITCH, near, far)
    total = sf.where(x <= _SWITCH, _series(a, near)[1].sum(-1), -_tail(a, far)[1].sum(-1))
    mass = total * (a * used.log() - used - a.lgamma()).exp()
    return sf.where(x <= 0, 0.0, sf.where((x > _SWITCH) & (x > a), 1 + mass, mass))


def _log_quantile_slope(a: Tensor, log_x: Tensor) -> Tensor:
    """Return the derivative of `log x` by `a` that keeps the CDF at `x` the same."""
    x = log_x.exp()
    shifted, terms = _series(a, x.clamp(1e-200, _SWITCH))
    digammas = a.digamma().unsqueeze(-1) + shifted.reciprocal().cumsum(-1)
    near = (terms * (digammas - log_x.unsqueeze(-1))).sum(-1)
    nodes, weights = _tail(a, x.clamp(min=_SWITCH))
    far = (weights * (nodes + (log_x - a.digamma()).unsqueeze(-1))).sum(-1)
    return sf.where(x <= _SWITCH, near, far)
