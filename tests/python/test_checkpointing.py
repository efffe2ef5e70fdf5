"""`utils.checkpoint`: the same gradients, in less memory."""

import contextlib
import re

import numpy as np
import pytest

import surefoot as sf
from harness import check_gradients, noise
from surefoot import nn
from surefoot.utils.checkpoint import checkpoint, checkpoint_sequential, set_checkpoint_early_stop


def plainly(function, *args, use_reentrant=None, **kwargs):
    return function(*args, **kwargs)


def keywords_and_nesting(call, net, x):
    result = call(lambda a, *, b, n: {"y": [net(a) * b], "n": n}, x, b=x.sin(), n=3)
    return result["y"][0] * result["n"]


def under_autocast(call, net, x):
    with sf.autocast("cpu"):
        return call(net, x).float()


def list_that_grows(call, net, x):
    features = [x]
    for _ in range(2):
        features.append(call(lambda all: net(sum(all)), features))
    return features[-1]


@pytest.mark.parametrize("reentrant", [False, True])
@pytest.mark.parametrize(
    "program",
    [
        keywords_and_nesting,
        under_autocast,
        list_that_grows,
        lambda call, net, x: call(net, x.detach()),
        lambda call, net, x: call(net, call(net, x)),
        lambda call, net, x: call(lambda a: call(net, net(a)).exp(), x),
        lambda call, net, x: call(lambda a: (a, net(a), a.exp()), x)[1],
        lambda call, net, x: call(nn.LSTM(4, 4, 2, dropout=0.5), x)[0],
        lambda call, net, x: call(nn.TransformerEncoderLayer(4, 2, 8), x),
    ],
)
def test_gradients_and_random_numbers_are_unchanged(program, reentrant):
    def run(wrapper):
        sf.manual_seed(0)
        net = nn.Sequential(nn.Linear(4, 4), nn.ReLU(True), nn.Dropout(), nn.Linear(4, 4))
        x = sf.randn(5, 4, requires_grad=True)
        loss = program(lambda *a, **k: wrapper(*a, use_reentrant=reentrant, **k), net, x).sum()
        inputs = [x, *net.parameters()]
        between = sf.rand(2)
        grads = sf.autograd.grad(loss, inputs, retain_graph=True, materialize_grads=True)
        loss.backward()
        found = [loss, between, *grads, *(p.grad for p in inputs), sf.rand(2)]
        return [None if tensor is None else tensor.tolist() for tensor in found]

    assert run(checkpoint) == run(plainly)


def test_second_derivatives():
    rng = np.random.default_rng(0)
    check_gradients(
        lambda x, w: checkpoint(lambda a: (a @ w).tanh().exp(), x * w.sum()),
        [noise(rng, (2, 3)), noise(rng, (3, 3))],
    )


def test_sequential_keeps_only_the_ends_of_its_segments():
    net = nn.Sequential(*(nn.Tanh() for _ in range(16)))
    x = sf.randn(1 << 16, requires_grad=True)
    expected = sf.autograd.grad(net(x).sum(), x)[0]
    sf.synchronize()
    before = sf.memory.stats()["allocated_bytes"]
    y = checkpoint_sequential(net, 4, x)
    sf.synchronize()
    assert sf.memory.stats()["allocated_bytes"] - before < 8 * x.nbytes
    assert sf.equal(sf.autograd.grad(y.sum(), x)[0], expected)


@pytest.mark.parametrize(
    ("context", "options", "ends"),
    [
        (contextlib.nullcontext, {}, 1),
        (contextlib.nullcontext, {"early_stop": False}, 2),
        (contextlib.nullcontext, {"use_reentrant": True}, 2),
        (lambda: set_checkpoint_early_stop(False), {}, 2),
    ],
)
def test_the_function_is_repeated_once_and_as_far_as_needed(context, options, ends):
    events = []

    def function(x):
        events.append("begin")
        y = x.exp().sin()
        events.append("end")
        return y

    with context():
        y = checkpoint(function, sf.ones(2, requires_grad=True), **options)
    y.sum().backward()
    assert (events.count("begin"), events.count("end")) == (2, ends)


def changing(*functions):
    remaining = iter(functions)
    return lambda x: next(remaining)(x)


def overwritten(x):
    x = x * 2
    y = checkpoint(sf.sin, x)
    x.zero_()
    return y


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: checkpoint(3, x), "checkpoint: function must be callable, got int"),
        (lambda x: checkpoint(sf.sin, x, context_fn=list), "context_fn must be a pair of contexts"),
        (lambda x: checkpoint_sequential([sf.sin], 2, x), "segments must be in [1, 1], got 2"),
        (lambda x: checkpoint(changing(sf.sin, sf.neg), x), "but saved fewer"),
        (lambda x: checkpoint(changing(sf.sin, lambda a: a[:1].sin()), x), "save the same tensors"),
        (lambda x: checkpoint(lambda a: a.exp().add_(1).sin(), x), "needs a tensor that it saved"),
        (overwritten, "checkpoint: function needs an argument for its gradient"),
    ],
)
def test_refusals(call, message):
    x = sf.ones(2, requires_grad=True)
    with pytest.raises(sf.errors.Error, match=re.escape(message)):
        call(x).sum().backward()

    checkpoint(sf.square, x).sum().backward()
    assert x.grad.tolist() == [2, 2]
