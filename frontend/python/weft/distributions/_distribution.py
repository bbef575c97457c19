"""What all distributions share: shapes, and the checks of parameters and samples."""

import copy
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import weft
from weft._core import Tensor
from weft._types import Size
from weft.distributions import constraints
from weft.distributions.constraints import Constraint

Parameter = Tensor | float
Shape = Sequence[int]


def broadcast_all(*values: Parameter) -> list[Tensor]:
    """Tensors of one shape. A number takes the dtype and device of the first tensor."""
    like = next((v for v in values if isinstance(v, Tensor)), weft.empty(0))
    return list(
        weft.broadcast_tensors(
            *(v if isinstance(v, Tensor) else like.new_full((), v) for v in values)
        )
    )


def sum_last(x: Tensor, dims: int) -> Tensor:
    return x.flatten(-dims).sum(-1) if dims else x


class Distribution:
    """A batch of distributions. A sample's shape is sample_shape + batch_shape + event_shape."""

    has_rsample = False
    arg_constraints: ClassVar[dict[str, Constraint]] = {}
    support: Constraint = constraints.real
    _validate_args = True

    def __init__(
        self, batch_shape: Shape = (), event_shape: Shape = (), validate_args: bool | None = None
    ) -> None:
        self.batch_shape, self.event_shape = Size(batch_shape), Size(event_shape)
        if validate_args is not None:
            self._validate_args = validate_args
        for name, value in self._parameters().items() if self._validate_args else ():
            self._require(self.arg_constraints[name], value, f"parameter {name}")

    @staticmethod
    def set_default_validate_args(value: bool) -> None:
        Distribution._validate_args = value

    def _parameters(self) -> dict[str, Tensor]:
        return {name: vars(self)[name] for name in self.arg_constraints if name in vars(self)}

    def _require(self, constraint: Constraint, value: Tensor, what: str) -> None:
        if not constraint.check(value).all():
            raise ValueError(
                f"{type(self).__name__}: the {what} must satisfy {constraint}, but is {value}"
            )

    def _validate_sample(self, value: Tensor) -> None:
        if self._validate_args:
            self._require(self.support, value, "value")

    def _extended_shape(self, sample_shape: Shape = ()) -> Size:
        return Size((*sample_shape, *self.batch_shape, *self.event_shape))

    def expand(self, batch_shape: Shape) -> Self:
        expanded = copy.copy(self)
        for name, value in vars(self).items():
            if isinstance(value, Tensor):
                setattr(
                    expanded,
                    name,
                    value.expand((*batch_shape, *value.shape[len(self.batch_shape) :])),
                )
            elif isinstance(value, Distribution):
                setattr(
                    expanded,
                    name,
                    value.expand((*batch_shape, *value.batch_shape[len(self.batch_shape) :])),
                )
        expanded.batch_shape = Size(batch_shape)
        return expanded

    def _absent(self, what: str) -> NotImplementedError:
        return NotImplementedError(f"{type(self).__name__} has no {what}")

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        with weft.no_grad():
            return self.rsample(sample_shape)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        """A sample through which gradients reach the parameters."""
        raise self._absent("rsample")

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        return self._log_prob(value)

    def _log_prob(self, x: Tensor) -> Tensor:
        raise self._absent("log_prob")

    def cdf(self, value: Tensor) -> Tensor:
        raise self._absent("cdf")

    def icdf(self, value: Tensor) -> Tensor:
        raise self._absent("icdf")

    def entropy(self) -> Tensor:
        raise self._absent("entropy")

    def perplexity(self) -> Tensor:
        return self.entropy().exp()

    def _moments(self) -> tuple[Tensor, Tensor]:
        """The mean and the variance. Only the one that is read gets computed."""
        raise self._absent("mean or variance")

    def _mode(self) -> Tensor:
        raise self._absent("mode")

    @property
    def mean(self) -> Tensor:
        return self._moments()[0]

    @property
    def variance(self) -> Tensor:
        return self._moments()[1]

    @property
    def stddev(self) -> Tensor:
        return self.variance.sqrt()

    @property
    def mode(self) -> Tensor:
        return self._mode()

    def __repr__(self) -> str:
        shown: dict[str, Any] = {
            n: v.item() if v.numel() == 1 else v.shape for n, v in self._parameters().items()
        }
        return f"{type(self).__name__}({', '.join(f'{n}: {v}' for n, v in shown.items())})"
