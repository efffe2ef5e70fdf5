"""The StudentT distribution."""

import math
from typing import ClassVar

import surefoot as sf
from surefoot import Tensor
from surefoot.distributions import constraints
from surefoot.distributions._sampling import _log_gamma
from surefoot.distributions.distribution import Distribution
from surefoot.distributions.utils import _Number, _Shape, _standard_normal

__all__ = ["StudentT"]


class StudentT(Distribution):
    """Student's t of `df` degrees of freedom, shifted by `loc` and stretched by `scale`."""

    arg_constraints: ClassVar = {
        "df": constraints.positive,
        "loc": constraints.real,
        "scale": constraints.positive,
    }
    support = constraints.real
    has_rsample = True
    _batched = ()

    def __init__(
        self,
        df: _Number,
        loc: _Number = 0.0,
        scale: _Number = 1.0,
        validate_args: bool | None = None,
    ) -> None:
        self.df, self.loc, self.scale = self._parameters(df=df, loc=loc, scale=scale)
        super().__init__(self.df.shape, validate_args=validate_args)

    def _log_volume(self) -> Tensor:
        half = self.df / 2
        return (
            self.scale.log()
            + 0.5 * (math.pi * self.df).log()
            + half.lgamma()
            - (half + 0.5).lgamma()
        )

    @property
    def mean(self) -> Tensor:
        return sf.where(self.df > 1, self.loc, math.nan)

    @property
    def mode(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        finite = self.scale.square() * self.df / (self.df - 2)
        return sf.where(self.df > 2, finite, sf.where(self.df > 1, math.inf, math.nan))

    def rsample(self, sample_shape: _Shape = ()) -> Tensor:
        shape, half = self._extended_shape(sample_shape), self.df / 2
        stretch = (0.5 * (half.log() - _log_gamma(type(self).__name__, half, shape))).exp()
        noise = _standard_normal(shape, half.dtype, half.device) * stretch.to(half.dtype)
        return self.loc + self.scale * noise

    def log_prob(self, value: Tensor) -> Tensor:
        z = (self._checked(value) - self.loc) / self.scale
        return -0.5 * (self.df + 1) * (z.square() / self.df).log1p() - self._log_volume()

    def entropy(self) -> Tensor:
        half = self.df / 2
        return self._log_volume() + (half + 0.5) * ((half + 0.5).digamma() - half.digamma())
