"""Transforms from unconstrained numbers into a constraint, for optimizing without bounds."""

import functools
from collections.abc import Callable
from typing import Any

from surefoot import Tensor, _checks, errors
from surefoot.distributions import constraints
from surefoot.distributions._layouts import CatTransform, StackTransform
from surefoot.distributions._maps import (
    AffineTransform,
    CorrCholeskyTransform,
    ExpTransform,
    LowerCholeskyTransform,
    PositiveDefiniteTransform,
    SigmoidTransform,
    SoftmaxTransform,
    StickBreakingTransform,
)
from surefoot.distributions._transform import (
    ComposeTransform,
    IndependentTransform,
    Transform,
    identity_transform,
)
from surefoot.distributions.constraints import Constraint

_Factory = Callable[[Any], Transform]


class ConstraintRegistry:
    """Finds the transform into a constraint by the constraint's class."""

    def __init__(self) -> None:
        self._registry: dict[type, _Factory] = {}

    def register(self, constraint: Any, factory: _Factory | None = None) -> Any:
        """Have `factory(constraint)` make the transform; without `factory`, return a decorator."""
        if factory is None:
            return functools.partial(self.register, constraint)
        kind = constraint if isinstance(constraint, type) else type(constraint)
        if not issubclass(kind, Constraint):
            raise _checks.wrong_type(
                "register", "constraint", "a Constraint or its class", constraint
            )
        self._registry[kind] = factory
        return factory

    def __call__(self, constraint: Constraint) -> Transform:
        for kind in type(constraint).__mro__:
            if kind in self._registry:
                return self._registry[kind](constraint)
        raise errors.NotImplementedError(f"transform_to: no transform leads into {constraint!r}")


def _into_interval(c: Any) -> Transform:
    low, high = c.lower_bound, c.upper_bound
    if not isinstance(low, Tensor) and not isinstance(high, Tensor) and (low, high) == (0, 1):
        return SigmoidTransform()
    return ComposeTransform([SigmoidTransform(), AffineTransform(low, high - low)])


def _registry(simplex: type[Transform]) -> ConstraintRegistry:
    into = ConstraintRegistry()
    factories: dict[Any, _Factory] = {
        constraints.real: lambda c: identity_transform,
        constraints.simplex: lambda c: simplex(),
        constraints.corr_cholesky: lambda c: CorrCholeskyTransform(),
        constraints.interval: _into_interval,
        constraints.greater_than: lambda c: ComposeTransform(
            [ExpTransform(), AffineTransform(c.lower_bound, 1)]
        ),
        constraints.less_than: lambda c: ComposeTransform(
            [ExpTransform(), AffineTransform(c.upper_bound, -1)]
        ),
        constraints.independent: lambda c: IndependentTransform(
            into(c.base_constraint), c.reinterpreted_batch_ndims
        ),
        constraints.cat: lambda c: CatTransform(map(into, c.cseq), c.dim, c.lengths),
        constraints.stack: lambda c: StackTransform(map(into, c.cseq), c.dim),
    }
    for constraint, factory in factories.items():
        into.register(constraint, factory)
    return into


#: Gives a bijection, which has a Jacobian determinant.
biject_to = _registry(StickBreakingTransform)
#: Gives a transform that may have more inputs than it needs, but is easier to optimize through.
transform_to = _registry(SoftmaxTransform)
transform_to.register(constraints.lower_cholesky, lambda c: LowerCholeskyTransform())
transform_to.register(constraints.positive_definite, lambda c: PositiveDefiniteTransform())
transform_to.register(constraints.positive_semidefinite, lambda c: PositiveDefiniteTransform())
