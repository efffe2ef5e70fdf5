"""What distributions share whose parameter weighs several classes."""

from typing import ClassVar

import surefoot as sf
from surefoot import Size, Tensor, _checks
from surefoot.distributions import constraints
from surefoot.distributions.distribution import Distribution, _shape
from surefoot.distributions.utils import _Shape, lazy_property, logits_to_probs, probs_to_logits


class _Classes(Distribution):
    """Takes `probs` or `logits`, normalizes it along the last dimension, and computes the other."""

    arg_constraints: ClassVar = {"probs": constraints.simplex, "logits": constraints.real_vector}
    _batched = ("_param",)

    def __init__(
        self,
        probs: Tensor | None,
        logits: Tensor | None,
        validate_args: bool | None,
        vectors: bool = True,
    ) -> None:
        name, given = self._one_of(probs=probs, logits=logits)
        given = self._spanning(name, given)
        self._param = (
            given.log_softmax(-1) if probs is None else given / given.sum(-1, keepdim=True)
        )
        vars(self)[name], self._num_events = self._param, given.size(-1)
        super().__init__(given.shape[:-1], given.shape[-1:] if vectors else (), validate_args)

    @lazy_property
    def probs(self) -> Tensor:
        """The probability of each class."""
        return logits_to_probs(self.logits)

    @lazy_property
    def logits(self) -> Tensor:
        """The log-probability of each class."""
        return probs_to_logits(self.probs)

    @property
    def param_shape(self) -> Size:
        """The shape of `probs` and of `logits`."""
        return self._param.shape

    def _labels(self, sample_shape: _Shape) -> Tensor:
        shape = _shape(type(self).__name__, "sample_shape", sample_shape)
        if not shape.numel() * self._batch_shape.numel():
            return self._param.new_zeros((*shape, *self._batch_shape), dtype=sf.int64)
        with _checks.speaking_as(type(self).__name__):
            labels = sf.multinomial(self.probs.reshape(-1, self._num_events), shape.numel(), True)
        return labels.T.reshape((*shape, *self._batch_shape))

    def _log_prob_of(self, labels: Tensor) -> Tensor:
        logits, labels = self.logits, labels.long()
        with _checks.speaking_as(type(self).__name__):
            if labels.shape != self._batch_shape:
                shape = sf.broadcast_shapes(labels.shape, self._batch_shape)
                logits, labels = logits.expand((*shape, -1)), labels.expand(shape)
            return logits.gather(-1, labels.unsqueeze(-1)).squeeze(-1)

    def _label_entropy(self) -> Tensor:
        return -(self.probs * self.logits.clamp(min=sf.finfo(self.logits.dtype).min)).sum(-1)
