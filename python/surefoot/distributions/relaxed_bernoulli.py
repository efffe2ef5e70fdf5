"""The LogitRelaxedBernoulli distribution."""

from surefoot import Tensor, _checks
from surefoot.distributions import constraints
from surefoot.distributions._maps import SigmoidTransform
from surefoot.distributions._odds import _Odds
from surefoot.distributions._relaxed import _Relaxed
from surefoot.distributions._sampling import _open_uniform
from surefoot.distributions.distribution import _require
from surefoot.distributions.utils import _Number, _Shape
from surefoot.nn import functional as F

__all__ = ["LogitRelaxedBernoulli", "RelaxedBernoulli"]


class LogitRelaxedBernoulli(_Odds):
    """The logit of a `RelaxedBernoulli` sample."""

    support = constraints.real
    has_rsample = True

    def __init__(
        self,
        temperature: _Number,
        probs: _Number | None = None,
        logits: _Number | None = None,
        validate_args: bool | None = None,
    ) -> None:
        (self.temperature,) = self._parameters(temperature=temperature)
        super().__init__(probs, logits, validate_args)
        if self._validate_args:
            _require(type(self).__name__, "temperature", self.temperature, constraints.positive)

    def rsample(self, sample_shape: _Shape = ()) -> Tensor:
        noise = _open_uniform(self._extended_shape(sample_shape), self._param)
        return (
            self.logits + (noise.log() - (-noise).log1p()).to(self._param.dtype)
        ) / self.temperature

    def log_prob(self, value: Tensor) -> Tensor:
        z = self.logits - self.temperature * self._checked(value)
        return self.temperature.log() + F.logsigmoid(z) + F.logsigmoid(-z)


class RelaxedBernoulli(_Relaxed):
    """A differentiable `Bernoulli` in (0, 1), which becomes discrete as `temperature` nears 0."""

    support = constraints.unit_interval
    base_dist: LogitRelaxedBernoulli

    def __init__(
        self,
        temperature: _Number,
        probs: _Number | None = None,
        logits: _Number | None = None,
        validate_args: bool | None = None,
    ) -> None:
        with _checks.speaking_as(type(self).__name__):
            base = LogitRelaxedBernoulli(temperature, probs, logits, validate_args)
        super().__init__(base, SigmoidTransform(), validate_args)
