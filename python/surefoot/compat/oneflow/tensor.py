"""`oneflow.utils.tensor`: tensors that share their memory with PyTorch's."""

import importlib
from typing import Any

from surefoot import Tensor, _checks
from surefoot.utils.dlpack import from_dlpack

__all__ = ["from_torch", "to_torch"]


def from_torch(torch_tensor: Any) -> Tensor:
    """Return a tensor, without history, over the memory of one of PyTorch's."""
    if not (hasattr(torch_tensor, "__dlpack__") and hasattr(torch_tensor, "detach")):
        raise _checks.wrong_type("from_torch", "torch_tensor", "a torch.Tensor", torch_tensor)
    with _checks.speaking_as("from_torch"):
        return from_dlpack(torch_tensor.detach())


def to_torch(flow_tensor: Tensor) -> Any:
    """Return a tensor of PyTorch's, without history, over the memory of `flow_tensor`."""
    _checks.instance("to_torch", "flow_tensor", flow_tensor, Tensor)
    with _checks.speaking_as("to_torch"):
        return importlib.import_module("torch").from_dlpack(flow_tensor.detach())
