from fractions import Fraction

import numpy as np
import pytest
from scipy.stats import binom, binomtest

from verixrl.solvers.statistics import betting, clopper_pearson, mean_interval

LEVEL = Fraction(99, 100)


def outcomes(wins, runs):
    return (np.arange(runs) < wins) * 1.0


@pytest.mark.parametrize(("wins", "runs"), [(0, 300), (1, 1), (7, 20), (999, 1000)])
def test_a_fixed_number_of_runs_gets_clopper_and_pearsons_interval(wins, runs):
    found = mean_interval(*[outcomes(wins, runs)] * 2, clopper_pearson, LEVEL)
    low, high = binomtest(wins, runs).proportion_ci(0.99)
    assert (found.lower, found.upper) == pytest.approx((low, high), abs=1e-8)
    assert found.lower <= low and high <= found.upper
    assert float(found) == wins / runs


@pytest.mark.parametrize("chance", [0.02, 0.5, 0.9])
def test_the_sequence_keeps_its_level_under_a_look_after_every_run(chance):
    """The exact chance of ever excluding the truth. Clopper and Pearson's bound is the control."""

    def risk(bound):
        alive, needed = np.ones(1), 1
        for runs in range(1, 201):
            alive = np.convolve(alive, binom.pmf([0, 1], 1, chance))
            while needed <= runs and bound(outcomes(needed, runs), 0.05) <= chance:
                needed += 1
            alive[needed:] = 0
        return 1 - alive.sum()

    assert 0.005 < risk(betting) <= 0.05 < risk(clopper_pearson)


def test_a_rare_large_value_is_allowed_for():
    """Runs that all pay 1 cannot rule out a jackpot of 1,000 once in 200 runs."""
    found = mean_interval(*[np.ones(200)] * 2, betting, LEVEL, (Fraction(0), Fraction(1000)))
    assert 0.9 < found.lower < 1
    assert 6 < found.upper < 40


def test_unknown_outcomes_count_both_ways():
    found = mean_interval(outcomes(300, 1000), outcomes(700, 1000), clopper_pearson, LEVEL)
    assert found.text() == "0.5 (99% confidence interval 0.26 to 0.74)"
