"""Large kernels that keep narrow dtypes narrow, or read a broadcast operand once for each row."""

import itertools
import operator

import ml_dtypes
import numpy as np
import pytest

import surefoot as sf
from harness import engine, python, read

SHAPE = (67, 131)
INTEGERS = ["uint8", "int8", "uint16", "int16", "int32"]
# Each takes the library and two arrays. Sums overflow before they are compared.
INTEGER_PROGRAMS = [
    lambda m, a, b: a * b + 1,
    lambda m, a, b: -a - (b ^ 5) * ~a,
    lambda m, a, b: (a + b < b) | (a * a == b) | (a & b != 0),
    lambda m, a, b: m.where(a <= b, m.maximum(a + b, b), m.minimum(a | b, a * 3)),
    lambda m, a, b: abs(a) + m.clip(b, 3, 100) + (a > b),
    lambda m, a, b: (a + b) / (b | 1),
    lambda m, a, b: (a + b) // (b | 1),
    lambda m, a, b: a[1:, ::2] + b[:-1, ::2] * b[0, ::2] - a[1:, :1],
    lambda m, a, b: a.T + b.reshape(SHAPE[::-1]),
    lambda m, a, b: m.amax(a + b),
    lambda m, a, b: m.amin(a * b, 0),
    lambda m, a, b: m.amax(a, 1),
    lambda m, a, b: m.amin(a[:, :5], 1),
]


def integers(seed, dtype, shape=SHAPE):
    info = np.iinfo(dtype)
    values = np.random.default_rng(seed).integers(info.min, info.max, shape, dtype, endpoint=True)
    values.flat[:3] = info.min, info.max, 0
    return values


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_programs(dtype):
    a, b = integers(0, dtype), integers(1, dtype)
    for program, fusion in itertools.product(INTEGER_PROGRAMS, [True, False]):
        with engine(fusion), np.errstate(all="ignore"):
            found, expected = read(program(sf, sf.tensor(a), sf.tensor(b))), program(np, a, b)
        if expected.dtype.kind == "f":
            np.testing.assert_allclose(found, expected, 1e-6)
        else:
            np.testing.assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_numbers_and_results_that_the_dtype_cannot_hold(dtype):
    a = integers(0, dtype, (40_001,))
    x, wide, info = sf.tensor(a), a.astype(np.int64), np.iinfo(dtype)
    for number in info.min - 1, info.min, info.max, info.max + 1:
        np.testing.assert_array_equal(read(x.long() < number), wide < number)
    np.testing.assert_array_equal(read(x.long() * x.long() > 7), wide * wide > 7)
    assert (x.long() + 1).max().item() == info.max + 1
    assert (x.sum().item(), x.max().item(), x.min().item()) == (wide.sum(), info.max, info.min)
    for scale in 0.37, 1e5:
        floats = np.linspace(-1e5, 1e5, 10_001, dtype=np.float32) * np.float32(scale)
        found = sf.tensor(floats).to(getattr(sf, dtype)) + 1
        np.testing.assert_array_equal(read(found), floats.astype(np.int64).astype(dtype) + 1)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize("op", [operator.add, operator.sub, operator.mul, operator.truediv])
def test_half_arithmetic_has_the_bits_of_small_tensors(dtype, op):
    a = np.arange((1 << 16) - 3, dtype=np.uint16).view(dtype)
    a = sf.from_numpy(a).clone()
    b = sf.tensor(np.random.default_rng(0).standard_normal(len(a))).to(a.dtype)
    for program in op, lambda a, b: op(op(a, 0.3), b), lambda a, b: op(b.new_tensor(1.7), a):
        pieces = [program(x, y) for x, y in zip(a.split(4000), b.split(4000), strict=True)]
        found, expected = program(a, b), sf.cat(pieces)
        assert sf.equal(found.isnan(), expected.isnan())
        assert sf.equal(*(x.nan_to_num(0, 1, -1).view(sf.int16) for x in (found, expected)))
    with np.errstate(all="ignore"):
        expected = op(read(a.float()), read(b.float())).astype(dtype).astype(np.float32)
    np.testing.assert_array_equal(read(op(a, b).float()), expected)


@pytest.mark.parametrize("jit", ["off", "sync"])
def test_broadcast_operands(jit):
    rng = np.random.default_rng(0)
    for shape in [(3, 25, 67), (2, 3, 2400), (2, 2, 2053), (90, 3, 20)]:
        x = rng.standard_normal(shape, np.float32)
        row, plane, one = x[..., :1] * 2, x[:, :1, :1] + 1, np.float32(rng.standard_normal())
        channel = x[:1, :, :1] > 0
        with engine(jit=jit):
            X, R, P, C = (sf.tensor(each) for each in (x, row, plane, channel))
            found = sf.where(C, X * R + P, X - sf.tensor(one))
            expected = np.where(channel, x * row + plane, x - one)
            np.testing.assert_array_equal(read(found), expected)
            np.testing.assert_array_equal(read(R.expand(shape).contiguous()), row + 0 * x)
            scaled = X * R
            centred = scaled - scaled.amax(-1, keepdim=True) * P
            expected = x * row - (x * row).max(-1, keepdims=True) * plane
            np.testing.assert_array_equal(read(centred), expected)
            np.testing.assert_array_equal(read(X.mul_(R)), x * row)


def test_a_broadcast_nan_keeps_its_bits():
    bits = 0x7F800001
    nan = sf.tensor(bits, dtype=sf.int32).view(sf.float32)
    assert nan.expand(5000).contiguous().view(sf.int32).unique().tolist() == [bits]


def test_the_portable_instruction_set():
    chosen = "integer or numbers or half"
    python(
        f"""
        import pytest
        assert pytest.main([{__file__!r}, "-q", "-p", "no:cacheprovider", "-k", {chosen!r}]) == 0
        """,
        SUREFOOT_ISA="portable",
        PYTEST_DISABLE_PLUGIN_AUTOLOAD="1",
    )


@pytest.mark.parametrize("jit", ["off", "sync"])
def test_bounds_keep_nans(jit):
    x = np.tile(np.float32([np.nan, -np.inf, -2, -0.0, 0.5, 3, np.inf]), 1001)
    for low, high in (-1, 1), (np.nan, 1), (-1, np.nan), (2, 1), (-np.inf, np.inf):
        with engine(jit=jit):
            found = read(sf.tensor(x).clamp_(low, high))
        np.testing.assert_array_equal(found, np.minimum(high, np.maximum(low, x)))


@pytest.mark.parametrize("columns", [255, 256, 1000, 2048, 2049])
def test_a_row_is_added_to_each(columns):
    x = np.random.default_rng(0).standard_normal((301, columns), np.float32)
    np.testing.assert_array_equal(read(sf.tensor(x) + sf.tensor(x[7])), x + x[7])
    np.testing.assert_array_equal(read(sf.tensor(x)[:, 1:].mul_(2)), x[:, 1:] * 2)
