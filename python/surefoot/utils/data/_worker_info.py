"""What a data set can learn about the process that it is read in."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, eq=False)
class WorkerInfo:
    """A worker's place among `num_workers`, its random seed, and its copy of the data set."""

    id: int
    num_workers: int
    seed: int
    dataset: Any


current: WorkerInfo | None = None


def get_worker_info() -> WorkerInfo | None:
    """In a loader's worker, its `id`, `num_workers`, `seed` and `dataset`; elsewhere None."""
    return current
