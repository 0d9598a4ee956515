import random
from dataclasses import replace
from fractions import Fraction
from itertools import islice

import numpy as np
import pytest

import verixrl
from tests import reference
from tests.generate import mdp_of, random_rows
from verixrl.solvers import Problem, Values, reach_probability
from verixrl.solvers.interval_iteration import interval_iteration


def slow_model(rng, n):
    """Each step ends the run with a chance of a few hundredths: in state n, or in state n + 1."""

    def action():
        ends = {end: Fraction(rng.randint(1, 9), 500) for end in (n, n + 1)}
        going = (1 - sum(ends.values())) / 2
        return 0, dict.fromkeys(rng.sample(range(n), 2), going) | ends

    model = {state: {"a": action(), "b": action()} for state in range(n)}
    return model | {end: {"a": (0, {end: 1})} for end in (n, n + 1)}


@pytest.mark.parametrize("best", [max, min])
def test_brackets_hold_the_optimum_and_their_own_policy_however_early_they_stop(best):
    for seed in range(10):
        model, live = slow_model(random.Random(seed), 5), list(range(5))
        mdp = mdp_of(model)
        problem = Problem.on(mdp, np.array(live), lambda x: Values.indicator(x == 5), discount=1)
        expected, widths = reference.extreme_reach(model, live, {5}, best), []
        for found in islice(interval_iteration(replace(problem, maximize=best is max)), 7):
            policy = dict(zip(live, map(mdp.action, found.choices), strict=True))
            own = reference.reach(model, policy, {5})
            assert all(expected[s] in found.values[s] and own[s] in found.values[s] for s in live)
            widths.append(found.values.relative_widths().max())
        assert widths[0] > widths[2] > 1e-6 > 1e-9 > widths[-1]


def test_a_lake_that_defeats_floats_gets_bounds_that_its_policy_meets(write):
    rows = random_rows(random.Random(3), 36, 36, 0.1, 0)
    mdp = verixrl.load(write("lake.txt", "\n".join(rows)))
    live, goal = np.flatnonzero(~mdp.absorbing), mdp.labels["goal"]
    found = reach_probability(mdp, live, goal, needed=mdp.is_initial)
    own = reach_probability(mdp, live, goal, choices=found.choices, exact=True)
    assert not found.values.is_exact
    assert all(own.values[place].lower in found.values[place] for place in range(len(live)))
    assert found.mean(mdp.initial).lower > verixrl.check(mdp, 'Pmax=? [F<=200 "goal"]').value.lower
