"""The accuracy of float32 functions, and the rounding of halves, on each instruction set."""

import math
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import surefoot as sf
from harness import python, read

# The greatest error, in units in the last place of the exact result.
ULPS = {
    **dict.fromkeys(["abs", "floor", "ceil", "trunc", "round"], 0),
    **dict.fromkeys(["sqrt", "reciprocal"], 0.5),
    **dict.fromkeys(["exp", "log", "rsqrt", "sin", "cos", "erf"], 2),
    **dict.fromkeys(["expm1", "log1p", "log2", "log10", "tanh", "sigmoid"], 3),
    **dict.fromkeys(
        ["tan", "asin", "acos", "atan", "sinh", "cosh", "asinh", "acosh", "atanh", "erfc"], 4
    ),
}
REFERENCES = {
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sigmoid": lambda x: np.exp(np.minimum(x, 0)) / (1 + np.exp(-np.abs(x))),
    "erf": np.vectorize(math.erf),
    "erfc": np.vectorize(math.erfc),
    **{
        f"a{name}": getattr(np, f"arc{name}")
        for name in ["sin", "cos", "tan", "sinh", "cosh", "tanh"]
    },
}
HALVES = {"float16": np.float16, "bfloat16": ml_dtypes.bfloat16}
ISAS = ["portable", "avx2", "avx512"]


def arguments():
    """Every binade, a dense middle, and the neighbours of the points where formulas change."""
    spread = np.arange(0, 0x7F800000, 104_729, dtype="uint32").view("float32")
    edges = np.float32([0.5, 1, 2**0.5, 2.5, 4, 10, 20, 87.33655, 88.72284, 103.97208, 2**-126])
    near = (edges.view("int32")[:, None] + np.arange(-3, 4, dtype="int32")).view("float32")
    special = np.float32([0, 2**-149, np.finfo("float32").max, np.inf, np.nan])
    positive = [spread, np.linspace(0, 12, 20_000, dtype="float32"), near.ravel(), special]
    return np.concatenate(positive + [-part for part in positive])


def assert_same(got, expected):
    """Including the signs of zeros."""
    got, expected = got.astype("float64"), expected.astype("float64")
    np.testing.assert_array_equal(got, expected)
    np.testing.assert_array_equal(np.signbit(got[got == 0]), np.signbit(expected[got == 0]))


@pytest.mark.parametrize("name", ULPS)
@np.errstate(all="ignore")
def test_float32_accuracy(name):
    x = arguments()
    got = read(getattr(sf, name)(sf.tensor(x)))
    exact = (REFERENCES.get(name) or getattr(np, name))(x.astype("float64"))
    rounded = exact.astype("float32")
    special = ~np.isfinite(rounded) | (exact == 0)
    assert_same(got[special], rounded[special])
    unit = np.spacing(np.minimum(np.abs(rounded), np.float32(3e38)))
    errors = np.where(special, 0, np.abs(got - exact) / unit)
    worst = errors.argmax()
    assert errors[worst] <= ULPS[name], f"{name}({x[worst]!r}) is {got[worst]}, not {exact[worst]}"

    # Neither its place in a vector nor the stride may change the bits of an element.
    assert_same(read(getattr(sf, name)(sf.tensor(x)[3::7])), got[3::7])


@pytest.mark.parametrize(
    ("name", "reference", "ulps"),
    [
        ("atan2", np.arctan2, 4),
        ("hypot", np.hypot, 0.51),
        ("pow", np.power, 0.6),
        ("fmod", np.fmod, 0),
        ("copysign", np.copysign, 0),
    ],
)
@np.errstate(all="ignore")
def test_float32_accuracy_with_two_arguments(name, reference, ulps):
    corners = np.float32([0, 2**-149, 0.1, 0.5, 1, 2, 3, 2**22 + 1, 2**24, 3e38, np.inf, np.nan])
    corners = np.concatenate([corners, -corners])
    x = np.concatenate([np.repeat(corners, corners.size), arguments(), arguments()])
    shuffled = np.random.default_rng(0).permutation(arguments())
    y = np.concatenate([np.tile(corners, corners.size), shuffled, shuffled.round()])
    got = read(getattr(sf, name)(sf.tensor(x), sf.tensor(y)))
    exact = reference(x.astype("float64"), y.astype("float64"))
    rounded = exact.astype("float32")
    special = ~np.isfinite(rounded) | (exact == 0)
    assert_same(got[special], rounded[special])
    unit = np.spacing(np.minimum(np.abs(rounded), np.float32(3e38)))
    errors = np.where(special, 0, np.abs(got - exact) / unit)
    worst = errors.argmax()
    assert errors[worst] <= ulps, f"{name}({x[worst]!r}, {y[worst]!r}) is {got[worst]}"


def every(half):
    return np.arange(1 << 16, dtype="uint16").view(HALVES[half])


@pytest.mark.parametrize("half", HALVES)
@np.errstate(all="ignore")
def test_halves_round_to_nearest_even(half):
    exact = every(half).astype("float32")
    assert_same(read(sf.tensor(every(half)).float()), exact)
    ties = exact[:-1] + (exact[1:] - exact[:-1]) / 2
    x = np.concatenate([arguments(), ties, np.nextafter(ties, 0), np.nextafter(ties, 2 * ties)])
    assert_same(read(sf.tensor(x).to(getattr(sf, half))), x.astype(HALVES[half]))


@pytest.mark.parametrize("half", HALVES)
@np.errstate(all="ignore")
def test_fused_halves_round_after_each_op(half):
    a = every(half)
    b = np.random.default_rng(0).permutation(a)
    x, y = sf.tensor(a), sf.tensor(b)
    assert_same(read((x * y + x) / y - x), (a * b + a) / b - a)


def test_a_fused_product_is_rounded_before_it_is_added():
    a, b = np.random.default_rng(0).standard_normal((2, 10_001), "float32")
    assert_same(read(sf.tensor(a) * sf.tensor(b) + 1), a * b + 1)


def test_long_sums_stay_accurate():
    tenth = sf.tensor(0.1)
    for total in tenth.expand(1 << 22).sum(), sf.full((1 << 22, 2), 0.1).sum(0)[0]:
        assert total.item() == pytest.approx(tenth.item() * (1 << 22), rel=2e-6)


@pytest.mark.parametrize("place", [0, 7, 511, 512, 20_000])
def test_extremes_find_nan_anywhere(place):
    x = sf.arange(20_001.0)
    x[place] = sf.nan
    for result in x.amax(), x.amin(), x.relu()[place], x.clamp(1, 2)[place]:
        assert result.isnan()
    assert (x.argmax().item(), x.argmin().item()) == (place, place)


@pytest.mark.parametrize("isa", ISAS[: ISAS.index(sf._C._build_info()["isa"])])
def test_lesser_instruction_sets(isa):
    """Runs this file again. There it also finds any set that is lesser still, hence `-k`."""
    options = [str(Path(__file__)), "-q", "-p", "no:cacheprovider", "-k", "not lesser"]
    printed = python(
        f"""
        import pytest, surefoot
        assert surefoot._C._build_info()["isa"] == {isa!r}
        print("status", int(pytest.main({options})))
        """,
        SUREFOOT_ISA=isa,
        PYTEST_DISABLE_PLUGIN_AUTOLOAD="1",
    )
    assert printed.endswith("status 0"), printed
