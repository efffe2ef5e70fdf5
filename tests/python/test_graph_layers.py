"""Every layer gives in a graph, and from a file, the results and gradients of eager code."""

import io

import pytest

import surefoot as sf
from graphs import assert_agree, compiled
from layer_table import TABLE
from surefoot import nn


def prepared(layer, training):
    sf.manual_seed(0)
    scope = {
        "fw": sf,
        "nn": nn,
        "x": sf.randn,
        "unit": lambda *shape: sf.rand(shape) * 0.8 + 0.1,
        "signs": lambda *shape: sf.randn(shape).sign(),
        "labels": lambda count, *shape: sf.randint(count, shape),
    }
    arguments = eval(f"[{TABLE[layer]}]", scope)
    module = eval(f"nn.{layer}", scope).train(training)

    def step(*inputs):
        with sf.enable_grad():
            leaves = [x.detach().requires_grad_() if is_real(x) else x for x in inputs]
            result = module(*(x * 1 if is_real(x) else x for x in leaves))
            first = result[0] if isinstance(result, tuple) else result
            wanted = [*filter(is_real, leaves), *module.parameters()]
            return result, sf.autograd.grad(first.sin().sum(), wanted, allow_unused=True)

    return step, arguments, module


def is_real(value):
    return isinstance(value, sf.Tensor) and value.is_floating_point()


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("layer", TABLE)
def test_a_layer_is_replayed(layer, training):
    if "orthogonal" in layer and "(6, 8)" not in layer:
        step, arguments, _ = prepared(layer, training)
        with pytest.raises(RuntimeError, match="a graph cannot"):
            compiled(step)(*arguments)
        return
    found = []
    for wrap in compiled, lambda step: step:
        step, arguments, module = prepared(layer, training)
        run = wrap(step)
        found.append(([run(*arguments) for _ in range(3)], module.state_dict()))
        if wrap is compiled:
            run.save(file := io.BytesIO(), *arguments)
    assert_agree(*found, 1e-4)
    if not training:
        assert_agree(nn.Graph.load(io.BytesIO(file.getvalue()))(*arguments), found[1][0][0], 1e-4)
