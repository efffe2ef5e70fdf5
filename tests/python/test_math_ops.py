"""Pointwise math, statistics, searching and sampling: what PyTorch's own samples leave out."""

import math
import re
import statistics

import numpy as np
import pytest

import surefoot as sf
from surefoot import special

NAN, INF = math.nan, math.inf
HUGE = 2**63 - 1
T = sf.tensor


def doubles(values):
    return sf.tensor(values, dtype=sf.float64)


def assert_close(got, want, rtol=1e-6, atol=0.0):
    assert tuple(got.shape) == np.shape(want)
    np.testing.assert_allclose(got.detach().numpy(), want, rtol=rtol, atol=atol)


@pytest.fixture(autouse=True)
def seeded():
    sf.manual_seed(0)


V = T([3.0, 1.0, 2.0])
LABELS = T([0, 2, 2])

# fmt: off
REFUSALS = [
    (lambda: sf.maximum(V, 0), TypeError, "maximum: other must be a tensor, got int"),
    (lambda: sf.pow(2, 3), TypeError, "pow: at least one operand must be a tensor"),
    (lambda: sf.lgamma(T([1j])), TypeError, "lgamma: input must have a real dtype"),
    (lambda: sf.polar(V, V.double()), TypeError, "polar: abs and angle must both be float32"),
    (lambda: LABELS.round(decimals=-1), TypeError, "round: decimals must be at least 0"),
    (lambda: V.half().nan_to_num(1e9), OverflowError, "nan_to_num: nan must fit in float16"),
    (lambda: V.quantile(T([0.5, NAN])), ValueError, "quantile: q[1] must be in [0, 1], got nan"),
    (lambda: V.quantile(-0.5), ValueError, "quantile: q must be in [0, 1], got -0.5"),
    (lambda: V.quantile(0.5, interpolation="up"), ValueError, "quantile: interpolation must be"),
    (lambda: V[:0].quantile(0.5), ValueError, "quantile: input must not be empty"),
    (lambda: V[:0].median(0), IndexError, "median: dim must name a dimension that is not empty"),
    (lambda: V.mode(1), IndexError, "mode: dim must be in [-1, 0], got 1"),
    (lambda: T([1, -4]).bincount(), ValueError, "bincount: input[1] must be at least 0, got -4"),
    (lambda: T([HUGE]).bincount(), OverflowError, "bincount: the number of bins must fit"),
    (lambda: LABELS.bincount(V[:2]), ValueError, "bincount: weights must have shape (3,)"),
    (lambda: V.histc(0), ValueError, "histc: bins must be at least 1, got 0"),
    (lambda: V.histc(2, NAN, 1), ValueError, "histc: min and max must be finite and in order"),
    (lambda: T([0.0, INF]).histc(), ValueError, "histc: input[1] must be finite"),
    (lambda: V.cov(fweights=-LABELS), ValueError, "cov: fweights[1] must be at least 0, got -2"),
    (lambda: V.cov(aweights=V * 0), ValueError, "cov: the weights must have a sum above 0"),
    (lambda: V.diff(append=V[None]), ValueError, "diff: append must have the shape of input"),
    (lambda: V[0].diff(), ValueError, "diff: input must have at least 1 dimension"),
    (lambda: sf.trapezoid(V, V[:2]), ValueError, "trapezoid: x must have a point for each"),
    (lambda: sf.searchsorted(V, V, sorter=LABELS + 1), IndexError,
     "searchsorted: sorter[1] must be in [0, 3), got 3"),
    (lambda: sf.searchsorted(V, V, side="left", right=True), ValueError, "searchsorted: side must"),
    (lambda: sf.searchsorted(V[None], 1), ValueError, "searchsorted: input must match"),
    (lambda: sf.bucketize(V, V[0]), ValueError, "bucketize: boundaries must have 1 dimension"),
    (lambda: V[0].unique(dim=0), ValueError, "unique: input must have at least 1 dimension"),
    (lambda: V.is_nonzero(), ValueError, "is_nonzero: input must have one element, got shape (3,)"),
    (lambda: T([1.0, NAN]).multinomial(1), ValueError,
     "multinomial: input[1] must be finite and at least 0, got nan"),
    (lambda: T([[1.0, 1.0], [0.0, 1.0]]).multinomial(2), ValueError,
     "multinomial: input[1] must have at least 2 elements above 0, got 1"),
    (lambda: sf.normal(V, -V), ValueError, "normal: std[0] must be at least 0, got -3"),
    (lambda: sf.normal(0.0, 1.0), TypeError, "normal: size must be given"),
    (lambda: V.exponential_(NAN), ValueError, "exponential_: lambd must be above 0, got nan"),
    (lambda: V.random_(4, 4), ValueError, "random_: to must be above 4, got 4"),
    (lambda: V.bool().random_(3), OverflowError, "random_: to - 1 must fit in bool, got 2"),
    (lambda: LABELS.lgamma_(), TypeError, "lgamma_: the result type float32 can't be cast"),
]

VALUES = [
    (lambda: T([1.0, 2.0, 0.0, -3.0, -INF, INF]).lgamma(), [0, 0, INF, INF, INF, INF]),
    (lambda: T([0.0, -2.0, INF, 1.0]).digamma(), [-INF, NAN, INF, -np.euler_gamma]),
    (lambda: special.ndtri(T([0.0, 0.5, 1.0, 1.5])), [-INF, 0, INF, NAN]),
    (lambda: special.zeta(T([2.0, 1.0, 0.5, 1e30]), 1), [math.pi**2 / 6, INF, NAN, 1]),
    (lambda: special.zeta(2, doubles([-1e12 - 0.5, -3])), [math.pi**2, INF]),
    (lambda: T([-INF, INF, 1e4]).logaddexp(T([-INF, INF, 0])), [-INF, INF, 1e4]),
    (lambda: T([1.256, 1e38]).round(decimals=2), [1.26, 1e38]),
    (lambda: T([1.5, 0.0]).round(decimals=HUGE), [1.5, 0]),
    (lambda: T([1.5, INF]).round(decimals=-HUGE - 1), [0, INF]),
    (lambda: T([NAN, INF, -INF]).half().nan_to_num(2, neginf=-1), [2, 65504, -1]),
    (lambda: T([0.0] + [1e30] * 20).cumprod(0), [0] * 21),
    (lambda: T([1j, 1j, 2]).cumprod(0), [1j, -1, -2]),
    (lambda: T([1j, 1j, 2]).cumsum(0), [1j, 2j, 2 + 2j]),
    (lambda: T([1.0, NAN, 0.0]).median(), NAN),
    (lambda: T([1.0, NAN, 0.0]).median(0).indices, 1),
    (lambda: T([2, 5, 5, 2, 7]).mode().values, 2),
    (lambda: T([[1.0, NAN], [INF, INF], [-INF, 0]]).quantile(0.25, 1), [NAN, INF, -INF]),
    (lambda: T([-3e38, 1.0, 3e38]).histc(3), [1, 1, 1]),
    (lambda: T([NAN, 0.0, 1.0, 2.0]).histc(2, 0, 1), [1, 1]),
    (lambda: LABELS.bincount(V, minlength=4), [3, 0, 3, 0]),
    (lambda: sf.searchsorted(T([1.0, 2.0, NAN, NAN]), T([NAN, INF, 2.0])), [2, 2, 1]),
    (lambda: sf.searchsorted(T([1, 200], dtype=sf.uint8), 300), 2),
    (lambda: sf.isin(T([0.0, NAN, 1.0]), T([1.0, NAN])), [False, False, True]),
    (lambda: sf.isin(LABELS, LABELS[:0], invert=True), [True] * 3),
    (lambda: T([NAN, 0.0, NAN, -0.0]).unique(), [0, NAN, NAN]),
    (lambda: V.diff(HUGE), []),
    (lambda: sf.zeros(0, 2**40).diff(2**39).sum(), 0),
]

DIFFERENTIABLE = [
    (sf.lgamma, [1.0, 0.3, -1.5, 10.0, 40.0]),
    (sf.digamma, [1.0, 0.3, -1.4, 40.0]),
    (sf.sinc, [0.0, 1e-6, 0.15, -2.3]),
    (sf.exp2, [0.0, -1.5]),
    (special.ndtri, [0.5, 0.01, 0.3, 0.9]),
    (lambda x: special.zeta(x[0], x[1:]), [2.5, 0.7, 30.0]),
    (lambda x: sf.logaddexp(x, x.flip(0)), [0.5, 1.0, -2.0]),
    (lambda x: sf.polar(x[:2], x[2:]).imag, [0.0, 2.0, 0.4, -1.0]),
    (lambda x: x.cumprod(0), [2.0, 0.0, 3.0, 0.0, -1.5]),
    (lambda x: sf.complex(x, x.flip(0) - 1).cumprod(0).real, [0.0, 0.5, -2.0, 1.0]),
    (lambda x: x[1:].quantile(x[:1]), [0.4, 3.0, -1.0, 2.0]),
    (lambda x: x.median(), [0.4, 3.0, -1.0]),
    (lambda x: x[:6].view(2, 3).cov(aweights=x[6:]), [0.4, 3, -1, 2, 1, 5, 0.5, 1, 2]),
    (lambda x: sf.trapezoid(x[:3], x[3:]), [0.4, 3.0, -1.0, 0.0, 1.0, 2.5]),
    (lambda x: sf.stack(sf.std_mean(x)), [0.4, 3.0, -1.0]),
]
# fmt: on


@pytest.mark.parametrize(("call", "kind", "message"), REFUSALS, ids=[row[2] for row in REFUSALS])
def test_refuses_and_changes_nothing(call, kind, message):
    with pytest.raises(kind, match="^" + re.escape(message)):
        call()
    assert (V.tolist(), LABELS.tolist()) == ([3, 1, 2], [0, 2, 2])


@pytest.mark.parametrize(("call", "want"), VALUES)
def test_edge_values(call, want):
    assert_close(call(), want)


def test_special_functions_reach_double_precision():
    points = [1e-300, 0.1, 1.5, 9.99, 10.0, 171.5, 1e200, -0.5, -100.25]
    assert_close(doubles(points).lgamma(), [math.lgamma(x) for x in points], 1e-13)
    chances = [1e-300, 1e-12, 0.1, 0.26, 0.495, 0.5 + 1e-12, 1 - 1e-12]
    quantiles = [statistics.NormalDist().inv_cdf(p) for p in chances]
    assert_close(special.ndtri(doubles(chances)), quantiles, 1e-14)
    assert_close(special.zeta(doubles([2, 4]), 1), [math.pi**2 / 6, math.pi**4 / 90], 1e-14)


@pytest.mark.parametrize(("function", "point"), DIFFERENTIABLE)
def test_first_and_second_derivatives(function, point):
    def loss_and_slope(x):
        loss = (function(x) + 0.5).square().sum()
        return loss, sf.autograd.grad(loss, x, create_graph=True)[0]

    x = doubles(point).requires_grad_()
    slope = loss_and_slope(x)[1]
    for i, step in enumerate(sf.eye(len(point), dtype=sf.float64) * 1e-6):
        above, below = loss_and_slope(x + step), loss_and_slope(x - step)
        (curvature,) = sf.autograd.grad(slope[i], x, retain_graph=True)
        for got, high, low in zip((slope[i], curvature), above, below, strict=True):
            assert_close(got, ((high - low) / 2e-6).detach().numpy(), 1e-5, 1e-5)


def test_cumprod_gradient_survives_overflow_after_a_zero():
    x = T([0.0] + [1e30] * 4, requires_grad=True)
    x.cumprod(0).sum().backward()
    assert x.grad.tolist() == [INF, 0, 0, 0, 0]


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("arccosh", {}),
        ("digamma", {}),
        ("exp2", {}),
        ("round", {"decimals": -1}),
        ("nan_to_num", {"posinf": 1.0}),
        ("multiply", {"other": V}),
        ("true_divide", {"other": 2}),
        ("greater_equal", {"other": 2}),
        ("cumprod", {"dim": 0}),
    ],
)
def test_in_place_and_out_forms_agree(name, arguments):
    want = getattr(sf, name)(V, **arguments).float()
    target, out = V.clone(), sf.empty(0)
    assert getattr(target, name + "_")(**arguments) is target
    assert getattr(sf, name)(V, **arguments, out=out) is out
    assert target.equal(want)
    assert out.equal(want)


def test_result_fields():
    extremes, middle, common = V.aminmax(), V.median(dim=0), LABELS.mode()
    assert (extremes.min.item(), extremes.max.item()) == (1, 3)
    assert (middle.values.item(), middle.indices.item()) == (2, 2)
    assert (common.values.item(), common.indices.item()) == (2, 2)
    out = sf.empty(0), sf.empty(0, dtype=sf.int64)
    assert sf.median(V, 0, out=out).indices is out[1]


@pytest.mark.parametrize("dim", [None, 0, 1, -1])
def test_unique_agrees_with_numpy(dim):
    x = sf.randint(2, (40, 3, 1)).repeat(1, 2, 3)
    want = np.unique(x.numpy(), return_inverse=True, return_counts=True, axis=dim)
    for got, expected in zip(x.unique(True, True, True, dim), want, strict=True):
        assert got.flatten().tolist() == expected.ravel().tolist()


@pytest.mark.parametrize(
    ("draw", "mean", "variance"),
    [
        (lambda x: x.exponential_(4), 1 / 4, 1 / 16),
        (lambda x: sf.normal(x + 3, 2), 3, 4),
        (lambda x: sf.normal(3, x + 2), 3, 4),
        (lambda x: sf.normal(3, 2, x.shape), 3, 4),
        (lambda x: sf.randint_like(x, 2, 7), 4, 2),
        (lambda x: x.random_(5), 2, 2),
        (lambda x: x.bool().random_(), 1 / 2, 1 / 4),
        (lambda x: x.long().random_() / 2**62, 1, 1 / 3),
        (lambda x: x.long().random_(-HUGE - 1, None) / 2**62 + 2, 2, 4 / 3),
    ],
)
def test_moments(draw, mean, variance):
    assert_close(sf.stack(sf.var_mean(draw(sf.zeros(100_000)).double())), [variance, mean], 0.03)


@pytest.mark.parametrize(("low", "high"), [(1001, 1016), (-1015, -1000), (255, 259)])
def test_random_integers_do_not_round_out_of_their_range(low, high):
    drawn = sf.randint(low, high, (1000,), dtype=sf.bfloat16).long().unique()
    assert drawn.tolist() == [n for n in range(low, high) if T(n).bfloat16().item() == n]


def test_samples_have_a_gradient_of_zero():
    p = T([0.3, 0.6], requires_grad=True)
    (sf.bernoulli(p) + sf.normal(sf.zeros(3, 1), p) + sf.normal(p, 2)).sum().backward()
    assert p.grad.tolist() == [0, 0]


def test_multinomial_follows_its_weights():
    weights, count = doubles([0, 1, 0, 3, 6, 0]), 50_000

    def shares(draws):
        return draws.bincount(minlength=6) / count

    assert_close(shares((weights * 2e307).multinomial(count, True)), weights.numpy() / 10, 0.05)
    first, second = weights.expand(count, 6).multinomial(2).unbind(1)
    assert (first != second).all()
    assert_close(shares(first), weights.numpy() / 10, 0.05)
    assert_close(shares(second[first == 4]) / 0.6, [0, 0.25, 0, 0.75, 0, 0], 0.05)


def test_a_million_elements():
    x = sf.randint(200_000, (1_000_000,))
    data = x.numpy()
    counts = np.bincount(data)
    known = x.unique()
    assert np.array_equal(known.numpy(), np.flatnonzero(counts))
    assert np.array_equal(x.bincount().numpy(), counts)
    assert known[sf.searchsorted(known, x)].equal(x)
    assert x.mode().values.item() == counts.argmax()
    assert x.median().item() == np.quantile(data, 0.5, method="lower")
    assert x.view(4, -1).unique(dim=0).shape == (4, 250_000)
    assert_close((x * 0).bincount(sf.full(x.shape, 0.1)), [100_000])


def test_older_code_puts_the_factor_first():
    x, y = sf.tensor([[2.0]]), sf.tensor([[4.0]])
    assert x.add(3, y).item() == 14
    assert x.sub(3, y).item() == -10
    assert x.addcmul(3, y, y).item() == 50
    assert x.addcdiv(3, y, x).item() == 8
    assert x.addmm(5, -1, y, y).item() == -6
