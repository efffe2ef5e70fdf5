"""Checks that the functions of this package share."""

from collections.abc import Iterable
from typing import Any

from surefoot import Tensor, _checks, errors
from surefoot.nn.modules.module import Module
from surefoot.nn.parameter import is_lazy


def tensor_list(call: str, name: str, value: Tensor | Iterable[Tensor]) -> list[Tensor]:
    """Return one tensor, or an iterable of them, as a list."""
    if not isinstance(value, (Tensor, Iterable)):
        raise _checks.wrong_type(call, name, "a Tensor or an iterable of them", value)
    tensors = [value] if isinstance(value, Tensor) else value
    return [_checks.instance(call, f"each of {name}", tensor, Tensor) for tensor in tensors]


def named_tensor(call: str, module: Module, name: str) -> Tensor:
    """Return the initialised tensor that `module` has under `name`."""
    _checks.instance(call, "module", module, Module)
    tensor = getattr(module, _checks.instance(call, "name", name, str), None)
    if not isinstance(tensor, Tensor) or is_lazy(tensor):
        raise errors.ValueError(
            f"{call}: name must be that of an initialised tensor of {module._get_name()}, "
            f"got {name!r}"
        )
    return tensor


def take_hook(call: str, module: Module, kind: type[Any], name: str) -> Any:
    """Remove and return the forward pre-hook of class `kind` that computes `name`."""
    hooks = _checks.instance(call, "module", module, Module)._forward_pre_hooks
    _checks.instance(call, "name", name, str)
    for key, hook in hooks.items():
        if isinstance(hook, kind) and hook.name == name:
            return hooks.pop(key)
    raise errors.ValueError(
        f"{call}: name must be that of a tensor under {call.removeprefix('remove_')}, got {name!r}"
    )


def own_parameter(call: str, module: Module, name: str) -> Tensor:
    """Return the parameter `name`, which nothing may be computing already."""
    tensor = named_tensor(call, module, name)
    if name not in module._parameters:
        raise errors.ValueError(
            f"{call}: name must be that of a parameter that is not normalised yet, got {name!r}"
        )
    return tensor
