"""Distributions that are made of others."""

import math
from collections.abc import Sequence

from weft._core import Tensor
from weft.distributions import constraints
from weft.distributions._continuous import Normal
from weft.distributions._discrete import Categorical
from weft.distributions._distribution import Distribution, Parameter, Shape, sum_last
from weft.distributions.transforms import ExpTransform, Transform


class Independent(Distribution):
    """Takes the last dims of a batch as one event."""

    def __init__(
        self,
        base_distribution: Distribution,
        reinterpreted_batch_ndims: int,
        validate_args: bool | None = None,
    ) -> None:
        base = self.base_dist = base_distribution
        self.reinterpreted_batch_ndims = reinterpreted_batch_ndims
        kept = len(base.batch_shape) - reinterpreted_batch_ndims
        if kept < 0:
            raise ValueError(
                f"Independent: {base.batch_shape} has no {reinterpreted_batch_ndims} dims"
            )
        self.has_rsample = base.has_rsample
        self.support = constraints.independent(base.support, reinterpreted_batch_ndims)
        super().__init__(
            base.batch_shape[:kept], (*base.batch_shape[kept:], *base.event_shape), validate_args
        )

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        return self.base_dist.sample(sample_shape)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        return self.base_dist.rsample(sample_shape)

    def log_prob(self, value: Tensor) -> Tensor:
        return sum_last(self.base_dist.log_prob(value), self.reinterpreted_batch_ndims)

    def entropy(self) -> Tensor:
        return sum_last(self.base_dist.entropy(), self.reinterpreted_batch_ndims)

    def _moments(self) -> tuple[Tensor, Tensor]:
        return self.base_dist.mean, self.base_dist.variance

    def _mode(self) -> Tensor:
        return self.base_dist.mode


class TransformedDistribution(Distribution):
    def __init__(
        self,
        base_distribution: Distribution,
        transforms: Transform | Sequence[Transform],
        validate_args: bool | None = None,
    ) -> None:
        base = self.base_dist = base_distribution
        self.transforms = [transforms] if isinstance(transforms, Transform) else list(transforms)
        self.has_rsample = base.has_rsample
        self.support = self.transforms[-1].codomain if self.transforms else base.support
        super().__init__(base.batch_shape, base.event_shape, validate_args)

    def _transform(self, x: Tensor) -> Tensor:
        for transform in self.transforms:
            x = transform(x)
        return x

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        return self._transform(self.base_dist.sample(sample_shape)).detach()

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        return self._transform(self.base_dist.rsample(sample_shape))

    def _log_prob(self, x: Tensor) -> Tensor:
        stretch: Parameter = 0.0
        for transform in reversed(self.transforms):
            x, y = transform.inv(x), x
            stretch = stretch + sum_last(
                transform.log_abs_det_jacobian(x, y), len(self.event_shape)
            )
        return self.base_dist.log_prob(x) - stretch


class LogNormal(TransformedDistribution):
    base_dist: Normal

    def __init__(self, loc: Parameter, scale: Parameter, validate_args: bool | None = None) -> None:
        super().__init__(Normal(loc, scale, validate_args), ExpTransform(), validate_args)
        self.loc, self.scale = self.base_dist.loc, self.base_dist.scale

    def cdf(self, value: Tensor) -> Tensor:
        return self.base_dist.cdf(value.log())

    def icdf(self, value: Tensor) -> Tensor:
        return self.base_dist.icdf(value).exp()

    def entropy(self) -> Tensor:
        return self.base_dist.entropy() + self.loc

    def _moments(self) -> tuple[Tensor, Tensor]:
        mean = (self.loc + self.scale**2 / 2).exp()
        return mean, (self.scale**2).expm1() * mean**2

    def _mode(self) -> Tensor:
        return (self.loc - self.scale**2).exp()


class HalfNormal(Distribution):
    has_rsample = True
    support = constraints.nonnegative

    def __init__(self, scale: Parameter, validate_args: bool | None = None) -> None:
        self.base_dist = Normal(0.0, scale, validate_args)
        self.scale = self.base_dist.scale
        super().__init__(self.scale.shape, (), validate_args)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        return self.base_dist.rsample(sample_shape).abs()

    def _log_prob(self, x: Tensor) -> Tensor:
        return (self.base_dist.log_prob(x) + math.log(2)).masked_fill(x < 0, -math.inf)

    def cdf(self, value: Tensor) -> Tensor:
        return 2 * self.base_dist.cdf(value) - 1

    def icdf(self, value: Tensor) -> Tensor:
        return self.base_dist.icdf((value + 1) / 2)

    def entropy(self) -> Tensor:
        return self.base_dist.entropy() - math.log(2)

    def _moments(self) -> tuple[Tensor, Tensor]:
        return self.scale * math.sqrt(2 / math.pi), self.scale**2 * (1 - 2 / math.pi)


class MixtureSameFamily(Distribution):
    """The components lie along the last dim of their batch."""

    def __init__(
        self,
        mixture_distribution: Categorical,
        component_distribution: Distribution,
        validate_args: bool | None = None,
    ) -> None:
        self.mixture_distribution, self.component_distribution = (
            mixture_distribution,
            component_distribution,
        )
        weights, components = (
            mixture_distribution.probs.shape[-1],
            component_distribution.batch_shape[-1],
        )
        if weights != components:
            raise ValueError(f"MixtureSameFamily: {weights} weights for {components} components")
        self._dim = -1 - len(component_distribution.event_shape)
        super().__init__(
            component_distribution.batch_shape[:-1],
            component_distribution.event_shape,
            validate_args,
        )

    def _over_events(self, x: Tensor) -> Tensor:
        return x.reshape((*x.shape, *(1 for _ in self.event_shape)))

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        chosen = self.mixture_distribution.expand(self.batch_shape).sample(sample_shape)
        draws = self.component_distribution.sample(sample_shape)
        return draws.take_along_dim(self._over_events(chosen.unsqueeze(-1)), self._dim).squeeze(
            self._dim
        )

    def _log_prob(self, x: Tensor) -> Tensor:
        each = self.component_distribution.log_prob(x.unsqueeze(self._dim))
        return (each + self.mixture_distribution.logits).logsumexp(-1)

    def _moments(self) -> tuple[Tensor, Tensor]:
        weights, parts = (
            self._over_events(self.mixture_distribution.probs),
            self.component_distribution,
        )
        mean = (weights * parts.mean).sum(self._dim, True)
        return mean.squeeze(self._dim), (weights * (parts.variance + (parts.mean - mean) ** 2)).sum(
            self._dim
        )
