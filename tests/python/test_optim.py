"""Optimizers, against their formulas."""

import re

import numpy as np
import pytest

import surefoot as sf
from surefoot import nn, optim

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
        (lambda p: optim.Adam([p]).load_state_dict({}), ValueError, "state_dict must hold"),
    ],
)
def test_rejects(call, kind, message):
    with pytest.raises(kind, match=re.escape(message)):
        call(nn.Parameter(sf.ones(2)))
