"""What the bundled driving tasks share: rules over all states at once become a model."""

from collections.abc import Callable, Iterable, Mapping
from fractions import Fraction

import numpy as np

from verixrl.core.arrays import Ints, Mask
from verixrl.core.assembly import assemble, variables_of
from verixrl.core.mdp import Mdp
from verixrl.core.rationals import Rationals

Outcomes = Callable[[str], Iterable[tuple[Fraction, tuple[Ints, ...]]]]
"""For an action: each outcome's probability, and the variables after it from every state."""


def task(
    name: str,
    variables: Mapping[str, Ints],
    actions: tuple[str, ...],
    outcomes: Outcomes,
    *,
    labels: Mapping[str, Mask],
    starts: Mask,
    costs: Mapping[str, Fraction],
) -> Mdp:
    """Arriving at the goal pays 1 and ends the run. A step onto a label in `costs` costs that."""
    valuations = np.column_stack(list(variables.values()))
    states, low = np.arange(len(valuations)), valuations.min(axis=0)
    numbers = np.full(np.ptp(valuations, axis=0) + 1, -1)
    numbers[tuple((valuations - low).T)] = states
    goal = labels["goal"]
    arrival = Rationals.of([1, *(-cost for cost in costs.values())])
    marks = np.column_stack([labels[label] for label in ("goal", *costs)])
    paid = marks @ arrival.numerators().astype(int)
    taken, chances, targets = zip(
        *(
            (place, chance, np.where(goal, states, numbers[tuple(after - low[:, None])]))
            for place, action in enumerate(actions)
            for chance, after in outcomes(action)
        ),
        strict=True,
    )
    sources, successors = np.tile(states, len(taken)), np.concatenate(targets)
    first = np.flatnonzero(starts).tolist()
    return Mdp(
        **assemble(
            sources,
            np.repeat(taken, len(states)),
            successors,
            Rationals.of(chances).take(np.repeat(np.arange(len(taken)), len(states))),
            Rationals.over(np.where(goal[sources], 0, paid[successors]), arrival.denominator),
            name=name,
            actions=actions,
            variables=variables_of(list(variables), valuations),
            valuations=valuations,
            labels=labels,
            initial=dict.fromkeys(first, Fraction(1, len(first))),
            coordinates=("row", "col"),
        )
    )
