"""TorchScript's entry points, as identities: functions and modules go on running as Python.

There is no TorchScript format, so `save` and `load` are absent.
"""

import builtins
from collections.abc import Callable, Mapping
from typing import Any, Generic, TypeVar
from typing import Final as Final

from surefoot import _checks, errors
from surefoot.jit import annotations as annotations
from surefoot.jit._isinstance import _has_type
from surefoot.nn import Module

_T = TypeVar("_T")


class ScriptModule(Module):
    """A module, for classes that derive from this. `script` and `trace` do not make one."""


def _callable(call: str, name: str, value: _T) -> _T:
    if not callable(value):
        raise _checks.wrong_type(call, name, "a function, a class or a module", value)
    return value


def script(obj: _T, optimize: Any = None, *, example_inputs: Any = None) -> _T:
    """Return `obj` itself. The other arguments are hints for a compiler."""
    return obj if builtins.isinstance(obj, (list, dict)) else _callable("jit.script", "obj", obj)


def trace(func: _T, example_inputs: Any = None, *args: Any, **kwargs: Any) -> _T:
    """Return `func` itself without running it, so later calls follow its real control flow."""
    return _callable("jit.trace", "func", func)


def trace_module(mod: _T, inputs: Mapping[str, Any], *args: Any, **kwargs: Any) -> _T:
    """Return `mod` itself without running it."""
    return _callable("jit.trace_module", "mod", mod)


def freeze(mod: _T, preserved_attrs: Any = None, optimize_numerics: bool = True) -> _T:
    """Return `mod` itself, which must be in evaluation mode."""
    if _checks.instance("jit.freeze", "mod", mod, Module).training:
        raise errors.ValueError("jit.freeze: mod must be in evaluation mode; call eval() first")
    return mod


def optimize_for_inference(mod: _T, other_methods: Any = None) -> _T:
    """Return `mod` itself."""
    return _callable("jit.optimize_for_inference", "mod", mod)


def export(fn: _T) -> _T:
    """A decorator that gives `fn` itself."""
    return fn


def unused(fn: _T) -> _T:
    """A decorator that gives `fn` itself."""
    return fn


def script_method(fn: _T) -> _T:
    """A decorator that gives `fn` itself."""
    return fn


def script_if_tracing(fn: _T) -> _T:
    """A decorator that gives `fn` itself."""
    return fn


def interface(obj: _T) -> _T:
    """A decorator that gives the class itself."""
    return obj


_script_if_tracing = script_if_tracing
_overload = _overload_method = export  # the definition that follows replaces the overloads


def ignore(drop: Any = False, **kwargs: Any) -> Any:
    """A decorator, with or without arguments, that gives its function itself."""
    return export if builtins.isinstance(drop, bool) else drop


def annotate(the_type: Any, the_value: _T) -> _T:
    """Return `the_value`."""
    return the_value


def is_scripting() -> bool:
    """Whether the caller runs as TorchScript, which it never does."""
    return False


def is_tracing() -> bool:
    """Whether the caller is being traced, which it never is."""
    return False


def isinstance(obj: object, target_type: Any) -> bool:
    """Python's `isinstance`, which also looks inside for a type such as `List[Tensor]`."""
    try:
        return _has_type(obj, target_type)
    except TypeError:
        raise _checks.wrong_type("jit.isinstance", "target_type", "a type", target_type) from None


class Future(Generic[_T]):
    """The result of `fork`, which is ready at once."""

    def __init__(self, value: _T) -> None:
        self._value = value

    def wait(self) -> _T:
        """The result."""
        return self._value


def fork(func: Callable[..., _T], *args: Any, **kwargs: Any) -> Future[_T]:
    """Call `func` now, and keep its result for `wait`."""
    return Future(_callable("jit.fork", "func", func)(*args, **kwargs))


def wait(future: Future[_T]) -> _T:
    """The result of the call that `fork` made."""
    _checks.instance("jit.wait", "future", future, Future)
    return future.wait()
