"""The switches of oneDNN, which is absent. They cannot change a result."""

from contextlib import AbstractContextManager

from surefoot.backends import _switches

__all__ = ["allow_tf32", "deterministic", "enabled", "flags", "fp32_precision", "is_available"]

enabled = True
allow_tf32 = deterministic = False
fp32_precision = "none"


def is_available() -> bool:
    """Whether oneDNN is in use."""
    return False


def flags(
    enabled: bool = False,
    deterministic: bool = False,
    allow_tf32: bool = True,
    fp32_precision: str = "none",
) -> AbstractContextManager[None]:
    """A context within which the switches have these values."""
    return _switches.changed(globals(), dict(locals()))
