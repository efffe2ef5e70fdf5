"""The Exponential distribution."""

from typing import ClassVar

import surefoot as sf
from surefoot import Tensor
from surefoot.distributions import constraints
from surefoot.distributions._sampling import _open_uniform
from surefoot.distributions.exp_family import ExponentialFamily
from surefoot.distributions.utils import _Number, _Shape

__all__ = ["Exponential"]


class Exponential(ExponentialFamily):
    """The wait for an event that occurs at `rate`."""

    arg_constraints: ClassVar = {"rate": constraints.positive}
    support = constraints.nonnegative
    has_rsample = True
    _batched = ()

    def __init__(self, rate: _Number, validate_args: bool | None = None) -> None:
        (self.rate,) = self._parameters(rate=rate)
        super().__init__(self.rate.shape, validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        return self.rate.reciprocal()

    @property
    def mode(self) -> Tensor:
        return sf.zeros_like(self.rate)

    @property
    def variance(self) -> Tensor:
        return self.rate.square().reciprocal()

    def rsample(self, sample_shape: _Shape = ()) -> Tensor:
        return self.icdf(_open_uniform(self._extended_shape(sample_shape), self.rate)).to(
            self.rate.dtype
        )

    def log_prob(self, value: Tensor) -> Tensor:
        return self.rate.log() - self.rate * self._checked(value)

    def cdf(self, value: Tensor) -> Tensor:
        return -(-self.rate * self._checked(value)).expm1()

    def icdf(self, value: Tensor) -> Tensor:
        value = self._as_tensor(value)
        return -(-value).log1p() / self.rate

    def entropy(self) -> Tensor:
        return 1 - self.rate.log()
