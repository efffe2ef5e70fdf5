"""What the distributions of an absolute value share."""

import math
from typing import ClassVar

import surefoot as sf
from surefoot import Tensor, _checks
from surefoot.distributions import constraints
from surefoot.distributions._maps import AbsTransform
from surefoot.distributions.cauchy import Cauchy
from surefoot.distributions.normal import Normal
from surefoot.distributions.transformed_distribution import TransformedDistribution
from surefoot.distributions.utils import _Number


class _Folded(TransformedDistribution):
    """The absolute value of a sample of `_family` that is centred on 0."""

    arg_constraints: ClassVar = {"scale": constraints.positive}
    support = constraints.nonnegative
    base_dist: Cauchy | Normal
    _family: type[Cauchy] | type[Normal]

    def __init__(self, scale: _Number, validate_args: bool | None = None) -> None:
        with _checks.speaking_as(type(self).__name__):
            base = self._family(0.0, scale, validate_args=False)
        super().__init__(base, AbsTransform(), validate_args)

    @property
    def scale(self) -> Tensor:
        """The scale of the distribution that is folded."""
        return self.base_dist.scale

    @property
    def mode(self) -> Tensor:
        return sf.zeros_like(self.scale)

    def log_prob(self, value: Tensor) -> Tensor:
        value = self._checked(value)
        return sf.where(value >= 0, self.base_dist.log_prob(value) + math.log(2), -math.inf)

    def cdf(self, value: Tensor) -> Tensor:
        return 2 * self.base_dist.cdf(self._checked(value)) - 1

    def icdf(self, value: Tensor) -> Tensor:
        value = self._as_tensor(value)
        return self.base_dist.icdf((value + 1) / 2)

    def entropy(self) -> Tensor:
        return self.base_dist.entropy() - math.log(2)
