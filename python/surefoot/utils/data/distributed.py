"""Dealing a data set among the processes of a job."""

import itertools
from collections.abc import Iterator
from typing import Any, TypeVar

import surefoot as sf
from surefoot import _checks, _launch, errors
from surefoot.utils.data import _arguments
from surefoot.utils.data.sampler import Sampler

__all__ = ["DistributedSampler"]

_T_co = TypeVar("_T_co", covariant=True)


def _place(call: str) -> tuple[int, int]:
    """This process's rank, and the number of ranks."""
    if sf.distributed.is_initialized():
        return sf.distributed.get_rank(), sf.distributed.get_world_size()
    if (place := _launch.place()) is not None:
        return place.rank, place.size
    raise errors.ValueError(
        f"{call}: num_replicas and rank must be given, as the default process group has not been "
        "initialized; call init_process_group first"
    )


class DistributedSampler(Sampler[_T_co]):
    """Yields the share of `rank` among `num_replicas` equal shares of the indices of `dataset`.

    To make them equal, the first indices are repeated, or with `drop_last` the last are dropped.
    Both numbers default to those of the job. Every rank must have the same `seed`, and
    call `set_epoch` before each pass.
    """

    def __init__(
        self,
        dataset: Any,
        num_replicas: int | None = None,
        rank: int | None = None,
        shuffle: bool = True,
        seed: int = 0,
        drop_last: bool = False,
    ) -> None:
        call = "DistributedSampler"
        if num_replicas is None or rank is None:
            own, size = _place(call)
            num_replicas = size if num_replicas is None else num_replicas
            rank = own if rank is None else rank
        if not _arguments.has_length(dataset):
            raise _checks.wrong_type(call, "dataset", "a data set with a length", dataset)
        self.dataset = dataset
        self.num_replicas = _checks.integer(call, "num_replicas", num_replicas, 1)
        self.rank = _checks.integer(call, "rank", rank)
        if not 0 <= self.rank < self.num_replicas:
            raise errors.ValueError(f"{call}: rank must be in [0, {num_replicas}), got {rank}")
        self.shuffle = _checks.flag(call, "shuffle", shuffle)
        self.seed = _checks.integer(call, "seed", seed)
        self.drop_last = _checks.flag(call, "drop_last", drop_last)
        self.epoch = 0
        full, rest = divmod(len(dataset), self.num_replicas)
        self.num_samples = full + (rest > 0 and not self.drop_last)
        self.total_size = self.num_samples * self.num_replicas

    def set_epoch(self, epoch: int) -> None:
        """Choose the order of the next passes."""
        self.epoch = _checks.integer("set_epoch", "epoch", epoch)

    def __iter__(self) -> Iterator[_T_co]:
        size = len(self.dataset)
        order: Any = range(size)
        if self.shuffle:
            generator = sf.Generator().manual_seed(self.seed + self.epoch)
            order = sf.randperm(size, generator=generator, device="cpu").tolist()
        places = itertools.count(self.rank, self.num_replicas)
        return (order[place % size] for place in itertools.islice(places, self.num_samples))

    def __len__(self) -> int:
        return self.num_samples
