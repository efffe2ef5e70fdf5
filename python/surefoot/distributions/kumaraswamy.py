"""The Kumaraswamy distribution."""

import math
from typing import ClassVar

import surefoot as sf
from surefoot import Tensor
from surefoot.distributions import constraints
from surefoot.distributions._sampling import _open_uniform
from surefoot.distributions.distribution import Distribution
from surefoot.distributions.utils import _log_beta, _Number, _Shape, euler_constant

__all__ = ["Kumaraswamy"]


class Kumaraswamy(Distribution):
    """Like `Beta`, with the CDF `1 - (1 - x ** concentration1) ** concentration0`."""

    arg_constraints: ClassVar = {
        "concentration1": constraints.positive,
        "concentration0": constraints.positive,
    }
    support = constraints.unit_interval
    has_rsample = True
    _batched = ()

    def __init__(
        self, concentration1: _Number, concentration0: _Number, validate_args: bool | None = None
    ) -> None:
        self.concentration1, self.concentration0 = self._parameters(
            concentration1=concentration1, concentration0=concentration0
        )
        super().__init__(self.concentration1.shape, validate_args=validate_args)

    def _moment(self, n: int) -> Tensor:
        return (
            self.concentration0 * _log_beta(1 + n / self.concentration1, self.concentration0).exp()
        )

    @property
    def mean(self) -> Tensor:
        return self._moment(1)

    @property
    def mode(self) -> Tensor:
        a, b = self.concentration1, self.concentration0
        return sf.where((a < 1) | (b < 1), math.nan, ((a - 1) / (a * b - 1)) ** (1 / a))

    @property
    def variance(self) -> Tensor:
        return self._moment(2) - self._moment(1).square()

    def rsample(self, sample_shape: _Shape = ()) -> Tensor:
        return self.icdf(_open_uniform(self._extended_shape(sample_shape), self.concentration1)).to(
            self.concentration1.dtype
        )

    def log_prob(self, value: Tensor) -> Tensor:
        a, b, value = self.concentration1, self.concentration0, self._checked(value)
        return (a * b).log() + sf.xlogy(a - 1, value) + sf.xlogy(b - 1, 1 - value**a)

    def cdf(self, value: Tensor) -> Tensor:
        return 1 - (1 - self._checked(value) ** self.concentration1) ** self.concentration0

    def icdf(self, value: Tensor) -> Tensor:
        value = self._as_tensor(value)
        return (-((-value).log1p() / self.concentration0).expm1()) ** (1 / self.concentration1)

    def entropy(self) -> Tensor:
        a, b = self.concentration1, self.concentration0
        return 1 - 1 / b + (1 - 1 / a) * ((b + 1).digamma() + euler_constant) - (a * b).log()
