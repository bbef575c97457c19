#!/usr/bin/env python3
"""Prints codegen/cpu/llvm/polynomials.h: the coefficients of the inline maths functions.

Each polynomial minimises the error that it causes in its function's result, by Lawson's
reweighted least squares on Chebyshev nodes. Needs mpmath.
"""

from collections.abc import Callable
from dataclasses import dataclass

import mpmath as mp

Function = Callable[[mp.mpf], mp.mpf]
NODES = 160
ROUNDS = 12


@dataclass
class Fit:
    name: str
    meaning: str
    target: Function
    weight: Function
    interval: tuple[float, float]
    terms: int


def fit(spec: Fit) -> list[mp.mpf]:
    low, high = (mp.mpf(end) for end in spec.interval)
    angles = [mp.pi * (k + 0.5) / NODES for k in range(NODES)]
    points = [(low + high + (high - low) * mp.cos(angle)) / 2 for angle in angles]
    basis = mp.matrix([[spec.weight(x) * x**k for k in range(spec.terms)] for x in points])
    wanted = mp.matrix([spec.weight(x) * spec.target(x) for x in points])
    emphasis = [mp.mpf(1)] * NODES
    for _ in range(ROUNDS):
        stressed = mp.matrix(
            [[basis[i, k] * emphasis[i] for i in range(NODES)] for k in range(spec.terms)]
        )
        coefficients = mp.lu_solve(stressed * basis, stressed * wanted)
        errors = [abs(error) for error in basis * coefficients - wanted]
        worst = max(errors)
        emphasis = [old * error / worst for old, error in zip(emphasis, errors, strict=True)]
    return list(coefficients)


def specs(suffix: str, terms: list[int], erf_limit: float) -> list[Fit]:
    def of_root(function: Function) -> Function:
        return lambda z: function(mp.sqrt(z))

    return [
        Fit(
            f"kExp{suffix}",
            "exp(r) = 1 + r + r^2 P(r), for |r| <= ln(2) / 2",
            lambda r: (mp.expm1(r) - r) / r**2,
            lambda r: abs(r),
            (-0.3467, 0.3467),
            terms[0],
        ),
        Fit(
            f"kLog{suffix}",
            "log((1 + s) / (1 - s)) = 2 s + s^3 P(s^2), for |s| <= 3 - 2 sqrt(2)",
            of_root(lambda s: (2 * mp.atanh(s) - 2 * s) / s**3),
            lambda z: z,
            (0, 0.02944),
            terms[1],
        ),
        Fit(
            f"kSin{suffix}",
            "sin(r) = r + r^3 P(r^2), for |r| a little past pi / 4",
            of_root(lambda r: (mp.sin(r) - r) / r**3),
            of_root(lambda r: r**3 / mp.sin(r)),
            (0, 0.635),
            terms[2],
        ),
        Fit(
            f"kCos{suffix}",
            "cos(r) = 1 - r^2 / 2 + r^4 P(r^2), likewise",
            of_root(lambda r: (mp.cos(r) - 1 + r**2 / 2) / r**4),
            of_root(lambda r: r**4 / mp.cos(r)),
            (0, 0.635),
            terms[2],
        ),
        Fit(
            f"kErfNear{suffix}",
            "erf(x) = x + x P(x^2), for |x| <= 1",
            of_root(lambda x: mp.erf(x) / x - 1),
            lambda _: mp.mpf(1),
            (0, 1),
            terms[3],
        ),
        Fit(
            f"kErfFar{suffix}",
            f"erf(x) = 1 - exp(P(x - 1)), for 1 <= x <= {erf_limit}",
            lambda t: mp.log(mp.erfc(t + 1)),
            lambda t: mp.erfc(t + 1),
            (0, erf_limit - 1),
            terms[4],
        ),
    ]


def main() -> None:
    mp.mp.dps = 120
    print("// Written by scripts/fit_polynomials.py. Coefficients run from the constant term up.")
    print("#pragma once\n#include <array>\n\nnamespace weft::polynomials {")
    for spec in specs("32", [5, 3, 3, 7, 7], 4) + specs("64", [10, 7, 6, 12, 17], 6):
        numbers = ", ".join(repr(float(coefficient)) for coefficient in fit(spec))
        print(f"\n/// {spec.meaning}\ninline constexpr std::array {spec.name}{{{numbers}}};")
    print("\n}  // namespace weft::polynomials")


if __name__ == "__main__":
    main()
