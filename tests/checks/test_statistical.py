"""Answers from runs, beside closed forms and plain Gymnasium loops."""

import json
import math
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from fractions import Fraction
from multiprocessing import get_context

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.wrappers import TimeLimit, TransformObservation

from verixrl import InputError, check
from verixrl.checks import statistical
from verixrl.simulators.episodes import episode_seeds

AGENTS = """
def swing(seen):
    return 2 if seen[1] >= 0 else 0

def balance(seen):
    return int(seen @ [0.05, 0.3, 3, 1] > 0)

def push(seen):
    return 1
"""


class Uniform(gymnasium.Env):
    """Each step shows and pays a uniform number. One above 0.75 ends the episode."""

    observation_space = spaces.Box(0, 1, (1,), float)
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = np.array([0.5])
        return self.x, {}

    def draw(self):
        return self.np_random.uniform(size=1)

    def step(self, action):
        self.x = self.draw()
        info = {"size": {"x": self.x[0]}, "took": action} | ({"low": True} if self.x < 0.25 else {})
        return self.x, self.x[0], bool(self.x > 0.75), False, info


def idle(seen):
    return 0


def asked(query, env=None, policy=idle, **settings):
    return check(env or TimeLimit(Uniform(), 3), query, policy=policy, **settings)


@pytest.fixture
def agents(write):
    return f"py:{write('agents.py', AGENTS)}"


@pytest.mark.parametrize(
    ("path", "truth"),
    [
        ('F "terminated"', 1 - 0.75**3),
        ("F<=2 obs[0] > 0.75", 1 - 0.75**2),
        ("F<=0 obs[0] > 0.75", 0),
        ('F "truncated"', 0.75**3),
        ("F=2 obs[0] > 0.75", 1 - 0.75**2),  # An episode's last state stays.
        ("F>=9 info.low", 0.75**2 / 4),
        ('!"low" U reward > 0.75', (1 + 0.5 + 0.25) / 4),
        ('G !"low"', (1 + 0.5 + 0.25) / 4 + 0.5**3),
        ("G<=1 !info.low", 0.75),
        ("X (step > 0 & info.size.x < 0.1)", 0.1),
        ('F ("low" & X "terminated")', (1 + 0.75) / 16),
        ('G F "low"', 0.75**2 / 4),
        ('F G !"low"', 1 - 0.75**2 / 4),
        ('(F "low") & (F<=2 "terminated")', 1 / 16),
    ],
)
def test_a_path_formula_gets_its_closed_form(path, truth):
    found = asked(f"P=? [{path}]")
    assert (found.method, found.runs, found.confidence) == ("statistical", 1000, Fraction(99, 100))
    assert found.value.lower <= truth <= found.value.upper < found.value.lower + 0.085


@pytest.mark.parametrize(
    ("query", "truth"),
    [
        ("R=? [C]", (1 + 0.75 + 0.75**2) / 2),
        ("R=? [C<=2]", 1.75 / 2),
        ("R=? [Cdiscount=0.5]", (1 + 0.375 + 0.375**2) / 2),
        ('R=? [F<=1 "terminated"]', 0.875),
        ('T=? [F "terminated"]', (1 + 2 * 0.75 + 3 * 0.75**2) / (1 + 0.75 + 0.75**2)),
    ],
)
def test_a_mean_gets_its_closed_form(query, truth):
    found = asked(query, reward_range="0:3" if query[0] == "R" else None)
    assert found.value.lower <= truth <= found.value.upper < found.value.lower + 0.3
    if query[0] == "T":
        assert found.arrival.lower <= 1 - 0.75**3 <= found.arrival.upper
        assert found.cut_off == found.runs - found.fulfilled


@pytest.mark.parametrize("query", ['T<=50 [F "goal"]', 'T>=50 [F "goal"]', 'T<=50 [F<=2 "goal"]'])
def test_runs_and_the_exact_model_agree_that_a_missed_target_takes_for_ever(query):
    exact, sampled = (
        check("gym:FrozenLake-v1", query, policy=lambda _: 1, runs=runs) for runs in (None, 500)
    )
    assert exact.quantity == math.inf
    assert sampled.value is exact.value is (">" in query[:2])
    assert "not every run arrives" in str(sampled)


def test_a_rare_miss_is_waited_for_before_a_mean_time_is_bounded():
    query = 'T<=15 [F "terminated"]'
    assert asked(query, TimeLimit(Uniform(), 16)).value is False  # One run in 100 is too long.
    assert asked(query, TimeLimit(Uniform(), 60)).value is True


def test_mountain_car_needs_no_set_up(agents, cli):
    def run(query, *flags):
        return cli("check", "gym:MountainCar-v0", query, "--policy", f"{agents}:swing", *flags)

    quick = json.loads(run('P=? [F<=100 "goal"]', "--runs", 100, "--json").stdout)
    assert (quick["method"], quick["runs"], quick["confidence"]) == ("statistical", 100, 0.99)
    assert Fraction(quick["value"]["lower"]) == 0
    assert Fraction(quick["value"]["upper"]) == pytest.approx(1 - 0.005 ** (1 / 100))
    assert run('P>=0.05 [F<=100 "goal"]').exit_code == 1
    time = json.loads(run('T=? [F "goal"]', "--runs", 100, "--json").stdout)
    assert time["value"]["approx"] == pytest.approx(119.4, abs=1.5)
    assert time["arrival"]["approx"] == 1


def test_a_pole_that_never_falls_is_decided_in_under_100_episodes(agents):
    found = check("gym:CartPole-v1", 'P>=0.9 [G !"fallen"]', policy=f"{agents}:balance")
    assert found.value is True
    assert math.log(0.005, 0.9) < found.runs < 100


def test_a_violation_can_be_replayed(agents, tmp_path):
    found = check("gym:CartPole-v1", 'P>=1 [G !"fallen"]', policy=f"{agents}:push")
    env = gymnasium.make("CartPole-v1")
    env.reset(seed=found.violation.seed)
    ends = [env.step(action)[2] for action in found.violation.actions]
    assert (found.value, ends) == (False, [False] * (len(ends) - 1) + [True])
    assert f"seed {found.violation.seed}" in str(found)
    assert "confidence interval" in found.to_html()
    found.plot().savefig(tmp_path / "runs.svg")


def test_the_seed_of_an_episode_replays_it_alone():
    best = asked("R=? [C]", reward_range=(0, 3), runs=50, seed=5).greatest
    assert best.seed != 5
    assert asked("R=? [C]", reward_range=(0, 3), runs=1, seed=best.seed).greatest == best


def coin(seen, rng):
    return int(rng.random() < 0.3)


def test_the_answer_depends_on_the_seed_and_not_on_the_workers(monkeypatch):
    def answer(**settings):
        return asked("P=? [X info.took]", policy=coin, runs=400, **settings)

    alone = answer(jobs=1)
    assert alone.value.lower < 0.3 < alone.value.upper
    assert answer(seed=1).value != alone.value
    monkeypatch.setattr(statistical, "_WORTH_FORKING_SECONDS", 0)
    assert answer(jobs=2).to_json() == alone.to_json()
    for executor in ProcessPoolExecutor(1, get_context("fork")), ThreadPoolExecutor(2):
        with executor:
            assert answer(executor=executor).to_json() == alone.to_json()


class OwnGenerator(Uniform):
    def __init__(self):
        self.rng = np.random.default_rng(0)

    def draw(self):
        return self.rng.uniform(size=1)


class GlobalGenerator(Uniform):
    def draw(self):
        return np.random.uniform(size=1)


def reading_the_original():
    env = Uniform()
    return TransformObservation(env, lambda _: env.x, env.observation_space)


@pytest.mark.parametrize("make", [OwnGenerator, GlobalGenerator, reading_the_original])
def test_episodes_are_independent_where_copies_would_not_be(make, monkeypatch):
    monkeypatch.setattr(statistical, "_WORTH_FORKING_SECONDS", 0)
    found = asked("P=? [X obs[0] < 0.01]", make(), jobs=2)
    assert 3 <= found.fulfilled <= 20


def test_a_table_plays_the_episodes_of_a_plain_gymnasium_loop(tmp_path):
    path, env = tmp_path / "best.csv", gymnasium.make("FrozenLake-v1")
    best = check("gym:FrozenLake-v1", 'Pmax=? [F "goal"]', save_policy=path).optimal_policy

    def wins(seed):
        state, over = env.reset(seed=seed)[0], False
        while not over:
            state, reward, *ends, _ = env.step(best.predict(state)[0])
            over = any(ends)
        return reward

    found = check("gym:FrozenLake-v1", "P=? [F row = 3 & col = 3]", policy=path, runs=100)
    assert found.fulfilled == sum(map(wins, episode_seeds(0, 100)))


@pytest.mark.parametrize(
    ("query", "settings", "message"),
    [
        ('P>=0.58 [F "terminated"]', {"runs": 200}, "undecided after 200 runs"),
        ("P>=1 [G obs[0] < 2]", {"runs": 50}, "cannot show that something never happens"),
        ("T=? [F obs[0] > 2]", {"runs": 50}, "none of 50 runs arrives"),
        ("R=? [C]", {}, "Pass `reward_range`"),
        ("R=? [C]", {"reward_range": "0:1"}, "must hold the total of every run"),
        ("R=? [C]", {"reward_range": "3:1"}, "LOW below HIGH"),
        ('P<=0.1 [F "lwo"]', {"runs": 200}, 'has "lwo"; the labels are "low", "terminated"'),
        ("P<=0.1 [F info.lwo]", {"runs": 200}, "has info.lwo"),
        ("P=? [F speed > 1]", {}, "speed is not one of"),
        ("P=? [F obs[1] > 0]", {}, r"no entry obs\[1\]"),
        ("P=? [F info.size.x < 0.1]", {}, "step 0 has no info.size.x"),
        ("P=? [X obs[0]]", {}, "is a number"),
        ('P=? [F P>0.5 [X "low"]]', {}, "one P, R or T operator"),
        ('S=? ["low"]', {}, "one P, R or T operator"),
        ('T=? [G "low"]', {}, "needs a target"),
        ('P=? [F "low"]', {"confidence": 99}, "`confidence` must be"),
        ('P=? [F "low"]', {"runs": 0}, "`runs` must be"),
        ('P=? [F "low"]', {"start": "x=1"}, "`start`"),
    ],
)
def test_what_runs_cannot_answer_is_refused(query, settings, message):
    with pytest.raises(InputError, match=message):
        asked(query, **settings)


def test_a_file_of_properties_is_answered_by_runs(agents, cli, write):
    def run(text):
        given = write("pole.props", text), "--policy", f"{agents}:push", "--json"
        return cli("check", "gym:CartPole-v1", *given)

    found = json.loads(run('"soon": P>=0.5 [F<=20 "fallen"]; P<=0.5 [F obs[0] > 0.1]').stdout)
    assert [each["value"] for each in found["results"]] == [True, False]
    assert "cannot use the file's fallen" in run('label "fallen" = false; P>0 [F "fallen"]').stderr


def test_an_episode_that_never_ends_needs_a_step_bound():
    env = gymnasium.make("Pendulum-v1").unwrapped
    still = {"policy": lambda seen: np.zeros(1, np.float32), "runs": 1}
    assert asked("P=? [G<=20 obs[2] < 9]", env, **still).fulfilled == 1
    with pytest.raises(InputError, match="no time limit"):
        asked("P=? [G true]", env, **still)
