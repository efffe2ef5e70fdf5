"""The loader's worker processes."""

import collections
import errno
import multiprocessing
import os
import pickle
import random
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import surefoot as sf
from surefoot import _shared_memory
from surefoot.utils import data

# Python 3.12 warns of `fork` beside the idle threads of our pool.
pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded.*:DeprecationWarning")
Pair = collections.namedtuple("Pair", "left right")


@pytest.fixture(autouse=True)
def no_worker_is_left():
    yield
    assert multiprocessing.active_children() == []


def loader(dataset, batch_size=None, **options):
    return data.DataLoader(
        dataset, batch_size, **{"num_workers": 2, "multiprocessing_context": "fork", **options}
    )


class Calls(data.Dataset):
    def __init__(self, function, length=6):
        self.function, self.length = function, length

    def __getitem__(self, index):
        return self.function(index)

    def __len__(self):
        return self.length


class Shards(data.IterableDataset):
    def __iter__(self):
        number = data.get_worker_info().id
        return iter(range(10 * number, 10 * number + (5, 1, 3)[number]))


def plain(value):
    if isinstance(value, sf.Tensor):
        return type(value), value.dtype, value.shape, value.requires_grad, value.tolist()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return (type(value), list(map(plain, value))) if isinstance(value, (list, tuple)) else value


def assorted(index):
    return {
        "growing": sf.arange(3000 * index * index),
        "views": Pair(sf.arange(6.0).view(2, 3).t(), sf.tensor(index).expand(2, 2)),
        "kinds": [sf.ones(3, dtype=kind) for kind in (sf.bool, sf.bfloat16, sf.complex128)],
        "empty": sf.zeros(0, 2),
        "trained": (sf.nn.Parameter(sf.ones(1)), sf.ones(2, requires_grad=True)),
        "text": "x" * 10**index,
    }


@pytest.mark.parametrize("is_full", [False, True])
def test_batches_arrive_whole_with_or_without_shared_memory(monkeypatch, is_full):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "full")

    if is_full:
        monkeypatch.setattr(_shared_memory, "new_file", refuse)
    kept = list(loader(Calls(assorted, 7), prefetch_factor=1))
    assert plain(kept) == plain([data.default_convert(assorted(index)) for index in range(7)])
    assert not kept[1]["growing"].is_shared()


def test_layout_is_kept():
    image = sf.rand(2, 3, 4, 5).contiguous(memory_format=sf.channels_last)
    (batch,) = loader([image])
    assert (batch.stride(), batch.tolist()) == (image.stride(), image.tolist())


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_order_does_not_depend_on_workers(method):
    def passes(**options):
        sf.manual_seed(0)
        dataset = data.TensorDataset(sf.arange(23))
        batches = data.DataLoader(dataset, 4, shuffle=True, **options)
        return next(iter(batches))[0].tolist(), [[x.tolist() for (x,) in batches] for _ in "ab"]

    expected = passes()
    assert (
        passes(num_workers=2, persistent_workers=True, multiprocessing_context=method) == expected
    )


def test_long_requests_and_answers_do_not_block_each_other():
    batches = loader(range(600_000), 150_000, num_workers=1, collate_fn=sum)
    assert sum(batches) == sum(range(600_000))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [0, 10, 20, 1, 21, 2, 22, 3, 4]),
        ({"batch_size": 2}, [[0, 1], [10], [20, 21], [2, 3], [22], [4]]),
        ({"batch_size": 2, "drop_last": True}, [[0, 1], [20, 21], [2, 3]]),
    ],
)
def test_streams_take_turns(options, expected):
    batches = loader(Shards(), num_workers=3, persistent_workers=True, **options)
    next(iter(batches))
    for _ in range(2):
        assert [sf.as_tensor(batch).tolist() for batch in batches] == expected


def test_out_of_order_passes_a_slow_worker():
    others_done = multiprocessing.get_context("fork").Event()
    batches = iter(loader(Calls(lambda i: i or (others_done.wait() and 0), 8), in_order=False))
    first = [next(batches) for _ in range(6)]
    others_done.set()
    assert (first, list(batches)) == ([1, 3, 4, 5, 6, 7], [0, 2])


def test_seeding():
    def draw(_):
        info = data.get_worker_info()
        assert (info.seed, info.num_workers, info.dataset.mark) == (sf.initial_seed(), 2, info.id)
        return info.seed, sf.rand(()).item(), random.random(), np.random.rand()

    def mark(worker_id):
        data.get_worker_info().dataset.mark = worker_id

    def two_passes():
        generator = sf.Generator().manual_seed(1)
        batches = loader(Calls(draw, 2), worker_init_fn=mark, generator=generator)
        return [*batches, *batches]

    rows = two_passes()
    assert rows == two_passes()
    assert rows[1][0] == rows[0][0] + 1
    assert len({value for row in rows for value in row}) == 16
    assert data.get_worker_info() is None


class Picky(ValueError):
    def __init__(self, path, reason):
        super().__init__(f"{path}: {reason}")


def local_error():
    class Local(LookupError):
        pass

    return Local("boom")


@pytest.mark.parametrize(
    ("error", "kind"),
    [
        (ValueError("boom"), ValueError),
        (KeyError("boom"), KeyError),
        (FileNotFoundError(2, "boom", "a.png"), FileNotFoundError),
        (Picky("a.png", "boom"), Picky),
        (local_error(), LookupError),
    ],
)
def test_an_exception_comes_in_its_turn_and_the_pass_goes_on(error, kind):
    def fail_at_one(index):
        if index == 1:
            raise error
        return index

    batches = iter(loader(Calls(fail_at_one, 4)))
    assert next(batches) == 0
    with pytest.raises(kind, match="boom") as caught:
        next(batches)
    assert "in fail_at_one" in f"{caught.value} {caught.value.__cause__}"
    assert list(batches) == [2, 3]


def failing_sampler():
    yield 0
    raise ZeroDivisionError("no more")


@pytest.mark.parametrize(
    ("function", "options", "kind", "message"),
    [
        (lambda _: os.kill(os.getpid(), signal.SIGKILL), {}, RuntimeError, "signal SIGKILL"),
        (lambda _: os._exit(3), {}, RuntimeError, "exited unexpectedly with exit code 3"),
        (lambda i: sys.exit(0) if i else time.sleep(600), {}, RuntimeError, "worker 1 .* code 0"),
        (lambda _: lambda: 0, {}, Exception, "(pickle|local object)"),
        (int, {"worker_init_fn": lambda _: 1 / 0}, ZeroDivisionError, "worker process 0"),
        (int, {"sampler": failing_sampler()}, ZeroDivisionError, "no more"),
        (lambda _: time.sleep(600), {"timeout": 0.1}, RuntimeError, "timed out after 0.1 seconds"),
        (lambda _: list(loader([1])), {}, ValueError, "must be 0 in a daemonic process"),
    ],
)
def test_failures_are_reported(function, options, kind, message):
    with pytest.raises(kind, match=message):
        list(loader(Calls(function), **options))


def test_persistent_workers_stay_and_are_replaced_after_a_death():
    batches = loader(Calls(lambda _: os.getpid(), 2), persistent_workers=True)
    first = list(batches)
    assert list(batches) == first
    os.kill(first[1], signal.SIGKILL)
    with pytest.raises(RuntimeError, match="exited unexpectedly"):
        list(batches)
    assert set(batches).isdisjoint(first)


def test_a_loader_with_workers_can_be_pickled():
    batches = data.DataLoader(range(3), 3, num_workers=1, persistent_workers=True)
    assert plain(list(batches)) == plain(list(pickle.loads(pickle.dumps(batches))))


def test_leaving_early_leaves_nothing():
    def take_one():
        for _ in loader(data.TensorDataset(sf.zeros(100, 1000)), 2):
            break
        return len(os.listdir("/dev/fd"))

    assert take_one() == take_one()


STUCK = """
import os, sys, time
from surefoot.utils.data import DataLoader

def stuck(_):
    os.write(1, b"started\\n")
    time.sleep(600)

if __name__ == "__main__":
    list(DataLoader(range(9), num_workers=2, collate_fn=stuck, multiprocessing_context=sys.argv[1]))
"""


@pytest.mark.parametrize(
    ("method", "send", "number"),
    [
        ("fork", os.killpg, signal.SIGINT),
        ("fork", os.kill, signal.SIGKILL),
        ("forkserver", os.kill, signal.SIGKILL),
    ],
)
def test_workers_end_with_their_parent(tmp_path, method, send, number):
    (script := tmp_path / "script.py").write_text(STUCK)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        [sys.executable, script, method],
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **pipes,
    ) as parent:
        assert [parent.stdout.readline() for _ in range(2)] == ["started\n"] * 2
        send(parent.pid, number)
        _, complaint = parent.communicate(timeout=120)  # any survivor would hold the pipes open
    assert complaint.count("Traceback") == (number == signal.SIGINT)


def test_a_script_without_a_main_guard_fails_whatever_its_data(tmp_path):
    (script := tmp_path / "script.py").write_text(
        "from surefoot.utils.data import DataLoader\n"
        "list(DataLoader([bytes(10**7)], num_workers=1, multiprocessing_context='spawn'))"
    )
    result = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=120)
    assert "exited unexpectedly with exit code 1" in result.stderr
