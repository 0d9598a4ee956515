"""A fixed option's success probability and value, as functions of slip.

The corridor and both policies stay as they were found; only the slip changes.
"""

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from itertools import groupby, pairwise
from statistics import mean
from typing import Any

import sympy

from verixrl.core.enclosure import Enclosure
from verixrl.core.errors import BugError, InputError, StormError
from verixrl.core.rationals import Number, proportion
from verixrl.corridors import programs
from verixrl.corridors.options import Option
from verixrl.formats.prism import discounted, program_of, value_query
from verixrl.storm.isolation import Job, isolated
from verixrl.storm.parametric import Polynomial, rational_functions, values_at

SLIP = sympy.Symbol("slip")
MAX_CHAIN_STATES = 130
"""Storm's time doubles about every 25 states."""

_MAX_BUILT_STATES = 2_000
_TIMEOUT = 60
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
        return _fraction(self.numerator.eval(slip) / self.denominator.eval(slip))

    @property
    def expression(self) -> sympy.Expr:
        return self.numerator.as_expr() / self.denominator.as_expr()

    def series(self, order: int) -> list[Fraction]:
        """The first coefficients of the expansion about slip 0."""
        terms: list[Fraction] = []
        above, below = (
            [_fraction(each.nth(power)) for power in range(order)]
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


@dataclass(frozen=True, kw_only=True)
class ClosedForms:
    slip: Fraction
    """The slip at which the policies were chosen."""
    success: ClosedForm
    value: ClosedForm | None
    """The alternative policy's."""
    value_omitted: str | None
    """Why there is no `value`."""
    required: Fraction | None
    ranges: tuple[SlipRange, ...]
    """Exactly the slips at which success is at least `required`."""

    @property
    def met(self) -> bool:
        """Whether the required success probability, if any, is met at the model's own slip."""
        return self.required is None or self.success(self.slip) >= self.required

    @property
    def boundary(self) -> sympy.Poly | None:
        """The polynomial that is 0 where success equals `required`."""
        return None if self.required is None else _surplus(self.success, self.required)


def derive(option: Option, required: Fraction | None) -> ClosedForms:
    local, mdp = option.local, option.local.benchmark.mdp
    slips = [] if mdp.grid is None else mdp.grid.slip.take(~mdp.grid.stops).used()
    if len(slips) != 1:
        raise InputError(
            f"closed forms need a map with one slip on every tile, and {mdp.name} has "
            f"{len(slips) or 'no'} slips. Leave out --parametric."
        )
    too_large = InputError(
        f"closed forms are limited to {MAX_CHAIN_STATES} states in and beside the corridor, and "
        f"this one has {len(local.corridor.interior):,} inside. Shorten the route, or compare "
        "slips one at a time with --slip."
    )
    if len(local.corridor.interior) > _MAX_BUILT_STATES:
        raise too_large
    program = program_of(mdp)
    inside = replace(programs.chain_until_exit(program, local), rewards=())
    query = programs.success_query(inside)

    def alternative() -> list[tuple[Polynomial, Polynomial]] | str:
        if local.benchmark.is_stochastic:
            return "the agent that takes over is stochastic"
        found = None
        if mdp.n_states <= _MAX_BUILT_STATES:
            chain = discounted(programs.alternative_chain(program, local))
            found = rational_functions(chain, value_query(chain), "slip", MAX_CHAIN_STATES)
        return found or f"its chain has more than {MAX_CHAIN_STATES} states"

    with Job(alternative) as job:
        try:
            parts = isolated(
                partial(rational_functions, inside, query, "slip", MAX_CHAIN_STATES), _TIMEOUT
            )
        except StormError as error:
            raise StormError(f"{str(error).partition('. ')[0]}. Shorten the route.") from None
        if parts is None:
            raise too_large
        first, last = isolated(
            lambda: [mean(values_at(inside, query, "slip", Fraction(x))) for x in (0, 1)]
        )
        success = replace(_mean(parts), ends=(first, last))
        try:
            outcome = job.result(_TIMEOUT)
        except StormError as error:
            outcome = str(error).partition(". ")[0]
    value = None if isinstance(outcome, str) else _mean(outcome)
    for form, known in ((success, option.success), (value, option.value)):
        if form is not None and form(slips[0]) not in known:
            raise BugError(
                f"Storm's closed form gives {Enclosure.of(form(slips[0])).text(20)} where verixrl "
                f"finds {known.text(20)}. This is a bug; please report it with the model."
            )
    return ClosedForms(
        slip=slips[0],
        success=success,
        value=value,
        value_omitted=outcome if isinstance(outcome, str) else None,
        required=required,
        ranges=() if required is None else ranges_meeting(success, required),
    )


def ranges_meeting(form: ClosedForm, required: Fraction) -> tuple[SlipRange, ...]:
    """Where the form is at least `required`. Between two roots, one slip speaks for all."""
    roots = _inner_roots(_surplus(form, required))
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
        roots = [Enclosure(_fraction(low), _fraction(high)) for low, high in found]
        if all(a.upper < b.lower for a, b in pairwise([Enclosure.of(0), *roots, Enclosure.of(1)])):
            return roots
        width **= 2


def _surplus(form: ClosedForm, required: Fraction) -> sympy.Poly:
    return form.numerator * required.denominator - form.denominator * required.numerator


def _mean(parts: list[tuple[Polynomial, Polynomial]]) -> ClosedForm:
    """A map's starts are equally likely."""
    above, below = sympy.Poly(0, SLIP), sympy.Poly(1, SLIP)
    for part in parts:
        top, bottom = (sympy.Poly.from_dict(each, SLIP, domain="QQ") for each in part)
        above, below = (above * bottom * len(parts) + top * below).cancel(
            below * bottom * len(parts), include=True
        )
    if below.nth(0) < 0:
        above, below = -above, -below
    form = ClosedForm(above.to_ring(), below.to_ring(), (Fraction(0), Fraction(0)))
    return replace(form, ends=(form.limit(Fraction(0)), form.limit(Fraction(1))))


def _fraction(value: Any) -> Fraction:
    return Fraction(int(value.p), int(value.q))
