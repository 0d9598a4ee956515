"""The auditor's own products, against Spot's automata and against lies."""

import copy
import json
import random
from fractions import Fraction

import numpy as np
import pytest

import verixrl
from tests.generate import mdp_of, random_model
from tests.theorems.forging import TINY, claimed, claiming, rejection, saved, uniform, vector
from verixrl.core.policy import Policy
from verixrl.core.rationals import Rationals
from verixrl.explanations.api import explain
from verixrl.theorems import auditor
from verixrl.theorems.auditing import audit

FORMULAS = [
    "F(a) & G(!b)",
    "G(a | c)",
    "a U (b & X(c))",
    "F(a & F(b)) & G(c | a)",
    "(F(a) | X(X(b))) & F(c)",
]


@pytest.mark.parametrize("seed", range(6))
def test_progression_agrees_with_spot(seed, tmp_path):
    rng = random.Random(seed)
    labels = {name: np.array([rng.random() < 0.5 for _ in range(6)]) for name in "abc"}
    mdp = mdp_of(random_model(rng, 6), labels=labels, initial=dict.fromkeys((0, 1), Fraction(1, 2)))
    weights = Rationals.of(rng.choice([1, 1, 9]) for _ in range(mdp.n_choices))
    result = explain(mdp, Policy.weighted(mdp, weights), formulas=FORMULAS, top=len(FORMULAS))
    proved = claimed(saved(result, tmp_path))
    assert result.ranked
    for rank, each in enumerate(result.ranked, 1):
        for name, value in (
            ("satisfaction", each.satisfaction),
            ("best possible", each.best_possible),
        ):
            assert proved[f"formula {rank}: {name}"] == (value.lower, value.upper)


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    mdp = verixrl.load("two-ways")
    result = explain(
        mdp, uniform(mdp), formulas="F(goal) & G(!east)", predicates="goal,east=col>8 & row<3"
    )
    return saved(result, tmp_path_factory.mktemp("explained"))


def test_false_chances_are_rejected(certificate):
    for name, (lower, upper) in claimed(certificate).items():
        for value in (lower - TINY, upper + TINY):
            assert "is claimed to be" in rejection(claiming(certificate, name, value))


def test_a_witness_for_another_formula_or_predicate_is_rejected(certificate):
    for change in (
        lambda entry: entry.update(formula=["F", "goal"]),
        lambda entry: entry.update(satisfaction=entry["best possible"]),
        lambda entry: entry["predicates"].pop("east"),
        lambda entry: entry["predicates"]["goal"][1].append(98),
        lambda entry: entry["predicates"]["east"][1].append(98),
    ):
        forged = copy.deepcopy(certificate)
        change(forged["witnesses"]["formulas"][0])
        assert rejection(forged)


def test_certainty_backed_by_a_greater_fixed_point_is_rejected(tmp_path):
    half = Fraction(1, 2)
    model = {
        0: {"a": (0, {1: half, 2: half}), "b": (0, {1: 1})},
        1: {"a": (0, {1: 1})},
        2: {"a": (0, {2: 1})},
    }
    mdp = mdp_of(model, labels={"goal": np.arange(3) == 2})
    forged = saved(explain(mdp, Policy.taking(mdp, [0, 2, 3]), formulas="F(goal)"), tmp_path)
    assert claimed(forged)["formula 1: satisfaction"] == (half, half)
    forged["witnesses"]["formulas"][0]["satisfaction"]["lower"] = vector(1, 1)
    assert "least fixed point" in rejection(claiming(forged, "formula 1: satisfaction", 1))


def test_the_statement_says_when_an_invariant_ends(certificate):
    forged = copy.deepcopy(certificate)
    entry = forged["witnesses"]["formulas"][0]
    entry["formula"] = ["&", ["G", ["!", "east"]], ["&"]]
    entry["satisfaction"] = {"policy": {"table": [], "index": []}, "lower": vector()}
    entry["best possible"] = entry["satisfaction"]
    (fact,) = auditor.audit(claiming(forged, "formula 1: satisfaction", 1))
    assert "completing true, with !east true up to and including that step" in fact.meaning


def test_the_model_confirms_what_a_predicate_means(certificate, write):
    assert audit(write("true.json", json.dumps(certificate)), "two-ways").passed
    relabelled = json.dumps(certificate).replace("col>8 & row<3", "col>7")
    assert "predicate east" in audit(write("false.json", relabelled), "two-ways").rejection
