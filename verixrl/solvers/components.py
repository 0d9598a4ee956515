"""End components: sets of live states that a policy can roam for ever, for free."""

from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from verixrl.core.arrays import Ints, Mask, members, offsets, owners
from verixrl.core.rationals import Rationals
from verixrl.solvers import graph
from verixrl.solvers.problem import Problem, Solution
from verixrl.solvers.values import Values


@dataclass(frozen=True, eq=False)
class Quotient:
    """A problem with each maximal end component merged into one state.

    With discount 1 that keeps the maximal values, and leaves no policy that loops for free.
    """

    whole: Problem
    problem: Problem
    merged: Ints
    """The new number of each of the whole problem's live states."""
    inside: Mask
    """Which of the whole problem's choices are free and stay within their component."""

    @classmethod
    def of(cls, whole: Problem) -> "Quotient":
        return cls.merging(whole, *_components(whole))

    @classmethod
    def merging(cls, whole: Problem, inside: Mask, components: Ints) -> "Quotient":
        """Merge any sets of states, and drop the choices `inside` them."""
        _, leaders, merged = np.unique(components, return_index=True, return_inverse=True)
        merged_of_choices, kept = merged[owners(whole.choice_start)], ~inside
        # A merged state with no way out keeps one choice, which then loops and is worth 0.
        ways_out = np.bincount(merged_of_choices[kept], minlength=len(leaders))
        kept[whole.choice_start[leaders[ways_out == 0]]] = True
        choices = np.flatnonzero(kept)
        choices = choices[np.argsort(merged_of_choices[choices], kind="stable")]
        transitions, transition_start = members(whole.transition_start, choices)
        renumbered = np.concatenate([merged, len(leaders) + np.arange(len(whole.exits))])
        problem = replace(
            whole,
            states=whole.states[leaders],
            choices=whole.choices[choices],
            choice_start=offsets(np.maximum(ways_out, 1)),
            transition_start=transition_start,
            targets=renumbered[whole.targets[transitions]].astype(np.int32),
            probabilities=whole.probabilities.take(transitions),
            rewards=whole.rewards.take(choices),
        )
        return cls(whole, problem, merged, inside)

    def with_stops(self, payoffs: Values | None = None) -> Problem:
        """Give each end component a first choice that ends the run with its payoff, by default 0.

        A choice inside the component stands for it.
        """
        problem, whole = self.problem, self.whole
        roaming, inside = np.full(len(problem), -1), np.flatnonzero(self.inside)
        roaming[self.merged[owners(whole.choice_start)[inside]]] = whole.choices[inside]
        stopping = roaming >= 0
        places, sizes = problem.choice_start[:-1][stopping], np.diff(problem.transition_start)
        entries = problem.transition_start[places]
        stops = len(problem) + len(problem.exits) + np.cumsum(stopping, dtype=np.int32) - 1
        looping = self.inside[np.searchsorted(whole.choices, problem.choices)].repeat(sizes)
        targets = problem.targets.copy()
        targets[looping] = stops[targets[looping]]

        def inserted(values: Rationals, at: Ints, value: int) -> Rationals:
            table = (*values.table, Fraction(value))
            return Rationals(table, np.insert(values.index, at, len(values.table)))

        return replace(
            problem,
            exits=np.append(problem.exits, np.full(len(places), -1)),
            payoffs=problem.payoffs.then(payoffs or Values.zeros_for(places)),
            choices=np.insert(problem.choices, places, roaming[stopping]),
            choice_start=offsets(np.diff(problem.choice_start) + stopping),
            transition_start=offsets(np.insert(sizes, places, 1)),
            targets=np.insert(targets, entries, stops[stopping]),
            probabilities=inserted(problem.probabilities, entries, 1),
            rewards=inserted(problem.rewards, places, 0),
        )

    def lifted(self, solution: Solution) -> Solution:
        """The whole problem's solution: each component walks to where its choice is made."""
        whole, chosen = self.whole, np.searchsorted(self.whole.choices, solution.choices)
        is_chosen = np.zeros(len(whole.choices), bool)
        is_chosen[chosen] = True
        nowhere = np.zeros(len(whole.exits), bool)
        steps = graph.steps_to_exits(whole, nowhere, is_chosen, banned=~self.inside)
        picks = graph.approaching(whole, steps, nowhere, self.inside)
        picks[owners(whole.choice_start)[chosen]] = chosen
        return Solution(whole.states, solution.values.take(self.merged), whole.choices[picks])


def can_loop(problem: Problem) -> bool:
    """Whether some policy never leaves. It is much quicker than finding the components."""
    anywhere = np.ones(len(problem.exits), bool)
    return not graph.steps_to_exits(problem, anywhere, surely=True).all()


def _components(problem: Problem) -> tuple[Mask, Ints]:
    """Drop the choices that leave their strongly connected component, until none does."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    transition_choices, targets = owners(problem.transition_start), problem.targets
    sources = owners(problem.choice_start)[transition_choices]
    inside = problem.rewards.test(lambda reward: reward == 0)
    exits = np.ones(len(problem.exits), bool)
    while True:
        edges = inside[transition_choices]
        matrix = coo_array(
            (np.ones(edges.sum(), bool), (sources[edges], targets[edges])),
            shape=(len(problem) + len(problem.exits),) * 2,
        )
        components = connected_components(matrix, connection="strong")[1]
        stays = components[sources] == components[targets]
        staying = inside & np.logical_and.reduceat(stays, problem.transition_start[:-1])
        if np.array_equal(staying, inside):
            return inside, components[: len(problem)]
        # Without this, each round would peel one layer from a region that cannot be stayed in.
        forced_out = graph.steps_to_exits(problem, exits, ~staying, surely=True) > 0
        leads_out = np.append(forced_out, exits)[targets]
        inside = staying & ~np.logical_or.reduceat(leads_out, problem.transition_start[:-1])
