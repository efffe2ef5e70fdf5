"""The Normal distribution."""

import math
from typing import ClassVar

import surefoot as sf
from surefoot import Tensor
from surefoot.distributions import constraints
from surefoot.distributions.exp_family import ExponentialFamily
from surefoot.distributions.utils import _Number, _Shape, _standard_normal

__all__ = ["Normal"]


class Normal(ExponentialFamily):
    """The bell curve of mean `loc` and standard deviation `scale`."""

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
    def stddev(self) -> Tensor:
        return self.scale

    @property
    def variance(self) -> Tensor:
        return self.scale.square()

    def rsample(self, sample_shape: _Shape = ()) -> Tensor:
        shape = self._extended_shape(sample_shape)
        return self.loc + self.scale * _standard_normal(shape, self.loc.dtype, self.loc.device)

    def log_prob(self, value: Tensor) -> Tensor:
        z = (self._checked(value) - self.loc) / self.scale
        return -0.5 * z.square() - self.scale.log() - 0.5 * math.log(math.tau)

    def cdf(self, value: Tensor) -> Tensor:
        return 0.5 * ((self.loc - self._checked(value)) / (self.scale * math.sqrt(2))).erfc()

    def icdf(self, value: Tensor) -> Tensor:
        value = self._as_tensor(value)
        return self.loc + self.scale * math.sqrt(2) * sf.erfinv(2 * value - 1)

    def entropy(self) -> Tensor:
        return self.scale.log() + 0.5 * (1 + math.log(math.tau))
