"""The way into this package. Importing it completes the ops that no `__torch_function__` sees.

They are replaced here, and not at their callers, so that programs without global tensors run
none of this.
"""

import functools
from collections.abc import Callable
from typing import Any

from surefoot import _C
from surefoot._global import _autograd, _dispatch, _graph, _tensor
from surefoot._global._call import tensors_in
from surefoot._global._casts import (
    module_to_global,
    module_to_local,
    on_every_rank,
    set_data,
    to_global,
    to_local,
)
from surefoot._global._checkpoints import load, optimizer_state, save
from surefoot._global._creation import create
from surefoot._global._dispatch import dispatch
from surefoot._global._tensor import GlobalTensor
from surefoot._tensor import Tensor
from surefoot.nn.graph import Graph

__all__ = [
    "create",
    "dispatch",
    "load",
    "module_to_global",
    "module_to_local",
    "on_every_rank",
    "optimizer_state",
    "save",
    "to_global",
    "to_local",
]


def _divert(core: Callable[..., Any], other: Callable[..., Any]) -> Callable[..., Any]:
    """A function that is `core`, but `other` if it is given a global tensor."""

    def call(*args: Any) -> Any:
        is_global = any(isinstance(tensor, GlobalTensor) for tensor in tensors_in(args))
        return other(*args) if is_global else core(*args)

    return call


def _as_op(core: Callable[..., Any]) -> Callable[..., Any]:
    return _divert(core, lambda *args: dispatch(core, args, {}))


vars(_C).update(
    _backward=functools.partial(_autograd.backward, _C._backward),
    _grad=functools.partial(_autograd.grad, _C._grad),
    _record_function=functools.partial(_autograd.record_function, _C._record_function),
    _with_class=_divert(_C._with_class, _tensor.with_class),
    _write_out=_divert(_C._write_out, _dispatch.write_out),
    _recurrent_cell=_as_op(_C._recurrent_cell),
    _recurrent_layer=_as_op(_C._recurrent_layer),
)
_data: Any = vars(_C.TensorBase)["data"]
Tensor.data = _data.setter(_divert(_data.fset, set_data))  # type: ignore[method-assign]
Graph.__call__ = _graph.eager_if_global(Graph.__call__)  # type: ignore[method-assign]
