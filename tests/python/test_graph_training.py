"""Training in a graph equals training in eager code, and a step that raises changes nothing."""

import copy
import re

import pytest

import surefoot as sf
from graphs import Inference, Training, assert_agree, batches, compiled, eager_step, twins
from harness import python
from surefoot import nn, optim
from surefoot.optim import lr_scheduler


def train_both(name, make, schedule=None, steps=20, tolerance=1e-4):
    ours, theirs = twins(name)
    data = batches(name, steps)
    optimizers = make(ours.parameters()), make(theirs.parameters())
    schedulers = [schedule and schedule(optimizer) for optimizer in optimizers]
    graph = Training(ours, optimizers[0], schedulers[0])
    sf.manual_seed(1)
    found = [graph(*batch) for batch in data]
    state = sf.get_rng_state()
    sf.manual_seed(1)
    expected = []
    for batch in data:
        expected.append(eager_step(theirs, optimizers[1], *batch))
        if schedule:
            schedulers[1].step()
    assert state.equal(sf.get_rng_state())
    assert_agree(found, expected, tolerance)
    assert_agree(ours.state_dict(), theirs.state_dict(), tolerance)
    assert_agree(*(each.state_dict()["state"] for each in optimizers), tolerance)
    assert all(parameter.grad is None for parameter in ours.parameters())
    return graph


@pytest.mark.parametrize("name", ["cnn", "lstm", "gru", "gpt"])
@pytest.mark.parametrize(
    "make", [lambda p: optim.SGD(p, 0.05, 0.9), lambda p: optim.AdamW(p, 0.01, eps=1e-4)]
)
def test_twenty_steps_agree_with_eager_code(name, make):
    graph = train_both(name, make)
    assert graph.builds.count == 2  # the first step makes the optimizer's state


@pytest.mark.parametrize(
    ("kind", "options", "is_recorded"),
    [
        (optim.SGD, {}, True),
        (optim.SGD, {"momentum": 0.9, "nesterov": True, "weight_decay": 0.1}, True),
        (optim.SGD, {"momentum": 0.5, "dampening": 0.5, "maximize": True}, True),
        (optim.Adam, {"amsgrad": True, "weight_decay": 0.1, "eps": 1e-3}, True),
        (optim.Adam, {"betas": (0.3, 0.0), "eps": 1e-3}, True),
        (optim.Adamax, {"eps": 1e-3}, True),
        (optim.NAdam, {"eps": 1e-3}, True),
        (optim.Adadelta, {}, True),
        (optim.Adagrad, {"lr_decay": 0.1, "eps": 1e-3}, True),
        (optim.RMSprop, {"momentum": 0.5, "centered": True, "eps": 1e-3}, True),
        (optim.RAdam, {}, False),
        (optim.Rprop, {}, False),
        (optim.ASGD, {}, False),
        (optim.Adafactor, {}, False),
    ],
)
def test_each_optimizer_follows_its_schedule(kind, options, is_recorded):
    graph = train_both(
        "mlp", lambda p: kind(p, 0.02, **options), lambda o: lr_scheduler.StepLR(o, 2, 0.5), 7
    )
    assert graph.builds.count <= 2
    assert graph._graph_state.training.is_recorded() == is_recorded


@pytest.mark.parametrize("kind", [optim.SGD, optim.Adam])
def test_a_cycling_momentum_needs_no_new_plan(kind):
    options = {"eps": 1e-3} if kind is optim.Adam else {}
    graph = train_both(
        "mlp", lambda p: kind(p, 0.1, **options), lambda o: lr_scheduler.OneCycleLR(o, 0.1, 9), 8
    )
    assert graph.builds.count == 2


class Sign(optim.Optimizer):
    def __init__(self, parameters):
        super().__init__(parameters, {"lr": 0.01})
        self.fails = False

    @sf.no_grad()
    def step(self):
        for parameter in self.param_groups[0]["params"]:
            self.state[parameter]["last"] = parameter.grad.clone()
            if parameter.grad.abs().max() > 1e-4:
                parameter.sub_(parameter.grad.tanh(), alpha=self.param_groups[0]["lr"])
            if self.fails:
                raise KeyError("half way")


def test_any_optimizer_runs_after_the_replay():
    assert train_both("mlp", Sign, steps=4).builds.count == 1


def everything(graph):
    return copy.deepcopy((graph.state_dict()["model"], graph.state_dict()["optimizer.0"]["state"]))


@pytest.mark.parametrize("steps_before", [0, 1, 3])
@pytest.mark.parametrize("make", [optim.Adam, optim.RAdam, Sign])
def test_a_failed_check_names_its_line_and_changes_nothing(make, steps_before):
    ours, theirs = twins("cnn")
    graph, other = Training(ours, make(ours.parameters())), make(theirs.parameters())
    *good, (x, labels) = batches("cnn", steps_before + 1)
    for batch in good:
        graph(*batch)
    before, stream = everything(graph), sf.get_rng_state()
    bad = labels.clone()
    bad[5] = 12
    with pytest.raises(IndexError) as eager:
        eager_step(theirs, other, x, bad)
    sf.set_rng_state(stream)
    with pytest.raises(IndexError, match=r"\(in build at .*graphs.py:\d+\)$") as replayed:
        graph(x, bad)
    assert str(replayed.value).startswith(str(eager.value))
    assert_agree(everything(graph), before, 0)
    assert sf.get_rng_state().equal(stream)
    assert graph(x, labels).isfinite()


def test_an_optimizer_that_raises_changes_nothing():
    model, _ = twins("mlp")
    optimizer = Sign(model.parameters())
    graph = Training(model, optimizer)
    first, second = batches("mlp", 2)
    graph(*first)
    before, optimizer.fails = everything(graph), True
    with pytest.raises(KeyError):
        graph(*second)
    assert_agree(everything(graph), before, 0)


def test_it_shares_everything_with_eager_code():
    ours, theirs = twins("mlp")
    optimizers = [optim.SGD(model.parameters(), 0.1, 0.9) for model in (ours, theirs)]
    graph = Training(ours, optimizers[0])
    saved = copy.deepcopy(ours.state_dict())
    held = ours[0].weight.detach().clone()
    array = ours[3].weight.detach().numpy()

    def rebind(model, optimizer):
        model[0].weight.data = sf.full((8, 6), 0.25).tril()

    def set_option(model, optimizer):
        optimizer.param_groups[0].update(lr=0.3, weight_decay=0.01)

    changes = [
        lambda model, optimizer: None,
        lambda model, optimizer: model.load_state_dict(saved),
        lambda model, optimizer: eager_step(model, optimizer, x, labels),
        lambda model, optimizer: optimizer.load_state_dict(copy.deepcopy(optimizer.state_dict())),
        lambda model, optimizer: model[3].bias.data.mul_(2),
        lambda model, optimizer: model[0].bias.requires_grad_(False),
        lambda model, optimizer: model.eval(),
        lambda model, optimizer: model.train(),
        lambda model, optimizer: setattr(model[1], "momentum", 0.5),
        lambda model, optimizer: model[2].register_forward_hook(lambda m, x, y: y * 2),
        rebind,
        set_option,
    ]
    for change, (x, labels) in zip(changes, batches("mlp", len(changes)), strict=True):
        change(ours, optimizers[0])
        change(theirs, optimizers[1])
        for _ in range(3):
            assert_agree(graph(x, labels), eager_step(theirs, optimizers[1], x, labels))
        assert_agree(ours.state_dict(), theirs.state_dict())
    assert held.equal(saved["0.weight"])
    assert_agree(sf.tensor(array), theirs[3].weight.detach())


def test_gradients_accumulate_over_parts_of_the_batch():
    ours, theirs = twins("mlp")
    graph, optimizer = (
        Training(ours, optim.SGD(ours.parameters(), 0.1)),
        optim.SGD(theirs.parameters(), 0.1),
    )
    graph.config.set_gradient_accumulation_steps(2)
    for x, labels in batches("mlp", 3):
        optimizer.zero_grad()
        parts = zip(x.chunk(2), labels.chunk(2), strict=True)
        losses = sf.stack([nn.functional.cross_entropy(theirs(a), b) for a, b in parts])
        losses.mean().backward()
        optimizer.step()
        assert_agree(graph(x, labels), losses.detach())
    assert_agree(ours.state_dict(), theirs.state_dict())
    with pytest.raises(ValueError, match="must be a multiple of the 2 gradient accumulation steps"):
        graph(x[:7], labels[:7])


def test_amp_and_a_scaler_that_skips_the_steps_that_overflow():
    ours, theirs = twins("mlp")
    graph, optimizer = (
        Training(ours, optim.SGD(ours.parameters(), 0.1)),
        optim.SGD(theirs.parameters(), 0.1),
    )
    scalers = [sf.amp.GradScaler("cpu", 2.0**22, growth_interval=3) for _ in range(2)]
    graph.config.enable_amp(True, dtype=sf.float16)
    graph.set_grad_scaler(scalers[0])
    for x, labels in batches("mlp", 12):
        optimizer.zero_grad()
        with sf.autocast("cpu", sf.float16):
            loss = nn.functional.cross_entropy(theirs(x), labels)
        scalers[1].scale(loss).backward()
        scalers[1].step(optimizer)
        scalers[1].update()
        assert_agree(graph(x, labels), loss.detach())
    assert 2**10 < scalers[0].get_scale() == scalers[1].get_scale() < 2**22
    assert_agree(ours.state_dict(), theirs.state_dict())
    assert graph.builds.count == 1


def test_clipping_checkpointing_and_an_average_of_the_weights():
    def step(model, average, x, labels):
        scores = sf.utils.checkpoint.checkpoint(model, x, use_reentrant=False)
        loss = nn.functional.cross_entropy(scores, labels)
        loss.backward()
        average.data = average.data * 0.9 + model[0].weight.data * 0.1
        return loss.detach(), nn.utils.clip_grad_norm_(model.parameters(), 0.5)

    ours, theirs = twins("cnn")
    averages = [sf.zeros(8, 3, 3, 3) for _ in range(2)]
    graph = compiled(lambda *batch: step(ours, graph.average, *batch), average=averages[0])
    graph.add_optimizer(optim.SGD(ours.parameters(), 0.1))
    optimizer = optim.SGD(theirs.parameters(), 0.1)
    for seed, batch in enumerate(batches("cnn", 3)):
        sf.manual_seed(seed)
        found = graph(*batch)
        sf.manual_seed(seed)
        optimizer.zero_grad()
        assert_agree(found, step(theirs, averages[1], *batch))
        optimizer.step()
    assert_agree(*averages)
    assert len(graph._graph_state.plans) == 1


def test_a_state_dict_resumes_training():
    def make():
        model, _ = twins("mlp")
        optimizer = optim.Adam(model.parameters(), 0.1)
        return Training(model, optimizer, lr_scheduler.StepLR(optimizer, 2))

    first, second = make(), make()
    data = batches("mlp", 6)
    for batch in data[:3]:
        first(*batch)
    state = copy.deepcopy(first.state_dict())
    assert list(state) == ["model", "optimizer.0", "lr_sch.0"]
    second(*data[5])
    before = everything(second)
    with pytest.raises(ValueError, match="param_groups"):
        second.load_state_dict({**state, "optimizer.0": {}})
    assert_agree(everything(second), before, 0)
    second.load_state_dict(state)
    assert_agree([second(*b) for b in data[3:]], [first(*b) for b in data[3:]], 0)


def test_a_copy_trains_its_own_lazy_model():
    sf.manual_seed(0)
    model = nn.Sequential(nn.LazyLinear(10))
    graph = Training(model, optim.SGD(model.parameters(), 0.1, 0.9))
    first, *rest = batches("mlp", 4)
    graph(*first)
    other = copy.deepcopy(graph)
    assert_agree([other(*batch) for batch in rest], [graph(*batch) for batch in rest], 0)
    assert other.model[0].weight is not model[0].weight


def sgd():
    return optim.SGD([sf.ones(1, requires_grad=True)])


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda g: g.add_optimizer(3), TypeError, "optim must be an Optimizer, got int"),
        (lambda g: g.add_optimizer(optim.LBFGS([sf.ones(1)])), ValueError, "not need a closure"),
        (lambda g: g.add_optimizer(sgd(), lr_sch=1), TypeError, "lr_sch must be an LRScheduler"),
        (lambda g: g.add_optimizer(sgd(), lr_scheduler.StepLR(sgd(), 1)), ValueError, "of optim"),
        (lambda g: g.set_grad_scaler(2.0), TypeError, "grad_scaler must be a GradScaler"),
        (lambda g: g.config.set_gradient_accumulation_steps(0), ValueError, "at least 1, got 0"),
        (lambda g: g.config.enable_amp(dtype=sf.int8), ValueError, "dtype must be float16"),
        (lambda g: g.load_state_dict({"other": {}}), ValueError, "must have the keys []"),
        (lambda g: g.to_dot(), ValueError, "must have been called once"),
    ],
)
def test_bad_settings_are_refused(call, kind, message):
    graph = compiled(lambda x: x + 1)
    with pytest.raises(kind, match=re.escape(message)):
        call(graph)
    assert graph(sf.ones(1)).item() == 2


def test_a_training_graph_must_call_backward():
    graph = compiled(lambda x: x + 1)
    graph.add_optimizer(sgd())
    with pytest.raises(ValueError, match=re.escape("build must call backward()")):
        graph(sf.ones(1))


def test_an_argument_that_the_optimizer_trains_gets_its_gradient():
    images = [sf.ones(3, requires_grad=True) for _ in range(3)]
    graph = compiled(lambda a, b: (a * b).sum().backward())
    graph.add_optimizer(optim.SGD(images[:2], 0.25))
    for place in 0, 1, 0:
        graph(images[place], images[2])
    assert [image[0].item() for image in images] == [0.5, 0.75, 1]
    graph._graph_state.training.optimizers[0].param_groups[0]["params"] = images[1:]
    graph(images[0], images[2])
    assert [image[0].item() for image in images] == [0.5, 0.75, 0.875]


def test_a_module_that_is_not_trained_keeps_its_gradients():
    model, critic = nn.Linear(2, 2), iter([nn.Linear(2, 1)] * 2)
    graph = compiled(lambda x: next(critic)(model(x)).sum().backward())
    graph.add_optimizer(optim.SGD(model.parameters()))
    graph(sf.ones(2))
    assert next(critic).weight.grad is model.weight.grad is None


def test_a_schedule_that_runs_out_stops_the_next_step():
    model, _ = twins("mlp")
    optimizer = optim.SGD(model.parameters(), 0.1)
    graph = Training(
        model, optimizer, lr_scheduler.LambdaLR(optimizer, lambda n: rates[n] if n else 1)
    )
    rates, (batch,) = [1, 0.5], batches("mlp", 1)
    graph(*batch), graph(*batch)
    before = everything(graph)
    with pytest.raises(IndexError):
        graph(*batch)
    assert_agree(everything(graph), before, 0)
    rates += [0.25, 0.125]
    graph(*batch)
    assert optimizer.param_groups[0]["lr"] == 0.0125


def test_an_optimizer_that_raises_leaves_the_random_stream_and_the_arguments():
    model = nn.Linear(2, 2)
    graph = compiled(lambda x: nn.functional.dropout(model(x.add_(1))).sum().backward())
    graph.add_optimizer(optimizer := Sign(model.parameters()))
    graph(x := sf.zeros(2))
    stream, optimizer.fails = sf.get_rng_state(), True
    with pytest.raises(KeyError):
        graph(x)
    assert sf.get_rng_state().equal(stream)
    assert x.tolist() == [1, 1]


@pytest.mark.parametrize(
    ("finish", "message"),
    [
        (lambda loss, s: (loss.backward(), s.optimizer.step()), "cannot step an optimizer"),
        (lambda loss, s: (loss.backward(), s.step()), "StepLR: a graph cannot replay"),
        (lambda loss, s: s.scaler.scale(loss).backward(), "without scale()"),
    ],
)
def test_what_is_implicit_must_not_be_done_twice(finish, message):
    weight = sf.ones(1, requires_grad=True)
    optimizer = optim.SGD([weight])
    scheduler, graph = (
        lr_scheduler.StepLR(optimizer, 1),
        compiled(lambda: finish(weight, scheduler)),
    )
    scheduler.scaler = sf.amp.GradScaler("cpu")
    graph.add_optimizer(optimizer)
    graph.set_grad_scaler(scheduler.scaler)
    optimizer.step()
    with pytest.raises(ValueError, match=re.escape(message)):
        graph()
    assert (weight.item(), scheduler.last_epoch) == (1, 0)


def test_clipping_scaled_gradients_gives_a_warning():
    weight = sf.ones(1, requires_grad=True)
    graph = compiled(lambda: (weight.backward(), nn.utils.clip_grad_norm_(weight, 1.0)))
    graph.add_optimizer(optim.SGD([weight]))
    graph.set_grad_scaler(sf.amp.GradScaler("cpu"))
    with pytest.warns(UserWarning, match="the GradScaler has yet to unscale"):
        graph()


def test_build_may_step_an_optimizer_of_its_own():
    weight = sf.zeros(1, requires_grad=True)
    optimizer = optim.SGD([weight], 1.0)
    with pytest.raises(RuntimeError, match="a graph has gradients only after add_optimizer"):
        compiled(lambda: (weight * 2).backward())()
    graph = compiled(sf.enable_grad()(lambda: (weight.backward(), optimizer.step())))
    for optimizer.param_groups[0]["lr"] in 1.0, 1.0, 0.5:
        graph()
    assert weight.item() == -2.5


def test_a_plain_mean_of_the_batch_statistics():
    ours, theirs = nn.BatchNorm1d(3, momentum=None), nn.BatchNorm1d(3, momentum=None)
    graph = Inference(ours)
    for x in sf.randn(4, 5, 3):
        assert_agree(graph(x), theirs(x).detach())
    assert_agree(ours.state_dict(), theirs.state_dict())


def test_a_transformer_takes_any_mask():
    model = nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 8), 1).eval()
    graph, x = Inference(model), sf.randn(3, 2, 4)
    for mask in nn.Transformer.generate_square_subsequent_mask(3), sf.randn(3, 3):
        assert_agree(graph(x, mask), model(x, mask).detach())


def test_a_state_dict_has_all_that_the_graph_holds():
    def make():
        scale, inner = nn.Parameter(sf.randn(2)), Inference(nn.Linear(2, 2))
        return compiled(sf.exp, layers=[nn.Linear(2, 2)], inner=inner, scale=scale)

    first, second = make(), make()
    assert list(first.state_dict()) == ["layers.0", "inner", "scale"]
    second.load_state_dict(first.state_dict())
    assert_agree(second.state_dict(), first.state_dict(), 0)
    assert second.scale.equal(first.scale)


@pytest.mark.parametrize("kind", [optim.Adam, optim.RAdam])
def test_a_lazy_model_outlasts_a_recording_that_is_undone(kind):
    model, ((x, labels),) = nn.LazyLinear(10), batches("mlp", 1)
    graph = Training(model, kind(model.parameters()))
    with pytest.raises(IndexError):
        graph(x, labels + 10)
    assert nn.parameter.is_lazy(model.weight)
    assert graph(x, labels) > graph(x, labels) > nn.functional.cross_entropy(model(x), labels)


def test_ctrl_c_that_comes_too_late_lets_the_step_finish():
    code = """
        import signal, surefoot as sf
        weight = sf.zeros(1, requires_grad=True)
        optimizer = sf.optim.SGD([weight], 1.0, momentum=0.5)
        scheduler = sf.optim.lr_scheduler.StepLR(optimizer, 1, 0.5)
        class Step(sf.nn.Graph):
            def build(self):
                weight.backward()
        graph, run = Step(), sf._C._graph_run
        graph.add_optimizer(optimizer, scheduler)
        # A map makes no bytecode between the two calls, where Python would take the signal.
        import _thread, functools, operator
        def late(*args):
            calls = _thread.interrupt_main, functools.partial(run, *args)
            return list(map(operator.methodcaller("__call__"), calls))[1]
        sf._C._graph_run = late
        try:
            graph()
        except KeyboardInterrupt:
            print(weight.item(), len(optimizer.state), scheduler.last_epoch)
    """
    assert python(code).split() == ["-1.0", "1", "1"]
