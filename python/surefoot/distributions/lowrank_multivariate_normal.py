"""The LowRankMultivariateNormal distribution."""

import math
from typing import ClassVar

import surefoot as sf
from surefoot import Tensor, _checks, errors
from surefoot.distributions import constraints
from surefoot.distributions.distribution import Distribution
from surefoot.distributions.multivariate_normal import (
    _identity,
    _log_det,
    _solve_lower,
    _squared_distance,
    _times,
)
from surefoot.distributions.utils import _common_shape, _Shape, _standard_normal, lazy_property

__all__ = ["LowRankMultivariateNormal"]


class LowRankMultivariateNormal(Distribution):
    """A normal vector whose covariance is `cov_factor @ cov_factor.T + diag(cov_diag)`."""

    arg_constraints: ClassVar = {
        "loc": constraints.real_vector,
        "cov_factor": constraints.independent(constraints.real, 2),
        "cov_diag": constraints.independent(constraints.positive, 1),
    }
    support = constraints.real_vector
    has_rsample = True
    _batched = ()

    def __init__(
        self, loc: Tensor, cov_factor: Tensor, cov_diag: Tensor, validate_args: bool | None = None
    ) -> None:
        call, loc = type(self).__name__, self._spanning("loc", loc)
        factor = self._factor = self._spanning("cov_factor", cov_factor, 2)
        diag = self._diag = self._spanning("cov_diag", cov_diag)
        if not loc.size(-1) == factor.size(-2) == diag.size(-1):
            raise errors.ValueError(
                f"{call}: cov_factor and cov_diag must have {loc.size(-1)} rows and elements to "
                f"match loc, got shapes {tuple(factor.shape)} and {tuple(diag.shape)}"
            )
        shape = _common_shape(
            call, loc=loc.shape, cov_factor=factor.shape[:-1], cov_diag=diag.shape
        )
        self.loc, self.cov_diag = loc.expand(shape), diag.expand(shape)
        self.cov_factor = factor.expand((*shape, factor.size(-1)))
        super().__init__(shape[:-1], shape[-1:], validate_args)
        # By Woodbury's identity, only a matrix of the factor's rank needs to be factored.
        with _checks.speaking_as(call):
            self._core = sf.linalg.cholesky(
                _identity(factor) + factor.mT / diag.unsqueeze(-2) @ factor
            )

    @lazy_property
    def scale_tril(self) -> Tensor:
        """The lower Cholesky factor of the covariance."""
        return self._over_batch(sf.linalg.cholesky(self.covariance_matrix))

    @lazy_property
    def covariance_matrix(self) -> Tensor:
        """The covariance."""
        return self._over_batch(self._factor @ self._factor.mT + self._diag.diag_embed())

    @lazy_property
    def precision_matrix(self) -> Tensor:
        """The inverse of the covariance."""
        root = _solve_lower(self.scale_tril, _identity(self.loc))
        return self._over_batch(root.mT @ root)

    def _over_batch(self, matrix: Tensor) -> Tensor:
        return matrix.expand((*self._batch_shape, *matrix.shape[-2:]))

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def mode(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        return (self._factor.square().sum(-1) + self._diag).expand(self.loc.shape)

    def rsample(self, sample_shape: _Shape = ()) -> Tensor:
        shape, dtype, device = self._extended_shape(sample_shape), self.loc.dtype, self.loc.device
        shared = _standard_normal((*shape[:-1], self._factor.size(-1)), dtype, device)
        own = _standard_normal(shape, dtype, device)
        return self.loc + _times(self._factor, shared) + self._diag.sqrt() * own

    def log_prob(self, value: Tensor) -> Tensor:
        offset = self._checked(value) - self.loc
        scaled = offset / self._diag
        explained = _squared_distance(self._core, _times(self._factor.mT, scaled))
        return (
            0.5 * (self._event_shape.numel() + explained - (offset * scaled).sum(-1))
            - self.entropy()
        )

    def entropy(self) -> Tensor:
        constant = 0.5 * self._event_shape.numel() * (1 + math.log(math.tau))
        return (constant + _log_det(self._core) + 0.5 * self._diag.log().sum(-1)).expand(
            self._batch_shape
        )
