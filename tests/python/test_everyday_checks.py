"""What the less common ops refuse, draw and share."""

import math
import re

import numpy as np
import pytest

import surefoot as sf
import surefoot.nn.functional as F

M = sf.ones(2, 3)


def t(*values):
    return sf.tensor(values)


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: M.kthvalue(4), IndexError, "kthvalue: k must be in [1, 3], got 4"),
        (lambda: M.take(t(6)), IndexError, "take: index[0] must be in [-6, 6), got 6"),
        (lambda: M.put_(t(0), t(1.0, 2.0)), ValueError, "put_: source must have the 1 elements"),
        (lambda: M.masked_scatter_(M > 0, t(1.0)), ValueError, "for each of the 6 that mask"),
        (lambda: M.index_reduce_(0, t(2), M[:1], "prod"), IndexError, "index[0] must be in [0, 2)"),
        (lambda: sf.unravel_index(t(6), (2, 3)), IndexError, "unravel_index: indices[0] must"),
        (lambda: M.gcd(M), TypeError, "gcd: input must have an integer dtype"),
        (lambda: M.renorm(0, 0, 1), ValueError, "renorm: p must be above 0, got 0"),
        (lambda: sf.poisson(t(1, -1.0)), ValueError, "poisson: input[1] must be finite and at"),
        (lambda: M.histogram(t(1.0, 0.0)), ValueError, "bins must be in increasing order"),
        (lambda: sf.empty_strided((2,), (-1,)), ValueError, "empty_strided: stride must hold"),
        (lambda: F.multi_margin_loss(M, t(0, 3)), IndexError, "target[1] must be in [0, 3)"),
        (lambda: F.gaussian_nll_loss(M, M, -M), ValueError, "var[0, 0] must be at least 0"),
        (lambda: sf.linalg.multi_dot([M, M]), ValueError, "tensors[1] must have 3 rows"),
        (lambda: sf.lu_unpack(M, t(1, 3)), IndexError, "lu_unpack: LU_pivots must be in [1, 2]"),
        (lambda: sf.asarray([1], copy=False), ValueError, "asarray: copy must not be False"),
        (lambda: sf._foreach_mul_([M], [1, 2]), ValueError, "_foreach_mul_: each list must"),
        (lambda: sf._foreach_neg_(M), TypeError, "_foreach_neg_: self must be a list of tensors"),
    ],
)
def test_refusals_change_nothing(call, kind, message):
    with pytest.raises(kind, match=re.escape(message)):
        call()
    assert M.eq(1).all()


@pytest.mark.parametrize("rate", [0.3, 9.9, 10, 70, 1e6])
def test_poisson_follows_its_distribution(rate):
    sf.manual_seed(0)
    counts = sf.poisson(sf.full((20_000,), rate, dtype=sf.float64))
    values = sf.arange(max(0, int(rate - 8 * rate**0.5)), rate + 8 * rate**0.5 + 8).double()
    exact = (values * math.log(rate) - rate - (values + 1).lgamma()).exp().cumsum(0)
    seen = sf.searchsorted(counts.sort().values, values, right=True) / len(counts)
    assert (seen - exact).abs().max() < 0.012  # Kolmogorov's bound at 1%


@pytest.mark.parametrize(
    ("draw", "quartiles"),
    [
        (lambda x: x.cauchy_(1, 2), [-1, 1, 3]),
        (lambda x: x.log_normal_(1, 2).log(), [-0.349, 1, 2.349]),
        (lambda x: x.geometric_(0.2), [2, 4, 7]),
        (lambda x: F.rrelu(x - 1, 1, 5, training=True), [-4, -3, -2]),
    ],
)
def test_draws_have_their_quartiles(draw, quartiles):
    sf.manual_seed(0)
    found = draw(sf.zeros(20_000)).quantile(t(0.25, 0.5, 0.75))
    np.testing.assert_allclose(found, quartiles, atol=0.1)


@pytest.mark.parametrize("dropout", [F.alpha_dropout, F.feature_alpha_dropout])
def test_alpha_dropout_keeps_two_moments(dropout):
    sf.manual_seed(0)
    x = sf.randn(100, 100, 4)
    y = dropout(x, 0.3, training=True)
    np.testing.assert_allclose([y.mean(), y.var()], [0, 1], atol=0.03)
    dropped = y == y.flatten().mode().values
    assert dropped.float().mean() == pytest.approx(0.3, abs=0.02)
    assert dropped.all(-1).equal(dropped.any(-1)) == (dropout is F.feature_alpha_dropout)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_nextafter_matches_numpy(dtype):
    edges = np.array([-np.inf, -1, 0, 0.5, np.finfo(dtype).max, np.inf, np.nan], dtype)
    with np.errstate(all="ignore"):
        expected = np.nextafter(edges[:, None], edges)
    np.testing.assert_array_equal(sf.tensor(edges)[:, None].nextafter(sf.tensor(edges)), expected)


def test_asarray_shares_unless_told_to_copy():
    array, buffer = np.zeros(1), bytearray(1)
    sf.asarray(array, copy=True).add_(5)
    sf.asarray(array).add_(1)
    sf.asarray(buffer, dtype=sf.uint8, copy=False).add_(2)
    assert (array[0], buffer[0]) == (1, 2)


def test_writes_through_any_view_of_data_go_unnoticed():
    z = sf.ones(1, dtype=sf.complex64)
    sf.view_as_real(z.data).fill_(0)
    assert (z.item(), z._version) == (0, 0)
