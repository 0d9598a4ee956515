import random

import numpy as np
import pytest

from tests import reference
from tests.generate import mdp_of, random_model
from verixrl.explanations.space import Space
from verixrl.logic.automata import LOST, WON
from verixrl.solvers.estimates import FloatModel


@pytest.mark.parametrize(
    ("space", "size"),
    [
        (Space(3, uses_all=True), 96),
        (Space(4, uses_all=True, nests=False), 640),
        (Space(4, uses_all=True), 1408),
        (Space(2), 20),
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
    rng, gammas = random.Random(4), np.array([0.5, 0.75, 0.875, 0.96875])
    for _ in range(20):
        model = random_model(rng, 7, rewards=(0,))
        steps = np.array([[WON, LOST, *rng.choices([0, 0, 0, WON, LOST], k=5)]], np.int32)
        found = FloatModel.of(mdp_of(model)).values(steps, WON, 1.0, gammas, 1e-9)
        live = np.flatnonzero(steps[0] == 0).tolist()
        for lane, gamma in enumerate(map(reference.Fraction, gammas)):
            exact = reference.optimal(model, gamma, live, lambda s: int(steps[0, s] == WON))[0]  # noqa: B023
            assert found[live, lane] == pytest.approx([float(exact[s]) for s in live], rel=1e-6)
