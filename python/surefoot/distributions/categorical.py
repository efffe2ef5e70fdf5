"""The Categorical distribution."""

import math

import surefoot as sf
from surefoot import Tensor
from surefoot.distributions import constraints
from surefoot.distributions._classes import _Classes
from surefoot.distributions.constraints import Constraint
from surefoot.distributions.utils import _Shape

__all__ = ["Categorical"]


class Categorical(_Classes):
    """The index of a class, drawn by `probs` or `logits` along the last dimension."""

    has_enumerate_support = True

    def __init__(
        self,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(probs, logits, validate_args, vectors=False)

    @property
    def support(self) -> Constraint:
        """The values that can occur."""
        return constraints.integer_interval(0, self._num_events - 1)

    @property
    def mean(self) -> Tensor:
        return self._param.new_full(self._batch_shape, math.nan)

    @property
    def mode(self) -> Tensor:
        return self.probs.argmax(-1)

    @property
    def variance(self) -> Tensor:
        return self.mean

    def sample(self, sample_shape: _Shape = ()) -> Tensor:
        return self._labels(sample_shape)

    def log_prob(self, value: Tensor) -> Tensor:
        return self._log_prob_of(self._checked(value))

    def entropy(self) -> Tensor:
        return self._label_entropy()

    def enumerate_support(self, expand: bool = True) -> Tensor:
        return self._enumerated(sf.arange(self._num_events, device=self._param.device), expand)
