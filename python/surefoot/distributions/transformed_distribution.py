"""The TransformedDistribution distribution."""

from collections.abc import Sequence
from typing import Any

import surefoot as sf
from surefoot import Tensor, _checks, errors
from surefoot.distributions import constraints
from surefoot.distributions._transform import ComposeTransform, Transform, _listed
from surefoot.distributions.distribution import Distribution
from surefoot.distributions.independent import Independent
from surefoot.distributions.utils import _Shape, _sum_rightmost

__all__ = ["TransformedDistribution"]


class TransformedDistribution(Distribution):
    """Samples of `base_distribution`, passed through each of `transforms` in turn."""

    _batched = ("base_dist",)

    def __init__(
        self,
        base_distribution: Distribution,
        transforms: Transform | Sequence[Transform],
        validate_args: bool | None = None,
    ) -> None:
        call = type(self).__name__
        base = _checks.instance(call, "base_distribution", base_distribution, Distribution)
        self.transforms = _listed(
            call, "transforms", [transforms] if isinstance(transforms, Transform) else transforms
        )
        whole, shape = ComposeTransform(self.transforms), base._extended_shape()
        needed, held = whole.domain.event_dim, len(base.event_shape)
        if len(shape) < needed:
            raise errors.ValueError(
                f"{call}: base_distribution must have at least {needed} dimensions for these "
                f"transforms, got shape {tuple(shape)}"
            )
        result = whole.forward_shape(shape)
        if (source := whole.inverse_shape(result)) != shape:
            base = base.expand(source[: len(source) - held])
        self.base_dist = Independent(base, needed - held, validate_args) if needed > held else base
        cut = len(result) - whole.codomain.event_dim - max(held - needed, 0)
        super().__init__(result[:cut], result[cut:], validate_args)

    @property
    def has_rsample(self) -> bool:  # type: ignore[override]
        """Whether `rsample` works."""
        return self.base_dist.has_rsample

    def _forward(self, x: Tensor) -> Tensor:
        for transform in self.transforms:
            x = transform(x)
        return x

    def _oriented(self, chance: Tensor) -> Tensor:
        sign = ComposeTransform(self.transforms).sign
        return chance if isinstance(sign, int) and sign == 1 else sign * (chance - 0.5) + 0.5

    @property
    def support(self) -> Any:
        """The values that can occur."""
        inner = self.transforms[-1].codomain if self.transforms else self.base_dist.support
        extra = len(self._event_shape) - inner.event_dim
        return constraints.independent(inner, extra) if extra > 0 else inner

    def sample(self, sample_shape: _Shape = ()) -> Tensor:
        with sf.no_grad():
            return self._forward(self.base_dist.sample(sample_shape))

    def rsample(self, sample_shape: _Shape = ()) -> Tensor:
        return self._forward(self.base_dist.rsample(sample_shape))

    def log_prob(self, value: Tensor) -> Tensor:
        y, dims = self._checked(value), len(self._event_shape)
        stretch: Tensor | float = 0.0
        for transform in reversed(self.transforms):
            x, extra = transform.inv(y), dims - transform.codomain.event_dim
            stretch = stretch + _sum_rightmost(transform.log_abs_det_jacobian(x, y), extra)
            y, dims = x, extra + transform.domain.event_dim
        return (
            _sum_rightmost(self.base_dist.log_prob(y), dims - len(self.base_dist.event_shape))
            - stretch
        )

    def cdf(self, value: Tensor) -> Tensor:
        return self._oriented(
            self.base_dist.cdf(ComposeTransform(self.transforms).inv(self._as_tensor(value)))
        )

    def icdf(self, value: Tensor) -> Tensor:
        value = self._as_tensor(value)
        return self._forward(self.base_dist.icdf(self._oriented(value)))
