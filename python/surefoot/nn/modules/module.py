"""The base class of layers and models."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, cast

import surefoot as sf
from surefoot import _C, Tensor, _checks, errors
from surefoot._gradients import clear_gradients
from surefoot.nn.modules import _global_hooks, _loading
from surefoot.nn.modules._conversion_methods import _ConversionMethods
from surefoot.nn.modules._global_hooks import (
    register_module_backward_hook,
    register_module_buffer_registration_hook,
    register_module_forward_hook,
    register_module_forward_pre_hook,
    register_module_full_backward_hook,
    register_module_full_backward_pre_hook,
    register_module_module_registration_hook,
    register_module_parameter_registration_hook,
)
from surefoot.nn.modules._hook_methods import HOOK_TABLES
from surefoot.nn.modules._hooked_call import call_with_hooks
from surefoot.nn.modules._registry import Registry
from surefoot.nn.modules._state_methods import _StateMethods
from surefoot.nn.parameter import Buffer, Parameter

if TYPE_CHECKING:
    from typing_extensions import Self

__all__ = [
    "Module",
    "register_module_backward_hook",
    "register_module_buffer_registration_hook",
    "register_module_forward_hook",
    "register_module_forward_pre_hook",
    "register_module_full_backward_hook",
    "register_module_full_backward_pre_hook",
    "register_module_module_registration_hook",
    "register_module_parameter_registration_hook",
]

_REGISTRIES = ("_parameters", "_buffers", "_modules")
_CALL_HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")
_GLOBAL_CALL_HOOKS = (
    _global_hooks.forward,
    _global_hooks.forward_pre,
    _global_hooks.backward,
    _global_hooks.backward_pre,
)
_IncompatibleKeys = _loading.IncompatibleKeys


def _missing_forward(self: Module, *args: Any, **kwargs: Any) -> Any:
    """Compute the module's output. Subclasses define this; users call the module itself."""
    raise errors.NotImplementedError(f"{self._get_name()}: the module has no forward method")


class Module(_StateMethods, _ConversionMethods):
    """A layer or model: subclass it, assign parameters and modules to it, and define `forward`."""

    training: bool

    # Whether `__init__` passes its arguments on to the next base class.
    call_super_init = False
    _compiled_call_impl: Callable[..., Any] | None = None
    # Attributes that the default `extra_repr` shows as name=value.
    _shown: ClassVar[tuple[str, ...]] = ()

    forward: Callable[..., Any] = _missing_forward

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if (args or kwargs) and not self.call_super_init:
            raise errors.TypeError(
                f"{self._get_name()}: the constructor takes no arguments, "
                f"got {len(args) + len(kwargs)}"
            )
        self.__reset()
        if self.call_super_init:
            super().__init__(*args, **kwargs)

    def __reset(self) -> None:
        attributes = self.__dict__
        attributes["training"] = True
        attributes["_non_persistent_buffers_set"] = set()
        for name in _REGISTRIES:
            self._replace_registry(name, {})
        for name in HOOK_TABLES:
            attributes[name] = OrderedDict()

    if TYPE_CHECKING:  # the extension supplies it, and goes straight to `forward` where it can

        def __call__(self, /, *args: Any, **kwargs: Any) -> Any: ...

    def _wrapped_call_impl(self, /, *args: Any, **kwargs: Any) -> Any:
        if self._compiled_call_impl is not None:
            return self._compiled_call_impl(*args, **kwargs)
        if any(_GLOBAL_CALL_HOOKS) or any(getattr(self, name) for name in _CALL_HOOKS):
            return call_with_hooks(self, args, kwargs)
        return self.forward(*args, **kwargs)

    def _call_impl(self, /, *args: Any, **kwargs: Any) -> Any:
        return call_with_hooks(self, args, kwargs)

    def compile(self, *args: Any, **kwargs: Any) -> None:
        """Make calls of this module go through `surefoot.compile`, which takes the arguments."""
        self._compiled_call_impl = sf.compile(self._call_impl, *args, **kwargs)

    # Members

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        """Add a parameter. None keeps the name but is left out of `parameters` and `state_dict`."""
        self.__register("register_parameter", "_parameters", name, param, Parameter)

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Add a tensor that is not trained; it is in `state_dict` if it is `persistent`."""
        self.__register("register_buffer", "_buffers", name, tensor, Tensor)
        if persistent:
            self._non_persistent_buffers_set.discard(name)
        else:
            self._non_persistent_buffers_set.add(name)

    def add_module(self, name: str, module: Module | None) -> None:
        """Add a child module."""
        self.__register("add_module", "_modules", name, module, Module)

    register_module = add_module

    def __register(
        self, call: str, registry: str, name: str, value: object, kind: type[object]
    ) -> None:
        self._require_initialised()
        call = f"{self._get_name()}.{call}"
        _checks.instance(call, "name", name, str)
        if not name or "." in name:
            raise errors.KeyError(f"{call}: name must be non-empty and have no dot, got {name!r}")
        if name not in self.__dict__[registry] and hasattr(self, name):
            raise errors.KeyError(f"{call}: name must be new, but attribute {name!r} exists")
        if value is not None:
            _checks.instance(call, name, value, kind)
        self.__dict__[registry][name] = _global_hooks.on_registration(self, registry, name, value)

    def _require_initialised(self) -> None:
        if "_modules" not in self.__dict__:
            raise AttributeError(f"{self._get_name()}: __init__ must call super().__init__() first")

    def _replace_registry(self, name: str, entries: Mapping[str, Any]) -> None:
        entries = dict(entries)
        for member in self.__dict__.get(name, ()):
            self.__dict__.pop(member, None)
        self.__dict__[name] = Registry(self, entries)

    def _registry_of(self, name: str) -> str | None:
        for registry in _REGISTRIES:
            if name in self.__dict__.get(registry, ()):
                return registry
        return None

    def __getattr__(self, name: str) -> Any:
        if registry := self._registry_of(name):
            return self.__dict__[registry][name]
        if name in _REGISTRIES or name in HOOK_TABLES:
            self._require_initialised()
        raise AttributeError(f"'{type(self).__name__}' object has no attribute '{name}'")

    def __setattr__(self, name: str, value: Any) -> None:
        current = self._registry_of(name)
        if isinstance(value, Parameter):
            self._require_initialised()
            if current != "_parameters" and name in self.__dict__:
                delattr(self, name)
            self.register_parameter(name, value)
        elif isinstance(value, Module) and current != "_parameters":
            self._require_initialised()
            if current == "_buffers":
                delattr(self, name)
            self._modules[name] = _global_hooks.on_registration(self, "_modules", name, value)
        elif (
            current in (None, "_buffers")
            and isinstance(value, Tensor)
            and isinstance(value, Buffer)
        ):
            self._require_initialised()
            if current is None:
                self.__dict__.pop(name, None)
            self.register_buffer(name, value, value.persistent)
        elif current is not None:
            kind = {"_parameters": Parameter, "_buffers": Tensor, "_modules": Module}[current]
            if value is not None and not isinstance(value, kind):
                raise _checks.wrong_type(
                    self._get_name(), name, f"a {kind.__name__} or None", value
                )
            self.__dict__[current][name] = _global_hooks.on_registration(self, current, name, value)
        else:
            if name in _REGISTRIES:
                self._replace_registry(name, value)
            else:
                super().__setattr__(name, value)
            return
        # A module that took over another's `__dict__` does not own its registries.
        if registry := self._registry_of(name):
            self.__dict__[name] = self.__dict__[registry][name]

    def __delattr__(self, name: str) -> None:
        if registry := self._registry_of(name):
            del self.__dict__[registry][name]
            self.__dict__.pop(name, None)
            self._non_persistent_buffers_set.discard(name)
        else:
            super().__delattr__(name)

    def __dir__(self) -> list[str]:
        return [name for name in super().__dir__() if not name[:1].isdigit()]

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: dict(value) if name in _REGISTRIES else value
            for name, value in self.__dict__.items()
            if self._registry_of(name) is None and name != "_compiled_call_impl"
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__reset()
        self.__dict__.update(state)
        for name in _REGISTRIES:
            self._replace_registry(name, self.__dict__[name])

    # Looking up and iterating

    def get_submodule(self, target: str) -> Module:
        """Return the module at a dotted path; the empty path is this module."""
        return self.__find("get_submodule", target, Module) if target else self

    def set_submodule(self, target: str, module: Module, strict: bool = False) -> None:
        """Put `module` at a dotted path, where there must already be one if `strict`."""
        path, _, name = target.rpartition(".")
        parent = self.get_submodule(path)
        if strict:
            self.__find("set_submodule", target, Module)
        parent.add_module(name, _checks.instance("set_submodule", "module", module, Module))

    def get_parameter(self, target: str) -> Parameter:
        """Return the parameter at a dotted path."""
        parameter: Parameter = self.__find("get_parameter", target, Parameter)
        return parameter

    def get_buffer(self, target: str) -> Tensor:
        """Return the buffer at a dotted path."""
        path, _, name = target.rpartition(".")
        buffers = self.get_submodule(path)._buffers
        if name not in buffers:
            raise AttributeError(f"{self._get_name()}.get_buffer: there is no buffer {target!r}")
        return cast(Tensor, buffers[name])

    def __find(self, call: str, target: str, kind: type[object]) -> Any:
        found: object = self
        for name in target.split("."):
            found = getattr(found, name, None)
        if not isinstance(found, kind):
            raise AttributeError(
                f"{self._get_name()}.{call}: there is no {kind.__name__} {target!r}"
            )
        return found

    def named_modules(
        self, memo: set[Module] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Module]]:
        """Yield this module and all below it with their paths, parents first, skipping `memo`."""
        seen = set() if memo is None else memo
        if self in seen:
            return
        if remove_duplicate:
            seen.add(self)
        yield prefix, self
        for name, child in self._modules.items():
            if child is not None:
                yield from child.named_modules(seen, _join(prefix, name), remove_duplicate)

    def modules(self, remove_duplicate: bool = True) -> Iterator[Module]:
        """Yield this module and all below it."""
        return (module for _, module in self.named_modules(remove_duplicate=remove_duplicate))

    def named_children(self) -> Iterator[tuple[str, Module]]:
        """Yield each direct child once, with its name."""
        seen = set()
        for name, child in self._modules.items():
            if child is not None and id(child) not in seen:
                seen.add(id(child))
                yield name, child

    def children(self) -> Iterator[Module]:
        """Yield each direct child once."""
        return (child for _, child in self.named_children())

    def _named_members(
        self,
        get_members_fn: Callable[[Module], Iterable[tuple[str, Any]]],
        prefix: str = "",
        recurse: bool = True,
        remove_duplicate: bool = True,
    ) -> Iterator[tuple[str, Any]]:
        seen = set()
        owners = self.named_modules(None, prefix, remove_duplicate) if recurse else [(prefix, self)]
        for path, owner in owners:
            for name, tensor in get_members_fn(owner):
                if tensor is not None and id(tensor) not in seen:
                    if remove_duplicate:
                        seen.add(id(tensor))
                    yield _join(path, name), tensor

    def named_parameters(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """Yield the parameters with their paths."""
        return self._named_members(
            lambda m: m._parameters.items(), prefix, recurse, remove_duplicate
        )

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        """Yield each parameter once, even if several modules share it."""
        return (parameter for _, parameter in self.named_parameters(recurse=recurse))

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """Yield the buffers with their paths."""
        return self._named_members(lambda m: m._buffers.items(), prefix, recurse, remove_duplicate)

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        """Yield each buffer once."""
        return (buffer for _, buffer in self.named_buffers(recurse=recurse))

    def apply(self, fn: Callable[[Module], object]) -> Self:
        """Call `fn` on every module, children before their parent."""
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    # Training

    def train(self, mode: bool = True) -> Self:
        """Put this module and all below it in training mode, or in evaluation mode."""
        if not isinstance(mode, bool):
            raise errors.ValueError(f"{self._get_name()}.train: mode must be a bool, got {mode!r}")
        self.training = mode
        for child in self.children():
            child.train(mode)
        return self

    def eval(self) -> Self:
        """Put this module and all below it in evaluation mode."""
        return self.train(False)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Thaw or freeze every parameter."""
        for parameter in self.parameters():
            parameter.requires_grad_(requires_grad)
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drop the gradient of every parameter, or fill it with zeros."""
        clear_gradients(self.parameters(), set_to_none)

    # Printing

    def extra_repr(self) -> str:
        """Return the settings that `repr` shows between the parentheses."""
        return ", ".join(f"{name}={getattr(self, name)}" for name in self._shown)

    def _child_lines(self) -> list[str]:
        return [f"({name}): {child!r}" for name, child in self._modules.items()]

    def __repr__(self) -> str:
        settings, children = self.extra_repr(), self._child_lines()
        if not children and "\n" not in settings:
            return f"{self._get_name()}({settings})"
        body = _addindent("\n".join([settings, *children] if settings else children), 2)
        return f"{self._get_name()}(\n  {body}\n)"


def _addindent(text: str, spaces: int) -> str:
    return text.replace("\n", "\n" + " " * spaces)


_C._install_module_call(Module, _CALL_HOOKS, _GLOBAL_CALL_HOOKS)


def _join(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name
