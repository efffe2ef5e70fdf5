"""The ContinuousBernoulli distribution."""

import surefoot as sf
from surefoot import Tensor
from surefoot.distributions import constraints
from surefoot.distributions._odds import _Odds
from surefoot.distributions._sampling import _open_uniform
from surefoot.distributions.exp_family import ExponentialFamily
from surefoot.distributions.utils import _Number, _Shape

__all__ = ["ContinuousBernoulli"]


# Below these logits, series replace the formulas that divide 0 by 0.
_NEAR, _FLAT = 1e-2, 1e-5


class ContinuousBernoulli(_Odds, ExponentialFamily):
    """A density on [0, 1] proportional to `exp(logits * x)`.

    `lims` says where PyTorch approximates. It has no effect: these formulas hold everywhere.
    """

    support = constraints.unit_interval
    has_rsample = True

    def __init__(
        self,
        probs: _Number | None = None,
        logits: _Number | None = None,
        lims: tuple[float, float] = (0.499, 0.501),
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(probs, logits, validate_args)

    def _far_logits(self, limit: float = _NEAR) -> Tensor:
        return sf.where(self.logits.abs() < limit, 1.0, self.logits).double()

    def _log_volume(self) -> Tensor:
        z, far = self.logits, self._far_logits()
        exact = far.clamp(min=0) + (-(-far.abs()).expm1() / far.abs()).log()
        return sf.where(z.abs() < _NEAR, z / 2 + z * z / 24 - z**4 / 2880, exact.to(z.dtype))

    @property
    def mean(self) -> Tensor:
        z, far = self.logits, self._far_logits()
        return sf.where(
            z.abs() < _NEAR, 0.5 + z / 12 - z**3 / 720, -1 / (-far).expm1() - 1 / far
        ).to(z.dtype)

    @property
    def variance(self) -> Tensor:
        z, far = self.logits, self._far_logits()
        return sf.where(
            z.abs() < _NEAR, 1 / 12 - z * z / 240, far**-2 - (2 * (far / 2).sinh()) ** -2
        ).to(z.dtype)

    def rsample(self, sample_shape: _Shape = ()) -> Tensor:
        return self.icdf(_open_uniform(self._extended_shape(sample_shape), self._param)).to(
            self._param.dtype
        )

    def log_prob(self, value: Tensor) -> Tensor:
        return self.logits * self._checked(value) - self._log_volume()

    def cdf(self, value: Tensor) -> Tensor:
        x, z, far = self._checked(value).clamp(0, 1), self.logits, self._far_logits(_FLAT)
        line = x + z * x * (x - 1) / 2
        return sf.where(z.abs() < _FLAT, line, ((far * x).expm1() / far.expm1()).to(line.dtype))

    def icdf(self, value: Tensor) -> Tensor:
        value = self._as_tensor(value)
        z, far = self.logits, self._far_logits(_FLAT)
        line = value - z * value * (value - 1) / 2
        return sf.where(z.abs() < _FLAT, line, ((value * far.expm1()).log1p() / far).to(line.dtype))

    def entropy(self) -> Tensor:
        return self._log_volume() - self.logits * self.mean
