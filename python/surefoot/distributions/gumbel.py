"""The Gumbel distribution."""

import math
from typing import ClassVar

from surefoot import Tensor
from surefoot.distributions import constraints
from surefoot.distributions._sampling import _open_uniform
from surefoot.distributions.distribution import Distribution
from surefoot.distributions.utils import _Number, _Shape, euler_constant

__all__ = ["Gumbel"]


class Gumbel(Distribution):
    """The limit of the maximum of many samples, with mode `loc`."""

    arg_constraints: ClassVar = {"loc": constraints.real, "scale": constraints.positive}
    support = constraints.real
    has_rsample = True
    _batched = ()

    def __init__(self, loc: _Number, scale: _Number, validate_args: bool | None = None) -> None:
        self.loc, self.scale = self._parameters(loc=loc, scale=scale)
        super().__init__(self.loc.shape, validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        return self.loc + self.scale * euler_constant

    @property
    def mode(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        return (math.pi * self.scale).square() / 6

    def rsample(self, sample_shape: _Shape = ()) -> Tensor:
        return self.icdf(_open_uniform(self._extended_shape(sample_shape), self.loc)).to(
            self.loc.dtype
        )

    def log_prob(self, value: Tensor) -> Tensor:
        z = (self.loc - self._checked(value)) / self.scale
        return z - z.exp() - self.scale.log()

    def cdf(self, value: Tensor) -> Tensor:
        return (-((self.loc - self._checked(value)) / self.scale).exp()).exp()

    def icdf(self, value: Tensor) -> Tensor:
        value = self._as_tensor(value)
        return self.loc - self.scale * (-value.log()).log()

    def entropy(self) -> Tensor:
        return self.scale.log() + (1 + euler_constant)
