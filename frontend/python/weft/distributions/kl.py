"""The Kullback-Leibler divergence, for the pairs of distributions that have a closed form."""

import math
from collections.abc import Callable
from typing import Any

import weft
from weft._core import Tensor
from weft.distributions._composed import HalfNormal, Independent, LogNormal
from weft.distributions._continuous import (
    Beta,
    Cauchy,
    Dirichlet,
    Gamma,
    Laplace,
    MultivariateNormal,
    Normal,
    Uniform,
)
from weft.distributions._discrete import (
    Bernoulli,
    Categorical,
    Geometric,
    OneHotCategorical,
    Poisson,
)
from weft.distributions._distribution import Distribution, sum_last

_Rule = Callable[[Any, Any], Tensor]
_RULES: dict[tuple[type, type], _Rule] = {}


def register_kl(type_p: type, type_q: type) -> Callable[[_Rule], _Rule]:
    def register(rule: _Rule) -> _Rule:
        _RULES[type_p, type_q] = rule
        return rule

    return register


def kl_divergence(p: Distribution, q: Distribution) -> Tensor:
    for type_p in type(p).__mro__:
        for type_q in type(q).__mro__:
            if rule := _RULES.get((type_p, type_q)):
                return rule(p, q)
    raise NotImplementedError(
        f"kl_divergence of {type(p).__name__} and {type(q).__name__}: add a rule with register_kl"
    )


def _weighed(p: Tensor, q: Tensor, log_ratio: Tensor) -> Tensor:
    """p log(p / q), with its limits where either is 0."""
    return (p * log_ratio.masked_fill((p == 0) | (q == 0), 0)).masked_fill(
        (q == 0) & (p != 0), math.inf
    )


@register_kl(Categorical, Categorical)
@register_kl(OneHotCategorical, OneHotCategorical)
def _categorical(p: Categorical, q: Categorical) -> Tensor:
    return _weighed(p.probs, q.probs, p.logits - q.logits).sum(-1)


@register_kl(Bernoulli, Bernoulli)
def _bernoulli(p: Bernoulli, q: Bernoulli) -> Tensor:
    success = _weighed(p.probs, q.probs, p.log_prob_of(1, 0) - q.log_prob_of(1, 0))
    return success + _weighed(1 - p.probs, 1 - q.probs, p.log_prob_of(0, 1) - q.log_prob_of(0, 1))


@register_kl(Geometric, Geometric)
def _geometric(p: Geometric, q: Geometric) -> Tensor:
    return -p.entropy() - q.log_prob_of(1, p.mean)


@register_kl(Poisson, Poisson)
def _poisson(p: Poisson, q: Poisson) -> Tensor:
    return p.rate * (p.rate / q.rate).log() - p.rate + q.rate


@register_kl(Normal, Normal)
@register_kl(Laplace, Normal)
@register_kl(Uniform, Normal)
@register_kl(Gamma, Normal)
@register_kl(Beta, Normal)
def _from_normal(p: Distribution, q: Normal) -> Tensor:
    return (
        (p.variance + (p.mean - q.loc) ** 2) / (2 * q.variance) + (q.entropy() - p.entropy()) - 0.5
    )


@register_kl(LogNormal, LogNormal)
@register_kl(HalfNormal, HalfNormal)
def _of_bases(p: LogNormal, q: LogNormal) -> Tensor:
    return kl_divergence(p.base_dist, q.base_dist)


@register_kl(Laplace, Laplace)
def _laplace(p: Laplace, q: Laplace) -> Tensor:
    distance = (p.loc - q.loc).abs()
    return (
        (q.scale / p.scale).log() + (distance + p.scale * (-distance / p.scale).exp()) / q.scale - 1
    )


@register_kl(Cauchy, Cauchy)
def _cauchy(p: Cauchy, q: Cauchy) -> Tensor:
    return (((p.scale + q.scale) ** 2 + (p.loc - q.loc) ** 2) / (4 * p.scale * q.scale)).log()


@register_kl(Uniform, Uniform)
def _uniform(p: Uniform, q: Uniform) -> Tensor:
    return weft.where((q.low <= p.low) & (p.high <= q.high), q.entropy() - p.entropy(), math.inf)


@register_kl(Gamma, Gamma)
def _gamma(p: Gamma, q: Gamma) -> Tensor:
    a, b = p.concentration, q.concentration
    return (
        (a - b) * a.digamma()
        - a.lgamma()
        + b.lgamma()
        + b * (p.rate / q.rate).log()
        + a * (q.rate / p.rate - 1)
    )


@register_kl(Dirichlet, Dirichlet)
def _dirichlet(p: Dirichlet, q: Dirichlet) -> Tensor:
    return (
        q.log_normaliser()
        - p.log_normaliser()
        + ((p.concentration - q.concentration) * p.mean_of_log()).sum(-1)
    )


@register_kl(Beta, Beta)
def _beta(p: Beta, q: Beta) -> Tensor:
    return kl_divergence(p.dirichlet, q.dirichlet)


@register_kl(MultivariateNormal, MultivariateNormal)
def _multivariate_normal(p: MultivariateNormal, q: MultivariateNormal) -> Tensor:
    spread = q.squared_length(p.scale_tril) + q.squared_length((p.loc - q.loc).unsqueeze(-1))
    return q.log_scale() - p.log_scale() + (spread - p.loc.size(-1)) / 2


@register_kl(Independent, Independent)
def _independent(p: Independent, q: Independent) -> Tensor:
    if p.reinterpreted_batch_ndims != q.reinterpreted_batch_ndims:
        raise NotImplementedError("kl_divergence: the events have different numbers of dims")
    return sum_last(kl_divergence(p.base_dist, q.base_dist), p.reinterpreted_batch_ndims)
