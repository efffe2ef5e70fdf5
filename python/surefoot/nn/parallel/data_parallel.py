"""Splitting a batch among GPUs. Without any, the module gets the whole batch."""

from collections.abc import Mapping, Sequence
from typing import Any

from surefoot import _checks
from surefoot.nn.modules.module import Module

__all__ = ["DataParallel", "data_parallel"]


class DataParallel(Module):
    """Calls `module`, whose keys gain the prefix 'module.'. With no GPU, no device is used."""

    def __init__(
        self,
        module: Module,
        device_ids: Sequence[Any] | None = None,
        output_device: Any = None,
        dim: int = 0,
    ) -> None:
        super().__init__()
        self.module = _checks.instance("DataParallel", "module", module, Module)
        self.dim = _checks.integer("DataParallel", "dim", dim)
        self.device_ids: list[int] = []

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        return self.module(*inputs, **kwargs)

    def __class_getitem__(cls, wrapped: object) -> type["DataParallel"]:
        return cls


def data_parallel(
    module: Module,
    inputs: Any,
    device_ids: Sequence[Any] | None = None,
    output_device: Any = None,
    dim: int = 0,
    module_kwargs: Mapping[str, Any] | None = None,
) -> Any:
    """Call `module` once, as `DataParallel` would, on a tuple of inputs or on one."""
    with _checks.speaking_as("data_parallel"):
        wrapper = DataParallel(module, device_ids, output_device, dim)
    if module_kwargs is not None and not isinstance(module_kwargs, Mapping):
        raise _checks.wrong_type("data_parallel", "module_kwargs", "a dict", module_kwargs)
    inputs = () if inputs is None else inputs if isinstance(inputs, tuple) else (inputs,)
    return wrapper(*inputs, **(module_kwargs or {}))
