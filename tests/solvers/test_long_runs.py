import random
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

import verixrl
from tests import reference
from tests.generate import mdp_of, random_rows
from verixrl.solvers import Problem, Values, long_runs
from verixrl.solvers.interval_iteration import interval_iteration
from verixrl.theorems.certificates import witness


def narrowed(model, n, maximize):
    """State n is the goal."""
    mdp = mdp_of(model)
    problem = Problem.on(mdp, np.arange(n), lambda x: Values.indicator(x == n), discount=1)
    problem = replace(problem, maximize=maximize)
    found = long_runs.narrowed(problem, next(interval_iteration(problem)))
    return found.values, dict(enumerate(map(mdp.action, found.choices)))


def waiting_model(rng, n, digits):
    """Each step ends the run with a chance of about 10 ** -digits."""

    def action():
        ends = {end: Fraction(rng.randint(1, 99), 10 ** (digits + 2)) for end in (n, n + 1)}
        going = (1 - sum(ends.values())) / 3
        return 0, dict(zip(rng.sample(range(n), 2), (going, 2 * going), strict=True)) | ends

    model = {state: {"a": action(), "b": action()} for state in range(n)}
    return model | {end: {"a": (0, {end: 1})} for end in (n, n + 1)}


@pytest.mark.parametrize("best", [max, min])
@pytest.mark.parametrize("digits", [3, 9, 16, 25, 400])
def test_bounds_hold_the_optimum_and_their_own_policy_however_long_runs_last(best, digits):
    for seed in range(6):
        model, live = waiting_model(random.Random(seed), 4, digits), list(range(4))
        values, policy = narrowed(model, 4, best is max)
        expected = reference.extreme_reach(model, live, {4}, best)
        own = reference.reach(model, policy, {4})
        assert all(expected[s] in values[s] and own[s] in values[s] for s in live)
        assert digits > 9 or values.relative_widths().max() < 1e-9


def test_a_wait_of_any_length_that_gains_nothing_leaves_the_bound_narrow():
    """Waiting drifts away from the hole for some 19 ** 40 steps. Each state may toss a coin."""
    n, toss = 40, (0, {40: Fraction(1, 3), 41: Fraction(2, 3)})
    model = {state: {"wait": (0, {state: 1})} for state in range(n + 2)}
    for state in range(n):
        back, on = state - 1 if state else n + 1, min(state + 1, n - 1)
        model[state] = {"wait": (0, {back: Fraction(1, 20), on: Fraction(19, 20)}), "toss": toss}
    values, _ = narrowed(model, n, True)
    assert all(Fraction(1, 3) in values[state] for state in range(n))
    assert values.relative_widths().max() < 1e-12


def test_values_that_were_not_iterated_prove_nothing(monkeypatch):
    def guessed(problem, values, picks, *_):
        values[: len(problem)] = 0.5, 0
        return picks

    monkeypatch.setattr(long_runs, "_iterate", guessed)
    for seed in range(10):
        model = waiting_model(random.Random(seed), 4, 9)
        expected = reference.extreme_reach(model, range(4), {4}, max)
        assert expected[0] in narrowed(model, 4, True)[0][0]


def test_on_a_lake_full_of_holes_the_best_chance_and_the_least_risk_add_up_to_one(write):
    path = write("lake.txt", "\n".join(random_rows(random.Random(1), 70, 70, 0.2, 0)))
    best = verixrl.check(path, 'Pmax=? [F "goal"]').value
    risk = verixrl.check(path, 'Pmin=? [F "hole"]').value
    assert 0 < best.upper - best.lower < 1e-9 * best.lower
    assert 1 in best + risk
    verixrl.save_certificate(verixrl.check(path, 'Pmax=? [F "goal"]'), proof := write("c.json", ""))
    (claim,) = verixrl.audit(proof).statements
    assert not claim.value.is_exact
    assert best.lower <= claim.value.lower <= claim.value.upper <= best.upper


@pytest.mark.parametrize("best", [max, min])
def test_the_unrounded_bounds_pass_an_exact_backup(best):
    """That makes them a certificate's witness. Rounded to one float, they need not."""
    model = waiting_model(random.Random(1), 4, 12)
    values, _ = narrowed(model, 4, best is max)
    written = witness(values)
    for end, side in (("lower", -1), ("upper", 1)):
        pairs = zip(written[end]["numerators"], written[end]["exponents"], strict=True)
        bound = [*(int(text, 16) * Fraction(2) ** power for text, power in pairs), 1, 0]
        for state in range(4):
            steps = (outcomes.items() for _, outcomes in model[state].values())
            backup = best(sum(chance * bound[to] for to, chance in each) for each in steps)
            assert side * backup <= side * bound[state]
            assert bound[state] in values[state]
