import json
import runpy
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import pytest

import verixrl
from tests import reference
from verixrl.corridors.cells import Lattice
from verixrl.theorems.cases import Case
from verixrl.theorems.claims import CLAIMS, Comparison
from verixrl.theorems.falsifying import falsify
from verixrl.theorems.questions import Question
from verixrl.theorems.tables import choice_of


def as_reference(mdp):
    model = {state: {} for state in range(mdp.n_states)}
    for choice, state in enumerate(mdp.choice_states.tolist()):
        model[state][choice] = choice_of(mdp, choice)
    return model


def test_the_asserted_claims_survive_and_are_really_tested():
    result = falsify(cases=20)
    assert not result.refuted and len(result.trials) == 9
    assert all(trial.nonvacuous and trial.confirmed for trial in result.trials)
    assert "No counterexample to 9 claims in 180 cases" in str(result)


@pytest.mark.parametrize(
    ("claim", "hypothesis"),
    [
        ("theorem-14", "nonnegative-rewards"),
        ("theorem-14", "true-values"),
        ("theorem-15", "valid-tau"),
    ],
)
def test_a_dropped_hypothesis_gives_a_small_and_real_counterexample(claim, hypothesis):
    (trial,) = falsify(claim, without=hypothesis).refuted
    case, comparison = trial.counterexample.case, trial.counterexample.comparison
    assert case.mdp.n_states <= 5 and comparison.left > comparison.right
    model = as_reference(case.mdp)
    best, benchmark = reference.optimal(model, case.gamma)
    payoffs = {state: best[state] + case.overestimate for state in case.terminal}
    local, _ = reference.optimal(model, case.gamma, case.interior, lambda s: payoffs.get(s, 0))
    policy = dict(zip(case.interior, case.local.choices.tolist(), strict=True))
    assert case.local_value == local[0]
    assert case.value == reference.alternative_value(model, case.gamma, policy, benchmark)[0]
    assert case.success == reference.reach(model, policy, case.terminal)[0]


def test_a_counterexample_is_saved_as_prism_that_opens(cli, tmp_path):
    mine = tmp_path / "counterexample-edge-pruning.prism"
    mine.write_text("// my notes")
    outcome = cli("falsify", "Edge_Pruning", "-o", tmp_path, "--json")
    example = json.loads(outcome.stdout)["claims"][0]["counterexample"]
    assert outcome.exit_code == 1 and mine.read_text() == "// my notes"
    option = verixrl.verify_corridor(
        tmp_path / "counterexample-edge-pruning-2.prism",
        interior="interior",
        terminal="terminal",
        gamma=example["gamma"],
    ).option
    assert option.local_value.lower == Fraction(example["left"]["lower"])
    assert example["left"]["approx"] > example["right"]["approx"]


def test_the_papers_prefix_rule_fails_on_the_documented_route():
    mdp = verixrl.load("two-ways")
    corridor = Lattice(mdp, 4).parse("ESWS", 0)
    case = Case(mdp=mdp, interior=(), terminal=(), route="ESWS", cell_size=4)
    case = case.with_corridor(corridor.interior.tolist(), corridor.terminal.tolist())
    comparison = CLAIMS["prefix-pruning"].check(case)
    assert (comparison.right, round(float(comparison.left / case.optimal_value), 3)) == (0, 0.952)
    assert CLAIMS["prefix-pruning-corrected"].check(case) is None


def test_a_wrong_solver_is_caught_by_storm(monkeypatch):
    honest = Question.solved

    def with_other_gamma(question, exact):
        return honest(replace(question, model=replace(question.model, gamma=Fraction(1, 7))), exact)

    monkeypatch.setattr(Question, "solved", with_other_gamma)
    with pytest.raises(verixrl.VerixrlError, match="Storm disagrees"):
        falsify(lambda case: Comparison(case.optimal_value, case.optimal_value), cases=20)


def test_the_example_refutes_one_conjecture_and_not_the_other(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples/conjecture.py"), run_name="__main__")
    printed = capsys.readouterr().out
    assert "Found a counterexample to safest" in printed and "No counterexample" in printed


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["theorem-99"], "Choose from lemma-16"),
        (["--without", "luck"], "no hypothesis"),
        (["theorem-14", "--without", "valid-tau"], "does not need"),
        (["--cases", "0"], "between 1"),
    ],
)
def test_bad_requests(cli, arguments, cause):
    outcome = cli("falsify", *arguments)
    assert outcome.exit_code == 2 and cause in outcome.stderr
