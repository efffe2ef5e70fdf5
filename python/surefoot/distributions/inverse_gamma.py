"""The InverseGamma distribution."""

import math
from typing import ClassVar

import surefoot as sf
from surefoot import Tensor
from surefoot.distributions import constraints
from surefoot.distributions._incomplete_gamma import _gamma_cdf
from surefoot.distributions._sampling import _log_gamma
from surefoot.distributions.distribution import Distribution
from surefoot.distributions.utils import _Number, _Shape

__all__ = ["InverseGamma"]


class InverseGamma(Distribution):
    """The reciprocal of a `Gamma` sample."""

    arg_constraints: ClassVar = {
        "concentration": constraints.positive,
        "rate": constraints.positive,
    }
    support = constraints.positive
    has_rsample = True
    _batched = ()

    def __init__(
        self, concentration: _Number, rate: _Number, validate_args: bool | None = None
    ) -> None:
        self.concentration, self.rate = self._parameters(concentration=concentration, rate=rate)
        super().__init__(self.concentration.shape, validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        return sf.where(self.concentration > 1, self.rate / (self.concentration - 1), math.inf)

    @property
    def mode(self) -> Tensor:
        return self.rate / (self.concentration + 1)

    @property
    def variance(self) -> Tensor:
        return sf.where(
            self.concentration > 2, self.mean.square() / (self.concentration - 2), math.inf
        )

    def rsample(self, sample_shape: _Shape = ()) -> Tensor:
        logs = _log_gamma(
            type(self).__name__, self.concentration, self._extended_shape(sample_shape)
        )
        return (self.rate * (-logs).exp()).to(self.rate.dtype)

    def log_prob(self, value: Tensor) -> Tensor:
        a, value = self.concentration, self._checked(value)
        return a * self.rate.log() - a.lgamma() - (a + 1) * value.log() - self.rate / value

    def cdf(self, value: Tensor) -> Tensor:
        x = self.rate / self._checked(value)
        return (1 - _gamma_cdf(self.concentration.double(), x.double())).to(x.dtype)

    def entropy(self) -> Tensor:
        a = self.concentration
        return a + self.rate.log() + a.lgamma() - (1 + a) * a.digamma()
