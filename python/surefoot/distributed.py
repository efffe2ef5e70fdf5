"""Jobs of several processes, as in a build of PyTorch that has no support for them.

Scripts import its names even when they run alone, so the common ones exist, and raise when called.
"""

import enum
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, NoReturn

from surefoot import errors

group = SimpleNamespace(WORLD=None)


class ReduceOp(enum.Enum):
    """The ways in which a collective would combine values."""

    SUM, AVG, PRODUCT, MIN, MAX, BAND, BOR, BXOR = range(8)


class ProcessGroup:
    """A group of processes, for annotations. Making one raises."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise _refusal("ProcessGroup")


def _refusal(name: str) -> Exception:
    return errors.NotImplementedError(
        f"distributed.{name}: Surefoot lacks process groups; check distributed.is_available() "
        "or is_initialized() first"
    )


def _needs_group(name: str) -> Callable[..., NoReturn]:
    def refuse(*args: Any, **kwargs: Any) -> NoReturn:
        raise _refusal(name)

    refuse.__name__ = refuse.__qualname__ = name
    refuse.__doc__ = "Raises, as there are no process groups."
    return refuse


all_gather = _needs_group("all_gather")
all_gather_object = _needs_group("all_gather_object")
all_reduce = _needs_group("all_reduce")
barrier = _needs_group("barrier")
broadcast = _needs_group("broadcast")
broadcast_object_list = _needs_group("broadcast_object_list")
destroy_process_group = _needs_group("destroy_process_group")
get_backend = _needs_group("get_backend")
get_rank = _needs_group("get_rank")
get_world_size = _needs_group("get_world_size")
init_process_group = _needs_group("init_process_group")
new_group = _needs_group("new_group")
reduce = _needs_group("reduce")


def is_available() -> bool:
    """Whether process groups can be made."""
    return False


def is_initialized() -> bool:
    """Whether this process is in a group."""
    return False


def is_gloo_available() -> bool:
    """Whether groups can communicate through Gloo."""
    return False


def is_mpi_available() -> bool:
    """Whether groups can communicate through MPI."""
    return False


def is_nccl_available() -> bool:
    """Whether groups can communicate through NCCL."""
    return False
