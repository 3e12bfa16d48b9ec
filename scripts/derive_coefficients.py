#!/usr/bin/env python3
"""Derives every polynomial of the formulas. Needs mpmath.

    scripts/derive_coefficients.py | clang-format --assume-filename=x.hpp > core/formulas/coefficients.inl

Each fit is a weighted minimax one, by Lawson's iteration. Coefficients are rounded one at a time, lowest
first, and the rest are fitted again, so that they absorb the rounding. A weight turns the polynomial's error
into the relative error of the function that it serves.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import mpmath as mp

Number = Any  # mpmath has no annotations
Function = Callable[[Number], Number]

mp.mp.dps = 100
SINGLE, DOUBLE = 24, 53  # bits of precision
NODES = 160
PIVOT = 4.5  # v = a / (a + PIVOT)
NORMAL_END = {SINGLE: 13.4, DOUBLE: 37.8}  # past it the normal tail underflows


@dataclass(frozen=True)
class Fit:
    bits: int
    terms: int
    low: Number
    high: Number
    target: Function
    weight: Function


def solve(fit: Fit) -> tuple[list[float], float]:
    """The coefficients, lowest first, and the largest weighted error in units of 2^-bits."""
    middle, radius = (mp.mpf(fit.high) + fit.low) / 2, (mp.mpf(fit.high) - fit.low) / 2
    nodes = [middle + radius * mp.cospi((i + mp.mpf(0.5)) / NODES) for i in range(NODES)]
    powers = [[x**k for x in nodes] for k in range(2 * fit.terms)]
    weights = [fit.weight(x) for x in nodes]
    rest = [fit.target(x) for x in nodes]
    emphasis = [mp.mpf(1)] * NODES
    coefficients: list[float] = []
    for first in range(fit.terms):
        free = range(first, fit.terms)
        for _ in range(20 if first == 0 else 2):
            masses = [e * w * w for e, w in zip(emphasis, weights, strict=True)]
            loads = [m * r for m, r in zip(masses, rest, strict=True)]
            moments = [mp.fdot(masses, row) for row in powers]
            solution = mp.lu_solve(
                [[moments[i + j] for j in free] for i in free], [mp.fdot(loads, powers[i]) for i in free]
            )
            fitted = [mp.fdot(solution, column) for column in zip(*powers[first : fit.terms], strict=True)]
            emphasis = [
                e * w * abs(f - r) for e, w, f, r in zip(emphasis, weights, fitted, rest, strict=True)
            ]
            largest = max(emphasis)
            emphasis = [e / largest + 1e-4 for e in emphasis]
        with mp.workprec(fit.bits):
            rounded = +solution[0]
        coefficients.append(float(rounded))
        rest = [r - rounded * p for r, p in zip(rest, powers[first], strict=True)]
    return coefficients, float(max(abs(w * r) for w, r in zip(weights, rest, strict=True)) * 2**fit.bits)


def exp_fit(bits: int, terms: int, low: Number, high: Number) -> Fit:
    return Fit(bits, terms, low, high, lambda x: (mp.expm1(x) - x) / x**2, lambda x: abs(x**2 / mp.expm1(x)))


def atanh_fit(bits: int, terms: int, ratio: Number) -> Fit:
    """For the logarithm of numbers from 1 / ratio to ratio."""
    high = (mp.mpf(ratio - 1) / (ratio + 1)) ** 2
    return Fit(
        bits, terms, 0, high, lambda w: 2 * (mp.atanh(mp.sqrt(w)) / mp.sqrt(w) - 1) / w, lambda w: w / 2
    )


def normal_fit(bits: int, terms: int, target: Function, weight: Function) -> Fit:
    """Fits a function of a as a polynomial in v, which draws the long tail together."""
    end = NORMAL_END[bits]

    def of_v(function: Function) -> Function:
        return lambda v: function(PIVOT * v / (1 - v))

    return Fit(bits, terms, 0, end / (end + PIVOT), of_v(target), of_v(weight))


def scaled_tail(a: Number) -> Number:
    return mp.ncdf(-a) * mp.exp(a * a / 2)


def tail_fit(bits: int, terms: int) -> Fit:
    # One ULP of the input moves the result by about a^2 ULP, so the far tail needs less precision.
    return normal_fit(
        bits,
        terms,
        lambda a: (scaled_tail(a) - 0.5) * (a + PIVOT) / a,
        lambda a: a / (a + PIVOT) / scaled_tail(a) / (1 + a * a / 3),
    )


def tail_exponent_fit(terms: int) -> Fit:
    def condition(a: Number) -> Number:
        """Of the GeLU at -a: how many ULP it moves for one of its input."""
        return abs(1 - a * mp.npdf(a) / mp.ncdf(-a))

    return normal_fit(
        SINGLE,
        terms,
        lambda a: mp.log(2 * scaled_tail(a), 2) / a,
        lambda a: a * mp.ln2 / (1 + 2 * condition(a)),
    )


def emit(name: str, meaning: str, *fits: Fit) -> None:
    """Prints a function with a polynomial for f32 and, if there is a second fit, one for f64."""
    solutions = [solve(fit) for fit in fits]
    errors = ", ".join(f"{error:.2f} / 2^{fit.bits}" for fit, (_, error) in zip(fits, solutions, strict=True))
    returns = [
        "return polynomial(x, "
        + ", ".join(f"{c:.9g}" if fit.bits == SINGLE else repr(c) for c in values)
        + ");"
        for fit, (values, _) in zip(fits, solutions, strict=True)
    ]
    body = (
        returns[0]
        if len(fits) == 1
        else "if constexpr (is_single<V>) {{ {} }} else {{ {} }}".format(*returns)
    )
    print(f"\n// {meaning}\n// Weighted error: {errors}.")
    print(f"template <class V>\nEPIFUSE_FUNCTION V {name}(V x) {{\n{body}\n}}")


def main() -> None:
    print("// Written by scripts/derive_coefficients.py: change that, not this.")
    print("\n// The polynomials of the normal distribution take x = a / (a + normal_pivot), for a >= 0.")
    print(f"inline constexpr double normal_pivot = {PIVOT};")
    half = mp.ln2 / 2 + 1e-4
    emit(
        "exp_polynomial",
        "(e^x - 1 - x) / x^2 for |x| <= ln(2) / 2.",
        exp_fit(SINGLE, 5, -half, half),
        exp_fit(DOUBLE, 10, -half, half),
    )
    emit("negative_exp_polynomial", "The same for -ln(2) <= x <= 0, in f32.", exp_fit(SINGLE, 5, -mp.ln2, 0))
    emit(
        "narrow_atanh_polynomial",
        "(2 atanh(s) - 2s) / s^3 with x = s^2, for |s| <= 3 - sqrt(8).",
        atanh_fit(SINGLE, 3, mp.sqrt(2)),
        atanh_fit(DOUBLE, 7, mp.sqrt(2)),
    )
    emit(
        "wide_atanh_polynomial", "The same for |s| <= 1/3.", atanh_fit(SINGLE, 4, 2), atanh_fit(DOUBLE, 10, 2)
    )
    emit(
        "normal_tail_polynomial",
        "W, where Phi(-a) = exp(-a^2 / 2) (1/2 + x W).",
        tail_fit(SINGLE, 8),
        tail_fit(DOUBLE, 20),
    )
    emit(
        "normal_exponent_polynomial",
        "G, where Phi(-a) = exp(-a^2 / 2) 2^(a G) / 2, in f32.",
        tail_exponent_fit(9),
    )


if __name__ == "__main__":
    main()
