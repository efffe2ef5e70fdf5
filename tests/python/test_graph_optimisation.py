"""Epilogues and packed weights: a graph gives the bits of eager code, whatever changes."""

import gc
import io
import re
import threading

import numpy as np
import pytest

import surefoot as sf
from graphs import Inference, Training, compiled
from harness import engine, python, room_for
from surefoot import nn
from surefoot.nn import functional as F


def kernels(graph):
    return re.findall(r"^ +\d+ (.*?) \[", repr(graph).split("plan(")[1], re.MULTILINE)


def bits(tensor):
    """Any NaN is as good as another."""
    values = tensor.detach().clone().numpy()
    return np.where(np.isnan(values), np.float32("nan"), values).view(np.int32).tolist()


def reloaded(graph, *examples):
    file = io.BytesIO()
    graph.save(file, *examples)
    return nn.Graph.load(io.BytesIO(file.getvalue()))


def allocated():
    gc.collect()
    sf.synchronize()
    return sf.memory.stats()["allocated_bytes"]


ACTIVATIONS = [
    ("relu", F.relu),
    ("relu", sf.relu_),
    ("clamp", lambda x: x.clamp(-0.3, 0.7)),
    ("clamp", lambda x: x.clamp(min=0.1)),
    ("clamp", lambda x: x.clamp(max=-0.1)),
    ("clamp", lambda x: x.clamp(2, 1)),
    ("clamp", lambda x: x.clamp(min=float("nan"))),
    ("hardtanh", F.relu6),
    ("hardtanh", F.hardtanh),
    ("leaky_relu", lambda x: F.leaky_relu(x, -0.2)),
    ("hardswish", F.hardswish),
    ("sigmoid", sf.sigmoid),
    ("tanh", sf.tanh),
    ("silu", F.silu),
    ("gelu", F.gelu),
    ("gelu", lambda x: F.gelu(x, approximate="tanh")),
]


@pytest.mark.parametrize(("name", "activation"), ACTIVATIONS)
@pytest.mark.parametrize("width", [3, 83])
def test_an_activation_joins_its_product(name, activation, width):
    sf.manual_seed(0)
    layer, x, other = nn.Linear(9, width), sf.randn(70, 9) * 3, sf.randn(70, width) * 3
    other[:2, :3] = sf.tensor([[float("nan"), float("inf"), -float("inf")], [-0.0, 1e30, -1e30]])

    def build(x, other):
        return activation(other + layer(x))

    graph = compiled(build)
    with sf.no_grad():
        assert bits(graph(x, other)) == bits(build(x, other))
    assert kernels(graph)[0].startswith(f"matmul 70x9x{width} + bias + residual + {name}")
    assert len(kernels(graph)) == 1


def test_activations_give_the_same_bits_without_vector_instructions():
    code = """
import surefoot as sf, surefoot.nn.functional as F
layer, x = sf.nn.Linear(9, 83), sf.randn(70, 9) * 4
for each in F.relu, F.relu6, F.leaky_relu, F.hardswish, sf.sigmoid, sf.tanh, F.silu, F.gelu:
    graph = type("G", (sf.nn.Graph,), {"build": lambda self, x: each(layer(x))})()
    print(graph(x).equal(each(layer(x))) and "1 kernels" in repr(graph))
"""
    assert python(code, SUREFOOT_ISA="portable").split() == ["True"] * 8


def test_a_loaded_graph_has_epilogues_and_packed_weights():
    sf.manual_seed(0)
    model, x = nn.Sequential(nn.Linear(9, 83), nn.GELU()), sf.randn(70, 9) * 3
    loaded = reloaded(Inference(model), x)
    with sf.no_grad():
        y = model[0](x)
    assert bits(loaded(x)) == bits(F.gelu(y.t()).t())  # a transposed operand is composed
    assert kernels(loaded) == ["matmul 70x9x83 + bias + gelu, weights packed once"]


LAYERS = {
    "one row": (lambda: nn.Linear(300, 70), (1, 300)),
    "panels": (lambda: nn.Linear(300, 70), (2, 19, 300)),
    "slices": (lambda: nn.Linear(2100, 33), (29, 2100)),
    "narrow": (lambda: nn.Linear(70, 3), (90, 70)),
    "direct": (lambda: nn.Conv2d(19, 31, 3, 2, 1), (2, 19, 11, 13)),
    "winograd, many tiles": (lambda: nn.Conv2d(32, 29, 3, padding=1), (1, 32, 47, 45)),
    "winograd, some tiles": (lambda: nn.Conv2d(70, 61, 3, padding=1), (1, 70, 23, 22)),
    "winograd, few tiles": (lambda: nn.Conv2d(150, 140, 3, padding=1), (1, 150, 7, 7)),
    "one tap": (lambda: nn.Conv2d(7, 19, 1), (2, 7, 17, 19)),
    "depthwise": (lambda: nn.Conv2d(19, 19, 3, groups=19), (2, 19, 9, 11)),
    "general": (lambda: nn.Conv1d(3, 5, 4), (2, 3, 21)),
    "transposed": (lambda: nn.ConvTranspose2d(17, 30, 3, 2), (2, 17, 5, 6)),
    "phases": (lambda: nn.ConvTranspose2d(9, 3, 4, 2, 1), (2, 9, 13, 12)),
}


@pytest.mark.parametrize("name", LAYERS)
def test_each_kernel_adds_a_residual_and_spreads_no_nan(name):
    sf.manual_seed(0)
    make, shape = LAYERS[name]
    layer, x = make(), sf.randn(shape)
    poisoned = x.clone()
    poisoned.view(-1)[[5, x.numel() // 2]] = sf.tensor([float("nan"), float("inf")])

    def build(x, residuals):
        return F.relu(layer(x) + residuals[1])

    graph = compiled(build)
    with sf.no_grad():
        residuals = sf.randn(2, *layer(x).shape)
        for given, threads in (x, 1), (poisoned, 2), (x, 3):
            with engine(threads=threads):
                made = graph(given, residuals)
            assert bits(made) == bits(build(given, residuals))
    [kernel] = kernels(graph)
    assert "+ bias + residual + relu" in kernel


@pytest.mark.parametrize("name", [name for name in LAYERS if len(LAYERS[name][1]) == 4])
def test_channels_that_are_last_give_the_same_bits_and_gradients(name):
    sf.manual_seed(0)
    make, shape = LAYERS[name]
    layer, x = make(), sf.randn(shape)

    def results(x):
        y = layer(x.requires_grad_())
        return [bits(z) for z in (y, *sf.autograd.grad(y.square().sum(), (x, layer.weight)))]

    last = sf.cat([x, x]).permute(0, 2, 3, 1).contiguous().permute(0, 3, 1, 2)[len(x) :]
    assert results(last) == results(x)
    assert bits(Inference(layer)(last.detach())) == bits(layer(x))


@pytest.mark.parametrize(
    ("after", "count"),
    [
        (lambda y, x, other: (y.relu(), y), 2),
        (lambda y, x, other: y + y, 2),
        (lambda y, x, other: y + x[:, :1], 2),
        (lambda y, x, other: y + x.t(), 2),
        (lambda y, x, other: y.t().relu() + x, 2),
        (lambda y, x, other: y[1:].relu(), 2),
        (lambda y, x, other: y.relu() + x, 2),
        (lambda y, x, other: y + x + x, 2),
        (lambda y, x, other: y.relu().tanh(), 2),
        (lambda y, x, other: y + x.exp(), 2),
        (lambda y, x, other: y.clamp(min=x), 2),
        (lambda y, x, other: y.double().relu().float(), 2),
        (lambda y, x, other: y.view(-1).relu(), 1),
        (lambda y, x, other: (y + other(x)).relu(), 2),
        (lambda y, x, other: y + other(y), 2),
    ],
)
def test_an_epilogue_takes_only_what_it_can_stand_for(after, count):
    sf.manual_seed(0)
    layer, other, x = nn.Linear(20, 20), nn.Linear(20, 20), sf.randn(20, 20)
    graph = compiled(lambda x: after(layer(x), x, other))
    with sf.no_grad():
        made, expected = graph(x), after(layer(x), x, other)
    assert list(map(bits, made)) == list(map(bits, expected))
    assert len(kernels(graph)) == count


def test_a_residual_is_read_before_it_is_overwritten():
    sf.manual_seed(0)
    layer = nn.Linear(20, 20)

    def build(x):
        y = layer(x)
        x[3] = 7
        x += y
        x[4] = 1
        return (layer(x) + x).relu()

    graph, ours = compiled(build), sf.randn(20, 20)
    theirs = ours.clone()
    with sf.no_grad():
        for _ in range(2):
            assert bits(graph(ours)) == bits(build(theirs))
    assert ours.equal(theirs)


def test_strips_take_their_part_of_a_residual():
    sf.manual_seed(0)
    layer = nn.Conv2d(2, 32, 3, padding=1)
    for shape in (4, 2, 80, 80), (1, 2, 112, 112):
        x, residual = sf.randn(shape), sf.randn(shape[0], 32, *shape[2:])
        graph = compiled(lambda x, residual: F.max_pool2d((layer(x) + residual).relu(), 2))
        with sf.no_grad():
            assert graph(x, residual).allclose(graph.build(x, residual), atol=1e-5)
        assert sum("+ residual + relu" in kernel for kernel in kernels(graph)) > 1


def test_training_fuses_relu_and_its_gradient():
    def make():
        sf.manual_seed(0)
        front = nn.Conv2d(2, 16, 3), nn.ReLU(), nn.Conv2d(16, 3, 3), nn.Flatten()
        model = nn.Sequential(*front, nn.Linear(12, 30), nn.ReLU(), nn.Linear(30, 4))
        return model, sf.optim.SGD(model.parameters(), 0.1)

    graph, (model, optimizer) = Training(*make()), make()
    x, labels = sf.randn(40, 2, 6, 6), sf.randint(4, (40,))
    for _ in range(3):
        optimizer.zero_grad()
        loss = F.cross_entropy(model(x), labels)
        loss.backward()
        optimizer.step()
        assert graph(x, labels).allclose(loss, atol=1e-6)
    assert sum(kernel.endswith("+ bias + relu") for kernel in kernels(graph)) == 2
    assert sum(kernel.endswith("+ relu gradient") for kernel in kernels(graph)) == 2
    assert "packed" not in repr(graph)


def step_of_an_optimizer(layer):
    layer.weight.grad = sf.ones_like(layer.weight)
    sf.optim.SGD([layer.weight], 0.1).step()


def write_through_numpy(layer):
    layer.weight.detach().numpy()[1] += 1


CHANGES = [
    step_of_an_optimizer,
    lambda layer: layer.load_state_dict({k: v * 2 for k, v in layer.state_dict().items()}),
    lambda layer: layer.weight.data.mul_(3),
    lambda layer: layer.weight.data[2].fill_(1),
    lambda layer: setattr(layer.weight, "data", layer.weight.data + 1),
    lambda layer: layer.reset_parameters(),
    write_through_numpy,
]


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize(
    "name", ["panels", "direct", "winograd, some tiles", "winograd, few tiles"]
)
def test_a_packed_weight_follows_each_change(name, change):
    sf.manual_seed(0)
    make, shape = LAYERS[name]
    layer, x = make(), sf.randn(shape)
    graph = Inference(layer)
    graph(x)
    assert kernels(graph)[0].endswith(", weights packed once")
    for calls in 2, 1, 1, 1, 4:
        change(layer)
        expected = layer(x)
        assert all(graph(x).equal(expected) for _ in range(calls))


def test_an_array_that_was_taken_earlier_still_changes_the_weight():
    layer, x = nn.Linear(30, 40), sf.randn(50, 30)
    graph = Inference(layer)
    graph(x)
    array = layer.weight.detach().numpy()
    for _ in range(80):
        array += 1
        assert graph(x).equal(layer(x))


def test_packed_weights_survive_a_change_of_algorithm():
    make, shape = LAYERS["winograd, some tiles"]
    layer, x = make(), sf.randn(shape)
    graph = Inference(layer)
    try:
        for on in True, False, True:
            sf.set_winograd(on)
            assert graph(x).equal(layer(x))
    finally:
        sf.set_winograd(True)


def test_plans_and_threads_share_one_packed_copy_and_free_it():
    layer, inputs = nn.Linear(512, 512), [sf.randn(rows, 512) for rows in (30, 40, 50)]
    expected = [layer(x).detach() for x in inputs]
    before, graph, agreed = allocated(), Inference(layer), []
    for x in inputs:
        graph(x)

    def call(graph):
        agreed.extend(graph(x).equal(y) for x, y in zip(inputs * 5, expected * 5, strict=True))

    threads = [threading.Thread(target=call, args=(graph,)) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert agreed == [True] * 45
    assert allocated() - before == layer.weight.nbytes
    del graph, threads, thread
    assert allocated() == before


def test_nothing_is_kept_of_arguments_or_when_memory_is_short():
    layer, x = nn.Linear(512, 512), sf.randn(30, 512)
    graph = compiled(F.linear)
    graph(x, layer.weight)
    assert "packed" not in repr(graph)

    graph, before = Inference(layer), allocated()
    with room_for(2**20):
        assert graph(x).equal(layer(x))
    assert allocated() == before
