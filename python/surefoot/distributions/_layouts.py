"""Transforms that rearrange their argument, or treat its parts differently."""

from collections.abc import Iterable, Sequence

import surefoot as sf
from surefoot import Size, Tensor, _checks, errors
from surefoot.distributions import constraints
from surefoot.distributions._transform import Transform, _listed
from surefoot.distributions.distribution import _shape
from surefoot.distributions.utils import _Shape, _sum_rightmost


class ReshapeTransform(Transform):
    """Reshapes the trailing dimensions from `in_shape` to `out_shape`."""

    bijective = True

    def __init__(self, in_shape: _Shape, out_shape: _Shape, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        call = type(self).__name__
        self.in_shape, self.out_shape = (
            _shape(call, "in_shape", in_shape),
            _shape(call, "out_shape", out_shape),
        )
        if self.in_shape.numel() != self.out_shape.numel():
            raise errors.ValueError(
                f"{call}: in_shape and out_shape must have equally many elements, "
                f"got {tuple(in_shape)} and {tuple(out_shape)}"
            )
        self.domain = constraints.independent(constraints.real, len(self.in_shape))
        self.codomain = constraints.independent(constraints.real, len(self.out_shape))

    def _swapped(self, shape: _Shape, old: Size, new: Size) -> Size:
        cut = max(len(shape) - len(old), 0)
        if tuple(shape[cut:]) != old:
            raise errors.ValueError(
                f"{type(self).__name__}: the shape must end in {tuple(old)}, got {tuple(shape)}"
            )
        return Size((*shape[:cut], *new))

    def _call(self, x: Tensor) -> Tensor:
        return x.reshape(self.forward_shape(x.shape))

    def _inverse(self, y: Tensor) -> Tensor:
        return y.reshape(self.inverse_shape(y.shape))

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return x.new_zeros(x.shape[: x.dim() - len(self.in_shape)])

    def forward_shape(self, shape: _Shape) -> _Shape:
        return self._swapped(shape, self.in_shape, self.out_shape)

    def inverse_shape(self, shape: _Shape) -> _Shape:
        return self._swapped(shape, self.out_shape, self.in_shape)

    def _settings(self) -> object:
        return self.in_shape, self.out_shape


class CatTransform(Transform):
    """Applies each of `tseq` to its own stretch, of `lengths`, of dimension `dim`."""

    def __init__(
        self,
        tseq: Iterable[Transform],
        dim: int = 0,
        lengths: Sequence[int] | None = None,
        cache_size: int = 0,
    ) -> None:
        super().__init__(cache_size)
        call = type(self).__name__
        parts = self.transforms = _listed(call, "tseq", tseq)
        if not parts:
            raise errors.ValueError(f"{call}: tseq must not be empty")
        self.dim, self.bijective = (
            _checks.integer(call, "dim", dim),
            all(t.bijective for t in parts),
        )
        self.lengths = (
            [1] * len(parts) if lengths is None else list(_shape(call, "lengths", lengths))
        )
        if len(self.lengths) != len(parts):
            raise errors.ValueError(f"{call}: lengths must have {len(parts)} items, got {lengths}")
        self.domain = constraints.cat([t.domain for t in parts], dim, self.lengths)
        self.codomain = constraints.cat([t.codomain for t in parts], dim, self.lengths)

    def _pairs(self, value: Tensor) -> list[tuple[Transform, Tensor]]:
        with _checks.speaking_as(type(self).__name__):
            return list(zip(self.transforms, value.split(self.lengths, self.dim), strict=True))

    def _call(self, x: Tensor) -> Tensor:
        return sf.cat([t(part) for t, part in self._pairs(x)], self.dim)

    def _inverse(self, y: Tensor) -> Tensor:
        return sf.cat([t.inv(part) for t, part in self._pairs(y)], self.dim)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        terms = [
            _sum_rightmost(t.log_abs_det_jacobian(a, b), self.event_dim - t.event_dim)
            for (t, a), (_, b) in zip(self._pairs(x), self._pairs(y), strict=True)
        ]
        dim = self.dim % x.dim()
        return sf.cat(terms, dim) if dim < x.dim() - self.event_dim else sf.stack(terms).sum(0)


class StackTransform(Transform):
    """Applies each of `tseq` to its own slice of dimension `dim`."""

    def __init__(self, tseq: Iterable[Transform], dim: int = 0, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        call = type(self).__name__
        parts = self.transforms = _listed(call, "tseq", tseq)
        if not parts:
            raise errors.ValueError(f"{call}: tseq must not be empty")
        self.dim, self.bijective = (
            _checks.integer(call, "dim", dim),
            all(t.bijective for t in parts),
        )
        self.domain = constraints.stack([t.domain for t in parts], dim)
        self.codomain = constraints.stack([t.codomain for t in parts], dim)

    def _pairs(self, value: Tensor) -> list[tuple[Transform, Tensor]]:
        if value.size(self.dim) != len(self.transforms):
            raise errors.ValueError(
                f"{type(self).__name__}: dimension {self.dim} must have size "
                f"{len(self.transforms)}, got shape {tuple(value.shape)}"
            )
        return list(zip(self.transforms, value.unbind(self.dim), strict=True))

    def _call(self, x: Tensor) -> Tensor:
        return sf.stack([t(part) for t, part in self._pairs(x)], self.dim)

    def _inverse(self, y: Tensor) -> Tensor:
        return sf.stack([t.inv(part) for t, part in self._pairs(y)], self.dim)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        pairs = zip(self._pairs(x), self._pairs(y), strict=True)
        return sf.stack([t.log_abs_det_jacobian(a, b) for (t, a), (_, b) in pairs], self.dim)
