"""Random numbers that are the same on all ranks of a placement, whatever their seeds."""

import contextlib
import inspect
from collections.abc import Iterator
from typing import Any

from surefoot import _C, _types
from surefoot._global import _transport
from surefoot._global._call import Arguments
from surefoot._global._placement import placement as Placement


def generator_of(call: Arguments) -> Any:
    """The generator that a call draws from, or None."""
    name, defaults = call.func.__name__.rstrip("_"), call._signature.defaults
    if "generator" in defaults:
        given = call.get("generator")
        return given if isinstance(given, _C.Generator) else _C.default_generator
    if inspect.isfunction(call.func):
        draws = name in ("dropout", "pca_lowrank", "svd_lowrank")
    elif "dropout" in name or name == "rrelu":
        draws = call.get("training") and call.get("p") != 0
    else:
        draws = name == "gumbel_softmax" or call.get("dropout_p")
    return _C.default_generator if draws else None


@contextlib.contextmanager
def undrawn(generator: Any) -> Iterator[None]:
    """Leave the generator where it is."""
    state = generator and generator.get_state()
    try:
        yield
    finally:
        if generator:
            generator.set_state(state)


@contextlib.contextmanager
def shared(generator: Any, placement: Placement) -> Iterator[None]:
    """Draw what the placement's first rank draws, and advance this rank's own stream as far."""
    if generator is None or _transport.rank() not in placement._places:
        yield
        return
    # A state is a seed and a counter.
    own = generator.get_state().view(_types.int64)
    first = _transport.from_first(own, placement._ranks)
    generator.set_state(first.view(_types.uint8))
    try:
        yield
    finally:
        own += generator.get_state().view(_types.int64) - first
        generator.set_state(own.view(_types.uint8))
