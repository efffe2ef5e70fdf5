"""The loader that draws batches from a data set."""

import numbers
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic, TypeVar

import surefoot as sf
from surefoot import Generator, _checks, errors
from surefoot.utils.data.collate import default_collate, default_convert
from surefoot.utils.data.dataset import Dataset, IterableDataset, Subset, TensorDataset, _fetch
from surefoot.utils.data.sampler import (
    BatchSampler,
    RandomSampler,
    Sampler,
    SequentialSampler,
    _batch_count,
    _in_batches,
)

__all__ = ["DataLoader", "default_collate", "default_convert", "get_worker_info"]

_T_co = TypeVar("_T_co", covariant=True)
# The samplers were built from these, so changing one afterwards would have no effect.
_FIXED = frozenset({"dataset", "batch_size", "sampler", "batch_sampler", "drop_last"})


def get_worker_info() -> None:
    """Return None, which says that loading runs in the main process."""


class DataLoader(Generic[_T_co]):
    """Iterates over `dataset` in batches; a `batch_size` of None gives single samples.

    Loading runs in this process, so `num_workers` must be 0. Batches therefore always come
    `in_order`, there is no worker for `worker_init_fn` to prepare, and `pin_memory` and
    `pin_memory_device` are speed hints that ordinary memory already serves.
    """

    def __init__(
        self,
        dataset: Dataset[_T_co],
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Sampler[Any] | Iterable[Any] | None = None,
        batch_sampler: Sampler[Any] | Iterable[Any] | None = None,
        num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], None] | None = None,
        multiprocessing_context: Any = None,
        generator: Generator | None = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        pin_memory_device: str = "",
        in_order: bool = True,
    ) -> None:
        if _checks.integer("DataLoader", "num_workers", num_workers, 0):
            raise errors.NotImplementedError(
                "DataLoader: num_workers must be 0, as Surefoot has no worker processes yet, "
                f"got {num_workers}"
            )
        _refuse(
            "num_workers=0",
            timeout=timeout != 0,
            multiprocessing_context=multiprocessing_context is not None,
            prefetch_factor=prefetch_factor is not None,
            persistent_workers=persistent_workers,
        )
        if collate_fn is not None and not callable(collate_fn):
            raise _checks.wrong_type("DataLoader", "collate_fn", "callable", collate_fn)
        if generator is not None:
            _checks.instance("DataLoader", "generator", generator, Generator)
        if batch_size is None:
            _refuse("batch_size=None", drop_last=drop_last)
        else:
            batch_size = _checks.integer("DataLoader", "batch_size", batch_size, 1)

        ordering = {"shuffle": bool(shuffle), "sampler": sampler is not None}
        if isinstance(dataset, IterableDataset):
            _refuse("an IterableDataset", **ordering, batch_sampler=batch_sampler is not None)
        else:
            if batch_sampler is not None:
                _refuse(
                    "batch_sampler", **ordering, batch_size=batch_size != 1, drop_last=drop_last
                )
                batch_size = None
            sampler = _choose_sampler(dataset, sampler, bool(shuffle), generator)
            if batch_size is not None:
                batch_sampler = BatchSampler(sampler, batch_size, bool(drop_last))

        batched = batch_size is not None or batch_sampler is not None
        self.dataset = dataset
        self.batch_size = batch_size
        self.sampler: Any = sampler
        self.batch_sampler: Any = batch_sampler
        self.drop_last = drop_last
        self.collate_fn = collate_fn or (default_collate if batched else default_convert)
        self.generator = generator
        self.num_workers = num_workers
        self.pin_memory = pin_memory
        self.pin_memory_device = pin_memory_device
        self.timeout = timeout
        self.worker_init_fn = worker_init_fn
        self.multiprocessing_context = multiprocessing_context
        self.prefetch_factor = prefetch_factor
        self.persistent_workers = persistent_workers
        self.in_order = in_order
        self._built = True

    def __setattr__(self, name: str, value: object) -> None:
        if name in _FIXED and "_built" in self.__dict__:
            raise errors.ValueError(f"DataLoader: {name} cannot be changed; make a new loader")
        super().__setattr__(name, value)

    def __iter__(self) -> Iterator[Any]:
        # Not a generator: after a sample has raised, `next` goes on with the following batch.
        if self.batch_sampler is not None:
            return _Pass(self, map(self._load_batch, self.batch_sampler))
        items: Iterable[Any]
        if not isinstance(self.dataset, IterableDataset):
            items = map(self.dataset.__getitem__, self.sampler)
        elif self.batch_size is None:
            items = self.dataset
        else:
            items = _in_batches(self.dataset, self.batch_size, self.drop_last)
        return _Pass(self, map(self.collate_fn, items))

    def __len__(self) -> int:
        if isinstance(self.dataset, IterableDataset):
            return _batch_count(self.dataset, self.batch_size or 1, self.drop_last)
        return len(self.sampler if self.batch_sampler is None else self.batch_sampler)

    def _load_batch(self, keys: Any) -> Any:
        dataset: Any = self.dataset
        while type(dataset) is Subset:
            dataset, keys = dataset.dataset, [dataset.indices[key] for key in keys]
        if self.collate_fn is default_collate and type(dataset) is TensorDataset:
            keys = list(keys)
            if keys and all(map(_is_row_number, set(map(type, keys)))):
                rows = sf.tensor(list(map(int, keys)))
                return [tensor[rows] for tensor in dataset.tensors]
        return self.collate_fn(_fetch(dataset, keys))


class _Pass(Iterator[Any]):
    """One pass over a loader."""

    def __init__(self, loader: DataLoader[Any], batches: Iterator[Any]) -> None:
        self._loader = loader
        self._batches = batches

    def __next__(self) -> Any:
        return next(self._batches)

    def __len__(self) -> int:
        return len(self._loader)


def _is_row_number(kind: type) -> bool:
    return kind is not bool and issubclass(kind, numbers.Integral)


def _refuse(reason: str, **given: bool) -> None:
    for name, is_given in given.items():
        if is_given:
            raise errors.ValueError(f"DataLoader: {name} cannot be used with {reason}")


def _choose_sampler(dataset: Any, sampler: Any, shuffle: bool, generator: Generator | None) -> Any:
    if not hasattr(dataset, "__getitem__"):
        allowed = "indexable or an IterableDataset"
        raise _checks.wrong_type("DataLoader", "dataset", allowed, dataset)
    if sampler is not None:
        _refuse("sampler", shuffle=shuffle)
        return sampler
    return RandomSampler(dataset, generator=generator) if shuffle else SequentialSampler(dataset)
