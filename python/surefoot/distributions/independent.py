"""The Independent distribution."""

from typing import Any

from surefoot import Tensor, _checks, errors
from surefoot.distributions import constraints
from surefoot.distributions.distribution import Distribution
from surefoot.distributions.utils import _Shape, _sum_rightmost

__all__ = ["Independent"]


class Independent(Distribution):
    """Takes the last `reinterpreted_batch_ndims` dimensions of a batch as one event."""

    _batched = ("base_dist",)

    def __init__(
        self,
        base_distribution: Distribution,
        reinterpreted_batch_ndims: int,
        validate_args: bool | None = None,
    ) -> None:
        call, name = type(self).__name__, "reinterpreted_batch_ndims"
        base = self.base_dist = _checks.instance(
            call, "base_distribution", base_distribution, Distribution
        )
        dims = self.reinterpreted_batch_ndims = _checks.integer(
            call, name, reinterpreted_batch_ndims, 0
        )
        if (cut := len(base.batch_shape) - dims) < 0:
            raise errors.ValueError(
                f"{call}: {name} must be at most {len(base.batch_shape)} for a batch of shape "
                f"{tuple(base.batch_shape)}, got {dims}"
            )
        self.has_rsample = base.has_rsample
        self.has_enumerate_support = base.has_enumerate_support and not dims
        super().__init__(base.batch_shape[:cut], base._extended_shape()[cut:], validate_args)

    @property
    def support(self) -> Any:
        """The values that can occur."""
        inner, dims = self.base_dist.support, self.reinterpreted_batch_ndims
        return constraints.independent(inner, dims) if dims and inner is not None else inner

    @property
    def mean(self) -> Tensor:
        return self.base_dist.mean

    @property
    def mode(self) -> Tensor:
        return self.base_dist.mode

    @property
    def variance(self) -> Tensor:
        return self.base_dist.variance

    def sample(self, sample_shape: _Shape = ()) -> Tensor:
        return self.base_dist.sample(sample_shape)

    def rsample(self, sample_shape: _Shape = ()) -> Tensor:
        return self.base_dist.rsample(sample_shape)

    def log_prob(self, value: Tensor) -> Tensor:
        return _sum_rightmost(self.base_dist.log_prob(value), self.reinterpreted_batch_ndims)

    def entropy(self) -> Tensor:
        return _sum_rightmost(self.base_dist.entropy(), self.reinterpreted_batch_ndims)

    def enumerate_support(self, expand: bool = True) -> Tensor:
        if self.reinterpreted_batch_ndims:
            raise self._lacks("enumerate_support")
        return self.base_dist.enumerate_support(expand)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.base_dist}, {self.reinterpreted_batch_ndims})"
