"""The device on which new tensors are made."""

from importlib import import_module
from types import ModuleType

from surefoot import _C, _checks, _types

__all__ = ["get_default_device", "get_device_module", "set_default_device"]


def get_default_device() -> _types.device:
    """The device of what factories on this thread make when they are given none."""
    return _C._default_device()


def set_default_device(device: _types.device | str | int | None) -> None:
    """Set the device of what factories on this thread make when they are given none.

    None stands for the CPU. `with surefoot.device(...)` does the same for a block.
    """
    with _checks.speaking_as("set_default_device"):
        before = _C._default_device()
        _C._set_default_device("cpu" if device is None else device)
        kind, index = _C._parse_device(_C._default_device())
        try:
            if kind == "cuda":
                _C._cuda_index(index)  # a GPU that is not there is refused now, not by each factory
        except BaseException:
            _C._set_default_device(before)
            raise


def get_device_module(device: _types.device | str | None = None) -> ModuleType:
    """`surefoot.cpu` or `surefoot.cuda`; by default the second if there is a GPU."""
    call = "get_device_module"
    if device is None:
        device = "cuda" if import_module("surefoot.cuda").is_available() else "cpu"
    with _checks.speaking_as(call):
        kind = _types.device(device).type
    return import_module(f"surefoot.{_checks.choice(call, 'device', kind, ('cpu', 'cuda'))}")
