"""Building a module without drawing its parameters."""

import inspect
from typing import Any

from surefoot import errors
from surefoot.nn.modules.module import Module

__all__ = ["skip_init"]


def skip_init(module_cls: type[Module], *args: Any, **kwargs: Any) -> Any:
    """Return `module_cls(*args, **kwargs)` with uninitialised tensors. It must take `device`."""
    if not (isinstance(module_cls, type) and issubclass(module_cls, Module)):
        raise errors.TypeError(
            f"skip_init: module_cls must be a subclass of Module, got {module_cls!r}"
        )
    taken = inspect.signature(module_cls).parameters
    if "device" not in taken and not any(p.kind is p.VAR_KEYWORD for p in taken.values()):
        raise errors.TypeError(
            f"skip_init: module_cls must take a 'device' argument, got {module_cls.__name__}"
        )
    device = kwargs.pop("device", None) or "cpu"
    return module_cls(*args, device="meta", **kwargs).to_empty(device=device)
