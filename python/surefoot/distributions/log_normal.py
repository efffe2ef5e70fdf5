"""The LogNormal distribution."""

from typing import ClassVar

from surefoot import Tensor, _checks
from surefoot.distributions import constraints
from surefoot.distributions._maps import ExpTransform
from surefoot.distributions.normal import Normal
from surefoot.distributions.transformed_distribution import TransformedDistribution
from surefoot.distributions.utils import _Number

__all__ = ["LogNormal"]


class LogNormal(TransformedDistribution):
    """The exponential of a `Normal` sample."""

    arg_constraints: ClassVar = {"loc": constraints.real, "scale": constraints.positive}
    support = constraints.positive
    base_dist: Normal

    def __init__(self, loc: _Number, scale: _Number, validate_args: bool | None = None) -> None:
        with _checks.speaking_as(type(self).__name__):
            base = Normal(loc, scale, validate_args)
        super().__init__(base, ExpTransform(), validate_args)

    @property
    def loc(self) -> Tensor:
        """The mean of the underlying normal."""
        return self.base_dist.loc

    @property
    def scale(self) -> Tensor:
        """The standard deviation of the underlying normal."""
        return self.base_dist.scale

    @property
    def mean(self) -> Tensor:
        return (self.loc + self.scale.square() / 2).exp()

    @property
    def mode(self) -> Tensor:
        return (self.loc - self.scale.square()).exp()

    @property
    def variance(self) -> Tensor:
        return self.scale.square().expm1() * self.mean.square()

    def entropy(self) -> Tensor:
        return self.base_dist.entropy() + self.loc
