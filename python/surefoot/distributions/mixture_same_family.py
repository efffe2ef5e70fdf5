"""The MixtureSameFamily distribution."""

from typing import Any

from surefoot import Tensor, _checks, errors
from surefoot.distributions import constraints
from surefoot.distributions.categorical import Categorical
from surefoot.distributions.distribution import Distribution
from surefoot.distributions.utils import _common_shape, _Shape

__all__ = ["MixtureSameFamily"]


class MixtureSameFamily(Distribution):
    """Draws from the component, along the last batch dimension, that a `Categorical` picks."""

    _batched = ("mixture_distribution", "component_distribution")

    def __init__(
        self,
        mixture_distribution: Categorical,
        component_distribution: Distribution,
        validate_args: bool | None = None,
    ) -> None:
        call = type(self).__name__
        mixture = _checks.instance(call, "mixture_distribution", mixture_distribution, Categorical)
        parts = _checks.instance(
            call, "component_distribution", component_distribution, Distribution
        )
        if parts.batch_shape[-1:] != mixture.param_shape[-1:]:
            raise errors.ValueError(
                f"{call}: component_distribution must have a batch shape that ends in the "
                f"{mixture.param_shape[-1]} classes of the mixture, got {tuple(parts.batch_shape)}"
            )
        shape = _common_shape(call, mixture=mixture.param_shape, components=parts.batch_shape)
        self.mixture_distribution = (
            mixture if mixture.param_shape == shape else mixture.expand(shape[:-1])
        )
        self.component_distribution = parts if parts.batch_shape == shape else parts.expand(shape)
        self._dim = -1 - len(parts.event_shape)
        super().__init__(shape[:-1], parts.event_shape, validate_args)

    def _mixed(self, values: Tensor) -> Tensor:
        probs = self.mixture_distribution.probs
        return (values * probs.reshape((*probs.shape, *[1] * len(self._event_shape)))).sum(
            self._dim
        )

    @property
    def support(self) -> Any:
        """The values that can occur."""
        inner = self.component_distribution.support
        return None if inner is None else constraints.MixtureSameFamilyConstraint(inner)

    @property
    def mean(self) -> Tensor:
        return self._mixed(self.component_distribution.mean)

    @property
    def variance(self) -> Tensor:
        parts = self.component_distribution
        return self._mixed(parts.variance + (parts.mean - self.mean.unsqueeze(self._dim)).square())

    def sample(self, sample_shape: _Shape = ()) -> Tensor:
        samples = self.component_distribution.sample(sample_shape)
        picks = self.mixture_distribution.sample(sample_shape)
        picks = picks.view((*picks.shape, *[1] * -self._dim)).expand(
            (*picks.shape, 1, *self._event_shape)
        )
        return samples.gather(self._dim, picks).squeeze(self._dim)

    def log_prob(self, value: Tensor) -> Tensor:
        logs = self.component_distribution.log_prob(self._checked(value).unsqueeze(self._dim))
        return (logs + self.mixture_distribution.logits.log_softmax(-1)).logsumexp(-1)

    def cdf(self, value: Tensor) -> Tensor:
        chances = self.component_distribution.cdf(self._as_tensor(value).unsqueeze(self._dim))
        return (chances * self.mixture_distribution.probs).sum(-1)

    def __repr__(self) -> str:
        mixture, parts = self.mixture_distribution, self.component_distribution
        return f"{type(self).__name__}(\n  {mixture},\n  {parts})"
