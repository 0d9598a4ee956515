"""Storm's exact engine on a small model's arrays."""

from collections import defaultdict
from collections.abc import Mapping
from fractions import Fraction
from functools import cache
from typing import Any

import stormpy

from verixrl.core.mdp import Mdp
from verixrl.storm.text import to_fraction

Rational = stormpy.Rational

EXACT_STATES = 400
"""Non-absorbing states. It takes under a second on so many, but six on 1,000."""
RETRY_STATES, RETRY_SECONDS = 2048, 20
"""Within these limits, what floats do not confirm is put to the exact engine."""


def storm_values(
    mdp: Mdp,
    choices: Mapping[int, list[int]],
    payoffs: Mapping[int, Fraction],
    *,
    discounted: bool,
    maximize: bool,
) -> list[Fraction]:
    """The value of each state in `choices`; any other pays its payoff, or 0, and ends the run.

    Without `discounted` there are no rewards, and the payoffs are probabilities.
    """
    numbers = {state: number for number, state in enumerate(choices)}
    won, end = len(numbers), len(numbers) + 1
    gamma = mdp.gamma if discounted else Fraction(1)
    # Storm mishandles negative rewards, so every value is raised by the same amount.
    lift = -min([Fraction(0), mdp.rewards.used()[0] / (1 - mdp.gamma), *payoffs.values()])
    lift *= discounted
    builder = stormpy.datastructures.SparseMatrixBuilder[Rational](has_custom_row_grouping=True)
    gains: list[Fraction] = []
    for allowed in choices.values():
        builder.new_row_group(len(gains))
        for choice in allowed:
            row = defaultdict(Fraction, {end: 1 - gamma})
            gain = mdp.rewards[choice] + lift * (1 - gamma)
            for step in range(mdp.transition_start[choice], mdp.transition_start[choice + 1]):
                successor, chance = int(mdp.successors[step]), gamma * mdp.probabilities[step]
                payoff = payoffs.get(successor, 0)
                if successor in numbers:
                    row[numbers[successor]] += chance
                elif discounted:
                    row[end] += chance
                    gain += chance * (payoff + lift)
                else:
                    row[won] += chance * payoff
                    row[end] += chance * (1 - payoff)
            for column in sorted(filter(row.get, row)):
                builder.add_next_value(len(gains), column, Rational(row[column]))
            gains.append(gain)
    for state in (won, end):
        builder.new_row_group(len(gains))
        builder.add_next_value(len(gains), state, Rational(1))
        gains.append(Fraction(0))
    labels = stormpy.models.StateLabeling(end + 1)
    for label, state in (("init", 0), ("won", won), ("end", end)):
        labels.add_label(label)
        labels.add_label_to_state(label, state)
    rewards = stormpy.models.SparseRewardModel[Rational](None, list(map(Rational, gains)))
    parts = stormpy.models.SparseModelComponents[Rational](
        builder.build(), labels, {"gain": rewards} if discounted else {}
    )
    found = stormpy.model_checking(
        stormpy.models.SparseMdp[Rational](parts), _query(discounted, maximize)
    )
    return [to_fraction(value) - lift for value in found.get_value_vector()[:won]]


@cache
def _query(discounted: bool, maximize: bool) -> Any:
    extreme = "max" if maximize else "min"
    return stormpy.parse_property(
        f'R{extreme}=? [F "won" | "end"]' if discounted else f'P{extreme}=? [F "won"]'
    )
