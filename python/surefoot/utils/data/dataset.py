"""Data sets, and ways to split and join them."""

import bisect
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Generic, TypeVar

import surefoot as sf
from surefoot import Generator, Tensor, _checks, errors
from surefoot.utils.data import _arguments

__all__ = [
    "ChainDataset",
    "ConcatDataset",
    "Dataset",
    "IterableDataset",
    "StackDataset",
    "Subset",
    "TensorDataset",
    "random_split",
]

_T_co = TypeVar("_T_co", covariant=True)


class Dataset(Generic[_T_co]):
    """Samples by key. Subclasses define `__getitem__`, and usually `__len__`.

    One that can fetch a batch faster may also define `__getitems__(keys)`, returning a list.
    """

    def __getitem__(self, index: Any) -> _T_co:
        raise errors.NotImplementedError(f"{type(self).__name__}: the data set has no __getitem__")

    def __add__(self, other: "Dataset[_T_co]") -> "Dataset[_T_co]":
        return ConcatDataset([self, other])


class IterableDataset(Dataset[_T_co], Iterable[_T_co]):
    """A stream of samples. Subclasses define `__iter__`."""

    def __add__(self, other: Dataset[_T_co]) -> Dataset[_T_co]:
        return ChainDataset([self, other])


class TensorDataset(Dataset[tuple[Tensor, ...]]):
    """Sample `i` is the tuple of row `i` of each tensor."""

    def __init__(self, *tensors: Tensor) -> None:
        shapes = [
            tuple(_checks.instance("TensorDataset", f"tensors[{place}]", tensor, Tensor).shape)
            for place, tensor in enumerate(tensors)
        ]
        if not all(shapes) or len({shape[0] for shape in shapes}) != 1:
            raise errors.ValueError(
                f"TensorDataset: tensors must share a first dimension, got shapes {shapes}"
            )
        self.tensors = tensors

    def __getitem__(self, index: Any) -> tuple[Tensor, ...]:
        return tuple([tensor[index] for tensor in self.tensors])

    def __len__(self) -> int:
        return len(self.tensors[0])


class StackDataset(Dataset[Any]):
    """Sample `i` is the tuple, or with keywords the dict, of sample `i` of each data set."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if bool(args) == bool(kwargs):
            raise errors.ValueError("StackDataset: give data sets either by position or by name")
        parts = args or tuple(kwargs.values())
        for part in parts:
            _arguments.indexable("StackDataset", "each data set", part)
            _arguments.sized("StackDataset", "each data set", part)
        lengths = list(map(len, parts))
        if len(set(lengths)) != 1:
            raise errors.ValueError(f"StackDataset: data sets must be equally long, got {lengths}")
        self.datasets: Any = args or kwargs
        self._length = lengths[0]

    def __getitem__(self, index: Any) -> Any:
        if isinstance(self.datasets, dict):
            return {name: dataset[index] for name, dataset in self.datasets.items()}
        return tuple([dataset[index] for dataset in self.datasets])

    def __len__(self) -> int:
        return self._length


class Subset(Dataset[_T_co]):
    """The samples of `dataset` at `indices`."""

    def __init__(self, dataset: Dataset[_T_co], indices: Sequence[int]) -> None:
        self.dataset: Dataset[_T_co] = _arguments.indexable("Subset", "dataset", dataset)
        self.indices: Sequence[int] = _arguments.sized("Subset", "indices", indices)

    def __getitem__(self, idx: Any) -> _T_co:
        key = [self.indices[i] for i in idx] if isinstance(idx, list) else self.indices[idx]
        return self.dataset[key]

    def __getitems__(self, indices: list[int]) -> Any:
        if type(self).__getitem__ is not Subset.__getitem__:
            return [self[index] for index in indices]
        return _fetch(self.dataset, [self.indices[index] for index in indices])

    def __len__(self) -> int:
        return len(self.indices)


class ConcatDataset(Dataset[_T_co]):
    """Several data sets, one after another."""

    def __init__(self, datasets: Iterable[Dataset[_T_co]]) -> None:
        self.datasets: list[Any] = []
        for dataset in _arguments.iterable("ConcatDataset", "datasets", datasets):
            if isinstance(dataset, IterableDataset):
                allowed = "indexable and have a length"
                raise _checks.wrong_type("ConcatDataset", "each data set", allowed, dataset)
            self.datasets.append(_arguments.sized("ConcatDataset", "each data set", dataset))
        if not self.datasets:
            raise errors.ValueError("ConcatDataset: datasets must not be empty")
        self.cumulative_sizes = list(itertools.accumulate(map(len, self.datasets)))

    def __getitem__(self, idx: int) -> _T_co:
        index = _checks.position("ConcatDataset", "index", idx, len(self))
        part = bisect.bisect_right(self.cumulative_sizes, index)
        start = self.cumulative_sizes[part - 1] if part else 0
        sample: _T_co = self.datasets[part][index - start]
        return sample

    def __len__(self) -> int:
        return self.cumulative_sizes[-1]


class ChainDataset(IterableDataset[Any]):
    """Several streams, one after another."""

    def __init__(self, datasets: Iterable[Dataset[Any]]) -> None:
        self.datasets: list[Any] = []
        for dataset in _arguments.iterable("ChainDataset", "datasets", datasets):
            if not isinstance(dataset, IterableDataset):
                allowed = "an IterableDataset"
                raise _checks.wrong_type("ChainDataset", "each data set", allowed, dataset)
            self.datasets.append(dataset)

    def __iter__(self) -> Iterator[Any]:
        return itertools.chain.from_iterable(self.datasets)

    def __len__(self) -> int:
        return sum(map(len, self.datasets))


def random_split(
    dataset: Any, lengths: Sequence[float], generator: Generator | None = None
) -> list[Subset[Any]]:
    """Deal `dataset` at random into parts, given their sizes or fractions that sum to 1."""
    total = len(_arguments.sized("random_split", "dataset", dataset))
    _arguments.iterable("random_split", "lengths", lengths)
    _arguments.generator("random_split", generator)
    shares = [_checks.number("random_split", "lengths", length) for length in lengths]
    counts = [int(share) for share in shares]
    if math.isclose(sum(shares), 1):
        counts = [math.floor(total * share) for share in shares]
        for place in range(total - sum(counts)):
            counts[place % len(counts)] += 1
    elif counts != shares or sum(counts) != total:
        raise errors.ValueError(
            f"random_split: lengths must be ints that sum to {total} or fractions that sum to 1, "
            f"got {list(lengths)}"
        )
    with _checks.speaking_as("random_split"):
        order = iter(sf.randperm(total, generator=generator, device="cpu").tolist())
    return [Subset(dataset, list(itertools.islice(order, count))) for count in counts]


def _fetch(dataset: Any, keys: Any) -> Any:
    """Return the samples at `keys`."""
    if fetch_all := getattr(dataset, "__getitems__", None):
        return fetch_all(keys)
    return [dataset[key] for key in keys]
