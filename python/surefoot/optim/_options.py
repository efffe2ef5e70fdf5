"""Checks of the options that several optimizers have."""

import math
from collections.abc import Iterable, Sized
from typing import Any

from surefoot import Tensor, _checks, errors

_LONGEST = 10**7
_FLAGS = frozenset(
    ("amsgrad", "capturable", "centered", "decoupled_weight_decay", "differentiable", "foreach",
     "fused", "maximize", "nesterov")
)  # fmt: skip


def check_common(call: str, group: dict[str, Any], defaults: dict[str, Any]) -> None:
    """Check that `group` has every option, and check its flags, `lr` and `weight_decay`."""
    for name in defaults:
        if name not in group:
            raise errors.KeyError(f"{call}: each parameter group must set {name}")
        if name in _FLAGS and (value := group[name]) is not None and type(value) is not bool:
            if isinstance(value, (str, list, tuple, dict)):
                raise _checks.wrong_type(call, name, "a bool", value)
            _checks.flag(call, name, value)
    # A schedule that ends at 0 may miss it by a rounding error.
    if not (type(lr := group["lr"]) is float and -1e-14 < lr < 0):
        _checks.number(call, "lr", lr.detach() if isinstance(lr, Tensor) else lr)
    if "weight_decay" in defaults:
        _checks.number(call, "weight_decay", group["weight_decay"])
    if group.get("differentiable"):
        raise errors.NotImplementedError(f"{call}: differentiable=True is not supported")


def listed(call: str, name: str, value: Any, allowed: str) -> list[Any]:
    """Return the items of an iterable, of which a sized one may have `_LONGEST`."""
    if not isinstance(value, Iterable) or getattr(value, "ndim", 1) == 0:
        raise _checks.wrong_type(call, name, allowed, value)
    if isinstance(value, Sized) and len(value) > _LONGEST:
        raise errors.ValueError(
            f"{call}: {name} must have at most {_LONGEST} items, got {len(value)}"
        )
    with _checks.speaking_as(call):
        return list(value)


def several(call: str, name: str, value: Any, count: int = 2) -> tuple[Any, ...]:
    """Return the items of `value`, of which there must be `count`."""
    try:
        if not isinstance(value, (str, bytes, dict, set, frozenset)) and len(value) == count:
            return tuple(value)
    except TypeError:
        pass
    allowed = "a pair of numbers" if count == 2 else f"{count} numbers"
    raise errors.ValueError(f"{call}: {name} must be {allowed}, got {value!r}")


def check_moments(call: str, group: dict[str, Any]) -> None:
    """Check `eps` and `betas` of the Adam family."""
    _checks.number(call, "eps", group["eps"])
    for beta in several(call, "betas", group["betas"]):
        if not 0 <= _checks.number(call, "betas", beta, -math.inf) < 1:
            raise errors.ValueError(f"{call}: betas must each be in [0, 1), got {group['betas']}")
