"""The Gamma distribution."""

from typing import ClassVar

import surefoot as sf
from surefoot import Tensor
from surefoot.distributions import constraints
from surefoot.distributions._incomplete_gamma import _gamma_cdf
from surefoot.distributions._sampling import _inside, _log_gamma
from surefoot.distributions.exp_family import ExponentialFamily
from surefoot.distributions.utils import _Number, _Shape

__all__ = ["Gamma"]


class Gamma(ExponentialFamily):
    """A density proportional to `x ** (concentration - 1) * exp(-rate * x)`."""

    arg_constraints: ClassVar = {
        "concentration": constraints.positive,
        "rate": constraints.positive,
    }
    support = constraints.nonnegative
    has_rsample = True
    _batched: ClassVar[tuple[str, ...]] = ()

    def __init__(
        self, concentration: _Number, rate: _Number, validate_args: bool | None = None
    ) -> None:
        self.concentration, self.rate = self._parameters(concentration=concentration, rate=rate)
        super().__init__(self.concentration.shape, validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        return self.concentration / self.rate

    @property
    def mode(self) -> Tensor:
        return ((self.concentration - 1) / self.rate).clamp(min=0)

    @property
    def variance(self) -> Tensor:
        return self.concentration / self.rate.square()

    def rsample(self, sample_shape: _Shape = ()) -> Tensor:
        logs = _log_gamma(
            type(self).__name__, self.concentration, self._extended_shape(sample_shape)
        )
        return _inside((logs.exp() / self.rate).to(self.rate.dtype), sf.finfo(self.rate.dtype).tiny)

    def log_prob(self, value: Tensor) -> Tensor:
        a, value = self.concentration, self._checked(self._as_tensor(value))
        return sf.xlogy(a, self.rate) + sf.xlogy(a - 1, value) - self.rate * value - a.lgamma()

    def cdf(self, value: Tensor) -> Tensor:
        x = self.rate * self._checked(value)
        return _gamma_cdf(self.concentration.double(), x.double()).to(x.dtype)

    def entropy(self) -> Tensor:
        a = self.concentration
        return a - self.rate.log() + a.lgamma() + (1 - a) * a.digamma()
