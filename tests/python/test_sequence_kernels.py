"""Tuned attention and recurrence (float32) against their composed definitions (float64)."""

import math

import numpy as np
import pytest

import surefoot as sf
from harness import read, room_for
from surefoot import nn
from surefoot.nn.functional import scaled_dot_product_attention as attend


def assert_as_composed(function, *shapes, order=2):
    def evaluate(dtype):
        sf.manual_seed(0)
        inputs = [sf.randn(shape).to(dtype) for shape in shapes]
        found = [function(*inputs), function(*(x.requires_grad_() for x in inputs))]
        loss = found[1].sin().sum()
        found += sf.autograd.grad(loss, inputs, retain_graph=True)
        if order == 2:
            grads = sf.autograd.grad(loss, inputs, create_graph=True)
            found += sf.autograd.grad(sum(grad.square().sum() for grad in grads), inputs)
        return found

    for found, expected in zip(evaluate(sf.float32), evaluate(sf.float64), strict=True):
        assert found.shape == expected.shape
        np.testing.assert_allclose(read(found), read(expected), rtol=1e-3, atol=2e-4)


@pytest.mark.parametrize(
    ("query", "key", "value", "mask", "grouped"),
    [
        ((5, 3), (4, 3), (4, 2), (4,), False),
        ((2, 5, 3), (4, 3), (2, 4, 2), (), False),
        ((1, 5, 3), (2, 3, 4, 3), (3, 4, 2), (2, 1, 5, 4), False),
        ((2, 3, 2, 5, 3), (3, 1, 4, 3), (2, 1, 1, 4, 3), (3, 1, 1, 4), False),
        ((5, 3), (4, 3), (2, 4, 2), (5, 4), False),
        ((2, 4, 1, 16), (2, 2, 4, 16), (1, 1, 4, 16), (4, 1, 4), True),
        ((6, 5, 3), (3, 4, 3), (2, 4, 3), (5, 1), True),
        ((2, 0, 3), (2, 4, 3), (2, 4, 3), (4,), False),
        ((2, 5, 3), (2, 0, 3), (2, 0, 3), (0,), False),
    ],
)
@pytest.mark.parametrize("dropout", [0, 0.4])
def test_attention_broadcasts(query, key, value, mask, grouped, dropout):
    def function(q, k, v):
        return attend(q, k, v, sf.rand(mask) < 0.7, dropout, enable_gqa=grouped)

    assert_as_composed(function, query, key, value)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: attend(x, x, x, is_causal=True),
        lambda x: attend(x.mT, x.mT * 2, x.mT, scale=-0.5),
        lambda x: attend(x[:, :1].expand_as(x), x[:, :, :1].expand_as(x), x[:1]),
        lambda x: attend(x, x, x, x @ x.mT),
        lambda x: attend(x, x, x, dropout_p=1.0) + x,
        lambda x: attend(x, x, x).mul_(2),
    ],
)
def test_attention_with_related_inputs(function):
    assert_as_composed(function, (2, 2, 5, 3))


@pytest.mark.parametrize("queries", [1, 20])
@pytest.mark.parametrize("fill", [-math.inf, -1e30, math.inf, math.nan])
def test_attention_with_extreme_masks(queries, fill):
    def function(q, k, v):
        mask = sf.zeros(2, 1, 300)
        mask[0, :, :290] = mask[1] = fill
        return attend(q, k, v, mask)

    if fill < 0:
        assert_as_composed(function, (2, queries, 16), (2, 300, 16), (2, 300, 16), order=1)
    else:
        assert function(sf.ones(2, queries, 16), *[sf.ones(2, 300, 16)] * 2).isnan().all()


def test_long_dropout_does_not_depend_on_the_form():
    x, results = sf.linspace(-1, 1, 4400).view(2, 1100, 2), []
    for given in x, x.double():
        sf.manual_seed(0)
        results.append(
            attend(given, given[:, :1].expand(2, 2000, 2), x.new_ones(2000, 1).to(given), None, 0.5)
        )
    assert sf.allclose(results[0].double(), results[1], atol=1e-4)


def test_attention_keeps_the_layout_of_its_queries():
    x = sf.ones(2, 5, 3, 4).transpose(1, 2)
    assert attend(x, x, x).transpose(1, 2).is_contiguous()
    assert attend(x.contiguous(), x, x).is_contiguous()
    assert attend(x, x, x, dropout_p=0.1).is_contiguous()


def test_attention_holds_no_matrix_of_scores():
    x = sf.randn(1, 1, 2048, 8, requires_grad=True)
    with room_for(2 << 20):
        attend(x, x, x, dropout_p=0.1, is_causal=True).sum().backward()
    assert x.grad.isfinite().all()


@pytest.mark.parametrize("pick", [lambda y, h: y, lambda y, h: h[-1], lambda y, h: y.relu_()])
@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU, nn.RNN])
def test_recurrence_to_second_order(kind, pick):
    def function(x, weight):
        sf.manual_seed(1)
        layer = kind(3, 3, 2, bidirectional=True).to(x.dtype).requires_grad_(False)
        del layer.weight_hh_l0, layer.weight_ih_l0
        layer.weight_hh_l0 = layer.weight_ih_l0 = weight.mT[: len(layer.bias_hh_l0)] / 2
        return pick(*layer(x * weight[0, 0]))

    assert_as_composed(function, (4, 2, 3), (3, 12))
