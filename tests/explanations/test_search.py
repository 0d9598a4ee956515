import random

import numpy as np
import pytest

from tests import reference
from tests.generate import mdp_of, random_model
from verixrl.explanations.space import Space
from verixrl.logic.automata import LOST, WON
from verixrl.solvers.estimates import BEST, OWN, OWN_LENIENT, RANDOM_LENIENT, FloatModel


@pytest.mark.parametrize(
    ("space", "size"),
    [
        (Space(3, uses_all=True), 96),
        (Space(4, uses_all=True, nests=False), 640),
        (Space(4, uses_all=True), 1408),
        (Space(2), 32),
    ],
)
def test_spaces_have_the_published_sizes(space, size):
    formulas = {str(each.formula("abcd")) for each in space}
    assert space.size == len(list(space)) == len(formulas) == size


@pytest.mark.parametrize("space", [Space(4), Space(4, True), Space(4, True, False)])
def test_every_move_stays_in_the_space(space):
    everything, rng = set(space), random.Random(0)
    candidate = space.random(rng)
    for _ in range(60):
        moves = [space.neighbours, space.exchanges, space.extra_clauses, space.reconnections]
        assert {candidate, *(each for move in moves for each in move(candidate))} <= everything
        candidate = rng.choice(space.neighbours(candidate))


def test_the_scorers_values_match_exact_ones():
    rng = random.Random(4)
    for gamma in map(reference.Fraction, [0.5, 0.75, 0.875, 0.96875] * 5):
        model = random_model(rng, 7, rewards=(0,))
        steps = np.array([[WON, LOST, *rng.choices([0, 0, 0, WON, LOST], k=5)]], np.int32)
        mdp, live = mdp_of(model), np.flatnonzero(steps[0] == 0).tolist()
        firsts = 1.0 * np.isin(np.arange(mdp.n_choices), mdp.choice_start)
        found = FloatModel.of(mdp).values(steps, 0.0, firsts, float(gamma), 0.0, 1e-12)
        own = {s: {mdp.action(mdp.choice_start[s]): next(iter(model[s].values()))} for s in model}
        for lane, rules in ((BEST, model), (OWN, own), (OWN_LENIENT, own)):
            exact = reference.optimal(rules, gamma, live, lambda s: int(steps[0, s] == WON))[0]  # noqa: B023
            assert found[live, lane] == pytest.approx([float(exact[s]) for s in live], abs=1e-9)


def test_a_lenient_lane_overlooks_each_violation_by_chance():
    line = mdp_of({state: {"go": (0, {min(state + 1, 3): 1})} for state in range(4)})
    steps = np.array([[0, LOST, LOST, WON]], np.int32)
    found = FloatModel.of(line).values(steps, 0.0, np.ones(4), 0.5, 0.25, 1e-12)
    assert found[0, [BEST, OWN]].tolist() == [0, 0]
    assert found[0, [OWN_LENIENT, RANDOM_LENIENT]].tolist() == [0.5**3 * 0.25**2] * 2


def test_the_random_lane_has_the_values_of_uniform_choices():
    """V = (1 + V) / 4 at a discount of 1/2, if one of two actions wins and the other waits."""
    model = mdp_of({0: {"go": (0, {1: 1}), "wait": (0, {0: 1})}, 1: {"go": (0, {1: 1})}})
    steps, going = np.array([[0, WON]], np.int32), np.array([1.0, 0, 1])
    found = FloatModel.of(model).values(steps, 0.0, going, 0.5, 0.0, 1e-12)
    assert found[0, [OWN, RANDOM_LENIENT]] == pytest.approx([1 / 2, 1 / 3])
