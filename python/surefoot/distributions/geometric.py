"""The Geometric distribution."""

import surefoot as sf
from surefoot import Tensor
from surefoot.distributions import constraints
from surefoot.distributions._odds import _Odds
from surefoot.distributions._sampling import _open_uniform
from surefoot.distributions.distribution import _require
from surefoot.distributions.utils import _Number, _Shape

__all__ = ["Geometric"]


class Geometric(_Odds):
    """The number of failures before the first success."""

    support = constraints.nonnegative_integer

    def __init__(
        self,
        probs: _Number | None = None,
        logits: _Number | None = None,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(probs, logits, validate_args)
        if self._validate_args and probs is not None:
            _require(type(self).__name__, "probs", self.probs, constraints.positive)

    @property
    def mean(self) -> Tensor:
        return 1 / self.probs - 1

    @property
    def mode(self) -> Tensor:
        return sf.zeros_like(self.probs)

    @property
    def variance(self) -> Tensor:
        return self.mean / self.probs

    def sample(self, sample_shape: _Shape = ()) -> Tensor:
        noise = _open_uniform(self._extended_shape(sample_shape), self._param)
        return (noise.log() / (-self.probs.detach()).log1p()).floor().to(self._param.dtype)

    def log_prob(self, value: Tensor) -> Tensor:
        value = self._checked(value)
        return (
            value * (-sf.where((value == 0) & (self.probs == 1), 0.0, self.probs)).log1p()
            + self.probs.log()
        )

    def entropy(self) -> Tensor:
        return -self._log_chance(self.probs, 1 - self.probs) / self.probs
