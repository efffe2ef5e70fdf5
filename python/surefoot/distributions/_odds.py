"""What distributions share whose parameter is a chance of success."""

from typing import ClassVar

from surefoot import Size, Tensor
from surefoot.distributions import constraints
from surefoot.distributions.distribution import Distribution
from surefoot.distributions.utils import (
    _Number,
    _weighted,
    lazy_property,
    logits_to_probs,
    probs_to_logits,
)
from surefoot.nn import functional as F


class _Odds(Distribution):
    """Takes `probs` or `logits`, and computes the other when it is first read."""

    arg_constraints: ClassVar = {"probs": constraints.unit_interval, "logits": constraints.real}
    _batched = ("_param",)

    def __init__(
        self,
        probs: _Number | None,
        logits: _Number | None,
        validate_args: bool | None,
        **others: _Number,
    ) -> None:
        name, given = self._one_of(probs=probs, logits=logits)
        self._is_logits = name == "logits"
        tensors = self._parameters(**{name: given}, **others)
        self._param = tensors[0]
        vars(self).update(
            zip((name, *others), (t.to(self._param.dtype) for t in tensors), strict=True)
        )
        super().__init__(self._param.shape, validate_args=validate_args)

    @lazy_property
    def probs(self) -> Tensor:
        """The chance of success."""
        return logits_to_probs(self.logits, is_binary=True)

    @lazy_property
    def logits(self) -> Tensor:
        """The log-odds of success."""
        return probs_to_logits(self.probs, is_binary=True)

    @property
    def param_shape(self) -> Size:
        """The shape of `probs` and of `logits`."""
        return self._param.shape

    def _log_chance(self, successes: Tensor, failures: Tensor) -> Tensor:
        """Return the log-probability of one sequence of outcomes."""
        return _weighted(successes, F.logsigmoid(self.logits)) + _weighted(
            failures, F.logsigmoid(-self.logits)
        )
