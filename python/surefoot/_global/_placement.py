"""`placement`: the ranks that hold a global tensor."""

import itertools
from collections.abc import Callable
from typing import Any

from surefoot import _checks, _types, env, errors

_MOST_AXES = 4


class Option:
    """A keyword argument that no op declares, and that makes a factory's result global."""

    @classmethod
    def __torch_function__(
        cls, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        from surefoot._global import _api

        return _api.dispatch(func, args, kwargs or {})


def _flattened(ranks: Any, depth: int = 0) -> tuple[tuple[int, ...], list[int]]:
    """The shape of nested ranks, and the ranks in order."""
    if not isinstance(ranks, (list, tuple, range)):
        return (), [_checks.integer("placement", "each of ranks", ranks, 0)]
    if depth == _MOST_AXES:
        raise errors.ValueError(f"placement: ranks must be nested at most {_MOST_AXES} deep")
    parts = [_flattened(item, depth + 1) for item in ranks]
    if len({shape for shape, _ in parts}) != 1:
        raise errors.ValueError(
            f"placement: ranks must be non-empty, with rows of one length, got {ranks}"
        )
    return (len(parts), *parts[0][0]), [rank for _, flat in parts for rank in flat]


class placement(Option):
    """Where a global tensor lies: a kind of device, and ranks. Nested ranks make a mesh."""

    __module__ = "surefoot"

    def __init__(self, type: str, ranks: Any) -> None:
        _checks.instance("placement", "type", type, str)
        self._type = _checks.choice("placement", "type", type, ("cpu", "cuda"))
        with _checks.speaking_as("placement"):
            ranks = ranks.tolist() if hasattr(ranks, "tolist") else ranks
        if not isinstance(ranks, (list, tuple, range)):
            raise _checks.wrong_type("placement", "ranks", "a list of ranks", ranks)
        if isinstance(ranks, range) and ranks[2**20 :]:
            raise errors.ValueError(f"placement: ranks must be at most 2**20 ranks, got {ranks}")
        self._mesh, flat = _flattened(ranks)
        self._ranks = tuple(flat)
        places = itertools.product(*map(range, self._mesh))
        #: Each rank's coordinates in the mesh.
        self._places = dict(zip(flat, places, strict=True))
        if len(self._places) < len(flat):
            raise errors.ValueError(f"placement: ranks must be distinct, got {ranks}")
        self._hash = hash((self._type, self._mesh, self._ranks))

    @staticmethod
    def all(type: str) -> "placement":
        """Every rank of the job, in one row."""
        return placement(type, range(env.get_world_size()))

    @property
    def type(self) -> str:
        """The kind of device: "cpu" or "cuda"."""
        return self._type

    @property
    def ranks(self) -> Any:
        """The ranks, as a NumPy array in the shape of the mesh."""
        import numpy as np

        return np.array(self._ranks, np.int64).reshape(self._mesh)

    def _on(self, type: str) -> "placement":
        return self if type == self._type else placement(type, self.ranks)

    def __eq__(self, other: object) -> bool:
        return self is other or (
            isinstance(other, placement)
            and (self._type, self._mesh, self._ranks) == (other._type, other._mesh, other._ranks)
        )

    def __hash__(self) -> int:
        return self._hash

    def __reduce__(self) -> tuple[Any, ...]:
        return placement, (self._type, self.ranks.tolist())

    def __repr__(self) -> str:
        name = f"{_types.shown_package}.placement"
        return f'{name}(type="{self._type}", ranks={self.ranks.tolist()})'
