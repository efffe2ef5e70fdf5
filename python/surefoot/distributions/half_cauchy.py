"""The HalfCauchy distribution."""

import math

import surefoot as sf
from surefoot import Tensor
from surefoot.distributions._folded import _Folded
from surefoot.distributions.cauchy import Cauchy

__all__ = ["HalfCauchy"]


class HalfCauchy(_Folded):
    """The absolute value of a `Cauchy` sample centred on 0."""

    _family = Cauchy

    @property
    def mean(self) -> Tensor:
        return sf.full_like(self.scale, math.inf)

    @property
    def variance(self) -> Tensor:
        return self.mean
