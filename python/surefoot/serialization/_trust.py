"""The classes and functions that the user lets checkpoints call."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from surefoot import _checks

Entry = Callable[..., Any] | tuple[Callable[..., Any], str]

_entries: list[Entry] = []


def _checked(call: str, given: Iterable[Entry]) -> list[Entry]:
    if not isinstance(given, (list, tuple, set, frozenset)):
        raise _checks.wrong_type(call, "safe_globals", "a list", given)
    for entry in given:
        is_pair = isinstance(entry, tuple) and len(entry) == 2 and isinstance(entry[1], str)
        if not (callable(entry[0]) if is_pair else hasattr(entry, "__qualname__")):
            allowed = "a class, a function, or a pair of one and its name in the file"
            raise _checks.wrong_type(call, "each of safe_globals", allowed, entry)
    return list(given)


def add_safe_globals(safe_globals: Iterable[Entry]) -> None:
    """Let `load` call these classes and functions, with whatever arguments a file gives."""
    _entries.extend(_checked("add_safe_globals", safe_globals))


def get_safe_globals() -> list[Entry]:
    """What `add_safe_globals` and `safe_globals` have allowed."""
    return list(dict.fromkeys(_entries))


def clear_safe_globals() -> None:
    """Undo every `add_safe_globals`."""
    _entries.clear()


@contextlib.contextmanager
def safe_globals(safe_globals: Iterable[Entry]) -> Iterator[None]:
    """`add_safe_globals` for the length of a `with` block."""
    added = _checked("safe_globals", safe_globals)
    _entries.extend(added)
    try:
        yield
    finally:
        for entry in added:
            if entry in _entries:
                _entries.remove(entry)
