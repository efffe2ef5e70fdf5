"""The Poisson distribution."""

from typing import ClassVar

import surefoot as sf
from surefoot import Tensor, _checks
from surefoot.distributions import constraints
from surefoot.distributions.exp_family import ExponentialFamily
from surefoot.distributions.utils import _Number, _Shape

__all__ = ["Poisson"]


class Poisson(ExponentialFamily):
    """The number of events in a span in which `rate` are expected."""

    arg_constraints: ClassVar = {"rate": constraints.nonnegative}
    support = constraints.nonnegative_integer
    _batched = ()

    def __init__(self, rate: _Number, validate_args: bool | None = None) -> None:
        (self.rate,) = self._parameters(rate=rate)
        super().__init__(self.rate.shape, validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        return self.rate

    @property
    def mode(self) -> Tensor:
        return self.rate.floor()

    @property
    def variance(self) -> Tensor:
        return self.rate

    def sample(self, sample_shape: _Shape = ()) -> Tensor:
        rate = self.rate.detach().expand(self._extended_shape(sample_shape))
        with _checks.speaking_as(type(self).__name__):
            return sf.poisson(rate)

    def log_prob(self, value: Tensor) -> Tensor:
        value = self._checked(value).to(self.rate.dtype)
        return sf.xlogy(value, self.rate) - self.rate - (value + 1).lgamma()
