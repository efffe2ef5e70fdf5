"""`Module`, whose parameters are simply its attributes that are Vars."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import surefoot as sf
from surefoot import _checks, errors
from surefoot.compat.jittor import _files, _mpi
from surefoot.compat.jittor._flags import flags
from surefoot.compat.jittor._var import AnyFunction, Var, tensor_of

if TYPE_CHECKING:
    from typing_extensions import Self


class Module:
    """A layer or model: assign Vars and modules to it, and define `execute`."""

    is_train = True
    _takes_gradients = True
    _pre_hook: AnyFunction | None = None
    _hook: AnyFunction | None = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """There is nothing to set up, so a subclass need not call this."""

    if TYPE_CHECKING:
        execute: Callable[..., Any]
    else:

        def execute(self, *args, **kwargs):
            """Compute the module's output. Subclasses define this; users call the module itself."""
            name = type(self).__name__
            raise errors.NotImplementedError(f"{name}: the module has no execute method")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self._pre_hook is not None:
            changed = self._pre_hook(self, args, *([kwargs] if kwargs else []))
            args, kwargs = (args, kwargs) if changed is None else changed
        if self._takes_gradients:
            result = self.execute(*args, **kwargs)
        else:
            with sf.no_grad():
                result = self.execute(*args, **kwargs)
        if self._hook is not None:
            changed = self._hook(self, args, result, *([kwargs] if kwargs else []))
            result = result if changed is None else changed
        return result

    def _members(self) -> Mapping[str, Any]:
        return vars(self)

    def named_children(self) -> list[tuple[str, Module]]:
        """The modules directly below this one, with their names."""
        return [(name, each) for name, each in self._members().items() if isinstance(each, Module)]

    def children(self) -> list[Module]:
        """The modules directly below this one."""
        return [child for _, child in self.named_children()]

    def named_modules(self) -> list[tuple[str, Module]]:
        """This module and each one below it once, with their paths, parents first."""
        found: dict[int, tuple[str, Module]] = {}
        waiting: list[tuple[str, Module]] = [("", self)]
        while waiting:
            path, module = waiting.pop()
            if id(module) not in found:
                found[id(module)] = path, module
                waiting += [(_join(path, k), each) for k, each in module.named_children()][::-1]
        return list(found.values())

    def modules(self) -> list[Module]:
        """This module and all below it."""
        return [module for _, module in self.named_modules()]

    def add_module(self, name: str, module: Module) -> Self:
        """Add a child module."""
        setattr(self, name, module)
        return self

    def register_buffer(self, key: str, value: Var, persistent: bool = True) -> Var:
        """Add a Var, which is in `state_dict` if it is `persistent`. Unless stopped, it trains."""
        vars(_checks.instance("register_buffer", "value", value, Var))["persistent"] = persistent
        setattr(self, key, value)
        return value

    def _vars(self, recurse: bool = True) -> Iterator[tuple[str, Var]]:
        seen = set()
        for path, module in self.named_modules() if recurse else [("", self)]:
            for name, var in module._members().items():
                if isinstance(var, Var) and not name.startswith("_") and id(var) not in seen:
                    seen.add(id(var))
                    var._name = max(var._name, _join(path, name), key=len)
                    yield _join(path, name), var

    def parameters(self, recurse: bool = True) -> list[Var]:
        """Every Var whose name does not start with an underscore, stopped ones included."""
        return [var for _, var in self._vars(recurse)]

    def named_parameters(self, recurse: bool = True) -> list[tuple[str, Var]]:
        """The items of `state_dict`."""
        return list(self.state_dict(recurse=recurse).items())

    def state_dict(self, to: str | None = None, recurse: bool = True) -> dict[str, Any]:
        """The persistent parameters by path: the Vars themselves, or copies `to` 'numpy'."""
        _checks.choice("state_dict", "to", to, [None, "numpy"])
        return {
            path: var.numpy() if to else var
            for path, var in self._vars(recurse)
            if getattr(var, "persistent", True)
        }

    def load_parameters(self, params: Mapping[str, Any]) -> None:
        """Copy in values by path, and warn of unknown paths. A wrong shape changes nothing."""
        call = "load_parameters"
        if not isinstance(params, Mapping):
            raise _checks.wrong_type(call, "params", "a dict", params)
        updates, unknown = [], []
        for path, value in params.items():
            found: Any = self
            for name in _checks.instance(call, "each key", path, str).split("."):
                found = found._members().get(name) if isinstance(found, Module) else None
            if not isinstance(found, Var):
                unknown += [] if path.endswith("num_batches_tracked") else [path]
                continue
            tensor = tensor_of(call, value, found._tensor.dtype).detach().clone()
            if found.shape != tensor.shape:
                raise errors.ValueError(
                    f"{call}: {path} must have shape {tuple(found.shape)}, "
                    f"got {tuple(tensor.shape)}"
                )
            updates.append((found, tensor))
        if unknown:
            warnings.warn(f"{call}: the module has no {', '.join(unknown)}", stacklevel=2)
        for var, tensor in updates:
            var._hold(tensor)

    load_state_dict = load_parameters

    def save(self, path: Any) -> None:
        """Write `state_dict` to a file, atomically."""
        _files.save(self.state_dict(), path)

    def load(self, path: Any) -> None:
        """`load_parameters` from a file."""
        self.load_parameters(_files.load(path))

    def mpi_param_broadcast(self, root: int = 0) -> None:
        """Give every parameter the value that it has on rank `root`."""
        _mpi.broadcast_vars("mpi_param_broadcast", self.parameters(), root)

    def apply(self, func: AnyFunction) -> None:
        """Call `func` on every module, parents first."""
        for module in self.modules():
            func(module)

    def train(self) -> Self:
        """Turn dropout and batch statistics on, and undo `eval`."""
        for module in self.modules():
            module.is_train = True
        for var in self.parameters():
            if vars(var).pop("_paused", False):
                var.start_grad()
        return self

    def eval(self) -> Self:
        """Turn dropout and batch statistics off, and stop every parameter until `train`."""
        for module in self.modules():
            module.is_train = False
        for var in self.parameters():
            if not var.is_stop_grad():
                vars(var.start_grad().stop_grad())["_paused"] = True
        return self

    def is_training(self) -> bool:
        """Whether it is in training mode."""
        return self.is_train

    @property
    def training(self) -> bool:
        """Whether it is in training mode."""
        return self.is_train

    @training.setter
    def training(self, value: bool) -> None:
        self.is_train = value

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Choose whether calls of the module record history."""
        self._takes_gradients = requires_grad
        return self

    def register_forward_hook(self, func: AnyFunction | None) -> None:
        """Set the one `func(module, args, output)`, which may return a new output."""
        self._hook = func

    def register_pre_forward_hook(self, func: AnyFunction | None) -> None:
        """Set the one `func(module, args)`, which may return new `(args, kwargs)`."""
        self._pre_hook = func

    def remove_forward_hook(self) -> None:
        """Undo `register_forward_hook`."""
        self._hook = None

    def remove_pre_forward_hook(self) -> None:
        """Undo `register_pre_forward_hook`."""
        self._pre_hook = None

    def cuda(self, device: Any = None) -> Self:
        """Refuses, as setting `flags.use_cuda` does."""
        flags.use_cuda = 1
        return self

    def _cast(self, dtype: sf.dtype) -> Self:
        for var in self.parameters():
            if var.dtype.is_float():
                var._hold(var._tensor.detach().to(dtype))
        return self

    def float16(self) -> Self:
        """Cast the float parameters to float16."""
        return self._cast(sf.float16)

    half = float16

    def float32(self) -> Self:
        """Cast the float parameters to float32."""
        return self._cast(sf.float32)

    def float64(self) -> Self:
        """Cast the float parameters to float64."""
        return self._cast(sf.float64)

    def extra_repr(self) -> str:
        """The settings that `repr` shows between the parentheses."""
        return ", ".join(
            f"{name}={value}"
            for name, value in vars(self).items()
            if isinstance(value, (int, float, str, tuple))
            and not name.startswith(("_", "is_train"))
        )

    def __repr__(self) -> str:
        lines = "".join(f"\n{name}: {child!r}" for name, child in self.named_children())
        inside = lines.replace("\n", "\n    ") + "\n" if lines else self.extra_repr()
        return f"{type(self).__name__}({inside})"


def _join(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name


class _Wrapper(Module):
    _function: AnyFunction

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self.args, self.kw = args, kwargs

    def execute(self, *inputs: Any) -> Any:
        return type(self)._function(*inputs, *self.args, **self.kw)

    def extra_repr(self) -> str:
        return ", ".join([*map(repr, self.args), *(f"{k}={v!r}" for k, v in self.kw.items())])


def make_module(func: AnyFunction, exec_n_args: int = 1) -> Any:
    """A module class that calls `func` with its inputs, and then with its own arguments.

    As in Jittor, it passes on all the inputs whatever `exec_n_args` is.
    """
    return layer_of(func, getattr(func, "__name__", "Module"), __name__)


def layer_of(function: AnyFunction, name: str, module: str) -> Any:
    """Return `make_module(function)`, to be known as `module.name`."""
    doc = f"`{getattr(function, '__name__', name)}` as a module, made from its other arguments."
    members = {"_function": staticmethod(function), "__doc__": doc, "__module__": module}
    return type(name, (_Wrapper,), members)
