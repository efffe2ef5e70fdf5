"""How a global tensor is spread along one axis of its placement."""

from surefoot import _checks, _types
from surefoot._global._placement import Option as _Option

__all__ = ["broadcast", "partial_sum", "sbp", "split"]

# A split is known by its dimension, and the others by these numbers.
_BROADCAST, _PARTIAL = -1, -2


class sbp(_Option):
    """What `split` returns, and `broadcast` and `partial_sum` are. Calling one gives itself."""

    def __init__(self) -> None:
        self._code = _BROADCAST

    def __call__(self) -> "sbp":
        return self

    def __eq__(self, other: object) -> bool:
        return isinstance(other, sbp) and self._code == other._code

    def __hash__(self) -> int:
        return hash(self._code)

    def __repr__(self) -> str:
        names = {_BROADCAST: "broadcast", _PARTIAL: "partial_sum"}
        return f"{_types.shown_package}.sbp.{names.get(self._code, f'split(dim={self._code})')}"


def _of(code: int) -> sbp:
    made = sbp()
    made._code = code
    return made


def split(dim: int) -> sbp:
    """Each rank holds a stretch of dimension `dim`; the first ones get what does not divide."""
    return _of(_checks.integer("split", "dim", dim, 0))


#: Each rank holds the whole tensor.
broadcast = _of(_BROADCAST)
#: Each rank holds a tensor of the whole shape, and the value is their sum.
partial_sum = _of(_PARTIAL)
