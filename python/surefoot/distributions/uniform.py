"""The Uniform distribution."""

import math
from typing import ClassVar

import surefoot as sf
from surefoot import Tensor
from surefoot.distributions import constraints
from surefoot.distributions.constraints import Constraint
from surefoot.distributions.distribution import Distribution, _require
from surefoot.distributions.utils import _Number, _Shape

__all__ = ["Uniform"]


class Uniform(Distribution):
    """Equal density over `[low, high)`."""

    arg_constraints: ClassVar = {"low": constraints.real, "high": constraints.real}
    has_rsample = True
    _batched = ()

    def __init__(self, low: _Number, high: _Number, validate_args: bool | None = None) -> None:
        self.low, self.high = self._parameters(low=low, high=high)
        super().__init__(self.low.shape, validate_args=validate_args)
        if self._validate_args:
            _require(type(self).__name__, "low", self.low, constraints.less_than(self.high))

    @property
    def support(self) -> Constraint:
        """The values that can occur."""
        return constraints.interval(self.low, self.high)

    @property
    def mean(self) -> Tensor:
        return (self.low + self.high) / 2

    @property
    def mode(self) -> Tensor:
        return self.high * math.nan

    @property
    def variance(self) -> Tensor:
        return (self.high - self.low).square() / 12

    def rsample(self, sample_shape: _Shape = ()) -> Tensor:
        shape = self._extended_shape(sample_shape)
        return self.icdf(sf.rand(shape, dtype=self.low.dtype, device=self.low.device))

    def log_prob(self, value: Tensor) -> Tensor:
        value = self._checked(value)
        return sf.where((self.low <= value) & (value < self.high), -self.entropy(), -math.inf)

    def cdf(self, value: Tensor) -> Tensor:
        return ((self._checked(value) - self.low) / (self.high - self.low)).clamp(0, 1)

    def icdf(self, value: Tensor) -> Tensor:
        value = self._as_tensor(value)
        return self.low + value * (self.high - self.low)

    def entropy(self) -> Tensor:
        return (self.high - self.low).log()
