"""Making one batch, in the main process or in a worker."""

import numbers
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import surefoot as sf
from surefoot import Tensor
from surefoot.utils.data import _arguments
from surefoot.utils.data._utils.collate import (
    collate_tensor_fn,
    default_collate,
    default_collate_fn_map,
)
from surefoot.utils.data.dataset import IterableDataset, Subset, TensorDataset, _fetch
from surefoot.utils.data.sampler import _batch_count, _in_batches


@dataclass(frozen=True)
class Source:
    """A data set, and how its samples become batches."""

    dataset: Any
    collate_fn: Callable[[Any], Any]
    is_batched: bool
    batch_size: int | None
    drop_last: bool

    @property
    def is_stream(self) -> bool:
        return isinstance(self.dataset, IterableDataset)

    def count(self, keys: Any) -> int:
        """The number of batches in a pass over `keys`, which a stream does not have."""
        if self.is_stream:
            return _batch_count(self.dataset, self.batch_size or 1, self.drop_last)
        return len(keys)

    def stream(self) -> Iterator[Any]:
        """One pass over an `IterableDataset`."""
        if self.batch_size is None:
            return map(self.collate_fn, self.dataset)
        return map(self.collate_fn, _in_batches(self.dataset, self.batch_size, self.drop_last))

    def load(self, keys: Any) -> Any:
        """The batch at `keys`, or the sample at one key."""
        dataset = self.dataset
        if not self.is_batched:
            return self.collate_fn(dataset[keys])
        _arguments.iterable("DataLoader", "each batch of batch_sampler", keys)
        while type(dataset) is Subset:
            indices = dataset.indices
            dataset, keys = dataset.dataset, [indices[key] for key in keys]
        if (
            type(dataset) is TensorDataset
            and self.collate_fn is default_collate
            and default_collate_fn_map.get(Tensor) is collate_tensor_fn
        ):
            keys = list(keys)
            if rows := _row_numbers(keys):
                index = sf.tensor(rows, device="cpu")
                return [tensor[index].contiguous() for tensor in dataset.tensors]
        return self.collate_fn(_fetch(dataset, keys))


def _row_numbers(keys: list[Any]) -> list[int] | None:
    """The keys as ints, if each names one row."""
    kinds = set(map(type, keys))
    if kinds == {int}:
        return keys
    if kinds == {Tensor}:
        if any(key.ndim for key in keys):
            return None
        keys = [key.item() for key in keys]
        kinds = set(map(type, keys))
    if all(kind is not bool and issubclass(kind, numbers.Integral) for kind in kinds):
        return list(map(int, keys))
    return None
