"""Divergences within one family."""

import math
from typing import Any

import surefoot as sf
from surefoot import Tensor, errors
from surefoot.distributions._odds import _Odds
from surefoot.distributions.bernoulli import Bernoulli
from surefoot.distributions.beta import Beta
from surefoot.distributions.binomial import Binomial
from surefoot.distributions.categorical import Categorical
from surefoot.distributions.cauchy import Cauchy
from surefoot.distributions.dirichlet import Dirichlet
from surefoot.distributions.exp_family import ExponentialFamily
from surefoot.distributions.geometric import Geometric
from surefoot.distributions.half_normal import HalfNormal
from surefoot.distributions.independent import Independent
from surefoot.distributions.kl import _no_rule, kl_divergence, register_kl
from surefoot.distributions.laplace import Laplace
from surefoot.distributions.lowrank_multivariate_normal import LowRankMultivariateNormal
from surefoot.distributions.multivariate_normal import (
    MultivariateNormal,
    _log_det,
    _solve_lower,
    _squared_distance,
)
from surefoot.distributions.normal import Normal
from surefoot.distributions.one_hot_categorical import OneHotCategorical
from surefoot.distributions.poisson import Poisson
from surefoot.distributions.transformed_distribution import TransformedDistribution
from surefoot.distributions.utils import (
    _Shape,
    _sum_rightmost,
)
from surefoot.distributions.wishart import Wishart
from surefoot.nn import functional as F


def _require_equal(what: str, ours: _Shape, theirs: _Shape) -> None:
    if ours != theirs:
        raise errors.ValueError(
            f"kl_divergence: p and q must have equal {what}, got {tuple(ours)} and {tuple(theirs)}"
        )


def _terms(p: Tensor, q: Tensor, log_ratio: Tensor) -> Tensor:
    """Return `p * log(p / q)`, which is 0 where `p` is 0, and otherwise infinite where `q` is."""
    terms = p * sf.where((p == 0) | (q == 0), 0.0, log_ratio)
    return sf.where((q == 0) & (p != 0), math.inf, terms)


def _coin(p: _Odds, q: _Odds) -> Tensor:
    heads = _terms(p.probs, q.probs, F.logsigmoid(p.logits) - F.logsigmoid(q.logits))
    # Large logits round the chance to 1, though the other outcome is still possible.
    rest = (-q.logits).sigmoid() if q._is_logits else 1 - q.probs
    return heads + _terms(1 - p.probs, rest, F.logsigmoid(-p.logits) - F.logsigmoid(-q.logits))


@register_kl(Normal, Normal)
def _normal(p: Normal, q: Normal) -> Tensor:
    ratio = (p.scale / q.scale).square()
    return 0.5 * (ratio + ((p.loc - q.loc) / q.scale).square() - 1 - ratio.log())


@register_kl(Bernoulli, Bernoulli)
def _bernoulli(p: Bernoulli, q: Bernoulli) -> Tensor:
    return _coin(p, q)


@register_kl(Geometric, Geometric)
def _geometric(p: Geometric, q: Geometric) -> Tensor:
    return _coin(p, q) / p.probs


@register_kl(Binomial, Binomial)
def _binomial(p: Binomial, q: Binomial) -> Tensor:
    if (p.total_count < q.total_count).any():
        raise errors.NotImplementedError(
            "kl_divergence: total_count of q must not exceed that of p"
        )
    return sf.where(p.total_count > q.total_count, math.inf, p.total_count * _coin(p, q))


@register_kl(Categorical, Categorical)
@register_kl(OneHotCategorical, OneHotCategorical)
def _classes(p: Categorical | OneHotCategorical, q: Categorical | OneHotCategorical) -> Tensor:
    _require_equal("numbers of classes", p.param_shape[-1:], q.param_shape[-1:])
    return _terms(p.probs, q.probs, p.logits - q.logits).sum(-1)


@register_kl(Poisson, Poisson)
def _poisson(p: Poisson, q: Poisson) -> Tensor:
    return sf.xlogy(p.rate, p.rate) - sf.xlogy(p.rate, q.rate) - p.rate + q.rate


@register_kl(Dirichlet, Dirichlet)
def _dirichlet(p: Dirichlet, q: Dirichlet) -> Tensor:
    _require_equal("event shapes", p.event_shape, q.event_shape)
    excess = ((p.concentration - q.concentration) * p._mean_log()).sum(-1)
    return q._log_volume() - p._log_volume() + excess


@register_kl(Beta, Beta)
def _beta(p: Beta, q: Beta) -> Tensor:
    return _dirichlet(p._dirichlet, q._dirichlet)


@register_kl(Cauchy, Cauchy)
def _cauchy(p: Cauchy, q: Cauchy) -> Tensor:
    return (
        ((p.scale + q.scale).square() + (p.loc - q.loc).square()) / (4 * p.scale * q.scale)
    ).log()


@register_kl(Laplace, Laplace)
def _laplace(p: Laplace, q: Laplace) -> Tensor:
    gap = (p.loc - q.loc).abs()
    return (gap + p.scale * (-gap / p.scale).exp()) / q.scale - (p.scale / q.scale).log() - 1


@register_kl(HalfNormal, HalfNormal)
def _half_normal(p: HalfNormal, q: HalfNormal) -> Tensor:
    return _normal(p.base_dist, q.base_dist)


@register_kl(MultivariateNormal, MultivariateNormal)
@register_kl(MultivariateNormal, LowRankMultivariateNormal)
@register_kl(LowRankMultivariateNormal, MultivariateNormal)
@register_kl(LowRankMultivariateNormal, LowRankMultivariateNormal)
def _normal_vectors(
    p: MultivariateNormal | LowRankMultivariateNormal,
    q: MultivariateNormal | LowRankMultivariateNormal,
) -> Tensor:
    _require_equal("event shapes", p.event_shape, q.event_shape)
    ours, theirs = (
        d._unbroadcasted_scale_tril if isinstance(d, MultivariateNormal) else d.scale_tril
        for d in (p, q)
    )
    spread = _solve_lower(theirs, ours).square().sum((-2, -1)) + _squared_distance(
        theirs, p.loc - q.loc
    )
    return _log_det(theirs) - _log_det(ours) + 0.5 * (spread - p.event_shape.numel())


@register_kl(Wishart, Wishart)
def _wishart(p: Wishart, q: Wishart) -> Tensor:
    _require_equal("event shapes", p.event_shape, q.event_shape)
    trace = _solve_lower(q.scale_tril, p.scale_tril).square().sum((-2, -1))
    expected = (q.df - p._normal.event_shape.numel() - 1) * p._mean_log_det() - p.df * trace
    return q._log_volume() - expected / 2 - p.entropy()


@register_kl(Independent, Independent)
def _independent(p: Independent, q: Independent) -> Tensor:
    dims = p.reinterpreted_batch_ndims
    if dims != q.reinterpreted_batch_ndims:
        raise errors.NotImplementedError(
            "kl_divergence: p and q must reinterpret equally many dims"
        )
    return _sum_rightmost(kl_divergence(p.base_dist, q.base_dist), dims)


@register_kl(TransformedDistribution, TransformedDistribution)
def _transformed_distribution(p: TransformedDistribution, q: TransformedDistribution) -> Tensor:
    if p.transforms != q.transforms or p.event_shape != q.event_shape:
        raise errors.NotImplementedError("kl_divergence: p and q must have the same transforms")
    return kl_divergence(p.base_dist, q.base_dist)


@register_kl(ExponentialFamily, ExponentialFamily)
def _same_family(p: Any, q: Any) -> Tensor:
    if type(p) is not type(q) or not hasattr(p, "_natural_params"):
        raise _no_rule(p, q)
    normalizer: Tensor = q._log_normalizer(*q._natural_params)
    return normalizer - ExponentialFamily._tangent(p, q._natural_params)
