"""The Python state that a recording depends on: attributes, variables, parameters and hooks."""

import itertools
from collections.abc import Container, Iterable, Iterator
from typing import Any, NamedTuple

from surefoot import _C
from surefoot._tensor import Tensor
from surefoot.nn.graph._code import Code
from surefoot.nn.graph._places import ABSENT, Place, can_be_input, has_tensor
from surefoot.nn.modules.module import Module

# A longer container of other things than tensors and modules is data, such as a vocabulary.
_LONGEST = 256
_ATOMS = frozenset((type(None), bool, int, float, str))


class Change(NamedTuple):
    place: Place
    old: Any
    new: Any


class Snapshot:
    """What the modules and containers below some roots hold now, and what their code names.

    A plan is replayed only while they hold the same, so it always does what `build` would. The
    exception is a place among `varying`: its tensors are `carried` in and out of each call.
    """

    def __init__(
        self, roots: Iterable[object], shallow: Iterable[Any] = (), varying: Container[Any] = ()
    ) -> None:
        self.tensors: list[Tensor] = []
        self.carried: list[Place] = []
        #: In the form that the core compares, once `seal` has been called.
        self.flat: tuple[Any, ...] = ()
        # A container, a `Place` or a tensor, with its items, its value or its hooks.
        self._contents: list[tuple[Any, tuple[Any, ...]]] = []
        # The ids of those among them that no module holds.
        self._outer: set[int] = set()
        self._seen: dict[Any, object] = {}
        # Lazy modules and their tensors change theirs.
        self._classes: list[tuple[object, type]] = []
        self._code = Code()
        self._varying = varying
        for container in shallow:
            self._note(container)
        self.extend(roots)
        self._varying = ()

    def __contains__(self, container: object) -> bool:
        return any(holder is container for holder, _ in self._contents)

    def extend(self, roots: Iterable[object]) -> list[Tensor]:
        """Take in more objects, and return the tensors that are new."""
        known, held = len(self.tensors), list(roots)
        named: list[object] = []
        count = len(self._seen)
        while held or named:
            is_outer = not held
            value = (held or named).pop()
            key = value.identity() if type(value) is Place else id(value)
            if type(value) not in _ATOMS and key not in self._seen:
                self._seen[key] = value
                self._visit(value, is_outer, held, named)
            if not (held or named) and count < len(self._seen):
                count = len(self._seen)
                named += self._code.attributes()
        return self.tensors[known:]

    def _visit(self, value: Any, is_outer: bool, held: list[Any], named: list[Any]) -> None:
        kind = type(value)
        if issubclass(kind, (Tensor, Module)):
            self._classes.append((value, kind))
        if issubclass(kind, Tensor):
            self.tensors.append(value)
            if value.requires_grad:
                named += self._note(value)
        elif issubclass(kind, Module) or hasattr(kind, "_is_graph"):
            held.append(vars(value))
            named.append(kind)
        elif issubclass(kind, (dict, list, tuple)):
            items = list(dict.values(value) if issubclass(kind, dict) else value)
            if len(items) <= _LONGEST or isinstance(items[-1], (Tensor, Module, dict)):
                if kind is Place or not issubclass(kind, tuple):
                    items = self._note(value)
                    self._outer |= {id(value)} if is_outer else set()
                (named if is_outer else held).extend(items)
        else:
            named += self._code.visit(value)

    def _note(self, holder: Any) -> list[Any]:
        """Return what else there is to look at."""
        if isinstance(holder, Tensor):
            values = items = _C._graph_hooks(holder)
        elif type(holder) is Place:
            values = items = [] if (value := holder.get()) is ABSENT else [value]
        elif isinstance(holder, dict):
            values = list(dict.values(holder))
            items = list(itertools.chain.from_iterable(dict.items(holder)))
        else:
            values = items = list(holder)
        self._contents.append((holder, tuple(items)))
        if not self._varying or isinstance(holder, Tensor):
            return values
        values = []
        for place, value in _entries(holder, items):
            if place.identity() in self._varying and can_be_input(value):
                self.carried.append(place)
            else:
                values.append(value)
        return values

    def _changes_of(self, holder: Any, items: tuple[Any, ...]) -> list[Change]:
        if _C._graph_is_unchanged((holder, items)) or isinstance(holder, Tensor):
            return []
        found = [Change(place, old, place.get()) for place, old in _entries(holder, items)]
        if isinstance(holder, dict):
            known = set(items[::2])
            found += [
                Change(Place(holder, k), ABSENT, v) for k, v in holder.items() if k not in known
            ]
        elif isinstance(holder, list) and len(holder) != len(items):
            common = min(len(holder), len(items))
            end = Place(holder, slice(common, None))
            found[common:] = [Change(end, list(items[common:]), holder[common:])]
        return [each for each in found if not _C._graph_is_unchanged(([each.new], (each.old,)))]

    def _is_log(self, holder: Any, change: Change) -> bool:
        """Whether it is a side effect that the step does not read, such as a count of calls."""
        place, old, new = change
        if id(holder) not in self._outer or has_tensor(old) or has_tensor(new):
            return False
        if type(holder) is Place:
            return type(new) in (int, float, str) and not self._code.is_read(place)
        if isinstance(place.key, slice):
            return not old
        return new is not ABSENT and not self._code.is_looked_up(place.key)

    def changes(self) -> list[Change]:
        """What holds something else now, logs aside."""
        return [
            change
            for holder, items in self._contents
            for change in self._changes_of(holder, items)
            if not self._is_log(holder, change)
        ]

    def seal(self) -> None:
        """Settle what replays depend on: not logs, nor the values that are carried."""
        carried = {place.identity() for place in self.carried}
        owners = {id(place.owner) for place in self.carried}
        flat: list[Any] = []
        for holder, items in self._contents:
            changes = self._changes_of(holder, items) if id(holder) in self._outer else []
            logs = [change for change in changes if self._is_log(holder, change)]
            if type(holder) is Place:
                if logs or holder.identity() in carried:
                    continue
            elif any(old is ABSENT or isinstance(place.key, slice) for place, old, _ in logs):
                continue  # it grows
            elif logs or id(holder) in owners:
                free = carried | {change.place.identity() for change in logs}
                loose, stride = list(items), 1 + isinstance(holder, dict)
                loose[stride - 1 :: stride] = [
                    NotImplemented if place.identity() in free else value
                    for place, value in _entries(holder, items)
                ]
                items = tuple(loose)
            flat += holder, items
        self.flat = tuple(flat)

    def restore(self) -> None:
        """Undo the changes, but for what was appended to a list that no module holds."""
        for value, kind in self._classes:
            if type(value) is not kind:
                value.__class__ = kind
        for place, old, _ in self.changes():
            if not (isinstance(place.key, slice) and not old and id(place.owner) in self._outer):
                place.put(old)
        for holder, items in self._contents:
            is_held = isinstance(holder, dict) and id(holder) not in self._outer
            if is_held and not _C._graph_is_unchanged((holder, items)):  # in its order
                holder.clear()
                holder.update(zip(items[::2], items[1::2], strict=True))


def _entries(holder: Any, items: Any) -> Iterator[tuple[Place, Any]]:
    if type(holder) is Place:
        return iter([(holder, items[0] if items else ABSENT)])
    pairs = (
        zip(items[::2], items[1::2], strict=True) if isinstance(holder, dict) else enumerate(items)
    )
    return ((Place(holder, key), value) for key, value in pairs)


def name_of(changes: list[Change]) -> str | None:
    """The name of an attribute or a variable among `changes`."""
    keys = (place.key for place, _, _ in changes)
    return next((key for key in keys if isinstance(key, str) and key != "cell_contents"), None)
