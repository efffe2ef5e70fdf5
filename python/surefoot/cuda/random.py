"""Seeding. GPUs draw from the default generator, as the CPU does.

Without a GPU, seeding and restoring do nothing, so that a run that began on one can resume.
"""

import math
from collections.abc import Iterable
from typing import Any

from surefoot import _checks, random
from surefoot._tensor import Tensor
from surefoot.cuda._devices import device_count, index_of, is_available

__all__ = [
    "get_rng_state",
    "get_rng_state_all",
    "initial_seed",
    "manual_seed",
    "manual_seed_all",
    "seed",
    "seed_all",
    "set_rng_state",
    "set_rng_state_all",
]


def _restart(call: str, seed: int) -> None:
    _checks.number(call, "seed", seed, -math.inf)
    if is_available():
        with _checks.speaking_as(call):
            random.manual_seed(seed)


def manual_seed(seed: int) -> None:
    """`surefoot.manual_seed`, if there is a GPU."""
    _restart("cuda.manual_seed", seed)


def manual_seed_all(seed: int) -> None:
    """`surefoot.manual_seed`, if there is a GPU."""
    _restart("cuda.manual_seed_all", seed)


def seed() -> None:
    """`surefoot.seed`, if there is a GPU."""
    if is_available():
        random.seed()


def seed_all() -> None:
    """`surefoot.seed`, if there is a GPU."""
    seed()


def initial_seed() -> int:
    """The seed that the GPUs' random numbers started from."""
    index_of("cuda.initial_seed", None)
    return random.initial_seed()


def get_rng_state(device: Any = "cuda") -> Tensor:
    """The state of the generator that a GPU draws from."""
    index_of("cuda.get_rng_state", device)
    return random.get_rng_state()


def get_rng_state_all() -> list[Tensor]:
    """`get_rng_state` of each GPU."""
    return [get_rng_state(index) for index in range(device_count())]


def set_rng_state(new_state: Tensor, device: Any = "cuda") -> None:
    """Restore the generator that a GPU draws from, if there is a GPU."""
    if is_available():
        index_of("cuda.set_rng_state", device)
        with _checks.speaking_as("cuda.set_rng_state"):
            random.set_rng_state(new_state)


def set_rng_state_all(new_states: Iterable[Tensor]) -> None:
    """Restore what `get_rng_state_all` gave."""
    if not isinstance(new_states, Iterable):
        raise _checks.wrong_type("cuda.set_rng_state_all", "new_states", "iterable", new_states)
    if is_available():
        with _checks.speaking_as("cuda.set_rng_state_all"):
            for state in new_states:
                set_rng_state(state)
