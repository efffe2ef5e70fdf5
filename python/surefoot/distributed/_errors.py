"""The errors of communication, and how they name ranks."""

from collections.abc import Iterable

from surefoot import errors

INSTALL = "pip install 'surefoot[distributed]'"
LAUNCH = "use python -m surefoot.distributed.run --nproc-per-node N script.py"
_MOST_LISTED = 8


class DistError(errors.Error):
    """Ranks cannot communicate."""

    __module__ = "surefoot.distributed"


class DistBackendError(DistError):
    """A rank has ended or is too late, or MPI or NCCL has failed."""

    __module__ = "surefoot.distributed"


class DistNetworkError(DistError):
    """For PyTorch's handlers. A fault of the network comes as a `DistBackendError`."""

    __module__ = "surefoot.distributed"


class DistStoreError(DistError):
    """The ranks of a job have not found each other."""

    __module__ = "surefoot.distributed"


def named(ranks: Iterable[int]) -> str:
    """As in "rank 1" and "ranks 0, 2 and 3"."""
    words = [str(rank) for rank in sorted(ranks)]
    if len(words) > _MOST_LISTED:
        words[_MOST_LISTED - 1 :] = [f"{len(words) - _MOST_LISTED + 1} more"]
    return (
        f"rank {words[0]}" if len(words) == 1 else f"ranks {', '.join(words[:-1])} and {words[-1]}"
    )
