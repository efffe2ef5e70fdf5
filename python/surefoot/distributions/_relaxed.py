"""What the relaxed distributions share."""

from typing import Any, cast

from surefoot import Tensor
from surefoot.distributions.transformed_distribution import TransformedDistribution


class _Relaxed(TransformedDistribution):
    """A transform of a distribution that holds the parameters."""

    base_dist: Any

    @property
    def temperature(self) -> Tensor:
        """How far samples are from being discrete."""
        return cast(Tensor, self.base_dist.temperature)

    @property
    def probs(self) -> Tensor:
        """The probabilities that are relaxed."""
        return cast(Tensor, self.base_dist.probs)

    @property
    def logits(self) -> Tensor:
        """The logits that are relaxed."""
        return cast(Tensor, self.base_dist.logits)
