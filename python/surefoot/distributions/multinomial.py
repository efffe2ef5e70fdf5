"""The Multinomial distribution."""

import math

import surefoot as sf
from surefoot import Tensor, _checks
from surefoot.distributions import constraints
from surefoot.distributions._classes import _Classes
from surefoot.distributions._sampling import _drawn
from surefoot.distributions.binomial import Binomial
from surefoot.distributions.constraints import Constraint
from surefoot.distributions.utils import _Shape, _weighted

__all__ = ["Multinomial"]


class Multinomial(_Classes):
    """How often each class occurs in `total_count` draws."""

    def __init__(
        self,
        total_count: int = 1,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self.total_count = _checks.integer(type(self).__name__, "total_count", total_count, 0)
        super().__init__(probs, logits, validate_args)

    @property
    def support(self) -> Constraint:
        """The values that can occur."""
        return constraints.multinomial(self.total_count)

    @property
    def mean(self) -> Tensor:
        return self.total_count * self.probs

    @property
    def variance(self) -> Tensor:
        return self.mean * (1 - self.probs)

    def sample(self, sample_shape: _Shape = ()) -> Tensor:
        shape = self._extended_shape(sample_shape)
        probs, counts = (
            self.probs.double(),
            sf.full(shape[:-1], self.total_count, device=self._param.device),
        )
        probs = probs / probs.sum(-1, keepdim=True)
        return _drawn(type(self).__name__, "multinomial", counts, probs).to(self._param.dtype)

    def log_prob(self, value: Tensor) -> Tensor:
        value = self._checked(value).to(self._param.dtype)
        return (value.sum(-1) + 1).lgamma() + (
            _weighted(value, self.logits) - (value + 1).lgamma()
        ).sum(-1)

    def entropy(self) -> Tensor:
        counts = Binomial(self.total_count, self.probs, validate_args=False)
        k = counts.enumerate_support(False)
        repeats = (counts.log_prob(k).exp() * (k + 1).lgamma()).sum((0, -1))
        return (
            self.total_count * self._label_entropy() - math.lgamma(self.total_count + 1) + repeats
        )
