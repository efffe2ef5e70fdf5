"""The default random number generator."""

from surefoot import _checks
from surefoot._C import Generator, default_generator
from surefoot._tensor import Tensor

__all__ = ["get_rng_state", "initial_seed", "manual_seed", "seed", "set_rng_state"]


def manual_seed(seed: int) -> Generator:
    """Restart the default generator from `seed`, and return it."""
    return default_generator.manual_seed(seed)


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
