"""Optimizers, against their formulas."""

import re

import numpy as np
import pytest

import surefoot as sf
from surefoot import nn, optim
from surefoot.optim.optimizer import register_optimizer_step_pre_hook

START, *GRADIENTS = np.random.RandomState(0).randn(7, 4)


def sgd(momentum=0, dampening=0, weight_decay=0, nesterov=False, maximize=False):
    p, velocity = START, None
    for g in GRADIENTS:
        g = (-g if maximize else g) + weight_decay * p
        velocity = g if velocity is None else momentum * velocity + (1 - dampening) * g
        p = p - 0.1 * (g + momentum * velocity if nesterov else velocity)
    return p


def adam(betas=(0.9, 0.999), eps=1e-8, weight_decay=0, amsgrad=False, maximize=False, shrink=0):
    p, m, v, peak = START, 0, 0, 0
    for t, g in enumerate(GRADIENTS, 1):
        g = (-g if maximize else g) + weight_decay * p
        m, v = betas[0] * m + (1 - betas[0]) * g, betas[1] * v + (1 - betas[1]) * g * g
        peak = np.maximum(peak, v) if amsgrad else v
        step = m / (1 - betas[0] ** t) / (np.sqrt(peak / (1 - betas[1] ** t)) + eps)
        p = p - 0.1 * (step + shrink * p)
    return p


@pytest.mark.parametrize("resume", [False, True])
@pytest.mark.parametrize(
    ("kind", "formula", "options"),
    [
        (optim.SGD, sgd, {}),
        (optim.SGD, sgd, {"momentum": 0.9, "dampening": 0.2, "weight_decay": 0.1}),
        (optim.SGD, sgd, {"momentum": 0.9, "nesterov": True, "maximize": True}),
        (optim.Adam, adam, {"eps": 0.1, "weight_decay": 0.1}),
        (optim.Adam, adam, {"betas": (0.5, 0.6), "amsgrad": True, "maximize": True}),
        (optim.AdamW, lambda: adam(shrink=0.01), {}),
    ],
)
def test_steps(kind, formula, options, resume):
    p = nn.Parameter(sf.tensor(START))
    optimizer = kind([p], lr=0.1, **options)
    for gradient in GRADIENTS:
        p.grad = sf.tensor(gradient)
        optimizer.step()
        if resume:
            saved, optimizer = optimizer.state_dict(), kind([p])
            optimizer.load_state_dict(saved)
    np.testing.assert_allclose(p.tolist(), formula(**options), rtol=1e-9)


# The results and the names in the state are PyTorch's.
@pytest.mark.parametrize(
    ("kind", "options", "expected", "names"),
    [
        (
            optim.Adadelta,
            {"weight_decay": 0.1},
            [1.763205, 0.400416, 0.97752, 2.24034],
            "step square_avg acc_delta",
        ),
        (
            optim.Adagrad,
            {"lr_decay": 0.1, "initial_accumulator_value": 0.5},
            [1.616292, 0.471157, 0.79885, 2.231477],
            "step sum",
        ),
        (
            optim.Adamax,
            {"maximize": True},
            [2.034255, 0.236621, 1.337203, 2.226316],
            "step exp_avg exp_inf",
        ),
        (
            optim.NAdam,
            {"weight_decay": 0.1, "decoupled_weight_decay": True},
            [1.440662, 0.503425, 0.589863, 2.199831],
            "step mu_product exp_avg exp_avg_sq",
        ),
        (
            optim.RAdam,
            {"betas": (0.5, 0.99)},
            [1.418074, 0.483722, 0.695474, 2.174562],
            "step exp_avg exp_avg_sq",
        ),
        (
            optim.RMSprop,
            {"momentum": 0.5, "centered": True},
            [-1.353135, 1.721733, -3.590422, 3.435784],
            "step square_avg momentum_buffer grad_avg",
        ),
        (
            optim.ASGD,
            {"t0": 2, "lambd": 0.1},
            [1.305255, 0.5164, 0.658236, 2.127107],
            "step eta mu ax",
        ),
        (optim.Rprop, {}, [1.524052, 0.425157, -0.014254, 2.345893], "step prev step_size"),
        (
            optim.Adafactor,
            {"weight_decay": 0.1},
            [1.238293, 0.601421, 0.516257, 2.24159],
            "step row_var col_var",
        ),
        (optim.Muon, {}, [1.346213, 0.508714, 0.684951, 1.74081], "momentum_buffer"),
    ],
)
def test_other_optimizers_and_exact_resume(kind, options, expected, names):
    results = []
    for resume in (False, True):
        p = nn.Parameter(sf.tensor(START).view(2, 2))
        optimizer = kind([("weight", p)], lr=0.1, **options)
        for gradient in GRADIENTS:
            p.grad = sf.tensor(gradient).view(2, 2)
            optimizer.step()
            if resume:
                saved, optimizer = optimizer.state_dict(), kind([p])
                optimizer.load_state_dict(saved)
        results.append(p.flatten().tolist())
    assert results[0] == results[1] == pytest.approx(expected, abs=1e-6)
    assert list(optimizer.state_dict()["state"][0]) == names.split()
    assert optimizer.param_groups[0]["param_names"] == ["weight"]


@pytest.mark.parametrize("options", [{"lr": 0.5}, {"line_search_fn": "strong_wolfe"}])
def test_lbfgs_finds_the_bottom_of_a_curved_valley(options):
    x, y = (nn.Parameter(sf.tensor(value, dtype=sf.float64)) for value in (-1.0, [0.5]))

    def closure():
        optimizer.zero_grad()
        loss = (1 - x) ** 2 + 10 * (y - x * x).square().sum()
        loss.backward()
        return loss

    optimizer = optim.LBFGS([x, y], history_size=5, **options)
    assert optimizer.step(closure).item() == 6.5
    for _ in range(4):
        saved, optimizer = optimizer.state_dict(), optim.LBFGS([x, y])
        optimizer.load_state_dict(saved)
        optimizer.step(closure)
    assert [x.item(), y.item()] == pytest.approx([1, 1], abs=1e-3)


def test_state_dict_hooks_and_global_hooks():
    optimizer, calls = optim.SGD([nn.Parameter(sf.ones(1))]), []
    optimizer.register_state_dict_pre_hook(lambda _: calls.append("second"))
    optimizer.register_state_dict_pre_hook(lambda _: calls.append("first"), prepend=True)
    optimizer.register_state_dict_post_hook(lambda _, saved: {"inner": saved})
    optimizer.register_load_state_dict_pre_hook(lambda _, saved: saved["inner"])
    optimizer.register_load_state_dict_post_hook(lambda _: calls.append("loaded"))
    optimizer.load_state_dict(optimizer.state_dict())
    with register_optimizer_step_pre_hook(lambda *_: calls.append("step")):
        optimizer.step()
    optimizer.step()
    assert calls == ["first", "second", "loaded", "step"]


def test_closure_hooks_and_zero_grad():
    p, calls = nn.Parameter(sf.ones(1)), []
    optimizer = optim.AdamW([p])
    optimizer.register_step_post_hook(lambda *_: calls.append("post"))
    assert optimizer.step(lambda: p.sum().backward() or "loss") == "loss"
    assert calls == ["post"]
    assert list(optimizer.state_dict()["state"][0]) == ["step", "exp_avg", "exp_avg_sq"]
    optimizer.zero_grad(set_to_none=False)
    assert p.grad.tolist() == [0]
    optimizer.zero_grad()
    assert p.grad is None


def test_a_refused_step_changes_nothing():
    a, b = nn.Parameter(sf.ones(1)), nn.Parameter(sf.ones(1))
    optimizer = optim.Adam([{"params": a}, {"params": b}])
    (a + b).sum().backward()
    optimizer.param_groups[1]["lr"] = -1
    with pytest.raises(ValueError, match="Adam: lr must be finite and at least 0, got -1"):
        optimizer.step()
    assert (a.item(), len(optimizer.state)) == (1, 0)
    optimizer.param_groups[1]["lr"] = 0.5
    optimizer.step()
    assert b.item() == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda p: optim.SGD(p), TypeError, "params must be an ordered iterable"),
        (lambda p: optim.SGD([]), ValueError, "params must not be empty"),
        (lambda p: optim.SGD([p * 2]), ValueError, "params[0] must be a leaf"),
        (lambda p: optim.SGD([{"params": p}, {"params": p}]), ValueError, "already in another"),
        (lambda p: optim.SGD([p], nesterov=True), ValueError, "nesterov needs a positive momentum"),
        (lambda p: optim.Adam([p], betas=(0.9, 1)), ValueError, "betas must each be in [0, 1)"),
        (lambda p: optim.Adam([p], differentiable=True), NotImplementedError, "differentiable"),
        (lambda p: optim.RMSprop([p], alpha=2), ValueError, "alpha must be in [0, 1], got 2"),
        (lambda p: optim.Rprop([p], etas=(2, 3)), ValueError, "etas must be one in (0, 1)"),
        (lambda p: optim.Muon([p]), ValueError, "must be a matrix, got shape (2,)"),
        (lambda p: optim.LBFGS([p]).step(), TypeError, "closure must be callable"),
        (lambda p: optim.LBFGS([p]).step(lambda: None), TypeError, "result must be the loss"),
        (lambda p: optim.Adam([p]).load_state_dict({}), ValueError, "state_dict must hold"),
    ],
)
def test_rejects(call, kind, message):
    with pytest.raises(kind, match=re.escape(message)):
        call(nn.Parameter(sf.ones(2)))
