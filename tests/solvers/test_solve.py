import random
from fractions import Fraction

import numpy as np
import pytest

import verixrl
from tests import reference
from tests.generate import mdp_of, random_model, random_rows
from verixrl.solvers import Problem, Values, optimal_choices, optimum, reach_probability, solve
from verixrl.solvers.enclosures import proves_bound
from verixrl.solvers.iteration import system_of

GAMMAS = [Fraction(0), Fraction(1, 2), Fraction(19, 20), Fraction(9999, 10000)]


def assert_holds(values, expected, exact, scale=0):
    for place, truth in enumerate(expected):
        found = values[place]
        assert truth in found
        assert found.upper - found.lower <= (0 if exact else max(abs(truth), scale) / 10**9)


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize("rewards", [(0, 0, 0, 0, 1), (-3, -1, 0, 0, 2), (0, Fraction(1, 10**30))])
def test_optimum_matches_the_reference_on_random_models(exact, rewards):
    for seed in range(60):
        rng = random.Random(seed)
        model, gamma = random_model(rng, rng.randint(1, 9), rewards), rng.choice(GAMMAS)
        mdp = mdp_of(model, gamma)
        solution = optimum(mdp, exact)
        expected = reference.optimal(model, gamma)[0].values()
        assert_holds(solution.values, expected, exact, scale=10 * (min(rewards) < 0))
        policy = {state: mdp.action(choice) for state, choice in enumerate(solution.choices)}
        assert_holds(solution.values, reference.evaluate(model, policy, gamma).values(), exact, 10)


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize("best", [max, min])
def test_reach_probability_matches_brute_force_despite_end_components(exact, best):
    for seed in range(120):
        rng = random.Random(seed)
        model = random_model(rng, rng.randint(3, 7))
        mdp, live = mdp_of(model), list(range(len(model) - 2))
        wanted = mdp.mask(np.array([len(model) - 1]))
        solution = reach_probability(mdp, np.array(live), wanted, maximize=best is max, exact=exact)
        expected = reference.extreme_reach(model, live, {len(model) - 1}, best)
        assert_holds(solution.values, expected.values(), exact)
        policy = dict(zip(live, map(mdp.action, solution.choices), strict=True))
        assert_holds(
            solution.values, reference.reach(model, policy, {len(model) - 1}).values(), exact
        )


@pytest.mark.parametrize("seed", range(3))
def test_lifted_exact_values_satisfy_the_bellman_equation(write, seed):
    rng = random.Random(seed)
    rows, gamma, slip = random_rows(rng, 15, 16, 0.03, 0.03), GAMMAS[seed + 1], Fraction(1, 7)
    mdp = verixrl.load(write("m.txt", "\n".join(rows)), gamma=gamma, slip=slip)
    solution = optimum(mdp)
    values = {mdp.state(state): solution.values[state].lower for state in range(mdp.n_states)}
    assert solution.values.is_exact and values[0, 0] > 0
    for state, choices in reference.grid_model(rows, gamma, slip).items():
        worths = (
            r + gamma * sum(p * values[t] for t, p in to.items()) for r, to in choices.values()
        )
        assert values[state] == max(worths)


def test_a_value_far_below_float_range_matches_its_closed_form(write):
    gamma, slip, length = Fraction(1, 2), Fraction(1, 10), 3000
    mdp = verixrl.load(write("line.txt", "S" + "." * (length - 1) + "G"), gamma=gamma, slip=slip)
    value = optimum(mdp).values[0]
    truth = (gamma * (1 - slip) / (1 - gamma * slip)) ** length
    assert float(truth) == 0 and not value.is_exact
    assert truth in value and value.upper - value.lower < truth / 10**9


def test_a_slowly_mixing_walk_matches_gamblers_ruin():
    n, half = 2000, Fraction(1, 2)
    model = {
        s: {"a": (0, {s - 1: half, s + 1: half} if 0 < s < n else {s: 1})} for s in range(n + 1)
    }
    mdp = mdp_of(model)
    values = reach_probability(mdp, np.arange(1, n), mdp.mask(np.array([n]))).values
    for state in (1, 700, n - 1):
        assert Fraction(state, n) in values[state - 1]
        assert values[state - 1].upper - values[state - 1].lower < 1e-7


def test_a_problem_too_hard_for_floats_falls_back_to_fractions():
    rare = Fraction(1, 10**25)
    model = {
        0: {"a": (0, {1: 1 - 3 * rare, 2: rare, 3: 2 * rare})},
        1: {"a": (0, {0: 1})},
        2: {"a": (0, {2: 1})},
        3: {"a": (0, {3: 1})},
    }
    mdp = mdp_of(model)
    solution = reach_probability(mdp, np.arange(2), mdp.mask(np.array([2])), exact=False)
    assert solution.values[0] == verixrl.Enclosure.of(Fraction(1, 3))


def loop_problem():
    """One state that pays 1 a step at discount 1/2, so its value is 2; or 1/2 a step."""
    mdp = mdp_of({0: {"a": (1, {0: 1}), "b": (Fraction(1, 2), {0: 1}), "c": (1, {0: 1})}}, "1/2")
    return Problem.on(mdp, np.array([0]), lambda exits: Values.constant(0, len(exits)))


@pytest.mark.parametrize(
    ("bound", "side", "accepted"),
    [
        (2 - 1e-12, -1, True),
        (2 + 1e-12, +1, True),
        (np.nextafter(2, 3), -1, False),
        (np.nextafter(2, 1), +1, False),
        (1.5, +1, False),
        (np.inf, +1, False),
        (np.nan, -1, False),
    ],
)
def test_the_enclosure_check_rejects_a_bound_on_the_wrong_side(bound, side, accepted):
    system = system_of(loop_problem(), np.array([0]), 1, np.zeros(1, np.int64), 2.0**-700)
    assert proves_bound(system, np.array([bound]), side * 5 * 2.0**-52)[0] is accepted


@pytest.mark.parametrize("exact", [True, False])
def test_ties_are_listed_and_the_first_is_taken(exact):
    problem = loop_problem()
    solution = solve(problem, exact)
    assert solution.choices.tolist() == [0]
    assert optimal_choices(problem, solution.values).tolist() == [0, 2]


@pytest.mark.parametrize("rarity", [10**5, 10**9, 10**20])
def test_floats_that_propose_to_wait_for_ever_are_overruled(rarity):
    from verixrl import Mdp, check

    rare = Fraction(1, rarity)
    moves = {
        0: {"wait": [(1, 0)], "go": [(rare, 0), (1 - rare, 1)]},
        1: {"wait": [(1, 0)], "go": [(rare, 2), (1 - rare, 1)]},
    }
    mdp = Mdp.from_successors(moves.get, 0, labels={"end": lambda state: state == 2})
    assert check(mdp, 'Tmin=? [F "end"]').value.lower == 1 / (1 - rare) + rarity


def test_a_payoff_that_may_be_zero_is_enclosed():
    mdp = verixrl.Mdp.from_arrays([[[0.5, 0.5]], [[0, 1]]], gamma="1/2")
    problem = Problem.on(mdp, np.array([0]), lambda _: Values.between(np.zeros(1), np.ones(1)))
    found = solve(problem, False).values[0]
    assert found.lower == 0
    assert 0 <= found.upper - Fraction(1, 3) < 1e-9
