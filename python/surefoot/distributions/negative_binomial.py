"""The NegativeBinomial distribution."""

from typing import ClassVar

import surefoot as sf
from surefoot import Tensor, _checks
from surefoot.distributions import constraints
from surefoot.distributions._odds import _Odds
from surefoot.distributions._sampling import _log_gamma
from surefoot.distributions.utils import _Number, _Shape

__all__ = ["NegativeBinomial"]


class NegativeBinomial(_Odds):
    """The number of successes before `total_count` failures."""

    arg_constraints: ClassVar = {
        "total_count": constraints.nonnegative,
        "probs": constraints.half_open_interval(0.0, 1.0),
        "logits": constraints.real,
    }
    support = constraints.nonnegative_integer
    total_count: Tensor

    def __init__(
        self,
        total_count: _Number,
        probs: _Number | None = None,
        logits: _Number | None = None,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(probs, logits, validate_args, total_count=total_count)

    @property
    def mean(self) -> Tensor:
        return self.total_count * self.logits.exp()

    @property
    def mode(self) -> Tensor:
        return ((self.total_count - 1) * self.logits.exp()).floor().clamp(min=0)

    @property
    def variance(self) -> Tensor:
        return self.mean / (-self.logits).sigmoid()

    def sample(self, sample_shape: _Shape = ()) -> Tensor:
        logs = _log_gamma(
            type(self).__name__, self.total_count.detach(), self._extended_shape(sample_shape)
        )
        with _checks.speaking_as(type(self).__name__):
            return sf.poisson((logs + self.logits.detach()).exp()).to(self._param.dtype)

    def log_prob(self, value: Tensor) -> Tensor:
        n, k = self.total_count, self._checked(value).to(self._param.dtype)
        orders = (n + k).lgamma() - (k + 1).lgamma() - n.lgamma()
        return self._log_chance(k, n) + sf.where(n + k == 0, 0.0, orders)
