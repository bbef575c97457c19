"""Densities and divergences against PyTorch's, and samples against the moments."""

import contextlib

import numpy as np
import pytest
import torch
import weft

CASES = {
    "Normal": lambda D, a, b: D.Normal(a, b),
    "Cauchy": lambda D, a, b: D.Cauchy(a, b),
    "Laplace": lambda D, a, b: D.Laplace(a, b),
    "Gumbel": lambda D, a, b: D.Gumbel(a, b),
    "StudentT": lambda D, a, b: D.StudentT(a + 8, a, b),
    "Uniform": lambda D, a, b: D.Uniform(-a, b),
    "Gamma": lambda D, a, b: D.Gamma(a, b),
    "Chi2": lambda D, a, b: D.Chi2(a),
    "Exponential": lambda D, a, b: D.Exponential(a),
    "Dirichlet": lambda D, a, b: D.Dirichlet(a),
    "Beta": lambda D, a, b: D.Beta(a, b),
    "MultivariateNormal": lambda D, a, b: D.MultivariateNormal(a, b.diag() + a.outer(a)),
    "Bernoulli": lambda D, a, b: D.Bernoulli(logits=a - b),
    "Geometric": lambda D, a, b: D.Geometric(a / 4),
    "Binomial": lambda D, a, b: D.Binomial(50, a / 4),
    "NegativeBinomial": lambda D, a, b: D.NegativeBinomial(b, a / 4),
    "Poisson": lambda D, a, b: D.Poisson(a * 9),
    "Categorical": lambda D, a, b: D.Categorical(logits=a.outer(b)),
    "OneHotCategorical": lambda D, a, b: D.OneHotCategorical(a),
    "Multinomial": lambda D, a, b: D.Multinomial(5, a.outer(b)),
    "Independent": lambda D, a, b: D.Independent(D.Normal(a, b), 1),
    "LogNormal": lambda D, a, b: D.LogNormal(a, b / 4),
    "HalfNormal": lambda D, a, b: D.HalfNormal(a),
    "MixtureSameFamily": lambda D, a, b: D.MixtureSameFamily(D.Categorical(a), D.Normal(a, b)),
    "Squashed": lambda D, a, b: D.TransformedDistribution(
        D.Normal(a, b / 4), [D.TanhTransform(), D.AffineTransform(1, 2), D.SigmoidTransform()]
    ),
}


def make(T, name, swapped=False):
    both = [
        T.tensor(v, dtype=T.float64, requires_grad=True) for v in ([0.5, 1.2, 3.0], [2.0, 0.7, 1.1])
    ]
    return CASES[name](T.distributions, *(both[::-1] if swapped else both)), both


def assert_same(ours, theirs):
    np.testing.assert_allclose(
        ours.detach().numpy(), theirs.detach().numpy(), 1e-8, 1e-8, strict=True
    )


@pytest.mark.parametrize("name", CASES)
def test_formulas(name):
    (ours, our_inputs), (theirs, their_inputs) = make(weft, name), make(torch, name)
    x = ours.sample((4,))
    assert x.shape == theirs.sample((4,)).shape
    assert ours.expand((2, *ours.batch_shape)).sample().shape == (2, *x.shape[1:])
    densities = ours.log_prob(x), theirs.log_prob(torch.from_numpy(x.numpy()))
    assert_same(*densities)
    for density in densities:
        density.sum().backward()
    assert_same(our_inputs[0].grad, their_inputs[0].grad)
    for read in (lambda d: d.entropy(), lambda d: d.mean, lambda d: d.variance, lambda d: d.mode):
        with contextlib.suppress(NotImplementedError):
            assert_same(read(ours), read(theirs))
    with contextlib.suppress(NotImplementedError):
        assert_same(
            weft.distributions.kl_divergence(ours, make(weft, name, True)[0]),
            torch.distributions.kl_divergence(theirs, make(torch, name, True)[0]),
        )


@pytest.mark.parametrize("name", sorted(set(CASES) - {"Cauchy", "Categorical", "Squashed"}))
def test_samples_have_the_mean_and_variance(name):
    weft.manual_seed(0)
    (ours, inputs), count = make(weft, name), 40_000
    x = ours.rsample((count,)) if ours.has_rsample else ours.sample((count,))
    assert ((x.mean(0) - ours.mean).abs() < 5 * ours.stddev / count**0.5).all()
    assert ((x.var(0) / ours.variance - 1).abs() < 0.15).all()
    if ours.has_rsample:

        def slope(mean):
            return weft.autograd.grad(
                (mean * inputs[1].detach()).sum(), inputs[0], retain_graph=True
            )[0]

        drawn = weft.stack([slope(part.mean(0)) for part in x.chunk(20)])
        assert ((drawn.mean(0) - slope(ours.mean)).abs() <= 5 * drawn.std(0) / 20**0.5 + 1e-9).all()


def test_bad_parameters_and_values_are_named():
    with pytest.raises(ValueError, match="parameter scale"):
        weft.distributions.Normal(0.0, -1.0)
    with pytest.raises(ValueError, match="value must satisfy"):
        weft.distributions.Bernoulli(0.5).log_prob(weft.tensor(0.5))
