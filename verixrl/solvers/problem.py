"""The one problem type: values on a set of live states, given payoffs outside it.

The values are the solution of V(s) = best over the choices c of s of
reward(c) + discount * sum of probability * V(successor), where V is given on the exits.
With discount 1, rewards and payoffs must not be negative, the values must be finite, and the
least solution is meant: a run that stays among the live states for ever collects no payoff.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from verixrl.core.arrays import Ints, first_true, kernel, owners
from verixrl.core.enclosure import Enclosure
from verixrl.core.errors import BugError
from verixrl.core.mdp import Mdp
from verixrl.core.rationals import Rationals
from verixrl.solvers.values import Values

Payoffs = Callable[[Ints], Values]
"""Gives the payoffs of the states that it is asked about."""


@dataclass(frozen=True, eq=False)
class Problem:
    """Laid out like a model. Targets number the live states first, then the exits."""

    states: Ints
    exits: Ints
    choices: Ints
    """The model's number for each choice."""
    choice_start: Ints
    transition_start: Ints
    targets: Ints
    probabilities: Rationals
    rewards: Rationals
    discount: Fraction
    payoffs: Values
    maximize: bool = True

    @classmethod
    def on(
        cls,
        mdp: Mdp,
        live: Ints,
        payoffs: Payoffs,
        *,
        choices: Ints | None = None,
        rewards: Rationals | None = None,
        discount: Fraction | int | None = None,
        maximize: bool = True,
    ) -> "Problem":
        """Cut a problem out of a model, in time proportional to the problem's own size.

        `live` is sorted. `choices`, also sorted, allows only some choices, at least one for each
        live state; one for each is a policy. `rewards` has one entry for each allowed choice.
        """
        live = np.require(live, np.int64, ["C", "W"])
        allowed = np.zeros(0, np.int64) if choices is None else np.asarray(choices, np.int64).view()
        allowed.flags.writeable = False  # Numba compiles anew for each kind of array.
        count = (
            (mdp.choice_start[live + 1] - mdp.choice_start[live]).sum()
            if choices is None
            else len(choices)
        )
        choices, choice_start, transition_start = (
            np.zeros(size, np.int64) for size in (count, len(live) + 1, count + 1)
        )
        _lay_out(
            mdp.choice_start,
            mdp.transition_start,
            live,
            allowed,
            choices,
            choice_start,
            transition_start,
        )
        targets, index = np.empty((2, transition_start[-1]), np.int32)
        exits = _cut(
            mdp.transition_start,
            mdp.successors,
            mdp.probabilities.index,
            live,
            choices,
            np.zeros(mdp.n_states, np.int32),  # The system only maps the pages that get touched.
            targets,
            index,
        )
        return cls(
            live,
            exits,
            choices,
            choice_start,
            transition_start,
            targets,
            Rationals(mdp.probabilities.table, index),
            mdp.rewards.take(choices) if rewards is None else rewards,
            mdp.gamma if discount is None else Fraction(discount),
            payoffs(exits),
            maximize,
        )

    def __len__(self) -> int:
        return len(self.states)

    @property
    def is_chain(self) -> bool:
        """Whether each state has one choice."""
        return len(self.choices) == len(self.states)

    def places(self, choices: Ints) -> Ints:
        """The position among this problem's choices of the model's choice for each state."""
        return first_true(self.choices == choices[owners(self.choice_start)], self.choice_start)

    @cached_property
    def signed(self) -> bool:
        """Whether a reward or a payoff may be negative."""
        return self.rewards.used()[0] < 0 or bool((self.payoffs.lower < 0).any())


@dataclass(frozen=True, eq=False)
class Solution:
    """The value of each live state, and a policy whose own values lie in the same enclosures."""

    states: Ints
    values: Values
    choices: Ints
    """The model's number for the choice to take in each state."""

    def at(self, state: int) -> int:
        """A live state's position."""
        place = int(np.searchsorted(self.states, state))
        if place == len(self.states) or self.states[place] != state:
            raise BugError(f"state {state} was not solved for.")
        return place

    def mean(self, distribution: Mapping[int, Fraction]) -> Enclosure:
        """The expected value under a distribution over live states."""
        return self.values.mean({self.at(state): chance for state, chance in distribution.items()})


@kernel
def _lay_out(
    model_choices: Ints,
    model_transitions: Ints,
    live: Ints,
    allowed: Ints,
    choices: Ints,
    choice_start: Ints,
    transition_start: Ints,
) -> None:
    """Fill in the last three. If none is `allowed`, all are."""
    row = 0
    for number, state in enumerate(live):
        for choice in range(model_choices[state], model_choices[state + 1]):
            if row < len(choices) and (not len(allowed) or allowed[row] == choice):
                size = model_transitions[choice + 1] - model_transitions[choice]
                choices[row], transition_start[row + 1] = choice, transition_start[row] + size
                row += 1
        choice_start[number + 1] = row


@kernel
def _cut(
    transition_start: Ints,
    successors: Ints,
    index: Ints,
    live: Ints,
    choices: Ints,
    place: Ints,
    targets: Ints,
    indices: Ints,
) -> Ints:
    """Fill in the targets and probability indices, and return the exits."""
    for number, state in enumerate(live):
        place[state] = number + 1
    exits = np.empty(min(len(targets), len(place)), np.int64)
    n_exits = written = 0
    for choice in choices:
        for transition in range(transition_start[choice], transition_start[choice + 1]):
            successor = successors[transition]
            if place[successor] == 0:
                exits[n_exits] = successor
                n_exits += 1
                place[successor] = len(live) + n_exits
            targets[written] = place[successor] - 1
            indices[written] = index[transition]
            written += 1
    return exits[:n_exits]
