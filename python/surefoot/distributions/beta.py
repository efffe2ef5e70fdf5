"""The Beta distribution."""

from typing import ClassVar

import surefoot as sf
from surefoot import Tensor
from surefoot.distributions import constraints
from surefoot.distributions.dirichlet import Dirichlet
from surefoot.distributions.exp_family import ExponentialFamily
from surefoot.distributions.utils import _log_beta, _Number, _Shape

__all__ = ["Beta"]


class Beta(ExponentialFamily):
    """A density proportional to `x ** (concentration1 - 1) * (1 - x) ** (concentration0 - 1)`."""

    arg_constraints: ClassVar = {
        "concentration1": constraints.positive,
        "concentration0": constraints.positive,
    }
    support = constraints.unit_interval
    has_rsample = True
    _batched = ()

    def __init__(
        self, concentration1: _Number, concentration0: _Number, validate_args: bool | None = None
    ) -> None:
        self.concentration1, self.concentration0 = self._parameters(
            concentration1=concentration1, concentration0=concentration0
        )
        super().__init__(self.concentration1.shape, validate_args=validate_args)

    @property
    def _dirichlet(self) -> Dirichlet:
        return Dirichlet(
            sf.stack([self.concentration1, self.concentration0], -1), validate_args=False
        )

    @property
    def mean(self) -> Tensor:
        return self.concentration1 / (self.concentration1 + self.concentration0)

    @property
    def mode(self) -> Tensor:
        return self._dirichlet.mode[..., 0]

    @property
    def variance(self) -> Tensor:
        return self._dirichlet.variance[..., 0]

    def rsample(self, sample_shape: _Shape = ()) -> Tensor:
        return self._dirichlet.rsample(sample_shape)[..., 0].contiguous()

    def log_prob(self, value: Tensor) -> Tensor:
        a, b, value = self.concentration1, self.concentration0, self._checked(value)
        return sf.xlogy(a - 1, value) + sf.xlogy(b - 1, 1 - value) - _log_beta(a, b)

    def entropy(self) -> Tensor:
        return self._dirichlet.entropy()
