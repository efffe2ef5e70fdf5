"""`nn.functional`, in the respects that replaying PyTorch's samples leaves out."""

import math
import re

import numpy as np
import pytest

import surefoot as sf
from surefoot import errors, ones, tensor
from surefoot.nn import functional as F

ROW = [-2.0, -0.25, 0.25, 3.0]
sdpa = F.scaled_dot_product_attention


def noise(*shape, seed=0):
    return tensor(np.random.default_rng([seed, *shape]).standard_normal(shape))


def close(got, expected, tolerance=1e-6):
    expected = expected.tolist() if isinstance(expected, sf.Tensor) else expected
    np.testing.assert_allclose(got.tolist(), expected, rtol=tolerance, atol=tolerance)


def attend(x, heads=2, **options):
    """Multi-head self-attention over four features."""
    projections = (noise(12, 4), noise(12), None, None, False, 0.0, noise(4, 4), None)
    return F.multi_head_attention_forward(x, x, x, 4, heads, *projections, **options)


def ctc(targets, input_lengths, target_lengths, **options):
    uniform = sf.full((3, 1, 2), math.log(0.5))
    return F.ctc_loss(uniform, tensor(targets), input_lengths, target_lengths, **options)


def bags(offsets, **options):
    weight = tensor([[1.0], [2.0], [6.0]])
    return F.embedding_bag(tensor([0, 1, 2, 1]), weight, tensor(offsets), **options)


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda: F.fold(F.unfold(ones(1, 2, 3), 2), (2, 3), 2), [[[1, 2, 1], [1, 2, 1]]]),
        (lambda: F.affine_grid(sf.eye(2, 3)[None], (1, 1, 1, 2)), [[[[-0.5, 0], [0.5, 0]]]]),
        (lambda: F.upsample(tensor([[[1.0, 2.0]]]), scale_factor=2), [[[1, 1, 2, 2]]]),
        (
            lambda: F.grid_sample(ones(1, 1, 2, 2), tensor([[[[math.inf, 0], [math.nan, 0]]]])),
            [[[[0, math.nan]]]],
        ),
        (lambda: F.normalize(sf.zeros(1, 2, dtype=sf.float16)), [[0, 0]]),
        (lambda: F.mse_loss(tensor([1.0, 2.0]), sf.zeros(2), weight=tensor([3.0, 1.0])), 1.75),
        (lambda: F.binary_cross_entropy(tensor([0.0]), tensor([1.0])), 100),
        (lambda: ctc([[1, -1]], [3], [1]), -math.log(6 / 8)),
        (lambda: ctc([1, 1], tensor([3]), tensor([2]), reduction="sum"), -math.log(1 / 8)),
        (lambda: ctc([[1, 1]], [2], [2]), math.inf),
        (lambda: ctc([[1, 1]], [2], [2], zero_infinity=True), 0),
        (lambda: bags([0, 2, 2]), [[1.5], [0], [4]]),
        (lambda: bags([0, 2, 2], mode="max"), [[2], [0], [6]]),
        (lambda: bags([0, 2, 4], include_last_offset=True, padding_idx=1), [[1], [6]]),
    ],
)
def test_values(call, expected):
    close(call(), expected)


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: F.glu(ones(2, 3)), ValueError, "glu: input must have an even size in dimension 1"),
        (
            lambda: F.softshrink(ones(1), math.nan),
            ValueError,
            "softshrink: lambd must be at least 0",
        ),
        (
            lambda: F.prelu(ones(2, 3), ones(2)),
            ValueError,
            "prelu: weight must have one element, or",
        ),
        (
            lambda: F.group_norm(ones(2, 4), 0),
            ValueError,
            "group_norm: num_groups must be a positive",
        ),
        (
            lambda: F.instance_norm(ones(2, 3, 1)),
            ValueError,
            "instance_norm: input must have more than",
        ),
        (
            lambda: F.pixel_shuffle(ones(4, 1, 1), 2**32),
            ValueError,
            "pixel_shuffle: upscale_factor must",
        ),
        (
            lambda: F.pixel_unshuffle(ones(1, 2, 3), 2),
            ValueError,
            "pixel_unshuffle: input must have a height",
        ),
        (
            lambda: F.unfold(ones(1, 2, 2), 2, stride=0),
            ValueError,
            "unfold: stride must be at least 1",
        ),
        (lambda: F.fold(ones(4, 3), (2, 3), 2), ValueError, "fold: input must have 2 columns"),
        (
            lambda: F.affine_grid(ones(2, 3), (1, 1, 2, 2)),
            ValueError,
            "affine_grid: theta must have shape (1, 2, 3)",
        ),
        (
            lambda: F.grid_sample(ones(1, 1, 2, 2), ones(1, 2, 2, 3)),
            ValueError,
            "grid_sample: grid must have 1 samples",
        ),
        (
            lambda: F.dropout2d(ones(2, 2, 2), 1.5),
            ValueError,
            "dropout2d: p must be in [0, 1], got 1.5",
        ),
        (lambda: F.gumbel_softmax(ones(2), 0), ValueError, "gumbel_softmax: tau must be positive"),
        (
            lambda: F.kl_div(ones(2), ones(2), reduction="avg"),
            ValueError,
            "kl_div: reduction must be one of",
        ),
        (
            lambda: F.binary_cross_entropy(tensor([0.5, 1.5]), ones(2)),
            ValueError,
            "binary_cross_entropy: input[1] must be in [0, 1], got 1.5",
        ),
        (
            lambda: ctc([[1]], [4], [1]),
            ValueError,
            "ctc_loss: input_lengths[0] must be in [0, 3], got 4",
        ),
        (
            lambda: ctc([[1, 2]], [3], [2]),
            IndexError,
            "ctc_loss: targets[0, 1] must be in [0, 2), got 2",
        ),
        (
            lambda: ctc([1, 1], [3], [1]),
            ValueError,
            "ctc_loss: target_lengths must add up to the 2",
        ),
        (
            lambda: ctc([[1]], [3], [1], blank=2),
            IndexError,
            "ctc_loss: blank must be in [0, 2), got 2",
        ),
        (lambda: bags([0, 9]), IndexError, "embedding_bag: offsets[1] must be in [0, 5), got 9"),
        (
            lambda: bags([0, 3, 2]),
            ValueError,
            "embedding_bag: offsets must start at 0 and never decrease",
        ),
        (
            lambda: sdpa(ones(2, 3), ones(4, 2), ones(4, 2)),
            ValueError,
            "scaled_dot_product_attention: key must have the last dimension",
        ),
        (
            lambda: sdpa(*[ones(2, 2)] * 3, ones(3, 2)),
            ValueError,
            "scaled_dot_product_attention: attn_mask must broadcast to shape (2, 2)",
        ),
        (
            lambda: attend(noise(3, 4), heads=3),
            ValueError,
            "multi_head_attention_forward: num_heads must divide",
        ),
        (
            lambda: attend(noise(3, 4), key_padding_mask=ones(2)),
            ValueError,
            "multi_head_attention_forward: key_padding_mask must have shape (3,), got (2,)",
        ),
    ],
)
def test_refusals(call, kind, message):
    with pytest.raises(kind, match=f"^{re.escape(message)}"):
        call()


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda x: F.threshold(x, 0.25, 9, inplace=True), [9, 9, 9, 3]),
        (lambda x: F.threshold_(x, 0, 9), [9, 9, 0.25, 3]),
        (lambda x: F.dropout1d(x, 1, inplace=True), [0, 0, 0, 0]),
        (lambda x: F.dropout2d(x, 1, training=False, inplace=True), ROW),
        (lambda x: F.normalize(x, math.inf, out=x), np.divide(ROW, 3)),
    ],
)
def test_in_place(call, expected):
    x = tensor([ROW])
    assert call(x) is x
    close(x, [expected])


def test_refused_calls_change_nothing():
    weight, mean, variance = ones(3, 2), ones(2), ones(2)
    with pytest.raises(errors.Error):
        F.embedding_bag(tensor([0, 1]), weight, tensor([1]), max_norm=0.1)
    with pytest.raises(errors.Error):
        F.instance_norm(noise(1, 2, 3).float(), mean, variance, momentum=math.nan)
    assert all((x == 1).all() for x in (weight, mean, variance))


@pytest.mark.parametrize(("norm", "axes"), [(F.batch_norm, (0, 2)), (F.instance_norm, 2)])
def test_running_statistics(norm, axes):
    x, mean, variance = noise(2, 3, 5), sf.zeros(3).double(), ones(3).double()
    norm(x, mean, variance, None, None, True, 0.25)
    values = x.numpy()
    close(mean, 0.25 * values.mean((0, 2)))
    close(variance, 0.75 + 0.25 * values.var(axes, ddof=1).reshape(-1, 3).mean(0))
    expected = (x - mean[:, None]) / (variance[:, None] + 1e-5).sqrt()
    close(norm(x, mean, variance, None, None, False), expected)


@pytest.mark.parametrize(
    "function",
    [
        F.glu,
        F.softsign,
        F.normalize,
        lambda x: F.prelu(x, x[0, :, 0]),
        lambda x: F.group_norm(x, 1, x[0, :, 0], x[1, :, 0]),
        lambda x: F.instance_norm(x, weight=x[0, :, 0]),
        lambda x: F.rms_norm(x, (4,), x[0, 0]),
        lambda x: F.cosine_similarity(x[0], x[1]),
        lambda x: F.triplet_margin_loss(x[:, 0], x[:, 1], x[:, 2], margin=5, p=3),
        lambda x: F.smooth_l1_loss(x[0], x[1]),
        lambda x: F.binary_cross_entropy(x[0].sigmoid(), x[1].sigmoid()),
        lambda x: F.kl_div(x[0], x[1].softmax(1), reduction="batchmean"),
        lambda x: F.ctc_loss(x.transpose(0, 1).log_softmax(2), tensor([1, 2, 3]), [3, 2], [2, 1]),
        lambda x: F.adaptive_max_pool2d(x, (2, 3)),
        lambda x: F.fold(F.unfold(x, 2) ** 2, (3, 4), 2),
        lambda x: F.grid_sample(x[None], x.reshape(1, 3, 4, 2)),
        lambda x: F.grid_sample(x[None], x.reshape(1, 3, 4, 2), "bicubic", "reflection"),
        lambda x: F.embedding_bag(tensor([[0, 2], [1, 1]]), x[0]),
        lambda x: sdpa(x, x, x, is_causal=True),
        lambda x: sdpa(x, x, x, tensor([[True], [False], [True]])),
        lambda x: attend(x)[0],
    ],
)
def test_derivatives_match_finite_differences(function):
    start, direction, step = noise(2, 3, 4), noise(2, 3, 4, seed=1), 1e-6

    def value_and_slope(offset):
        x = (start + offset * direction).requires_grad_()
        y = function(x)
        value = (y * y * noise(*y.shape, seed=2)).sum()
        (grad,) = sf.autograd.grad(value, x, create_graph=True)
        return x, value, (grad * direction).sum()

    x, _, slope = value_and_slope(0)
    ahead, behind = value_and_slope(step), value_and_slope(-step)
    close(slope, (ahead[1] - behind[1]) / (2 * step), 1e-5)
    (second,) = sf.autograd.grad(slope, x)
    close((second * direction).sum(), (ahead[2] - behind[2]) / (2 * step), 1e-5)


@pytest.mark.parametrize("options", [{"is_causal": True}, {"attn_mask": noise(2100, 1) > 0}])
def test_long_attention_is_the_same_in_blocks(options):
    x = noise(2100, 2)
    close(sdpa(x, x, x, **options), sdpa(x.clone().requires_grad_(), x, x, **options))


@pytest.mark.parametrize("need_weights", [True, False])
def test_hidden_keys_have_no_effect(need_weights):
    x = noise(3, 1, 4)
    hidden = tensor([[False, False, True]])
    result, _ = attend(x, key_padding_mask=hidden, need_weights=need_weights)
    close(result[:2], attend(x[:2])[0])


@pytest.mark.parametrize(
    ("dropout", "shape"),
    [
        (F.dropout1d, (2000, 4)),
        (F.dropout1d, (40, 50, 4)),
        (F.dropout2d, (40, 50, 2, 2)),
        (F.dropout3d, (2000, 2, 1, 2)),
    ],
)
def test_dropout_takes_whole_channels(dropout, shape):
    sf.manual_seed(0)
    channels = dropout(ones(shape), 0.75).reshape(2000, 4)
    assert {tuple(row) for row in channels.tolist()} == {(0,) * 4, (4,) * 4}
    close(channels.mean(), 1, 0.1)


def test_gumbel_softmax_draws_from_the_distribution():
    sf.manual_seed(0)
    logits = tensor([0.1, 0.2, 0.7]).log().requires_grad_()
    draws = F.gumbel_softmax(logits.expand(5000, 3), hard=True)
    assert {tuple(row) for row in draws.tolist()} == {(1, 0, 0), (0, 1, 0), (0, 0, 1)}
    close(draws.mean(0), [0.1, 0.2, 0.7], 0.02)
    draws[:, 0].sum().backward()
    assert logits.grad[0] > 0 > logits.grad[1]


@pytest.mark.parametrize(
    "op",
    [
        lambda x: F.layer_norm(x, (6,)),
        lambda x: F.rms_norm(x, (6,)),
        lambda x: F.group_norm(x, 2),
        lambda x: F.instance_norm(x),
        lambda x: F.batch_norm(x, None, None, training=True),
        lambda x: x.softmax(-1),
        lambda x: x.log_softmax(1),
        lambda x: x.masked_fill(x > 0, 0),
        lambda x: x.tril(),
        lambda x: x.scatter(0, sf.zeros(1, 1, 1, dtype=sf.int64), 1.0),
    ],
)
def test_results_that_scripts_view_are_contiguous(op):
    x = sf.randn(4, 6, 8).transpose(1, 2)
    assert op(x).view(-1).tolist() == op(x.contiguous()).view(-1).tolist()


def test_a_window_far_wider_than_the_input_costs_no_more_than_the_input():
    x = sf.arange(4.0).view(1, 1, 4)
    assert F.avg_pool1d(x, 2**30, 1, 2**29, count_include_pad=False).tolist() == [[[1.5] * 5]]
    assert F.avg_pool1d(x, 5, 1, 2).mul(5).tolist() == [[[3, 6, 6, 6]]]


def test_a_factor_that_keeps_or_doubles_a_side():
    x = sf.arange(4.0).view(1, 1, 1, 4)
    assert F.interpolate(x, scale_factor=(1, 2.1)).tolist() == [[[[0, 0, 1, 1, 2, 2, 3, 3]]]]
    assert not F.interpolate(x, scale_factor=1.1, mode="bicubic").equal(x)


@pytest.mark.parametrize(("mode", "halves"), [("nearest", 0), ("nearest-exact", 1)])
@pytest.mark.parametrize(("size", "resized"), [(2, 98), (6, 94), (8, 82), (10, 77), (31, 193)])
def test_nearest_in_float64_is_exact_at_a_boundary(mode, halves, size, resized):
    found = F.interpolate(sf.arange(size).double()[None, None], resized, mode=mode)
    assert found[0, 0].tolist() == [
        (2 * i + halves) * size // (2 * resized) for i in range(resized)
    ]
