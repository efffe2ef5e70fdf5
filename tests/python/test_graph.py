"""A replay equals a call of `build`, and nothing is frozen in silently."""

import collections
import dataclasses
import gc
import re
import threading
import weakref
from pathlib import Path

import numpy as np
import pytest

import surefoot as sf
from graphs import MODELS, Counter, Inference, assert_agree, compiled, twins
from harness import engine, python, room_for
from surefoot import nn
from surefoot.nn import functional as F


def kernels(graph):
    """Of the latest plan, what each kernel does."""
    return re.findall(r"^ +\d+ (.*)$", repr(graph).split("plan(")[1], re.MULTILINE)


def overwrite(x, y):
    x[1:, ::2] = y[:-1, ::2] * 2
    y.t().mul_(x.t())
    return x.sum()


def swap(x, y):
    former = x.clone()
    x.copy_(y)
    y.copy_(former)
    return x, y, x


def write_to_a_clone(x, y):
    other = x.clone()
    other[0] = 1
    y.copy_(y.flip(0))
    return other, x[0]


PROGRAMS = [
    lambda x, y: (x * y + 1).tanh() / (y.abs() + 2),
    lambda x, y: (x, x, y[1], x.t(), x[:, :1].expand(-1, 3), x[:0]),
    lambda x, y: F.layer_norm(x, x.shape[1:]).softmax(-1) @ y.t(),
    lambda x, y: (x.cumsum(0), y.sort(1).indices, x.topk(2).values, x.max(0), x.cumprod(1)),
    lambda x, y: sf.cat([x, sf.ones(2, x.shape[1]), F.pad(y, (0, 0, 1, 1), value=3)]),
    lambda x, y: x.gather(1, y.argsort(1)).index_add(0, sf.tensor([0, 0]), y[:2]),
    lambda x, y: (x.half() * y.bfloat16().half(), (x * 9).int() // 2, x > y, x.double().mean()),
    lambda x, y: (sf.complex(x, y).exp() * 2j).sum(0),
    lambda x, y: F.max_pool2d(F.interpolate(x[None, None], scale_factor=2), 3, return_indices=True),
    lambda x, y: F.scaled_dot_product_attention(*[x[None, None]] * 3, dropout_p=0.5),
    lambda x, y: F.scaled_dot_product_attention(*[x[None].double()] * 3, dropout_p=0.5),
    lambda x, y: (sf.randn_like(x), F.dropout(y), sf.rand(7).multinomial(2)),
    lambda x, y: x[: int(sf.arange(4).sum() // 2)] * sf.tensor([2.0, 3.0]).tolist()[1],
    lambda x, y: sf.func.grad(lambda z: (z.sin() * y).sum())(x),
    lambda x, y: sf.from_numpy(np.arange(x.shape[1])) + sf.vmap(sf.dot)(x, y)[:, None],
    overwrite,
    swap,
    write_to_a_clone,
]


@pytest.mark.parametrize("size", [4, 80])
@pytest.mark.parametrize("program", [*PROGRAMS, lambda x, y: sf.randperm(9)])
def test_a_replay_has_the_bits_of_eager_code(program, size):
    graph = compiled(program)
    for seed in range(3):
        found = []
        for run in graph, program:
            sf.manual_seed(seed)
            x, y = sf.randn(size + seed, size + 1)[seed:], sf.randn(size + 1, size).t()
            found.append((run(x, y), x, y, sf.rand(1)))
        assert_agree(*found, 0)
    assert len(graph._graph_state.plans) == 1


@pytest.mark.parametrize("fusion", [True, False])
@pytest.mark.parametrize("name", MODELS)
def test_inference_agrees_and_follows_the_weights(name, fusion):
    model, other = twins(name)
    other(MODELS[name][1](8))  # which moves its statistics
    graph, x = Inference(model.eval()), MODELS[name][1](3)
    first = next(model.parameters())
    changes = [
        lambda: None,
        lambda: model.load_state_dict(other.state_dict()),
        lambda: first.data.mul_(2),
        lambda: first.data[0].fill_(0.5),
        lambda: setattr(first, "data", sf.randn_like(first)),
        lambda: first.detach().numpy().fill(0.25),
        lambda: first.detach().numpy()[1:].fill(0.1),
        lambda: model.double(),
    ]
    with engine(fusion=fusion):
        for change in changes:
            change()
            x = x.to(first.dtype) if x.is_floating_point() else x
            result = graph(x)
            assert not result.requires_grad
            assert_agree(result, model(x).detach(), 2e-5)


def test_the_step_is_optimised_as_a_whole():
    model, _ = twins("cnn")
    table = sf.randn(5, 10)

    def build(x):
        x.exp().sum()
        return model(x) + model(x) + (table @ table.t()).sum()

    graph = compiled(build, model=model.eval())
    assert_agree(graph(x := sf.randn(2, 3, 12, 12)), build(x).detach())
    assert [re.sub(r" \d.*\[", " [", kernel).split(" ->")[0] for kernel in kernels(graph)] == [
        "convolution [conv2d + batch_norm + relu]",
        "max pool [max_pool2d]",
        "convolution [conv2d + batch_norm + relu]",
        "matmul [linear]",
        "map of [add x2]",
    ]
    assert "memory: 11.25 KiB planned for " in repr(graph)
    assert graph.to_dot().count("->") > 7
    assert graph.to_dot().startswith('digraph "Compiled" {')


@pytest.mark.parametrize(
    ("after", "count"),
    [
        (lambda y, c: (3 - y) / c * 2 + c, 1),
        (lambda y, c: -(y - c), 1),
        (lambda y, c: c / y, 2),
        (lambda y, c: y * y, 2),
        (lambda y, c: y * c.transpose(0, -1), 2),
        (lambda y, c: (y * c, y), 2),
        (lambda y, c: y.transpose(1, 2) * c, 2),
    ],
)
def test_only_a_scale_and_shift_of_each_channel_is_folded(after, count):
    sf.manual_seed(0)
    layer, c = nn.Conv1d(2, 4, 2), sf.rand(4, 1) + 1
    graph = compiled(lambda x: after(layer(x), c))
    with sf.no_grad():
        assert_agree(graph(x := sf.randn(4, 2, 5)), after(layer(x), c), 1e-4)
    assert len(kernels(graph)) == count


@pytest.mark.parametrize("batch", [1, 2, 3])
def test_large_activations_exist_only_in_strips(batch):
    sf.manual_seed(0)
    first, second, slope = nn.Conv2d(1, 64, 3, padding=1), nn.Conv2d(64, 2, 1), sf.rand(112)

    def build(x):
        return second(F.max_pool2d(first(x).relu() * slope, 4))

    graph, x = compiled(build), sf.randn(batch + 1, 1, 112, 112)[1:]
    assert_agree(graph(x), build(x).detach())
    with room_for(batch * 64 * 112 * 112 * 4 * 3 // 4):
        assert graph(x).shape == (batch, 2, 28, 28)


Pair = collections.namedtuple("Pair", ["first", "second"])


@dataclasses.dataclass
class Box:
    values: list
    name: str


def test_containers_and_one_plan_for_each_signature():
    builds = Counter()

    def build(pair, *, box, scale=1.0):
        builds.count += 1
        return {
            "sum": Pair(pair.first + box.values[0] * scale, None),
            1: Box([pair.second], box.name),
        }

    graph, x = compiled(build), sf.ones(2)
    graph.config.set_cache_size(3)
    calls = [(x, 1.0, 1), (x, 1.0, 1), (x, 2.0, 2), (x[:1], 2.0, 3), (x, 1.0, 3)]
    calls += [(x.double(), 1.0, 4), (x, 1.0, 4), (x, 2.0, 5)]
    for value, scale, count in calls:
        result = graph(Pair(value, 7), box=Box([value], "a"), scale=scale)
        assert result["sum"].first.equal(value + scale)
        assert result[1] == Box([7], "a")
        assert builds.count == count
    assert len(graph._graph_state.plans) == 3


@pytest.mark.parametrize(
    "build",
    [
        lambda x: x.sum().item(),
        lambda x: x if x.sum() > 0 else -x,
        lambda x: x[x > 0],
        lambda x: x.nonzero(),
        lambda x: x.unique(),
        lambda x: x.tolist(),
        lambda x: str(x),
        lambda x: x.numpy(),
        lambda x: sf.zeros(x.long()[0, 0]),
        lambda x: sf.rand(1).item(),
        lambda x: WEIGHT.item(),
        lambda x: sf.linalg.inv(x),
        lambda x: sf.fft.fft(x),
        lambda x: x.data_ptr(),
        lambda x: sf.manual_seed(0),
    ],
)
def test_what_a_replay_cannot_repeat_is_refused_with_its_line(build):
    line = build.__code__.co_firstlineno
    with pytest.raises(RuntimeError, match=rf"a graph cannot .* at .*test_graph.py:{line}\)$"):
        compiled(build)(sf.eye(2))
    assert (sf.ones(1) + 1).item() == 2


WEIGHT = sf.ones(1)


@pytest.mark.parametrize(
    ("build", "bad"),
    [
        (lambda i: F.embedding(i, sf.eye(3)), [[0, 1], [7, 2]]),
        (lambda i: sf.arange(3)[i.t()], [[0, -4], [1, 2]]),
        (lambda i: 6 // i, [[1, 1], [1, 0]]),
        (lambda i: F.one_hot(i * 2 - 2, 3), [[1, 1], [1, 3]]),
        (lambda i: F.binary_cross_entropy(i / 2, sf.ones(2, 2)), [[1, 5], [1, 1]]),
        (lambda i: sf.distributions.Normal(0, i / 4).entropy(), [[1, 1], [-1, 1]]),
        (lambda i: sf.bernoulli(i / 2) * 0, [[-1, 1], [1, 1]]),
    ],
)
def test_checks_of_contents_are_replayed(build, bad):
    graph, good, bad = compiled(build), sf.tensor([[1, 2], [2, 1]]), sf.tensor(bad)
    with pytest.raises(RuntimeError) as eager:
        build(bad)
    for _ in range(2):
        with pytest.raises(eager.type) as replayed:
            graph(bad)
        where = f" (in <lambda> at {__file__}:{build.__code__.co_firstlineno})"
        assert str(replayed.value) == f"{eager.value}{where}"
        assert_agree(graph(good), build(good), 0)


def test_a_cache_is_written_in_place_and_restored_after_a_failure():
    def build(cache, position, value, token):
        cache[:, position] = value
        cache[0, :2] += 1
        return F.embedding(token, cache @ cache.t())

    graph = compiled(build)
    ours, theirs = sf.zeros(3, 50), sf.zeros(3, 50)
    for step in range(4):
        arguments = sf.tensor([step, step, 7]), sf.randn(3, 3)
        with pytest.raises(IndexError, match="embedding: input"):
            graph(ours, *arguments, sf.tensor([3]))
        assert ours.equal(theirs)
        assert graph(ours, *arguments, sf.tensor([1])).equal(
            build(theirs, *arguments, sf.tensor([1]))
        )
    assert not any("of 150 " in kernel for kernel in kernels(graph))
    with pytest.raises(ValueError, match="input 0 must not share memory"):
        graph(ours, arguments[0], ours.flatten()[:9].view(3, 3), sf.tensor([1]))
    frozen = np.zeros((3, 50), np.float32)
    frozen.flags.writeable = False
    with pytest.raises(ValueError, match="must be writable"):
        graph(sf.from_numpy(frozen), *arguments, sf.tensor([1]))


class Stateful(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("mean", sf.zeros(2))
        self.table, self.last, self.builds = None, None, Counter()

    def forward(self, x):
        self.builds.count += 1
        if self.table is None:
            self.table = sf.arange(2.0)
        self.mean = self.mean * 0.5 + x
        before, self.last = self.last, x
        return self.mean + self.table + (0 if before is None else before)


def test_state_that_build_rebinds_is_carried_on():
    ours, theirs = Stateful(), Stateful()
    graph, inputs = Inference(ours), [sf.full((2,), float(step)) for step in range(6)]
    assert_agree([graph(x) for x in inputs], [theirs(x) for x in inputs], 0)
    assert ours.mean.equal(theirs.mean)
    assert ours.builds.count == 3
    assert [x[0].item() for x in inputs] == list(range(6))


def test_a_closure_and_a_counter_are_not_frozen():
    total = sf.zeros(1)

    def build(x):
        nonlocal total
        total = total + x
        graph.calls += 1
        return total * graph.calls

    graph = compiled(build, calls=0)
    with pytest.warns(UserWarning, match="build changes the attribute 'calls'"):
        assert [graph(sf.ones(1)).item() for _ in range(11)] == [n * n for n in range(1, 12)]


def test_a_module_that_is_no_attribute_is_watched_too():
    dropout = nn.Dropout(1.0)
    graph = compiled(lambda x: nn.ReLU()(dropout(x)))
    for training in True, False, True, False:
        dropout.train(training)
        assert graph(sf.ones(1)).item() == (not training)
    assert len(graph._graph_state.plans) == 2


def test_a_failed_build_leaves_no_trace():
    module, kept = Stateful(), []

    def build(x):
        kept.append(module(x))
        WEIGHT.add_(1)
        raise KeyError("late")

    with pytest.raises(KeyError):
        compiled(build, module=module)(sf.ones(2))
    assert module.table is None
    assert module.mean.tolist() == [0, 0]
    assert WEIGHT.item() == 1
    (x,) = kept
    uses = [sf.sum, sf.exp, sf.clone, sf.Tensor.tolist, sf.Tensor.numpy, sf.Tensor.zero_, sf.sort]
    uses += [lambda x: x @ x, lambda x: x[:1].fill_(1), lambda x: x[sf.tensor([0])]]
    for use in [*uses, sf.Tensor.share_memory_, compiled(sf.exp), lambda x: x[0].item()]:
        with pytest.raises(ValueError, match="made in the build of a graph that has not run"):
            use(x)


def test_a_generator_of_ones_own_advances():
    ours, theirs = sf.Generator().manual_seed(3), sf.Generator().manual_seed(3)
    graph = compiled(lambda: (sf.rand(3, generator=ours), sf.rand(2)))
    for _ in range(3):
        assert graph()[0].equal(sf.rand(3, generator=theirs))
    ours = sf.Generator().manual_seed(4)
    assert graph()[0].equal(sf.rand(3, generator=theirs.manual_seed(4)))


def test_graphs_nest_and_are_freed():
    inner = Inference(nn.Linear(2, 2))
    outer = compiled(lambda x: inner(inner(x)), inner=inner)
    for _ in range(2):
        assert_agree(outer(x := sf.randn(3, 2)), inner(inner(x)))
        inner.model = nn.Linear(2, 2)
    weight = weakref.ref(inner.model.weight)
    inner = outer = None
    gc.collect()
    assert weight() is None


def test_threads_share_a_plan():
    graph, found = Inference(nn.Linear(200, 200)), {}
    inputs = sf.randn(4, 64, 200)
    graph(inputs[0])

    def work(number):
        found[number] = [graph(inputs[number]) for _ in range(20)]

    threads = [threading.Thread(target=work, args=(number,)) for number in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert all(y.equal(graph(inputs[n])) for n in range(4) for y in found[n])


def test_a_lack_of_memory_changes_nothing():
    count = sf.zeros(1)
    graph = compiled(lambda x: (count.add_(1), (x @ x @ x).sum()))
    graph(x := sf.ones(300, 300))
    with room_for(100_000), pytest.raises(MemoryError, match="Graph: out of memory"):
        graph(x)
    assert graph(x)[0].item() == 2


def test_ctrl_c_stops_a_long_replay_and_changes_nothing():
    code = """
        import signal, surefoot as sf
        count = sf.zeros(1)
        class Long(sf.nn.Graph):
            def build(self, x):
                count.add_(1)
                return x.expand(1 << 40).sum()
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        try:
            Long()(sf.ones(1))
        except KeyboardInterrupt:
            print(count.item())
    """
    assert python(code).strip() == "0.0"


def test_the_guide_trains_saves_and_loads(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "graphs.md").read_text()
    monkeypatch.chdir(tmp_path)
    sf.manual_seed(0)
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], scope := {})
    assert scope["accuracy"] > 0.9


class Forgetful(nn.Graph):
    def __init__(self):
        pass


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: nn.Graph()(), NotImplementedError, "Graph: the graph has no build method"),
        (lambda: Forgetful()(), RuntimeError, "__init__ must call super().__init__() first"),
        (lambda: compiled(sf.exp)(np.ones(2)), TypeError, "the arguments must be tensors"),
        (lambda: compiled(object)(), TypeError, "the results of build must be tensors"),
        (lambda: compiled(len)((x := []).append(x) or x), ValueError, "nested at most 64 deep"),
        (lambda: compiled(sf.exp)(sf.ones(1, device="meta")), NotImplementedError, "has no data"),
        (lambda: compiled(sf.mm)(sf.ones(1, 2), sf.ones(1, 2)), ValueError, "mm: "),
    ],
)
def test_bad_calls_are_refused(call, kind, message):
    with pytest.raises(kind, match=re.escape(message)):
        call()
