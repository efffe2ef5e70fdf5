"""Probability distributions, whose samples come from the default generator."""

from surefoot.distributions import _cross_divergences as _cross_divergences
from surefoot.distributions import _divergences as _divergences
from surefoot.distributions.bernoulli import Bernoulli
from surefoot.distributions.beta import Beta
from surefoot.distributions.binomial import Binomial
from surefoot.distributions.categorical import Categorical
from surefoot.distributions.cauchy import Cauchy
from surefoot.distributions.chi2 import Chi2
from surefoot.distributions.constraint_registry import biject_to, transform_to
from surefoot.distributions.continuous_bernoulli import ContinuousBernoulli
from surefoot.distributions.dirichlet import Dirichlet
from surefoot.distributions.distribution import Distribution
from surefoot.distributions.exp_family import ExponentialFamily
from surefoot.distributions.exponential import Exponential
from surefoot.distributions.fishersnedecor import FisherSnedecor
from surefoot.distributions.gamma import Gamma
from surefoot.distributions.generalized_pareto import GeneralizedPareto
from surefoot.distributions.geometric import Geometric
from surefoot.distributions.gumbel import Gumbel
from surefoot.distributions.half_cauchy import HalfCauchy
from surefoot.distributions.half_normal import HalfNormal
from surefoot.distributions.independent import Independent
from surefoot.distributions.inverse_gamma import InverseGamma
from surefoot.distributions.kl import kl_divergence, register_kl
from surefoot.distributions.kumaraswamy import Kumaraswamy
from surefoot.distributions.laplace import Laplace
from surefoot.distributions.lkj_cholesky import LKJCholesky
from surefoot.distributions.log_normal import LogNormal
from surefoot.distributions.logistic_normal import LogisticNormal
from surefoot.distributions.lowrank_multivariate_normal import LowRankMultivariateNormal
from surefoot.distributions.mixture_same_family import MixtureSameFamily
from surefoot.distributions.multinomial import Multinomial
from surefoot.distributions.multivariate_normal import MultivariateNormal
from surefoot.distributions.negative_binomial import NegativeBinomial
from surefoot.distributions.normal import Normal
from surefoot.distributions.one_hot_categorical import (
    OneHotCategorical,
    OneHotCategoricalStraightThrough,
)
from surefoot.distributions.pareto import Pareto
from surefoot.distributions.poisson import Poisson
from surefoot.distributions.relaxed_bernoulli import RelaxedBernoulli
from surefoot.distributions.relaxed_categorical import RelaxedOneHotCategorical
from surefoot.distributions.studentT import StudentT
from surefoot.distributions.transformed_distribution import TransformedDistribution
from surefoot.distributions.transforms import (
    AbsTransform,
    AffineTransform,
    CatTransform,
    ComposeTransform,
    CorrCholeskyTransform,
    CumulativeDistributionTransform,
    ExpTransform,
    IndependentTransform,
    LowerCholeskyTransform,
    PositiveDefiniteTransform,
    PowerTransform,
    ReshapeTransform,
    SigmoidTransform,
    SoftmaxTransform,
    SoftplusTransform,
    StackTransform,
    StickBreakingTransform,
    TanhTransform,
    Transform,
    identity_transform,
)
from surefoot.distributions.uniform import Uniform
from surefoot.distributions.von_mises import VonMises
from surefoot.distributions.weibull import Weibull
from surefoot.distributions.wishart import Wishart

__all__ = [
    "AbsTransform",
    "AffineTransform",
    "Bernoulli",
    "Beta",
    "Binomial",
    "CatTransform",
    "Categorical",
    "Cauchy",
    "Chi2",
    "ComposeTransform",
    "ContinuousBernoulli",
    "CorrCholeskyTransform",
    "CumulativeDistributionTransform",
    "Dirichlet",
    "Distribution",
    "ExpTransform",
    "Exponential",
    "ExponentialFamily",
    "FisherSnedecor",
    "Gamma",
    "GeneralizedPareto",
    "Geometric",
    "Gumbel",
    "HalfCauchy",
    "HalfNormal",
    "Independent",
    "IndependentTransform",
    "InverseGamma",
    "Kumaraswamy",
    "LKJCholesky",
    "Laplace",
    "LogNormal",
    "LogisticNormal",
    "LowRankMultivariateNormal",
    "LowerCholeskyTransform",
    "MixtureSameFamily",
    "Multinomial",
    "MultivariateNormal",
    "NegativeBinomial",
    "Normal",
    "OneHotCategorical",
    "OneHotCategoricalStraightThrough",
    "Pareto",
    "Poisson",
    "PositiveDefiniteTransform",
    "PowerTransform",
    "RelaxedBernoulli",
    "RelaxedOneHotCategorical",
    "ReshapeTransform",
    "SigmoidTransform",
    "SoftmaxTransform",
    "SoftplusTransform",
    "StackTransform",
    "StickBreakingTransform",
    "StudentT",
    "TanhTransform",
    "Transform",
    "TransformedDistribution",
    "Uniform",
    "VonMises",
    "Weibull",
    "Wishart",
    "biject_to",
    "identity_transform",
    "kl_divergence",
    "register_kl",
    "transform_to",
]
