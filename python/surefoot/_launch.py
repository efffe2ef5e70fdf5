"""What a launcher has told this process of its place in a job. Nothing here starts MPI."""

import os
import stat
from typing import NamedTuple

from surefoot import _C

# Where each launcher puts the fields of a `Place`. MPI's come first, as they may run under Slurm.
_VARIABLES = {
    "open mpi": [
        f"OMPI_COMM_WORLD_{name}" for name in ("RANK", "SIZE", "LOCAL_RANK", "LOCAL_SIZE")
    ],
    "hydra": ["PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"],
    "slurm": ["SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", "SLURM_STEP_TASKS_PER_NODE"],
}
_PYTORCH_VARIABLES = "RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE"


class Place(NamedTuple):
    """A process's number and the count of them, in the job and on its host."""

    rank: int
    size: int
    local_rank: int
    local_size: int


def launcher() -> str | None:
    """The kind of launcher that has started this process, or one of its ancestors."""
    for name, variables in _VARIABLES.items():
        if all(map(os.environ.__contains__, variables)):
            # A lone task of Slurm's is no job: it often runs a launcher or a shell.
            return None if name == "slurm" and os.environ[variables[1]] == "1" else name
    return None


def place() -> Place | None:
    """This process's place, if a launcher has given it one."""
    if (name := launcher()) is None:
        return None
    values = [os.environ[variable] for variable in _VARIABLES[name]]
    try:
        if name == "slurm":
            values[3] = _tasks_on_node(values[3], int(os.environ.get("SLURM_NODEID", "0")))
        return Place(*map(int, values))
    except ValueError:
        return None


def _tasks_on_node(counts: str, node: int) -> str:
    """Reads a list such as "4(x2),3"."""
    for part in counts.split(","):
        count, _, repeats = part.rstrip(")").partition("(x")
        node -= int(repeats or 1)
        if node < 0:
            break
    return count


def can_reach_launcher() -> bool:
    """False in a program that a rank has started, which has its variables but not its socket."""
    try:
        return "PMI_FD" not in os.environ or stat.S_ISSOCK(
            os.fstat(int(os.environ["PMI_FD"])).st_mode
        )
    except (OSError, ValueError):
        return False


def usable_cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def share_cores(ranks: int) -> None:
    """Take one share of the host's cores, unless the count of threads has been chosen."""
    if "SUREFOOT_NUM_THREADS" in os.environ or "OMP_NUM_THREADS" in os.environ:
        return
    threads = cores = _C.functions.get_num_threads()
    if hasattr(os, "sched_getaffinity"):
        try:  # a rank that its launcher has bound to some cores has its share already
            shared = os.sched_getaffinity(os.getppid())
            cores = threads if shared == os.sched_getaffinity(0) else len(shared)
        except OSError:
            pass
    _C.functions.set_num_threads(max(1, min(threads, cores // max(ranks, 1))))


def adopt() -> None:
    """Under a launcher: set PyTorch's variables, share the cores, and watch for failure."""
    if (found := place()) is None or not can_reach_launcher():
        return
    for name, value in zip(_PYTORCH_VARIABLES, found, strict=True):
        if launcher() != "slurm" or name not in os.environ:
            os.environ[name] = str(value)
    os.environ.setdefault("MASTER_ADDR", "127.0.0.1")
    os.environ.setdefault("MASTER_PORT", "29500")
    share_cores(found.local_size)
    if found.size > 1:
        from surefoot.distributed import _failure

        _failure.watch(found.rank)
