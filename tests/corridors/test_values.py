"""Every number of an option, against the plain reference."""

import random
from fractions import Fraction
from itertools import product

import pytest

import verixrl
from tests import reference
from tests.generate import mdp_of, random_model, random_rows
from verixrl import Verdict


def exact(number):
    assert number.is_exact
    return number.lower


@pytest.mark.parametrize(
    ("route", "kept", "success", "bound", "tau"),
    [("EESSS", 0.9985, 0.9869, 0.8163, 16), ("SSEES", 0.9522, 0.9428, 0.7395, 15)],
)
def test_two_ways_has_its_reference_values(route, kept, success, bound, tau):
    result = verixrl.verify_corridor("two-ways", route)
    option = result.option
    assert float(result.optimal_value) == 0.35979186575148964
    found = (option.kept, option.success, option.success_bound)
    assert [round(float(each), 4) for each in found] == [kept, success, bound]
    assert (option.tau, option.verified, option.storm.value) == (tau, True, "agrees exactly")


def random_case(rng):
    while True:
        rows = random_rows(rng, rng.randint(2, 6), rng.randint(2, 6))
        route, size = "".join(rng.choices("SESENW", k=rng.randint(1, 4))), rng.randint(2, 4)
        found = reference.corridor(rows, (0, 0), route, size)
        if found and (0, 0) in found[0]:
            return rows, route, size, *found[:2]


@pytest.mark.parametrize("seed", range(25))
def test_solvers_reference_and_storm_agree_exactly_on_random_maps(write, seed):
    rng = random.Random(seed)
    rows, route, size, interior, terminal = random_case(rng)
    gamma = Fraction(rng.choice(["0", "1/2", "0.95", "0.95", "0.999"]))
    slip = Fraction(rng.choice(["0", "0.1", "0.1", "2/3", "1"]))
    path = write("map.txt", "\n".join(rows))
    result = verixrl.verify_corridor(path, route, cell_size=size, gamma=gamma, slip=slip)
    option, model = result.option, reference.grid_model(rows, gamma, slip)
    best, best_policy = reference.optimal(model, gamma)
    local = reference.optimal(model, gamma, interior, lambda s: best[s] * (s in terminal))[0]
    policy = dict(option.policy)

    assert result.storm.value == "agrees exactly"
    assert (set(option.interior), set(option.terminal)) == (interior, terminal)
    assert exact(result.optimal_value) == best[0, 0]
    assert exact(option.local_value) == local[0, 0]
    assert (
        exact(option.value) == reference.alternative_value(model, gamma, policy, best_policy)[0, 0]
    )
    assert exact(option.success) == reference.reach(model, policy, terminal)[0, 0]
    goals = {(row, col) for row, col in model if rows[row][col] == "G"}
    chosen = result.reference.solution.choices
    onward = {s: result.model.action(c) for s, c in zip(sorted(model), chosen, strict=True)}
    later = reference.reach(model, {s: a for s, a in onward.items() if s not in goals}, goals)
    arrival = reference.evaluate(reference.unrewarded(model), policy, 1, lambda s: later.get(s, 1))
    assert exact(option.reaches_goal) == arrival[0, 0]
    if local[0, 0]:
        most = max(best[state] for state in terminal)
        assert exact(option.success_bound) == local[0, 0] / (gamma**option.tau * most)
        assert option.tau >= min(row + col for row, col in terminal)
    assert all(each.verdict is Verdict.HOLDS for each in option.inequalities)


@pytest.mark.parametrize("rewards", [(0, 0, 0, 1, 5), (-2, -1, 0, 3)])
@pytest.mark.parametrize("seed", range(8))
def test_general_models_with_rewards_inside_and_several_starts(seed, rewards):
    rng = random.Random(seed)
    model, gamma = random_model(rng, 6, rewards), Fraction(9, 10)
    starts = {0: Fraction(1, 4), 1: Fraction(3, 4)}
    mdp = mdp_of(model, gamma, initial=starts)
    result = verixrl.verify_corridor(mdp, interior="s < 4", terminal="s = 5")
    option, live = result.option, [0, 1, 2, 3]
    floor = min(0, *(r for choices in model.values() for r, _ in choices.values())) / (1 - gamma)
    best, best_policy = reference.optimal(model, gamma)
    policy = {state: action for (state,), action in option.policy}

    def mean(values):
        return sum(values[state] * chance for state, chance in starts.items())

    local = reference.optimal(model, gamma, live, lambda s: best[s] if s == 5 else floor)[0]
    assert exact(option.local_value) == mean(local)
    assert exact(option.value) == mean(
        reference.alternative_value(model, gamma, policy, best_policy)
    )
    assert exact(result.success_range.best) == mean(reference.extreme_reach(model, live, {5}, max))
    assert exact(option.success_bound) <= exact(option.tighter_bound) <= exact(option.success)
    assert option.verified


def test_a_reward_on_arrival_does_not_make_the_bound_vacuous():
    half = Fraction(1, 2)
    model = {
        0: {"a": (0, {1: 1})},
        1: {"a": (5, {2: half, 3: half})},  # 10 for arriving in state 2.
        2: {"a": (0, {2: 1})},
        3: {"a": (0, {3: 1})},
    }
    mdp = mdp_of(model, labels={"goal": [False, False, True, False]})
    option = verixrl.verify_corridor(mdp, interior="s < 2", terminal="goal").option
    assert exact(option.success_bound) == exact(option.success) == half


def test_equally_good_policies_can_differ_in_success():
    half = Fraction(1, 2)
    model = {
        0: {"a": (0, {1: 1}), "b": (0, {2: half, 3: half})},
        1: {"a": (1, {1: 1})},
        2: {"a": (2, {2: 1})},
        3: {"a": (0, {3: 1})},
    }
    spread = verixrl.verify_corridor(
        mdp_of(model), interior="s=0", terminal="s=1|s=2"
    ).success_range
    assert (exact(spread.worst_optimal), exact(spread.best)) == (half, 1)


def test_enclosures_of_a_large_map_hold_its_exact_values(write):
    path = write("map.txt", "\n".join(random_rows(random.Random(1), 36, 36, 0.03, 0.03)))
    option = verixrl.find_options(path, top=1).options[0]
    forced = verixrl.verify_corridor(path, option.corridor, exact=True).option
    assert option.storm.value == "agrees within 1e-6"
    for name in ("local_value", "value", "success", "success_bound", "reaches_goal"):
        enclosure, truth = getattr(option, name), exact(getattr(forced, name))
        assert truth in enclosure and 0 < enclosure.upper - enclosure.lower < truth / 10**9


def algorithm_1(rows, gamma, slip, size, epsilon, cells):
    model = reference.grid_model(rows, gamma, slip)
    best, passing, listed = reference.optimal(model, gamma)[0], {""}, set()
    for length, letter in product(range(cells), "NSEW"):
        for route in [prefix + letter for prefix in passing if len(prefix) == length]:
            found = reference.corridor(rows, (0, 0), route, size)
            onward = reference.corridor(rows, (0, 0), route + "N", size)
            if found is None or (onward and onward[2][-1] in found[2]):
                continue
            interior, ends = found[:2]
            values = reference.optimal(model, gamma, interior, lambda s, e=ends: best[s] * (s in e))
            if (0, 0) in ends or values[0][0, 0] >= epsilon * best[0, 0]:
                passing.add(route)
                listed |= set() if (0, 0) in ends else {(frozenset(interior), frozenset(ends))}
    return listed


@pytest.mark.parametrize(("slip", "epsilon"), [("0.1", "0.8"), ("0", "1")])
def test_all_is_algorithm_1(write, slip, epsilon):
    rows = ["S....", ".....", "..H..", "#....", "....G"]
    path, gamma = write("map.txt", "\n".join(rows)), Fraction(9, 10)
    found = verixrl.find_options(
        path, all=True, cells=3, cell_size=3, gamma=gamma, slip=slip, epsilon=epsilon
    ).options
    expected = algorithm_1(rows, gamma, Fraction(slip), 3, Fraction(epsilon), 3)
    assert len(found) == len(expected) > 3
    assert {(frozenset(each.interior), frozenset(each.terminal)) for each in found} == expected
