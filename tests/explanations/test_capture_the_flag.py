from fractions import Fraction

import numpy as np
import pytest

import verixrl
from verixrl.worlds.capture_the_flag import capture_the_flag

POSTER = "F(ba_rf & !ra_bf) & G(!ba_ra | ba_bt)"


@pytest.fixture(scope="module")
def game():
    return capture_the_flag()


def outcomes(game, blue, red, action):
    (state,) = (game.valuations == [*blue, *red, 0, 0]).all(axis=1).nonzero()[0]
    choice = game.choice_start[state] + game.actions.index(action)
    transitions = range(*game.transition_start[choice : choice + 2])
    return {game.state(game.successors[each]): game.probabilities[each] for each in transitions}


def test_red_patrols_its_border(game):
    along, other = Fraction(3, 8), Fraction(1, 12)
    shares = {(0, 4): along, (2, 4): along, (1, 3): other, (1, 5): other, (1, 4): other}
    expected = {(9, 8, *red, False, False): share for red, share in shares.items()}
    assert outcomes(game, (9, 9), (1, 4), "west") == expected
    assert outcomes(game, (4, 6), (1, 1), "west")[4, 6, 1, 2, False, False] == Fraction(3, 4)


@pytest.mark.parametrize(("col", "wins"), [(5, Fraction(3, 4)), (3, Fraction(1, 4))])
def test_blue_fights_better_at_home(game, col, wins):
    assert outcomes(game, (1, col), (1, 4), "stay") == {
        (1, col, 0, 0, False, True): wins,
        (1, col, 0, 0, True, False): 1 - wins,
    }


def test_a_taken_flag_ends_the_game(game):
    assert game.absorbing[game.labels["ba_rf"] | game.labels["ra_bf"]].all()
    assert len(game.initial) == 48 * 48


def test_the_posters_formula_ties_with_a_simpler_one(game):
    agent = verixrl.train(game, formula=POSTER, temperature="0.01").policy
    best = verixrl.explain(game, agent, top=1).explanations[0]
    assert best.formula == "F(ba_rf) & G(!ba_ra | ba_bt)"
    assert {tie.formula: tie.reason for tie in best.ties}[POSTER] == "ra_bf almost never happens"


def test_a_sloppy_agent_is_explained_and_a_random_one_is_not(game):
    learned = verixrl.train(game, formula="F(ba_ra)", sweeps=100).policy.q_values
    errors = np.random.default_rng(0).normal(size=len(learned))
    sloppy, aimless = (
        verixrl.explain(game, q_values.reshape(-1, 5), formulas="F(ba_ra)")
        for q_values in (learned + 0.03 * errors, errors)
    )
    assert (sloppy.fits, aimless.fits) == (True, False)
    assert sloppy.ranked[0].explained < 0.5
