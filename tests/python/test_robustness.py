"""Deep graphs, threads, fork, interrupts and memory. What could crash runs in its own process."""

import gc
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import surefoot as sf
from harness import engine, python, read, room_for
from surefoot import nn

linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
MIB = 1 << 20


@pytest.mark.parametrize(
    ("size", "count", "step", "backward"),
    [
        (1, 200_000, "y = y * one", True),
        (1, 200_000, "y = y * one", False),
        (5000, 200_000, "y = y + 0", True),
        (2, 20_000, "y[1:].mul_(1)", True),
        (1, 50_000, "y = y[:]", True),
        (1, 20_000, "y = Same.apply(y)", True),
        (1, 50_000, "z = sf.ones(1); z.grad = y; z.grad; y = z", False),
    ],
)
def test_a_long_chain_is_built_differentiated_and_freed(size, count, step, backward):
    python(f"""
        import threading, surefoot as sf

        class Same(sf.autograd.Function):
            forward = staticmethod(lambda ctx, x: x + 0)
            backward = staticmethod(lambda ctx, grad: grad)

        def run():
            x, one = sf.ones({size}, requires_grad=True), sf.ones(1)
            y = x * 1
            for _ in range({count}):
                {step}
            if {backward}:
                y.sum().backward(retain_graph=True)
                assert x.grad.sum().item() == y.sum().item() == {size}

        threading.stack_size(512 << 10)
        thread = threading.Thread(target=run)
        thread.start()
        thread.join()
        assert sf.memory.stats()["allocated_bytes"] == 0
    """)


def in_threads(function, count=4):
    barrier, interval = threading.Barrier(count), sys.getswitchinterval()

    def start(number):
        barrier.wait()
        return function(number)

    sys.setswitchinterval(1e-5)
    try:
        with engine(threads=3), ThreadPoolExecutor(count) as pool:
            return list(pool.map(start, range(count)))
    finally:
        sys.setswitchinterval(interval)


def test_threads_share_one_model():
    sf.manual_seed(0)
    layers = nn.Conv2d(2, 8, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(968, 40)
    model, images = nn.Sequential(*layers), sf.randn(16, 2, 24, 24)
    expected = model(images)
    gradients = sf.autograd.grad(expected.square().sum(), list(model.parameters()))

    def work(number):
        for _ in range(10):
            with sf.set_grad_enabled(number > 0):
                output = model(images)
            assert sf.equal(output, expected)
            assert output.requires_grad == (number > 0)
            if number > 0:
                output.square().sum().backward()

    in_threads(work)
    for parameter, gradient in zip(model.parameters(), gradients, strict=True):
        np.testing.assert_allclose(read(parameter.grad), 30 * read(gradient), rtol=1e-5)


def test_threads_read_the_same_pending_tensors():
    chain = [sf.arange(100_000)]
    for _ in range(30):
        chain.append(chain[-1] + 1)

    def work(number):
        order = np.random.default_rng(number).permutation(len(chain)).tolist()
        return all((chain[i] - sf.arange(100_000)).amax().item() == i for i in order)

    assert all(in_threads(work))


def test_threads_write_to_their_own_rows_of_one_tensor():
    table = sf.zeros(4, 50_000)

    def work(number):
        for step in range(40):
            table[number] += 1
            assert (table * 2).amin(1)[number].item() == 2 * (step + 1)

    in_threads(work)
    assert (read(table) == 40).all()


@pytest.mark.parametrize("busy", [False, True])
def test_fork_after_the_pool_has_run(busy):
    python(f"""
        import os, signal, threading, warnings, surefoot as sf
        warnings.simplefilter("ignore", DeprecationWarning)
        sf.set_num_threads(3)
        x = sf.ones(300, 300)

        def work():
            x[0] = 1
            x.data = x.detach()
            return ((x @ x) + 1).amax().item() == 301

        def keep_busy():
            while not stop.is_set():
                assert work()

        stop, thread = threading.Event(), threading.Thread(target=keep_busy)
        assert work()
        if {busy}:
            thread.start()
        try:
            for _ in range(15):
                pending = x * 3
                if (child := os.fork()) == 0:
                    signal.alarm(60)
                    os._exit(0 if work() and pending.amin().item() == 3 else 1)
                assert os.waitpid(child, 0)[1] == 0
        finally:
            stop.set()
        assert work()
    """)


@pytest.mark.parametrize("threads", [1, 3])
def test_ctrl_c_stops_a_long_op_and_work_goes_on(threads):
    """Each op would take many minutes."""
    python(f"""
        import os, signal, threading, surefoot as sf
        import surefoot.nn.functional as F
        signal.signal(signal.SIGINT, signal.default_int_handler)
        sf.set_num_threads({threads})
        x, line = sf.ones(1), sf.ones(1, 1, 1 << 22)
        wide = sf.ones(1, 1).expand(1024, 1 << 28)
        for op in [
            lambda: x.expand(1 << 44).sum().item(),
            lambda: (wide @ wide.T).sum().item(),
            lambda: F.conv1d(line, line[..., : 1 << 21]).sum().item(),
            lambda: F.max_pool1d(line, 1 << 21, 1).sum().item(),
        ]:
            try:
                threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
                op()
            except KeyboardInterrupt:
                assert (line * 2).sum().item() == 1 << 23
            else:
                raise AssertionError("the op ended first")
    """)


def test_an_interrupted_write_is_done_or_not_done():
    python("""
        import signal, surefoot as sf
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        x = sf.zeros(1 << 22, dtype=sf.float64)
        for _ in range(3):
            try:
                signal.setitimer(signal.ITIMER_REAL, 0.03)
                while True:
                    x.cos_().tan_().tanh_()
                    x[1:].cos_()
            except KeyboardInterrupt:
                assert x[1:].amin().item() == x[1:].amax().item()
    """)


@pytest.mark.parametrize(
    "work",
    [
        "(x @ x).sum().item()",
        "x.view(-1)[:1].expand(1 << 44).sum()",
        "y = x.clone().requires_grad_(); y.register_hook(lambda g: g @ g); y.sum().backward()",
    ],
)
def test_a_daemon_thread_may_be_computing_at_exit(work):
    python(f"""
        import threading, time, surefoot as sf
        sf.set_num_threads(2)

        def run(x):
            while True:
                {work}

        class SlowExit:
            def __del__(self, sleep=time.sleep):
                sleep(0.1)

        for _ in range(2):
            threading.Thread(target=run, args=[sf.ones(300, 300)], daemon=True).start()
        time.sleep(0.05)
        last = SlowExit()
    """)


@pytest.mark.parametrize("fusion", [True, False])
def test_out_of_memory_then_more_work(fusion):
    hoard = []

    def fill():
        for value in range(100):
            hoard.append(sf.full((MIB,), value, dtype=sf.uint8))
            sf.synchronize()

    gc.collect()
    sf.synchronize()
    with engine(fusion), room_for(8 * MIB):
        with pytest.raises(sf.OutOfMemoryError, match="limit"):
            fill()
        last = len(hoard) - 1
        assert last >= 7
        del hoard[:4]
        assert hoard[-1].amax().item() == last
        assert (hoard[0] + hoard[1]).amin().item() == 9


def test_a_write_that_runs_out_of_memory_changes_nothing():
    x = sf.tensor(np.ones(MIB, "float32"))
    clone, reader = x.clone(), x + 1
    gc.collect()
    with room_for(MIB), pytest.raises(sf.OutOfMemoryError):
        x[0] = 5
    assert [t.sum().item() for t in (x, clone, reader)] == [MIB, MIB, 2 * MIB]


@linux
def test_the_system_refusing_memory_is_an_error_too():
    python("""
        import resource, surefoot as sf
        pages = int(open("/proc/self/statm").read().split()[0])
        resource.setrlimit(resource.RLIMIT_AS, (pages * resource.getpagesize() + (256 << 20),) * 2)
        try:
            sf.ones(1 << 27).data_ptr()
        except sf.OutOfMemoryError:
            assert sf.arange(100_000).amax().item() == 99_999
        else:
            raise AssertionError("the memory was granted")
    """)


@linux
def test_memory_is_flat_over_10000_training_steps():
    python("""
        import resource, surefoot as sf
        from surefoot import nn
        model = nn.Sequential(nn.Linear(65, 65), nn.BatchNorm1d(65), nn.ReLU(), nn.Linear(65, 3))
        optimizer = sf.optim.Adam(model.parameters())
        average = sf.zeros(65, 65)  # never read, so nothing but the engine's bounds makes it run

        def train(steps):
            for _ in range(steps):
                optimizer.zero_grad()
                logits = model(sf.randn(8, 65))
                nn.functional.cross_entropy(logits, sf.randint(3, (8,))).backward()
                optimizer.step()
                average.lerp_(model[0].weight.detach(), 0.01)
            pages = int(open("/proc/self/statm").read().split()[1])
            return sf.memory.stats()["reserved_bytes"], pages * resource.getpagesize()

        early, late = train(1000), train(9000)
        assert late[0] <= early[0] + (64 << 10), (early, late)
        assert late[1] <= early[1] + (1 << 20), (early, late)
    """)


def extra_memory(code, fusion=True):
    """The allocations and the peak bytes that `code` needs, beyond 4 MiB each for `x` and `y`."""
    scope = {"sf": sf, **{name: sf.tensor(np.ones((1024, 1024), "float32")) for name in "xy"}}
    gc.collect()
    sf.synchronize()
    sf.memory.reset_peak()
    before = sf.memory.stats()
    with engine(fusion):
        exec(code, scope)
        sf.synchronize()
    after = sf.memory.stats()
    return (
        after["allocations"] - before["allocations"],
        after["peak_allocated_bytes"] - before["allocated_bytes"],
    )


def test_a_chain_of_pointwise_ops_writes_only_its_result():
    code = "z = (((x * 2 + y).tanh() - 1).abs().sqrt() * y + 3).exp().relu()"
    assert extra_memory(code) == (1, 4 * MIB)
    assert extra_memory(code, fusion=False)[0] == 10


@pytest.mark.parametrize(
    "code",
    [
        "z = ((x - y) ** 2).sum()",
        "z = (x.T * y).exp().amax(0)",
        "z = x.clone()",
        "x.mul_(2).add_(y)",
        "x = x * 2 + y",
        "x[5] = 0",
        "x[:, 5] += y[0]",
        "x[sf.tensor([3, 9])] = y[:2]",
        "x[:512] = y[512:] * 2",
        "for i in range(9): x[i] = y[i]; z = (x[: i + 1] * 2).sum()",
    ],
)
def test_no_buffer_is_copied_or_written_out(code):
    assert extra_memory(code)[1] < MIB // 8


def test_pending_work_does_not_pile_up_the_memory_of_dropped_tensors():
    code = "rows = [x.cumsum(1)[:5] * 2 for _ in range(60)]"
    assert extra_memory(code)[1] < 160 * MIB


@linux
def test_importing_has_no_side_effects():
    python("""
        import os, sys

        def state():
            with open("/proc/self/status") as status:
                return [line for line in status if line.startswith(("Threads", "SigCgt"))]

        before = state()
        import surefoot as sf
        assert state() == before
        repr(sf.nn.Linear(2, 2)(sf.tensor([1.0, 2.0])))
        assert "numpy" not in sys.modules
    """)
