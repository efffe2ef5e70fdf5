"""The ExpRelaxedCategorical distribution."""

import math

from surefoot import Tensor, _checks
from surefoot.distributions import constraints
from surefoot.distributions._classes import _Classes
from surefoot.distributions._maps import ExpTransform
from surefoot.distributions._relaxed import _Relaxed
from surefoot.distributions._sampling import _open_uniform
from surefoot.distributions.distribution import _require
from surefoot.distributions.utils import _Number, _Shape

__all__ = ["ExpRelaxedCategorical", "RelaxedOneHotCategorical"]


class ExpRelaxedCategorical(_Classes):
    """The logarithm of a `RelaxedOneHotCategorical` sample."""

    support = constraints.real_vector
    has_rsample = True

    def __init__(
        self,
        temperature: _Number,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        (self.temperature,) = self._parameters(temperature=temperature)
        super().__init__(probs, logits, validate_args)
        if self._validate_args:
            _require(type(self).__name__, "temperature", self.temperature, constraints.positive)

    def rsample(self, sample_shape: _Shape = ()) -> Tensor:
        gumbels = -(-_open_uniform(self._extended_shape(sample_shape), self._param).log()).log()
        return ((self.logits + gumbels.to(self._param.dtype)) / self.temperature).log_softmax(-1)

    def log_prob(self, value: Tensor) -> Tensor:
        scores, n = self.logits - self.temperature * self._checked(value), self._num_events
        return scores.log_softmax(-1).sum(-1) + math.lgamma(n) + (n - 1) * self.temperature.log()


class RelaxedOneHotCategorical(_Relaxed):
    """A differentiable `OneHotCategorical`, which becomes discrete as `temperature` nears 0."""

    support = constraints.simplex
    base_dist: ExpRelaxedCategorical

    def __init__(
        self,
        temperature: _Number,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        with _checks.speaking_as(type(self).__name__):
            base = ExpRelaxedCategorical(temperature, probs, logits, validate_args)
        super().__init__(base, ExpTransform(), validate_args)
