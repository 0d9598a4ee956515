"""Certificates from `check` and `repair`: closed forms are proved, and lies are rejected."""

import json
import math
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

import verixrl
from tests.generate import mdp_of
from tests.theorems.forging import TINY, claimed, claiming, rejection, saved, uniform, vector
from verixrl.theorems import auditor

HALF, THIRD = Fraction(1, 2), Fraction(1, 3)


def gamble(cost=1, **more):
    """State 0 may wait for free, toss for the goal 2, or risk the trap 3. State 1 retries."""
    model = {
        0: {
            "wait": (0, {0: 1}),
            "toss": (cost, {1: HALF, 2: HALF}),
            "risk": (0, {2: THIRD, 3: 2 * THIRD}),
        },
        1: {"retry": (2 * cost, {0: 1})},
        2: {"wait": (0, {2: 1})},
        3: {"wait": (0, {3: 1})},
    }
    return mdp_of(model, labels={"goal": np.arange(4) == 2}, **more)


CLOSED_FORMS = [
    (1, 'Pmax=? [F "goal"]', 1),
    (1, 'Pmin=? [F "goal"]', 0),
    (1, 'Pmax=? [s!=1 U "goal"]', HALF),
    (1, "Pmin=? [G s!=3]", THIRD),
    (1, 'Rmin=? [F "goal"]', 4),  # V = 1 + (2 + V) / 2
    (1, 'Rmax=? [F "goal"]', math.inf),
    (1, "Rmin=? [F s=3]", math.inf),
    (1, 'Tmin=? [F "goal"]', 3),  # V = 1 + (1 + V) / 2
    (1, "Rmax=? [Cdiscount=0.5]", Fraction(12, 7)),  # V = 1 + (2 + V / 2) / 4
    (1, "Rmin=? [Cdiscount=0.5]", 0),
    (-1, 'Rmax=? [F "goal"]', -4),
    (-1, 'Rmin=? [F "goal"]', -math.inf),
]


@pytest.mark.parametrize(("cost", "query", "truth"), CLOSED_FORMS)
def test_closed_forms(cost, query, truth, tmp_path):
    certificate = saved(verixrl.check(gamble(cost), query), tmp_path)
    assert claimed(certificate) == {"value": (truth, truth)}
    assert verixrl.audit(tmp_path / "saved.json", gamble(cost)).passed
    for lie in (0, 10**9) if math.isinf(truth) else (truth - TINY, truth + TINY, "inf", "-inf"):
        assert "is claimed to be" in rejection(claiming(certificate, "value", lie))


def test_waiting_for_ever_proves_nothing(tmp_path):
    free = saved(verixrl.check(gamble(), 'Rmin=? [F "goal"]'), tmp_path)
    waiting = {"table": ["0", "1"], "index": [1, 0, 0, 1, 1, 1]}
    free["witnesses"]["property"] |= {"policy": waiting, "lower": vector(0, 2)}
    assert "never ends" in rejection(claiming(free, "value", 0))
    least = saved(verixrl.check(gamble(), 'Pmin=? [F "goal"]'), tmp_path)
    least["witnesses"]["property"]["lower"] = vector(THIRD, THIRD, 0, denominator=3)
    assert "least fixed point" in rejection(claiming(least, "value", THIRD))


def test_a_finite_reward_cannot_be_called_infinite(tmp_path):
    forged = saved(verixrl.check(gamble(), 'Rmin=? [F "goal"]'), tmp_path)
    for ranks in ([1, 1, 1], [2, 2, 1], [3, 2, 1], [2, 3, 1]):
        infinite = [*map(list, zip((0, 1, 3), ranks, strict=True))]
        forged["witnesses"]["property"] |= {"infinite": infinite, "lower": vector()}
        assert "infinite" in rejection(claiming(forged, "value", "inf"))


def test_a_bound_is_certified_in_every_start(tmp_path):
    mdp = gamble(initial={0: HALF, 3: HALF})
    proved = claimed(saved(verixrl.check(mdp, 'P<=0.9 [F "goal"]'), tmp_path))
    assert (proved["value from state 0"], proved["value from state 3"]) == ((1, 1), (0, 0))


def test_an_agent_is_certified_within_the_time_limit(tmp_path):
    lake, flags = "gym:FrozenLake-v1", {"time_limit": 6}
    agent = uniform(verixrl.load(lake, **flags))
    result = verixrl.check(lake, 'P=? [F "goal"]', policy=agent, **flags)
    # Three shortest paths miss the holes, and each step of one has the chance 1/4.
    assert claimed(saved(result, tmp_path)) == {"value": (Fraction(3, 4**6),) * 2}
    assert verixrl.audit(tmp_path / "saved.json", lake, policy=agent, **flags).agent_confirmed
    assert "time limit" in verixrl.audit(tmp_path / "saved.json", lake, policy=agent).rejection


def test_a_repair_or_its_impossibility_is_certified(tmp_path):
    mdp = gamble()
    waiting = verixrl.Policy.taking(mdp, mdp.choice_start[:-1])
    found = verixrl.repair(mdp, 'P>=0.9 [F "goal"]', waiting)
    assert claimed(saved(found, tmp_path)) == {"value": (1, 1)}
    assert verixrl.audit(tmp_path / "saved.json", mdp, policy=found.policy).agent_confirmed
    assert not verixrl.audit(tmp_path / "saved.json", mdp, policy=waiting).passed
    saved(verixrl.repair(mdp, "P>=0.9 [F s=3]", waiting), tmp_path)
    (best,) = verixrl.audit(tmp_path / "saved.json", mdp).statements
    assert (best.meaning, best.value.upper) == (
        "the greatest chance of reaching (s = 3)",
        2 * THIRD,
    )


def test_the_command_line(cli, tmp_path):
    path = tmp_path / "best.json"
    refused = cli("check", "two-ways", 'Pmax=? [F<=20 "goal"]', "--certificate", path)
    assert (refused.exit_code, "step bound" in refused.output, path.exists()) == (2, True, False)
    assert cli("check", "two-ways", 'Tmax=? [F "goal"]', "--certificate", path).exit_code == 0
    (statement,) = json.loads(cli("audit", path, "--json").stdout)["statements"]
    assert statement["value"] == "inf"
    assert cli("audit", path, "--model", "two-ways", "--slip", "0.2").exit_code == 1


@pytest.mark.parametrize(
    ("target", "text"),
    [
        (["=", ["!", ["variable", "s"]], ["number", "1"]], "((!s) = 1)"),
        (["<", ["number", "0"], ["variable", "s"], ["number", "1"]], "((0 < s) < 1)"),
    ],
)
def test_an_edited_condition_has_one_reading(target, text, tmp_path):
    certificate = saved(verixrl.check(gamble(), "Pmax=? [F s=0]"), tmp_path)
    certificate["witnesses"]["property"]["target"] = target
    assert auditor.audit(certificate)[0].meaning.endswith(text)


def test_a_mean_over_starts_is_called_so(tmp_path):
    model = replace(gamble(), initial={2: HALF, 3: HALF})
    mean = auditor.audit(saved(verixrl.check(model, 'P>=0.5 [F "goal"]'), tmp_path))[0]
    assert mean.lower == HALF and mean.meaning.endswith("on average over the 2 starts")


def test_the_time_limit_or_its_absence_is_stated(tmp_path):
    lake, query = "gym:FrozenLake-v1", 'Pmax=? [F "goal"]'
    (fact,) = auditor.audit(saved(verixrl.check(lake, query, time_limit=2), tmp_path))
    assert fact.upper == 0 and fact.meaning.endswith("a time limit of 2")
    saved(verixrl.check(lake, query, time_limit="none"), tmp_path)
    assert (
        "without its time limit of 100"
        in verixrl.audit(tmp_path / "saved.json", lake).compared_with
    )
