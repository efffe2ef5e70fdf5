"""The Weibull distribution."""

from typing import ClassVar

import surefoot as sf
from surefoot import Tensor
from surefoot.distributions import constraints
from surefoot.distributions._sampling import _open_uniform
from surefoot.distributions.distribution import Distribution
from surefoot.distributions.utils import _Number, _Shape, euler_constant

__all__ = ["Weibull"]


class Weibull(Distribution):
    """A lifetime that exceeds `x` with probability `exp(-(x / scale) ** concentration)`."""

    arg_constraints: ClassVar = {
        "scale": constraints.positive,
        "concentration": constraints.positive,
    }
    support = constraints.positive
    has_rsample = True
    _batched = ()

    def __init__(
        self, scale: _Number, concentration: _Number, validate_args: bool | None = None
    ) -> None:
        self.scale, self.concentration = self._parameters(scale=scale, concentration=concentration)
        super().__init__(self.scale.shape, validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        return self.scale * (1 + 1 / self.concentration).lgamma().exp()

    @property
    def mode(self) -> Tensor:
        return self.scale * (1 - 1 / self.concentration).clamp(min=0) ** (1 / self.concentration)

    @property
    def variance(self) -> Tensor:
        return (
            self.scale.square() * (1 + 2 / self.concentration).lgamma().exp() - self.mean.square()
        )

    def rsample(self, sample_shape: _Shape = ()) -> Tensor:
        return self.icdf(_open_uniform(self._extended_shape(sample_shape), self.scale)).to(
            self.scale.dtype
        )

    def log_prob(self, value: Tensor) -> Tensor:
        k, z = self.concentration, self._checked(value) / self.scale
        return (k / self.scale).log() + sf.xlogy(k - 1, z) - z**k

    def cdf(self, value: Tensor) -> Tensor:
        return -(-((self._checked(value) / self.scale) ** self.concentration)).expm1()

    def icdf(self, value: Tensor) -> Tensor:
        value = self._as_tensor(value)
        return self.scale * (-(-value).log1p()) ** (1 / self.concentration)

    def entropy(self) -> Tensor:
        k = self.concentration
        return euler_constant * (1 - 1 / k) + (self.scale / k).log() + 1
