"""The performance difference lemma: a gap in value, split over a policy's states.

V(start) - V_policy(start) is the sum over states s of visits(s) * (V(s) - Q(s, policy)), for any V
that agrees with the policy's values outside the live states. Every term is exact or enclosed.
"""

import math
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from verixrl.core.arrays import Floats, Ints, Mask, offsets, owners
from verixrl.core.mdp import Mdp
from verixrl.core.rationals import Rationals
from verixrl.solvers import graph
from verixrl.solvers.problem import Problem
from verixrl.solvers.solve import solve
from verixrl.solvers.structure import end_components, owning
from verixrl.solvers.values import Values

_TINY = 2.0**-900
"""More than underflow can take from any sum here."""


@dataclass(frozen=True, eq=False)
class Regrets:
    """For each state, how often a policy is there and what that loses against a reference."""

    visits: Values
    costs: Values
    losses: Floats
    """For each choice, an estimate of the reference's value less the choice's, on one visit."""


def regrets(
    model: Mdp, chain: Mdp, live: Mask, discount: Fraction, reference: Values, exact: bool | None
) -> Regrets:
    """With no discount, a closed loop pays nothing, and counts only the visit that enters it."""
    going = live if discount < 1 else live & ~looping(chain, live)
    counts = visits(chain, live, going, discount, exact)
    ahead = backup(chain, reference, discount).where(going, 0)
    worth = backup(model, _floating(reference), discount).estimates()
    return Regrets(
        counts,
        _times(counts, plus(reference, -ahead)),
        reference.estimates()[model.choice_states] - worth,
    )


def looping(chain: Mdp, live: Mask) -> Mask:
    """The states of the closed loops among the live states."""
    return owning(chain, end_components(chain, live)[0])


def visits(chain: Mdp, live: Mask, going: Mask, discount: Fraction, exact: bool | None) -> Values:
    """The expected discounted visits to each live state, when only the `going` ones are left.

    They solve the chain's equations backwards: a state's predecessors take its successors' place.
    """
    met = live & graph.reachable(chain, going)
    states, place = np.flatnonzero(met), np.cumsum(met) - 1
    sources = owners(chain.transition_start)
    entries = np.flatnonzero((met & going)[sources] & met[chain.successors])
    starts = {state: chance for state, chance in chain.initial.items() if met[state]}
    rows = place[np.append(chain.successors[entries], list(starts)).astype(np.int64)]
    order, steps = np.argsort(rows, kind="stable"), chain.probabilities.times(discount)
    index = np.append(steps.index[entries], len(steps.table) + np.arange(len(starts)))
    backwards = Problem(
        states=states,
        exits=np.array([-1]),
        choices=states,
        choice_start=np.arange(len(states) + 1),
        transition_start=offsets(np.bincount(rows, minlength=len(states))),
        targets=np.append(place[sources[entries]], np.full(len(starts), len(states)))[order].astype(
            np.int32
        ),
        probabilities=Rationals((*steps.table, *starts.values()), index[order]),
        rewards=Rationals.constant(0, len(states)),
        discount=Fraction(1),
        payoffs=Values.constant(1, 1),
    )
    return solve(backwards, exact).values.spread(met, np.zeros(len(met), bool))


def backup(mdp: Mdp, values: Values, discount: Fraction) -> Values:
    """What each choice is worth, given the values of its successors."""
    weights = Values.of(mdp.probabilities.times(discount))
    if not values.is_exact:
        weights = _floating(weights)
    ahead = sums(_times(weights, values.take(mdp.successors)), mdp.transition_start)
    return plus(ahead, Values.of(mdp.rewards))


def plus(first: Values, second: Values) -> Values:
    if first.numerators is None or second.numerators is None:
        return first - -second
    common = math.lcm(first.denominator, second.denominator)
    left, right = common // first.denominator, common // second.denominator
    return Values.exact(first.numerators * left + second.numerators * right, common)


def sums(terms: Values, starts: Ints) -> Values:
    """The sum of each non-empty group."""
    if terms.numerators is not None:
        return Values.exact(np.add.reduceat(terms.numerators, starts[:-1]), terms.denominator)
    lower, upper = terms.ends()
    margin = np.add.reduceat(np.maximum(-lower, upper), starts[:-1]) * np.diff(starts) * 2.0**-51
    return Values.between(
        np.add.reduceat(lower, starts[:-1]) - margin, np.add.reduceat(upper, starts[:-1]) + margin
    )


def _times(weights: Values, values: Values) -> Values:
    """No weight is negative."""
    if weights.numerators is not None and values.numerators is not None:
        products = weights.numerators * values.numerators
        return Values.exact(products, weights.denominator * values.denominator)
    (least, most), (lower, upper) = weights.ends(), values.ends()
    ends = lower * np.where(lower < 0, most, least), upper * np.where(upper < 0, least, most)
    tiny = _TINY * ((most > 0) & ((lower != 0) | (upper != 0)))
    low, high = (np.abs(end) * 2.0**-51 + tiny for end in ends)
    return Values.between(ends[0] - low, ends[1] + high)


def _floating(values: Values) -> Values:
    return replace(values, numerators=None, denominator=1)
