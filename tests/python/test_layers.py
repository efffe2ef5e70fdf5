"""Layers, initialisers and gradient clipping."""

import re

import numpy as np
import pytest

import surefoot as sf
from surefoot import nn

X = np.array([[-4.0, -0.5, 0.25], [1.0, 2.0, 7.0]])


@pytest.mark.parametrize(
    ("layer", "expected"),
    [
        (nn.ReLU(), np.maximum(X, 0)),
        (nn.ReLU6(inplace=True), X.clip(0, 6)),
        (nn.LeakyReLU(0.2), np.where(X > 0, X, 0.2 * X)),
        (nn.ELU(2.0), np.where(X > 0, X, 2 * np.expm1(X))),
        (nn.SiLU(), X / (1 + np.exp(-X))),
        (nn.Hardtanh(-2, 1), X.clip(-2, 1)),
        (nn.Softplus(2.0), np.log1p(np.exp(2 * X)) / 2),
        (nn.Softmax(0), np.exp(X) / np.exp(X).sum(0)),
        (nn.LayerNorm(3, eps=1e-12), (X - X.mean(1)[:, None]) / X.std(1)[:, None]),
        (nn.BatchNorm1d(3, eps=1e-12), (X - X.mean(0)) / X.std(0)),
        (nn.MaxPool1d(2, ceil_mode=True), X[:, 1:]),
        (nn.AvgPool1d(2, 1), (X[:, 1:] + X[:, :-1]) / 2),
        (nn.Dropout().eval(), X),
    ],
    ids=lambda value: type(value).__name__,
)
def test_values(layer, expected):
    np.testing.assert_allclose(layer.double()(sf.tensor(X)).tolist(), expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("layer", "given", "expected"),
    [
        (nn.Linear(3, 4), (2, 5, 3), (2, 5, 4)),
        (nn.Conv1d(4, 6, 4, padding="same", padding_mode="reflect"), (1, 4, 9), (1, 6, 9)),
        (nn.Conv2d(4, 6, (2, 3), stride=2, groups=2), (4, 7, 7), (6, 3, 3)),
        (nn.ConvTranspose2d(4, 6, 3, 2, 1, 1), (1, 4, 3, 3), (1, 6, 6, 6)),
        (nn.AdaptiveAvgPool2d(1), (1, 2, 5, 5), (1, 2, 1, 1)),
        (nn.UpsamplingBilinear2d(scale_factor=2), (1, 1, 2, 3), (1, 1, 4, 6)),
        (nn.Sequential(nn.Flatten(), nn.Unflatten(1, (4, -1))), (2, 3, 4), (2, 4, 3)),
    ],
)
def test_shapes(layer, given, expected):
    assert layer(sf.rand(given)).shape == expected


def test_output_size_of_a_transposed_convolution():
    layer, x = nn.ConvTranspose1d(1, 1, 3, stride=2), sf.ones(1, 1, 3)
    with pytest.raises(ValueError, match=re.escape("between (7,) and (8,), got (9,)")):
        layer(x, output_size=[9])
    assert layer(x, output_size=[8]).shape == (1, 1, 8)


def test_batch_norm_averages_only_the_batches_it_accepts():
    layer = nn.BatchNorm1d(3, momentum=None, dtype=sf.float64)
    layer(sf.tensor(X))
    with pytest.raises(RuntimeError):
        layer(sf.ones(2, 5, dtype=sf.float64))
    layer(sf.tensor(3 * X))
    np.testing.assert_allclose(layer.running_var.tolist(), 5 * X.var(0, ddof=1))


def test_weighted_cross_entropy():
    losses = np.log(np.exp(X).sum(1)) - X[[0, 1], [0, 2]]
    loss = nn.CrossEntropyLoss(sf.tensor([1.0, 2.0, 3.0])).double()(sf.tensor(X), sf.tensor([0, 2]))
    assert loss.item() == pytest.approx(np.average(losses, weights=[1, 3]))


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: nn.Linear(2.5, 1), TypeError, "Linear: in_features must be an int, got float"),
        (lambda: nn.Conv2d(4, 6, 1, groups=0), ValueError, "groups must be at least 1, got 0"),
        (lambda: nn.Conv2d(4, 6, 1, groups=4), ValueError, "out_channels must be divisible"),
        (lambda: nn.Conv2d(1, 1, (1, 2, 3)), ValueError, "kernel_size must be an int or 2 ints"),
        (lambda: nn.Conv1d(1, 1, 3, 2, "same"), ValueError, "stride must be 1 when padding is"),
        (lambda: nn.Embedding(3, 2, 3), IndexError, "padding_idx must be in [-3, 3), got 3"),
        (lambda: nn.Dropout(2), ValueError, "Dropout: p must be in [0, 1], got 2"),
        (lambda: nn.init.xavier_normal_(sf.ones(3)), ValueError, "at least 2 dimensions"),
    ],
)
def test_rejects(call, kind, message):
    with pytest.raises(kind, match=re.escape(message)):
        call()


@pytest.mark.parametrize(
    ("fill", "std"),
    [
        (nn.init.xavier_uniform_, (2 / 300) ** 0.5),
        (nn.init.kaiming_uniform_, (2 / 100) ** 0.5),
        (lambda t: nn.init.kaiming_normal_(t, mode="fan_out"), (2 / 200) ** 0.5),
        (nn.init.trunc_normal_, 0.8796),
        (lambda t: nn.init.sparse_(t, 0.75, std=1.0), 0.5),
        (lambda t: nn.Linear(100, 200).weight, (1 / 300) ** 0.5),
    ],
)
def test_initialisers(fill, std):
    sf.manual_seed(0)
    assert np.std(fill(nn.Parameter(sf.empty(200, 100))).tolist()) == pytest.approx(std, rel=0.05)


@pytest.mark.parametrize(
    ("clip", "expected"),
    [
        (lambda ps: nn.utils.clip_grad_norm_(ps, 1), [0.6, -0.8]),
        (lambda ps: nn.utils.clip_grad_norm_(ps, 9), [3, -4]),
        (lambda ps: nn.utils.clip_grad_norm_(ps, 2, "inf"), [1.5, -2]),
        (lambda ps: nn.utils.clip_grad_value_(ps, 3.5), [3, -3.5]),
    ],
)
def test_clipping(clip, expected):
    a, b = nn.Parameter(sf.ones(1)), nn.Parameter(sf.ones(1))
    (3 * a - 4 * b).sum().backward()
    clip([a, b])
    assert [a.grad.item(), b.grad.item()] == pytest.approx(expected, rel=1e-5)
