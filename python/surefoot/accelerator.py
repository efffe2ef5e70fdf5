"""The accelerator of any make, which for Surefoot is a CUDA GPU."""

from typing import Any

from surefoot import _checks, _types, cuda
from surefoot.cuda import (
    max_memory_allocated,
    max_memory_reserved,
    memory_allocated,
    memory_reserved,
    memory_stats,
    reset_peak_memory_stats,
)

__all__ = [
    "current_accelerator",
    "current_device_index",
    "current_stream",
    "device_count",
    "empty_cache",
    "is_available",
    "max_memory_allocated",
    "max_memory_reserved",
    "memory_allocated",
    "memory_reserved",
    "memory_stats",
    "reset_peak_memory_stats",
    "set_device_index",
    "synchronize",
]


def device_count() -> int:
    """The number of accelerators that Surefoot can use."""
    return cuda.device_count()


def is_available() -> bool:
    """Whether Surefoot can use an accelerator."""
    return cuda.is_available()


def current_accelerator(check_available: bool = False) -> _types.device | None:
    """The kind of accelerator, or None if none can be used; that is always checked."""
    return _types.device("cuda") if is_available() else None


def current_device_index() -> int:
    """`cuda.current_device`."""
    with _checks.speaking_as("accelerator.current_device_index"):
        return cuda.current_device()


def set_device_index(device: Any) -> None:
    """`cuda.set_device`."""
    with _checks.speaking_as("accelerator.set_device_index"):
        cuda.set_device(device)


def current_stream(device: Any = None) -> cuda.Stream:
    """`cuda.current_stream`."""
    with _checks.speaking_as("accelerator.current_stream"):
        return cuda.current_stream(device)


def synchronize(device: Any = None) -> None:
    """`cuda.synchronize`."""
    with _checks.speaking_as("accelerator.synchronize"):
        cuda.synchronize(device)


def empty_cache() -> None:
    """Give the cached memory of each accelerator back to its driver."""
    cuda.empty_cache()
