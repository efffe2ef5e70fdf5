"""Calling a module with other tensors than its own."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from surefoot import Tensor, _checks, errors
from surefoot.nn.modules.module import Module

__all__ = ["functional_call"]

_CALL = "functional_call"
_Tensors = Mapping[str, Tensor]


def _merged(given: _Tensors | Sequence[_Tensors]) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for tensors in given if isinstance(given, Sequence) else [given]:
        if not isinstance(tensors, Mapping):
            raise _checks.wrong_type(_CALL, "the tensors", "a dict or a sequence of dicts", tensors)
        for name, tensor in tensors.items():
            if _checks.instance(_CALL, "each key", name, str) in merged:
                raise errors.ValueError(f"{_CALL}: each key must be given once, got {name!r} twice")
            merged[name] = None if tensor is None else _checks.instance(_CALL, name, tensor, Tensor)
    return merged


def _tie(own: dict[str, Tensor], values: dict[str, Any]) -> None:
    """Give the value for any name of a shared tensor to all its names."""
    by_tensor: dict[int, str] = {}
    for name in [name for name in own if name in values]:
        first = by_tensor.setdefault(id(own[name]), name)
        if values[first] is not values[name]:
            raise errors.ValueError(
                f"{_CALL}: {first!r} and {name!r} are tied, so they must get the same tensor "
                "unless tie_weights=False"
            )
    values.update({k: values[by_tensor[id(v)]] for k, v in own.items() if id(v) in by_tensor})


@contextlib.contextmanager
def _replaced(root: Module, path: str, value: Tensor | None) -> Iterator[None]:
    parent, _, name = path.rpartition(".")
    try:
        owner = root.get_submodule(parent)
    except AttributeError:
        raise errors.KeyError(f"{_CALL}: each key must lie in a submodule, got {path!r}") from None
    registry = owner._registry_of(name)
    if registry == "_modules":
        raise errors.TypeError(f"{_CALL}: each key must name a tensor, but {path!r} is a module")
    table = vars(owner) if registry is None else vars(owner)[registry]
    was_there, before = name in table, table.get(name)
    table[name] = value
    try:
        yield
    finally:
        if was_there:
            table[name] = before
        else:
            table.pop(name, None)


def functional_call(
    module: Module,
    parameter_and_buffer_dicts: _Tensors | Sequence[_Tensors],
    args: Any = None,
    kwargs: Mapping[str, Any] | None = None,
    *,
    tie_weights: bool = True,
    strict: bool = False,
) -> Any:
    """Call `module` with the given tensors, by path, in place of its parameters and buffers.

    `args` is a tuple, or the one argument. If `strict`, the paths must be exactly the module's.
    """
    _checks.instance(_CALL, "module", module, Module)
    if kwargs is not None and not isinstance(kwargs, Mapping):
        raise _checks.wrong_type(_CALL, "kwargs", "a dict", kwargs)
    values = _merged(parameter_and_buffer_dicts)
    own: dict[str, Tensor] = dict(module.named_parameters(remove_duplicate=False))
    own.update(module.named_buffers(remove_duplicate=False))
    if _checks.flag(_CALL, "tie_weights", tie_weights):
        _tie(own, values)
    if _checks.flag(_CALL, "strict", strict) and own.keys() != values.keys():
        raise errors.ValueError(
            f"{_CALL}: the keys must be the module's, but {sorted(own.keys() - values.keys())} "
            f"are missing and {sorted(values.keys() - own.keys())} are unexpected"
        )
    args = () if args is None else args if isinstance(args, tuple) else (args,)
    with contextlib.ExitStack() as stack:
        for path, value in values.items():
            stack.enter_context(_replaced(module, path, value))
        return module(*args, **(kwargs or {}))
