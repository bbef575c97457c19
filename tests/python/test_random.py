"""Each distribution, by a Kolmogorov-Smirnov test against its distribution function."""

import math

import numpy as np
import pytest
import weft

N = 200_000
# A right distribution is further off than this once in 10,000 seeds.
LIMIT = math.sqrt(math.log(2 / 1e-4) / (2 * N))


@pytest.fixture(autouse=True)
def seeded():
    weft.manual_seed(1)


def normal_cdf(x):
    return (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2


def empty(dtype=weft.float32):
    return weft.empty(N, dtype=dtype)


CONTINUOUS = {
    "rand": (lambda: weft.rand(N), lambda x: x),
    "rand_like": (lambda: weft.rand_like(empty(weft.float64)), lambda x: x),
    "uniform_": (lambda: empty().uniform_(-2, 6), lambda x: (x + 2) / 8),
    "randn": (lambda: weft.randn(N), normal_cdf),
    "randn_like": (lambda: weft.randn_like(empty(weft.float64)), normal_cdf),
    "complex randn": (lambda: weft.randn(N, dtype=weft.cfloat).imag * 2**0.5, normal_cdf),
    "normal": (lambda: weft.normal(empty() + 3, empty() + 2), lambda x: normal_cdf((x - 3) / 2)),
    "normal_": (lambda: empty().normal_(-1, 4), lambda x: normal_cdf((x + 1) / 4)),
    "log_normal_": (lambda: empty().log_normal_(1, 2), lambda x: normal_cdf((np.log(x) - 1) / 2)),
    "exponential_": (lambda: empty().exponential_(3), lambda x: 1 - np.exp(-3 * x)),
}


def poisson_case(rate):
    masses = [math.exp(k * math.log(rate) - rate - math.lgamma(k + 1)) for k in range(3000)]
    return lambda: weft.poisson(empty() + rate), masses


WEIGHTS = [0, 3, 0, 1, 2, 4, 0]
SHARES = [w / 10 for w in WEIGHTS]


def weights():
    return weft.tensor(WEIGHTS).float()


DISCRETE = {
    "randint": (lambda: weft.randint(2, 7, (N,)), [0, 0] + [0.2] * 5),
    "randint_like": (lambda: weft.randint_like(empty(), 4), [0.25] * 4),
    "bernoulli": (lambda: weft.bernoulli(empty() + 0.3), [0.7, 0.3]),
    "bernoulli_": (lambda: empty(weft.bool).bernoulli_(0.9), [0.1, 0.9]),
    "with replacement": (lambda: weights().multinomial(N, True), SHARES),
    "without replacement": (lambda: weights().expand(N, -1).multinomial(3)[:, 0], SHARES),
    **{f"poisson {rate}": poisson_case(rate) for rate in (0.2, 9.9, 10, 40, 2000)},
}


@pytest.mark.parametrize("name", CONTINUOUS)
def test_continuous_distribution(name):
    draw, cdf = CONTINUOUS[name]
    values = draw().double().numpy()
    assert np.abs(cdf(np.sort(values)) - (np.arange(N) + 0.5) / N).max() < LIMIT
    assert abs(np.corrcoef(cdf(values[1:]), cdf(values[:-1]))[0, 1]) < 4 / math.sqrt(N)


@pytest.mark.parametrize("name", DISCRETE)
def test_discrete_distribution(name):
    draw, masses = DISCRETE[name]
    counts = np.bincount(draw().long().numpy(), minlength=len(masses))
    assert np.abs(np.cumsum(counts) / N - np.cumsum(masses)).max() < LIMIT
    assert not counts[np.array(masses) == 0].any()


def test_without_replacement_nothing_repeats():
    picks = weights().expand(1000, -1).multinomial(4).sort(1).values
    assert (picks == weft.tensor([1, 3, 4, 5])).all()


def test_every_permutation_is_as_likely():
    drawn = [tuple(weft.randperm(3).tolist()) for _ in range(6000)]
    assert len(set(drawn)) == 6 and all(880 < drawn.count(each) < 1120 for each in set(drawn))


@pytest.mark.parametrize("dtype", [weft.float16, weft.bfloat16])
def test_halves_stay_below_one(dtype):
    values = weft.rand(N, dtype=dtype)
    assert values.max() < 1 and abs(values.float().mean() - 0.5) < 0.005


def test_generators_are_separate_streams_whose_state_can_be_restored():
    own = weft.Generator().manual_seed(7)
    first = weft.rand(5, generator=own)
    state = own.get_state()
    weft.rand(5)
    second = weft.rand(5, generator=own)
    weft.manual_seed(7)
    assert weft.equal(weft.rand(5), first) and not weft.equal(first, second)
    assert weft.equal(weft.rand(5, generator=own.set_state(state)), second)
    assert own.initial_seed() == 7 != own.seed()


@pytest.mark.parametrize(
    ("draw", "cause"),
    [
        (lambda: weft.bernoulli(weft.tensor([1.5])), "probability"),
        (lambda: weft.poisson(weft.tensor([-1.0])), "rate"),
        (lambda: weft.normal(0.0, weft.tensor([-1.0])), "standard deviation"),
        (lambda: weft.zeros(3).multinomial(1), "add up to 0"),
    ],
)
def test_a_bad_parameter_is_named(draw, cause):
    with pytest.raises(RuntimeError, match=cause):
        draw().tolist()
