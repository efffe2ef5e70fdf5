"""What `build` does to Python objects, as in `self.hidden = new`, and how a replay repeats it."""

import dataclasses
import types
from collections import Counter, UserDict
from collections.abc import Iterable, Sequence
from typing import Any

from surefoot import _C
from surefoot._tensor import Tensor
from surefoot.autograd.grad_mode import no_grad
from surefoot.nn.graph._places import Place, can_be_input, is_constant, state_in
from surefoot.nn.graph._snapshot import Change, Snapshot
from surefoot.nn.graph._structure import Structure, flatten, unflatten

_MOST_PLACES = 100_000


class CannotCarryError(Exception):
    """`build` has treated a carried value in a way that would miss the caller's own object."""


class Varying:
    """The places that get other tensors from call to call. It holds none of them alive."""

    def __init__(self) -> None:
        self._counts: Counter[Any] = Counter()
        self._banned: set[Any] = set()

    def __bool__(self) -> bool:
        return bool(self._counts)

    def __contains__(self, identity: Any) -> bool:
        return self._counts[identity] > 1 and identity not in self._banned

    def ban(self, places: Iterable[Place]) -> None:
        """Their tensors share memory with others, which only a new recording can follow."""
        self._banned.update(place.identity() for place in places)

    def note(self, changes: list[Change], by_build: bool) -> None:
        """Once is no sign, as that is how caches are made and models are cast or loaded."""
        if len(self._counts) > _MOST_PLACES:
            self._counts.clear()
        for place, old, new in changes:
            before, after = state_in(old), state_in(new)
            # A tensor is the key of an optimizer's state.
            if after is None or is_constant(new) or isinstance(place.key, (slice, Tensor)):
                continue
            if by_build:
                self._counts[place.identity()] += 2 if before else 1
            elif after and _kinds(before or []) == _kinds(after) and not containers_in([new], {}):
                self._counts[place.identity()] += 1  # the caller may hold on to a list


def _kinds(tensors: list[Tensor]) -> list[tuple[Any, ...]]:
    return [(tensor.shape, tensor.dtype, tensor.device) for tensor in tensors]


def take_carried(places: Sequence[Place], tensors: list[Tensor]) -> Structure:
    """Append the tensors that the places hold. None if one holds what cannot be carried."""
    values = [place.get() for place in places]
    return flatten(values, tensors, "the state") if can_be_input(values) else None


class Edits:
    """Gives the carried places stand-ins, and afterwards takes the step's changes back."""

    def __init__(self, snapshot: Snapshot, varying: Varying) -> None:
        self._snapshot, self._varying = snapshot, varying
        self.inputs: list[Tensor] = []
        self.structure = take_carried(snapshot.carried, self.inputs)
        #: To get the values that `finish` returns, after each replay.
        self.places: list[Place] = []
        #: Whether there are changes besides, so that the plan is good for one call only.
        self.is_spent = False
        self._given: dict[Any, Any] = {}
        # The lists and dicts in those, which are copies.
        self._copies = Snapshot([])

    def begin(self, stand_ins: list[Tensor]) -> None:
        values = unflatten(self.structure, iter(stand_ins))
        self._copies = Snapshot([], containers_in(values, {}))
        for place, value in zip(self._snapshot.carried, values, strict=True):
            place.put(value)
            self._given[place.identity()] = value

    def finish(self, stand_ins: list[Tensor]) -> list[Any]:
        """Return the new values of `places`. Any of `stand_ins` there means the input itself."""
        changes = []
        for change in self._snapshot.changes():
            if self._given.get(change.place.identity(), self) is change.new:
                change.place.put(change.old)
            else:
                changes.append(change)
        # A tensor is the key of an optimizer's state, which stays as the recording has made it.
        stored = [
            c
            for c in changes
            if not isinstance(c.place.key, Tensor) and state_in(c.new) is not None
        ]
        are_apart = self._are_apart(changes)
        if not are_apart:
            self._varying.ban(place for place, _, _ in stored)
        if self._copies.changes() or (self._given and not are_apart):
            raise CannotCarryError
        # Any other new object may hold the same tensors.
        are_apart &= bool(self._given) or len(stored) == len(changes)
        inputs, values = set(map(id, stand_ins)), []
        for place, old, new in stored:
            tensors = state_in(new) or []
            if are_apart or (not containers_in([new], {}) and inputs.issuperset(map(id, tensors))):
                place.put(old)
                self.places.append(place)
                values.append(new)
            elif any(tensor.requires_grad for tensor in tensors):
                place.put(unflatten(_parts(new)[0], map(Tensor.detach, tensors)))
        self.is_spent = len(values) < len(changes)
        self._varying.note(changes, by_build=True)
        self._given, self._copies = {}, Snapshot([])
        return values

    def _are_apart(self, changes: list[Change]) -> bool:
        """Whether the new values share nothing, as results would not go on sharing it."""
        values = [new for _, _, new in changes if state_in(new) is not None]
        containers = containers_in(values, {})
        tensors = {id(tensor): tensor for value in values for tensor in state_in(value) or ()}
        return (
            len(set(map(id, containers))) == len(containers)
            and not any(each in self._snapshot or each in self._copies for each in containers)
            and _C._graph_are_apart(list(tensors.values()))
        )


def _parts(value: Any) -> tuple[Structure, list[Tensor]]:
    tensors: list[Tensor] = []
    return flatten(value, tensors, "the state"), tensors


def containers_in(args: Iterable[Any], kwargs: dict[str, Any]) -> list[Any]:
    """The dicts and lists that hold a call's arguments, in a fixed order."""
    found, waiting = [], [*args, *kwargs.values()]
    while waiting:
        value = waiting.pop()
        if dataclasses.is_dataclass(type(value)):
            found.append(getattr(value, "__dict__", {}))
            waiting += (getattr(value, field.name) for field in dataclasses.fields(value))
        elif isinstance(value, types.SimpleNamespace):
            waiting.append(vars(value))
        elif isinstance(value, UserDict):
            waiting.append(value.data)
        elif isinstance(value, (dict, list, tuple)):
            found += [] if isinstance(value, tuple) else [value]
            waiting += value.values() if isinstance(value, dict) else value
    return found


def write_in_place(snapshot: Snapshot) -> list[Change]:
    """For a file, turn `self.state = new` into writes to the former tensors. Return the rest."""
    writes, rest = [], []
    for change in snapshot.changes():
        before, after = state_in(change.old), state_in(change.new)
        if before and after and _kinds(before) == _kinds(after):
            writes += [(old, new.detach().clone()) for old, new in zip(before, after, strict=True)]
        else:
            rest.append(change)
    with no_grad():
        for old, new in writes:
            old.detach().copy_(new)
    return rest
