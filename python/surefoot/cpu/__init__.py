"""The CPU under the names of `cuda`, for programs that are written for any device."""

from surefoot import _checks, _types
from surefoot._C import functions
from surefoot.cpu import amp

__all__ = ["amp", "current_device", "device_count", "is_available", "synchronize"]


def is_available() -> bool:
    """True: there is always a CPU."""
    return True


def device_count() -> int:
    """1, however many cores there are."""
    return 1


def current_device() -> str:
    """The name of the one device."""
    return "cpu"


def synchronize(device: _types.device | str | None = None) -> None:
    """Run all deferred work. Only timings need it."""
    if device is not None:
        with _checks.speaking_as("synchronize"):
            _checks.choice("synchronize", "device", _types.device(device).type, ["cpu"])
    functions.synchronize()
