"""The LKJCholesky distribution."""

import math
from typing import ClassVar

import surefoot as sf
from surefoot import Tensor, _checks
from surefoot.distributions import constraints
from surefoot.distributions._sampling import _log_gamma
from surefoot.distributions.distribution import Distribution
from surefoot.distributions.utils import _Number, _Shape

__all__ = ["LKJCholesky"]


class LKJCholesky(Distribution):
    """Cholesky factors of correlation matrices `C`, weighted by `det(C) ** (concentration - 1)`."""

    arg_constraints: ClassVar = {"concentration": constraints.positive}
    support = constraints.corr_cholesky
    _batched = ()

    def __init__(
        self, dim: int, concentration: _Number = 1.0, validate_args: bool | None = None
    ) -> None:
        (self.concentration,) = self._parameters(concentration=concentration)
        self.dim = _checks.integer(type(self).__name__, "dim", dim, 2)
        super().__init__(self.concentration.shape, (self.dim, self.dim), validate_args)

    def _row_concentrations(self) -> Tensor:
        eta = self.concentration.unsqueeze(-1)
        return eta + sf.arange(self.dim - 1, -1, -1, dtype=eta.dtype, device=eta.device) / 2

    def sample(self, sample_shape: _Shape = ()) -> Tensor:
        call, shape = type(self).__name__, self._extended_shape(sample_shape)
        # A row is a normal vector, with the root of a gamma sample last, scaled to length 1.
        rows = sf.randn(shape, dtype=sf.float64, device=self.concentration.device).tril(-1)
        logs = _log_gamma(call, self._row_concentrations().detach(), shape[:-1])
        rows = rows + (2 * logs.exp()).sqrt().clamp(min=1e-30).diag_embed()
        return (rows / rows.norm(dim=-1, keepdim=True)).to(self.concentration.dtype)

    def log_prob(self, value: Tensor) -> Tensor:
        diagonal, a = self._checked(value).diagonal(0, -2, -1), self._row_concentrations()
        half = sf.arange(self.dim, dtype=a.dtype, device=a.device) / 2
        volume = half * math.log(math.pi) + a.lgamma() - (a + half).lgamma()
        return (2 * (a - 1) * diagonal.log() - volume).sum(-1)
