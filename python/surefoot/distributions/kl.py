"""Kullback-Leibler divergence."""

import itertools
from collections.abc import Callable
from typing import Any, TypeVar

from surefoot import Tensor, _checks, errors
from surefoot.distributions.distribution import Distribution

__all__ = ["kl_divergence", "register_kl"]


_Rule = TypeVar("_Rule", bound=Callable[[Any, Any], Tensor])
_KL_REGISTRY: dict[tuple[type, type], Callable[[Any, Any], Tensor]] = {}


def register_kl(type_p: type, type_q: type) -> Callable[[_Rule], _Rule]:
    """Return a decorator for the function `(p, q)` that `kl_divergence` calls for these classes."""
    for name, kind in (("type_p", type_p), ("type_q", type_q)):
        if not (isinstance(kind, type) and issubclass(kind, Distribution)):
            raise errors.TypeError(
                f"register_kl: {name} must be a class of distributions, got {kind}"
            )

    def register(rule: _Rule) -> _Rule:
        _KL_REGISTRY[type_p, type_q] = rule
        return rule

    return register


def kl_divergence(p: Distribution, q: Distribution) -> Tensor:
    """Return `KL(p || q)` for each of the batch, by the rule of their most specific classes."""
    call = "kl_divergence"
    _checks.instance(call, "p", p, Distribution)
    _checks.instance(call, "q", q, Distribution)
    for pair in itertools.product(type(p).__mro__, type(q).__mro__):
        if rule := _KL_REGISTRY.get(pair):
            with _checks.speaking_as(call):
                return rule(p, q)
    raise _no_rule(p, q)


def _no_rule(p: Distribution, q: Distribution) -> Exception:
    return errors.NotImplementedError(
        f"kl_divergence: there is no rule for {type(p).__name__} and {type(q).__name__}; "
        "add one with register_kl"
    )
