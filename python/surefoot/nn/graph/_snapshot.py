"""The Python state that a recording depends on: attributes, parameters, modes and hooks."""

import itertools
import weakref
from collections.abc import Iterable
from typing import Any

from surefoot import _C
from surefoot._tensor import Tensor
from surefoot.autograd.grad_mode import no_grad
from surefoot.nn.modules.module import Module

# A longer container of other things than tensors and modules is data, such as a vocabulary.
_LONGEST = 256


class Snapshot:
    """What the modules and containers below some roots hold now.

    A plan is replayed only while they hold the same, so it always does what `build` would.
    """

    def __init__(self, roots: Iterable[object], shallow: Iterable[Any] = ()) -> None:
        self.tensors: list[Tensor] = []
        self._contents: list[tuple[Any, tuple[Any, ...]]] = []
        self._seen: dict[int, object] = {}
        #: In the form that the core compares.
        self.flat: tuple[Any, ...] = ()
        for container in shallow:
            self._note(container)
        self.extend(roots)

    def extend(self, roots: Iterable[object]) -> list[Tensor]:
        """Take in more objects, and return the tensors that are new."""
        known, waiting = len(self.tensors), list(roots)
        while waiting:
            value = waiting.pop()
            if id(value) not in self._seen:
                self._seen[id(value)] = value
                waiting += self._visit(value)
        if len(self.flat) < 2 * len(self._contents):
            self.flat = tuple(itertools.chain.from_iterable(self._contents))
        return self.tensors[known:]

    def _visit(self, value: object) -> Iterable[object]:
        if isinstance(value, Tensor):
            self.tensors.append(value)
        elif isinstance(value, Module) or hasattr(type(value), "_is_graph"):
            return [vars(value)]
        elif isinstance(value, (dict, list, tuple)):
            items = list(value.values() if isinstance(value, dict) else value)
            if len(items) <= _LONGEST or isinstance(items[-1], (Tensor, Module, dict)):
                if not isinstance(value, tuple):
                    self._note(value)
                return items
        return ()

    def _note(self, container: Any) -> None:
        is_dict = isinstance(container, dict)
        items = itertools.chain.from_iterable(dict.items(container)) if is_dict else container
        self._contents.append((container, tuple(items)))

    def _changed(self) -> list[tuple[Any, tuple[Any, ...]]]:
        return [pair for pair in self._contents if not _C._graph_is_unchanged(pair)]

    def restore(self) -> None:
        for container, items in self._changed():
            if isinstance(container, dict):
                container.clear()
                container.update(zip(items[::2], items[1::2], strict=True))
            else:
                container[:] = items

    def changed_name(self) -> str | None:
        """An attribute that holds something else now."""
        for container, items in self._changed():
            if isinstance(container, dict):
                for key, item in zip(items[::2], items[1::2], strict=True):
                    if isinstance(key, str) and container.get(key) is not item:
                        return key
        return None

    def write_in_place(self, own: "weakref.WeakValueDictionary[int, Tensor]") -> None:
        """Turn `self.state = new` into a write to the former tensor, which a replay can repeat.

        That tensor must be one of `own`, which share their memory with nothing. In place of any
        other, the attribute gets one that the next recording may write to.
        """
        writes = []
        for container, items in self._changed():
            is_dict = isinstance(container, dict)
            pairs = zip(items[::2], items[1::2], strict=True) if is_dict else enumerate(items)
            for key, old in pairs:
                present = key in container if is_dict else key < len(container)
                new = container[key] if present else None
                if new is old or type(new) is not Tensor:
                    continue
                is_own = isinstance(old, Tensor) and own.get(id(old)) is old
                new = new.detach().clone()
                if is_own and _kind(new) == _kind(old):
                    writes.append((old, new))
                    container[key] = old
                else:
                    container[key] = own[id(new)] = new
        with no_grad():
            for old, new in writes:
                old.copy_(new)


def _kind(tensor: Tensor) -> tuple[Any, ...]:
    return tensor.shape, tensor.dtype, tensor.device
