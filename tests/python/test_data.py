"""Data sets, samplers and the loader."""

import re

import numpy as np
import pytest

import surefoot as sf
from surefoot.utils import data
from surefoot.utils.data._utils.collate import default_collate_fn_map

FIVE = data.TensorDataset(sf.arange(5))


class Stream(data.IterableDataset):
    def __iter__(self):
        return ((number,) for number in range(5))

    def __len__(self):
        return 5


@pytest.mark.parametrize(
    ("dataset", "options", "expected"),
    [
        (FIVE, {"batch_size": 2}, [[0, 1], [2, 3], [4]]),
        (FIVE, {"batch_size": 2, "drop_last": True}, [[0, 1], [2, 3]]),
        (FIVE, {"batch_size": None}, [0, 1, 2, 3, 4]),
        (FIVE, {"batch_sampler": [[4, 0], [-1]]}, [[4, 0], [4]]),
        (data.Subset(FIVE, np.array([3, 1])), {"batch_size": 2}, [[3, 1]]),
        (data.Subset(FIVE, sf.tensor([3, 1])), {"batch_size": 2}, [[3, 1]]),
        (FIVE + FIVE, {"batch_size": 6}, [[0, 1, 2, 3, 4, 0], [1, 2, 3, 4]]),
        (data.StackDataset(range(3)), {"batch_size": 2}, [[0, 1], [2]]),
        (Stream(), {"batch_size": 3}, [[0, 1, 2], [3, 4]]),
    ],
)
def test_batches(dataset, options, expected):
    loader = data.DataLoader(dataset, **options)
    assert [batch.tolist() for (batch,) in loader] == expected
    assert len(loader) == len(expected)


def test_shuffling_follows_the_generator():
    def order(seed):
        generator = sf.Generator().manual_seed(seed)
        return next(iter(data.DataLoader(range(50), 50, True, generator=generator))).tolist()

    assert order(1) == order(1) != order(2)
    assert sorted(order(1)) == list(range(50))


@pytest.mark.parametrize(
    ("sampler", "expected"),
    [
        (data.RandomSampler(range(2), num_samples=4), [0, 0, 1, 1]),
        (data.RandomSampler(range(1), True, 3), [0, 0, 0]),
        (data.SubsetRandomSampler([7, 3]), [3, 7]),
        (data.WeightedRandomSampler([0, 2, 0], 3), [1, 1, 1]),
        (data.WeightedRandomSampler([9, 0, 1], 2, replacement=False), [0, 2]),
        (data.DistributedSampler(range(5), 2, 1, shuffle=False), [0, 1, 3]),
        (data.DistributedSampler(range(5), 2, 0, shuffle=False, drop_last=True), [0, 2]),
        (data.DistributedSampler(range(2), 7, 5, shuffle=False), [1]),
    ],
)
def test_samplers(sampler, expected):
    assert sorted(sampler) == expected


@pytest.mark.parametrize(("lengths", "sizes"), [([2, 3], [2, 3]), ([0.5, 0.5], [3, 2])])
def test_random_split(lengths, sizes):
    parts = data.random_split(range(5), lengths)
    assert [len(part) for part in parts] == sizes
    assert sorted([*parts[0], *parts[1]]) == list(range(5))


def test_ranks_share_out_a_new_order_each_epoch():
    def dealt(epoch):
        samplers = [data.DistributedSampler(range(30), 3, rank) for rank in range(3)]
        for sampler in samplers:
            sampler.set_epoch(epoch)
        return [index for sampler in samplers for index in sampler]

    assert dealt(0) == dealt(0) != dealt(1)
    assert sorted(dealt(1)) == list(range(30))


@pytest.mark.parametrize("size", [1, 3, 10_000])
def test_collating_takes_any_array(size):
    array = np.arange(size, dtype=np.int32)
    batch = data.default_collate([array, array[::-1]])
    assert (batch.dtype, batch.tolist()) == (sf.int32, [array.tolist(), array[::-1].tolist()])


def test_collating_can_be_taught_a_type(monkeypatch):
    monkeypatch.setitem(default_collate_fn_map, set, lambda batch, **_: set.union(*batch))
    assert data.default_collate([({1}, "a"), ({2}, "b")]) == [{1, 2}, ("a", "b")]


def test_collating_keeps_structure():
    batch = data.default_collate([{"x": (np.ones(3, np.float32), 0.5), "name": "a"}] * 2)
    array, number = batch["x"]
    assert (array.shape, array.dtype, number.dtype) == ((2, 3), sf.float32, sf.float64)
    assert batch["name"] == ["a", "a"]


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: data.DataLoader(FIVE, num_workers=-1), ValueError, "must be at least 0, got -1"),
        (lambda: data.DataLoader(FIVE, num_workers=2**40), ValueError, "must be at most 1024"),
        (lambda: data.DataLoader(FIVE, timeout=-1), ValueError, "timeout must be finite and at"),
        (lambda: data.DataLoader(FIVE, prefetch_factor=2), ValueError, "with num_workers=0"),
        (lambda: data.DataLoader(FIVE, prefetch_factor=0), ValueError, "at least 1, got 0"),
        (lambda: data.DataLoader(FIVE, worker_init_fn=1), TypeError, "must be callable, got int"),
        (lambda: data.DataLoader(FIVE, multiprocessing_context="x"), ValueError, "must be one of"),
        (lambda: data.DataLoader(FIVE, sampler=3), TypeError, "sampler must be iterable, got int"),
        (lambda: data.DistributedSampler(FIVE), ValueError, "num_replicas and rank must be given"),
        (lambda: data.DistributedSampler(FIVE, 2, 2), ValueError, "rank must be in [0, 2), got 2"),
        (lambda: data.SequentialSampler(None), TypeError, "must be something with a length"),
        (lambda: data.ConcatDataset(None), TypeError, "datasets must be iterable, got NoneType"),
        (lambda: data.Subset(3, [0]), TypeError, "Subset: dataset must be indexable, got int"),
        (lambda: data.random_split(FIVE, [5], 1), TypeError, "random_split: generator must be"),
        (lambda: data.StackDataset(FIVE, [1]), ValueError, "equally long, got [5, 1]"),
        (lambda: data.default_collate([np.ones(1), np.ones(2)]), ValueError, "(1,), got (2,)"),
        (lambda: data.DataLoader(FIVE, 0), ValueError, "batch_size must be at least 1, got 0"),
        (lambda: data.DataLoader(Stream(), shuffle=True), ValueError, "shuffle cannot be used"),
        (lambda: data.TensorDataset(sf.ones(2), sf.ones(3)), ValueError, "share a first dimension"),
        (lambda: data.random_split(FIVE, [2, 2]), ValueError, "ints that sum to 5"),
        (lambda: data.default_collate([sf.ones(1), sf.ones(2)]), ValueError, "(1,), got (2,)"),
        (lambda: data.default_collate([None]), TypeError, "got NoneType"),
    ],
)
def test_rejects(call, kind, message):
    with pytest.raises(kind, match=re.escape(message)):
        call()
