"""Distributions over real numbers and vectors."""

import math
from typing import ClassVar

import weft
from weft._core import Tensor, _standard_gamma
from weft.distributions import constraints
from weft.distributions._distribution import Distribution, Parameter, Shape, broadcast_all
from weft.distributions.constraints import Constraint

_LOG_TWO_PI = math.log(2 * math.pi)
_EULER = 0.5772156649015329
_Constraints = dict[str, Constraint]


def open_uniform(like: Tensor, shape: Shape) -> Tensor:
    """Uniform draws that are neither 0 nor 1, so that their logarithms are finite."""
    limits = weft.finfo(like.dtype)
    return like.new_empty(shape).uniform_().clamp(limits.tiny, 1 - limits.eps)


class _LocationScale(Distribution):
    """loc + scale * z, for a standard z."""

    has_rsample = True
    arg_constraints: ClassVar[_Constraints] = {
        "loc": constraints.real,
        "scale": constraints.positive,
    }

    def __init__(self, loc: Parameter, scale: Parameter, validate_args: bool | None = None) -> None:
        self.loc, self.scale = broadcast_all(loc, scale)
        super().__init__(self.loc.shape, (), validate_args)

    def _standardise(self, x: Tensor) -> Tensor:
        return (x - self.loc) / self.scale

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        return self.icdf(open_uniform(self.loc, self._extended_shape(sample_shape)))

    def _mode(self) -> Tensor:
        return self.loc


class Normal(_LocationScale):
    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        return (
            self.loc + self.loc.new_empty(self._extended_shape(sample_shape)).normal_() * self.scale
        )

    def _log_prob(self, x: Tensor) -> Tensor:
        return -0.5 * (self._standardise(x) ** 2 + _LOG_TWO_PI) - self.scale.log()

    def cdf(self, value: Tensor) -> Tensor:
        return 0.5 * (1 + (self._standardise(value) / math.sqrt(2)).erf())

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc + self.scale * math.sqrt(2) * (2 * value - 1).erfinv()

    def entropy(self) -> Tensor:
        return 0.5 * (1 + _LOG_TWO_PI) + self.scale.log()

    def _moments(self) -> tuple[Tensor, Tensor]:
        return self.loc, self.scale**2

    @property
    def stddev(self) -> Tensor:
        return self.scale


class Cauchy(_LocationScale):
    def _log_prob(self, x: Tensor) -> Tensor:
        return -(math.pi * self.scale).log() - (self._standardise(x) ** 2).log1p()

    def cdf(self, value: Tensor) -> Tensor:
        return self._standardise(value).atan() / math.pi + 0.5

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc + self.scale * (math.pi * (value - 0.5)).tan()

    def entropy(self) -> Tensor:
        return (4 * math.pi * self.scale).log()

    def _moments(self) -> tuple[Tensor, Tensor]:
        return weft.full_like(self.loc, math.nan), weft.full_like(self.loc, math.inf)


class Laplace(_LocationScale):
    def _log_prob(self, x: Tensor) -> Tensor:
        return -(2 * self.scale).log() - self._standardise(x).abs()

    def cdf(self, value: Tensor) -> Tensor:
        z = self._standardise(value)
        return 0.5 - 0.5 * z.sign() * (-z.abs()).expm1()

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc + self.scale * weft.where(
            value < 0.5, (2 * value).log(), -(2 - 2 * value).log()
        )

    def entropy(self) -> Tensor:
        return 1 + (2 * self.scale).log()

    def _moments(self) -> tuple[Tensor, Tensor]:
        return self.loc, 2 * self.scale**2


class Gumbel(_LocationScale):
    def _log_prob(self, x: Tensor) -> Tensor:
        z = self._standardise(x)
        return -z - (-z).exp() - self.scale.log()

    def cdf(self, value: Tensor) -> Tensor:
        return (-(-self._standardise(value)).exp()).exp()

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc - self.scale * (-value.log()).log()

    def entropy(self) -> Tensor:
        return self.scale.log() + 1 + _EULER

    def _moments(self) -> tuple[Tensor, Tensor]:
        return self.loc + self.scale * _EULER, (math.pi * self.scale) ** 2 / 6


class StudentT(_LocationScale):
    arg_constraints: ClassVar[_Constraints] = {
        "df": constraints.positive,
        **_LocationScale.arg_constraints,
    }

    def __init__(
        self,
        df: Parameter,
        loc: Parameter = 0.0,
        scale: Parameter = 1.0,
        validate_args: bool | None = None,
    ) -> None:
        self.df, loc, scale = broadcast_all(df, loc, scale)
        super().__init__(loc, scale, validate_args)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        chi2 = Chi2(self.df, validate_args=False).rsample(sample_shape)
        return self.loc + self.scale * weft.randn_like(chi2) * (chi2 / self.df).rsqrt()

    def _log_normaliser(self) -> Tensor:
        return (
            self.scale.log()
            + 0.5 * (math.pi * self.df).log()
            + (self.df / 2).lgamma()
            - ((self.df + 1) / 2).lgamma()
        )

    def _log_prob(self, x: Tensor) -> Tensor:
        return (
            -(self.df + 1) / 2 * (self._standardise(x) ** 2 / self.df).log1p()
            - self._log_normaliser()
        )

    def entropy(self) -> Tensor:
        half = (self.df + 1) / 2
        return self._log_normaliser() + half * (half.digamma() - (self.df / 2).digamma())

    def _moments(self) -> tuple[Tensor, Tensor]:
        variance = weft.where(self.df > 2, self.scale**2 * self.df / (self.df - 2), math.inf)
        return self.loc.masked_fill(self.df <= 1, math.nan), variance.masked_fill(
            self.df <= 1, math.nan
        )


class Uniform(Distribution):
    has_rsample = True
    arg_constraints: ClassVar[_Constraints] = {"low": constraints.real, "high": constraints.real}

    def __init__(self, low: Parameter, high: Parameter, validate_args: bool | None = None) -> None:
        self.low, self.high = broadcast_all(low, high)
        self.support = constraints.interval(self.low, self.high)
        super().__init__(self.low.shape, (), validate_args)
        if self._validate_args:
            self._require(constraints.positive, self.high - self.low, "width, high - low,")

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        return self.icdf(self.low.new_empty(self._extended_shape(sample_shape)).uniform_())

    def _log_prob(self, x: Tensor) -> Tensor:
        return weft.where((self.low <= x) & (x < self.high), -self.entropy(), -math.inf)

    def cdf(self, value: Tensor) -> Tensor:
        return ((value - self.low) / (self.high - self.low)).clamp(0, 1)

    def icdf(self, value: Tensor) -> Tensor:
        return self.low + value * (self.high - self.low)

    def entropy(self) -> Tensor:
        return (self.high - self.low).log()

    def _moments(self) -> tuple[Tensor, Tensor]:
        return (self.low + self.high) / 2, (self.high - self.low) ** 2 / 12


class Gamma(Distribution):
    has_rsample = True
    support = constraints.nonnegative
    arg_constraints: ClassVar[_Constraints] = {
        "concentration": constraints.positive,
        "rate": constraints.positive,
    }

    def __init__(
        self, concentration: Parameter, rate: Parameter, validate_args: bool | None = None
    ) -> None:
        self.concentration, self.rate = broadcast_all(concentration, rate)
        super().__init__(self.rate.shape, (), validate_args)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        standard = _standard_gamma(self.concentration.expand(self._extended_shape(sample_shape)))
        return (standard / self.rate).clamp(min=weft.finfo(standard.dtype).tiny)

    def _log_prob(self, x: Tensor) -> Tensor:
        a = self.concentration
        return a * self.rate.log() + weft.xlogy(a - 1, x) - self.rate * x - a.lgamma()

    def entropy(self) -> Tensor:
        a = self.concentration
        return a - self.rate.log() + a.lgamma() + (1 - a) * a.digamma()

    def _moments(self) -> tuple[Tensor, Tensor]:
        return self.concentration / self.rate, self.concentration / self.rate**2

    def _mode(self) -> Tensor:
        return ((self.concentration - 1) / self.rate).clamp(min=0)


class Chi2(Gamma):
    def __init__(self, df: Parameter, validate_args: bool | None = None) -> None:
        super().__init__(df / 2, 0.5, validate_args)

    @property
    def df(self) -> Tensor:
        return 2 * self.concentration


class Exponential(Gamma):
    def __init__(self, rate: Parameter, validate_args: bool | None = None) -> None:
        super().__init__(1.0, rate, validate_args)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        return self.icdf(open_uniform(self.rate, self._extended_shape(sample_shape)))

    def cdf(self, value: Tensor) -> Tensor:
        return -(-self.rate * value).expm1()

    def icdf(self, value: Tensor) -> Tensor:
        return -(-value).log1p() / self.rate


class Dirichlet(Distribution):
    has_rsample = True
    support = constraints.simplex
    arg_constraints: ClassVar[_Constraints] = {"concentration": constraints.positive}

    def __init__(self, concentration: Tensor, validate_args: bool | None = None) -> None:
        self.concentration = concentration
        super().__init__(concentration.shape[:-1], concentration.shape[-1:], validate_args)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        draws = Gamma(self.concentration, 1.0, validate_args=False).rsample(sample_shape)
        limits = weft.finfo(draws.dtype)
        return (draws / draws.sum(-1, True)).clamp(limits.tiny, 1 - limits.eps / 2)

    def log_normaliser(self) -> Tensor:
        return self.concentration.lgamma().sum(-1) - self.concentration.sum(-1).lgamma()

    def mean_of_log(self) -> Tensor:
        return self.concentration.digamma() - self.concentration.sum(-1, True).digamma()

    def _log_prob(self, x: Tensor) -> Tensor:
        return weft.xlogy(self.concentration - 1, x).sum(-1) - self.log_normaliser()

    def entropy(self) -> Tensor:
        return self.log_normaliser() - ((self.concentration - 1) * self.mean_of_log()).sum(-1)

    def _moments(self) -> tuple[Tensor, Tensor]:
        total = self.concentration.sum(-1, True)
        mean = self.concentration / total
        return mean, mean * (1 - mean) / (total + 1)


class Beta(Distribution):
    has_rsample = True
    support = constraints.unit_interval
    arg_constraints: ClassVar[_Constraints] = {
        "concentration1": constraints.positive,
        "concentration0": constraints.positive,
    }

    def __init__(
        self,
        concentration1: Parameter,
        concentration0: Parameter,
        validate_args: bool | None = None,
    ) -> None:
        self.concentration1, self.concentration0 = both = broadcast_all(
            concentration1, concentration0
        )
        self.dirichlet = Dirichlet(weft.stack(both, -1), validate_args=False)
        super().__init__(both[0].shape, (), validate_args)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        return self.dirichlet.rsample(sample_shape)[..., 0]

    def _log_prob(self, x: Tensor) -> Tensor:
        return self.dirichlet.log_prob(weft.stack([x, 1 - x], -1))

    def entropy(self) -> Tensor:
        return self.dirichlet.entropy()

    def _moments(self) -> tuple[Tensor, Tensor]:
        return self.dirichlet.mean[..., 0], self.dirichlet.variance[..., 0]


class MultivariateNormal(Distribution):
    has_rsample = True
    support = constraints.real_vector
    arg_constraints: ClassVar[_Constraints] = {
        "loc": constraints.real_vector,
        "scale_tril": constraints.lower_cholesky,
    }

    def __init__(
        self,
        loc: Tensor,
        covariance_matrix: Tensor | None = None,
        precision_matrix: Tensor | None = None,
        scale_tril: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        given = [m for m in (covariance_matrix, precision_matrix, scale_tril) if m is not None]
        if len(given) != 1:
            raise ValueError(
                "MultivariateNormal: give one of covariance_matrix, precision_matrix and scale_tril"
            )
        if scale_tril is None:
            scale_tril, failed = weft.linalg.cholesky_ex(
                given[0] if precision_matrix is None else weft.linalg.inv(given[0])
            )
            if failed.any():
                raise ValueError("MultivariateNormal: the matrix must be positive definite")
        batch, size = weft.broadcast_shapes(loc.shape[:-1], scale_tril.shape[:-2]), loc.shape[-1]
        self.scale_tril: Tensor
        self.loc, self.scale_tril = (
            loc.expand((*batch, size)),
            scale_tril.expand((*batch, size, size)),
        )
        super().__init__(batch, (size,), validate_args)

    @property
    def covariance_matrix(self) -> Tensor:
        return self.scale_tril @ self.scale_tril.mT

    @property
    def precision_matrix(self) -> Tensor:
        return self.scale_tril.cholesky_inverse()

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        noise = self.loc.new_empty(self._extended_shape(sample_shape)).normal_()
        return self.loc + (self.scale_tril @ noise.unsqueeze(-1)).squeeze(-1)

    def log_scale(self) -> Tensor:
        return self.scale_tril.diagonal(0, -2, -1).log().sum(-1)

    def squared_length(self, columns: Tensor) -> Tensor:
        """The sum of the columns' squared Mahalanobis lengths."""
        whitened: Tensor = weft.linalg.solve_triangular(self.scale_tril, columns, upper=False)
        return whitened.square().sum((-2, -1))

    def _log_prob(self, x: Tensor) -> Tensor:
        return (
            -0.5
            * (self.loc.size(-1) * _LOG_TWO_PI + self.squared_length((x - self.loc).unsqueeze(-1)))
            - self.log_scale()
        )

    def entropy(self) -> Tensor:
        return 0.5 * self.loc.size(-1) * (1 + _LOG_TWO_PI) + self.log_scale()

    def _moments(self) -> tuple[Tensor, Tensor]:
        return self.loc, (self.scale_tril**2).sum(-1)

    def _mode(self) -> Tensor:
        return self.loc
