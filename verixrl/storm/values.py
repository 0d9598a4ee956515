"""Checking a vector of values: Storm evaluates the policy, and no other choice may do better."""

from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial

import numpy as np

from verixrl.core.arrays import Ints, members, owners
from verixrl.core.enclosure import Enclosure
from verixrl.core.mdp import Mdp
from verixrl.core.rationals import Rationals
from verixrl.solvers import Solution, Values
from verixrl.storm.exact import EXACT_STATES, RETRY_SECONDS, RETRY_STATES, storm_values
from verixrl.storm.floats import first_mismatch
from verixrl.storm.isolation import OverBudgetError, isolated
from verixrl.storm.outcomes import TOLERANCE, Agreement, MismatchError, UnsettledError

_TOO_RARE_FOR_FLOATS = 1e-9


def attainable(mdp: Mdp, values: Values) -> Agreement:
    """Exact, if the values are and Storm's exact engine is quick on a model of this size."""
    small = values.is_exact and (~mdp.absorbing).sum() <= EXACT_STATES
    return Agreement.EXACT if small else Agreement.CLOSE


def induced_chain(mdp: Mdp, table: Rationals) -> Mdp:
    """The model under a probability for each choice. A successor may be listed more than once."""
    taken = np.flatnonzero(table.test(bool))
    transitions, starts = members(mdp.transition_start, taken)
    weights = table.take(taken).take(owners(starts))
    return replace(
        mdp,
        choice_start=np.arange(mdp.n_states + 1),
        transition_start=starts[np.searchsorted(taken, mdp.choice_start)],
        successors=mdp.successors[transitions],
        probabilities=weights * mdp.probabilities.take(transitions),
        rewards=Rationals.over(*(table * mdp.rewards).sums(mdp.choice_start)),
        choice_actions=np.zeros(mdp.n_states, np.int32),
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class ValueCheck:
    """That a policy has these values on some states, if a run ends on leaving them."""

    what: str
    solution: Solution
    agreement: Agreement
    """The kind to seek."""
    table: Rationals | None = None
    """An agent's probability for each choice, in place of the solution's choices."""
    paying: Ints | None = None
    """The states that pay their `payoffs` when a run ends there; by default, all."""
    payoffs: Values | None = None
    """For each state of the model, a value that another check confirms; by default, 1."""
    otherwise: Fraction = Fraction(0)
    """What the other states pay."""
    optimal: bool = False
    """Whether the values are also the best over all choices."""
    discounted: bool = True
    """If not, there are no rewards, and the values are probabilities."""
    order: Values | None = None
    """For each state, a number that grows along runs. It affects only Storm's speed."""

    def run(self, mdp: Mdp) -> Agreement:
        live, choices = self.solution.states, self.solution.choices
        if self.table is not None:
            mdp, choices = induced_chain(mdp, self.table), live
        claimed = self._everywhere(mdp)
        exactly = partial(self._exact_mismatch, mdp, claimed, choices)
        if self.agreement is Agreement.EXACT:
            mismatch = exactly()
        elif mismatch := first_mismatch(
            mdp,
            claimed,
            live,
            choices,
            discounted=self.discounted,
            optimal=self.optimal,
            order=self.order,
        ):
            # The fault may be in Storm's floats, which lose a loop that is hardly ever left.
            doubtful = not self.discounted and mdp.probabilities.used()[0] < _TOO_RARE_FOR_FLOATS
            if len(live) <= RETRY_STATES:
                with suppress(OverBudgetError):
                    mismatch, doubtful = isolated(exactly, budget=RETRY_SECONDS), False
            if doubtful:
                raise UnsettledError
        if mismatch:
            state, storms = mismatch
            raise MismatchError(
                f"{self.what} in state {mdp.describe(state)}: it finds {storms}, and verixrl "
                f"{claimed[state].text(20)}."
            )
        return self.agreement

    def _everywhere(self, mdp: Mdp) -> Values:
        """The solution's values, and the payoffs of the other states."""
        live, count = self.solution.states, mdp.n_states
        paid = Values.constant(1, 1) if self.payoffs is None else self.payoffs
        paying = np.arange(count) if self.paying is None else self.paying
        places = np.full(count, len(live) + len(paid))
        places[paying] = len(live) + paying % len(paid)
        places[live] = np.arange(len(live))
        return self.solution.values.then(paid.then(Values.constant(self.otherwise, 1))).take(places)

    def _exact_mismatch(self, mdp: Mdp, claimed: Values, choices: Ints) -> tuple[int, str] | None:
        live = self.solution.states
        offered = members(mdp.choice_start, live)[0] if self.optimal else choices
        transitions, starts = members(mdp.transition_start, offered)
        exits = np.setdiff1d(mdp.successors[transitions], live).tolist()
        values = {state: claimed[state].midpoint for state in exits}
        policy = dict(zip(live.tolist(), choices[:, None].tolist(), strict=True))
        found = storm_values(mdp, policy, values, discounted=self.discounted, maximize=True)
        values |= zip(policy, found, strict=True)

        def slack(state: int) -> Fraction:
            if claimed.is_exact:
                return Fraction(0)
            ours = claimed[state]
            return ours.upper - ours.lower + Fraction(TOLERANCE) * abs(values[state])

        for state in policy:
            if abs(values[state] - claimed[state].midpoint) > slack(state):
                return state, Enclosure.of(values[state]).text(20)
        if not self.optimal:
            return None
        # One step ahead, in integers over one denominator: fractions would reduce at each sum.
        known = Rationals(tuple(values.values()), np.arange(len(values)))
        scaled = np.zeros(mdp.n_states, object)
        scaled[list(values)] = known.numerators()
        weights = mdp.probabilities.take(transitions).times(mdp.gamma)
        rewards = mdp.rewards.take(offered)
        ahead = np.add.reduceat(
            weights.numerators() * scaled[mdp.successors[transitions]], starts[:-1]
        )
        scale, states = weights.denominator * known.denominator, mdp.choice_states[offered]
        worth = ahead * rewards.denominator + rewards.numerators() * scale
        own = scaled[states] * weights.denominator
        for place in np.flatnonzero(worth > own * rewards.denominator):
            state, better = int(states[place]), Fraction(worth[place], scale * rewards.denominator)
            if better > values[state] + slack(state):
                return state, f"at least {Enclosure.of(better).text(20)}"
        return None
