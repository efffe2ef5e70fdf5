"""Transforms by a formula."""

import math
from typing import Any

import surefoot as sf
from surefoot import Size, Tensor, _checks, errors
from surefoot.distributions import constraints
from surefoot.distributions._transform import Transform, _widened
from surefoot.distributions.distribution import Distribution
from surefoot.distributions.utils import _broadcast, _Number, _Shape, _sum_rightmost
from surefoot.nn import functional as F


class _Fixed(Transform):
    def _settings(self) -> object:
        return None


def _contents(value: _Number) -> object:
    return value.tolist() if isinstance(value, Tensor) else value


class ExpTransform(_Fixed):
    """`exp(x)`."""

    domain, codomain = constraints.real, constraints.positive
    bijective, sign = True, 1

    def _call(self, x: Tensor) -> Tensor:
        return x.exp()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.log()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return x


class SigmoidTransform(_Fixed):
    """`sigmoid(x)`, kept off 0 and 1."""

    domain, codomain = constraints.real, constraints.unit_interval
    bijective, sign = True, 1

    def _call(self, x: Tensor) -> Tensor:
        return _off_ends(x.sigmoid())

    def _inverse(self, y: Tensor) -> Tensor:
        y = _off_ends(y)
        return y.log() - (-y).log1p()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return F.logsigmoid(x) + F.logsigmoid(-x)


def _off_ends(y: Tensor) -> Tensor:
    limits = sf.finfo(y.dtype)
    return y.clamp(limits.tiny, 1 - limits.eps)


class SoftplusTransform(_Fixed):
    """`log(1 + exp(x))`."""

    domain, codomain = constraints.real, constraints.positive
    bijective, sign = True, 1

    def _call(self, x: Tensor) -> Tensor:
        return F.softplus(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return y + (-(-y).expm1()).log()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return F.logsigmoid(x)


class TanhTransform(_Fixed):
    """`tanh(x)`. It rounds to 1 for large `x`, which only `cache_size=1` can invert."""

    domain, codomain = constraints.real, constraints.interval(-1.0, 1.0)
    bijective, sign = True, 1

    def _call(self, x: Tensor) -> Tensor:
        return x.tanh()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.atanh()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return 2 * (math.log(2) - x + F.logsigmoid(2 * x))


class AbsTransform(_Fixed):
    """`abs(x)`."""

    domain, codomain = constraints.real, constraints.positive

    def _call(self, x: Tensor) -> Tensor:
        return x.abs()

    def _inverse(self, y: Tensor) -> Tensor:
        return y


class PowerTransform(Transform):
    """`x ** exponent`."""

    domain, codomain = constraints.positive, constraints.positive
    bijective = True

    def __init__(self, exponent: _Number, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        (self.exponent,) = _broadcast(type(self).__name__, {"exponent": exponent})

    @property
    def sign(self) -> Any:
        return self.exponent.sign()

    def _call(self, x: Tensor) -> Tensor:
        return x**self.exponent

    def _inverse(self, y: Tensor) -> Tensor:
        return y ** (1 / self.exponent)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return (self.exponent * y / x).abs().log()

    def forward_shape(self, shape: _Shape) -> _Shape:
        return sf.broadcast_shapes(shape, self.exponent.shape)

    def inverse_shape(self, shape: _Shape) -> _Shape:
        return self.forward_shape(shape)

    def _settings(self) -> object:
        return _contents(self.exponent)


class AffineTransform(Transform):
    """`loc + scale * x`, with the last `event_dim` dimensions as one event."""

    bijective = True

    def __init__(
        self, loc: _Number, scale: _Number, event_dim: int = 0, cache_size: int = 0
    ) -> None:
        super().__init__(cache_size)
        call = type(self).__name__
        self._shape = _broadcast(call, {"loc": loc, "scale": scale})[0].shape
        self.loc, self.scale = loc, scale
        dims = _checks.integer(call, "event_dim", event_dim, 0)
        self.domain = self.codomain = _widened(constraints.real, dims)

    @property
    def sign(self) -> Any:
        return (
            self.scale.sign()
            if isinstance(self.scale, Tensor)
            else int(self.scale > 0) - int(self.scale < 0)
        )

    def _call(self, x: Tensor) -> Tensor:
        return self.loc + self.scale * x

    def _inverse(self, y: Tensor) -> Tensor:
        return (y - self.loc) / self.scale

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        scale = self.scale if isinstance(self.scale, Tensor) else x.new_full((), self.scale)
        return _sum_rightmost(scale.abs().log().expand(self.forward_shape(x.shape)), self.event_dim)

    def forward_shape(self, shape: _Shape) -> _Shape:
        return sf.broadcast_shapes(shape, self._shape)

    def inverse_shape(self, shape: _Shape) -> _Shape:
        return self.forward_shape(shape)

    def _settings(self) -> object:
        return _contents(self.loc), _contents(self.scale), self.event_dim


class CumulativeDistributionTransform(Transform):
    """The CDF of `distribution`."""

    bijective, sign = True, 1

    def __init__(self, distribution: Distribution, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.distribution = _checks.instance(
            type(self).__name__, "distribution", distribution, Distribution
        )
        self.domain, self.codomain = distribution.support, constraints.unit_interval

    def _call(self, x: Tensor) -> Tensor:
        return self.distribution.cdf(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return self.distribution.icdf(y)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return self.distribution.log_prob(x)

    def _settings(self) -> object:
        return self.distribution


class SoftmaxTransform(_Fixed):
    """The softmax of the last dimension."""

    domain, codomain = constraints.real_vector, constraints.simplex

    def _call(self, x: Tensor) -> Tensor:
        return x.softmax(-1)

    def _inverse(self, y: Tensor) -> Tensor:
        return y.log()


class StickBreakingTransform(_Fixed):
    """Turns `n` numbers into `n + 1` probabilities, each a share of what the earlier ones leave."""

    domain, codomain = constraints.real_vector, constraints.simplex
    bijective = True

    def _call(self, x: Tensor) -> Tensor:
        z = _centred(x)
        return (F.pad(F.logsigmoid(z), (0, 1)) + F.pad(F.logsigmoid(-z).cumsum(-1), (1, 0))).exp()

    def _inverse(self, y: Tensor) -> Tensor:
        left = y.flip(-1).cumsum(-1).flip(-1)[..., 1:].clamp(min=sf.finfo(y.dtype).tiny)
        z = y[..., :-1].log() - left.log()
        return z - _centred(z.new_zeros(z.size(-1)))

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return (F.logsigmoid(-_centred(x)) + y[..., :-1].log()).sum(-1)

    def forward_shape(self, shape: _Shape) -> _Shape:
        return Size((*shape[:-1], *(size + 1 for size in shape[-1:])))

    def inverse_shape(self, shape: _Shape) -> _Shape:
        return Size((*shape[:-1], *(size - 1 for size in shape[-1:])))


def _centred(x: Tensor) -> Tensor:
    """Shift the logits of the shares so that zeros give equal probabilities."""
    return x - sf.arange(x.size(-1), 0, -1, dtype=x.dtype, device=x.device).log()


class LowerCholeskyTransform(_Fixed):
    """The lower triangle, with the exponential of the diagonal."""

    domain, codomain = constraints.independent(constraints.real, 2), constraints.lower_cholesky

    def _call(self, x: Tensor) -> Tensor:
        return x.tril(-1) + x.diagonal(0, -2, -1).exp().diag_embed()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.tril(-1) + y.diagonal(0, -2, -1).log().diag_embed()


class PositiveDefiniteTransform(_Fixed):
    """`L @ L.T`, where `L` is the `LowerCholeskyTransform` of `x`."""

    domain, codomain = constraints.independent(constraints.real, 2), constraints.positive_definite

    def _call(self, x: Tensor) -> Tensor:
        lower = LowerCholeskyTransform()(x)
        return lower @ lower.mT

    def _inverse(self, y: Tensor) -> Tensor:
        return LowerCholeskyTransform().inv(sf.linalg.cholesky(y))


class CorrCholeskyTransform(_Fixed):
    """Turns `n (n - 1) / 2` numbers into the Cholesky factor of an `n` by `n` correlation."""

    domain, codomain = constraints.real_vector, constraints.corr_cholesky
    bijective = True

    def _call(self, x: Tensor) -> Tensor:
        shape = self.forward_shape(x.shape)
        limit = 1 - sf.finfo(x.dtype).eps
        shares = x.new_zeros(shape)
        shares[..., _below_diagonal(shares)] = x.tanh().clamp(-limit, limit)
        # Each element takes its share of the length that its row has left.
        left = F.pad((-shares.square()).log1p().cumsum(-1)[..., :-1], (1, 0))
        return (shares + sf.eye(shape[-1], dtype=x.dtype, device=x.device)) * (left / 2).exp()

    def _inverse(self, y: Tensor) -> Tensor:
        return (y[..., _below_diagonal(y)] / _length_left(y)).atanh()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return (TanhTransform().log_abs_det_jacobian(x, y) + _length_left(y).log()).sum(-1)

    def forward_shape(self, shape: _Shape) -> _Shape:
        rows = (1 + math.isqrt(1 + 8 * shape[-1])) // 2 if shape else 0
        if not shape or rows * (rows - 1) != 2 * shape[-1]:
            raise errors.ValueError(
                f"{type(self).__name__}: the last size must be n (n - 1) / 2 for some n, "
                f"got shape {tuple(shape)}"
            )
        return Size((*shape[:-1], rows, rows))

    def inverse_shape(self, shape: _Shape) -> _Shape:
        return Size((*shape[:-2], shape[-1] * (shape[-1] - 1) // 2))


def _below_diagonal(matrix: Tensor) -> Tensor:
    return sf.ones(matrix.shape[-2:], dtype=sf.bool, device=matrix.device).tril(-1)


def _length_left(factor: Tensor) -> Tensor:
    return factor.square().flip(-1).cumsum(-1).flip(-1)[..., _below_diagonal(factor)].sqrt()
