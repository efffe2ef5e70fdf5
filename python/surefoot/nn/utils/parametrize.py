"""Computing a module's tensor from others, each time that it is read."""

import contextlib
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from typing import Any, TypeVar

import surefoot as sf
from surefoot import Tensor, _checks, errors
from surefoot.nn.modules.container import ModuleDict, ModuleList
from surefoot.nn.modules.module import Module
from surefoot.nn.parameter import Parameter
from surefoot.nn.utils._arguments import named_tensor, tensor_list

__all__ = [
    "ParametrizationList",
    "cached",
    "is_parametrized",
    "register_parametrization",
    "remove_parametrizations",
    "type_before_parametrizations",
]

_Module = TypeVar("_Module", bound=Module)
_REGISTER = "register_parametrization"
_cache: ContextVar[dict[Module, Tensor] | None] = ContextVar("parametrize", default=None)


@contextlib.contextmanager
def cached() -> Iterator[None]:
    """Within this block, each parametrized tensor is computed only once."""
    outer = _cache.get()
    token = _cache.set({} if outer is None else outer)
    try:
        yield
    finally:
        _cache.reset(token)


class ParametrizationList(ModuleList):
    """Holds `original`, or `original0`, `original1`..., and the modules that are applied to it."""

    def __init__(self, modules: Sequence[Module], original: Tensor, unsafe: bool = False) -> None:
        super().__init__(modules)
        if not self:
            raise errors.ValueError("ParametrizationList: modules must not be empty")
        _checks.instance("ParametrizationList", "original", original, Tensor)
        self.unsafe = unsafe
        stored: Any = original
        with sf.no_grad():
            for module in reversed(list(self)):
                with contextlib.suppress(NotImplementedError):
                    stored = getattr(module, "right_inverse", lambda value: value)(stored)
        self.is_tensor = isinstance(stored, Tensor)
        parts = tensor_list(_REGISTER, "the result of right_inverse", stored)
        self.ntensors = len(parts)
        if self.is_tensor and stored.dtype != original.dtype:
            raise errors.TypeError(
                f"{_REGISTER}: right_inverse must keep dtype {original.dtype}, got {stored.dtype}"
            )
        if not unsafe:
            _require_alike(self._compute(parts), original)
        if self.is_tensor:  # the same object, so an optimizer that holds it goes on working
            original.data = stored
            _add_tensor(self, "original", original)
            return
        for name, part in zip(self._names(), parts, strict=True):
            if isinstance(original, Parameter):
                part = Parameter(part, original.requires_grad)
            _add_tensor(self, name, part)

    def _names(self) -> list[str]:
        return ["original"] if self.is_tensor else [f"original{i}" for i in range(self.ntensors)]

    def _compute(self, values: Sequence[Any]) -> Any:
        for module in self:
            values = [module(*values)]
        return values[0]

    def forward(self) -> Any:
        return self._compute([getattr(self, name) for name in self._names()])

    def right_inverse(self, value: Tensor) -> None:
        """Set the original tensors so that the result is `value`."""
        call = "ParametrizationList.right_inverse"
        with sf.no_grad():
            for module in reversed(list(self)):
                if not hasattr(module, "right_inverse"):
                    raise errors.NotImplementedError(
                        f"{call}: {module._get_name()} must define right_inverse for the tensor "
                        "to be assigned"
                    )
                value = module.right_inverse(value)
        parts = tensor_list(call, "the result of right_inverse", value)
        originals = [getattr(self, name) for name in self._names()]
        wanted, got = ([t.dtype for t in tensors] for tensors in (originals, parts))
        if wanted != got:
            raise errors.TypeError(f"{call}: value must give tensors of dtypes {wanted}, got {got}")
        for original, part in zip(originals, parts, strict=True):
            original.data = part


def _add_tensor(module: Module, name: str, tensor: Tensor) -> None:
    if isinstance(tensor, Parameter):
        module.register_parameter(name, tensor)
    else:
        module.register_buffer(name, tensor)


def _require_alike(result: object, tensor: Tensor) -> None:
    result = _checks.instance(_REGISTER, "the result of parametrization", result, Tensor)
    wanted, got = ((t.dtype, tuple(t.shape)) for t in (tensor, result))
    if got != wanted:
        raise errors.ValueError(
            f"{_REGISTER}: parametrization must keep the dtype and shape {wanted} unless "
            f"unsafe=True, got {got}"
        )


def _accessor(name: str) -> property:
    def read(module: Module) -> Any:
        compute, cache = module.parametrizations[name], _cache.get()
        if cache is None:
            return compute()
        if compute not in cache:
            cache[compute] = compute()
        return cache[compute]

    return property(read, lambda module, value: module.parametrizations[name].right_inverse(value))


def _blank(base: type[Module], names: Sequence[str]) -> Module:
    """Pickles name this function, so its name and parameters are a stored format."""
    cls = _class_for(base, names)
    return cls.__new__(cls)


def _reduce(module: Module, protocol: int) -> tuple[Any, ...]:
    names = list(module.parametrizations)
    return _blank, (type_before_parametrizations(module), names), module.__getstate__()


def _class_for(base: type[Module], names: Sequence[str]) -> type[Module]:
    """Properties live in classes, so each parametrized module gets a class of its own."""
    members = {"__reduce_ex__": _reduce, **{name: _accessor(name) for name in names}}
    return type(f"Parametrized{base.__name__}", (base,), members)


def register_parametrization(
    module: _Module, tensor_name: str, parametrization: Module, *, unsafe: bool = False
) -> _Module:
    """Make `module.tensor_name` the result of `parametrization` on what it was before.

    If that has a `right_inverse`, it gives the tensors to store, and makes assignment work.
    """
    tensor = named_tensor(_REGISTER, module, tensor_name)
    _checks.instance(_REGISTER, "parametrization", parametrization, Module).train(module.training)
    unsafe = _checks.flag(_REGISTER, "unsafe", unsafe)
    if is_parametrized(module, tensor_name):
        if not unsafe:
            _require_alike(parametrization(tensor), tensor)
        module.parametrizations[tensor_name].append(parametrization).unsafe |= unsafe
        return module
    if module._registry_of(tensor_name) is None:
        raise errors.ValueError(
            f"{_REGISTER}: tensor_name must be that of a parameter or buffer, got {tensor_name!r}"
        )
    chain = ParametrizationList([parametrization], tensor, unsafe)
    base = type_before_parametrizations(module)
    delattr(module, tensor_name)
    if not is_parametrized(module):
        module.parametrizations = ModuleDict()
    module.parametrizations[tensor_name] = chain
    module.__class__ = _class_for(base, list(module.parametrizations))  # type: ignore[assignment]
    return module


def is_parametrized(module: Module, tensor_name: str | None = None) -> bool:
    """Whether the tensor of that name, or else any tensor of `module`, is parametrized."""
    chains = getattr(module, "parametrizations", None)
    if not isinstance(chains, ModuleDict):
        return False
    return bool(chains) if tensor_name is None else tensor_name in chains


def type_before_parametrizations(module: Module) -> type[Module]:
    """Return the class that `module` had before any of its tensors was parametrized."""
    return type(module).__bases__[0] if is_parametrized(module) else type(module)


def remove_parametrizations(
    module: _Module, tensor_name: str, leave_parametrized: bool = True
) -> _Module:
    """Make the tensor plain again: with the value that it has now, or else with the original."""
    call = "remove_parametrizations"
    if not is_parametrized(module, _checks.instance(call, "tensor_name", tensor_name, str)):
        raise errors.ValueError(
            f"{call}: tensor_name must be that of a parametrized tensor, got {tensor_name!r}"
        )
    leave_parametrized = _checks.flag(call, "leave_parametrized", leave_parametrized)
    chain = module.parametrizations[tensor_name]
    if chain.is_tensor:
        tensor = chain.original
        if leave_parametrized:
            tensor.data = chain()
    elif not leave_parametrized:
        raise errors.ValueError(
            f"{call}: leave_parametrized must be True for a tensor that is made from several"
        )
    else:
        tensor, first = chain().detach(), chain.original0
        tensor = Parameter(tensor, first.requires_grad) if isinstance(first, Parameter) else tensor
    base = type_before_parametrizations(module)
    del module.parametrizations[tensor_name]
    names = list(module.parametrizations)
    module.__class__ = _class_for(base, names) if names else base  # type: ignore[assignment]
    if not names:
        del module.parametrizations
    _add_tensor(module, tensor_name, tensor)
    return module
