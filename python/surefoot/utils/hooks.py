"""The handle that takes a hook away again."""

import itertools
import weakref
from collections import OrderedDict
from collections.abc import Sequence
from typing import Any

from surefoot import _checks

__all__ = ["RemovableHandle"]

_Hooks = OrderedDict[int, Any]
_ids = itertools.count()


class RemovableHandle:
    """Removes the hook that is stored under `id`; as a context manager, does so on exit."""

    def __init__(
        self, hooks_dict: _Hooks, *, extra_dict: _Hooks | Sequence[_Hooks] | None = None
    ) -> None:
        extras = [extra_dict] if isinstance(extra_dict, dict) else extra_dict or []
        # Hooks that were unpickled keep the ids that another process gave them.
        self.id = next(key for key in _ids if key not in hooks_dict)
        self._tables = [weakref.ref(table) for table in (hooks_dict, *extras)]

    def remove(self) -> None:
        """Remove the hook, if it is still there."""
        for table in self._live_tables():
            table.pop(self.id, None)

    def _live_tables(self) -> list[_Hooks]:
        return [table for ref in self._tables if (table := ref()) is not None]

    def __getstate__(self) -> tuple[int, list[_Hooks]]:
        return self.id, self._live_tables()

    def __setstate__(self, state: tuple[int, list[_Hooks]]) -> None:
        self.id = state[0]
        self._tables = [weakref.ref(table) for table in state[1]]

    def __enter__(self) -> "RemovableHandle":
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()


def _add_hook(
    call: str, hooks: _Hooks, hook: object, prepend: bool = False, *flags: tuple[_Hooks, bool]
) -> RemovableHandle:
    """Store `hook`, and note its id in each table of `flags` that is paired with True."""
    if not callable(hook):
        raise _checks.wrong_type(call, "hook", "callable", hook)
    marked = [table for table, wanted in flags if wanted]
    handle = RemovableHandle(hooks, extra_dict=marked)
    hooks[handle.id] = hook
    hooks.move_to_end(handle.id, last=not prepend)
    for table in marked:
        table[handle.id] = True
    return handle
