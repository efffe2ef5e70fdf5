"""This process's place in a job, under OneFlow's names. Asking for it communicates nothing."""

import sys
from typing import TYPE_CHECKING

from surefoot import _launch

if TYPE_CHECKING:
    from surefoot._global._placement import placement

__all__ = [
    "all_device_placement",
    "get_local_rank",
    "get_node_size",
    "get_rank",
    "get_world_size",
    "is_multi_client",
]


def _place() -> tuple[int, int, int, int]:
    """The rank and the number of ranks, in the job and on this machine."""
    if (place := _launch.place()) is not None:
        return place.rank, place.size, place.local_rank, place.local_size
    distributed = sys.modules.get("surefoot.distributed")
    if distributed is not None and distributed.is_initialized():
        rank, size = distributed.get_rank(), distributed.get_world_size()
        return rank, size, rank, size
    return 0, 1, 0, 1


def get_rank() -> int:
    """The number of this process in the job."""
    return _place()[0]


def get_world_size() -> int:
    """The number of processes."""
    return _place()[1]


def get_local_rank() -> int:
    """The number of this process on its machine."""
    return _place()[2]


def get_node_size() -> int:
    """The number of machines, if each has as many processes as this one."""
    _, size, _, here = _place()
    return -(-size // here)


def is_multi_client() -> bool:
    """Whether each process runs the script itself, which is so."""
    return True


def all_device_placement(device_type: str) -> "placement":
    """The same as `placement.all`."""
    from surefoot._global._placement import placement

    return placement.all(device_type)
