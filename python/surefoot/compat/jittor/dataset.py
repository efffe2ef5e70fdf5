"""Datasets that are their own loaders."""

import numbers
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from surefoot import _checks, errors
from surefoot.compat.jittor._mpi import mpi, share_of
from surefoot.compat.jittor._types import lacking
from surefoot.compat.jittor._var import Var, array
from surefoot.utils import data

if TYPE_CHECKING:
    from typing_extensions import Self

__all__ = ["DataLoader", "Dataset", "TensorDataset", "VarDataset"]
__getattr__ = lacking("jittor.dataset")
# Programs also write `from jittor.dataset.dataset import Dataset`.
dataset = sys.modules.setdefault(f"{__name__}.dataset", sys.modules[__name__])
__path__: list[str] = []


def _collate(batch: Sequence[Any]) -> Any:
    first = batch[0]
    if isinstance(first, str):
        return list(batch)
    if isinstance(first, Mapping):
        return {key: _collate([each[key] for each in batch]) for key in first}
    if isinstance(first, (list, tuple)):
        if len({len(each) for each in batch}) > 1:
            raise errors.ValueError("Dataset: the samples of a batch must have one length")
        return [_collate(column) for column in zip(*batch, strict=True)]
    if not isinstance(first, (Var, numbers.Real)) and not hasattr(first, "__array_interface__"):
        raise _checks.wrong_type("Dataset", "a sample", "made of arrays, numbers or strings", first)
    arrays = [np.asarray(each) for each in batch]
    if len(shapes := {each.shape for each in arrays}) > 1:
        raise errors.ValueError(
            f"Dataset: the samples of a batch must have one shape, got {shapes}"
        )
    return np.stack(arrays)


class Dataset:
    """Define `__getitem__`, and `set_attrs(total_len=...)`; iterating then gives batches of Vars.

    Several ranks divide each batch among them. `buffer_size` is a hint for Jittor's workers, and
    changes nothing.
    """

    # Defaults for a subclass that does not call `__init__`.
    total_len: int | None = None
    batch_size, num_workers, buffer_size, epoch_id = 16, 0, 512 << 20, 0
    shuffle = drop_last = keep_numpy_array = endless = False
    stop_grad = True
    sampler: Any = None
    _shared_rng: Any = None  # draws the same order on every rank

    def __init__(
        self,
        batch_size: int = 16,
        shuffle: bool = False,
        drop_last: bool = False,
        num_workers: int = 0,
        buffer_size: int = 512 << 20,
        stop_grad: bool = True,
        keep_numpy_array: bool = False,
        endless: bool = False,
    ) -> None:
        self.batch_size, self.shuffle, self.drop_last = batch_size, shuffle, drop_last
        self.num_workers, self.buffer_size, self.stop_grad = num_workers, buffer_size, stop_grad
        self.keep_numpy_array, self.endless = keep_numpy_array, endless

    def set_attrs(self, **kw: Any) -> "Self":
        """Set attributes that exist, such as `total_len` and those of `__init__`. Returns it."""
        for name, value in kw.items():
            if not hasattr(self, name):
                raise errors.TypeError(f"set_attrs: the dataset has no attribute {name!r}")
            if name in ("total_len", "batch_size", "num_workers"):
                _checks.integer("set_attrs", name, value, int(name == "batch_size"))
        for name, value in kw.items():
            setattr(self, name, value)
        return self

    def __getitem__(self, index: int) -> Any:
        raise errors.NotImplementedError(f"{type(self).__name__}: __getitem__ is not defined")

    def _count(self) -> int:
        if self.total_len is None and type(self).__len__ is Dataset.__len__:
            raise errors.ValueError(f"{type(self).__name__}: total_len must be set by set_attrs")
        return len(self) if self.total_len is None else self.total_len

    def __len__(self) -> int:
        """The number of batches."""
        size = _checks.integer(type(self).__name__, "batch_size", self.batch_size, 1)
        return (self._count() + (0 if self.drop_last else size - 1)) // size

    def collate_batch(self, batch: Sequence[Any]) -> Any:
        """Stack a list of samples into NumPy arrays."""
        return _collate(batch)

    def to_jittor(self, batch: Any) -> Any:
        """Turn the arrays of a batch into Vars, unless `keep_numpy_array`."""
        if isinstance(batch, np.ndarray) and not self.keep_numpy_array:
            return array(batch).stop_grad() if self.stop_grad else array(batch)
        if isinstance(batch, dict):
            return {key: self.to_jittor(value) for key, value in batch.items()}
        if isinstance(batch, (list, tuple)):
            return [self.to_jittor(each) for each in batch]
        return batch

    def _order(self) -> Any:
        if self.sampler is not None:
            return self.sampler
        count = self._count()
        if not (self.shuffle and count):
            return range(count)
        if not mpi.get_state():
            return data.RandomSampler(range(count))
        self._shared_rng = self._shared_rng or np.random.default_rng(1)
        return self._shared_rng.permutation(count).tolist()

    def _batches(self) -> Any:
        batches = data.BatchSampler(self._order(), self.batch_size, self.drop_last)
        if mpi.world_size() == 1:
            return batches
        if self.batch_size < mpi.world_size():
            raise errors.ValueError(
                f"Dataset: batch_size must be at least the number of ranks, {mpi.world_size()}, "
                f"got {self.batch_size}"
            )
        return [share_of(batch, len(batch) == self.batch_size) for batch in batches]

    def __iter__(self) -> Iterator[Any]:
        while True:
            with _checks.speaking_as(type(self).__name__):
                loader: Any = data.DataLoader(
                    _Samples(self),
                    batch_sampler=self._batches(),
                    num_workers=self.num_workers,
                    collate_fn=self.collate_batch,
                )
            is_empty = True
            for batch in loader:
                is_empty = False
                yield self.to_jittor(batch)
            if is_empty or not self.endless:
                return
            self.epoch_id += 1


class _Samples(data.Dataset[Any]):
    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset

    def __getitem__(self, index: Any) -> Any:
        return self._dataset[int(index)]


class VarDataset(Dataset):
    """The rows of Vars or arrays of one length."""

    def __init__(self, *args: Any) -> None:
        self._arrays = [np.asarray(each) for each in args]
        if len(lengths := {each.shape[:1] for each in self._arrays}) != 1 or () in lengths:
            raise errors.ValueError(f"VarDataset: args must have one length, got {lengths}")
        self.total_len = len(self._arrays[0])

    def __getitem__(self, index: int) -> Any:
        return [each[index] for each in self._arrays]


TensorDataset = VarDataset


def DataLoader(dataset: Dataset, **kargs: Any) -> Dataset:
    """`dataset.set_attrs(...)`."""
    return _checks.instance("DataLoader", "dataset", dataset, Dataset).set_attrs(**kargs)
