"""The shortcuts that large or well-laid-out operands take, against NumPy on odd shapes."""

import itertools

import numpy as np
import pytest

import surefoot as sf
from harness import engine, python, read
from surefoot.nn import functional

ISAS = ["portable", "avx2", "avx512"]


def numbers(shape, dtype="float32", end=100):
    return np.random.default_rng(0).integers(0, end, shape).astype(dtype)


def same(tensor, expected):
    np.testing.assert_array_equal(read(tensor), expected, strict=True)


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "uint8", "bool", "complex64"])
@pytest.mark.parametrize(
    "shape", [(67, 45), (1031, 35), (3, 1201), (9, 300), (3, 37, 41), (2, 19, 5, 33)]
)
def test_permuted_operands(shape, dtype):
    array = numbers(shape, dtype, 2 if dtype == "bool" else 100)
    for order in itertools.permutations(range(len(shape))):
        x, expected = sf.tensor(array).permute(order), array.transpose(order)
        same(x.contiguous(), expected)
        same(x[1:].contiguous() * x[1:] + x[:-1], expected[1:] * expected[1:] + expected[:-1])
        same(x.flip(0, -1), np.flip(expected, (0, -1)))


@pytest.mark.parametrize("shape", [(37, 100), (70, 300), (35, 1500)])
def test_rows_fold_over_a_transposed_operand(shape):
    a, b = numbers(shape), numbers(shape[::-1])
    total = sf.tensor(a) + sf.tensor(b).T
    same(total - total.amax(1, keepdim=True), a + b.T - (a + b.T).max(1, keepdims=True))


def test_half_conversions_give_the_bits_of_single_elements():
    bits = np.arange(1 << 16, dtype=np.uint16)
    wide = bits.view(np.float16).astype(np.float32)
    same(sf.tensor(bits.view(np.float16)).float(), wide)
    with np.errstate(all="ignore"):
        between = wide * np.float32(1 + 2**-11)
        same(sf.tensor(between).half(), between.astype(np.float16))
        same(sf.tensor(between).half().float() * 1, between.astype(np.float16).astype(np.float32))
    spaced = sf.zeros(len(bits), 3, dtype=sf.float16)[:, 0].copy_(sf.tensor(between))
    assert sf.equal(spaced.contiguous().view(sf.int16), sf.tensor(between).half().view(sf.int16))


@pytest.mark.parametrize("name", ["exp", "expm1", "tanh", "log", "log1p", "sin", "cos", "sigmoid"])
def test_float64_functions(name):
    rng = np.random.default_rng(0)
    x = np.concatenate(
        [
            rng.standard_normal(5001) * 10.0 ** rng.integers(-20, 8, 5001),
            rng.uniform(-750, 750, 3000),
            np.pi / 2 * np.arange(0, 80000, 37),
            [0.0, -0.0, 1, -1, np.inf, -np.inf, np.nan, 5e-324, 1e-310, 1.7e308],
        ]
    )
    exact = (lambda v: 1 / (1 + np.exp(-v))) if name == "sigmoid" else getattr(np, name)
    with np.errstate(all="ignore"):
        expected = exact(x.astype(np.longdouble)).astype(np.float64)
    found = read(getattr(sf.tensor(x), name)())
    np.testing.assert_allclose(found, expected, rtol=7e-16, atol=1e-320)
    assert (np.signbit(found) == np.signbit(expected))[expected == 0].all()
    same(getattr(sf.tensor(x[1:]), name)(), found[1:])


def test_float32_powers():
    special = [0.0, -0.0, 1, -1, 2, -2, 3, -3, 0.5, -7.5, 10, 1e-40, 1e30, np.inf, -np.inf, np.nan]
    x = np.float32([*special, *np.random.default_rng(0).standard_normal(83) * 9])
    with np.errstate(all="ignore"):
        expected = (np.float64(x[:, None]) ** np.float64(x)).astype(np.float32)
    same(sf.tensor(x)[:, None] ** sf.tensor(x), expected)


def test_integers_on_both_sides_of_what_doubles_hold():
    sizes = [2**n + d for n in [1, 3, 24, 31, 49, 50, 51, 53, 62] for d in [-1, 0, 1]]
    a = np.array([*sizes, *(-n for n in sizes), 7])
    x = sf.tensor(a)
    same(x[:, None] // x, a[:, None] // a)
    same(x[:, None].fmod(x), np.fmod(a[:, None], a))
    for dtype in ["float32", "float64"]:
        same(x.to(getattr(sf, dtype)), a.astype(dtype))
        same(sf.tensor((a / 4).astype(dtype)).long(), (a / 4).astype(dtype).astype(np.int64))


@pytest.mark.parametrize("dtype", ["uint8", "int8", "int16", "uint16", "int32"])
@pytest.mark.parametrize("shape", [(1, 1), (5, 3), (45, 77), (131, 77)])
def test_conversions_of_narrow_integers(shape, dtype):
    array = numbers(shape, "int64", 2**32).astype(dtype)
    wide = array.astype("float32")
    x = sf.tensor(array)
    same(x.float(), wide)
    same(x.T.contiguous().float(), wide.T)
    both = x.T.contiguous()
    same(both.float() * (both.long() % 2), wide.T * (array.T % 2).astype("float32"))
    same(sf.tensor(array).float() + 1, wide + 1)  # the result may take the input's memory
    same((x.float() / 4).long(), (wide / 4).astype("int64"))


@pytest.mark.parametrize("length", [5, 32, 75, 600])
def test_extremes_notice_nan_anywhere(length):
    array = numbers((length + 1, length))
    array[-1, :2] = np.inf, -np.inf
    np.fill_diagonal(array[:-1], np.nan)
    same(sf.tensor(array).amax(1), array.max(1))
    same(sf.tensor(array).amin(1), array.min(1))


@pytest.mark.parametrize("dtype", ["float32", "float64", "int64", "float16", "bool"])
@pytest.mark.parametrize("length", [1, 7, 33, 64, 65, 1001])
def test_sort_and_topk_are_stable(length, dtype):
    array = (numbers((3, length, 2), "int64", 40) - 20).astype(dtype)
    if "float" in dtype:
        array[array == 3], array[array == 4] = np.nan, -0.0
    keys = np.nan_to_num(array.astype(float), nan=99)
    for largest in [False, True]:
        order = np.argsort(-keys if largest else keys, 1, kind="stable")
        same(sf.tensor(array).argsort(dim=1, descending=largest), order)
        for k in {min(k, length) for k in [1, 2, 8, 32, 33, 125, 126]}:
            values, indices = sf.tensor(array).topk(k, 1, largest)
            same(indices, order[:, :k])
            same(values, np.take_along_axis(array, order[:, :k], 1))


@pytest.mark.parametrize("dtype", ["bool", "float16", "float32", "int64", "complex128"])
@pytest.mark.parametrize("shape", [(7,), (5, 1), (3, 301, 47), (2, 70001)])
def test_taking(shape, dtype):
    array = numbers(shape, dtype)
    for dim, size in enumerate(shape):
        index = numbers((2, 3), "int64", size)
        same(sf.tensor(array)[(slice(None),) * dim + (sf.tensor(index),)], array.take(index, dim))
        index = numbers((*shape[:dim], size + 2, *shape[dim + 1 :]), "int64", size)
        same(sf.tensor(array).gather(dim, sf.tensor(index)), np.take_along_axis(array, index, dim))


@pytest.mark.parametrize("shape", [(1,), (70001,), (33001, 1), (7, 1, 131, 77)])
@pytest.mark.parametrize("below", [0, 1, 50, 100])
def test_masks(shape, below):
    array = numbers(shape)
    x, mask = sf.tensor(array), array < below
    same((x < below).nonzero(), np.argwhere(mask))
    same(x[x < below], array[mask])
    x[x < below] = sf.tensor(-1.0)
    same(x, np.where(mask, np.float32(-1), array))


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("length", [1, 8, 1001])
def test_searching(length, side):
    array, wanted = numbers((3, length)), numbers((3, 999), end=110) - 5
    array[array == 7], wanted[wanted == 9] = np.nan, np.nan
    array.sort()
    expected = [np.searchsorted(*pair, side=side) for pair in zip(array, wanted, strict=True)]
    same(sf.searchsorted(sf.tensor(array), sf.tensor(wanted), side=side), np.array(expected))


@pytest.mark.parametrize("layout", [sf.contiguous_format, sf.channels_last])
@pytest.mark.parametrize("pad", [(0, 0), (1, 1, 1, 1), (3, 0, 2, 4), (6, 6, 0, 1, 2, 1)])
@pytest.mark.parametrize(
    ("mode", "kind"),
    [("constant", "constant"), ("reflect", "reflect"), ("replicate", "edge"), ("circular", "wrap")],
)
def test_padding(mode, kind, pad, layout):
    places = np.arange(1, 211).reshape(2, 3, 5, 7)
    x = sf.tensor(places).double().contiguous(memory_format=layout).requires_grad_()
    widths = [*zip(pad[::2], pad[1::2], strict=True), *[(0, 0)] * 4][3::-1]
    expected = np.pad(places, widths, kind)
    result = functional.pad(x, pad, mode)
    same(result, expected.astype(float))
    assert result.is_contiguous(memory_format=layout)
    weights = numbers(expected.shape, "float64")
    result.backward(sf.tensor(weights))
    same(x.grad, np.bincount(expected.ravel(), weights.ravel())[1:].reshape(places.shape))


@pytest.mark.parametrize("shape", [(1, 1), (131, 37), (37, 131)])
def test_patterns(shape):
    array = numbers(shape, "int64", 37)
    x = sf.tensor(array)
    for diagonal in [-(2**63), -36, -1, 0, 36, 130, 2**63 - 1]:
        near = max(min(diagonal, 200), -200)
        same(x.tril(diagonal), np.tril(array, near))
        same(x.triu(diagonal), np.triu(array, near))
    same(sf.eye(*shape), np.eye(*shape, dtype="float32"))
    same(functional.one_hot(x, 37), np.eye(37, dtype="int64")[array])


@pytest.mark.parametrize("bounds", [(0, 1), (2, 1), (np.nan, 1), (None, -0.0), (0.0, None)])
def test_clamp_has_the_same_bits_with_a_gradient(bounds):
    x = sf.tensor([0.0, -0.0, 1, 0.5, -3, 7, np.nan, np.inf, -np.inf] * 3)
    plain = read(x.clamp(*bounds)).tobytes()
    assert plain == read(x.requires_grad_().clamp(*bounds)).tobytes()


def test_randperm_is_uniform():
    generator = sf.Generator().manual_seed(0)
    orders = [sf.randperm(4, generator=generator).tolist() for _ in range(4800)]
    found, counts = np.unique(orders, axis=0, return_counts=True)
    assert found.tolist() == [list(order) for order in itertools.permutations(range(4))]
    assert ((counts - 200) ** 2 / 200).sum() < 50  # exceeded once in a thousand


def test_threads_change_nothing():
    x = sf.tensor(numbers((301, 703), end=10**6) / 7)

    def results(threads):
        with engine(threads=threads):
            found = x.T.contiguous(), *x.topk(9), x.cumsum(1), (x > 9e4).nonzero(), x[x.argmax(0)]
            return [read(each).tobytes() for each in found]

    assert results(1) == results(5)


@pytest.mark.parametrize("isa", ISAS[: ISAS.index(sf._C._build_info()["isa"])])
def test_lesser_instruction_sets(isa):
    chosen = "permuted or conversions or functions or powers or doubles or extremes"
    python(
        f"""
        import pytest
        assert pytest.main([{__file__!r}, "-q", "-p", "no:cacheprovider", "-k", {chosen!r}]) == 0
        """,
        SUREFOOT_ISA=isa,
        PYTEST_DISABLE_PLUGIN_AUTOLOAD="1",
    )
