"""The default random number generator."""

import contextlib
import math
from collections.abc import Collection, Iterator
from typing import Any

from surefoot import _C, _checks, _types, errors
from surefoot._C import Generator, default_generator
from surefoot._tensor import Tensor

__all__ = ["fork_rng", "get_rng_state", "initial_seed", "manual_seed", "seed", "set_rng_state"]


def manual_seed(seed: int) -> Generator:
    """Restart the default generator from `seed`, and return it."""
    is_finite_float = isinstance(seed, float) and math.isfinite(seed)  # as from `time.time()`
    return default_generator.manual_seed(int(seed) if is_finite_float else seed)


def seed() -> int:
    """Restart the default generator from a seed of the system's choosing, and return that seed."""
    return default_generator.seed()


def initial_seed() -> int:
    """The seed that the default generator started from."""
    return default_generator.initial_seed()


def get_rng_state() -> Tensor:
    """The default generator's place in its stream, as a uint8 tensor."""
    return default_generator.get_state()


def set_rng_state(new_state: Tensor) -> None:
    """Return the default generator to a place that `get_rng_state` reported."""
    with _checks.speaking_as("set_rng_state"):
        default_generator.set_state(new_state)


def fork_rng(
    devices: Collection[Any] | None = None, enabled: bool = True, *, device_type: str = "cuda"
) -> contextlib.AbstractContextManager[None]:
    """A context that returns the default generator to where it was, unless not `enabled`.

    Every one of `devices`, of `device_type`, draws from that generator.
    """
    _checks.instance("fork_rng", "device_type", device_type, str)
    _checks.choice("fork_rng", "device_type", device_type, ("cpu", "cuda", "meta"))
    if not isinstance(enabled, int):
        raise _checks.wrong_type("fork_rng", "enabled", "a bool", enabled)
    if not (devices is None or isinstance(devices, (list, tuple, range, set))):
        raise _checks.wrong_type("fork_rng", "devices", "a list or None", devices)
    if not enabled:
        return contextlib.nullcontext()
    for device in devices or ():
        kind = device_type if isinstance(device, int) else device
        present = ("cpu", "meta", *["cuda"] * bool(_C._cuda_device_count()))
        if not isinstance(kind, (str, _types.device)) or not str(kind).startswith(present):
            raise errors.ValueError(f"fork_rng: devices must all be available, got {device!r}")
    return _restoring()


@contextlib.contextmanager
def _restoring() -> Iterator[None]:
    state = get_rng_state()
    try:
        yield
    finally:
        set_rng_state(state)
