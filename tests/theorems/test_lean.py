"""The Lean checker gives the auditor's verdicts. These tests need `make proofs`."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import verixrl
from tests.theorems.forging import TINY, claimed, claiming, saved, uniform
from tests.theorems.test_audit import RESULTS, STORED
from tests.theorems.test_property_certificates import CLOSED_FORMS, gamble
from verixrl.theorems import lean


@pytest.fixture(scope="module")
def program():
    try:
        return lean.lean_checker()
    except verixrl.InputError:
        pytest.skip("the Lean checker is not built")


def assert_only_the_truth_passes(program, certificate):
    lies = [
        claiming(certificate, name, lie)
        for name, (lower, upper) in claimed(certificate).items()
        for lie in ([0] if isinstance(lower, float) else [lower - TINY, upper + TINY])
    ]
    files = [json.dumps(each).encode() for each in (certificate, *lies)]
    honest, *others = lean.lean_verdicts(program, files)
    assert honest == (None, [])
    assert all("does not follow" in each.rejection for each in others)


@pytest.mark.parametrize("kind", ["negative", "stochastic", "paid on arrival", "several starts"])
def test_options(program, kind, tmp_path):
    assert_only_the_truth_passes(program, saved(RESULTS[kind](tmp_path), tmp_path))


def test_properties(program, tmp_path):
    for cost, query, _ in CLOSED_FORMS:
        assert_only_the_truth_passes(program, saved(verixrl.check(gamble(cost), query), tmp_path))


def test_stored_certificates(program):
    for path in STORED.glob("*.json"):
        assert_only_the_truth_passes(program, json.loads(path.read_text()))


def test_a_formula_beyond_reach_avoid_is_named_as_unchecked(program, cli, tmp_path):
    mdp, formulas = verixrl.load("two-ways"), ["F(goal) & G(!hole)", "F(east & F(goal))"]
    result = verixrl.explain(
        mdp, uniform(mdp), formulas=formulas, predicates="goal,hole,east=col>8", top=2
    )
    verixrl.save_certificate(result, path := tmp_path / "formulas.json")
    statements = verixrl.audit(path, lean=True).statements
    found = sorted(("east" in each.meaning, each.proved_in_lean) for each in statements)
    assert found == [(False, True)] * 2 + [(True, False)] * 2
    assert "unchecked" in cli("audit", path, "--lean").stdout


def test_the_checkers_agree_on_mutations(program):
    script = Path(__file__).parents[2] / "benchmarks/mutations.py"
    run = subprocess.run([sys.executable, script, "--count", "500"], capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr


def test_without_the_program_it_says_how_to_get_it(cli, monkeypatch, tmp_path):
    monkeypatch.setattr(lean, "_BUILT_IN", tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))
    outcome = cli("audit", STORED / "options-1.json", "--lean")
    assert (outcome.exit_code, "make proofs" in outcome.output) == (2, True)
    assert cli("audit", STORED / "options-1.json").exit_code == 0
