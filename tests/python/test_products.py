"""The paths of matrix products and convolutions that only some shapes and layouts take."""

import numpy as np
import pytest

import surefoot as sf
from harness import check_gradients
from surefoot.nn import functional as F


def normal(seed, *shape):
    return np.random.default_rng(seed).standard_normal(shape)


def turned(tensor):
    """The same values, with the first dimension innermost in memory."""
    return tensor.movedim(0, -1).contiguous().movedim(-1, 0)


@pytest.mark.parametrize("rows", [(), (1,), (3,), (2, 3)])
@pytest.mark.parametrize("left", [lambda x: x, turned])
@pytest.mark.parametrize("right", [lambda x: x, turned])
def test_products_with_one_matrix_in_every_layout(rows, left, right):
    x, w, b = normal(0, *rows, 4), normal(1, 5, 4), normal(2, 5)
    products = [
        lambda x, w, b: F.linear(left(x), right(w), b),
        lambda x, w, b: left(x) @ right(w.T) + b,
    ]
    if len(rows) == 1:
        products.append(lambda x, w, b: sf.addmm(b, left(x), right(w.T)))
    for product in products:
        assert np.allclose(product(*map(sf.tensor, (x, w, b))).numpy(), x @ w.T + b)
        check_gradients(product, [x, w, b])


@pytest.mark.parametrize("dtype", [sf.bfloat16, sf.float16])
@pytest.mark.parametrize("rows", [1, 3])
@pytest.mark.parametrize("layout", [lambda x: x, turned])
def test_half_precision_weights_are_read_in_place_and_rounded_once(dtype, rows, layout):
    shapes = (rows, 301), (403, 301), (403,)
    x, w, b = (sf.tensor(normal(0, *shape)).to(dtype) for shape in shapes)
    w = layout(w)
    expected = F.linear(x.float(), w.float(), b.float()).to(dtype)
    sf.synchronize()
    sf.memory.reset_peak()
    before = sf.memory.stats()["allocated_bytes"]
    assert sf.equal(F.linear(x, w, b), expected)
    assert sf.memory.stats()["peak_allocated_bytes"] - before < w.numel()
    assert sf.equal(F.linear(x, w.requires_grad_(), b), expected)


@pytest.mark.parametrize("layout", [lambda x: x, turned])
def test_a_matrix_times_a_vector(layout):
    a, b = normal(0, 70, 33), normal(1, 33)
    assert np.allclose((layout(sf.tensor(a)) @ sf.tensor(b)).numpy(), a @ b)
    check_gradients(lambda a, b: layout(a) @ b, [a, b])


def convolved(convolution, dtype, arrays, **options):
    tensors = [sf.tensor(array, dtype=dtype, requires_grad=True) for array in arrays]
    result = convolution(*tensors, **options)
    result.backward(sf.tensor(normal(3, *result.shape), dtype=dtype))
    return [tensor.double().numpy() for tensor in (result.detach(), *(t.grad for t in tensors))]


@pytest.mark.parametrize(
    ("convolution", "kernel", "options"),
    [
        (F.conv2d, 3, {"padding": 1}),
        (F.conv2d, 4, {"padding": "same"}),
        (F.conv2d, 5, {}),
        (F.conv2d, 3, {"stride": 2, "padding": 1}),
        (F.conv2d, 1, {"stride": 2}),
        (F.conv_transpose2d, 3, {}),
        (F.conv_transpose2d, 4, {"stride": 2, "padding": 1, "output_padding": 1}),
    ],
)
def test_float32_convolutions_match_float64(convolution, kernel, options):
    arrays = normal(0, 3, 32, 16, 15), normal(1, 32, 32, kernel, kernel), normal(2, 32)
    exact = convolved(convolution, sf.float64, arrays, **options)
    for made, expected in zip(
        convolved(convolution, sf.float32, arrays, **options), exact, strict=True
    ):
        assert np.abs(made - expected).max() < 5e-6 * np.abs(expected).max()


def test_without_winograd_sums_of_integers_are_exact():
    arrays = [normal(0, 2, 32, 16, 16).round(), normal(1, 32, 32, 3, 3).round()]
    exact = F.conv2d(*map(sf.tensor, arrays), padding=1).float()
    x, w = (sf.tensor(array, dtype=sf.float32) for array in arrays)
    assert not sf.equal(F.conv2d(x, w, padding=1), exact)
    sf.set_winograd(False)
    try:
        assert sf.equal(F.conv2d(x, w, padding=1), exact)
    finally:
        sf.set_winograd(True)


@pytest.mark.parametrize(
    "shapes", [((3, 4), (4, 5)), ((2, 1, 4), (3, 1, 4, 1)), ((4,), (4,)), ((3, 1), (1, 2))]
)
@pytest.mark.parametrize("left", [lambda x: x, turned])
@pytest.mark.parametrize("right", [lambda x: x, turned])
def test_complex_products_in_every_layout(shapes, left, right):
    a, b = (normal(0, *shape) + 1j * normal(1, *shape) for shape in shapes)
    assert np.allclose((left(sf.tensor(a)) @ right(sf.tensor(b))).numpy(), a @ b)
    check_gradients(lambda a, b: left(a) @ right(b), [a, b])


@pytest.mark.parametrize(("m", "k", "n"), [(0, 2, 3), (2, 0, 3), (2, 3, 0)])
@pytest.mark.parametrize("right", [lambda x: x, turned])
def test_empty_complex_products(m, k, n, right):
    a, b = sf.ones(m, k, dtype=sf.complex64), sf.ones(k, n, dtype=sf.complex64)
    assert sf.equal(a @ right(b), sf.zeros(m, n, dtype=sf.complex64))
