"""The allocator of each GPU. Its counters are 0 until a GPU has been used."""

from typing import Any

from surefoot import _C, _checks
from surefoot.cuda._devices import index_of, is_initialized, properties

__all__ = [
    "empty_cache",
    "max_memory_allocated",
    "max_memory_reserved",
    "mem_get_info",
    "memory_allocated",
    "memory_reserved",
    "memory_stats",
    "memory_summary",
    "reset_peak_memory_stats",
    "set_per_process_memory_fraction",
]


def _stats(call: str, device: Any) -> dict[str, int]:
    return _C._cuda_memory_stats(index_of(call, device)) if is_initialized() else {}


def empty_cache() -> None:
    """Give the cached memory of each GPU back to the driver."""
    _C._cuda_empty_cache()


def memory_stats(device: Any = None) -> dict[str, int]:
    """The counters of a GPU's allocator. A result that is still deferred takes no memory yet."""
    return _stats("cuda.memory_stats", device)


def memory_allocated(device: Any = None) -> int:
    """The bytes that tensors take on a GPU."""
    return _stats("cuda.memory_allocated", device).get("allocated_bytes.all.current", 0)


def max_memory_allocated(device: Any = None) -> int:
    """The most bytes that tensors have taken on a GPU."""
    return _stats("cuda.max_memory_allocated", device).get("allocated_bytes.all.peak", 0)


def memory_reserved(device: Any = None) -> int:
    """The bytes that are in use or cached on a GPU."""
    return _stats("cuda.memory_reserved", device).get("reserved_bytes.all.current", 0)


def max_memory_reserved(device: Any = None) -> int:
    """The most bytes that have been in use or cached on a GPU."""
    return _stats("cuda.max_memory_reserved", device).get("reserved_bytes.all.peak", 0)


def reset_peak_memory_stats(device: Any = None) -> None:
    """Restart the peaks from the bytes now in use."""
    if is_initialized():
        _C._cuda_reset_peaks(index_of("cuda.reset_peak_memory_stats", device))


def memory_summary(device: Any = None, abbreviated: bool = False) -> str:
    """A table of a GPU's counters. `abbreviated` keeps only those of bytes."""
    call = "cuda.memory_summary"
    index, is_brief = index_of(call, device), _checks.flag(call, "abbreviated", abbreviated)
    stats = _stats(call, index).items()
    rows = [f"{name:30}{n:>18,}" for name, n in stats if "bytes" in name or not is_brief]
    return "\n".join([f"Memory of cuda:{index}", *rows])


def mem_get_info(device: Any = None) -> tuple[int, int]:
    """The free and the total bytes of a GPU, as the driver counts them."""
    call = "cuda.mem_get_info"
    total = properties(call, device).total_memory
    with _checks.speaking_as(call):
        return _C._cuda_free_memory(index_of(call, device)), total


def set_per_process_memory_fraction(fraction: float, device: Any = None) -> None:
    """Limit tensors to this share of a GPU's memory. Beyond it, ops raise `OutOfMemoryError`."""
    call = "cuda.set_per_process_memory_fraction"
    limit = _checks.number(call, "fraction", fraction, 0, 1) * properties(call, device).total_memory
    _C._cuda_set_memory_limit(index_of(call, device), max(int(limit), 1))
