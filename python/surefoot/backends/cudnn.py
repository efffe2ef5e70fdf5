"""The switches of cuDNN, which is absent. They cannot change a result."""

from contextlib import AbstractContextManager
from types import SimpleNamespace

from surefoot.backends import _switches

__all__ = [
    "allow_tf32",
    "benchmark",
    "benchmark_limit",
    "conv",
    "deterministic",
    "enabled",
    "flags",
    "fp32_precision",
    "is_available",
    "rnn",
    "version",
]

enabled = allow_tf32 = True
benchmark = deterministic = False
benchmark_limit = 10
fp32_precision = "none"
conv, rnn = SimpleNamespace(fp32_precision="tf32"), SimpleNamespace(fp32_precision="tf32")


def is_available() -> bool:
    """Whether cuDNN is in use."""
    return False


def version() -> int | None:
    """The version of cuDNN, or None if it is absent."""
    return None


def flags(
    enabled: bool = False,
    benchmark: bool = False,
    benchmark_limit: int = 10,
    deterministic: bool = False,
    allow_tf32: bool = True,
    fp32_precision: str = "none",
) -> AbstractContextManager[None]:
    """A context within which the switches have these values."""
    return _switches.changed(globals(), dict(locals()))
