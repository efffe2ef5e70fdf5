"""The switch of PyTorch's separate path for attention layers. Here there is one path."""

from surefoot import _checks

__all__ = ["get_fastpath_enabled", "set_fastpath_enabled"]

_is_enabled = True


def get_fastpath_enabled() -> bool:
    """What was last given to `set_fastpath_enabled`."""
    return _is_enabled


def set_fastpath_enabled(value: bool) -> None:
    """Record a hint that cannot change a result."""
    global _is_enabled
    _is_enabled = _checks.flag("set_fastpath_enabled", "value", value)
