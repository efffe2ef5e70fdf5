"""The profiler's events, tables, traces and schedules."""

import copy
import gzip
import json
import re
import threading

import pytest

import surefoot as sf
from harness import engine
from surefoot.profiler import (
    ProfilerAction,
    ProfilerActivity,
    profile,
    record_function,
    schedule,
    tensorboard_trace_handler,
)


def counts(events):
    return {event.key: event.count for event in events}


def test_ops_are_counted_with_their_bytes():
    x, w = sf.ones(4, 8), sf.ones(8, 2, requires_grad=True)
    with profile(activities=[ProfilerActivity.CPU]) as p:
        x.size(0), x.shape, x + x, sf.add(x, x)
        (x @ w).sum().backward()
    sums = p.key_averages()
    assert counts(sums) == {
        "add": 2,
        "matmul": 1,
        "sum": 1,
        "backward": 1,
        "sum backward": 1,
        "matmul backward": 1,
    }
    assert sums[0].bytes == sums.kernels[0].bytes == 2 * 3 * 128
    assert counts(sums.kernels)["matmul backward"] == 1
    outermost = sum(event.cpu_time_total for event in p.events() if event.cpu_parent is None)
    assert sums.self_cpu_time_total == pytest.approx(outermost)


def test_pending_work_is_one_kernel_that_names_its_ops():
    x = sf.rand(10_000)
    with engine(fusion=True), profile() as p:
        y = (x * 2).exp()
    assert [(k.key, k.bytes) for k in p.key_averages().kernels] == [("mul, exp", 2 * y.nbytes)]
    assert list(counts(p.key_averages())) == ["mul", "exp", "synchronize"]


def test_labels_shapes_memory_and_threads():
    @record_function("outer")
    def work(x):
        with record_function("inner"):
            return x * 2

    small, large = sf.ones(16), sf.ones(2, 16)
    with profile(record_shapes=True, profile_memory=True) as p:
        kept = work(small), work(large)
        thread = threading.Thread(target=small.neg)
        thread.start()
        thread.join()
    outer, inner, product = p.events()[:3]
    assert (product.cpu_parent, inner.cpu_parent, outer.cpu_parent) == (inner, outer, None)
    assert (outer.cpu_memory_usage, outer.self_cpu_memory_usage) == (kept[0].nbytes, 0)
    assert (p.events()[-1].name, p.events()[-1].thread) == ("neg", 1)
    by_shape = p.key_averages(group_by_input_shape=True)
    assert [e.input_shapes for e in by_shape if e.key == "mul"] == [[[16], []], [[2, 16], []]]
    assert copy.deepcopy(record_function("name")).name == "name"


def test_the_table_is_sorted_and_cut():
    x = sf.ones(256)
    with sf.autograd.profiler.profile() as p:
        x.abs(), x + 1, x + 2, x + 3, x * 2, x * 3
    lines = p.key_averages().table(sort_by="count", row_limit=2).splitlines()
    rows = [re.split(r"  +", line) for line in lines]
    assert [row[0] for row in rows[:4]] == ["Op", "---", "add", "mul"]
    assert rows[2][-2:] == ["3", "6.00 KiB"]
    assert [row[0] for row in rows[6:10]] == ["Kernel", "------", "add", "mul"]
    assert str(p).count("abs") == 2


@pytest.mark.parametrize(("name", "opener"), [("t.json", open), ("t.json.gz", gzip.open)])
def test_chrome_trace(tmp_path, name, opener):
    with profile() as p, record_function('a "label"'):
        sf.ones(3)
    p.export_chrome_trace(tmp_path / name)
    with opener(tmp_path / name) as file:
        label, op, kernel = json.load(file)["traceEvents"]
    assert [e["name"] for e in (label, op, kernel)] == ['a "label"', "ones", "ones"]
    assert label["ts"] <= op["ts"] <= kernel["ts"]
    assert label["dur"] >= op["dur"] >= kernel["dur"]
    assert (kernel["ph"], kernel["cat"], kernel["args"]) == ("X", "cpu_kernel", {"bytes": 12})


@pytest.mark.parametrize(
    ("accumulates", "expected"), [(False, [[3, 4], [7, 8]]), (True, [[3, 4], [3, 4, 7, 8]])]
)
def test_a_schedule_records_its_active_steps(accumulates, expected):
    def collect(p):
        seen.append([event.input_shapes[0][0] for event in p.events() if event.key == "neg"])

    seen = []
    plan = schedule(skip_first=1, wait=1, warmup=1, active=2, repeat=2)
    with profile(
        schedule=plan, on_trace_ready=collect, record_shapes=True, acc_events=accumulates
    ) as p:
        for step in range(14):
            sf.ones(step).neg()
            p.step()
    assert seen == expected
    assert counts(p.key_averages())["ProfilerStep*"] == len(expected[-1])
    assert plan(2) is ProfilerAction.WARMUP


def test_the_trace_handler_writes_a_file(tmp_path):
    with profile(on_trace_ready=tensorboard_trace_handler(tmp_path / "logs", "me")):
        sf.ones(1)
    assert len(list(tmp_path.glob("logs/me.*.pt.trace.json"))) == 1


def while_recording(action):
    with profile() as p:
        action(p)


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: profile(activities=["cpu"]), TypeError, "each activity must be a Profiler"),
        (lambda: profile(activities=[ProfilerActivity.CUDA]), ValueError, "must include"),
        (lambda: profile(schedule=3), TypeError, "profile: schedule must be callable"),
        (lambda: profile(schedule=abs).start(), TypeError, "the result of schedule must be"),
        (lambda: profile(with_stack=True), NotImplementedError, "with_stack must be False"),
        (lambda: profile().stop(), ValueError, "the profile has not started"),
        (lambda: profile().table("speed"), ValueError, "table: sort_by must be one of"),
        (lambda: profile().table(row_limit=-2), ValueError, "row_limit must be at least -1"),
        (lambda: profile().export_chrome_trace(1), TypeError, "path must be a path"),
        (lambda: schedule(wait=0, warmup=0, active=0), ValueError, "active must be at least 1"),
        (lambda: record_function(1), TypeError, "record_function: name must be a str"),
        (lambda: while_recording(profile.start), ValueError, "has started already"),
        (lambda: while_recording(profile.events), ValueError, "must have stopped recording"),
        (lambda: while_recording(lambda _: profile().start()), ValueError, "only one profile"),
    ],
)
def test_misuse_is_refused_and_profiling_goes_on(call, kind, message):
    with pytest.raises(kind, match=re.escape(message)):
        call()
    with profile() as p:
        sf.ones(1)
    assert counts(p.events()) == {"ones": 1}
