"""Choosing how the graph keeps the tensors that its gradients need."""

import functools
import threading
from collections.abc import Callable
from typing import Any

from surefoot import _C, _checks
from surefoot._C import Node
from surefoot._tensor import Tensor

__all__ = ["Node", "save_on_cpu", "saved_tensors_hooks"]


class _State(threading.local):
    def __init__(self) -> None:
        self.entered: list[saved_tensors_hooks] = []


_state = _State()


def _pack(tensor: Tensor) -> Callable[[], Tensor]:
    """Called by the extension, once an op is over, with each tensor that it has saved."""
    hooks = _state.entered[-1]
    return functools.partial(hooks.unpack_hook, hooks.pack_hook(tensor))


class saved_tensors_hooks:
    """Inside it, the graph keeps `pack_hook(tensor)` in place of each tensor that an op saves.

    The backward pass gets the tensor back from `unpack_hook`, and cannot notice writes to it.
    """

    def __init__(
        self, pack_hook: Callable[[Tensor], Any], unpack_hook: Callable[[Any], Tensor]
    ) -> None:
        for name, hook in ("pack_hook", pack_hook), ("unpack_hook", unpack_hook):
            if not callable(hook):
                raise _checks.wrong_type("saved_tensors_hooks", name, "a function", hook)
        self.pack_hook, self.unpack_hook = pack_hook, unpack_hook

    def __enter__(self) -> None:
        _state.entered.append(self)
        _C._set_packs_saved(True)

    def __exit__(self, *exception: object) -> None:
        _state.entered.pop()
        _C._set_packs_saved(bool(_state.entered))


class save_on_cpu(saved_tensors_hooks):
    """Inside it, saved tensors are kept on the CPU. The arguments are hints for copies to a GPU."""

    def __init__(self, pin_memory: bool = False, device_type: str = "cuda") -> None:
        super().__init__(lambda x: (x.device, x.cpu()), lambda packed: packed[1].to(packed[0]))
