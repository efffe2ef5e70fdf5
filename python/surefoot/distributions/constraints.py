"""The sets in which parameters and samples must lie."""

from collections.abc import Callable, Iterable
from typing import Any

import surefoot as sf
from surefoot import Tensor, _checks, errors


class Constraint:
    """A set of values, each of which spans the last `event_dim` dimensions of a tensor."""

    is_discrete: bool = False
    event_dim: int = 0

    def check(self, value: Tensor) -> Tensor:
        """Return whether each value is in the set."""
        raise errors.NotImplementedError(f"{self!r}: the constraint has no check method")

    def __repr__(self) -> str:
        bounds = ", ".join(f"{k}={v}" for k, v in vars(self).items() if k.endswith("_bound"))
        return f"{type(self).__name__.lstrip('_')}({bounds})"


class _Dependent(Constraint):
    """A set that depends on other parameters, and so cannot be checked by itself."""

    def __init__(self, *, is_discrete: bool = False, event_dim: int = 0) -> None:
        self.is_discrete, self.event_dim = is_discrete, event_dim

    def __call__(self, **traits: Any) -> "_Dependent":
        return _Dependent(**{**vars(self), **traits})

    def check(self, value: Tensor) -> Tensor:
        raise errors.ValueError("check: a dependent constraint cannot be checked by itself")


class _DependentProperty(property, _Dependent):
    """A property that gives a constraint, and counts as a dependent one on the class."""

    def __init__(self, fn: Any = None, *, is_discrete: bool = False, event_dim: int = 0) -> None:
        property.__init__(self, fn)
        self.is_discrete, self.event_dim = is_discrete, event_dim

    def __call__(self, fn: Any) -> Any:  # type: ignore[override]
        return _DependentProperty(fn, is_discrete=self.is_discrete, event_dim=self.event_dim)


def is_dependent(constraint: Constraint) -> bool:
    """Return whether `constraint` depends on other parameters."""
    return isinstance(constraint, _Dependent)


class _IndependentConstraint(Constraint):
    """Takes more trailing dimensions together, as one value."""

    def __init__(self, base_constraint: Constraint, reinterpreted_batch_ndims: int) -> None:
        self.base_constraint = _checks.instance(
            "independent", "base_constraint", base_constraint, Constraint
        )
        self.reinterpreted_batch_ndims = _checks.integer(
            "independent", "reinterpreted_batch_ndims", reinterpreted_batch_ndims, 0
        )
        self.is_discrete = base_constraint.is_discrete
        self.event_dim = base_constraint.event_dim + reinterpreted_batch_ndims

    def check(self, value: Tensor) -> Tensor:
        inside = self.base_constraint.check(value)
        for _ in range(self.reinterpreted_batch_ndims):
            inside = inside.all(-1)
        return inside

    def __repr__(self) -> str:
        return f"IndependentConstraint({self.base_constraint}, {self.reinterpreted_batch_ndims})"


class MixtureSameFamilyConstraint(Constraint):
    """The values that every component of a mixture allows."""

    def __init__(self, base_constraint: Constraint) -> None:
        self.base_constraint = base_constraint
        self.is_discrete, self.event_dim = base_constraint.is_discrete, base_constraint.event_dim

    def check(self, value: Tensor) -> Tensor:
        return self.base_constraint.check(value.unsqueeze(-1 - self.event_dim)).all(-1)

    def __repr__(self) -> str:
        return f"MixtureSameFamilyConstraint({self.base_constraint})"


class _Real(Constraint):
    """Anything but NaN."""

    def check(self, value: Tensor) -> Tensor:
        return value == value


class _Boolean(Constraint):
    """0 and 1."""

    is_discrete = True

    def check(self, value: Tensor) -> Tensor:
        return (value == 0) | (value == 1)


class _GreaterThan(Constraint):
    """The numbers above `lower_bound`."""

    def __init__(self, lower_bound: Tensor | float) -> None:
        self.lower_bound = lower_bound

    def check(self, value: Tensor) -> Tensor:
        return value > self.lower_bound


class _GreaterThanEq(_GreaterThan):
    """The numbers from `lower_bound` on."""

    def check(self, value: Tensor) -> Tensor:
        return value >= self.lower_bound


class _LessThan(Constraint):
    """The numbers below `upper_bound`."""

    def __init__(self, upper_bound: Tensor | float) -> None:
        self.upper_bound = upper_bound

    def check(self, value: Tensor) -> Tensor:
        return value < self.upper_bound


class _Interval(Constraint):
    """The numbers from `lower_bound` to `upper_bound`, both included."""

    def __init__(self, lower_bound: Tensor | float, upper_bound: Tensor | float) -> None:
        self.lower_bound, self.upper_bound = lower_bound, upper_bound

    def check(self, value: Tensor) -> Tensor:
        return (value >= self.lower_bound) & (value <= self.upper_bound)


class _HalfOpenInterval(_Interval):
    """The numbers from `lower_bound` up to, but without, `upper_bound`."""

    def check(self, value: Tensor) -> Tensor:
        return (value >= self.lower_bound) & (value < self.upper_bound)


def _is_whole(value: Tensor) -> Tensor:
    return value.frac() == 0 if value.is_floating_point() else value == value


class _IntegerInterval(Constraint):
    """The integers from `lower_bound` to `upper_bound`, both included."""

    is_discrete = True

    def __init__(self, lower_bound: Tensor | float, upper_bound: Tensor | float) -> None:
        self.lower_bound, self.upper_bound = lower_bound, upper_bound

    def check(self, value: Tensor) -> Tensor:
        return _is_whole(value) & (value >= self.lower_bound) & (value <= self.upper_bound)


class _IntegerGreaterThan(Constraint):
    """The integers from `lower_bound` on."""

    is_discrete = True

    def __init__(self, lower_bound: int) -> None:
        self.lower_bound = lower_bound

    def check(self, value: Tensor) -> Tensor:
        return _is_whole(value) & (value >= self.lower_bound)


class _Simplex(Constraint):
    """Vectors of probabilities."""

    event_dim = 1

    def check(self, value: Tensor) -> Tensor:
        slack = max(1e-6, 4 * sf.finfo(value.dtype).eps) if value.is_floating_point() else 0
        return (value >= 0).all(-1) & ((value.sum(-1) - 1).abs() <= slack)


class _OneHot(Constraint):
    """Vectors of zeros with a single 1."""

    is_discrete, event_dim = True, 1

    def check(self, value: Tensor) -> Tensor:
        return boolean.check(value).all(-1) & (value.sum(-1) == 1)


class _Multinomial(Constraint):
    """Vectors of counts whose sum is at most `upper_bound`."""

    is_discrete, event_dim = True, 1

    def __init__(self, upper_bound: int) -> None:
        self.upper_bound = upper_bound

    def check(self, value: Tensor) -> Tensor:
        return (value >= 0).all(-1) & (value.sum(-1) <= self.upper_bound)


class _Square(Constraint):
    """Square matrices, and the base of those whose rows must also pass some tests."""

    event_dim = 2

    def __init__(self, *tests: Callable[[Tensor], Tensor]) -> None:
        self._tests = tests

    def check(self, value: Tensor) -> Tensor:
        fits = value.size(-1) == value.size(-2)
        inside = sf.full(value.shape[:-2], fits, dtype=sf.bool, device=value.device)
        for test in self._tests if fits else ():
            inside = inside & test(value.detach()).all(-1)
        return inside


class _Symmetric(_Square):
    """Matrices that equal their transposes."""


class _LowerTriangular(_Square):
    """Matrices with zeros above the diagonal."""


class _LowerCholesky(_Square):
    """Lower triangular matrices with a positive diagonal."""


class _CorrCholesky(_Square):
    """Cholesky factors whose rows have length 1."""


class _PositiveDefinite(_Square):
    """Symmetric matrices whose eigenvalues are positive."""


class _PositiveSemidefinite(_Square):
    """Symmetric matrices with no negative eigenvalue."""


def _is_lower(matrix: Tensor) -> Tensor:
    return (matrix.tril() == matrix).all(-1)


def _has_positive_diagonal(matrix: Tensor) -> Tensor:
    return matrix.diagonal(0, -2, -1) > 0


def _has_unit_rows(matrix: Tensor) -> Tensor:
    return (matrix.norm(dim=-1) - 1).abs() <= 10 * matrix.size(-1) * sf.finfo(matrix.dtype).eps


def _is_symmetric(matrix: Tensor) -> Tensor:
    return sf.isclose(matrix, matrix.mT, atol=1e-6).all(-1)


def _eigenvalues(matrix: Tensor) -> Tensor:
    return sf.linalg.eigvalsh(matrix.double().nan_to_num(0.0, 0.0, 0.0))


def _is_definite(matrix: Tensor) -> Tensor:
    # With a unit diagonal, small variances are not lost beside large ones.
    scale = matrix.diagonal(0, -2, -1).double().rsqrt()
    return _eigenvalues(matrix * scale.unsqueeze(-1) * scale.unsqueeze(-2)) > 0


def _is_semidefinite(matrix: Tensor) -> Tensor:
    return _eigenvalues(matrix) >= 0


class _Cat(Constraint):
    """Applies each of `cseq` to its own stretch of dimension `dim`."""

    def __init__(
        self, cseq: Iterable[Constraint], dim: int = 0, lengths: Iterable[int] | None = None
    ) -> None:
        self.cseq, self.dim = list(cseq), dim
        self.lengths = [1] * len(self.cseq) if lengths is None else list(lengths)
        self.is_discrete = any(part.is_discrete for part in self.cseq)
        self.event_dim = max(part.event_dim for part in self.cseq)

    def check(self, value: Tensor) -> Tensor:
        pairs = zip(self.cseq, value.split(self.lengths, self.dim), strict=True)
        return sf.cat([part.check(piece) for part, piece in pairs], self.dim)


class _Stack(Constraint):
    """Applies each of `cseq` to its own slice of dimension `dim`."""

    def __init__(self, cseq: Iterable[Constraint], dim: int = 0) -> None:
        self.cseq, self.dim = list(cseq), dim
        self.is_discrete = any(part.is_discrete for part in self.cseq)
        self.event_dim = max(part.event_dim for part in self.cseq)
        self.event_dim += -self.event_dim <= dim < 0

    def check(self, value: Tensor) -> Tensor:
        pairs = zip(self.cseq, value.unbind(self.dim), strict=True)
        return sf.stack([part.check(piece) for part, piece in pairs], self.dim)


cat, stack, independent, multinomial = _Cat, _Stack, _IndependentConstraint, _Multinomial
greater_than, greater_than_eq, less_than = _GreaterThan, _GreaterThanEq, _LessThan
interval, half_open_interval, integer_interval = _Interval, _HalfOpenInterval, _IntegerInterval
dependent, dependent_property = _Dependent(), _DependentProperty

real: Constraint = _Real()
real_vector: Constraint = independent(real, 1)
boolean: Constraint = _Boolean()
positive: Constraint = greater_than(0.0)
nonnegative: Constraint = greater_than_eq(0.0)
unit_interval: Constraint = interval(0.0, 1.0)
nonnegative_integer: Constraint = _IntegerGreaterThan(0)
positive_integer: Constraint = _IntegerGreaterThan(1)
simplex: Constraint = _Simplex()
one_hot: Constraint = _OneHot()
square: Constraint = _Square()
symmetric: Constraint = _Symmetric(_is_symmetric)
lower_triangular: Constraint = _LowerTriangular(_is_lower)
lower_cholesky: Constraint = _LowerCholesky(_is_lower, _has_positive_diagonal)
corr_cholesky: Constraint = _CorrCholesky(_is_lower, _has_positive_diagonal, _has_unit_rows)
positive_definite: Constraint = _PositiveDefinite(_is_symmetric, _is_definite)
positive_semidefinite: Constraint = _PositiveSemidefinite(_is_symmetric, _is_semidefinite)
