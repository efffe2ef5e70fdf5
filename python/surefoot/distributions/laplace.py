"""The Laplace distribution."""

from typing import ClassVar

import surefoot as sf
from surefoot import Tensor
from surefoot.distributions import constraints
from surefoot.distributions._sampling import _open_uniform
from surefoot.distributions.distribution import Distribution
from surefoot.distributions.utils import _Number, _Shape

__all__ = ["Laplace"]


class Laplace(Distribution):
    """A density that falls as `exp(-|x - loc| / scale)`."""

    arg_constraints: ClassVar = {"loc": constraints.real, "scale": constraints.positive}
    support = constraints.real
    has_rsample = True
    _batched = ()

    def __init__(self, loc: _Number, scale: _Number, validate_args: bool | None = None) -> None:
        self.loc, self.scale = self._parameters(loc=loc, scale=scale)
        super().__init__(self.loc.shape, validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def mode(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        return 2 * self.scale.square()

    def rsample(self, sample_shape: _Shape = ()) -> Tensor:
        return self.icdf(_open_uniform(self._extended_shape(sample_shape), self.loc)).to(
            self.loc.dtype
        )

    def log_prob(self, value: Tensor) -> Tensor:
        return -(self._checked(value) - self.loc).abs() / self.scale - (2 * self.scale).log()

    def cdf(self, value: Tensor) -> Tensor:
        z = (self._checked(value) - self.loc) / self.scale
        return 0.5 - 0.5 * z.sign() * (-z.abs()).expm1()

    def icdf(self, value: Tensor) -> Tensor:
        value = self._as_tensor(value)
        return self.loc + self.scale * sf.where(
            value < 0.5, (2 * value).log(), -(2 - 2 * value).log()
        )

    def entropy(self) -> Tensor:
        return 1 + (2 * self.scale).log()
