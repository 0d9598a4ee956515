"""Small models as plain lists, for writing them by hand or at random."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from string import ascii_lowercase

import numpy as np

from verixrl.core.arrays import offsets, ranges
from verixrl.core.mdp import Mdp
from verixrl.core.rationals import Rationals
from verixrl.core.states import Variable

Choice = tuple[Fraction, Mapping[int, Fraction]]
"""A reward, and the probability of each successor."""
Table = Sequence[Sequence[Choice]]
"""The choices of each state."""


def mdp_of(table: Table, gamma: Fraction) -> Mdp:
    """The states are s=0 (the start), s=1 and so on; each one's actions are a, b and so on."""
    choices = [choice for row in table for choice in row]
    counts = np.array([len(row) for row in table])
    choice_actions, choice_start = ranges(np.zeros_like(counts), counts)
    return Mdp(
        name="model",
        choice_start=choice_start,
        transition_start=offsets(np.array([len(outcomes) for _, outcomes in choices])),
        successors=np.array([state for _, outcomes in choices for state in outcomes]),
        probabilities=Rationals.of(p for _, outcomes in choices for p in outcomes.values()),
        rewards=Rationals.of(reward for reward, _ in choices),
        actions=tuple(
            f"{ascii_lowercase[place % 26]}{place // 26 or ''}" for place in range(counts.max())
        ),
        choice_actions=choice_actions,
        variables=(Variable("s", 0, len(table) - 1),),
        valuations=np.arange(len(table))[:, None],
        initial={0: Fraction(1)},
        gamma=gamma,
    )


def choice_of(mdp: Mdp, choice: int) -> Choice:
    steps = range(mdp.transition_start[choice], mdp.transition_start[choice + 1])
    return mdp.rewards[choice], {int(mdp.successors[t]): mdp.probabilities[t] for t in steps}
