"""The base class of transforms, and the transforms that wrap others."""

import copy
import functools
import math
from collections.abc import Iterable
from typing import Any

from surefoot import Tensor, _checks, errors
from surefoot.distributions import constraints
from surefoot.distributions.constraints import Constraint
from surefoot.distributions.utils import _Shape, _sum_rightmost


class Transform:
    """An invertible map with a known Jacobian determinant.

    Subclasses give `_call`, `_inverse`, `log_abs_det_jacobian`, `domain` and `codomain`. With
    `cache_size=1` the last pair is remembered, so that inverting the last result is exact.
    """

    bijective = False
    domain: Constraint
    codomain: Constraint

    def __init__(self, cache_size: int = 0) -> None:
        self._cache_size = _checks.choice(type(self).__name__, "cache_size", cache_size, (0, 1))
        self._cached_x_y: tuple[Any, Any] = None, None

    def _lacks(self, name: str) -> Exception:
        return errors.NotImplementedError(f"{type(self).__name__}: the transform has no {name}")

    @property
    def event_dim(self) -> int:
        """The number of trailing dimensions that are transformed together."""
        if self.domain.event_dim != self.codomain.event_dim:
            raise errors.ValueError("event_dim: it differs between domain and codomain")
        return self.domain.event_dim

    @property
    def inv(self) -> "Transform":
        """The inverse transform."""
        return _InverseTransform(self)

    @property
    def sign(self) -> Any:
        """1 where the map rises and -1 where it falls."""
        raise self._lacks("sign")

    def with_cache(self, cache_size: int = 1) -> "Transform":
        """Return the transform with another `cache_size`."""
        if cache_size == self._cache_size:
            return self
        new = copy.copy(self)
        Transform.__init__(new, cache_size)
        return new

    def __call__(self, x: Tensor) -> Tensor:
        _checks.instance(type(self).__name__, "x", x, Tensor)
        if not self._cache_size:
            return self._call(x)
        if x is not self._cached_x_y[0]:
            self._cached_x_y = x, self._call(x)
        y: Tensor = self._cached_x_y[1]
        return y

    def _inv_call(self, y: Tensor) -> Tensor:
        _checks.instance(type(self).__name__, "y", y, Tensor)
        if not self._cache_size:
            return self._inverse(y)
        if y is not self._cached_x_y[1]:
            self._cached_x_y = self._inverse(y), y
        x: Tensor = self._cached_x_y[0]
        return x

    def _call(self, x: Tensor) -> Tensor:
        raise self._lacks("_call")

    def _inverse(self, y: Tensor) -> Tensor:
        raise self._lacks("_inverse")

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        """Return `log |det dy/dx|`, where `y` is the transform of `x`."""
        raise self._lacks("log_abs_det_jacobian")

    def forward_shape(self, shape: _Shape) -> _Shape:
        """Return the shape of the result for an argument of `shape`."""
        return shape

    def inverse_shape(self, shape: _Shape) -> _Shape:
        """Return the shape of the argument for a result of `shape`."""
        return shape

    def _settings(self) -> object:
        """Return what must be equal for two transforms of one class to be the same map."""
        return id(self)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Transform)
            and type(self) is type(other)
            and self._settings() == other._settings()
        )

    def __hash__(self) -> int:
        return hash(type(self))

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


def _listed(call: str, name: str, parts: Iterable[Transform]) -> list[Transform]:
    if not isinstance(parts, Iterable):
        raise _checks.wrong_type(call, name, "a list of transforms", parts)
    return [_checks.instance(call, f"each of {name}", part, Transform) for part in parts]


def _widened(constraint: Constraint, dims: int) -> Constraint:
    return constraints.independent(constraint, dims) if dims > 0 else constraint


class _InverseTransform(Transform):
    def __init__(self, transform: Transform) -> None:
        super().__init__()
        self._inv, self.bijective = transform, transform.bijective

    @property
    def domain(self) -> Constraint:  # type: ignore[override]
        return self._inv.codomain

    @property
    def codomain(self) -> Constraint:  # type: ignore[override]
        return self._inv.domain

    @property
    def inv(self) -> Transform:
        return self._inv

    @property
    def sign(self) -> Any:
        return self._inv.sign

    def with_cache(self, cache_size: int = 1) -> Transform:
        return self._inv.with_cache(cache_size).inv

    def _call(self, x: Tensor) -> Tensor:
        return self._inv._inv_call(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return self._inv(y)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return -self._inv.log_abs_det_jacobian(y, x)

    def forward_shape(self, shape: _Shape) -> _Shape:
        return self._inv.inverse_shape(shape)

    def inverse_shape(self, shape: _Shape) -> _Shape:
        return self._inv.forward_shape(shape)

    def _settings(self) -> object:
        return self._inv

    def __repr__(self) -> str:
        return f"_InverseTransform({self._inv!r})"


class ComposeTransform(Transform):
    """Applies each of `parts` in turn."""

    def __init__(self, parts: Iterable[Transform], cache_size: int = 0) -> None:
        super().__init__(cache_size)
        parts = _listed(type(self).__name__, "parts", parts)
        self.parts = [part.with_cache(cache_size) for part in parts] if cache_size else parts
        self.bijective = all(part.bijective for part in parts)
        # The least event that gives each part enough dimensions, and by how many the parts grow it.
        needed = grown = 0
        for part in parts:
            needed = max(needed, part.domain.event_dim - grown)
            grown += part.codomain.event_dim - part.domain.event_dim
        first, last = (parts[0].domain, parts[-1].codomain) if parts else (constraints.real,) * 2
        self.domain = _widened(first, needed - first.event_dim)
        self.codomain = _widened(last, needed + grown - last.event_dim)

    @property
    def sign(self) -> Any:
        return math.prod(part.sign for part in self.parts)

    def with_cache(self, cache_size: int = 1) -> Transform:
        return ComposeTransform([part.with_cache(cache_size) for part in self.parts], cache_size)

    def _call(self, x: Tensor) -> Tensor:
        return functools.reduce(lambda value, part: part(value), self.parts, x)

    def _inverse(self, y: Tensor) -> Tensor:
        return functools.reduce(lambda value, part: part.inv(value), reversed(self.parts), y)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        total, dims = x.new_zeros(() if self.parts else x.shape), self.domain.event_dim
        for place, part in enumerate(self.parts, 1):
            result, extra = y if place == len(self.parts) else part(x), dims - part.domain.event_dim
            total = total + _sum_rightmost(part.log_abs_det_jacobian(x, result), extra)
            x, dims = result, extra + part.codomain.event_dim
        return total

    def forward_shape(self, shape: _Shape) -> _Shape:
        return functools.reduce(lambda s, part: part.forward_shape(s), self.parts, shape)

    def inverse_shape(self, shape: _Shape) -> _Shape:
        return functools.reduce(lambda s, part: part.inverse_shape(s), reversed(self.parts), shape)

    def _settings(self) -> object:
        return self.parts

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(repr, self.parts))})"


identity_transform = ComposeTransform([])


class IndependentTransform(Transform):
    """Takes `reinterpreted_batch_ndims` more trailing dimensions together, as one event."""

    def __init__(
        self, base_transform: Transform, reinterpreted_batch_ndims: int, cache_size: int = 0
    ) -> None:
        super().__init__(cache_size)
        call = type(self).__name__
        base = self.base_transform = _checks.instance(
            call, "base_transform", base_transform, Transform
        )
        dims = _checks.integer(call, "reinterpreted_batch_ndims", reinterpreted_batch_ndims, 0)
        self.reinterpreted_batch_ndims, self.bijective = dims, base.bijective
        self.domain, self.codomain = _widened(base.domain, dims), _widened(base.codomain, dims)

    @property
    def sign(self) -> Any:
        return self.base_transform.sign

    def _call(self, x: Tensor) -> Tensor:
        return self.base_transform(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return self.base_transform.inv(y)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return _sum_rightmost(
            self.base_transform.log_abs_det_jacobian(x, y), self.reinterpreted_batch_ndims
        )

    def forward_shape(self, shape: _Shape) -> _Shape:
        return self.base_transform.forward_shape(shape)

    def inverse_shape(self, shape: _Shape) -> _Shape:
        return self.base_transform.inverse_shape(shape)

    def _settings(self) -> object:
        return self.base_transform, self.reinterpreted_batch_ndims
