"""What `build` does to Python objects, as in `self.hidden = new`, and how a replay repeats it."""

import dataclasses
import types
from collections import Counter, UserDict
from collections.abc import Iterable, Sequence
from typing import Any

from surefoot import _C
from surefoot._tensor import Tensor
from surefoot.autograd.grad_mode import no_grad
from surefoot.nn.graph._places import ABSENT, Place, can_be_input, state_in
from surefoot.nn.graph._snapshot import Change, Snapshot
from surefoot.nn.graph._structure import Structure, flatten, unflatten

_MOST_PLACES = 100_000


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
            if not isinstance(place.key, slice) and (after := state_in(new)):
                before = state_in(old)
                if by_build or _kinds(before or []) == _kinds(after):
                    self._counts[place.identity()] += 2 if by_build and before else 1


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
        self._given: dict[Any, tuple[Structure, list[Tensor]]] = {}

    def begin(self, stand_ins: list[Tensor]) -> None:
        values = unflatten(self.structure, iter(stand_ins))
        for place, value in zip(self._snapshot.carried, values, strict=True):
            place.put(value)
            self._given[place.identity()] = _parts(value)

    def finish(self) -> list[Any]:
        values, changes = [], self._snapshot.changes()
        # Results would not go on sharing memory, with each other or with a parameter.
        new_tensors = {id(each): each for _, _, new in changes for each in state_in(new) or ()}
        are_apart = _C._graph_are_apart(list(new_tensors.values()))
        for place, old, new in changes:
            identity, tensors = place.identity(), state_in(new)
            is_constant = new is None or new is ABSENT or type(new) in (bool, int, float, str)
            if tensors is not None and self._is_given(identity, new):
                place.put(old)
            elif is_constant or (are_apart and identity in self._varying and tensors is not None):
                place.put(old)
                self.places.append(place)
                values.append(new)
            else:
                self.is_spent = True
                if tensors and any(tensor.requires_grad for tensor in tensors):
                    place.put(unflatten(_parts(new)[0], map(Tensor.detach, tensors)))
        if not are_apart:
            self._varying.ban(place for place, _, _ in changes)
        self._varying.note(changes, by_build=True)
        self._given.clear()
        return values

    def _is_given(self, identity: Any, value: Any) -> bool:
        if identity not in self._given:
            return False
        (structure, tensors), (other, others) = self._given[identity], _parts(value)
        return structure == other and all(a is b for a, b in zip(tensors, others, strict=True))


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
