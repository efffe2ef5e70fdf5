"""Data, tensor and pipeline parallelism, from ordinary model code, match one process."""

import copy
from pathlib import Path

import pytest

import ranks
import surefoot as sf
import surefoot.nn.functional as F
from spreading import B, S, assert_same, bytes_sent, everyone, labels
from surefoot import nn

pair = ranks.World(__file__, 2)
row = ranks.World(__file__, 3)
mesh = ranks.World(__file__, 4)


def whole(placement):
    return [B] * placement.ranks.ndim


def placed(tensor, placement, sbp):
    return tensor.to_global(placement, whole(placement)).to_global(sbp=sbp)


def train(model, optimizer, loss_of, steps=3):
    sf.manual_seed(1)
    losses = []

    def closure():
        optimizer.zero_grad()
        losses.append(loss_of(model))
        losses[-1].backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        return losses[-1]

    for _ in range(steps):
        optimizer.step(closure)
    return [loss.item() for loss in losses]


def assert_alike(model, alone, tolerance=1e-4):
    for name, tensor in alone.state_dict().items():
        assert_same(model.state_dict()[name], tensor, name, tolerance)


def sgd(model):
    return sf.optim.SGD(model.parameters(), 0.1, momentum=0.9)


def check_data_parallel():
    sf.manual_seed(0)
    layers = nn.Conv2d(2, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()
    alone = nn.Sequential(*layers, nn.Dropout(0.2), nn.Linear(16, 5))
    images, targets = sf.randn(7, 2, 6, 6), labels(5, 7)
    model = copy.deepcopy(alone)
    optimizer = sgd(model)  # made before the parameters are global
    model.to_global(everyone(), B)
    x, y = (placed(tensor, everyone(), S(0)) for tensor in (images, targets))
    assert model(x).sbp == (S(0),)
    assert alone(images) is not None
    wanted = train(alone, sgd(alone), lambda m: F.cross_entropy(m(images), targets))
    assert train(model, optimizer, lambda m: F.cross_entropy(m(x), y)) == pytest.approx(
        wanted, 1e-4
    )
    assert_alike(model, alone)
    assert {p.grad.sbp for p in model.parameters()} == {(B,)}


@pair.case
def test_data_parallel_on_two_ranks():
    check_data_parallel()


@row.case
def test_data_parallel_on_three_ranks():
    check_data_parallel()


class Block(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.heads = heads
        self.first, self.second = nn.LayerNorm(width), nn.LayerNorm(width)
        self.q, self.k, self.v, self.out = (nn.Linear(width, width) for _ in range(4))
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, x):
        batch, length, width = x.shape
        normed = self.first(x)
        q, k, v = (
            layer(normed).view(batch, length, self.heads, -1).transpose(1, 2)
            for layer in (self.q, self.k, self.v)
        )
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.out(mixed.transpose(1, 2).reshape(batch, length, width))
        return x + self.down(F.gelu(self.up(self.second(x))))


@mesh.case
def test_a_tensor_parallel_transformer_block():
    sf.manual_seed(0)
    alone, inputs, targets = Block(64, 4), sf.randn(4, 3, 64), sf.randn(4, 3, 64)
    model = copy.deepcopy(alone).to_global(everyone(), [B, B])
    for layers, dim in ((model.q, model.k, model.v, model.up), 0), ((model.out, model.down), 1):
        for layer in layers:
            layer.to_global(sbp=[B, S(dim)])
    x, y = (placed(tensor, everyone(), [S(0), B]) for tensor in (inputs, targets))
    wanted = train(alone, sgd(alone), lambda m: F.mse_loss(m(inputs), targets))
    assert train(model, sgd(model), lambda m: F.mse_loss(m(x), y)) == pytest.approx(wanted, 1e-4)
    assert_alike(model, alone)
    assert model.up.weight.to_local().shape == model.up.weight.grad.to_local().shape == (128, 64)
    # Only activations move forwards, and the smallest weight would be more than all of them.
    assert bytes_sent(lambda: model(x)) <= 2 * x.to_local().nbytes < model.q.weight.nbytes / 2


class Stages(nn.Module):
    def __init__(self):
        super().__init__()
        self.early = nn.Sequential(nn.Embedding(9, 6), nn.Dropout(0.2), nn.Tanh())
        self.late = nn.Sequential(nn.Linear(6, 6), nn.Dropout(0.2), nn.Linear(6, 4))

    def forward(self, x):
        x = self.early(x)
        return self.late(x.to_global(self.late[0].weight.placement) if x.is_global else x)


@row.case
def test_a_pipeline_of_two_stages():
    sf.manual_seed(0)
    first, last = (sf.placement("cpu", r) for r in ([0], range(1, sf.env.get_world_size())))
    alone, tokens, targets = Stages(), labels(9, 5), labels(4, 5)
    model = copy.deepcopy(alone)
    model.early.to_global(first, B)
    model.late.to_global(last, B)
    x, y = placed(tokens, first, S(0)), placed(targets, last, S(0))
    losses = train(model, sgd(model), lambda m: F.cross_entropy(m(x), y))
    wanted = train(alone, sgd(alone), lambda m: F.cross_entropy(m(tokens), targets))
    assert losses == pytest.approx(wanted, 1e-4)
    assert_alike(model, alone)
    assert bool(model.early[0].weight.to_local().numel()) == (sf.env.get_rank() == 0)


OPTIMIZERS = [
    name
    for name, kind in vars(sf.optim).items()
    if isinstance(kind, type) and issubclass(kind, sf.optim.Optimizer) and name != "Optimizer"
]


@row.cases([(name,) for name in OPTIMIZERS])
def test_split_parameters_shard_the_optimizer(name):
    sf.manual_seed(0)
    alone = nn.Sequential(nn.Linear(4, 7, bias=name != "Muon"), nn.Tanh(), nn.Linear(7, 2, False))
    inputs = sf.randn(40, 4)
    model = copy.deepcopy(alone).to_global(everyone(), B).to_global(sbp=S(0))
    x = placed(inputs, everyone(), S(0))
    options = {"max_iter": 2} if name == "LBFGS" else {}
    ours, theirs = (
        getattr(sf.optim, name)(m.parameters(), 0.01, **options) for m in (model, alone)
    )
    wanted = train(alone, theirs, lambda m: m(inputs).square().mean(), 2)
    tolerance = 2**-8 if name == "Muon" else 1e-4  # it sums in bfloat16
    assert train(model, ours, lambda m: m(x).square().mean(), 2) == pytest.approx(wanted, tolerance)
    assert_alike(model, alone, tolerance)
    if name == "Adam":
        assert ours.state[model[0].weight]["exp_avg_sq"].sbp == (S(0),)


LAYERS = {
    "encoder": lambda: nn.TransformerEncoderLayer(4, 2, 8, 0.1, batch_first=True),
    "synchronised norm": lambda: nn.BatchNorm1d(3),
    "lstm": lambda: nn.LSTM(4, 3, batch_first=True),
    "weight norm": lambda: nn.utils.parametrizations.weight_norm(nn.Conv1d(3, 2, 2)),
}


@row.cases([(name,) for name in LAYERS])
def test_layers_run_unchanged(name):
    sf.manual_seed(0)
    alone, inputs = LAYERS[name](), sf.randn(6, 3, 4)
    model = nn.SyncBatchNorm.convert_sync_batchnorm(copy.deepcopy(alone)).to_global(everyone(), B)
    x = placed(inputs, everyone(), S(0))
    for module, given in (alone, inputs), (model, x):
        train(module, sgd(module), lambda m, given=given: m(given)[0].sin().sum(), 1)
    assert_alike(model, alone)


class Step(nn.Graph):
    def __init__(self, model, scaled):
        super().__init__()
        self.model, optimizer = model, sgd(model)
        self.add_optimizer(optimizer, sf.optim.lr_scheduler.StepLR(optimizer, 1, 0.5))
        self.config.set_gradient_accumulation_steps(2)
        self.set_grad_scaler(sf.amp.GradScaler("cpu", 8.0, enabled=scaled))

    def build(self, x):
        loss = self.model(x).square().mean()
        loss.backward()
        return loss


@row.cases([(False,), (True,)])
def test_a_graph_runs_global_tensors_eagerly(scaled):
    sf.manual_seed(0)
    alone, inputs = nn.Linear(4, 3), sf.randn(12, 4)
    model, x = copy.deepcopy(alone).to_global(everyone(), B), placed(inputs, everyone(), S(0))
    ours, theirs = Step(model, scaled), Step(alone, scaled)
    for _ in range(3):
        assert_same(ours(x), theirs(inputs), tolerance=1e-4)
    assert_alike(model, alone)
    assert model.weight.grad is None


def check_zero():
    sf.manual_seed(0)
    alone, inputs, spread = nn.Linear(5, 7), sf.randn(8, 5), whole(everyone())[1:]
    model = copy.deepcopy(alone).to_global(everyone(), [B, *spread])
    x = placed(inputs, everyone(), [S(0), *spread])
    ours, theirs = Step(model, False), Step(alone, False)
    for step in range(3):  # by the second, there is momentum to split
        ours.config.enable_zero(step > 0, stage=2, shard_min_size=4)
        assert_same(ours(x), theirs(inputs), tolerance=1e-4)
    assert_alike(model, alone)
    momentum = ours.state_dict()["optimizer.0"]["state"][0]["momentum_buffer"]
    assert (model.weight.sbp, model.bias.sbp) == ((S(0), *spread), (B, *spread))
    assert momentum.sbp == model.weight.sbp


@row.case
def test_a_graph_with_zero_splits_what_is_large_enough():
    check_zero()


@mesh.case
def test_a_graph_with_zero_splits_along_the_batch_s_axis():
    check_zero()


@row.case
def test_a_graph_finds_global_modules_in_a_list():
    class Listed(nn.Graph):
        def build(self):
            return self.layers[0].weight.sum()

    graph = Listed()
    graph.layers = [nn.LayerNorm(4).to_global(everyone(), B)]
    assert graph().item() == 4


def test_the_example_trains():
    script = Path(__file__).parents[2] / "examples" / "train_global.py"
    done = ranks.launch(script, 2, "--steps", "20")
    assert done.returncode == 0, done.stderr
    losses = [float(line.split()[-1]) for line in done.stdout.splitlines() if "loss" in line]
    assert losses[-1] < losses[0]
