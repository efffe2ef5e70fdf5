"""The methods of `Module` that save and load its state."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, cast

from surefoot import Tensor, _checks, errors
from surefoot.nn.modules import _loading
from surefoot.nn.modules._hook_methods import _HookMethods
from surefoot.nn.modules._registry import _Members
from surefoot.nn.parameter import is_lazy

if TYPE_CHECKING:
    from surefoot.nn.modules.module import Module


class _StateMethods(_HookMethods, _Members):
    _version = 1
    # Entries that checkpoints of an earlier `_version` may lack.
    _saved_since_version: ClassVar[Mapping[str, int]] = {}

    def state_dict(
        self, destination: Any = None, prefix: str = "", keep_vars: bool = False
    ) -> dict[str, Any]:
        """Return the parameters and persistent buffers by path. They share the module's memory."""
        if destination is None:
            destination = OrderedDict()
            destination._metadata = OrderedDict()
        metadata = {"version": self._version}
        if hasattr(destination, "_metadata"):
            destination._metadata[prefix[:-1]] = metadata
        for hook in list(self._state_dict_pre_hooks.values()):
            hook(self, prefix, keep_vars)
        self._save_to_state_dict(destination, prefix, keep_vars)
        for name, child in self._modules.items():
            if child is not None:
                child.state_dict(
                    destination=destination, prefix=f"{prefix}{name}.", keep_vars=keep_vars
                )
        for hook in list(self._state_dict_hooks.values()):
            replacement = hook(self, destination, prefix, metadata)
            destination = destination if replacement is None else replacement
        state: dict[str, Any] = destination
        return state

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False
    ) -> _loading.IncompatibleKeys:
        """Copy in the values of `state_dict`, or with `assign` adopt its tensors.

        Shapes must match, and so must the keys if `strict`. A refused load changes no tensor.
        """
        call = f"{self._get_name()}.load_state_dict"
        if not isinstance(state_dict, Mapping):
            raise _checks.wrong_type(call, "state_dict", "a mapping", state_dict)
        for key in state_dict:
            _checks.instance(call, "each key", key, str)
        return _loading.load(cast("Module", self), state_dict, strict, assign)

    def get_extra_state(self) -> Any:
        """Override this and `set_extra_state` to keep any object in the state dict."""
        raise errors.NotImplementedError(f"{self._get_name()}: the module has no extra state")

    def set_extra_state(self, state: Any) -> None:
        """Take back what `get_extra_state` returned."""
        raise errors.NotImplementedError(f"{self._get_name()}: the module has no extra state")

    def _saved_tensors(self) -> dict[str, Tensor]:
        return {
            name: tensor
            for name, tensor in (*self._parameters.items(), *self._buffers.items())
            if tensor is not None and name not in self._non_persistent_buffers_set
        }

    def _save_to_state_dict(
        self, destination: dict[str, Any], prefix: str, keep_vars: bool
    ) -> None:
        for name, tensor in self._saved_tensors().items():
            destination[prefix + name] = tensor if keep_vars or is_lazy(tensor) else tensor.detach()
        if self._overrides_method("get_extra_state"):
            destination[prefix + _loading.EXTRA_STATE] = self.get_extra_state()

    def _load_from_state_dict(
        self,
        state_dict: dict[str, Any],
        prefix: str,
        local_metadata: dict[str, Any],
        strict: bool,
        missing_keys: list[str],
        unexpected_keys: list[str],
        error_msgs: list[str],
    ) -> None:
        keys = _loading.IncompatibleKeys(missing_keys, unexpected_keys)
        for hook in list(self._load_state_dict_pre_hooks.values()):
            hook(self, state_dict, prefix, local_metadata, strict, *keys, error_msgs)
        if not strict:
            keys = _loading.IncompatibleKeys([], [])
        module = cast("Module", self)
        _loading.load_own_entries(module, state_dict, prefix, local_metadata, keys, error_msgs)

    def _overrides_method(self, method: str) -> bool:
        return getattr(type(self), method) is not getattr(_StateMethods, method)

    def _customises_loading(self) -> bool:
        return (
            bool(self._load_state_dict_pre_hooks or self._load_state_dict_post_hooks)
            or self._overrides_method("_load_from_state_dict")
            or self._overrides_method("set_extra_state")
        )
