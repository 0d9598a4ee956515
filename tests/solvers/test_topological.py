"""Solving by component, on walks whose values have closed forms."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from tests.generate import mdp_of
from verixrl.solvers.structure import problem_on
from verixrl.solvers.topological import by_components, order_of


def walks(count, length):
    """One fair walk after another. A step costs 1, and a dawdling step stays put half the time."""
    half, model = Fraction(1, 2), {}
    for state in range(count * length):
        back = state if state % length == 0 else state - 1
        dawdling = {back: half / 2, state + 1: half / 2}
        dawdling[state] = dawdling.get(state, 0) + half
        model[state] = {"a": (1, {back: half, state + 1: half}), "b": (1, dawdling)}
    return mdp_of(model | {len(model): {"a": (0, {len(model): Fraction(1)})}})


@pytest.mark.parametrize(("count", "length"), [(1, 1), (300, 3), (4, 40)])
@pytest.mark.parametrize("maximize", [True, False])
def test_the_time_to_cross_is_enclosed_narrowly(count, length, maximize):
    mdp = walks(count, length)
    problem = replace(problem_on(mdp, ~mdp.absorbing, None, mdp.rewards), maximize=maximize)
    order = order_of(problem)
    assert np.array_equal(order.component_start, np.arange(count + 1) * length)
    found = by_components(problem, order)
    for state in range(count * length):
        done, place = divmod(state, length)
        steps = (count - done) * length * (length + 1) - place * (place + 1)
        assert steps * (1 + maximize) in found.values[state]
    assert found.values.relative_widths().max() < 1e-9
    assert set(map(mdp.action, found.choices)) == {"b" if maximize else "a"}


def test_it_gives_up_on_a_walk_too_long_for_iteration():
    mdp = walks(1, 900)
    problem = problem_on(mdp, ~mdp.absorbing, None, mdp.rewards)
    assert by_components(problem, order_of(problem)) is None
