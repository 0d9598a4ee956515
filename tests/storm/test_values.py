"""Storm's check must notice each way in which a value can be wrong."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

import verixrl
from tests.generate import mdp_of
from verixrl.corridors.cells import Lattice
from verixrl.corridors.cross_checks import arrival_checks, option_checks, value_checks
from verixrl.corridors.findings import checked_corridor
from verixrl.corridors.local import LocalProblem, Substitute
from verixrl.corridors.reference import Reference
from verixrl.solvers import Solution, Values
from verixrl.storm.cross_check import CrossCheck
from verixrl.storm.outcomes import Agreement
from verixrl.storm.values import ValueCheck


@pytest.fixture(scope="module")
def local():
    mdp = verixrl.load("two-ways")
    return LocalProblem(Reference.of(mdp), Lattice(mdp, 4).parse("SSEES", 0)).sharpened()


def checks_of(local, agreement):
    """V*, the local value, the true value, success, and the two chances of arriving."""
    _route, *own = option_checks(local, agreement)
    return (
        value_checks(local.reference, agreement) + own + arrival_checks(local.reference, agreement)
    )


def corrupted(solution, parts):
    """The start's value, too large by one part in `parts`."""
    values = solution.values
    numerators = values.numerators * parts
    numerators[0] += values.numerators[0]
    return replace(solution, values=Values.exact(numerators, values.denominator * parts))


def outcome(mdp, check):
    with CrossCheck(mdp) as storm:
        storm.submit([check])
    return storm.agreement


def disagreement(mdp, check):
    with pytest.raises(verixrl.DisagreementError) as caught:
        outcome(mdp, check)
    saved = sorted(path.name for path in caught.value.saved.iterdir())
    assert saved == ["disagreement.txt", "model.prism", "source.prism"]
    return str(caught.value)


@pytest.mark.parametrize(
    ("agreement", "parts"), [(Agreement.EXACT, 10**60), (Agreement.CLOSE, 10**5)]
)
@pytest.mark.parametrize("which", range(6))
def test_a_corrupted_value_is_caught(local, which, agreement, parts):
    mdp, check = local.reference.model, checks_of(local, agreement)[which]
    assert outcome(mdp, check) is agreement
    message = disagreement(mdp, replace(check, solution=corrupted(check.solution, parts)))
    assert check.what in message and "row=0, col=0" in message


@pytest.mark.parametrize("agreement", [Agreement.EXACT, Agreement.CLOSE])
def test_the_true_values_of_a_worse_policy_do_not_pass_as_optimal(local, agreement):
    choices = local.solution.choices.copy()
    choices[0] = 0  # North, into the edge of the map.
    worse = replace(local, substitute=Substitute(choices, 0.0))
    check = replace(checks_of(local, agreement)[1], solution=worse.solution)
    assert "local value" in disagreement(local.reference.model, check)


def test_a_wrong_value_far_below_float_range_is_caught(write):
    mdp = verixrl.load(write("line.txt", "S" + "." * 1500 + "G"), gamma="1/2")
    (check,) = value_checks(Reference.of(mdp), Agreement.CLOSE)
    values = check.solution.values
    doubled = replace(values, exponents=values.exponents + (np.arange(len(values)) == 0))
    wrong = replace(check, solution=replace(check.solution, values=doubled))
    assert "col=0" in disagreement(mdp, wrong)


def test_no_result_comes_back_when_storm_disagrees(local):
    wrong = corrupted(local.reference.optimum, 10**9)
    with pytest.raises(verixrl.DisagreementError):
        checked_corridor(Reference(local.reference.model, wrong, wrong), local.corridor, 4)


def test_a_wide_enclosure_is_no_disagreement(local):
    """Its policy's own values are at its lower end, and other choices do gain on those."""
    choices = local.solution.choices.copy()
    choices[0] = 0
    worse, best = (
        replace(local, substitute=Substitute(choices, 0.0)).solution,
        local.solution.values,
    )
    wide = Values(worse.values.estimates(), best.estimates() * (1 + 1e-12), best.exponents * 0)
    check = replace(checks_of(local, Agreement.CLOSE)[1], solution=replace(worse, values=wide))
    assert outcome(local.reference.model, check) is Agreement.CLOSE
    assert wide.upper[0] > 1.1 * wide.lower[0]


def test_a_loop_that_storms_floats_never_finish_is_reported_not_waited_for():
    rare, n = Fraction(1, 10**14), 3100
    model = {state: {"a": (0, {state + 1: 1})} for state in range(n)}
    model[n - 1] = {"a": (0, {n - 2: 1 - 3 * rare, n: rare, n + 1: 2 * rare})}
    model |= {end: {"a": (0, {end: 1})} for end in (n, n + 1)}
    mdp = mdp_of(model)
    third = Solution(np.arange(n), Values.constant(Fraction(1, 3), n), np.arange(n))
    check = ValueCheck(
        what="it", solution=third, agreement=Agreement.CLOSE, paying=np.array([n]), discounted=False
    )
    assert outcome(mdp, check) is Agreement.UNSETTLED
