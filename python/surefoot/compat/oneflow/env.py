"""`oneflow.env`: this process's place in a job, of which it is always the only one."""

import os

from surefoot import errors

__all__ = ["get_local_rank", "get_node_size", "get_rank", "get_world_size", "is_multi_client"]


def _alone(call: str, answer: int) -> int:
    if (size := os.environ.get("WORLD_SIZE", "1")) != "1":
        raise errors.NotImplementedError(
            f"{call}: WORLD_SIZE must be 1, as Surefoot lacks process groups, got {size!r}"
        )
    return answer


def get_rank() -> int:
    """The number of this process in the job."""
    return _alone("get_rank", 0)


def get_local_rank() -> int:
    """The number of this process on its machine."""
    return _alone("get_local_rank", 0)


def get_world_size() -> int:
    """The number of processes."""
    return _alone("get_world_size", 1)


def get_node_size() -> int:
    """The number of machines."""
    return _alone("get_node_size", 1)


def is_multi_client() -> bool:
    """Whether each process runs the script itself, which is so."""
    return True
