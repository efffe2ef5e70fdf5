"""`torch.library`: ops written in Python, which are opaque to autograd unless given a rule."""

import functools
import inspect
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from surefoot import _checks, errors
from surefoot.autograd import Function
from surefoot.compat import _ops

__all__ = ["custom_op", "register_autograd", "register_fake"]

_Function = Callable[..., Any]
_defined: dict[str, "CustomOpDef"] = {}


class CustomOpDef:
    """What `custom_op` makes of a function."""

    def __init__(self, name: str, function: _Function) -> None:
        functools.update_wrapper(self, function)
        self._name, self._function, self._signature = name, function, inspect.signature(function)
        self._backward: _Function | None = None
        self._setup_context: _Function | None = None
        self.default = self

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        bound = self._signature.bind(*args, **kwargs)
        bound.apply_defaults()
        return _Call.apply(self, bound.kwargs, *bound.args)

    def register_fake(self, fn: _Function) -> _Function:
        """Return `fn`. It gives shapes to a tracer, and nothing is traced."""
        return fn

    def register_autograd(self, backward: _Function, *, setup_context: Any = None) -> None:
        """Give the op the two functions of an `autograd.Function`'s gradient."""
        self._backward, self._setup_context = backward, setup_context


class _Call(Function):
    @staticmethod
    def forward(ctx: Any, op: CustomOpDef, keywords: dict[str, Any], *inputs: Any) -> Any:
        output = op._function(*inputs, **keywords)
        ctx._op, needed = op, ctx.needs_input_grad
        if op._setup_context is not None and any(needed):
            extra = {"keyword_only_inputs": keywords} if keywords else {}
            op._setup_context(_Context(ctx), inputs=inputs, output=output, **extra)
        return output

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Any:
        if ctx._op._backward is None:
            raise errors.AutogradError(f"{ctx._op._name}: a gradient needs register_autograd")
        found = ctx._op._backward(_Context(ctx), *grads)
        return None, None, *(found if isinstance(found, tuple) else (found,))


class _Context:
    """A function's context, without the two inputs that `_Call` puts before the user's."""

    def __init__(self, ctx: Any) -> None:
        vars(self).update(_ctx=ctx, needs_input_grad=ctx.needs_input_grad[2:])

    def __getattr__(self, name: str) -> Any:
        return getattr(self._ctx, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._ctx, name, value)


def custom_op(
    name: str, fn: Any = None, /, *, mutates_args: Any, device_types: Any = None, schema: Any = None
) -> Any:
    """Define `torch.ops.space.op`, named `"space::op"`. The options are hints for a compiler."""
    space, _, short = _checks.instance("custom_op", "name", name, str).partition("::")
    if not (space.isidentifier() and short.isidentifier()) or space.startswith("__"):
        raise errors.ValueError(f"custom_op: name must be like 'space::op', got {name!r}")

    def define(function: _Function) -> CustomOpDef:
        if not callable(function):
            raise _checks.wrong_type("custom_op", "fn", "callable", function)
        op = _defined[name] = CustomOpDef(name, function)
        setattr(vars(_ops).setdefault(space, SimpleNamespace()), short, op)
        return op

    return define if fn is None else define(fn)


def _find(call: str, op: Any) -> CustomOpDef:
    return op if isinstance(op, CustomOpDef) else _defined[_checks.choice(call, "op", op, _defined)]


def register_fake(op: Any, func: Any = None, /) -> Any:
    """The method of that name, for an op or its name; without `func`, a decorator."""
    register = _find("register_fake", op).register_fake
    return register if func is None else register(func)


def register_autograd(op: Any, backward: _Function, /, *, setup_context: Any = None) -> None:
    """The method of that name, for an op or its name."""
    _find("register_autograd", op).register_autograd(backward, setup_context=setup_context)
