"""The VonMises distribution."""

import math
from typing import ClassVar

import surefoot as sf
from surefoot import Tensor
from surefoot.distributions import constraints
from surefoot.distributions._sampling import _drawn
from surefoot.distributions.distribution import Distribution
from surefoot.distributions.utils import _Number, _Shape

__all__ = ["VonMises"]


class VonMises(Distribution):
    """An angle in [-pi, pi) with a density proportional to `exp(concentration * cos(x - loc))`."""

    arg_constraints: ClassVar = {"loc": constraints.real, "concentration": constraints.positive}
    support = constraints.real
    _batched = ()

    def __init__(
        self, loc: _Number, concentration: _Number, validate_args: bool | None = None
    ) -> None:
        self.loc, self.concentration = self._parameters(loc=loc, concentration=concentration)
        super().__init__(self.loc.shape, validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def mode(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        return 1 - sf.special.i1e(self.concentration) / sf.special.i0e(self.concentration)

    def sample(self, sample_shape: _Shape = ()) -> Tensor:
        loc = self.loc.double().expand(self._extended_shape(sample_shape))
        return _drawn(type(self).__name__, "vonmises", loc, self.concentration.double()).to(
            self.loc.dtype
        )

    def log_prob(self, value: Tensor) -> Tensor:
        height = self.concentration * ((self._checked(value) - self.loc).cos() - 1)
        return height - (math.tau * sf.special.i0e(self.concentration)).log()
