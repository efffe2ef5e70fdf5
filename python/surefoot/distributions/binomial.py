"""The Binomial distribution."""

from typing import ClassVar

import surefoot as sf
from surefoot import Tensor
from surefoot.distributions import constraints
from surefoot.distributions._odds import _Odds
from surefoot.distributions._sampling import _drawn
from surefoot.distributions.constraints import Constraint
from surefoot.distributions.utils import _Number, _Shape, _weighted

__all__ = ["Binomial"]


class Binomial(_Odds):
    """The number of successes in `total_count` trials."""

    arg_constraints: ClassVar = {
        "total_count": constraints.nonnegative_integer,
        "probs": constraints.unit_interval,
        "logits": constraints.real,
    }
    has_enumerate_support = True
    total_count: Tensor

    def __init__(
        self,
        total_count: _Number = 1,
        probs: _Number | None = None,
        logits: _Number | None = None,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(probs, logits, validate_args, total_count=total_count)

    @property
    def support(self) -> Constraint:
        """The values that can occur."""
        return constraints.integer_interval(0, self.total_count)

    @property
    def mean(self) -> Tensor:
        return self.total_count * self.probs

    @property
    def mode(self) -> Tensor:
        return sf.minimum(((self.total_count + 1) * self.probs).floor(), self.total_count)

    @property
    def variance(self) -> Tensor:
        return self.mean * (1 - self.probs)

    def sample(self, sample_shape: _Shape = ()) -> Tensor:
        shape = self._extended_shape(sample_shape)
        counts, probs = self.total_count.long().expand(shape), self.probs.double()
        return _drawn(type(self).__name__, "binomial", counts, probs).to(self._param.dtype)

    def log_prob(self, value: Tensor) -> Tensor:
        n, k = self.total_count, self._checked(value).to(self._param.dtype)
        return (
            (n + 1).lgamma() - (k + 1).lgamma() - (n - k + 1).lgamma() + self._log_chance(k, n - k)
        )

    def entropy(self) -> Tensor:
        logs = self.log_prob(self.enumerate_support(False))
        return -_weighted(logs.exp(), logs).sum(0)

    def enumerate_support(self, expand: bool = True) -> Tensor:
        most = self.total_count.max()
        if self.total_count.min() != most:
            raise self._lacks("one support, as total_count differs within the batch")
        values = sf.arange(int(most) + 1, dtype=most.dtype, device=most.device)
        return self._enumerated(values, expand)
