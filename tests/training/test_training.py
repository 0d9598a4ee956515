import json
import math
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

import verixrl
from tests.generate import mdp_of
from verixrl.agents.behaviours import greedy, noisy, softmax
from verixrl.agents.loading import load_policy
from verixrl.agents.q_learning import learn, whole
from verixrl.core.policy import deciding
from verixrl.solvers import Problem, Values
from verixrl.training.api import train

HALF = Fraction(1, 2)
GAMBLE = mdp_of(
    {
        0: {"bet": (0, {0: HALF / 2, 1: HALF / 2, 2: HALF}), "cash": (2, {2: Fraction(1)})},
        1: {"bet": (1, {1: Fraction(1)})},
        2: {"bet": (0, {2: Fraction(1)})},
    }
)


def test_q_values_approach_the_closed_form():
    # V(1) = 10, so betting is worth V(0) = 0.9 (V(0) + 10) / 4.
    assert learn(whole(GAMBLE), seed=0, sweeps=10**6) == pytest.approx(
        [2.25 / 0.775, 2, 10, 0], rel=0.01
    )


def test_exits_pay_their_payoffs_and_a_learner_can_minimise():
    problem = Problem.on(GAMBLE, np.array([0]), lambda exits: Values.constant(4, len(exits)))
    assert learn(problem, seed=0) == pytest.approx([0.9 * (5.6 / 4 + 3), 5.6], rel=0.01)
    least = learn(replace(problem, maximize=False), seed=0)
    assert least == pytest.approx([2.7 / 0.775, 5.6], rel=0.01)


def test_the_seed_decides_the_samples():
    first, again, other = (learn(whole(GAMBLE), seed=seed, sweeps=50) for seed in (1, 1, 2))
    assert first.tolist() == again.tolist() != other.tolist()


def test_softmax_and_noise():
    q_values = np.array([1.0, 0, 0, 0])
    soft = softmax(GAMBLE, q_values, 0.5).probabilities
    assert float(soft[0]) == pytest.approx(1 / (1 + math.exp(-2)), abs=2e-6)
    shaky = noisy(greedy(GAMBLE, q_values), Fraction(1, 10)).probabilities
    assert [shaky[each] for each in range(4)] == [Fraction(19, 20), Fraction(1, 20), 1, 1]


@pytest.mark.parametrize(
    ("model", "best"),
    [
        ("two-ways", 0.35979186575148964),
        ("gym:CliffWalking-v1", -9.7331583344),
        ("gym:Taxi-v4", 1.7299300168),
    ],
)
def test_training_reaches_the_known_optimum(model, best):
    agent = train(model)
    assert float(agent.value) == pytest.approx(best, rel=1e-3)
    assert agent.estimate == pytest.approx(best, rel=0.02)


def test_too_little_training_shows_in_the_true_value():
    assert float(train("two-ways", sweeps=3).value) < 0.3


@pytest.mark.parametrize(
    ("name", "options"),
    [("a.csv", {}), ("a.npy", {}), ("a.csv", {"temperature": 0.01, "noise": 0.1})],
)
def test_the_saved_agent_is_the_learned_one(tmp_path, name, options):
    agent = train("two-ways", tmp_path / name, sweeps=500, **options)
    again = load_policy("two-ways", tmp_path / name)
    for choice in np.flatnonzero(deciding(agent.model)[agent.model.choice_states]):
        assert again.probabilities[choice] == agent.policy.probabilities[choice]


def test_a_formula_changes_the_route(write):
    room = write("room.txt", "SFG\nFFF\n")
    agent = train(room, formula="F(goal) & G(!wet)", predicates="wet=row=0&col=1", slip=0)
    assert (agent.satisfaction.lower, agent.needs_memory) == (1, False)
    assert float(agent.value) == pytest.approx(0.95**4)


def test_an_agent_with_memory_is_a_policy_of_the_saved_product(cli, write, tmp_path):
    hall, table = write("hall.txt", "FFSFG\n"), tmp_path / "agent.csv"
    formula = ["--formula", "F(key & F(goal))", "--predicates", "key=col=0", "--slip", 0]
    result = json.loads(cli("train", hall, "-o", table, "--json", *formula).stdout)
    assert result["needs_memory"]
    assert result["value"]["approx"] == pytest.approx(0.95**6)
    product = tmp_path / "agent.product.prism"
    checked = verixrl.check(product, 'P=? [F (col=0 & F "goal")]', policy=table)
    assert json.loads(checked.to_json())["value"]["lower"] == "1"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "a.pkl"], "unknown format"),
        (["-o", "a.npy", "--noise", "0.1"], "only a greedy agent"),
        (["-o", "a.csv", "--sweeps", "0"], "--sweeps must be"),
        (["-o", "a.csv", "--seed", "-1"], "--seed must"),
        (["-o", "a.csv", "--temperature", "-1"], "temperature must be"),
        (["-o", "a.csv", "--predicates", "goal"], "needs --formula"),
    ],
)
def test_bad_requests_write_nothing(cli, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    result = cli("train", "two-ways", *arguments)
    assert (result.exit_code, list(tmp_path.iterdir())) == (2, [])
    assert message in result.stderr
