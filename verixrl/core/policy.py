"""A memoryless policy, and the Markov chain that it induces."""

from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from verixrl.core.arrays import Floats, Ints, first_true, members, offsets, owners
from verixrl.core.errors import InputError
from verixrl.core.mdp import Mdp
from verixrl.core.rationals import Rationals, written


@dataclass(frozen=True, eq=False, repr=False)
class Policy:
    """The exact probability with which an agent takes each choice of a model."""

    mdp: Mdp
    probabilities: Rationals
    q_values: Floats | None = None
    """The agent's own estimate of each choice's value, if it has one."""

    def __post_init__(self) -> None:
        mdp = self.mdp
        if len(self.probabilities) != mdp.n_choices or self.probabilities.used()[0] < 0:
            raise InputError(
                f"a policy for {mdp.name} needs {mdp.n_choices} probabilities, none negative; "
                f"this one has {len(self.probabilities)}."
            )
        sums, one = self.probabilities.sums(mdp.choice_start)
        for state in np.flatnonzero(sums != one)[:1]:
            raise InputError(
                f"the policy's probabilities in state {mdp.describe(state)} sum to "
                f"{written(Fraction(int(sums[state]), one))}; they must sum to 1."
            )

    @classmethod
    def taking(cls, mdp: Mdp, choices: Ints, q_values: Floats | None = None) -> "Policy":
        """The deterministic policy that takes choice `choices[s]` in state s."""
        taken = np.zeros(mdp.n_choices, bool)
        taken[choices] = True
        return cls(mdp, Rationals.where(taken, 1), q_values)

    @property
    def support(self) -> Ints:
        """The choices that the agent can take."""
        return np.flatnonzero(self.probabilities.test(lambda value: value > 0))

    @property
    def is_deterministic(self) -> bool:
        return len(self.support) == self.mdp.n_states

    def chain(self) -> Mdp:
        """The same states, each with one choice: the agent's mixture."""
        mdp, taken = self.mdp, self.support
        weights = self.probabilities.take(taken)
        transitions, starts = members(mdp.transition_start, taken)
        taken_by = owners(starts)
        keys = mdp.choice_states[taken][taken_by] * np.int64(mdp.n_states)
        keys += mdp.successors[transitions]
        order = np.argsort(keys, kind="stable")
        merged = np.flatnonzero(np.diff(keys[order], prepend=-1, append=-1))
        sources, successors = np.divmod(keys[order[merged[:-1]]], mdp.n_states)
        return replace(
            mdp,
            choice_start=np.arange(mdp.n_states + 1),
            transition_start=offsets(np.bincount(sources, minlength=mdp.n_states)),
            successors=successors,
            probabilities=_weighted_sums(
                weights.take(taken_by[order]), mdp.probabilities.take(transitions[order]), merged
            ),
            rewards=_weighted_sums(
                weights, mdp.rewards.take(taken), np.searchsorted(taken, mdp.choice_start)
            ),
            actions=("act",),
            choice_actions=np.zeros(mdp.n_states, np.int32),
            grid=None,
        )

    def __repr__(self) -> str:
        kind = "deterministic" if self.is_deterministic else "stochastic"
        return f"<Policy for {self.mdp.name!r}: {kind}>"


def first_best(scores: Floats | Ints, starts: Ints) -> Ints:
    """The first member of each group with the group's highest score, as `argmax` chooses."""
    return first_true(scores == np.maximum.reduceat(scores, starts[:-1])[owners(starts)], starts)


def _weighted_sums(weights: Rationals, values: Rationals, starts: Ints) -> Rationals:
    """The sum of weight times value in each group, multiplying each distinct pair once."""
    width = len(values.table)
    pairs, index = np.unique(weights.index * np.int64(width) + values.index, return_inverse=True)
    table = tuple(weights.table[pair // width] * values.table[pair % width] for pair in pairs)
    return Rationals.over(*Rationals(table, index).sums(starts))
