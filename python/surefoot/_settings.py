"""Switches that scripts set in passing."""

import contextlib
from typing import Any

from surefoot import _C, _checks, _gpu_settings, _types, errors

__all__ = [
    "Stream",
    "are_deterministic_algorithms_enabled",
    "get_deterministic_debug_mode",
    "get_float32_matmul_precision",
    "get_num_interop_threads",
    "is_deterministic_algorithms_warn_only_enabled",
    "set_deterministic_debug_mode",
    "set_float32_matmul_precision",
    "set_flush_denormal",
    "set_num_interop_threads",
    "use_deterministic_algorithms",
]

_DEBUG_MODES = ("default", "warn", "error")
_is_deterministic = _only_warns = False
_matmul_precision = "highest"
_interop_threads = 1


def use_deterministic_algorithms(mode: bool, *, warn_only: bool = False) -> None:
    """Make scatters and convolutions on a GPU repeatable, as every other op always is."""
    global _is_deterministic, _only_warns
    for name, value in ("mode", mode), ("warn_only", warn_only):
        if not isinstance(value, int):
            raise _checks.wrong_type("use_deterministic_algorithms", name, "a bool", value)
    _is_deterministic, _only_warns = bool(mode), bool(warn_only)
    _gpu_settings.change("deterministic", _is_deterministic)


def are_deterministic_algorithms_enabled() -> bool:
    """The `mode` last given to `use_deterministic_algorithms`."""
    return _is_deterministic


def is_deterministic_algorithms_warn_only_enabled() -> bool:
    """The `warn_only` last given to `use_deterministic_algorithms`."""
    return _only_warns


def set_deterministic_debug_mode(debug_mode: int | str) -> None:
    """`use_deterministic_algorithms`, as "default", "warn" or "error", or as 0, 1 or 2."""
    _checks.choice(
        "set_deterministic_debug_mode", "debug_mode", debug_mode, (*_DEBUG_MODES, 0, 1, 2)
    )
    level = _DEBUG_MODES.index(debug_mode) if isinstance(debug_mode, str) else debug_mode
    use_deterministic_algorithms(level != 0, warn_only=level == 1)


def get_deterministic_debug_mode() -> int:
    """0, 1 or 2, as `set_deterministic_debug_mode` takes them."""
    return 0 if not _is_deterministic else 1 if _only_warns else 2


def set_float32_matmul_precision(precision: str) -> None:
    """Let float32 matmuls on a GPU use TF32, unless "highest". The CPU's never lose precision."""
    global _matmul_precision
    _matmul_precision = _checks.choice(
        "set_float32_matmul_precision", "precision", precision, ("highest", "high", "medium")
    )
    _gpu_settings.change("matmul_tf32", precision != "highest")


def get_float32_matmul_precision() -> str:
    """What was last given to `set_float32_matmul_precision`, or what `allow_tf32` implies."""
    if not _gpu_settings.values["matmul_tf32"]:
        return "highest"
    return "medium" if _matmul_precision == "medium" else "high"


def set_flush_denormal(mode: bool) -> bool:
    """Return False, which says that subnormal numbers cannot be flushed to zero."""
    _checks.instance("set_flush_denormal", "mode", mode, bool)
    return False


def set_num_interop_threads(num: int) -> None:
    """Record a hint. Ops run one after another, each on `get_num_threads()` threads."""
    global _interop_threads
    _interop_threads = _checks.integer("set_num_interop_threads", "num", num, 1)


def get_num_interop_threads() -> int:
    """What was last given to `set_num_interop_threads`."""
    return _interop_threads


class Stream(contextlib.AbstractContextManager["Stream"]):
    """A queue of work on the CPU, where all work is in one order; so `priority` has no effect."""

    __module__ = "surefoot"

    def __init__(self, device: Any = None, *, priority: int = 0) -> None:
        with _checks.speaking_as("Stream"):
            self.device = _types.device("cpu" if device is None else device)
        if self.device.type != "cpu":
            raise errors.ValueError(f"Stream: device must be the CPU, got '{self.device}'")
        self.priority = _checks.integer("Stream", "priority", priority)

    def query(self) -> bool:
        """Finish the pending work, and say that it is done."""
        self.synchronize()
        return True

    def synchronize(self) -> None:
        """Finish the pending work."""
        _C.functions.synchronize()

    def wait_stream(self, stream: "Stream") -> None:
        """Put later work after that of `stream`, as it is already."""
        _checks.instance("wait_stream", "stream", stream, Stream)

    def __exit__(self, *_: object) -> None:
        return None
