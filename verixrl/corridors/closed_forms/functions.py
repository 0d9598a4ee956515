"""Rational functions of slip, and where they reach a level."""

from dataclasses import dataclass
from fractions import Fraction
from itertools import groupby, pairwise
from typing import Any

import sympy

from verixrl.core.enclosure import Enclosure
from verixrl.core.rationals import Number, proportion

SLIP = sympy.Symbol("slip")
_ROOT_WIDTH = sympy.Rational(1, 10**15)


@dataclass(frozen=True)
class ClosedForm:
    """numerator / denominator for 0 < slip < 1, in lowest terms. Call it with a slip."""

    numerator: sympy.Poly
    denominator: sympy.Poly
    ends: tuple[Fraction, Fraction]
    """The values at slip 0 and 1, where a probability can jump: a move that never slips can be
    stuck for ever against a wall."""

    def __call__(self, slip: Number) -> Fraction:
        at = proportion(slip, "slip")
        return self.ends[int(at)] if at in (0, 1) else self.limit(at)

    def limit(self, slip: Fraction) -> Fraction:
        return fraction(self.numerator.eval(slip) / self.denominator.eval(slip))

    @property
    def expression(self) -> sympy.Expr:
        return self.numerator.as_expr() / self.denominator.as_expr()

    def series(self, order: int) -> list[Fraction]:
        """The first coefficients of the expansion about slip 0."""
        terms: list[Fraction] = []
        above, below = (
            [fraction(each.nth(power)) for power in range(order)]
            for each in (self.numerator, self.denominator)
        )
        for power in range(order):
            known = sum(term * below[power - place] for place, term in enumerate(terms))
            terms.append((above[power] - known) / below[0])
        return terms


@dataclass(frozen=True)
class SlipRange:
    """Each end is 0, 1, or the one root of the boundary polynomial in its enclosure."""

    low: Enclosure
    high: Enclosure
    includes_low: bool = True
    includes_high: bool = True


def ranges_meeting(form: ClosedForm, required: Fraction) -> tuple[SlipRange, ...]:
    """Where the form is at least `required`. Between two roots, one slip speaks for all."""
    roots = _inner_roots(surplus(form, required))
    points = [(Enclosure.of(0), form(0) >= required), *((root, True) for root in roots)]
    points.append((Enclosure.of(1), form(1) >= required))
    pieces = [(points[0][1], SlipRange(points[0][0], points[0][0]))]
    for (left, _), (right, holds) in pairwise(points):
        between = form((left.upper + right.lower) / 2) >= required
        pieces += [
            (between, SlipRange(left, right, False, False)),
            (holds, SlipRange(right, right)),
        ]
    runs = [[piece for _, piece in run] for holds, run in groupby(pieces, lambda p: p[0]) if holds]
    return tuple(
        SlipRange(run[0].low, run[-1].high, run[0].includes_low, run[-1].includes_high)
        for run in runs
    )


def _inner_roots(polynomial: sympy.Poly) -> list[Enclosure]:
    """The distinct roots strictly between 0 and 1, in enclosures that do not touch."""
    if polynomial.is_zero:
        return []
    simple, width = polynomial.sqf_part(), _ROOT_WIDTH
    simple = simple.exquo(simple.gcd(sympy.Poly(SLIP * (1 - SLIP))))
    while True:
        found = simple.intervals(inf=0, sup=1, eps=width, sqf=True, fast=True)
        roots = [Enclosure(fraction(low), fraction(high)) for low, high in found]
        if all(a.upper < b.lower for a, b in pairwise([Enclosure.of(0), *roots, Enclosure.of(1)])):
            return roots
        width **= 2


def surplus(form: ClosedForm, required: Fraction) -> sympy.Poly:
    return form.numerator * required.denominator - form.denominator * required.numerator


def fraction(value: Any) -> Fraction:
    return Fraction(int(value.p), int(value.q))
