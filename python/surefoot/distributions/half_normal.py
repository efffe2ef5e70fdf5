"""The HalfNormal distribution."""

import math

from surefoot import Tensor
from surefoot.distributions._folded import _Folded
from surefoot.distributions.normal import Normal

__all__ = ["HalfNormal"]


class HalfNormal(_Folded):
    """The absolute value of a `Normal` sample centred on 0."""

    base_dist: Normal
    _family = Normal

    @property
    def mean(self) -> Tensor:
        return self.scale * math.sqrt(2 / math.pi)

    @property
    def variance(self) -> Tensor:
        return self.scale.square() * (1 - 2 / math.pi)
