"""The tuned gathers, scatters, paddings, scans and selections, against NumPy on odd shapes."""

import itertools

import numpy as np
import pytest

import surefoot as sf
from graphs import compiled
from harness import check_gradients, engine, read
from surefoot.nn import functional

WIDTHS = ["bool", "float16", "float32", "int64", "complex128"]


def numbers(shape, dtype="float32", end=100, seed=0):
    return np.random.default_rng(seed).integers(0, end, shape).astype(dtype)


def same(tensor, expected):
    np.testing.assert_array_equal(read(tensor), expected, strict=True)


def layouts(array):
    """Equal tensors: row-major, column-major, with the second dimension last, and with gaps."""
    yield sf.tensor(array)
    yield sf.tensor(array.T.copy()).permute(*range(array.ndim)[::-1])
    if array.ndim > 2:
        yield sf.tensor(np.moveaxis(array, 1, -1).copy()).movedim(-1, 1)
    yield sf.tensor(np.repeat(array, 3, -1))[..., 1::3]


@pytest.mark.parametrize("dtype", WIDTHS)
@pytest.mark.parametrize("shape", [(7, 1, 3), (5, 33, 9), (300, 130, 2)])
def test_indexing_reads_and_writes(shape, dtype):
    array = numbers(shape, dtype, 2 if dtype == "bool" else 100)
    i, j, k = (numbers(6, "int64", n, seed=n) for n in shape)
    every = slice(None)
    many = numbers(shape[0], "int64", shape[0])
    keys = [(many,), (every, j), (..., k), (i, j), (i[:, None], every, k), (i, j[:, None], k)]
    keys += [(slice(None, None, -1), j), (np.resize(i, 900), np.resize(j, 900), np.resize(k, 900))]
    for key, x in itertools.product(keys, layouts(array)):
        own = tuple(sf.tensor(part) if isinstance(part, np.ndarray) else part for part in key)
        same(x[own], array[key])
    for key in keys:
        own = tuple(sf.tensor(part) if isinstance(part, np.ndarray) else part for part in key)
        for x, size in zip(layouts(array), itertools.cycle([array[key].shape, ()])):
            expected, values = array.copy(), numbers(size, dtype, 7, seed=1)
            expected[key] = values
            x[own] = sf.tensor(values)
            same(x, expected)


def test_very_long_slices():
    array = numbers((3, 2, 70_001))
    same(sf.tensor(array)[[2, 0], [1, 1]], array[[2, 0], [1, 1]])
    same(sf.tensor(array)[[2, 0]], array[[2, 0]])


@pytest.mark.parametrize("mode", ["sum", "mean"])
@pytest.mark.parametrize("padding_idx", [None, -2])
@pytest.mark.parametrize("include_last_offset", [False, True])
def test_bags_agree_with_their_composed_form(mode, padding_idx, include_last_offset):
    words = sf.tensor(numbers(3000, "int32", 9))
    offsets = sf.tensor([0, 0, *np.sort(numbers(200, "int64", 2990)).tolist()])
    options = {"mode": mode, "padding_idx": padding_idx, "include_last_offset": include_last_offset}
    results = []
    for dtype in "float32", "float64":
        weight = sf.tensor(numbers((9, 67), dtype), requires_grad=True)
        bags = functional.embedding_bag(words, weight, offsets, **options)
        bags.square().sum().backward()
        results.append([read(bags), read(weight.grad)])
    for tuned, composed in zip(*results, strict=True):
        np.testing.assert_allclose(tuned, composed, rtol=1e-5)


@pytest.mark.parametrize("padding_mode", ["zeros", "border", "reflection"])
@pytest.mark.parametrize(
    ("mode", "shape", "points"),
    [
        ("bilinear", (2, 12, 5, 7), (17, 19)),
        ("bilinear", (1, 2, 3, 1, 4), (2, 3, 2)),
        ("nearest", (3, 8, 4, 3), (1, 5)),
        ("bicubic", (1, 3, 6, 5), (4, 4)),
    ],
)
def test_sampling_agrees_with_its_composed_form(mode, shape, points, padding_mode):
    rng = np.random.default_rng(0)
    image = rng.standard_normal(shape, "float32")
    places = rng.standard_normal((shape[0], *points, len(points)), "float32")

    def results(x):
        grid = sf.tensor(places).to(x.dtype).requires_grad_()
        x = x.detach().requires_grad_()
        y = functional.grid_sample(x, grid, mode, padding_mode, align_corners=False)
        plain = sf.autograd.grad(y.square().sum(), [x, grid], retain_graph=True)
        first = sf.autograd.grad(y.square().sum(), [x, grid], create_graph=True)
        second = sf.autograd.grad(first[0].sum(), [x, grid])
        return [read(each) for each in (y, *plain, *first, *second)]

    expected = results(sf.tensor(image).double())
    for x in layouts(image):
        for tuned, composed in zip(results(x), expected, strict=True):
            np.testing.assert_allclose(tuned, composed, atol=1e-4 * np.abs(composed).max())


@pytest.mark.parametrize("dtype", ["float32", "float64", "int64", "int32"])
@pytest.mark.parametrize(
    ("reduce", "combine"),
    [("sum", np.add), ("prod", np.multiply), ("amax", np.maximum), ("amin", np.minimum)],
)
@pytest.mark.parametrize("shape", [(9, 5, 1), (40, 50, 19), (3, 7, 5000)])
def test_scatters_combine_in_order(shape, reduce, combine, dtype):
    start = np.ones(shape, dtype) if reduce == "prod" else np.zeros(shape, dtype)
    values = (np.random.default_rng(0).uniform(-1, 1, shape) * 3).astype(dtype)
    for dim, is_expanded in itertools.product(range(3), [False, True]):
        sizes = [n if d == dim or not is_expanded else 1 for d, n in enumerate(shape)]
        index = numbers(sizes, "int64", shape[dim])
        key = list(np.indices(shape, sparse=True))
        key[dim] = index
        expected = start.copy()
        combine.at(expected, tuple(key), values)
        for threads, x in zip([1, 3], layouts(start), strict=False):
            with engine(threads=threads):
                x.scatter_reduce_(dim, sf.tensor(index).expand(shape), sf.tensor(values), reduce)
                same(x, expected)


def test_a_scatter_may_read_its_target_and_spares_other_readers():
    x = sf.tensor([1, 2, 3, 0])
    x[x] = x
    assert x.tolist() == [0, 1, 2, 3]
    memory = np.array([1, 2, 3, 0])
    sf.from_numpy(memory)[sf.from_numpy(memory)] = sf.from_numpy(memory)
    assert memory.tolist() == [0, 1, 2, 3]

    big = sf.zeros(10_000)
    clone, pending, version = big.clone(), big + 1, big._version
    big[sf.tensor([5])] = 7
    assert (big[5], clone[5], pending[5], big._version) == (7, 0, 1, version + 1)

    memory.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        sf.from_numpy(memory)[sf.tensor([0])] = 9


@pytest.mark.parametrize("place", [(0, 0), (2, 3)])
def test_every_element_of_a_strided_index_is_checked(place):
    index = np.zeros((3, 4), "int64")
    index[place] = 4
    for own in [*layouts(index), sf.tensor(index)[:, place[1], None].expand(3, 4)]:
        with pytest.raises(IndexError, match=rf"index\[{place[0]}, .\] must be in \[0, 4\), got 4"):
            sf.zeros(3, 4).gather(1, own)


@pytest.mark.parametrize("dtype", WIDTHS)
@pytest.mark.parametrize(
    ("shape", "pairs"),
    [
        ((2, 3, 5, 7), [(0, 0), (0, 0), (1, 4), (3, 1)]),
        ((2, 3, 4, 3, 2), [(1, 1), (0, 2), (3, 0), (2, 2), (0, 0)]),
        ((3, 9, 50, 41), [(0, 0), (0, 0), (1, 1), (1, 20)]),
        ((2, 70_001), [(0, 0), (66_000, 5)]),
        ((5000, 3, 1), [(4000, 2), (0, 1), (0, 0)]),
    ],
)
def test_padding_cropping_and_rolling(shape, pairs, dtype):
    array = numbers(shape, dtype, 2 if dtype == "bool" else 100)
    amounts = [amount for pair in pairs[::-1] for amount in pair]
    names = {"reflect": "reflect", "replicate": "edge", "circular": "wrap"}
    dims, shifts = list(range(len(shape))), [before - after for before, after in pairs]
    moved = [amount for before, _ in pairs[::-1] for amount in (before, -before)]
    front = np.pad(array, [(before, 0) for before, _ in pairs], constant_values=1)
    for x in layouts(array):
        same(functional.pad(x, amounts, value=1), np.pad(array, pairs, constant_values=1))
        for mode, name in names.items():
            same(functional.pad(x, amounts, mode), np.pad(array, pairs, name))
        same(functional.pad(x, moved, value=1), front[tuple(map(slice, shape))])
        same(functional.pad(functional.pad(x, amounts), [-n for n in amounts]), array)
        same(x.roll(shifts, dims), np.roll(array, shifts, dims))


def test_cropping_past_the_far_end_leaves_only_the_fill():
    assert functional.pad(sf.ones(3), (-5, 4), value=2).tolist() == [2, 2]
    assert functional.pad(sf.ones(3), (4, -5), value=2).tolist() == [2, 2]


@pytest.mark.parametrize("shape", [(9, 7), (3, 11, 2), (5, 3), (2, 6, 263), (2, 40_000)])
def test_scans_and_their_gradients(shape):
    array = np.random.default_rng(0).uniform(0.999, 1.001, shape).astype("float32")
    for dim in range(len(shape)):
        x = sf.tensor(array, requires_grad=True)
        same(x.cumsum(dim), array.cumsum(dim, "float64").astype("float32"))
        for factors in x, x.detach():
            same(factors.cumprod(dim), array.cumprod(dim, "float64").astype("float32"))
        same(x.cummax(dim).values, np.maximum.accumulate(array, dim))
        x.cumsum(dim).backward(x.detach())
        same(x.grad, np.flip(np.flip(array, dim).cumsum(dim, "float64"), dim).astype("float32"))


@pytest.mark.parametrize("length", [1, 9, 65, 1001])
@pytest.mark.parametrize(
    "choices",
    [
        np.float32([0, -0.0, 1, -1, np.inf, -np.inf, np.nan]),
        np.random.default_rng(0).standard_normal(999, "float32"),
        np.random.default_rng(0).standard_normal(999),
        np.int64([0, -1, 5, 2**31 - 1, -(2**31)]),
        np.int64([0, -1, 2**31, 2**63 - 1, -(2**63)]),
    ],
)
def test_places_in_the_order(choices, length):
    array = np.random.default_rng(0).choice(choices, (2, length, 2))
    x, order = sf.tensor(array), array.argsort(1, kind="stable")
    same(x.argsort(dim=1, stable=True), order)
    for k in {0, length // 3, length - 1}:
        same(x.kthvalue(k + 1, 1).indices, order[:, k])
    assert x.argmin() == array.argmin()
    for dim in range(3):
        same(x.argmax(dim), array.argmax(dim))
        same(x.min(dim, keepdim=True).indices, array.argmin(dim, keepdims=True))


@pytest.mark.parametrize("dtype", ["uint8", "int32", "int64"])
@pytest.mark.parametrize("end", [1, 20, 10**6])
def test_unique_integers(end, dtype):
    limits = np.iinfo(dtype)
    offsets = numbers((7, 9), "int64", min(end, limits.max)).astype(dtype)
    for array in limits.min + offsets, limits.max - offsets:
        found = sf.tensor(array).unique(return_inverse=True, return_counts=True)
        values, inverse, counts = np.unique(array, return_inverse=True, return_counts=True)
        for own, expected in zip(found, [values, inverse.reshape(7, 9), counts], strict=True):
            same(own, expected)


@pytest.mark.parametrize("divisor", [1, 7, 2**40 + 1, 2**63 - 1])
def test_floor_division_by_a_positive_number(divisor):
    array = np.int64([*range(-15, 15), 2**63 - 1, -(2**63), -divisor, divisor - 1])
    same(sf.tensor(array) // divisor, array // divisor)


@pytest.mark.parametrize("name", ["relu6", "hardtanh", "hardsigmoid", "hardswish"])
def test_bounded_activations_have_the_same_bits_without_history(name):
    x = sf.tensor([0, -0.0, 1, -1, 3, -3, 6, 0.3, -7, sf.inf, -sf.inf])
    plain = read(getattr(functional, name)(x))
    assert read(getattr(functional, name)(x.requires_grad_())).tobytes() == plain.tobytes()
    assert getattr(functional, name)(sf.tensor(sf.nan)).isnan()


INDEX = np.int64([[2, 0, 2, 1], [1, 1, 0, 0], [0, 2, 2, 2]])
FUNCTIONS = {
    "roll": lambda x: x.roll((1, -1), (0, 1)),
    "crop": lambda x: functional.pad(x, (2, -1, -1, 1), value=3),
    "reflect": lambda x: functional.pad(x, (2, 1), "reflect"),
    "cumsum": lambda x: x.cumsum(1) * x,
    "stack": lambda x: sf.stack([x, x * x], 1),
    "pairs": lambda x: x[sf.tensor(INDEX), sf.tensor(INDEX).flip(0)],
    "scatter": lambda x: x.scatter_add(0, sf.tensor(INDEX), x * x),
    "fold": lambda x: functional.fold(x.repeat(3, 25), 10, 3, padding=1),
    "bags": lambda x: functional.embedding_bag(sf.tensor(INDEX), x),
    "cummax": lambda x: x.cummax(0).values * x.cummin(1).values,
    "sample": lambda x: functional.grid_sample(
        x[None, None], x.view(1, 2, 3, 2) / 2, align_corners=True
    ),
    "median": lambda x: x.median(1).values * x.max(1).values,
    "nll_loss": lambda x: functional.nll_loss(x * x, sf.tensor(INDEX[:, 0])),
    "linspace": lambda x: x[0, :1] * sf.cat([sf.linspace(-0.3, 7, n) for n in (2, 6, 1001)]),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_gradients_and_replays(name):
    """A graph takes some of the general ways, and must get the same bits."""
    rng, function = np.random.default_rng(0), FUNCTIONS[name]
    check_gradients(function, [rng.standard_normal((3, 4))])
    graph = compiled(function)
    for _ in range(2):
        x = sf.tensor(rng.standard_normal((3, 4), "float32"))
        same(graph(x), read(function(x)))
