"""The meta-operators and inline code, in each of Jittor's forms."""

from collections.abc import Sequence
from typing import Any

import surefoot as sf
from surefoot import Tensor, _checks, errors
from surefoot.compat.jittor._shapes import tensors_in
from surefoot.compat.jittor._types import native_dtype
from surefoot.compat.jittor._var import Var, attach, lift, lower, method, op

__all__ = ["code", "reindex", "reindex_reduce", "reindex_var"]


def _gather_at(
    x: Tensor, indexes: Any, overflow_value: Any = 0, overflow_conditions: Any = ()
) -> Any:
    """`reindex` with a Var of indexes for each dimension of `x`, all in the shape of the result."""
    extras = [each.long() for each in tensors_in("indexes", indexes)]
    if not extras or any(each.shape != extras[0].shape for each in extras):
        shapes = [tuple(each.shape) for each in extras]
        raise errors.ValueError(f": indexes must be Vars of one shape, got {shapes}")
    point = ", ".join(f"i{dim}" for dim in range(extras[0].ndim))
    reads = [f"@e{number}({point})" for number in range(len(extras))]
    return x.reindex(extras[0].shape, reads, overflow_value, overflow_conditions, extras)


reindex_var = attach(op(_gather_at, "reindex_var"))


@method
def reindex(x: Tensor, *args: Any, **kwargs: Any) -> Any:
    """`surefoot.reindex`; or, with no shape, `reindex_var`."""
    first = args[0] if args else kwargs.get("shape", kwargs.get("indexes"))
    takes_vars = isinstance(first, (list, tuple)) and first and isinstance(first[0], Tensor)
    return _gather_at(x, *args, **kwargs) if takes_vars else x.reindex(*args, **kwargs)


@method
def reindex_reduce(
    y: Tensor, op: str, shape: Any, indexes: Any, overflow_conditions: Any = (), extras: Any = ()
) -> Tensor:
    """`surefoot.reindex_reduce`."""
    synonyms = {"sum": "add", "product": "multiply", "max": "maximum", "min": "minimum"}
    op = synonyms.get(op, op) if isinstance(op, str) else op
    return y.reindex_reduce(op, shape, indexes, overflow_conditions, extras)


def _vars(name: str, items: Any) -> list[Var]:
    if not isinstance(items, (list, tuple)):
        raise _checks.wrong_type("code", name, "a list or tuple of Vars", items)
    return [_checks.instance("code", f"each of {name}", item, Var) for item in items]


def _code(
    shape: Any,
    dtype: Any,
    inputs: Sequence[Var] = (),
    cpu_src: str = "",
    cpu_grad_src: Any = (),
    *args: Any,
    **kwargs: Any,
) -> Any:
    if isinstance(dtype, (list, tuple)):
        dtype = [native_dtype("code", each) for each in dtype]
    else:
        dtype = native_dtype("code", dtype)
    tensors = lower(_vars("inputs", inputs))
    if isinstance(cpu_grad_src, (list, tuple)):
        cpu_grad_src = [*cpu_grad_src, *[""] * (len(tensors) - len(cpu_grad_src))]
    return lift(sf.code(shape, dtype, tensors, cpu_src, cpu_grad_src, *args, **kwargs), wide=True)


def _code_into(
    inputs: Any = (), outputs: Any = (), cpu_src: str = "", *args: Any, **kwargs: Any
) -> Any:
    """The outputs' present values come in as further inputs."""
    inputs, outputs = _vars("inputs", inputs), _vars("outputs", outputs)
    start = "".join(
        f"std::copy_n(in{len(inputs) + i}_p, out{i}->num, out{i}_p); " for i in range(len(outputs))
    )
    source = _checks.instance("code", "cpu_src", cpu_src, str) and start + cpu_src
    shapes, dtypes = [var.shape for var in outputs], [var.dtype for var in outputs]
    results = _code(shapes, dtypes, inputs + outputs, source, *args, **kwargs)
    return [var.assign(result) for var, result in zip(outputs, results, strict=True)]


def code(*args: Any, **kwargs: Any) -> Any:
    """`surefoot.code`; or `code(inputs, outputs, cpu_src, ...)`, which changes Vars that exist.

    An input with no entry in `cpu_grad_src` gets no gradient.
    """
    second = args[1] if len(args) > 1 and isinstance(args[1], (list, tuple)) else ()
    has_outputs = "outputs" in kwargs or any(isinstance(each, Var) for each in second)
    return (_code_into if has_outputs else _code)(*args, **kwargs)
