"""The Pareto distribution."""

from typing import ClassVar

from surefoot import Tensor
from surefoot.distributions import constraints
from surefoot.distributions._sampling import _open_uniform
from surefoot.distributions.constraints import Constraint
from surefoot.distributions.distribution import Distribution
from surefoot.distributions.utils import _Number, _Shape

__all__ = ["Pareto"]


class Pareto(Distribution):
    """A power law from `scale` on, whose tail falls as `x ** -alpha`."""

    arg_constraints: ClassVar = {"scale": constraints.positive, "alpha": constraints.positive}
    has_rsample = True
    _batched = ()

    def __init__(self, scale: _Number, alpha: _Number, validate_args: bool | None = None) -> None:
        self.scale, self.alpha = self._parameters(scale=scale, alpha=alpha)
        super().__init__(self.scale.shape, validate_args=validate_args)

    @property
    def support(self) -> Constraint:
        """The values that can occur."""
        return constraints.greater_than_eq(self.scale)

    @property
    def mean(self) -> Tensor:
        alpha = self.alpha.clamp(min=1)
        return alpha * self.scale / (alpha - 1)

    @property
    def mode(self) -> Tensor:
        return self.scale

    @property
    def variance(self) -> Tensor:
        alpha = self.alpha.clamp(min=2)
        return (self.scale / (alpha - 1)).square() * alpha / (alpha - 2)

    def rsample(self, sample_shape: _Shape = ()) -> Tensor:
        return self.icdf(_open_uniform(self._extended_shape(sample_shape), self.scale)).to(
            self.scale.dtype
        )

    def log_prob(self, value: Tensor) -> Tensor:
        ratio = self._checked(value) / self.scale
        return (self.alpha / self.scale).log() - (self.alpha + 1) * ratio.log()

    def cdf(self, value: Tensor) -> Tensor:
        return 1 - (self.scale / self._checked(value)) ** self.alpha

    def icdf(self, value: Tensor) -> Tensor:
        value = self._as_tensor(value)
        return self.scale * (-(-value).log1p() / self.alpha).exp()

    def entropy(self) -> Tensor:
        return (self.scale / self.alpha).log() + 1 + 1 / self.alpha
