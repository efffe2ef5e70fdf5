"""The methods of `Module` that register hooks."""

from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from surefoot.utils.hooks import RemovableHandle, _add_hook

_Hook = Callable[..., Any]


@dataclass
class _WithoutModule:
    """A hook that does not take the module. Unlike a closure, it can be pickled."""

    hook: _Hook

    def __call__(self, module: object, *args: Any) -> Any:
        return self.hook(*args)


class _HookMethods:
    _forward_pre_hooks: OrderedDict[int, Any]
    _forward_pre_hooks_with_kwargs: OrderedDict[int, Any]
    _forward_hooks: OrderedDict[int, Any]
    _forward_hooks_with_kwargs: OrderedDict[int, Any]
    _forward_hooks_always_called: OrderedDict[int, Any]
    _backward_pre_hooks: OrderedDict[int, Any]
    _backward_hooks: OrderedDict[int, Any]
    _state_dict_pre_hooks: OrderedDict[int, Any]
    _state_dict_hooks: OrderedDict[int, Any]
    _load_state_dict_pre_hooks: OrderedDict[int, Any]
    _load_state_dict_post_hooks: OrderedDict[int, Any]

    def register_forward_pre_hook(
        self, hook: _Hook, *, prepend: bool = False, with_kwargs: bool = False
    ) -> RemovableHandle:
        """Call `hook(module, args[, kwargs])` before `forward`; it may return new arguments."""
        flag = (self._forward_pre_hooks_with_kwargs, with_kwargs)
        return _add_hook("register_forward_pre_hook", self._forward_pre_hooks, hook, prepend, flag)

    def register_forward_hook(
        self,
        hook: _Hook,
        *,
        prepend: bool = False,
        with_kwargs: bool = False,
        always_call: bool = False,
    ) -> RemovableHandle:
        """Call `hook(module, args[, kwargs], output)` after `forward`; it may return a new output.

        With `always_call` it also runs when the call raises.
        """
        flags = (
            (self._forward_hooks_with_kwargs, with_kwargs),
            (self._forward_hooks_always_called, always_call),
        )
        return _add_hook("register_forward_hook", self._forward_hooks, hook, prepend, *flags)

    def register_full_backward_pre_hook(
        self, hook: _Hook, prepend: bool = False
    ) -> RemovableHandle:
        """Call `hook(module, grad_output)` in the backward pass; it may return new gradients."""
        return _add_hook("register_full_backward_pre_hook", self._backward_pre_hooks, hook, prepend)

    def register_full_backward_hook(self, hook: _Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(module, grad_input, grad_output)`; it may return a new `grad_input`."""
        return _add_hook("register_full_backward_hook", self._backward_hooks, hook, prepend)

    def register_backward_hook(self, hook: _Hook) -> RemovableHandle:
        """The older name of `register_full_backward_hook`."""
        return self.register_full_backward_hook(hook)

    def register_state_dict_pre_hook(self, hook: _Hook) -> RemovableHandle:
        """Call `hook(module, prefix, keep_vars)` before the module's state is collected."""
        return _add_hook("register_state_dict_pre_hook", self._state_dict_pre_hooks, hook)

    def register_state_dict_post_hook(self, hook: _Hook) -> RemovableHandle:
        """Call `hook(module, state_dict, prefix, local_metadata)`, which may edit the state."""
        return _add_hook("register_state_dict_post_hook", self._state_dict_hooks, hook)

    def register_load_state_dict_pre_hook(self, hook: _Hook) -> RemovableHandle:
        """Call `hook` with the module and the arguments of `_load_from_state_dict`."""
        hooks = self._load_state_dict_pre_hooks
        return _add_hook("register_load_state_dict_pre_hook", hooks, hook)

    def register_load_state_dict_post_hook(self, hook: _Hook) -> RemovableHandle:
        """Call `hook(module, incompatible_keys)` after loading; it may edit the lists of keys."""
        hooks = self._load_state_dict_post_hooks
        return _add_hook("register_load_state_dict_post_hook", hooks, hook)

    # Model libraries call the older, private forms.

    def _register_state_dict_hook(self, hook: _Hook) -> RemovableHandle:
        return self.register_state_dict_post_hook(hook)

    def _register_load_state_dict_pre_hook(
        self, hook: _Hook, with_module: bool = False
    ) -> RemovableHandle:
        return self.register_load_state_dict_pre_hook(hook if with_module else _WithoutModule(hook))


HOOK_TABLES = tuple(_HookMethods.__annotations__)
