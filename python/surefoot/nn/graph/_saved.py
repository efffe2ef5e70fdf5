"""A graph that has come from a file."""

from collections.abc import Mapping
from typing import Any

from surefoot import _C, _checks, errors
from surefoot._tensor import Tensor
from surefoot.nn.graph import _listing
from surefoot.nn.graph._structure import flatten, in_plain_form, unflatten


class SavedGraph:
    """What `Graph.load` returns. Call it with arguments like those that the graph was saved for."""

    _core: object
    _examples: list[Tensor]
    # The arguments in plain form, and the structure of the results.
    _arguments: Any
    _results: Any

    def __init__(self) -> None:
        raise errors.TypeError("SavedGraph: use Graph.load to make one")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Run the graph. A call that raises has changed nothing."""
        tensors: list[Tensor] = []
        structure = flatten(_in_order((args, kwargs), self._arguments), tensors, "the arguments")
        given = in_plain_form("SavedGraph", structure)
        if given != self._arguments:
            raise errors.TypeError(
                f"SavedGraph: the arguments must be {_shown(self._arguments)}, got {_shown(given)}"
            )
        with _checks.speaking_as("SavedGraph"):
            results = _C._graph_run(self._core, tensors)
        _C._graph_raise_late_interrupt()
        return unflatten(self._results, iter(results))

    def to_dot(self) -> str:
        """Return a picture of its kernels, as source for Graphviz's `dot`."""
        return _listing.dot("SavedGraph", self._core)

    def __repr__(self) -> str:
        return "\n".join(["SavedGraph(", *_listing.lines(self._core, self._examples), ")"])


def _in_order(value: Any, form: Any) -> Any:
    """Give each dict the order of keys that it has in `form`, if it has the same ones."""
    match form:
        case ["dict", keys, forms] if isinstance(value, Mapping) and set(value) == set(keys):
            return {key: _in_order(value[key], each) for key, each in zip(keys, forms, strict=True)}
        case ["tuple" | "list", forms] if type(value) in (tuple, list) and len(value) == len(forms):
            return type(value)(map(_in_order, value, forms))
    return value


def _shown(arguments: Any) -> str:
    def shown(form: Any) -> str:
        if form is None:
            return "Tensor"
        if form[0] == "dict":
            return f"{{{', '.join(f'{k!r}: {shown(v)}' for k, v in zip(*form[1:], strict=True))}}}"
        if form[0] in ("tuple", "list"):
            return f"[{', '.join(map(shown, form[1]))}]"
        return str(form[1]) if form[0] == "float" else repr(form[1])

    (_, args), (_, names, values) = arguments[1]
    named = (f"{name}={shown(value)}" for name, value in zip(names, values, strict=True))
    return f"({', '.join([*map(shown, args), *named])})"
