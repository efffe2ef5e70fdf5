"""The Dirichlet distribution."""

from typing import ClassVar

import surefoot as sf
from surefoot import Tensor
from surefoot.distributions import constraints
from surefoot.distributions._sampling import _in_unit_interval, _log_gamma
from surefoot.distributions.exp_family import ExponentialFamily
from surefoot.distributions.utils import _Shape
from surefoot.nn import functional as F

__all__ = ["Dirichlet"]


class Dirichlet(ExponentialFamily):
    """Vectors of probabilities, with a density proportional to `prod(x ** (concentration - 1))`."""

    arg_constraints: ClassVar = {"concentration": constraints.independent(constraints.positive, 1)}
    support = constraints.simplex
    has_rsample = True
    _batched = ()

    def __init__(self, concentration: Tensor, validate_args: bool | None = None) -> None:
        self.concentration = self._spanning("concentration", concentration)
        super().__init__(concentration.shape[:-1], concentration.shape[-1:], validate_args)

    def _log_volume(self) -> Tensor:
        return self.concentration.lgamma().sum(-1) - self.concentration.sum(-1).lgamma()

    def _mean_log(self) -> Tensor:
        return self.concentration.digamma() - self.concentration.sum(-1, keepdim=True).digamma()

    @property
    def mean(self) -> Tensor:
        return self.concentration / self.concentration.sum(-1, keepdim=True)

    @property
    def mode(self) -> Tensor:
        a = self.concentration
        excess = (a - 1).clamp(min=0)
        corner = F.one_hot(a.argmax(-1), a.size(-1)).to(a.dtype)
        return sf.where(
            (a < 1).all(-1, keepdim=True), corner, excess / excess.sum(-1, keepdim=True)
        )

    @property
    def variance(self) -> Tensor:
        return self.mean * (1 - self.mean) / (self.concentration.sum(-1, keepdim=True) + 1)

    def rsample(self, sample_shape: _Shape = ()) -> Tensor:
        logs = _log_gamma(
            type(self).__name__, self.concentration, self._extended_shape(sample_shape)
        )
        return _in_unit_interval(logs.softmax(-1).to(self.concentration.dtype))

    def log_prob(self, value: Tensor) -> Tensor:
        return sf.xlogy(self.concentration - 1, self._checked(value)).sum(-1) - self._log_volume()

    def entropy(self) -> Tensor:
        return self._log_volume() - ((self.concentration - 1) * self._mean_log()).sum(-1)
