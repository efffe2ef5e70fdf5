"""A graph follows the Python state that its step reads, and repeats what the step does to it."""

import collections
import dataclasses
import functools
import io
import random
import sys
import threading
import types

import numpy as np
import pytest

import surefoot as sf
from graphs import Counter, Inference, Training, assert_agree, batches, compiled, twins
from surefoot import nn, optim

SCALE = 1.0
PROGRAM = sys.modules[__name__]


@dataclasses.dataclass(slots=True)
class Slotted:
    scale: float = 1.0


class Settings:
    scale = 1.0
    steps = 0

    @property
    def doubled(self):
        return self.scale * 2


@sf.no_grad()
def scaled(x):
    return x * SCALE


@pytest.mark.parametrize(
    ("make", "read", "change"),
    [
        (lambda: None, lambda s: scaled(1), lambda s, m: m.setattr(PROGRAM, "SCALE", 3.0)),
        (lambda: types.SimpleNamespace(scale=1), lambda s: s.scale, None),
        (Slotted, lambda s: s.scale, None),
        (Settings, lambda s: s.doubled, None),
        (Settings, lambda s: s.doubled, lambda s, m: m.setattr(Settings, "scale", 3.0)),
        (types.SimpleNamespace, lambda s: getattr(s, "scale", 1), None),
        (lambda: {"a": [1]}, lambda s: s["a"][0], lambda s, m: s["a"].insert(0, 3)),
        (
            lambda: functools.partial(Settings.doubled.fget, Settings()),
            lambda s: s(),
            lambda s, m: setattr(s.args[0], "scale", 3),
        ),
        (
            lambda: optim.SGD([sf.ones(1)], 1.0),
            lambda s: s.param_groups[0]["lr"],
            lambda s, m: s.param_groups[0].update(lr=3.0),
        ),
    ],
)
def test_what_the_code_names_is_watched(make, read, change, monkeypatch):
    source, builds = make(), []

    def build(x):
        builds.append(None)
        return x * read(source)

    graph, x = compiled(build), sf.ones(1)
    before = graph(x).item()
    change(source, monkeypatch) if change else setattr(source, "scale", 3)
    assert graph(x).item() == graph(x).item() == read(source) != before
    assert len(builds) == 2


def test_what_the_code_does_not_use_is_not_watched():
    settings, builds = Settings(), 0

    def build(x):
        nonlocal builds
        builds += 1
        return x * settings.scale

    graph = compiled(build)
    for settings.steps in range(3):
        graph(sf.ones(1))
    assert builds == 1


def test_a_count_in_a_dict_is_followed_if_it_is_used():
    counts = {"builds": 0, "scale": 1, "step": 0}

    def logging(x):
        counts["builds"] += 1
        return x * counts["scale"]

    def stepping(x):
        counts["step"] += 1
        return x * counts["step"]

    graph = compiled(logging)
    assert [graph(sf.ones(1)).item() for counts["scale"] in (1, 1, 2, 2)] == [1, 1, 2, 2]
    assert counts["builds"] == 2
    graph = compiled(stepping)
    assert [graph(sf.ones(1)).item() for _ in range(3)] == [1, 2, 3]


def recurrent(s, x):
    h, c = s.hidden or (x * 0, x * 0)
    s.hidden = h * 0.5 + x, c + h
    return s.hidden[1]


def layers(s, x):
    s.hidden = s.hidden or [[x + 1], x + 2]
    s.hidden[0][0] = s.hidden[0][0] + s.hidden[1]
    s.hidden[1].add_(x)
    return s.hidden[0][0] * 1


def delayed(s, x):
    before, s.hidden = s.hidden, x
    return x if before is None else x - before


def growing(s, x):
    s.hidden = x if s.hidden is None else sf.cat([s.hidden, x])
    return s.hidden.sum()


def alternating(s, x):
    s.hidden = not s.hidden
    return x + s.hidden


def statistics(s, x):
    s.hidden = {"shape": x.shape, "sizes": [1, 2], "mean": x.mean()}
    return x


def remembering(s, x):
    s.hidden = x.shape
    return x


def counting(s, x):
    s.hidden = s.hidden or 0
    s.hidden += 1
    return x * s.hidden


@pytest.mark.parametrize("holder", [nn.Module, types.SimpleNamespace])
@pytest.mark.parametrize(
    "step", [recurrent, layers, delayed, growing, alternating, statistics, remembering, counting]
)
def test_state_goes_on_and_can_be_kept_and_reset(step, holder):
    ours, theirs, builds = holder(), holder(), Counter()

    def build(x):
        builds.count += 1
        return step(ours, x)

    found = []
    for state, run in (ours, compiled(build)), (theirs, functools.partial(step, theirs)):
        seen, counts = [], []
        for length in 1, 1, 4, 4, 4, 4:
            state.hidden = None
            for number in range(length):
                seen.append(run(sf.full((2,), number + 1.0)))
                seen += [] if step is layers else [state.hidden]
            counts.append(builds.count)
        found.append(seen)
        assert counts[-1] == counts[-2] or step in (layers, counting)
    assert_agree(*found, 0)


def row_of_a_table(s, x):
    if s.a is None:
        s.a = sf.zeros(2, 2)
        s.b = s.a[1]
    s.b.add_(x)
    return s.a.sum()


def one_tensor_twice(s, x):
    if s.a is None:
        s.a = s.b = sf.zeros(2)
    s.b.add_(x)
    return s.a.sum()


def taking_turns(s, x):
    if s.a is None:
        s.a, s.b = s.pair
    s.a.add_(x)
    s.a, s.b = s.b, s.a
    return s.a * s.pair[0]


def one_list_twice(s, x):
    if s.a is None:
        s.a = s.b = [x * 0]
    s.a[0] = s.a[0] + x
    return s.b[0]


def the_argument_itself(s, x):
    s.a = x.add_(1)
    return s.a * 2


@pytest.mark.filterwarnings("ignore:.*calls in a row")
@pytest.mark.parametrize(
    "step", [row_of_a_table, one_tensor_twice, taking_turns, one_list_twice, the_argument_itself]
)
def test_state_that_shares_memory_goes_on_sharing_it(step):
    found = []
    for wrap in compiled, lambda build: build:
        state, x, seen = nn.Module(), sf.ones(2), []
        state.pair = sf.zeros(2), sf.ones(2)
        run = wrap(functools.partial(step, state))
        for length in 1, 1, 1, 1, 4, 4:
            state.a = None
            seen += [run(x) for _ in range(length)]
        found.append((seen, state.pair, x))
    assert_agree(*found, 0)


def test_features_that_a_hook_keeps_are_each_calls_own():
    model, features, kept = nn.Linear(3, 3), {}, []
    model.register_forward_hook(lambda module, args, output: features.update(last=output))
    graph = Inference(model)
    for rows in 2, 3, 2, 2, 3, 3, 2, 2:
        kept.append((graph(sf.randn(rows, 3)), features.pop("last")))
    assert all(a.equal(b) for a, b in kept)


def test_a_tensor_that_is_replaced_between_calls_becomes_an_input():
    graph = compiled(lambda x: x * graph.mask, mask=None)
    for value in range(12):
        graph.mask = sf.full((2,), value)
        assert graph(sf.ones(2)).tolist() == [value] * 2


def test_two_graphs_set_the_mode_that_each_needs():
    layer = nn.Dropout(1.0)
    graphs = [compiled(lambda x, mode=mode: layer.train(mode)(x)) for mode in (False, True)]
    for mode in 0, 1, 0, 0, 1, 1, 0, 1:
        assert graphs[mode](sf.ones(1)).item() == 1 - mode
        assert layer.training == mode


def test_tensors_that_trade_their_data():
    a, b = sf.zeros(1), sf.ones(1)

    def build(x):
        a.data, b.data, x.data = b.data, a.data, x + 1
        return a + 0

    graph, x = compiled(build), sf.zeros(1)
    assert [graph(x).item() for _ in range(4)] == [1, 0, 1, 0]
    assert x.item() == 4


def test_changes_to_the_containers_of_arguments_reach_the_caller():
    def build(cache, x, *, log):
        cache["sum"] = cache["sum"] + cache.pop("extra")
        log.append(x * 2)

    graph, cache = compiled(build), {"sum": sf.zeros(1)}
    for value in 1.0, 2.0, 3.0:
        cache["extra"], log = sf.tensor([value]), ["start"]
        graph(cache, cache["extra"], log=log)
        assert [log[0], log[1].item()] == ["start", value * 2]
    assert_agree(cache, {"sum": sf.tensor([6.0])})
    assert len(graph._graph_state.plans) == 1


class Batch(dict):
    pass


@pytest.mark.parametrize(
    "value",
    [
        *(np.int64(2), np.float32(0.5), np.True_, slice(1, None), ..., range(3)),
        *(Batch(a=1), collections.defaultdict(list, a=1), collections.UserDict(a=1)),
        types.SimpleNamespace(a=1),
    ],
    ids=lambda value: type(value).__name__,
)
def test_other_kinds_of_argument(value):
    graph = compiled(lambda value: value)
    assert graph(value) == graph(value) == value
    assert type(graph(value)) is type(value.item() if isinstance(value, np.generic) else value)
    assert len(graph._graph_state.plans) == 1


def test_hooks_that_come_later_are_run():
    model, _ = twins("mlp")
    graph, (batch,) = Training(model, optim.SGD(model.parameters(), 0.1)), batches("mlp", 1)
    weight = model[0].weight
    for hook in (
        lambda: weight.register_hook(sf.zeros_like),
        lambda: nn.modules.module.register_module_forward_hook(lambda module, x, y: y * 0),
    ):
        graph(*batch)
        before = weight.detach().clone()
        with hook():
            graph(*batch)
        assert weight.equal(before)
        graph(*batch)
        assert not weight.equal(before)


@pytest.mark.parametrize("draw", [random.random, np.random.rand])
def test_pythons_random_numbers_give_a_warning(draw):
    with pytest.warns(UserWarning, match="each replay will use the same ones") as caught:
        compiled(lambda x: x * draw())(sf.ones(1))
    assert caught[0].filename == __file__


def test_a_file_carries_state_on_or_says_that_it_cannot():
    ours, theirs, x = nn.Module(), nn.Module(), sf.ones(2)
    ours.hidden = theirs.hidden = None
    graph = compiled(lambda x: recurrent(ours, x))
    with pytest.warns(UserWarning, match="save: build changes the attribute 'hidden'") as caught:
        graph.save(io.BytesIO(), x)
    assert caught[0].filename == __file__
    assert_agree(graph(x), recurrent(theirs, x))
    graph.save(file := io.BytesIO())
    loaded = nn.Graph.load(io.BytesIO(file.getvalue()))
    for _ in range(3):
        assert_agree([loaded(x), graph(x)], [recurrent(theirs, x)] * 2)


def test_threads_take_turns_to_train():
    model, _ = twins("mlp")
    graph, data = Training(model, optim.Adam(model.parameters())), batches("mlp", 5)
    threads = [threading.Thread(target=lambda: [graph(*b) for b in data]) for _ in range(3)]
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    finally:
        sys.setswitchinterval(interval)
    assert model[1].num_batches_tracked == 15
    assert graph.builds.count == 2
