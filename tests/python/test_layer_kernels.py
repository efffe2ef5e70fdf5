"""Tuned windows, norms, softmax and GELU (float32) against their composed definitions (float64)."""

import math
import os
import subprocess
import sys
from functools import partial

import numpy as np
import pytest

import surefoot as sf
import surefoot.nn.functional as F
from harness import read, room_for


def labels(classes, *shape):
    """Some are ignored."""
    drawn = sf.randint(-1, classes, shape, generator=sf.Generator().manual_seed(1))
    return drawn.masked_fill(drawn < 0, -100)


def loss(x, weighted=False, **options):
    weight = sf.linspace(0.5, 2, x.shape[1], dtype=x.dtype) if weighted else None
    return F.cross_entropy(x, labels(x.shape[1], len(x), *x.shape[2:]), weight, **options)


def unpool(x, *window):
    return F.max_unpool2d(*F.max_pool2d(x, *window, return_indices=True), *window, x.shape)


def batch_norm(x, weight=None, bias=None):
    mean, variance = x.new_zeros(x.shape[1]), x.new_ones(x.shape[1])
    y = F.batch_norm(x, mean, variance, weight, bias, training=True, momentum=0.5)
    return y + F.batch_norm(x, mean, variance, weight, bias)


def channels_last(function):
    return lambda x, *rest: function(x.contiguous(memory_format=sf.channels_last), *rest)


def resize(mode, **options):
    return partial(F.interpolate, mode=mode, **options)


CASES = [
    *(
        (function, shape)
        for shape in [(2, 19, 5, 6), (1, 3, 37, 41), (1, 1, 150, 131), (1, 2, 70, 3)]
        for function in [
            resize("bilinear", scale_factor=2),
            resize("bilinear", size=(9, 65), align_corners=True),
            resize("bicubic", scale_factor=(1.5, 0.5)),
            resize("bilinear", size=(4, 3), antialias=True),
            resize("nearest", scale_factor=(2, 0.5)),
            resize("nearest-exact", scale_factor=(0.25, 4)),
            resize("bilinear", scale_factor=(1, 2)),
            resize("bilinear", scale_factor=(2, 1)),
            partial(F.avg_pool2d, kernel_size=2),
            partial(F.avg_pool2d, kernel_size=3, stride=1, padding=1, count_include_pad=False),
            partial(F.avg_pool2d, kernel_size=3, stride=(2, 5), padding=1, ceil_mode=True),
            partial(F.avg_pool2d, kernel_size=(1, 3), divisor_override=-3),
            partial(F.adaptive_avg_pool2d, output_size=7),
            partial(F.adaptive_max_pool2d, output_size=(4, 7)),
            partial(F.max_pool2d, kernel_size=2, ceil_mode=True),
            partial(F.max_pool2d, kernel_size=3, stride=2, padding=1),
            partial(F.max_pool2d, kernel_size=(2, 5), stride=1, padding=(0, 2)),
            lambda x: unpool(x, 2, 2, 0),
            lambda x: unpool(x, 3, 2, 1),
        ]
    ),
    (channels_last(resize("bilinear", scale_factor=2)), (2, 11, 5, 3)),
    (channels_last(lambda x: resize("bilinear", scale_factor=1)(x).mul_(2) + x), (2, 8, 2, 3)),
    (channels_last(partial(F.avg_pool2d, kernel_size=3, stride=2, padding=1)), (2, 33, 9, 6)),
    (resize("linear", scale_factor=4), (3, 15, 21)),
    (resize("linear", scale_factor=1), (3, 2, 5)),
    (resize("trilinear", size=(7, 3, 10), align_corners=True), (2, 2, 3, 5, 4)),
    (resize("nearest", scale_factor=2), (1, 3, 2, 3, 9)),
    (partial(F.avg_pool1d, kernel_size=5, stride=2, padding=2), (3, 700)),
    (partial(F.avg_pool3d, kernel_size=(3, 2, 2), padding=1), (2, 2, 7, 6, 9)),
    (partial(F.adaptive_avg_pool3d, output_size=(2, None, None)), (2, 5, 3, 2)),
    (partial(F.adaptive_max_pool3d, output_size=(2, 4, 3)), (9, 5, 3, 7)),
    (partial(F.max_pool1d, kernel_size=4, stride=2, padding=1), (2, 3, 99)),
    *(
        (function, shape)
        for shape in [(3, 1), (301, 10), (5, 47), (70, 67), (2, 9001), (3, 21, 13, 25), (2, 300, 3)]
        for function in [
            partial(F.softmax, dim=1),
            partial(F.log_softmax, dim=1),
            loss,
            partial(loss, weighted=True),
            partial(loss, weighted=True, reduction="none"),
            partial(loss, reduction="sum", ignore_index=-100),
        ]
    ),
    (lambda x: loss(x.mT), (7, 30)),
    (lambda x: F.cross_entropy(x, sf.tensor(2, dtype=sf.uint8)), (5,)),
    *(
        (lambda x, how=how: F.gelu(3 * x, approximate=how), shape)
        for how in ["none", "tanh"]
        for shape in [(), (3, 6001)]
    ),
    *(
        (function, shape, shape[1:2], shape[1:2])
        for shape in [(9, 600, 1), (37, 42, 2, 2), (33, 6, 7, 7), (2, 150, 18), (2, 3, 33001)]
        for function in [batch_norm, lambda x, w, b: F.group_norm(x, 3, w, b)]
    ),
    (batch_norm, (9, 5, 4, 4)),
    (batch_norm, (150, 6), (6,), (6,)),
    (batch_norm, (2, 2, 1 << 19)),
    (channels_last(batch_norm), (9, 5, 6, 3), (5,), (5,)),
    (channels_last(lambda x, b: F.group_norm(x, 2, None, b)), (3, 6, 5, 3), (6,)),
    (lambda x, b: F.group_norm(x, 2, None, b), (3, 40), (40,)),
    (lambda x, w: batch_norm(x, w).mT, (9, 5, 6, 6), (5,)),
    (lambda x, w, b: F.instance_norm(x, weight=w, bias=b), (3, 5, 7, 9), (5,), (5,)),
    *(
        (function, shape, shape[1:])
        for shape in [(3, 7), (1, 16), (1500, 23), (5, 3, 129), (35, 2051)]
        for function in [
            lambda x, w: F.layer_norm(x, w.shape, w, w.flip(0)),
            lambda x, b: F.layer_norm(x, b.shape, None, b),
            lambda x, w: F.layer_norm(x, w.shape) * w,
            lambda x, w: F.rms_norm(x, w.shape, w, 1e-3),
        ]
    ),
]


def evaluate(dtype, function, *shapes):
    """The result without history and with it, and the first and second derivatives."""
    sf.manual_seed(0)
    inputs = [sf.randn(shape).to(dtype) for shape in shapes]
    found = [function(*inputs), function(*(x.requires_grad_() for x in inputs))]
    total = (found[1] + sf.rand(found[1].shape)).square().sum()
    found += sf.autograd.grad(total, inputs, retain_graph=True)
    if inputs[0].numel() < 2000:
        grads = sf.autograd.grad(total, inputs, create_graph=True)
        found += sf.autograd.grad(sum(grad.square().sum() for grad in grads), inputs)
    return [read(tensor) for tensor in found]


@pytest.mark.parametrize("case", CASES)
def test_as_composed(case):
    tuned = evaluate(sf.float32, *case)
    for found, expected in zip(tuned, evaluate(sf.float64, *case), strict=True):
        assert found.shape == expected.shape
        np.testing.assert_allclose(found, expected, atol=1e-4 * np.abs(expected).max())

    threads = sf.get_num_threads()
    sf.set_num_threads(1 if threads > 1 else 3)
    try:
        for found, expected in zip(evaluate(sf.float32, *case), tuned, strict=True):
            np.testing.assert_array_equal(found, expected)
    finally:
        sf.set_num_threads(threads)


@pytest.mark.parametrize("isa", ["portable", "avx2"])
def test_as_composed_on_slower_instruction_sets(isa):
    script = (
        "import surefoot as sf, test_layer_kernels as t\n"
        "try: sf.ones(9).softmax(0)\n"
        "except ValueError: raise SystemExit(77)\n"
        "for case in t.CASES: t.test_as_composed(case)"
    )
    if os.environ.get("SUREFOOT_ISA") == isa:
        pytest.skip("the other tests run on it")
    path = os.pathsep.join(sys.path)
    done = subprocess.run(
        [sys.executable, "-c", script],
        env={**os.environ, "SUREFOOT_ISA": isa, "PYTHONPATH": path},
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode == 77:
        pytest.skip("this CPU lacks it")
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("value", [math.nan, math.inf, -math.inf, -95.0, 1e4])
@pytest.mark.parametrize("shape", [(2, 3, 9, 35), (2, 9, 5, 50)])
@pytest.mark.parametrize(
    "function",
    [
        resize("bilinear", scale_factor=2),
        resize("nearest", scale_factor=2),
        partial(F.avg_pool2d, kernel_size=3, stride=2, padding=1),
        lambda x: F.max_pool2d(x, 3, 2, 1, return_indices=True)[1],
        lambda x: F.adaptive_max_pool2d(x, 4, return_indices=True)[1],
        partial(F.softmax, dim=1),
        partial(F.softmax, dim=-1),
        partial(F.log_softmax, dim=-1),
        partial(loss, reduction="none"),
        lambda x: F.layer_norm(x, x.shape[-1:]),
        partial(F.batch_norm, running_mean=None, running_var=None, training=True),
        F.gelu,
        partial(F.gelu, approximate="tanh"),
    ],
)
def test_extreme_values_spread_as_composed(function, shape, value):
    sf.manual_seed(0)
    x = sf.randn(shape)
    x[0, 1, :2, :3] = x[1, 1, -1, -1] = value
    np.testing.assert_allclose(read(function(x)), read(function(x.double())), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("approximate", ["none", "tanh"])
def test_gelu_is_accurate(approximate):
    def values(dtype):
        x = sf.linspace(-16, 16, 4097).to(dtype).requires_grad_()
        y = F.gelu(x, approximate=approximate)
        return read(y), read(sf.autograd.grad(y.sum(), x)[0])

    np.testing.assert_allclose(values(sf.float32), values(sf.float64), rtol=5e-7, atol=2e-7)


def test_softmax_reaches_the_subnormal_numbers():
    assert sf.tensor([0, -100.0]).softmax(0)[1].item() == pytest.approx(math.exp(-100), 0.05, 0)


@pytest.mark.parametrize("size", [3, 7, 10])
def test_the_mean_of_equal_integers_is_exact(size):
    assert (F.avg_pool2d(sf.full((2, 30, 30), 5.0), size) == 5).all()


@pytest.mark.parametrize("shape", [(4000, 3), (40, 3, 500)])
def test_an_offset_costs_batch_norm_no_precision(shape):
    sf.manual_seed(0)
    x = sf.randn(shape) + 1e4
    found, expected = (F.batch_norm(y, None, None, training=True) for y in (x, x.double()))
    np.testing.assert_allclose(read(found), read(expected), atol=2e-3)


@pytest.mark.parametrize("index", [-1, 16, 2**40])
def test_kernels_refuse_indices_out_of_range(index):
    indices = sf.tensor([[[0, 1], [index, 3]]])
    with pytest.raises(IndexError, match=rf"max_unpool2d: indices\[0, 1, 0\] .* got {index}"):
        F.max_unpool2d(sf.ones(1, 2, 2), indices, 2)
    with pytest.raises(IndexError, match=rf"cross_entropy: target\[0, 1, 0\] .* got {index}"):
        F.cross_entropy(sf.ones(1, 16, 2, 2), indices)


def test_cross_entropy_survives_writes_to_its_arguments():
    x, target = sf.zeros(1, 2, requires_grad=True), sf.tensor([1])
    scores = x * 1
    total = F.cross_entropy(scores, target)
    scores.detach()[0, 0], target[0] = 9, 0
    total.backward()
    assert x.grad.tolist() == [[0.5, -0.5]]


def test_cross_entropy_stores_no_probabilities():
    x, target = sf.randn(256, 4096, requires_grad=True), labels(4096, 256)
    sf.synchronize()
    with room_for(1 << 19):
        assert F.cross_entropy(x, target).item() > 0
