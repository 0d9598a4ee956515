"""A corridor's local problem (Definition 12), and what its policy does in the real model."""

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from verixrl.core.arrays import Floats, Ints, locate, members, owners
from verixrl.core.enclosure import Enclosure, Verdict
from verixrl.core.rationals import Rationals
from verixrl.corridors.cells import Corridor
from verixrl.corridors.reference import Reference
from verixrl.solvers import Problem, Solution, Values, reach_probability, solve
from verixrl.solvers.graph import steps_to_exits
from verixrl.solvers.occupancy import occupancy
from verixrl.solvers.problem import Payoffs
from verixrl.solvers.reachability import chain_probability


@dataclass(frozen=True, eq=False)
class LocalProblem:
    """Each quantity is computed when first asked for, and covers the whole interior."""

    reference: Reference
    corridor: Corridor
    exact: bool = False
    substitute: "Substitute | None" = None
    """A policy to evaluate, in place of the optimal one."""
    solved: "Solved | None" = None
    """What another process has already computed."""

    def sharpened(self) -> "LocalProblem":
        """The same, in exact arithmetic if the reference is exact."""
        return self if self.exact == self.reference.is_exact else self._sharper

    @cached_property
    def _sharper(self) -> "LocalProblem":
        return replace(self, exact=self.reference.is_exact)

    def payoffs(self, exits: Ints) -> Values:
        """V* on the terminal set, and the floor elsewhere."""
        ending = locate(self.corridor.terminal, exits) >= 0
        return self.reference.values.take(exits).where(ending, self.reference.floor)

    @cached_property
    def problem(self) -> Problem:
        return Problem.on(self.reference.model, self.corridor.interior, self.payoffs)

    @cached_property
    def optimal(self) -> Solution:
        """V_L* and a policy that attains it."""
        return solve(self.problem, self.exact)

    @cached_property
    def solution(self) -> Solution:
        """The local policy, optimal or substituted, and its true values in the local problem."""
        if self.solved:
            return self.solved.solution
        if self.substitute is None:
            return self.optimal
        mdp, interior = self.reference.model, self.corridor.interior
        return solve(
            Problem.on(mdp, interior, self.payoffs, choices=self.substitute.choices), self.exact
        )

    @cached_property
    def alternative(self) -> Solution:
        """The alternative policy's value in the augmented states (s, 0) (Definition 13).

        In every state (s, 1) it follows the reference, and so has the reference's value.
        """
        if self.solved:
            return self.solved.alternative
        return solve(self.followed(self.reference.values.take), self.exact)

    @cached_property
    def success(self) -> Solution:
        """The probability that the local policy reaches the terminal set without leaving."""
        return self.solved.success if self.solved else self.success_within(self.solution.choices)

    @cached_property
    def arrival(self) -> Solution | None:
        """The chance that the alternative policy ever reaches a goal; None if there is no goal."""
        if self.solved:
            return self.solved.arrival
        if (afterwards := self.reference.arrival) is None:
            return None
        return chain_probability(
            self.reference.model,
            self.corridor.interior,
            self.solution.choices,
            afterwards.values.take,
            exact=self.exact,
        )

    def success_within(self, choices: Ints | None, *, maximize: bool = True) -> Solution:
        mdp, corridor = self.reference.model, self.corridor
        return reach_probability(
            mdp,
            corridor.interior,
            mdp.mask(corridor.terminal),
            choices=choices,
            maximize=maximize,
            exact=self.exact,
            needed=mdp.is_initial,
        )

    def at_start(self, solution: Solution) -> Enclosure:
        return solution.mean(self.reference.model.initial)

    @cached_property
    def kept(self) -> Enclosure:
        """The share of the reference's value that the option keeps: V_L* / V*.

        With negative rewards the floor makes V_L* too pessimistic, so the true value counts, and
        both are measured from the baseline.
        """
        reference = self.reference
        value = self.at_start(self.alternative if reference.floor else self.solution)
        gained, possible = value - reference.baseline, reference.gain
        return gained / (possible if value.is_exact else possible.coarsened())

    def keeps(self, epsilon: Fraction) -> Verdict:
        """Whether it is epsilon-optimal (Definition 11); exactly, if enclosures cannot say."""
        verdict = Enclosure.of(epsilon).at_most(self.kept)
        if verdict is Verdict.WITHIN_ENCLOSURE and (sharper := self.sharpened()) is not self:
            return sharper.keeps(epsilon)
        return verdict

    @cached_property
    def tau(self) -> int:
        """The fewest steps inside the corridor to its terminal set; 0 if there is no way."""
        ending = locate(self.corridor.terminal, self.problem.exits) >= 0
        steps = steps_to_exits(self.problem, ending)[self.initial > 0]
        return int(steps[steps > 0].min()) if steps.any() else 0

    @cached_property
    def initial(self) -> Floats:
        """The chance of starting in each interior state."""
        initial, chances = self.reference.model.initial, np.zeros(len(self.corridor.interior))
        chances[locate(self.corridor.interior, np.array(list(initial)))] = list(
            map(float, initial.values())
        )
        return chances

    def expected_total(self, amounts: Rationals, exact: bool) -> Enclosure:
        """The sum of an amount for each interior state, over the steps that can still succeed."""
        hopeful, mdp = self.success.values.upper > 0, self.reference.model
        problem = Problem.on(
            mdp,
            self.corridor.interior[hopeful],
            Values.zeros_for,
            choices=self.solution.choices[hopeful],
            rewards=amounts.take(hopeful),
            discount=1,
        )
        starts = {state: chance for state, chance in mdp.initial.items() if state in problem.states}
        return solve(problem, exact).mean(starts)

    @cached_property
    def steps(self) -> Enclosure:
        """The expected number of steps while success is possible."""
        return self.expected_total(Rationals.constant(1, len(self.corridor.interior)), exact=False)

    @cached_property
    def falls(self) -> Enclosure | None:
        """Expected jumps to the start that are longer than any other step."""
        mdp, start = self.reference.model, self.reference.start
        if mdp.grid is not None or not mdp.coordinates:
            return None
        sources = owners(mdp.transition_start[mdp.choice_start])
        lengths = np.abs(mdp.positions[mdp.successors] - mdp.positions[sources]).sum(axis=1)
        returning = mdp.successors == start
        jumps = np.flatnonzero(returning & (lengths > lengths[~returning].max(initial=1)))
        if not len(jumps):
            return None
        transitions, starts = members(mdp.transition_start, self.solution.choices)
        chances = mdp.probabilities.take(transitions).only(locate(jumps, transitions) >= 0)
        return self.expected_total(Rationals.over(*chances.sums(starts)), self.exact)

    def followed(self, payoffs: Payoffs, discount: int | None = None) -> Problem:
        """The interior under the local policy."""
        return Problem.on(
            self.reference.model,
            self.corridor.interior,
            payoffs,
            choices=self.solution.choices,
            discount=discount,
        )

    @cached_property
    def flow(self) -> "Flow":
        problem = self.followed(self.payoffs, discount=1)
        visits, leaving = occupancy(problem, self.initial)
        return Flow(visits, problem.exits, leaving)

    @cached_property
    def failures(self) -> tuple[Ints, Floats]:
        """Where runs leave the corridor or are absorbed in it, and estimates of how many do."""
        interior, flow = self.corridor.interior, self.flow
        stuck = self.reference.model.absorbing[interior]
        outside = locate(self.corridor.terminal, flow.exits) < 0
        return (
            np.concatenate([flow.exits[outside], interior[stuck]]),
            np.concatenate([flow.leaving[outside], flow.visits[stuck]]),
        )

    @cached_property
    def path(self) -> Ints:
        """A run with no setback: at each step, the likeliest successor that gains value."""
        problem, solution = self.problem, self.solution
        everywhere = solution.values.then(problem.payoffs)
        worth = (everywhere.estimates() if problem.signed else everywhere.logarithms()).tolist()
        rows = np.searchsorted(problem.choices, solution.choices).tolist()
        starts, targets = problem.transition_start.tolist(), problem.targets.tolist()
        chances = problem.probabilities.ranks().tolist()
        here = solution.at(self.reference.start)
        visited = {here: None}
        while here < len(problem):
            steps = [
                (worth[target] > worth[here], chances[entry], worth[target], target)
                for entry in range(starts[rows[here]], starts[rows[here] + 1])
                if (target := targets[entry]) not in visited
            ]
            if not steps:
                break
            here = max(steps)[-1]
            visited[here] = None
        return np.concatenate([problem.states, problem.exits])[list(visited)]


@dataclass(frozen=True, eq=False)
class Substitute:
    choices: Ints
    estimate: float | None = None
    """If it was learned, the learner's own estimate of the start's local value."""


@dataclass(frozen=True, eq=False)
class Solved:
    solution: Solution
    alternative: Solution
    success: Solution
    arrival: Solution | None


@dataclass(frozen=True, eq=False)
class Flow:
    """Estimates of where the local policy goes from the start."""

    visits: Floats
    """Expected visits to each interior state."""
    exits: Ints
    leaving: Floats
    """The chance that the run leaves the interior by each exit."""
