"""The orders in which a loader visits samples."""

import itertools
import random
import sys
from collections.abc import Iterable, Iterator, Sequence, Sized
from typing import Any, Generic, TypeVar

import surefoot as sf
from surefoot import Generator, Tensor, _checks, errors
from surefoot.utils.data import _arguments

__all__ = [
    "BatchSampler",
    "RandomSampler",
    "Sampler",
    "SequentialSampler",
    "SubsetRandomSampler",
    "WeightedRandomSampler",
]

_T_co = TypeVar("_T_co", covariant=True)
# Draws with replacement are made this many at a time, since a sampler may be all but endless.
_DRAWS_AT_ONCE = 4096


class Sampler(Generic[_T_co]):
    """Yields the keys of samples. Subclasses define `__iter__`, and usually `__len__`."""

    def __init__(self, data_source: Sized | None = None) -> None:
        """Older subclasses pass their data set, of which the base class has no need."""

    def __iter__(self) -> Iterator[_T_co]:
        raise errors.NotImplementedError(f"{type(self).__name__}: the sampler has no __iter__")


class SequentialSampler(Sampler[int]):
    """Yields every index in order."""

    def __init__(self, data_source: Sized) -> None:
        self.data_source: Sized = _arguments.sized("SequentialSampler", "data_source", data_source)

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self.data_source)))

    def __len__(self) -> int:
        return len(self.data_source)


class RandomSampler(Sampler[int]):
    """Yields `num_samples` indices at random; by default, each index once."""

    def __init__(
        self,
        data_source: Sized,
        replacement: bool = False,
        num_samples: int | None = None,
        generator: Generator | None = None,
    ) -> None:
        self.data_source: Sized = _arguments.sized("RandomSampler", "data_source", data_source)
        self.replacement = _checks.instance("RandomSampler", "replacement", replacement, bool)
        if num_samples is not None:
            num_samples = _checks.integer("RandomSampler", "num_samples", num_samples, 1)
        self._num_samples = num_samples
        self.generator = _arguments.generator("RandomSampler", generator)
        self._population()

    def _population(self) -> int:
        return _checks.integer("RandomSampler", "len(data_source)", len(self.data_source), 1)

    @property
    def num_samples(self) -> int:
        """The number of indices in one pass."""
        return len(self.data_source) if self._num_samples is None else self._num_samples

    def __iter__(self) -> Iterator[int]:
        size, left = self._population(), self.num_samples
        while left:
            if self.replacement:
                draws = sf.randint(
                    0, size, (min(left, _DRAWS_AT_ONCE),), generator=self.generator, device="cpu"
                )
            else:
                draws = sf.randperm(size, generator=self.generator, device="cpu")[: min(left, size)]
            left -= len(draws)
            yield from draws.tolist()

    def __len__(self) -> int:
        return self.num_samples


class SubsetRandomSampler(Sampler[int]):
    """Yields each of `indices` once, in random order."""

    def __init__(self, indices: Sequence[int], generator: Generator | None = None) -> None:
        self.indices = _arguments.sized("SubsetRandomSampler", "indices", indices)
        self.generator = _arguments.generator("SubsetRandomSampler", generator)

    def __iter__(self) -> Iterator[int]:
        order = sf.randperm(len(self.indices), generator=self.generator, device="cpu").tolist()
        return (self.indices[place] for place in order)

    def __len__(self) -> int:
        return len(self.indices)


class WeightedRandomSampler(Sampler[int]):
    """Yields `num_samples` indices, each with a chance in proportion to its weight."""

    def __init__(
        self,
        weights: Sequence[float] | Tensor,
        num_samples: int,
        replacement: bool = True,
        generator: Generator | None = None,
    ) -> None:
        call = "WeightedRandomSampler"
        with _checks.speaking_as(call):
            self.weights = sf.as_tensor(weights, dtype=sf.float64, device="cpu")
        self.num_samples = _checks.integer(call, "num_samples", num_samples, 1)
        self.replacement = _checks.instance(call, "replacement", replacement, bool)
        self.generator = _arguments.generator("WeightedRandomSampler", generator)
        self._checked_weights()

    def _checked_weights(self) -> list[float]:
        call = "WeightedRandomSampler"
        if self.weights.dim() != 1:
            raise errors.ValueError(
                f"{call}: weights must have 1 dimension, got shape {tuple(self.weights.shape)}"
            )
        weights = [_checks.number(call, "weights", weight) for weight in self.weights.tolist()]
        needed, positive = 1 if self.replacement else self.num_samples, sum(map(bool, weights))
        if positive < needed:
            raise errors.ValueError(
                f"{call}: weights must have at least {needed} positive entries, got {positive}"
            )
        return weights

    def __iter__(self) -> Iterator[int]:
        weights = self._checked_weights()
        seed = sf.randint(0, 2**62, (), generator=self.generator, device="cpu").item()
        source = random.Random(seed)
        if self.replacement:
            largest = max(weights)
            scaled = [weight / largest for weight in weights]
            return iter(source.choices(range(len(weights)), scaled, k=self.num_samples))
        # A race: each index arrives after an exponential time, at the rate of its weight.
        times = {index: source.expovariate(rate) for index, rate in enumerate(weights) if rate}
        return iter(sorted(times, key=times.__getitem__)[: self.num_samples])

    def __len__(self) -> int:
        return self.num_samples


class BatchSampler(Sampler[list[int]]):
    """Yields the keys of `sampler` in lists of `batch_size`; the last is shorter, or dropped."""

    def __init__(
        self, sampler: Sampler[int] | Iterable[int], batch_size: int, drop_last: bool
    ) -> None:
        self.sampler = _arguments.iterable("BatchSampler", "sampler", sampler)
        self.batch_size = _checks.integer("BatchSampler", "batch_size", batch_size, 1)
        self.drop_last = _checks.instance("BatchSampler", "drop_last", drop_last, bool)

    def __iter__(self) -> Iterator[list[int]]:
        return _in_batches(self.sampler, self.batch_size, self.drop_last)

    def __len__(self) -> int:
        return _batch_count(self.sampler, self.batch_size, self.drop_last)


def _in_batches(items: Iterable[Any], size: int, drop_last: bool) -> Iterator[list[Any]]:
    source = iter(items)
    while len(batch := list(itertools.islice(source, min(size, sys.maxsize)))) == size:
        yield batch
    if batch and not drop_last:
        yield batch


def _batch_count(items: Any, size: int, drop_last: bool) -> int:
    full, rest = divmod(len(items), size)
    return full + (rest > 0 and not drop_last)
