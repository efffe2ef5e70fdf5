"""The Wishart distribution."""

import math

import surefoot as sf
from surefoot import Tensor, _checks
from surefoot.distributions import constraints
from surefoot.distributions._sampling import _log_gamma
from surefoot.distributions.distribution import _require
from surefoot.distributions.exp_family import ExponentialFamily
from surefoot.distributions.multivariate_normal import MultivariateNormal, _log_det, _solve_lower
from surefoot.distributions.utils import _common_shape, _Number, _Shape, _standard_normal

__all__ = ["Wishart"]


class Wishart(ExponentialFamily):
    """The sum of the outer products of `df` normal vectors of mean 0 and the given covariance."""

    support = constraints.positive_definite
    has_rsample = True
    _batched = ("df", "_normal")

    def __init__(
        self,
        df: _Number,
        covariance_matrix: Tensor | None = None,
        precision_matrix: Tensor | None = None,
        scale_tril: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        call = type(self).__name__
        name, matrix = self._one_of(
            covariance_matrix=covariance_matrix,
            precision_matrix=precision_matrix,
            scale_tril=scale_tril,
        )
        matrix = self._spanning(name, matrix, 2)
        df = self._parameters(df=df, dtype=matrix.new_zeros(()))[0].to(matrix.dtype)
        shape, size = _common_shape(call, df=df.shape, **{name: matrix.shape[:-2]}), matrix.size(-1)
        _require(call, "df", df, constraints.greater_than(size - 1))
        with _checks.speaking_as(call):
            self._normal = MultivariateNormal(
                matrix.new_zeros((*shape, size)), **{name: matrix}, validate_args=validate_args
            )
        self.df = df.expand(shape)
        super().__init__(shape, (size, size), validate_args)

    def _halves(self) -> Tensor:
        rows = sf.arange(self._event_shape[0], dtype=self.df.dtype, device=self.df.device)
        return (self.df.unsqueeze(-1) - rows) / 2

    def _mean_log_det(self) -> Tensor:
        return (self._halves().digamma() + math.log(2)).sum(-1) + 2 * _log_det(self.scale_tril)

    def _log_volume(self) -> Tensor:
        size = self._normal.event_shape.numel()
        gamma = self._halves().lgamma().sum(-1) + size * (size - 1) / 4 * math.log(math.pi)
        return gamma + self.df * (size * math.log(2) / 2 + _log_det(self.scale_tril))

    @property
    def covariance_matrix(self) -> Tensor:
        """The covariance of the vectors."""
        return self._normal.covariance_matrix

    @property
    def precision_matrix(self) -> Tensor:
        """The inverse of the covariance."""
        return self._normal.precision_matrix

    @property
    def scale_tril(self) -> Tensor:
        """The lower Cholesky factor of the covariance."""
        return self._normal.scale_tril

    @property
    def mean(self) -> Tensor:
        return self.df[..., None, None] * self.covariance_matrix

    @property
    def mode(self) -> Tensor:
        excess = self.df - self._normal.event_shape.numel() - 1
        return sf.where(excess > 0, excess, math.nan)[..., None, None] * self.covariance_matrix

    @property
    def variance(self) -> Tensor:
        own = self._normal.variance
        return self.df[..., None, None] * (
            self.covariance_matrix.square() + own.unsqueeze(-1) * own.unsqueeze(-2)
        )

    def rsample(self, sample_shape: _Shape = ()) -> Tensor:
        shape, dtype = self._extended_shape(sample_shape), self.df.dtype
        logs = _log_gamma(type(self).__name__, self._halves(), shape[:-1])
        # Bartlett's decomposition.
        root = _standard_normal(shape, dtype, self.df.device).tril(-1)
        root = self.scale_tril @ (root + (math.sqrt(2) * (logs / 2).exp()).to(dtype).diag_embed())
        return root @ root.mT

    def log_prob(self, value: Tensor) -> Tensor:
        with _checks.speaking_as(type(self).__name__):
            root = sf.linalg.cholesky(self._checked(value))
        trace = _solve_lower(self.scale_tril, root).square().sum((-2, -1))
        return (self.df - root.size(-1) - 1) * _log_det(root) - trace / 2 - self._log_volume()

    def entropy(self) -> Tensor:
        size = self._normal.event_shape.numel()
        return (
            self._log_volume()
            - (self.df - size - 1) * self._mean_log_det() / 2
            + self.df * size / 2
        )
