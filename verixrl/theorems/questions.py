"""A question about a small model, which both verixrl's solvers and Storm can answer."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction

import numpy as np

from verixrl.core.arrays import Ints
from verixrl.core.mdp import Mdp
from verixrl.core.rationals import Rationals
from verixrl.solvers import Problem, Solution, Values, reach_probability, solve
from verixrl.storm.exact import storm_values


@dataclass(frozen=True, eq=False)
class Question:
    """The values of the live states, when any other state ends the run with its payoff, or 0.

    Without `discounted` there are no rewards, and the answer is the probability of a payoff of 1.
    """

    model: Mdp
    live: tuple[int, ...]
    payoffs: Mapping[int, Fraction] = field(default_factory=dict)
    policy: Ints | None = None
    """One choice for each live state; None for the best."""
    discounted: bool = True
    maximize: bool = True

    def solved(self, exact: bool) -> Solution:
        mdp, live = self.model, np.array(self.live)

        def payoffs(states: Ints) -> Values:
            return Values.of(Rationals.of(self.payoffs.get(state, 0) for state in states.tolist()))

        if self.discounted:
            problem = Problem.on(mdp, live, payoffs, choices=self.policy, maximize=self.maximize)
            return solve(problem, exact)
        wanted = np.array([self.payoffs.get(state) == 1 for state in range(mdp.n_states)])
        return reach_probability(
            mdp, live, wanted, choices=self.policy, maximize=self.maximize, exact=exact
        )

    def storms_answer(self) -> list[Fraction]:
        """Call it inside `storm.isolation`."""
        starts = self.model.choice_start
        choices = {
            state: list(range(starts[state], starts[state + 1]))
            if self.policy is None
            else [self.policy[place]]
            for place, state in enumerate(self.live)
        }
        return storm_values(
            self.model, choices, self.payoffs, discounted=self.discounted, maximize=self.maximize
        )
