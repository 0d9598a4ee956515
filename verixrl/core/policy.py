"""A memoryless policy, and the Markov chain that it induces."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from verixrl.core.agent import Decisions, TableAgent
from verixrl.core.arrays import (
    Floats,
    Ints,
    Mask,
    group_starts,
    members,
    offsets,
    owners,
)
from verixrl.core.errors import InputError
from verixrl.core.mdp import Mdp
from verixrl.core.rationals import Rationals, weighted_sums, written
from verixrl.core.states import State

if TYPE_CHECKING:
    from networkx import MultiDiGraph

_LONGEST_DENOMINATOR = 2**512


@dataclass(frozen=True, eq=False, repr=False)
class Policy(TableAgent):
    """The exact probability with which an agent takes each choice of a model: a table."""

    model: Mdp
    probabilities: Rationals
    q_values: Floats | None = None
    """The agent's own estimate of each choice's value, if it has one."""
    covered: Mask | None = None
    """If the agent's source left states out, the others. The rest take their first action."""
    reading: str = "The agent is a verixrl policy."
    """How the agent's source was interpreted."""

    def __post_init__(self) -> None:
        mdp = self.model
        if len(self.probabilities) != mdp.n_choices or self.probabilities.test(_negative).any():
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

    @classmethod
    def weighted(cls, mdp: Mdp, weights: Rationals, q_values: Floats | None = None) -> "Policy":
        """Probabilities in proportion to the weights. With none, a state takes its first choice.

        The division is exact unless so many states have different sums that the fractions would
        grow without end. Each share then keeps 12 digits, and the largest makes up the rest.
        """
        index = weights.index.copy()
        used = np.logical_or.reduceat(weights.test(bool), mdp.choice_start[:-1])
        index[mdp.choice_start[:-1][~used]] = len(weights.table)
        weights = Rationals((*weights.table, Fraction(1)), index)
        sums, one = weights.sums(mdp.choice_start)
        totals, total_of = np.unique(sums, return_inverse=True)
        common = 1
        for total in totals.tolist():
            common = math.lcm(common, Fraction(total, one).numerator)
            if common > _LONGEST_DENOMINATOR:
                return cls(mdp, _rounded_shares(mdp, weights.floats()), q_values)
        inverses = Rationals(tuple(Fraction(one, total) for total in totals.tolist()), total_of)
        return cls(mdp, weights * inverses.take(mdp.choice_states), q_values)

    @property
    def support(self) -> Ints:
        """The choices that the agent can take."""
        return np.flatnonzero(self.probabilities.test(bool))

    @property
    def is_deterministic(self) -> bool:
        return len(self.support) == self.model.n_states

    def decide(self, states: Ints, memories: Sequence[Hashable]) -> Decisions:
        model, (choices, starts) = self.model, members(self.model.choice_start, states)
        chances = self.probabilities.take(choices)
        whole = chances.denominator == 1  # Integers are far quicker to read than fractions.
        rows = np.zeros((len(states), len(model.actions)), int if whole else object)
        table = np.array(chances.table, rows.dtype)
        rows[owners(starts), model.choice_actions[choices]] = table[chances.index]
        if self.covered is not None:
            rows[~self.covered[states]] = 0
        return rows, memories

    def chain(self) -> Mdp:
        """The same states, each with one choice: the agent's mixture."""
        return self._chain

    @cached_property
    def _chain(self) -> Mdp:
        mdp, taken = self.model, self.support
        weights = self.probabilities.take(taken)
        transitions, starts = members(mdp.transition_start, taken)
        taken_by = owners(starts)
        keys = mdp.choice_states[taken][taken_by] * np.int64(mdp.n_states)
        keys += mdp.successors[transitions]
        order = np.argsort(keys, kind="stable")
        merged = group_starts(keys[order])
        sources, successors = np.divmod(keys[order[merged[:-1]]], mdp.n_states)
        return replace(
            mdp,
            choice_start=np.arange(mdp.n_states + 1),
            transition_start=offsets(np.bincount(sources, minlength=mdp.n_states)),
            successors=successors,
            probabilities=weighted_sums(
                weights.take(taken_by[order]), mdp.probabilities.take(transitions[order]), merged
            ),
            rewards=weighted_sums(
                weights, mdp.rewards.take(taken), np.searchsorted(taken, mdp.choice_start)
            ),
            actions=("act",),
            choice_actions=np.zeros(mdp.n_states, np.int32),
            reward_structures=(),
            grid=None,
        )

    def to_networkx(self) -> "MultiDiGraph[State]":
        """The graph of the agent's chain, as `Mdp.to_networkx` gives it."""
        return self.chain().to_networkx()

    def __repr__(self) -> str:
        kind = "deterministic" if self.is_deterministic else "stochastic"
        return f"<Policy for {self.model.name!r}: {kind}>"


def deciding(mdp: Mdp) -> Mask:
    """The states where an agent has a choice: several actions, unless they all just stay alike."""
    starts, ranks = mdp.choice_start[:-1], mdp.rewards.ranks()
    alike = np.maximum.reduceat(ranks, starts) == np.minimum.reduceat(ranks, starts)
    return np.asarray((np.diff(mdp.choice_start) > 1) & ~(mdp.absorbing & alike))


def _negative(value: Fraction) -> bool:
    return value.numerator < 0


def _rounded_shares(mdp: Mdp, weights: Floats) -> Rationals:
    starts = mdp.choice_start[:-1]
    shares = weights / np.add.reduceat(weights, starts)[mdp.choice_states]
    # Significant digits, not decimals: a tiny chance of a mistake must not become none.
    magnitudes = np.log10(np.maximum(shares, 1e-290), out=np.zeros(len(shares)), where=shares > 0)
    places = 11 - np.floor(magnitudes).astype(int)
    digits = np.maximum(np.rint(shares * 10.0**places), shares > 0).astype(np.int64)
    powers = np.array([10**place for place in range(places.max() + 1)], object)
    numerators = digits.astype(object) * powers[places.max() - places]
    return Rationals.over(numerators, powers[-1]).summing_to_one(mdp.choice_states)
