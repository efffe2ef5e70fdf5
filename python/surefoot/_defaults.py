"""The device on which new tensors are made."""

from surefoot import _C, _checks, _types
from surefoot._types import uint16

__all__ = ["get_default_device", "set_default_device", "uint16"]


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
