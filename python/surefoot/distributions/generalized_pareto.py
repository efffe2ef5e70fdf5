"""The GeneralizedPareto distribution."""

import math
from typing import ClassVar

import surefoot as sf
from surefoot import Tensor
from surefoot.distributions import constraints
from surefoot.distributions._sampling import _open_uniform
from surefoot.distributions.constraints import Constraint
from surefoot.distributions.distribution import Distribution
from surefoot.distributions.utils import _Number, _Shape

__all__ = ["GeneralizedPareto"]


class GeneralizedPareto(Distribution):
    """The excess over a high threshold `loc`; `concentration` is the weight of the tail."""

    arg_constraints: ClassVar = {
        "loc": constraints.real,
        "scale": constraints.positive,
        "concentration": constraints.real,
    }
    has_rsample = True
    _batched = ()

    def __init__(
        self,
        loc: _Number,
        scale: _Number,
        concentration: _Number,
        validate_args: bool | None = None,
    ) -> None:
        self.loc, self.scale, self.concentration = self._parameters(
            loc=loc, scale=scale, concentration=concentration
        )
        super().__init__(self.loc.shape, validate_args=validate_args)

    def _hazard(self, value: Tensor) -> Tensor:
        k, z = self.concentration, (self._checked(value) - self.loc) / self.scale
        # The term in `k` gives the right gradient at 0.
        return sf.where(k == 0, z - k * z * z / 2, (k * z).log1p() / sf.where(k == 0, 1.0, k))

    @property
    def support(self) -> Constraint:
        """The values that can occur."""
        end = sf.where(self.concentration < 0, self.loc - self.scale / self.concentration, math.inf)
        return constraints.interval(self.loc, end)

    @property
    def mean(self) -> Tensor:
        return sf.where(
            self.concentration < 1, self.loc + self.scale / (1 - self.concentration), math.nan
        )

    @property
    def mode(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        k = self.concentration
        return sf.where(k < 0.5, (self.scale / (1 - k)).square() / (1 - 2 * k), math.nan)

    def rsample(self, sample_shape: _Shape = ()) -> Tensor:
        return self.icdf(_open_uniform(self._extended_shape(sample_shape), self.loc)).to(
            self.loc.dtype
        )

    def log_prob(self, value: Tensor) -> Tensor:
        return -(1 + self.concentration) * self._hazard(value) - self.scale.log()

    def cdf(self, value: Tensor) -> Tensor:
        return -(-self._hazard(value)).expm1()

    def icdf(self, value: Tensor) -> Tensor:
        value = self._as_tensor(value)
        k, hazard = self.concentration, -(-value).log1p()
        bent = (k * hazard).expm1() / sf.where(k == 0, 1.0, k)
        return self.loc + self.scale * sf.where(k == 0, hazard + k * hazard * hazard / 2, bent)

    def entropy(self) -> Tensor:
        return self.scale.log() + self.concentration + 1
