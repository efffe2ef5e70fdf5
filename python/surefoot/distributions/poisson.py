"""The Poisson distribution."""

from typing import ClassVar

from surefoot import Tensor
from surefoot.distributions import constraints
from surefoot.distributions._sampling import _drawn
from surefoot.distributions.exp_family import ExponentialFamily
from surefoot.distributions.utils import _Number, _Shape, _xlogy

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
        rate = self.rate.double().expand(self._extended_shape(sample_shape))
        return _drawn(type(self).__name__, "poisson", rate).to(self.rate.dtype)

    def log_prob(self, value: Tensor) -> Tensor:
        value = self._checked(value).to(self.rate.dtype)
        return _xlogy(value, self.rate) - self.rate - (value + 1).lgamma()
