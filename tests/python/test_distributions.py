"""Distributions: each one's samples, density, moments and gradients must agree with each other."""

import math
import pickle
import re

import numpy as np
import pytest

import surefoot as sf
from surefoot import distributions as D
from surefoot.autograd.functional import jacobian
from surefoot.distributions import constraints
from surefoot.distributions._incomplete_gamma import _gamma_cdf, _log_quantile_slope

N = 4000


def t(*values):
    return sf.tensor(values, dtype=sf.float64)


COVARIANCE = t([2.0, 0.5], [0.5, 1.0])
# Each is a function of one parameter, which is near 0.4.
FAMILIES = {
    "Normal": lambda a: D.Normal(a, 2 * a),
    "Uniform": lambda a: D.Uniform(a, 3 * a),
    "Exponential": D.Exponential,
    "Laplace": lambda a: D.Laplace(a, a),
    "Gumbel": lambda a: D.Gumbel(a, a),
    "Pareto": lambda a: D.Pareto(a, 20 * a),
    "Weibull": lambda a: D.Weibull(a, 4 * a),
    "Kumaraswamy": lambda a: D.Kumaraswamy(3 * a, 2.0),
    "Gamma": lambda a: D.Gamma(a, 2.0),
    "Chi2": lambda a: D.Chi2(20 * a),
    "InverseGamma": lambda a: D.InverseGamma(30 * a, 2.0),
    "Beta": lambda a: D.Beta(2 * a, 3.0),
    "StudentT": lambda a: D.StudentT(30 * a, a, a),
    "FisherSnedecor": lambda a: D.FisherSnedecor(10 * a, 50 * a),
    "LogNormal": lambda a: D.LogNormal(a, a),
    "HalfNormal": D.HalfNormal,
    "ContinuousBernoulli": D.ContinuousBernoulli,
    "GeneralizedPareto": lambda a: D.GeneralizedPareto(a, a, -a),
    "Wishart": lambda a: D.Wishart(10 * a, a * COVARIANCE),
    "Dirichlet": lambda a: D.Dirichlet(a + t(0, 1, 5)),
    "MultivariateNormal": lambda a: D.MultivariateNormal(a * t(1, 2), a * COVARIANCE),
    "precision": lambda a: D.MultivariateNormal(a * t(1, 2), precision_matrix=COVARIANCE),
    "LowRank": lambda a: D.LowRankMultivariateNormal(a * t(1, 2), a * t([1], [2]), t(1, 2)),
    "Independent": lambda a: D.Independent(D.Normal(a * t(1, 2), 1.0), 1),
    "Mixture": lambda a: D.MixtureSameFamily(D.Categorical(t(1, 3)), D.Normal(a * t(0, 9), 1.0)),
    "Bernoulli": D.Bernoulli,
    "Geometric": D.Geometric,
    "Poisson": lambda a: D.Poisson(20 * a),
    "Binomial": lambda a: D.Binomial(7, logits=a),
    "NegativeBinomial": lambda a: D.NegativeBinomial(3, a),
    "OneHotCategorical": lambda a: D.OneHotCategorical(a + t(0, 1, 2)),
    "Multinomial": lambda a: D.Multinomial(5, logits=a * t(0, 1, 2)),
}


@pytest.fixture(autouse=True)
def _seeded():
    sf.manual_seed(0)


def assert_mean(draws, expected):
    draws = draws.detach()
    assert ((draws.mean(0) - expected).abs() <= 4.5 * draws.std(0) / len(draws) ** 0.5 + 1e-9).all()


def optional(method, *args):
    try:
        return method(*args)
    except NotImplementedError:
        return None


@pytest.mark.parametrize("name", FAMILIES)
def test_samples_agree_with_formulas(name):
    d = FAMILIES[name](t(0.4)[0])
    x = d.sample((N,))
    assert (x.shape, x.dtype) == ((N, *d.event_shape), sf.float64)
    assert_mean(x, d.mean)
    assert_mean((x - d.mean) ** 2, d.variance)
    if (entropy := optional(d.entropy)) is not None:
        assert_mean(-d.log_prob(x), entropy)
    if not d.event_shape and (chances := optional(d.cdf, x)) is not None:
        assert_mean((chances < 0.3).double(), 0.3)
        slopes = jacobian(d.cdf, x[:3]).diagonal()
        np.testing.assert_allclose(slopes.tolist(), d.log_prob(x[:3]).exp().tolist(), rtol=1e-6)
        if (back := optional(d.icdf, chances)) is not None:
            np.testing.assert_allclose(back.tolist(), x.tolist(), rtol=1e-6, atol=1e-9)
    if d.has_enumerate_support:
        assert d.log_prob(d.enumerate_support()).exp().sum().item() == pytest.approx(1)
    wide = pickle.loads(pickle.dumps(d)).expand((2, 3))
    assert wide.sample((0,)).shape == (0, 2, 3, *d.event_shape)
    assert wide.log_prob(x[0]).tolist() == [[pytest.approx(d.log_prob(x[0]).item())] * 3] * 2


@pytest.mark.parametrize("name", [n for n in FAMILIES if FAMILIES[n](t(0.4)[0]).has_rsample])
def test_gradient_of_samples_is_that_of_the_mean(name):
    a, batches = sf.tensor(0.4, dtype=sf.float64, requires_grad=True), []
    for _ in range(20):
        x = FAMILIES[name](a).rsample((100,))
        batches.append(sf.autograd.grad(x.mean(0).flatten()[0], a)[0])
    assert_mean(sf.stack(batches), sf.autograd.grad(FAMILIES[name](a).mean.flatten()[0], a)[0])


def test_gamma_quantiles_move_as_the_cdf_says():
    a = t(0.01, 0.3, 1, 2.5, 10, 1000).expand(50, -1)
    x = D.Gamma(a, 1.0).sample().clamp(min=1e-100)
    change = (_gamma_cdf(a * (1 + 1e-5), x) - _gamma_cdf(a * (1 - 1e-5), x)) / (2e-5 * a)
    expected = -change / (x * D.Gamma(a, 1.0).log_prob(x).exp())
    np.testing.assert_allclose(
        _log_quantile_slope(a, x.log()).tolist(), expected.tolist(), rtol=1e-5
    )


@pytest.mark.parametrize(
    ("p", "q"),
    [
        *((name, name) for name in ("Normal", "Exponential", "Laplace", "Gumbel", "Gamma", "Beta")),
        *((name, name) for name in ("Dirichlet", "Bernoulli", "Geometric", "Poisson", "Binomial")),
        *((name, name) for name in ("LogNormal", "HalfNormal", "Independent", "OneHotCategorical")),
        *((name, "Normal") for name in ("Beta", "Gamma", "Laplace", "Uniform")),
        *((name, "Gumbel") for name in ("Gamma", "Normal", "Uniform")),
        ("Wishart", "Wishart"),
        ("InverseGamma", "InverseGamma"),
        ("Normal", "Laplace"),
        ("Beta", "Gamma"),
        ("precision", "LowRank"),
    ],
)
def test_kl_is_the_mean_log_ratio(p, q):
    p, q = FAMILIES[p](t(0.4)[0]), FAMILIES[q](t(0.7)[0])
    x = p.sample((N,))
    assert_mean(p.log_prob(x) - q.log_prob(x), D.kl_divergence(p, q))


@pytest.mark.parametrize(
    "transform",
    [
        D.ExpTransform(),
        D.SigmoidTransform(),
        D.SoftplusTransform().inv,
        D.TanhTransform(cache_size=1),
        D.PowerTransform(t(2, -1, 0.5)),
        D.StickBreakingTransform(),
        D.ReshapeTransform((3,), (3, 1)),
        D.CumulativeDistributionTransform(D.Cauchy(0, 1)),
        D.CatTransform([D.ExpTransform(), D.TanhTransform()], -1, [1, 2]),
        D.StackTransform([D.ExpTransform(), D.TanhTransform(), D.identity_transform]),
        D.ComposeTransform([D.ExpTransform(), D.AffineTransform(1, t(1, -2, 3), event_dim=1)]),
        D.biject_to(constraints.independent(constraints.interval(2, 5), 1)),
    ],
    ids=lambda transform: type(transform).__name__,
)
def test_transforms(transform):
    x = t(0.2, 0.9, 1.4)
    y = transform(x)
    assert transform.codomain.check(y).all()
    assert y.shape == transform.forward_shape(x.shape)
    np.testing.assert_allclose(transform.inv(y.clone()).tolist(), x.tolist(), rtol=1e-9)
    volume = abs(np.linalg.det(jacobian(lambda x: transform(x).flatten()[:3], x).numpy()))
    assert transform.log_abs_det_jacobian(x, y).sum().item() == pytest.approx(math.log(volume))


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (lambda: D.Categorical(logits=t(0, -math.inf, 0)).entropy(), math.log(2)),
        (lambda: D.Categorical(t([1, 3], [1, 1])).log_prob(sf.tensor(1)), np.log([0.75, 0.5])),
        (lambda: D.kl_divergence(D.Categorical(t(1, 0)), D.Categorical(t(1, 1))), math.log(2)),
        (lambda: D.kl_divergence(D.Categorical(t(1, 1)), D.Categorical(t(1, 0))), math.inf),
        (lambda: D.kl_divergence(D.Normal(0, 1), D.Exponential(1)), math.inf),
        (lambda: D.Poisson(0).log_prob(t(0, 1)), [0, -math.inf]),
        (lambda: D.Uniform(0, 2, validate_args=False).log_prob(t(1, 3)), [-math.log(2), -math.inf]),
        (lambda: D.RelaxedBernoulli(t(1), t(0.5)).log_prob(t(0.3)), [0]),
        (
            lambda: D.RelaxedOneHotCategorical(t(1)[0], t(1, 1, 1)).log_prob(t(1, 1, 1) / 3),
            math.log(2),
        ),
        (lambda: D.LogisticNormal(0, 1).log_prob(t(0.5, 0.5)), math.log(4 / math.sqrt(math.tau))),
        (lambda: D.HalfCauchy(1).cdf(t(1)), [0.5]),
    ],
)
def test_values(value, expected):
    np.testing.assert_allclose(value().tolist(), expected, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("name", ["Gamma", "Poisson", "Multinomial", "Mixture"])
def test_the_default_generator_decides_the_samples(name):
    d, state = FAMILIES[name](t(0.4)[0]), sf.get_rng_state()
    first = d.sample((20,)).tolist()
    assert d.sample((20,)).tolist() != first
    sf.set_rng_state(state)
    assert d.sample((20,)).tolist() == first


def test_angles_and_correlations():
    angles = D.VonMises(t(1), 2.0)
    assert_mean(1 - (angles.sample((N,)) - 1).cos(), angles.variance)
    assert angles.log_prob(sf.arange(100) * math.tau / 100).exp().mean().item() == pytest.approx(
        1 / math.tau
    )
    flat, peaked = D.LKJCholesky(4, t(1)[0]), D.LKJCholesky(4, t(2)[0])
    x = flat.sample((N,))
    assert_mean((x @ x.mT).square(), 0.2 + 0.8 * sf.eye(4))
    assert_mean((peaked.log_prob(x) - flat.log_prob(x)).exp(), 1)
    onto = D.biject_to(constraints.corr_cholesky)
    np.testing.assert_allclose(onto(onto.inv(x[:9])).tolist(), x[:9].tolist(), atol=1e-9)


def test_tiny_concentrations_stay_in_the_support():
    a = sf.full((200, 3), 1e-4, requires_grad=True)
    for d in (D.Dirichlet(a), D.Beta(a, a), D.Gamma(a, 1.0)):
        x = d.rsample()
        assert d.log_prob(x).isfinite().all()
        assert sf.autograd.grad(x.square().sum(), a)[0].isfinite().all()


def test_users_add_distributions_and_rules():
    class Wait(D.ExponentialFamily):
        _natural_params, _mean_carrier_measure = (t(-2),), 0

        def _log_normalizer(self, theta):
            return -(-theta).log()

    class Narrow(D.Normal):
        pass

    D.register_kl(Narrow, D.Normal)(lambda p, q: p.loc)
    assert Wait((1,)).entropy().tolist() == pytest.approx([1 - math.log(2)])
    slow = Wait((1,))
    slow._natural_params = (t(-1),)
    assert D.kl_divergence(Wait((1,)), slow).tolist() == pytest.approx([math.log(2) - 0.5])
    assert D.kl_divergence(Narrow(3, 1), Narrow(3, 1)).item() == 3
    assert D.kl_divergence(D.Normal(3, 1), Narrow(3, 1)).item() == 0
    assert repr(Narrow(3, 1)) == "Narrow(loc: 3.0, scale: 1.0)"


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: D.Normal(0, t(1, -1)), ValueError, "Normal: scale[1] must satisfy the constraint"),
        (
            lambda: D.Normal(math.nan, 1),
            ValueError,
            "loc must satisfy the constraint Real(), got nan",
        ),
        (lambda: D.LogNormal("0", 1), TypeError, "LogNormal: loc must be a Tensor or a number"),
        (lambda: D.Normal(t(1, 2), t(1, 2, 3)), ValueError, "broadcast, got (2,) and (3,)"),
        (lambda: D.Normal(0, 1).sample(3), TypeError, "sample_shape must be a tuple of ints"),
        (lambda: D.Normal(0, 1).sample((-1,)), ValueError, "sample_shape must be at least 0"),
        (lambda: D.Normal(t(1, 2), 1).expand((1,)), ValueError, "must cover (2,), got (1,)"),
        (lambda: D.Normal(0, 1).log_prob(1.0), ValueError, "value must be a Tensor"),
        (lambda: D.Uniform(1, 1), ValueError, "Uniform: low must satisfy"),
        (lambda: D.Bernoulli(), ValueError, "exactly one of probs and logits"),
        (lambda: D.Categorical(t(0, 0)), ValueError, "probs must satisfy the constraint Simplex()"),
        (lambda: D.Categorical(t()), ValueError, "probs must be a vector that is not empty"),
        (lambda: D.Categorical(t(1, 1)).log_prob(t(2)), ValueError, "value[0] must satisfy"),
        (lambda: D.Dirichlet(t(1, 1)).log_prob(t(1)), ValueError, "shape that ends in (2,)"),
        (
            lambda: D.Binomial(3, 2.0, validate_args=False).sample(),
            ValueError,
            "Binomial: cannot sample",
        ),
        (lambda: D.Poisson(1).rsample(), NotImplementedError, "has no rsample"),
        (lambda: D.MultivariateNormal(t(0, 0), -COVARIANCE), ValueError, "PositiveDefinite()"),
        (lambda: D.Independent(D.Normal(0, 1), 1), ValueError, "must be at most 0"),
        (lambda: D.kl_divergence(D.Cauchy(0, 1), D.Poisson(1)), NotImplementedError, "no rule"),
    ],
)
def test_rejects(call, kind, message):
    with pytest.raises(kind, match=re.escape(message)):
        call()
