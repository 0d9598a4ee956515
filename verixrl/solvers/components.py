"""End components: sets of live states that a policy can roam for ever, for free."""

from dataclasses import dataclass, replace

import numpy as np

from verixrl.core.arrays import Ints, Mask, members, offsets, owners
from verixrl.solvers import graph
from verixrl.solvers.problem import Problem, Solution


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
        inside, components = _components(whole)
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
        inside = staying
