"""True certificates pass, and every way of lying in one is rejected."""

import ast
import copy
import json
import random
import shutil
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import verixrl
from tests.generate import mdp_of, random_rows
from tests.theorems.forging import TINY, claimed, claiming, rejection, saved, uniform, vector
from verixrl.core.policy import Policy
from verixrl.corridors.cells import Corridor
from verixrl.corridors.local import LocalProblem
from verixrl.corridors.options import option_of
from verixrl.corridors.reference import Reference
from verixrl.storm.outcomes import Agreement
from verixrl.theorems import auditor
from verixrl.theorems.auditing import audit, save_certificate
from verixrl.theorems.certificates import corridor_certificate

STORED = Path(__file__).parent / "stored"
HALF = Fraction(1, 2)


def costly():
    """Every step costs. The agent can wander in state 1 for ever, or go on to the goal, 3."""
    model = {
        0: {"a": (-1, {1: HALF, 2: HALF})},
        1: {"a": (-1, {1: 1}), "b": (-1, {3: HALF, 4: HALF})},
        2: {"a": (-3, {3: 1}), "b": (-1, {1: 1})},
        3: {"a": (0, {3: 1})},
        4: {"a": (-2, {0: 1})},
    }
    return mdp_of(model, labels={"goal": np.arange(5) == 3})


def far(folder):
    """Too large for fractions, and worth less than the smallest float."""
    path = folder / "far.txt"
    path.write_text("\n".join(random_rows(random.Random(1), 34, 34, holes=0.02, walls=0.02)))
    return verixrl.load(path, gamma="1e-6")


RESULTS = {
    "exact": lambda _: verixrl.find_options("two-ways"),
    "enclosed": lambda folder: verixrl.find_options(far(folder), epsilon="0.5", top=1),
    "negative": lambda _: verixrl.verify_corridor(costly(), interior="s<3", terminal="s=3"),
    "stochastic": lambda _: verixrl.verify_corridor(
        mdp := verixrl.load("two-ways"), "EE", policy=uniform(mdp)
    ),
    "paid on arrival": lambda _: verixrl.verify_corridor("gym:FrozenLake-v1", "G"),
    "learned": lambda _: verixrl.find_options("two-ways", learn=True, seed=1, top=1),
    "goals only": lambda _: verixrl.verify_corridor("two-ways", "EESSG+1:1"),
    "several starts": lambda _: verixrl.verify_corridor(
        "two-ways", interior="row<2 & col<3", terminal="row<2 & col=3", start="row<2 & col=0"
    ),
}


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")
    results = {name: make(folder) for name, make in RESULTS.items()}
    return {name: (result, saved(result, folder)) for name, result in results.items()}


@pytest.fixture
def two_ways(certificates):
    return copy.deepcopy(certificates["exact"][1])


@pytest.mark.parametrize("kind", RESULTS)
def test_the_reported_numbers_are_the_ones_proved(certificates, kind):
    result, certificate = certificates[kind]
    proved, option = claimed(certificate), result.options[0]
    for name, value in {
        "optimal value": result.optimal_value,
        "A: reaches goal": option.reaches_goal,
        "A: local value": option.local_value,
        "A: value": option.value,
        "A: kept": option.kept,
        "A: success": option.success,
    }.items():
        assert proved[name] == (value.lower, value.upper)
    assert ("A: optimal local value" in proved) == (kind != "learned")
    assert ("agent's value" in proved) == (kind == "stochastic")


def test_known_values(certificates):
    assert certificates["goals only"][1]["witnesses"]["options"][0]["route"] == "EESSG+1:1"
    assert float(claimed(certificates["exact"][1])["optimal value"][0]) == 0.35979186575148964
    assert claimed(certificates["negative"][1])["baseline"] == (-10, -10)  # -1 / (1 - 0.9)
    lower, upper = claimed(certificates["enclosed"][1])["optimal value"]
    assert 0 < lower < upper < Fraction(1, 10**390)


@pytest.mark.parametrize("kind", RESULTS)
def test_every_false_claim_is_rejected(certificates, kind):
    certificate = certificates[kind][1]
    proved = claimed(certificate)
    for name, (lower, upper) in proved.items():
        nudge = TINY * (abs(lower) or 1)
        for value in (lower - nudge, upper + nudge):
            assert "is claimed to be" in rejection(claiming(certificate, name, value))


@pytest.mark.parametrize("kind", ["exact", "enclosed", "negative", "stochastic"])
@pytest.mark.parametrize("side", ["lower", "upper"])
def test_a_witness_moved_past_the_truth_is_rejected(certificates, kind, side):
    certificate = copy.deepcopy(certificates[kind][1])
    witnesses = certificate["witnesses"]
    found = [witnesses[name] for name in ("optimum", "agent", "baseline") if name in witnesses]
    found += [witnesses["options"][0][name] for name in ("local value", "value", "success")]
    found += [witnesses["reaches goal"], witnesses["options"][0]["reaches goal"]]
    for witness in found:
        witness.setdefault("upper", copy.deepcopy(witness["lower"]))
        numerators = witness[side]["numerators"]
        honest = numerators[0]
        change = abs(int(honest, 16)) // 10**6 + 1
        numerators[0] = f"{int(honest, 16) + (change if side == 'lower' else -change):x}"
        assert f"the {side} witness" in rejection(certificate)
        numerators[0] = honest


def test_a_fixed_point_that_is_not_the_least_is_rejected(tmp_path):
    trap = {0: {"a": (0, {1: HALF, 2: HALF})}, 1: {"a": (0, {1: 1})}, 2: {"a": (1, {2: 1})}}
    result = verixrl.verify_corridor(mdp_of(trap), interior="s<2", terminal="s=2")
    certificate = saved(result, tmp_path)
    assert claimed(certificate)["A: success"] == (HALF, HALF)
    option = certificate["witnesses"]["options"][0]
    for value, fixed_point in ((1, (1, 1)), (0, (0, -1))):
        option["success"] = {"lower": vector(*fixed_point)}
        assert "least fixed point" in rejection(claiming(certificate, "A: success", value))


def test_a_witness_for_another_corridor_is_rejected(two_ways):
    first, second = two_ways["witnesses"]["options"]
    for parts in (["success"], ["local value"], ["policy", "local value", "value", "success"]):
        forged = copy.deepcopy(two_ways)
        forged["witnesses"]["options"][1].update({part: first[part] for part in parts})
        assert rejection(forged)
    second.update(first | {"name": "B", "route": second["route"]})
    value = claimed(
        two_ways
        | {
            "witnesses": two_ways["witnesses"] | {"options": [first]},
            "claims": two_ways["claims"][:10],
        }
    )
    assert "is not that of route SSEES" in rejection(
        claiming(two_ways, "B: success", value["A: success"][0])
    )


def test_holes_cannot_be_counted_as_success():
    mdp = verixrl.load("two-ways")
    reference = Reference.of(mdp)
    interior = np.flatnonzero(~mdp.absorbing)
    local = LocalProblem(reference, Corridor(interior, np.flatnonzero(mdp.absorbing)), True)
    option = option_of("B", local, None, Agreement.EXACT)
    forged = claiming(json.loads(corridor_certificate(reference, (option,), 4)), "B: success", 1)
    assert option.success.lower == 1
    assert "no way to a goal" in rejection(forged)


def test_a_statement_says_which_corridor_it_is_about(certificates):
    def meanings(certificate):
        return [fact.meaning for fact in auditor.audit(certificate) if fact.name.startswith("A: ")]

    certificate = copy.deepcopy(certificates["several starts"][1])
    where = "through ((row < 2) & (col < 3)) to ((row < 2) & (col = 3))"
    assert all(where in meaning for meaning in meanings(certificate))
    option = certificate["witnesses"]["options"][0]
    option["conditions"][1][2][2] = ["number", "4"]
    assert "is not that of the corridor" in rejection(certificate)
    del option["conditions"]
    where = "through {states 0-2, 10-12} to {states 3, 13}"
    assert all(where in meaning for meaning in meanings(certificate))
    stored = json.loads((STORED / "verify-1.json").read_text())
    assert all("(row=0, col=3), (row=1, col=3)" in meaning for meaning in meanings(stored))


def test_a_true_bound_that_the_theorem_does_not_give_is_rejected(two_ways):
    proved = claimed(two_ways)
    assert round(float(proved["A: success bound"][0]), 4) == 0.8163
    for name in ("A: success bound", "A: tighter bound"):
        claim = {"name": name, "lower": str(proved[name][0] + TINY), "upper": "1"}
        assert proved[name][0] + TINY < proved["A: success"][0]
        assert "is claimed to be" in rejection(two_ways | {"claims": [claim]})


def test_a_policy_cannot_be_passed_off_as_optimal(certificates, tmp_path):
    certificate = copy.deepcopy(certificates["stochastic"][1])
    witnesses = certificate["witnesses"]
    witnesses["optimum"] |= {"lower": witnesses["agent"]["lower"]}
    assert "witness of the optimal value" in rejection(certificate)
    learned = certificates["learned"][1]
    value = claimed(learned)["A: local value"][0]
    assert "has no witness" in rejection(claiming(learned, "A: optimal local value", value))


@pytest.mark.parametrize(
    ("part", "value", "cause"),
    [
        ("gamma", "1", "gamma"),
        ("gamma", "0.94", "witness"),
        ("initial", [[0, "2"]], "sum to 1"),
        ("initial", [[1, "1"]], "claimed"),
    ],
)
def test_a_changed_model_is_rejected(two_ways, part, value, cause):
    two_ways["model"][part] = value
    assert cause in rejection(two_ways)


def test_probabilities_must_sum_to_one(two_ways):
    forged = copy.deepcopy(two_ways)
    forged["model"]["probabilities"]["table"][0] = "1/19"
    assert "sum to 1" in rejection(forged)
    two_ways["witnesses"]["optimum"]["policy"]["table"][-1] = "2"
    assert "sum to 1" in rejection(two_ways)


def test_an_empty_or_unknown_claim_proves_nothing(two_ways):
    assert "nothing" in rejection(two_ways | {"claims": []})
    assert "no witness" in rejection(claiming(two_ways, "C: success", 1))


def test_damage_gives_a_clear_verdict_and_never_a_false_claim(certificates):
    certificate, rng = certificates["negative"][1], random.Random(0)
    truth = claimed(certificate)
    junk = [None, -1, 0, 1, 10**30, True, "", "1/0", "x", "1e999999999", [], {}, [[]], "0.5"]
    outcomes = set()
    for _ in range(1500):
        forged = parent = copy.deepcopy(certificate)
        while True:
            key = rng.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
            if not (parent[key] and isinstance(parent[key], dict | list)) or rng.random() < 0.1:
                break
            parent = parent[key]
        parent[key] = rng.choice(junk)
        try:
            found = claimed(forged)
        except (auditor.UnprovenError, auditor.UnreadableError) as error:
            outcomes.add(type(error))
            continue
        for name, (lower, upper) in found.items():
            assert lower <= truth[name][1] and truth[name][0] <= upper
    assert len(outcomes) == 2


def test_exit_statuses(cli, two_ways, write):
    good = write("good.json", json.dumps(two_ways))
    bad = write("bad.json", json.dumps(claiming(two_ways, "A: success", "0.99")))
    assert "route EESSS" in " ".join(cli("audit", good).stdout.split())
    assert json.loads(cli("audit", good, "--model", "two-ways", "--json").stdout)["passed"]
    for status, cause, arguments in (
        (1, "REJECTED", [bad]),
        (1, "transitions", [good, "--model", "two-ways", "--slip", "0.2"]),
        (1, "labels", [good, "--model", "three-doors"]),
        (2, "--model", [good, "--slip", "0.2"]),
        (2, "not JSON", [write("cut.json", good.read_text()[:500])]),
        (2, "format is 2", [write("new.json", json.dumps(two_ways | {"format": 2}))]),
        (2, "lacks the entry 'model'", [write("other.json", '{"format": 1}')]),
    ):
        outcome = cli("audit", *arguments)
        assert (outcome.exit_code, cause in " ".join(outcome.output.split())) == (status, True)


def test_the_agent_is_compared(certificates, write):
    result, certificate = certificates["stochastic"]
    path, mdp = write("agent.json", json.dumps(certificate)), result.model
    assert audit(path, mdp, policy=uniform(mdp)).agent_confirmed
    assert "agent" in audit(path, mdp, policy=Policy.taking(mdp, mdp.choice_start[:-1])).rejection


def test_the_checker_runs_alone(two_ways, write, tmp_path):
    imports = [
        getattr(node, "module", None) or node.names[0].name
        for node in ast.walk(ast.parse(Path(auditor.__file__).read_text()))
        if isinstance(node, ast.Import | ast.ImportFrom)
    ]
    assert {name.partition(".")[0] for name in imports} <= sys.stdlib_module_names
    lone = shutil.copy(auditor.__file__, tmp_path)
    texts = json.dumps(two_ways), json.dumps(claiming(two_ways, "A: tau", 17)), "[]"
    for status, text in enumerate(texts):
        command = [sys.executable, "-I", "-S", lone, write("file.json", text)]
        outcome = subprocess.run(command, capture_output=True, text=True)
        assert (outcome.returncode, "Traceback" in outcome.stderr) == (status, False)


def test_a_certificate_never_replaces_the_model(write):
    path = write("map.txt", "S.\n.G\n")
    with pytest.raises(verixrl.InputError, match="input"):
        save_certificate(verixrl.find_options(path), path)
    assert path.read_text() == "S.\n.G\n"


@pytest.mark.parametrize("path", sorted(STORED.glob("*.json")), ids=lambda path: path.stem)
def test_stored_certificates_still_pass(path):
    assert audit(path).passed


def test_a_model_with_wishes_is_not_called_the_users_own(write, tmp_path):
    path, file = write("map.txt", "S..\n..G"), tmp_path / "routes.json"
    verixrl.save_certificate(verixrl.find_options(path, avoid="0,1", slip=0), file)
    audited = verixrl.audit(file, path, avoid="0,1", slip=0)
    assert audited.passed and audited.compared_with.endswith("lost unless it avoids 0,1")
