"""Tensors that processes share, and `spawn`."""

import gc
import multiprocessing
import os
import pickle
import signal
import time
from multiprocessing.reduction import ForkingPickler

import pytest

import surefoot as sf
import surefoot.multiprocessing as mp
from harness import python

pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded.*:DeprecationWarning")

HOGWILD = """
import sys
import surefoot as sf
import surefoot.multiprocessing as mp

def train(rank, model, counts, turn):
    with turn:
        model(sf.ones(1, 2)).sum().backward()
        sf.optim.SGD(model.parameters(), lr=1).step()
        for count in counts:
            count += 1

if __name__ == "__main__":
    for method in mp.get_all_start_methods():
        model = sf.nn.Linear(2, 1, bias=False).share_memory()
        sf.nn.init.zeros_(model.weight)
        counts = [sf.zeros(()).share_memory_() for _ in range(300)]
        mp.spawn(train, (model, counts, mp.get_context(method).Lock()), 2, start_method=method)
        assert (model.weight.tolist(), sum(counts)) == ([[-2, -2]], 600), method
"""


def test_training_changes_a_shared_model_under_every_start_method(tmp_path):
    (script := tmp_path / "script.py").write_text(HOGWILD)
    python(f"import runpy; runpy.run_path({str(script)!r}, run_name='__main__')")


def test_a_queue_shares_tensors_both_ways():
    def answer():
        requests.get().add_(1)
        answers.put(own := sf.zeros(2))
        requests.get()
        answers.put(own.tolist())

    context = mp.get_context("fork")
    requests, answers = context.SimpleQueue(), context.SimpleQueue()
    (process := context.Process(target=answer, daemon=True)).start()
    whole = sf.zeros(2, 2)
    requests.put(whole[:, 1])
    answers.get().fill_(5)
    requests.put(None)
    assert (answers.get(), whole.tolist()) == ([5, 5], [[0, 1], [0, 1]])
    process.join()


def test_a_child_may_exit_right_after_it_has_put_a_tensor():
    context = mp.get_context("fork")
    results = context.Queue()
    send = lambda: [results.put(sf.tensor(number)) for number in range(20)]  # noqa: E731
    (process := context.Process(target=send)).start()
    process.join(0.1)
    assert [results.get(timeout=120).item() for _ in range(20)] == list(range(20))
    process.join()


def test_what_is_sent_keeps_its_class_and_its_views():
    weight, whole = sf.nn.Parameter(sf.ones(2)), sf.arange(6)
    weight.note = "kept"
    sent = weight, whole, whole[1::2], sf.empty(0), sf.ones(2, device="meta")
    parameter, base, view, empty, meta = pickle.loads(ForkingPickler.dumps(sent))
    assert (type(parameter), parameter.requires_grad, parameter.note) == (
        type(weight),
        True,
        "kept",
    )
    assert (view.data_ptr() - base.data_ptr(), view.tolist()) == (8, [1, 3, 5])
    assert (empty.shape, meta.is_meta, whole.is_shared(), view.is_shared()) == ((0,), *[True] * 3)


def test_shared_memory_is_freed_with_its_tensor():
    gc.collect()
    before = len(os.listdir("/dev/fd"))
    tensor = sf.ones(3).share_memory_()
    assert len(os.listdir("/dev/fd")) == before + 1
    del tensor
    assert len(os.listdir("/dev/fd")) == before


def test_sharing_outlasts_the_limit_on_open_files():
    code = """
        import os, resource, surefoot as sf
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 128))
        tensors = [sf.zeros(1).share_memory_() for _ in range(200)]
        if os.fork() == 0:
            [tensor.add_(1) for tensor in tensors]
            os._exit(0)
        os.wait()
        print(sum(tensors).item(), all(t.is_shared() for t in tensors), bool(os.pipe()))
    """
    assert python(code, OPENBLAS_NUM_THREADS="1") == "200.0 True True"


@pytest.mark.parametrize(
    ("fail", "kind", "message"),
    [
        (lambda: 1 / 0, mp.ProcessRaisedException, "ZeroDivisionError"),
        (lambda: {}["x" * 10**6], mp.ProcessRaisedException, "KeyError"),
        (lambda: os._exit(4), mp.ProcessExitedException, "exit code 4"),
        (lambda: os.kill(os.getpid(), signal.SIGKILL), mp.ProcessExitedException, "SIGKILL"),
    ],
)
def test_one_failure_ends_the_group(fail, kind, message):
    with pytest.raises(kind, match=message) as caught:
        mp.spawn(lambda rank: fail() if rank else time.sleep(600), nprocs=2, start_method="fork")
    assert pickle.loads(pickle.dumps(caught.value)).error_index == 1
    assert multiprocessing.active_children() == []


def test_a_group_can_be_joined_later():
    go = mp.get_context("fork").Event()
    group = mp.spawn(lambda _: go.wait(), join=False, start_method="fork")
    assert (len(group.pids()), group.join(timeout=0)) == (1, False)
    go.set()
    assert group.join()


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: mp.spawn(3), TypeError, "spawn: fn must be callable, got int"),
        (lambda: mp.spawn(print, nprocs=-1), ValueError, "nprocs must be at least 0, got -1"),
        (lambda: mp.spawn(print, start_method="x"), ValueError, "start_method must be one of"),
        (lambda: mp.set_sharing_strategy("x"), ValueError, "new_strategy must be one of"),
        (lambda: sf.ones(1, device="meta").share_memory_(), ValueError, "must be on the CPU"),
    ],
)
def test_rejects(call, kind, message):
    with pytest.raises(kind, match=message):
        call()
