"""Hooks that apply to every module, for debugging and profiling. They run before a module's own."""

from collections import OrderedDict
from collections.abc import Callable
from typing import Any

from surefoot.utils.hooks import RemovableHandle, _add_hook

_Hook = Callable[..., Any]
_Table = OrderedDict[int, Any]

forward_pre: _Table = OrderedDict()
forward: _Table = OrderedDict()
forward_with_kwargs: _Table = OrderedDict()
forward_always_called: _Table = OrderedDict()
backward_pre: _Table = OrderedDict()
backward: _Table = OrderedDict()
registration: dict[str, _Table] = {
    registry: OrderedDict() for registry in ("_parameters", "_buffers", "_modules")
}


def on_registration(module: object, registry: str, name: str, value: Any) -> Any:
    """Return what the registration hooks make of a new member."""
    for hook in list(registration[registry].values()):
        result = hook(module, name, value)
        value = value if result is None else result
    return value


def register_module_forward_pre_hook(hook: _Hook) -> RemovableHandle:
    """Call `hook(module, args)` before every module's `forward`."""
    return _add_hook("register_module_forward_pre_hook", forward_pre, hook)


def register_module_forward_hook(
    hook: _Hook, *, with_kwargs: bool = False, always_call: bool = False
) -> RemovableHandle:
    """Call `hook(module, args[, kwargs], output)` after every module's `forward`."""
    flags = (forward_with_kwargs, with_kwargs), (forward_always_called, always_call)
    return _add_hook("register_module_forward_hook", forward, hook, False, *flags)


def register_module_full_backward_pre_hook(hook: _Hook) -> RemovableHandle:
    """Call `hook(module, grad_output)` for every module in the backward pass."""
    return _add_hook("register_module_full_backward_pre_hook", backward_pre, hook)


def register_module_full_backward_hook(hook: _Hook) -> RemovableHandle:
    """Call `hook(module, grad_input, grad_output)` for every module in the backward pass."""
    return _add_hook("register_module_full_backward_hook", backward, hook)


def register_module_backward_hook(hook: _Hook) -> RemovableHandle:
    """The older name of `register_module_full_backward_hook`."""
    return _add_hook("register_module_backward_hook", backward, hook)


def register_module_parameter_registration_hook(hook: _Hook) -> RemovableHandle:
    """Call `hook(module, name, parameter)` for each new parameter; it may return another."""
    call = "register_module_parameter_registration_hook"
    return _add_hook(call, registration["_parameters"], hook)


def register_module_buffer_registration_hook(hook: _Hook) -> RemovableHandle:
    """Call `hook(module, name, buffer)` for each new buffer; it may return another."""
    return _add_hook("register_module_buffer_registration_hook", registration["_buffers"], hook)


def register_module_module_registration_hook(hook: _Hook) -> RemovableHandle:
    """Call `hook(module, name, child)` for each new child module; it may return another."""
    return _add_hook("register_module_module_registration_hook", registration["_modules"], hook)
