"""The LogisticNormal distribution."""

from typing import Any, ClassVar

from surefoot import Tensor, _checks
from surefoot.distributions import constraints
from surefoot.distributions._maps import StickBreakingTransform
from surefoot.distributions.normal import Normal
from surefoot.distributions.transformed_distribution import TransformedDistribution
from surefoot.distributions.utils import _Number

__all__ = ["LogisticNormal"]


class LogisticNormal(TransformedDistribution):
    """A vector of probabilities, made from `Normal` samples by breaking a stick."""

    arg_constraints: ClassVar = {"loc": constraints.real, "scale": constraints.positive}
    support = constraints.simplex
    base_dist: Any

    def __init__(self, loc: _Number, scale: _Number, validate_args: bool | None = None) -> None:
        with _checks.speaking_as(type(self).__name__):
            base = Normal(loc, scale, validate_args)
        super().__init__(
            base if base.batch_shape else base.expand((1,)), StickBreakingTransform(), validate_args
        )

    def _normal(self) -> Normal:
        return _checks.instance(type(self).__name__, "base_dist", self.base_dist.base_dist, Normal)

    @property
    def loc(self) -> Tensor:
        """The mean of the underlying normal."""
        return self._normal().loc

    @property
    def scale(self) -> Tensor:
        """The standard deviation of the underlying normal."""
        return self._normal().scale
