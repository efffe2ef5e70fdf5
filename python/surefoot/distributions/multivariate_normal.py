"""The MultivariateNormal distribution."""

import math
from typing import ClassVar

import surefoot as sf
from surefoot import Tensor, _checks, errors
from surefoot.distributions import constraints
from surefoot.distributions.distribution import Distribution
from surefoot.distributions.utils import _common_shape, _Shape, _standard_normal, lazy_property

__all__ = ["MultivariateNormal"]


def _identity(like: Tensor) -> Tensor:
    return sf.eye(like.size(-1), dtype=like.dtype, device=like.device)


def _solve_lower(lower: Tensor, right: Tensor) -> Tensor:
    return sf.linalg.solve_triangular(lower.to(right.dtype), right, upper=False)


def _times(matrix: Tensor, vectors: Tensor) -> Tensor:
    return (vectors.unsqueeze(-2) @ matrix.mT.to(vectors.dtype)).squeeze(-2)


def _squared_distance(lower: Tensor, vectors: Tensor) -> Tensor:
    """Return `|inverse(lower) @ v|^2`, solving once for all the vectors that share a matrix."""
    shape = sf.broadcast_shapes(vectors.shape, lower.shape[:-1])
    cut = len(shape) - lower.dim() + 1
    columns = vectors.expand(shape).reshape((math.prod(shape[:cut]), *shape[cut:])).movedim(0, -1)
    return _solve_lower(lower, columns).square().sum(-2).movedim(-1, 0).reshape(shape[:-1])


def _log_det(lower: Tensor) -> Tensor:
    return lower.diagonal(0, -2, -1).log().sum(-1)


class MultivariateNormal(Distribution):
    """A normal vector of mean `loc`, given its covariance, precision or Cholesky factor."""

    arg_constraints: ClassVar = {
        "loc": constraints.real_vector,
        "covariance_matrix": constraints.positive_definite,
        "precision_matrix": constraints.positive_definite,
        "scale_tril": constraints.lower_cholesky,
    }
    support = constraints.real_vector
    has_rsample = True
    _batched = ()

    def __init__(
        self,
        loc: Tensor,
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
        loc, matrix = self._spanning("loc", loc), self._spanning(name, matrix, 2)
        size = matrix.size(-1)
        if matrix.size(-2) != size or loc.size(-1) not in (1, size):
            raise errors.ValueError(
                f"{call}: {name} must be square, with a row for each element of loc of shape "
                f"{tuple(loc.shape)}, got {tuple(matrix.shape)}"
            )
        shape = _common_shape(call, loc=loc.shape[:-1], **{name: matrix.shape[:-2]})
        dtype = sf.promote_types(loc.dtype, matrix.dtype)
        self.loc, matrix = loc.to(dtype).expand((*shape, size)), matrix.to(dtype)
        # The matrix is checked once, before it is repeated over the batch.
        vars(self)[name] = matrix
        super().__init__(shape, (size,), validate_args)
        vars(self)[name] = self._over_batch(matrix)
        with _checks.speaking_as(call):
            if name == "covariance_matrix":
                matrix = sf.linalg.cholesky(matrix)
            elif name == "precision_matrix":
                # Factoring in reverse order gives the inverse's factor by one triangular solve.
                root = sf.linalg.cholesky(matrix.flip(-2, -1)).flip(-2, -1).mT
                matrix = _solve_lower(root, _identity(self.loc))
        self._unbroadcasted_scale_tril = matrix

    @lazy_property
    def scale_tril(self) -> Tensor:
        """The lower Cholesky factor of the covariance."""
        return self._over_batch(self._unbroadcasted_scale_tril)

    @lazy_property
    def covariance_matrix(self) -> Tensor:
        """The covariance."""
        return self._over_batch(self._unbroadcasted_scale_tril @ self._unbroadcasted_scale_tril.mT)

    @lazy_property
    def precision_matrix(self) -> Tensor:
        """The inverse of the covariance."""
        root = _solve_lower(self._unbroadcasted_scale_tril, _identity(self.loc))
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
        return self._unbroadcasted_scale_tril.square().sum(-1).expand(self.loc.shape)

    def rsample(self, sample_shape: _Shape = ()) -> Tensor:
        noise = _standard_normal(
            self._extended_shape(sample_shape), self.loc.dtype, self.loc.device
        )
        return self.loc + _times(self._unbroadcasted_scale_tril, noise)

    def log_prob(self, value: Tensor) -> Tensor:
        distance = _squared_distance(
            self._unbroadcasted_scale_tril, self._checked(value) - self.loc
        )
        return -0.5 * (distance + self._event_shape.numel() * math.log(math.tau)) - _log_det(
            self._unbroadcasted_scale_tril
        )

    def entropy(self) -> Tensor:
        constant = 0.5 * self._event_shape.numel() * (1 + math.log(math.tau))
        return (constant + _log_det(self._unbroadcasted_scale_tril)).expand(self._batch_shape)
