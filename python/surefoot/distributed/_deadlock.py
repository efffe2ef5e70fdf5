"""Finding ranks that wait for each other in a ring, such as two that both call `recv`.

A rank that has waited a second sends a probe to those it waits for, and ranks that can do nothing
but wait pass it on. One that comes home goes round again, to see that no rank has moved meanwhile.
"""

from typing import Any, NamedTuple

from surefoot.distributed._wire import Wire

_MOST_TOLD = 6


class Standstill(NamedTuple):
    """A rank that only one of `awaited` can move. `steps` changes whenever it does move."""

    steps: int
    call: str
    awaited: list[int]


class Detector:
    """A path is a list of [rank, its steps, its call], each of which waits for the next."""

    def __init__(self, wire: Wire) -> None:
        self._wire = wire
        self._notes: list[tuple[str, list[Any]]] = []
        self._seen: dict[int, int] = {}  # the steps at which each rank last sent a probe
        wire.handlers["ring"] = lambda sender, lap, path: self._notes.append((lap, path))

    def has_news(self) -> bool:
        return bool(self._notes)

    def probe(self, state: Standstill) -> None:
        self._extend([], state)

    def _extend(self, path: list[Any], state: Standstill) -> None:
        path = [*path, [self._wire.rank, state.steps, state.call]]
        if self._seen.get(path[0][0]) != path[0][1]:
            self._seen[path[0][0]] = path[0][1]
            for rank in state.awaited:
                self._wire.note(rank, "ring", "seek", path)

    def verdict(self, state: Standstill | None) -> str | None:
        """Answer the probes that have come. If this rank is in a ring, return its description."""
        notes, self._notes = self._notes, []
        if state is None:
            return None
        for lap, path in notes:
            marks, mine = [entry[:2] for entry in path], [self._wire.rank, state.steps]
            if mine not in marks:
                if lap == "seek":
                    self._extend(path, state)
                continue
            place = marks.index(mine)
            if lap == "found":
                return _described(path[place:] + path[:place])
            if lap == "confirm" and place == 0:
                for rank, *_ in path:
                    self._wire.note(rank, "ring", "found", path)
            elif lap == "confirm" or place == 0:
                self._wire.note(path[(place + 1) % len(path)][0], "ring", "confirm", path)
        return None


def _described(path: list[Any]) -> str:
    following = [*path[1:], path[0]]
    waits = [
        f"rank {rank} is in {call} waiting for rank {after[0]}"
        for (rank, _, call), after in zip(path, following, strict=True)
    ]
    shown = waits if len(waits) <= _MOST_TOLD else [*waits[:_MOST_TOLD], "and so on"]
    return f"the ranks' calls, groups or tags differ, so none can go on: {'; '.join(shown)}"
