"""Exchange with other libraries through DLPack, with no copy."""

from typing import Any

from surefoot import Tensor, _checks
from surefoot._C.functions import from_dlpack

__all__ = ["from_dlpack", "to_dlpack"]


def to_dlpack(tensor: Tensor) -> Any:
    """A DLPack capsule, good for one use, that shares the tensor's memory."""
    with _checks.speaking_as("to_dlpack"):
        return _checks.instance("to_dlpack", "tensor", tensor, Tensor).detach().__dlpack__()
