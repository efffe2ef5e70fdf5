"""Samplers beyond the tensor ops. NumPy draws those that need rejection."""

from typing import Any

import numpy as np

import surefoot as sf
from surefoot import Tensor, errors
from surefoot.distributions._incomplete_gamma import _log_quantile_slope
from surefoot.distributions.utils import _Shape


def _open_uniform(shape: _Shape, like: Tensor) -> Tensor:
    """Return uniform numbers that are never 0 or 1, in at least single precision."""
    dtype = sf.promote_types(like.dtype, sf.float32)
    return sf.rand(shape, dtype=dtype, device=like.device).clamp(min=sf.finfo(dtype).eps / 4)


def _drawn(call: str, method: str, *parameters: Tensor) -> Tensor:
    """Return float64 samples by a method of NumPy's generator, seeded from the default one."""
    first = parameters[0]
    if first.is_meta:
        return sf.empty(first.shape, dtype=sf.float64, device=first.device)
    source = np.random.default_rng(sf.randint(2**62, (2,), device="cpu").tolist())
    arrays = [p.detach().to("cpu", copy=True).numpy() for p in parameters]
    try:
        values = getattr(source, method)(*arrays)
    except ValueError as error:
        raise errors.ValueError(f"{call}: cannot sample with these parameters: {error}") from None
    return sf.tensor(np.asarray(values, np.float64), device=first.device)


class _LogGamma(sf.autograd.Function):
    """The logarithm of a gamma sample, which moves with the concentration at a fixed quantile."""

    @staticmethod
    def forward(ctx: Any, concentration: Tensor, call: str) -> Tensor:
        # A sample of a small concentration underflows, but this way its logarithm does not.
        boost = _open_uniform(concentration.shape, concentration).log() / concentration
        result = _drawn(call, "standard_gamma", concentration + 1).log() + boost
        ctx.save_for_backward(concentration, result)
        return result

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Any:
        return grads[0] * _log_quantile_slope(*ctx.saved_tensors), None


def _log_gamma(call: str, concentration: Tensor, shape: _Shape) -> Tensor:
    """Return the logarithms of gamma samples of rate 1, in float64."""
    result: Tensor = _LogGamma.apply(concentration.double().expand(shape), call)
    return result


def _inside(sample: Tensor, low: float | None, high: float | None = None) -> Tensor:
    """Clamp a sample that rounding may have put on the edge of its support; keep its gradient."""
    fixed = sample.detach().clamp(low, high)
    return fixed + (sample - sample.detach()).nan_to_num(0.0) if sample.requires_grad else fixed


def _in_unit_interval(sample: Tensor) -> Tensor:
    limits = sf.finfo(sample.dtype)
    return _inside(sample, limits.tiny, 1 - limits.eps / 2)
