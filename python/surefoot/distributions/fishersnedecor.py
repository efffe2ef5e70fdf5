"""The FisherSnedecor distribution."""

import math
from typing import ClassVar

import surefoot as sf
from surefoot import Tensor
from surefoot.distributions import constraints
from surefoot.distributions._sampling import _inside, _log_gamma
from surefoot.distributions.distribution import Distribution
from surefoot.distributions.utils import _log_beta, _Number, _Shape

__all__ = ["FisherSnedecor"]


class FisherSnedecor(Distribution):
    """The ratio of two `Chi2` samples, each divided by its degrees of freedom."""

    arg_constraints: ClassVar = {"df1": constraints.positive, "df2": constraints.positive}
    support = constraints.positive
    has_rsample = True
    _batched = ()

    def __init__(self, df1: _Number, df2: _Number, validate_args: bool | None = None) -> None:
        self.df1, self.df2 = self._parameters(df1=df1, df2=df2)
        super().__init__(self.df1.shape, validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        return sf.where(self.df2 > 2, self.df2 / (self.df2 - 2), math.nan)

    @property
    def mode(self) -> Tensor:
        return sf.where(self.df1 > 2, (1 - 2 / self.df1) * self.df2 / (self.df2 + 2), math.nan)

    @property
    def variance(self) -> Tensor:
        m, n = self.df1, self.df2
        return sf.where(n > 4, 2 * self.mean.square() * (m + n - 2) / (m * (n - 4)), math.nan)

    def rsample(self, sample_shape: _Shape = ()) -> Tensor:
        call, shape = type(self).__name__, self._extended_shape(sample_shape)
        ratio = (
            _log_gamma(call, self.df1 / 2, shape) - _log_gamma(call, self.df2 / 2, shape)
        ).exp()
        return _inside(
            ratio.to(self.df1.dtype) * self.df2 / self.df1, sf.finfo(self.df1.dtype).tiny
        )

    def log_prob(self, value: Tensor) -> Tensor:
        a, b, value = self.df1 / 2, self.df2 / 2, self._checked(value)
        return (
            a * (a / b).log()
            + (a - 1) * value.log()
            - (a + b) * (a / b * value).log1p()
            - _log_beta(a, b)
        )
