"""`oneflow.utils.global_view`: converting all the tensors of a container, such as a state dict."""

import copy
import warnings
from collections.abc import Callable
from typing import Any

import surefoot as sf
from surefoot import Tensor, _checks, errors

__all__ = ["current_global_mode", "global_mode", "to_global", "to_local"]

_DEEPEST = 100  # ends the walk through a container that holds itself


def global_mode(enabled: bool, placement: Any = None, sbp: Any = None) -> Any:
    """The same as `surefoot.global_mode`."""
    return sf.global_mode(enabled, placement, sbp)


def current_global_mode() -> Any:
    """The innermost `global_mode`, which has `is_enabled`, `placement` and `sbp`."""
    from surefoot._global import _mode

    return _mode.current_global_mode()


def _mapped(call: str, value: Any, convert: Callable[[Any], Any], depth: int = 0) -> Any:
    if depth > _DEEPEST:
        raise errors.ValueError(f"{call}: containers must be nested at most {_DEEPEST} deep")
    if isinstance(value, dict):
        result = copy.copy(value)
        result.update({key: _mapped(call, item, convert, depth + 1) for key, item in value.items()})
        return result
    if isinstance(value, (list, tuple)):
        items = [_mapped(call, item, convert, depth + 1) for item in value]
        return value._make(items) if hasattr(value, "_make") else type(value)(items)
    return convert(value)


def _as_on_first_rank(input: Any, placement: Any) -> Any:
    """`input`, or for a rank that has none, the structure of that of the placement's first rank."""
    from surefoot._global import _layout, _transport

    if _layout.has_everyone(placement) or max(placement._ranks) >= _transport.size():
        return input
    lacking = _transport.from_all("to_global", input is None)
    if not any(lacking):
        return input
    _transport.require_same(
        "to_global", "whether input is None", {rank: lacking[rank] for rank in placement._ranks}
    )

    def outlined(leaf: Any) -> Any:
        return sf.empty_like(leaf, device="meta") if isinstance(leaf, Tensor) else leaf

    told = _transport.from_one(_mapped("to_global", input, outlined), placement._ranks[0])
    return told if input is None else input


def to_global(
    input: Any,
    placement: Any = None,
    sbp: Any = None,
    warn_on_non_tensor_leaf: bool = True,
    **kwargs: Any,
) -> Any:
    """Apply `Tensor.to_global` to each tensor. `sbp` may be a function of `input` and a tensor.

    A rank outside `placement` may pass None, and gets the structure of its first rank.
    """
    from surefoot.sbp import sbp as kind

    warns = _checks.flag("to_global", "warn_on_non_tensor_leaf", warn_on_non_tensor_leaf)

    if isinstance(placement, sf.placement):
        input = _as_on_first_rank(input, placement)

    def convert(leaf: Any) -> Any:
        if isinstance(leaf, Tensor):
            is_function = callable(sbp) and not isinstance(sbp, kind)
            return leaf.to_global(placement, sbp(input, leaf) if is_function else sbp, **kwargs)
        if warns:
            warnings.warn(f"to_global: a {type(leaf).__name__} is left as it is", stacklevel=2)
        return leaf

    return _mapped("to_global", input, convert)


def to_local(input: Any, *, copy: bool = False) -> Any:
    """Apply `Tensor.to_local` to each tensor."""
    return _mapped(
        "to_local",
        input,
        lambda leaf: leaf.to_local(copy=copy) if isinstance(leaf, Tensor) else leaf,
    )
