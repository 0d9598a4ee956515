import random
import sys
import tomllib
from dataclasses import replace

import numpy as np
import pytest
import spot

from tests.conftest import ROOT
from tests.explanations.worlds import ROOM, world
from verixrl.core.errors import InputError
from verixrl.explanations.english import english
from verixrl.logic.formula_reading import formula_product, read_formula
from verixrl.logic.predicates import read_predicates
from verixrl.worlds.capture_the_flag import capture_the_flag

MDP = world(ROOM)
AWKWARD = ("Goal", "F", "U", "GF", "Xray", "a b", "größe", "true_", "or")
RENAMED = replace(MDP, labels=dict.fromkeys(AWKWARD, MDP.labels["goal"]) | MDP.labels)


@pytest.mark.parametrize(
    ("typed", "read"),
    [
        ("F goal & G !hazard", "F(goal) & G(!hazard)"),
        ("G(not hazard) AND <>(goal)\r\n", "F(goal) & G(!hazard)"),
        ("F(goal) && !F(hazard || vase)", "F(goal) & G(!hazard & !vase)"),
        ("F(vase) & G(rug -> hazard)", "F(vase) & G(!rug | hazard)"),
        ("F(Goal)", 'F("Goal")'),
        ("F row >= 3 & G !hazard", 'F("row >= 3") & G(!hazard)'),
        ("F F & G !Xray", 'F("F") & G(!"Xray")'),
        ("U U GF", '"U" U "GF"'),
        ('F("a b" | größe)', 'F("a b" | "größe")'),
        ('F("row  >= 3" & F goal)', 'F("row >= 3" & F(goal))'),
    ],
)
def test_formulas_are_read_as_meant(typed, read):
    formula, used = read_formula(RENAMED, typed, {})
    assert str(formula) == read
    assert {each.ap_name() for each in spot.atomic_prop_collect(spot.formula(read))} == set(used)
    assert read_formula(RENAMED, read, {})[0] == formula


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("", "empty"),
        ("F(Goal)", "Goal is not a predicate; there are goal"),
        ("Fgoal", "Fgoal is not a predicate"),
        ("F(goal", r"expected '\)'"),
        ("F(goal) &", "ends too early"),
        ('F("height > 3")', "height is not a variable"),
        ("G(X(goal))", r"G\(X\(goal\)\) is not an invariant"),
        ("G(F(rug)) & F(goal)", "goes on for ever"),
        ("F(G(goal))", r"F\(G\(goal\)\) is not a task"),
        ("F(goal) | G(rug)", "is not a task"),
        ("rug W goal", "operator W"),
        ("!(rug U goal)", "operator R"),
        ("X " * 11 + "goal", "10 temporal operators"),
        ("F(" + " | ".join(["goal"] * 500) + ")", "limits"),
        ("F(" + " <-> ".join(["goal", "rug", "vase"] * 10) + ")", "equivalences"),
    ],
)
def test_a_formula_that_cannot_be_handled_is_refused_by_name(typed, cause):
    with pytest.raises(InputError, match=cause):
        formula_product(MDP, typed)


def test_any_text_gives_a_product_or_an_input_error():
    rng, products = random.Random(3), 0
    pieces = [*AWKWARD, *"FGXURWM()()!&|\"'{}[];01\\\0é", "goal", "rug", "->", "xor", '"row=1"']
    for _ in range(1500):
        words = ["F", "(", "goal", ")", "&", "G", "(", "!", "rug", ")"]
        for _ in range(rng.randint(1, 3)):
            place = rng.randrange(len(words))
            words[place : place + rng.randint(0, 1)] = rng.choices(pieces, k=rng.randint(0, 2))
        try:
            formula_product(RENAMED, " ".join(words))
            products += 1
        except InputError:
            pass
    assert products > 100


def test_predicates_are_labels_definitions_or_expressions():
    found = read_predicates(MDP, " goal, near = min(row, col) < 2; row=3,,top: row = 0")
    assert {name: each.expression for name, each in found.items()} == {
        "goal": "goal",
        "near": "min(row, col) < 2",
        "row=3": "row=3",
        "top": "row = 0",
    }
    assert np.array_equal(found["near"].states, MDP.valuations.min(axis=1) < 2)


@pytest.mark.parametrize(
    ("source", "cause"),
    [("gaol", "gaol is not"), ("a=row<1,a=row<2", "twice"), ({'a"': "goal"}, "cannot be called")],
)
def test_bad_predicates_are_refused(source, cause):
    with pytest.raises(InputError, match=cause):
        read_predicates(MDP, source)


@pytest.mark.parametrize(
    ("formula", "sentence"),
    [
        ("F(goal | rug)", "Eventually the agent reaches goal or rug."),
        (
            "F(goal) & G(!hazard & !vase)",
            "Eventually the agent reaches goal; until that is done, the agent avoids hazard and "
            "vase.",
        ),
        (
            "F(rug & F(goal))",
            "Eventually the agent reaches rug, and then or later the agent reaches goal.",
        ),
        (
            "!vase U rug",
            "Eventually the agent reaches rug, and at every step before that, "
            "the agent avoids vase.",
        ),
        (
            '"row = 3" & F(goal)',
            "At the start row = 3 holds, and eventually the agent reaches goal.",
        ),
        ("G(vase -> rug)", "At every step, vase holds only when rug holds."),
    ],
)
def test_english(formula, sentence):
    assert english(*read_formula(MDP, formula, {})) == sentence


def test_capture_the_flag_words_its_own_predicates():
    read = read_formula(capture_the_flag(), "F(ba_rf) & G(!ba_ra | ba_bt)", {})
    assert english(*read) == (
        "Eventually blue is at the red flag; until that is done, blue is next to red only when "
        "blue is in its own territory."
    )


def test_without_spot_explain_says_how_to_get_it(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "spot", None)
    result = cli("explain", "two-ways", "--policy", "agent.csv")
    assert result.exit_code == 2
    assert "conda install -c conda-forge spot" in result.stderr
    assert cli("models").exit_code == 0


def test_the_conda_environment_lists_the_packages_dependencies():
    wanted = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    listed = (ROOT / "environment.yml").read_text().split("- pip:")[1].split()[1::2]
    assert sorted(listed) == sorted(each for each in wanted if not each.startswith("spottl"))
