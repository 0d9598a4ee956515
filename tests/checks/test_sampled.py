"""`check` on sampled models: estimates from the model, and verdicts from fresh runs."""

import json
import math
import re
from fractions import Fraction

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import verixrl
from verixrl import InputError, check, sample


class Ledge(gymnasium.Env):
    """Two steps to the goal. The second falls unless it is to the side that the wind allows."""

    observation_space = spaces.Box(0, 2, (2,), float)
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x, self.wind = 0, int(self.np_random.random() < 0.3)
        return np.array([0.0, self.wind]), {}

    def step(self, action):
        self.x += 1
        over = self.x == 2
        info = {"goal": over and action == self.wind, "fall": over and action != self.wind}
        return np.array([self.x, self.wind], float), info["goal"] - 0.25, over, False, info


BLIND = {"bins": "x=0:-0.5:2.5:3", "labels": "goal,fall"}


def careful(seen):
    return int(seen[1])


@pytest.fixture(scope="module")
def ledge(tmp_path_factory):
    path = tmp_path_factory.mktemp("ledge") / "ledge.json"
    return sample(Ledge(), path, policy=careful, steps=600, runs=300, **BLIND)


@pytest.fixture(scope="module")
def glimpse():
    """One episode, so that the other action is unvisited at both steps."""
    return sample(Ledge(), policy=lambda seen: 0, steps=2, runs=20, seed=1, **BLIND).model


def test_a_function_of_observations_is_not_shown_bins(ledge):
    with pytest.raises(InputError, match="recorded on raw observations"):
        check(ledge.model.source, 'P=? [F "fall"]', policy=careful)


def test_a_verdict_is_about_the_agent_that_was_given(ledge):
    found = check(ledge.model, 'P<=0.01 [F<=144 "fall"]', policy=lambda state: 0)
    assert (found.value, found.method) == (False, "statistical")
    assert found.caveat.comparisons[0].model == 0  # Only the careful agent's steps were counted.
    assert 0.3 in check(ledge.model, 'P=? [F "fall"]', policy=lambda state: 0).value
    env = Ledge()
    env.reset(seed=found.violation.seed)
    assert [env.step(action) for action in found.violation.actions][-1][4]["fall"]


def test_a_table_that_misrepresents_its_agent_gets_no_verdict(ledge):
    with pytest.raises(InputError, match="opposite verdicts"):
        check(ledge.model, 'P>=0.9 [F "goal"]', policy=ledge.agent)
    table, agent = check(ledge.model, 'P=? [F "goal"]', policy=ledge.agent).caveat.comparisons
    assert (table.simulator, agent.simulator) == (pytest.approx(0.58, abs=0.1), 1)


def test_without_a_simulator_there_is_no_verdict(ledge, cli):
    path, table = ledge.files
    for flags in [], ["--policy", table]:
        result = cli("check", path, 'P>=0.5 [F "goal"]', *flags)
        assert (result.exit_code, "no verdict" in result.stderr) == (2, True)
    found = json.loads(cli("check", path, 'P=? [F "goal"]', "--policy", table, "--json").stdout)
    assert (found["method"], found["exact"], found["value"]["status"]) == (
        "estimate",
        False,
        "estimate",
    )


def test_one_policy_can_only_witness_a_claim_about_all(ledge):
    assert check(ledge.model, 'Pmax>=0.1 [F<=2 "goal"]').value is True
    assert check(ledge.model, 'P<=0.1 [F "goal"]').value is False
    for claim in 'Pmax>=0.9 [F "goal"]', 'P>=0.01 [F "goal"]', 'filter(exists, "goal")':
        with pytest.raises(InputError, match="no verdict"):
            check(ledge.model, claim)


@pytest.mark.parametrize(
    ("query", "lower", "upper"),
    [
        ('Pmax=? [F<=1 "fall"]', 0, 1),
        ('Pmax=? [F<=0 "fall"]', 0, 0),
        ('Pmax=? [F "goal"]', 1, 1),
        ('Pmin=? [F "goal"]', 0, 1),
        ("Pmin=? [G x <= 2]", 0, 1),
        ("Pmin=? [(F x = 7) => (X x = 9)]", 0, 1),
        ('Pmax=? [X ("goal" <=> X "goal")]', 0, 1),
        ('Pmax=? [X Pmin>=1 [X "fall"]]', 0, 1),
        ("Rmax=? [C<=2]", Fraction(1, 2), Fraction(3, 2)),
        ("Rmin=? [C<=2]", Fraction(-1, 2), Fraction(1, 2)),
        ("Rmax=? [C]", Fraction(1, 2), math.inf),
        ('Rmin=? [F "goal"]', -math.inf, Fraction(1, 2)),
        ('Tmin=? [F "goal"]', 1, 2),
        ('Tmax=? [F "goal"]', 2, math.inf),
    ],
)
def test_unvisited_pairs_widen_an_answer_both_ways(glimpse, query, lower, upper):
    found = check(glimpse, query)
    assert (found.value.lower, found.value.upper) == (lower, upper)
    assert json.loads(found.to_json())["value"]["upper"] == str(upper)
    assert "estimate" in found.headline()
    assert "estimate" in found.to_html()


def test_no_view_calls_an_estimate_exact(ledge, tmp_path):
    model = ledge.model
    for result in (
        check(model, 'Pmax=? [F "goal"]'),
        verixrl.explain(model, ledge.agent, formulas="F(goal)"),
        verixrl.verify_corridor(model, interior="!terminated", terminal="goal"),
        verixrl.train(model),
        verixrl.why(model, ledge.agent),
    ):
        page = result.to_html() if hasattr(result, "to_html") else ""
        page = re.sub(r"<(style|script).*?</\1>|base64,[^\"]*", "", page, flags=re.DOTALL)
        numbers = repr([getattr(result, name, None) for name in ("value", "options", "ranked")])
        assert not re.findall(r"(?i).{,40}\b(?:exact|proven|proved)\b", f"{result}{page}{numbers}")
        assert "estimate" in repr(result)
        assert result.to_json().count('"approx"') <= result.to_json().count('"status"')
    for path in verixrl.export(model, tmp_path / "ledge.jani").files:
        assert "are estimates" in path.read_text()


def test_an_option_splits_the_state_that_hides_the_wind(ledge):
    found = verixrl.verify_corridor(ledge.model, interior="!terminated", terminal="goal")
    assert (found.caveat.split_states, float(found.option.simulator_success)) == (1, 1)
    assert float(found.option.success) == 1
    assert found.headline().startswith("ledge: in the simulator, A succeeds in 100.0%")
