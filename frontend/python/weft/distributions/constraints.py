"""The sets that a distribution's parameters and samples must lie in."""

from collections.abc import Callable

import weft
from weft._core import Tensor


class Constraint:
    """`check` gives a verdict for each event, which spans the last `event_dim` dims."""

    def __init__(self, name: str, check: Callable[[Tensor], Tensor], event_dim: int = 0) -> None:
        self._name, self.check, self.event_dim = name, check, event_dim

    def __repr__(self) -> str:
        return self._name


def greater_than(lower_bound: Tensor | float) -> Constraint:
    return Constraint(f"GreaterThan(lower_bound={lower_bound})", lambda x: x > lower_bound)


def greater_than_eq(lower_bound: Tensor | float) -> Constraint:
    return Constraint(f"GreaterThanEq(lower_bound={lower_bound})", lambda x: x >= lower_bound)


def interval(lower_bound: Tensor | float, upper_bound: Tensor | float) -> Constraint:
    return Constraint("Interval()", lambda x: (x >= lower_bound) & (x <= upper_bound))


def integer_interval(lower_bound: Tensor | float, upper_bound: Tensor | float) -> Constraint:
    within = interval(lower_bound, upper_bound)
    return Constraint("IntegerInterval()", lambda x: (x % 1 == 0) & within.check(x))


def independent(base: Constraint, dims: int) -> Constraint:
    """`base`, with `dims` more dims in each event."""

    def check(x: Tensor) -> Tensor:
        verdicts = base.check(x)
        return verdicts.flatten(-dims).all(-1) if dims else verdicts

    return Constraint(f"IndependentConstraint({base}, {dims})", check, base.event_dim + dims)


real: Constraint = Constraint("Real()", lambda x: ~x.isnan())
real_vector: Constraint = independent(real, 1)
positive: Constraint = greater_than(0.0)
nonnegative: Constraint = greater_than_eq(0.0)
unit_interval: Constraint = interval(0.0, 1.0)
boolean: Constraint = Constraint("Boolean()", lambda x: (x == 0) | (x == 1))
nonnegative_integer: Constraint = Constraint(
    "IntegerGreaterThan(0)", lambda x: (x % 1 == 0) & (x >= 0)
)
simplex: Constraint = Constraint(
    "Simplex()", lambda x: (x >= 0).all(-1) & ((x.sum(-1) - 1).abs() < 1e-6), 1
)
one_hot: Constraint = Constraint(
    "OneHot()", lambda x: boolean.check(x).all(-1) & (x.sum(-1) == 1), 1
)
lower_cholesky: Constraint = Constraint(
    "LowerCholesky()",
    lambda x: (weft.tril(x) == x).flatten(-2).all(-1) & (x.diagonal(0, -2, -1) > 0).all(-1),
    2,
)
