"""Exponential families."""

from collections.abc import Sequence
from typing import Any

import surefoot as sf
from surefoot import Tensor
from surefoot.distributions.distribution import Distribution
from surefoot.distributions.utils import _sum_rightmost

__all__ = ["ExponentialFamily"]


class ExponentialFamily(Distribution):
    """A density `exp(<t(x), theta> - A(theta) + k(x))`, whose entropy follows from `A`.

    Subclasses give `_natural_params`, `_log_normalizer` and `_mean_carrier_measure`.
    """

    def entropy(self) -> Tensor:
        family: Any = self
        if not hasattr(family, "_natural_params"):
            raise self._lacks("entropy")
        carrier: Tensor = family._mean_carrier_measure
        return self._tangent([0.0] * len(family._natural_params)) - carrier

    def _tangent(self, point: Sequence[Tensor | float]) -> Tensor:
        """Return the value at `point` of the plane that touches `A` at the natural parameters."""
        family: Any = self
        tracked = sf.is_grad_enabled() and any(p.requires_grad for p in family._natural_params)
        with sf.enable_grad():
            thetas = [p.clone().requires_grad_() for p in family._natural_params]
            result: Tensor = family._log_normalizer(*thetas)
            means = sf.autograd.grad(result.sum(), thetas, create_graph=tracked)
        if not tracked:
            result, thetas = result.detach(), [theta.detach() for theta in thetas]
        for end, theta, mean in zip(point, thetas, means, strict=True):
            result = result + _sum_rightmost(
                (end - theta) * mean, theta.dim() - len(self.batch_shape)
            )
        return result
