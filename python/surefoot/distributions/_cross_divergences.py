"""Divergences whose formula needs only a few moments of `p`, and so serves many families."""

import itertools
import math

import surefoot as sf
from surefoot import Tensor
from surefoot.distributions.bernoulli import Bernoulli
from surefoot.distributions.beta import Beta
from surefoot.distributions.binomial import Binomial
from surefoot.distributions.continuous_bernoulli import ContinuousBernoulli
from surefoot.distributions.distribution import Distribution
from surefoot.distributions.exponential import Exponential
from surefoot.distributions.gamma import Gamma
from surefoot.distributions.gumbel import Gumbel
from surefoot.distributions.inverse_gamma import InverseGamma
from surefoot.distributions.kl import register_kl
from surefoot.distributions.laplace import Laplace
from surefoot.distributions.normal import Normal
from surefoot.distributions.pareto import Pareto
from surefoot.distributions.poisson import Poisson
from surefoot.distributions.uniform import Uniform
from surefoot.distributions.utils import (
    _common_shape,
    _log_beta,
    euler_constant,
)


def _mean_log(p: Beta | Exponential | Gamma | Pareto | Uniform) -> Tensor:
    if isinstance(p, Beta):
        return p._dirichlet._mean_log()[..., 0]
    if isinstance(p, Exponential):
        return -euler_constant - p.rate.log()
    if isinstance(p, Gamma):
        return p.concentration.digamma() - p.rate.log()
    if isinstance(p, Pareto):
        return p.scale.log() + 1 / p.alpha
    return (sf.xlogy(p.high, p.high) - sf.xlogy(p.low, p.low)) / (p.high - p.low) - 1


def _within(p: Distribution, q: Distribution, divergence: Tensor) -> Tensor:
    """Make the divergence infinite where `p` gives values that `q` cannot."""
    (low, high), (least, most) = (
        (getattr(d.support, "lower_bound", -math.inf), getattr(d.support, "upper_bound", math.inf))
        for d in (p, q)
    )
    outside = sf.as_tensor((low < least) | (high > most), device=divergence.device)
    return sf.where(outside, math.inf, divergence)


@register_kl(Bernoulli, Poisson)
def _bernoulli_poisson(p: Bernoulli, q: Poisson) -> Tensor:
    return q.rate - sf.xlogy(p.probs, q.rate) - p.entropy()


@register_kl(Normal, Laplace)
def _normal_laplace(p: Normal, q: Laplace) -> Tensor:
    z = (p.loc - q.loc) / (p.scale * math.sqrt(2))
    distance = p.scale * math.sqrt(2) * ((-z * z).exp() / math.sqrt(math.pi) + z * z.erf())
    return (2 * q.scale).log() + distance / q.scale - p.entropy()


@register_kl(Beta, Normal)
@register_kl(ContinuousBernoulli, Normal)
@register_kl(Exponential, Normal)
@register_kl(Gamma, Normal)
@register_kl(Gumbel, Normal)
@register_kl(Laplace, Normal)
@register_kl(Pareto, Normal)
@register_kl(Uniform, Normal)
def _to_normal(
    p: Beta | ContinuousBernoulli | Exponential | Gamma | Gumbel | Laplace | Pareto | Uniform,
    q: Normal,
) -> Tensor:
    return (
        q.entropy()
        - 0.5
        + 0.5 * (p.variance + (p.mean - q.loc).square()) / q.variance
        - p.entropy()
    )


@register_kl(Beta, Exponential)
@register_kl(ContinuousBernoulli, Exponential)
@register_kl(Exponential, Exponential)
@register_kl(Gamma, Exponential)
@register_kl(Gumbel, Exponential)
@register_kl(Laplace, Exponential)
@register_kl(Normal, Exponential)
@register_kl(Pareto, Exponential)
@register_kl(Uniform, Exponential)
def _to_exponential(
    p: Beta
    | ContinuousBernoulli
    | Exponential
    | Gamma
    | Gumbel
    | Laplace
    | Normal
    | Pareto
    | Uniform,
    q: Exponential,
) -> Tensor:
    return _within(p, q, q.rate * p.mean - q.rate.log() - p.entropy())


@register_kl(Beta, Uniform)
@register_kl(ContinuousBernoulli, Uniform)
@register_kl(Exponential, Uniform)
@register_kl(Gamma, Uniform)
@register_kl(Gumbel, Uniform)
@register_kl(Laplace, Uniform)
@register_kl(Normal, Uniform)
@register_kl(Pareto, Uniform)
@register_kl(Uniform, Uniform)
def _to_uniform(
    p: Beta
    | ContinuousBernoulli
    | Exponential
    | Gamma
    | Gumbel
    | Laplace
    | Normal
    | Pareto
    | Uniform,
    q: Uniform,
) -> Tensor:
    return _within(p, q, q.entropy() - p.entropy())


@register_kl(Beta, ContinuousBernoulli)
@register_kl(ContinuousBernoulli, ContinuousBernoulli)
@register_kl(Uniform, ContinuousBernoulli)
def _to_continuous_bernoulli(
    p: Beta | ContinuousBernoulli | Uniform, q: ContinuousBernoulli
) -> Tensor:
    return _within(p, q, q._log_volume() - q.logits * p.mean - p.entropy())


@register_kl(Beta, Gamma)
@register_kl(Exponential, Gamma)
@register_kl(Gamma, Gamma)
@register_kl(Pareto, Gamma)
@register_kl(Uniform, Gamma)
def _to_gamma(p: Beta | Exponential | Gamma | Pareto | Uniform, q: Gamma) -> Tensor:
    a = q.concentration
    expected = a * q.rate.log() - a.lgamma() + (a - 1) * _mean_log(p) - q.rate * p.mean
    return _within(p, q, -expected - p.entropy())


@register_kl(Beta, Pareto)
@register_kl(Exponential, Pareto)
@register_kl(Gamma, Pareto)
@register_kl(Pareto, Pareto)
@register_kl(Uniform, Pareto)
def _to_pareto(p: Beta | Exponential | Gamma | Pareto | Uniform, q: Pareto) -> Tensor:
    expected = q.alpha.log() + q.alpha * q.scale.log() - (q.alpha + 1) * _mean_log(p)
    return _within(p, q, -expected - p.entropy())


@register_kl(Uniform, Beta)
def _uniform_beta(p: Uniform, q: Beta) -> Tensor:
    a, b = q.concentration1, q.concentration0
    mirrored = Uniform(1 - p.high, 1 - p.low, validate_args=False)
    expected = (a - 1) * _mean_log(p) + (b - 1) * _mean_log(mirrored) - _log_beta(a, b)
    return _within(p, q, -expected - p.entropy())


@register_kl(Exponential, Gumbel)
@register_kl(Gamma, Gumbel)
@register_kl(Gumbel, Gumbel)
@register_kl(Normal, Gumbel)
@register_kl(Uniform, Gumbel)
def _to_gumbel(p: Exponential | Gamma | Gumbel | Normal | Uniform, q: Gumbel) -> Tensor:
    # `tilt` is the logarithm of the mean of exp(-x / q.scale).
    if isinstance(p, Normal):
        tilt = 0.5 * (p.scale / q.scale).square() - p.loc / q.scale
    elif isinstance(p, Gumbel):
        tilt = (1 + p.scale / q.scale).lgamma() - p.loc / q.scale
    elif isinstance(p, Uniform):
        width = (p.high - p.low) / q.scale
        tilt = (-(-width).expm1() / width).log() - p.low / q.scale
    else:
        tilt = -(p.concentration if isinstance(p, Gamma) else 1) * (1 / (p.rate * q.scale)).log1p()
    return q.scale.log() + (p.mean - q.loc) / q.scale + (tilt + q.loc / q.scale).exp() - p.entropy()


@register_kl(InverseGamma, InverseGamma)
def _inverse_gamma(p: InverseGamma, q: InverseGamma) -> Tensor:
    return _to_gamma(Gamma(p.concentration, p.rate, False), Gamma(q.concentration, q.rate, False))


def _infinite(p: Distribution, q: Distribution) -> Tensor:
    shape = _common_shape("kl_divergence", p=p.batch_shape, q=q.batch_shape)
    return p.mean.new_full(shape, math.inf)


# Each `p` here gives values that `q` cannot, whatever their parameters.
for _ps, _qs in (
    ((Gumbel, Laplace, Normal), (Beta, ContinuousBernoulli, Gamma, Pareto)),
    ((Exponential, Gamma, Pareto), (Beta, ContinuousBernoulli)),
    ((ContinuousBernoulli,), (Pareto,)),
    ((Poisson,), (Bernoulli, Binomial)),
):
    for _pair in itertools.product(_ps, _qs):
        register_kl(*_pair)(_infinite)
