"""A graph replays on a GPU as it does on the CPU."""

import gc
import io

import pytest

import surefoot as sf
from harness import python
from surefoot import nn


class Step(nn.Graph):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def build(self, images, labels=None):
        if labels is None:
            return self.model(images)
        loss = nn.functional.cross_entropy(self.model(images), labels)
        loss.backward()
        return loss


def test_training_checks_and_saved_files():
    images, labels, found, files = sf.randn(8, 1, 6, 6), sf.randint(0, 3, (8,)), {}, {}
    for device in "cpu", "cuda":
        sf.manual_seed(0)
        layers = nn.Conv2d(1, 4, 3, bias=False), nn.BatchNorm2d(4), nn.MaxPool2d(2), nn.Dropout()
        model = nn.Sequential(*layers, nn.Flatten(), nn.Linear(16, 3)).to(device)
        graph, x, y = Step(model), images.to(device), labels.to(device)
        graph.add_optimizer(sf.optim.Adam(model.parameters(), 0.01))
        losses = [graph(x, y).cpu() for _ in range(3)]
        with pytest.raises(IndexError, match=r"cross_entropy: target\[0\] .* got 3 \(in build"):
            graph(x, sf.full_like(y, 3))
        losses.append(graph(x, y).cpu())
        Step(model.eval()).save(file := io.BytesIO(), x)
        files[device] = file.getvalue()
        found[device] = losses, model(x).cpu()
    sf.testing.assert_close(found["cuda"], found["cpu"], rtol=1e-3, atol=1e-3)
    for device in "cpu", "cuda":
        result = nn.Graph.load(io.BytesIO(files["cuda"]), device)(images.to(device))
        sf.testing.assert_close(result.cpu(), found["cuda"][1], rtol=1e-4, atol=1e-4)
    with pytest.raises(NotImplementedError, match="a kernel for the graph's max pool of float32"):
        nn.Graph.load(io.BytesIO(files["cpu"]), "cuda")


def trained(device, steps=7, before_step=lambda step: None):
    """Each step has other random numbers, another rate, and inputs at another address."""
    sf.manual_seed(0)
    layers = nn.Conv2d(1, 4, 3), nn.Tanh(), nn.Dropout(), nn.Flatten(), nn.Linear(64, 3)
    model = nn.Sequential(*layers).to(device)
    graph, optimizer = Step(model), sf.optim.Adam(model.parameters(), 0.01)
    graph.add_optimizer(optimizer, lr_sch=sf.optim.lr_scheduler.ExponentialLR(optimizer, 0.5))
    images, labels = sf.randn(steps, 289).to(device), sf.randint(0, 3, (steps, 8)).to(device)
    losses = []
    for step in range(steps):
        before_step(step)
        batch = images[step, :288].view(8, 1, 6, 6)  # every fourth is aligned
        if step == 5:
            with pytest.raises(IndexError, match=r"target\[0\] .* got 3"):
                graph(batch, sf.full_like(labels[0], 3))
        losses.append(graph(batch, labels[step]))
    return [each.detach().cpu() for each in (*losses, *model.parameters())]


def test_what_varies_advances_in_each_replay():
    sf.testing.assert_close(trained("cuda"), trained("cpu"), rtol=1e-4, atol=1e-4)


@pytest.mark.filterwarnings("ignore:a graph is replayed kernel by kernel")
@pytest.mark.parametrize("at", [2, 4])
@pytest.mark.parametrize(
    ("call", "status"),
    [
        ("cuStreamBeginCapture", 900),
        ("unsafe in a capture", 1),
        ("cudnnBackendExecute", 5003),
        ("cublasLtMatmul", 15),
        ("cuGraphInstantiate", 1),
        ("cuGraphInstantiate", 2),
        ("cuGraphLaunch", 1),
        ("cuGraphExecKernelNodeSetParams", 1),
        ("cuGraphExecChildGraphNodeSetParams", 1),
    ],
)
def test_a_refusal_changes_no_result(emulator, call, status, at):
    found = trained("cuda", 6, lambda step: emulator.fail(call, status, int(step == at)))
    sf.testing.assert_close(found, trained("cpu", 6), rtol=1e-4, atol=1e-4)


class Function(nn.Graph):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def build(self, *inputs):
        return self.function(*inputs)


def layers(x, weight):
    return ((x @ weight).tanh() @ weight).cumsum(1).sort().values.softmax(1) @ weight


def test_a_steady_replay_is_one_launch(emulator):
    gc.collect()
    live = emulator.library.emulator_live_graphs()
    graph, x, weight = Function(layers), sf.randn(4, 40).cuda(), sf.randn(40, 40).cuda()
    expected = layers(x, weight).cpu()
    names = "cuGraphLaunch", "cuLaunchKernel", "cublasLtMatmul", "cuGraphInstantiate", "cuMemAlloc"
    for _ in range(4):
        before = [emulator.calls(name) for name in names]
        assert sf.equal(graph(x, weight).cpu(), expected)
    assert [emulator.calls(name) for name in names] == [before[0] + 1, *before[1:]]
    del graph
    gc.collect()
    assert emulator.library.emulator_live_graphs() == live


def test_a_replay_follows_memory_that_moves_and_settings_that_change():
    graph, x, weight = Function(layers), sf.randn(4, 40).cuda(), sf.randn(40, 40).cuda()
    kept = []
    for step in range(8):
        sf.set_float32_matmul_precision("high" if step in (4, 5) else "highest")
        kept.append((graph(x, weight), layers(x, weight), x := x + 1))
        sf.cuda.empty_cache()
    for found, expected, _ in kept:
        assert sf.equal(found, expected)


def test_a_write_to_a_cache_is_undone_if_a_later_check_fails():
    def remember(cache, place, x, index):
        cache[place] = (x @ x).tanh() @ x
        return (cache @ x).softmax(1)[index]

    graph, cache, x = Function(remember), sf.zeros(8, 2).cuda(), sf.randn(2, 2).cuda()
    for step in range(3):
        graph(cache, sf.tensor([2 * step, 2 * step + 1]).cuda(), x, sf.tensor([0]).cuda())
    before = cache.cpu()
    with pytest.raises(IndexError, match="got 8"):
        graph(cache, sf.tensor([6, 7]).cuda(), x, sf.tensor([8]).cuda())
    assert sf.equal(cache.cpu(), before)
    assert before.any(1).tolist() == [True] * 6 + [False] * 2


@pytest.mark.parametrize(("choice", "printed"), [("on", "2"), ("off", "0"), ("no", "got 'no'")])
def test_cuda_graphs_can_be_switched_off(emulator, choice, printed):
    code = f"""
        import ctypes, os, surefoot as sf
        class Powers(sf.nn.Graph):
            def build(self, x):
                return x @ x @ x @ x
        graph, x = Powers(), sf.ones(2, 2).cuda()
        try:
            assert [graph(x)[0, 0].item() for _ in range(3)] == [8] * 3
        except ValueError as error:
            raise SystemExit(print(error))
        if os.fork() == 0:
            del graph
            os._exit(0)
        assert os.wait()[1] == 0
        print(ctypes.CDLL({emulator.library._name!r}).emulator_calls(b"cuGraphLaunch"))
    """
    assert python(code, SUREFOOT_CUDA_GRAPHS=choice, PYTHONWARNINGS="ignore").endswith(printed)


def test_attention_in_a_graph_is_cudnns(emulator):
    def attention(x):
        return nn.functional.scaled_dot_product_attention(x, x * gain, x, is_causal=True)

    def step(x):
        attention(x).float().square().sum().backward()
        return gain.grad

    gain = nn.Parameter(sf.ones(8, dtype=sf.float16, device="cuda"))
    graph, memory = Function(step), sf.randn(1024).half().cuda()
    graph.add_optimizer(sf.optim.SGD([gain], 0))
    for offset in 0, 8, 3:
        x = memory[offset : offset + 512].view(1, 1, 64, 8)
        before = emulator.calls("cudnnBackendExecute")
        found = graph(x)
        assert emulator.calls("cudnnBackendExecute") - before == 2
        gain.grad = None
        sf.testing.assert_close(found, step(x))
