"""The allocator that holds tensors in main memory."""

from surefoot import _C, _checks

__all__ = ["empty_cache", "limit", "reset_peak", "set_limit", "stats"]


def limit() -> int:
    """The most bytes that tensors may take: at first, 90% of what the machine or cgroup allows."""
    return _C._memory_limit()


def set_limit(limit: int) -> None:
    """Set the most bytes that tensors may take. Beyond it, ops raise `OutOfMemoryError`."""
    with _checks.speaking_as("set_limit"):
        _C._set_memory_limit(limit)


def stats() -> dict[str, int]:
    """The allocator's counters. A result that is still deferred takes no memory yet.

    `allocated_bytes` are in use and `reserved_bytes` are in use or cached. `peak_allocated_bytes`
    is the most in use since `reset_peak`. Of all `allocations`, `system_allocations` are those
    that the cache could not serve.
    """
    return _C._memory_stats()


def reset_peak() -> None:
    """Restart `peak_allocated_bytes` from the bytes now in use."""
    _C._reset_peak_memory()


def empty_cache() -> None:
    """Give the cached memory back to the system."""
    _C._empty_cache()
