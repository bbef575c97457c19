"""Distributions over counts and categories."""

import math
from typing import ClassVar

import weft
from weft._core import Tensor
from weft.distributions import constraints
from weft.distributions._continuous import Beta, Gamma, open_uniform
from weft.distributions._distribution import Distribution, Parameter, Shape, broadcast_all
from weft.distributions.constraints import Constraint
from weft.nn import functional

_Constraints = dict[str, Constraint]


def _the_one_given(probs: Parameter | None, logits: Parameter | None) -> Parameter:
    given = [p for p in (probs, logits) if p is not None]
    if len(given) != 1:
        raise ValueError("a distribution takes either probs or logits")
    return given[0]


def _away_from_the_ends(probs: Tensor) -> Tensor:
    eps = weft.finfo(probs.dtype).eps
    return probs.clamp(eps, 1 - eps)


class _Trials(Distribution):
    """Made of trials that succeed with one probability."""

    support = constraints.nonnegative_integer
    arg_constraints: ClassVar[_Constraints] = {
        "probs": constraints.unit_interval,
        "logits": constraints.real,
        "total_count": constraints.nonnegative,
    }

    def __init__(
        self,
        probs: Parameter | None = None,
        logits: Parameter | None = None,
        validate_args: bool | None = None,
    ) -> None:
        (given,) = broadcast_all(_the_one_given(probs, logits))
        self.probs = given if logits is None else given.sigmoid()
        self.logits = _away_from_the_ends(given).logit() if logits is None else given
        super().__init__(given.shape, (), validate_args)

    def log_prob_of(self, successes: Parameter, failures: Parameter) -> Tensor:
        return successes * functional.logsigmoid(self.logits) + failures * functional.logsigmoid(
            -self.logits
        )


class Bernoulli(_Trials):
    support = constraints.boolean

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        return self.probs.detach().expand(self._extended_shape(sample_shape)).bernoulli()

    def _log_prob(self, x: Tensor) -> Tensor:
        return self.log_prob_of(x, 1 - x)

    def entropy(self) -> Tensor:
        return -self._log_prob(self.probs)

    def _moments(self) -> tuple[Tensor, Tensor]:
        return self.probs, self.probs * (1 - self.probs)

    def _mode(self) -> Tensor:
        return (self.probs > 0.5).to(self.probs.dtype).masked_fill(self.probs == 0.5, math.nan)


class Geometric(_Trials):
    """The failures before the first success."""

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        draws = open_uniform(self.probs, self._extended_shape(sample_shape))
        return (draws.log() / (-self.probs.detach()).log1p()).floor()

    def _log_prob(self, x: Tensor) -> Tensor:
        return self.log_prob_of(1, x)

    def entropy(self) -> Tensor:
        return -self._log_prob(self.mean)

    def _moments(self) -> tuple[Tensor, Tensor]:
        return 1 / self.probs - 1, (1 / self.probs - 1) / self.probs


class _CountedTrials(_Trials):
    def __init__(
        self,
        total_count: Parameter = 1,
        probs: Parameter | None = None,
        logits: Parameter | None = None,
        validate_args: bool | None = None,
    ) -> None:
        given, count = broadcast_all(_the_one_given(probs, logits), total_count)
        self.total_count = count.to(given.dtype)
        super().__init__(
            given if logits is None else None, None if logits is None else given, validate_args
        )


class Binomial(_CountedTrials):
    def sample(self, sample_shape: Shape = ()) -> Tensor:
        # Counts the uniform draws below p by bisection: the median of n of them has a beta
        # distribution, and settles half (Devroye, Non-Uniform Random Variate Generation, X.4.3).
        shape = self._extended_shape(sample_shape)
        left, p = (x.detach().double().expand(shape) for x in (self.total_count, self.probs))
        successes = weft.zeros_like(p)
        while (left > 0).any():
            rank = ((left + 1) / 2).floor()
            median = Beta(rank.clamp(min=1), left + 1 - rank, validate_args=False).sample()
            below = median <= p
            successes = successes + rank * below
            left = weft.where(below, left - rank, rank - 1).clamp(min=0)
            p = weft.where(below, (p - median) / (1 - median), p / median)
        return successes.to(self.probs.dtype)

    def _validate_sample(self, value: Tensor) -> None:
        if self._validate_args:
            self._require(constraints.integer_interval(0, self.total_count), value, "value")

    def _log_prob(self, x: Tensor) -> Tensor:
        n = self.total_count
        return (
            self.log_prob_of(x, n - x) + (n + 1).lgamma() - (x + 1).lgamma() - (n - x + 1).lgamma()
        )

    def _moments(self) -> tuple[Tensor, Tensor]:
        return self.total_count * self.probs, self.total_count * self.probs * (1 - self.probs)


class NegativeBinomial(_CountedTrials):
    """The successes before `total_count` failures."""

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        return weft.poisson(
            Gamma(self.total_count, (-self.logits).exp(), validate_args=False).sample(sample_shape)
        )

    def _log_prob(self, x: Tensor) -> Tensor:
        n = self.total_count
        ways = (n + x).lgamma() - (x + 1).lgamma() - n.lgamma()
        return self.log_prob_of(x, n) + ways.masked_fill(n + x == 0, 0)

    def _moments(self) -> tuple[Tensor, Tensor]:
        mean = self.total_count * self.logits.exp()
        return mean, mean / (-self.logits).sigmoid()


class Poisson(Distribution):
    support = constraints.nonnegative_integer
    arg_constraints: ClassVar[_Constraints] = {"rate": constraints.nonnegative}

    def __init__(self, rate: Parameter, validate_args: bool | None = None) -> None:
        (self.rate,) = broadcast_all(rate)
        super().__init__(self.rate.shape, (), validate_args)

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        return weft.poisson(self.rate.detach().expand(self._extended_shape(sample_shape)))

    def _log_prob(self, x: Tensor) -> Tensor:
        return weft.xlogy(x, self.rate) - self.rate - (x + 1).lgamma()

    def _moments(self) -> tuple[Tensor, Tensor]:
        return self.rate, self.rate

    def _mode(self) -> Tensor:
        return self.rate.floor()


class _Choice(Distribution):
    """Made of choices among the categories in the last dim."""

    arg_constraints: ClassVar[_Constraints] = {
        "probs": constraints.nonnegative,
        "logits": constraints.real,
    }

    def __init__(
        self,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        (given,) = broadcast_all(_the_one_given(probs, logits))
        if given.dim() == 0:
            raise ValueError(
                f"{type(self).__name__}: probs or logits need a dim for the categories"
            )
        self.probs = given / given.sum(-1, True) if logits is None else given.softmax(-1)
        self.logits = (
            _away_from_the_ends(self.probs).log() if logits is None else given.log_softmax(-1)
        )
        super().__init__(given.shape[:-1], given.shape[-1:], validate_args)

    def _choose(self, sample_shape: Shape) -> Tensor:
        rows = self.probs.detach().reshape(-1, self.probs.shape[-1])
        return rows.multinomial(math.prod(sample_shape), True).T.reshape(
            (*sample_shape, *self.batch_shape)
        )

    def _entropy_of_one(self) -> Tensor:
        return -(self.logits.clamp(min=weft.finfo(self.logits.dtype).min) * self.probs).sum(-1)


class Categorical(_Choice):
    def __init__(
        self,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(probs, logits, validate_args)
        self.event_shape = weft.Size(())
        self.support = constraints.integer_interval(0, self.probs.shape[-1] - 1)

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        return self._choose(sample_shape)

    def _log_prob(self, x: Tensor) -> Tensor:
        indices, logits = weft.broadcast_tensors(x.long().unsqueeze(-1), self.logits)
        return logits.gather(-1, indices[..., :1]).squeeze(-1)

    def entropy(self) -> Tensor:
        return self._entropy_of_one()

    def _mode(self) -> Tensor:
        return self.probs.argmax(-1)


class Multinomial(_Choice):
    support = constraints.independent(constraints.nonnegative, 1)

    def __init__(
        self,
        total_count: int = 1,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self.total_count = total_count
        super().__init__(probs, logits, validate_args)

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        chosen = self._choose((self.total_count, *sample_shape)).movedim(0, -1)
        counts = self.probs.new_zeros(self._extended_shape(sample_shape))
        return counts.scatter_add(-1, chosen, counts.new_ones(chosen.shape))

    def _log_prob(self, x: Tensor) -> Tensor:
        ways = (x.sum(-1) + 1).lgamma() - (x + 1).lgamma().sum(-1)
        return ways + (weft.where(x == 0, 0.0, self.logits) * x).sum(-1)

    def _moments(self) -> tuple[Tensor, Tensor]:
        return self.total_count * self.probs, self.total_count * self.probs * (1 - self.probs)


class OneHotCategorical(Multinomial):
    support = constraints.one_hot

    def __init__(
        self,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(1, probs, logits, validate_args)

    def entropy(self) -> Tensor:
        return self._entropy_of_one()
