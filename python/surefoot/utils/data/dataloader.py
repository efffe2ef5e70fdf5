"""The loader that draws batches from a data set."""

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import surefoot as sf
from surefoot import Generator, _checks, errors
from surefoot.utils.data import _arguments
from surefoot.utils.data._fetching import Source
from surefoot.utils.data._utils.collate import default_collate, default_convert
from surefoot.utils.data._worker_info import get_worker_info
from surefoot.utils.data.dataset import Dataset, IterableDataset
from surefoot.utils.data.sampler import BatchSampler, RandomSampler, Sampler, SequentialSampler

if TYPE_CHECKING:
    from surefoot.utils.data._pool import WorkerPass

__all__ = ["DataLoader", "default_collate", "default_convert", "get_worker_info"]

_T_co = TypeVar("_T_co", covariant=True)
# The samplers were built from these, so changing one afterwards would have no effect.
_FIXED = frozenset({"dataset", "batch_size", "sampler", "batch_sampler", "drop_last"})
_MOST_WORKERS = 1024
_MOST_PREFETCHED = 65536


class DataLoader(Generic[_T_co]):
    """Iterates over `dataset` in batches; a `batch_size` of None gives single samples.

    With `num_workers` (at most 1,024), that many processes each load `prefetch_factor` batches
    ahead. Each seeds Surefoot, `random` and NumPy from `generator` and its own number, then calls
    `worker_init_fn`. A worker's exception is raised here; its death, or `timeout` seconds without
    a batch, raises a `RuntimeError`. Workers end with the pass or, if `persistent_workers`, with
    the loader. `pin_memory` and `pin_memory_device` are speed hints, and do nothing: every copy to
    a GPU passes through pinned memory.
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
        self.num_workers = num_workers
        self.timeout = timeout
        self.prefetch_factor = prefetch_factor
        self.multiprocessing_context = multiprocessing_context
        self.persistent_workers = _checks.flag(
            "DataLoader", "persistent_workers", persistent_workers
        )
        if not self.num_workers:
            _refuse(
                "num_workers=0",
                timeout=self.timeout != 0,
                multiprocessing_context=multiprocessing_context is not None,
                prefetch_factor=prefetch_factor is not None,
                persistent_workers=self.persistent_workers,
            )
        elif prefetch_factor is None:
            self.prefetch_factor = 2
        for name, function in ("collate_fn", collate_fn), ("worker_init_fn", worker_init_fn):
            if function is not None and not callable(function):
                raise _checks.wrong_type("DataLoader", name, "callable", function)
        for name, keys in ("sampler", sampler), ("batch_sampler", batch_sampler):
            if keys is not None:
                _arguments.iterable("DataLoader", name, keys)
        shuffle = _checks.flag("DataLoader", "shuffle", shuffle)
        drop_last = _checks.flag("DataLoader", "drop_last", drop_last)
        if generator is not None:
            _checks.instance("DataLoader", "generator", generator, Generator)
        if batch_size is None:
            _refuse("batch_size=None", drop_last=drop_last)
        else:
            batch_size = _checks.integer("DataLoader", "batch_size", batch_size, 1)

        ordering = {"shuffle": shuffle, "sampler": sampler is not None}
        if isinstance(dataset, IterableDataset):
            _refuse("an IterableDataset", **ordering, batch_sampler=batch_sampler is not None)
        else:
            if batch_sampler is not None:
                _refuse(
                    "batch_sampler", **ordering, batch_size=batch_size != 1, drop_last=drop_last
                )
                batch_size = None
            # Given batches are all that index the data set, which then needs no length.
            is_unsized = hasattr(dataset, "__getitem__") and not _arguments.has_length(dataset)
            if batch_sampler is None or not is_unsized:
                sampler = _choose_sampler(dataset, sampler, shuffle, generator)
                if batch_size is not None:
                    batch_sampler = BatchSampler(sampler, batch_size, drop_last)

        batched = batch_size is not None or batch_sampler is not None
        self.dataset = dataset
        self.batch_size = batch_size
        self.sampler: Any = sampler
        self.batch_sampler: Any = batch_sampler
        self.drop_last = drop_last
        self.collate_fn = collate_fn or (default_collate if batched else default_convert)
        self.generator = generator
        self.pin_memory = _checks.flag("DataLoader", "pin_memory", pin_memory)
        self.pin_memory_device = pin_memory_device
        self.worker_init_fn = worker_init_fn
        self.in_order = _checks.flag("DataLoader", "in_order", in_order)
        self._iterator: WorkerPass | None = None  # the pass of the persistent workers
        self._built = True

    def __setattr__(self, name: str, value: object) -> None:
        if name in _FIXED and "_built" in self.__dict__:
            raise errors.ValueError(f"DataLoader: {name} cannot be changed; make a new loader")
        super().__setattr__(name, _checked_setting(name, value))

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_iterator": None}

    def __iter__(self) -> Iterator[Any]:
        # Drawn even where it is not needed, so that the order does not depend on the workers.
        seed = int(sf.randint(0, 2**62, (), generator=self.generator, device="cpu"))
        source, keys = self._plan()
        if not self.num_workers:
            return _Pass(source, keys)
        if self._iterator is not None and self._iterator.can_restart:
            self._iterator.restart()
            return self._iterator

        from surefoot.utils.data import _pool, _worker  # they import NumPy and multiprocessing

        batches = _pool.WorkerPass(
            _worker.Job(
                source, self.worker_init_fn, self.num_workers, seed, self.prefetch_factor or 2
            ),
            keys,
            self.multiprocessing_context,
            timeout=self.timeout,
            in_order=self.in_order,
            persistent=self.persistent_workers,
        )
        self._iterator = batches if self.persistent_workers else None
        return batches

    def __len__(self) -> int:
        source, keys = self._plan()
        return source.count(keys)

    def _plan(self) -> tuple[Source, Any]:
        is_batched = self.batch_sampler is not None
        source = Source(self.dataset, self.collate_fn, is_batched, self.batch_size, self.drop_last)
        return source, self.batch_sampler if is_batched else self.sampler


class _Pass(Iterator[Any]):
    """A pass in this process. Not a generator: after a sample has raised, `next` can go on."""

    def __init__(self, source: Source, keys: Any) -> None:
        self._source, self._keys = source, keys
        self._batches = source.stream() if source.is_stream else map(source.load, keys)

    def __next__(self) -> Any:
        return next(self._batches)

    def __len__(self) -> int:
        return self._source.count(self._keys)


def _checked_setting(name: str, value: Any) -> Any:
    """Check what may also be set between passes."""
    if name == "timeout":
        seconds = _checks.number("DataLoader", name, value)
        return value if isinstance(value, int) else seconds
    if name == "num_workers":
        return _count(name, value, 0, _MOST_WORKERS)
    if name == "prefetch_factor" and value is not None:
        return _count(name, value, 1, _MOST_PREFETCHED)
    if name == "multiprocessing_context" and value is not None:
        import multiprocessing

        if isinstance(value, str):
            _checks.choice("DataLoader", name, value, multiprocessing.get_all_start_methods())
            return multiprocessing.get_context(value)
        if not hasattr(value, "Process"):
            raise _checks.wrong_type("DataLoader", name, "a start method or a context", value)
    return value


def _count(name: str, value: Any, low: int, high: int) -> int:
    count = _checks.integer("DataLoader", name, value, low)
    if count > high:
        raise errors.ValueError(f"DataLoader: {name} must be at most {high}, got {count}")
    return count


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
    _arguments.sized("DataLoader", "dataset", dataset)
    return RandomSampler(dataset, generator=generator) if shuffle else SequentialSampler(dataset)
