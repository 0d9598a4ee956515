import json
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from scipy.stats import binomtest, norm

import verixrl
from tests.worlds.plain import fuzz, plain
from verixrl import InputError, load, sample
from verixrl.simulators.abstractions import actions_of, binning, bins_of
from verixrl.simulators.fresh_runs import caveat

STORED = Path(__file__).parent / "stored" / "sampled-1.json"
LAKE = {"const": "desc=[SFF,FHF,FFG],success_rate=0.8", "labels": "goal=state=8,hole=state=4"}


class Line(gymnasium.Env):
    """Walk from 0 to the goal beyond 4, through mud at 1. `fails_at` counts steps to a failure."""

    observation_space = spaces.Box(0, 5, (1,), float)
    action_space = spaces.Box(-1, 1, (1,), float)

    def __init__(self, fails_at=-1, failure=KeyboardInterrupt):
        self.fails_at, self.failure = fails_at, failure

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.np_random.uniform(0, 0.5, 1)
        return self.x, {}

    def step(self, action):
        self.fails_at -= 1
        if self.fails_at == 0:
            raise self.failure
        self.x = np.clip(self.x + action, 0, 5)
        info = {"goal": self.x[0] >= 4, "mud": 1 <= self.x[0] < 2}
        return self.x, float(info["goal"]) - info["mud"] / 8, info["goal"], False, info


ON_LINE = {"bins": 5, "actions": 3, "labels": "goal,mud", "episode_steps": 40, "runs": 60}


def onward(observation, rng):
    return np.clip(rng.normal(0.4, 0.5, 1), -1, 1)


def round_the_lake(state):
    return 1 if state in (2, 5, 3) else 2


def test_frequencies_approach_the_table():
    result = sample("gym:FrozenLake-v1", steps=12_000, runs=200, **LAKE)
    true = plain(load("gym:FrozenLake-v1", const=LAKE["const"]), lambda row, col: 3 * row + col)
    found = plain(result.model, lambda state, ended, unvisited: -1 if unvisited else state)
    assert result.caveat.unvisited == 0
    for state, choices in true.items():
        for (paid, outcomes), (mean, seen) in zip(
            choices.values(), found[state].values(), strict=True
        ):
            assert seen == pytest.approx(outcomes, abs=0.1)
            assert mean == pytest.approx(paid, abs=0.1)
    (comparison,) = result.caveat.comparisons
    assert comparison.agrees
    assert comparison.interval == pytest.approx(
        binomtest(comparison.successes, 200).proportion_ci()
    )


def test_a_gaussian_agent_is_recorded_by_its_nearest_actions():
    result = sample(Line(), policy=onward, steps=4000, **ON_LINE)
    shares = result.agent.probabilities.floats().reshape(-1, 3)[min(result.model.initial)]
    assert shares == pytest.approx(np.diff(norm(0.4, 0.5).cdf([-9, -0.5, 0.5, 9])), abs=0.05)


def test_networks_are_sampled_from_their_own_distributions(tmp_path):
    import torch
    from stable_baselines3 import PPO

    def saved(env, bias):
        agent = PPO("MlpPolicy", env, policy_kwargs={"log_std_init": np.log(0.5)}, seed=0)
        torch.nn.init.zeros_(agent.policy.action_net.weight)
        agent.policy.action_net.bias.data = torch.tensor(bias)
        agent.save(tmp_path / "agent.zip")
        return agent

    def shares(env, policy, **flags):
        tally = sample(env, policy=policy, steps=1000, **flags | {"runs": 1}).recording.agent
        return np.bincount(tally.action, tally.count, 3) / sum(tally.count)

    live, file = saved(Line(), [0.4]), str(tmp_path / "agent.zip")
    normal = pytest.approx(np.diff(norm(0.4, 0.5).cdf([-9, -0.5, 0.5, 9])), abs=0.05)
    assert shares(Line(), live, sampled=True, **ON_LINE) == normal
    assert shares(Line(), f"sampled:{file}", **ON_LINE) == normal
    assert shares(Line(), file, **ON_LINE).tolist() == [0, 1, 0]
    saved("FrozenLake-v1", np.log([0.1, 0.2, 0.3, 0.4], dtype="f").tolist())
    assert shares("gym:FrozenLake-v1", f"sampled:{file}") == pytest.approx(
        [0.1, 0.2, 0.3, 0.4], abs=0.05
    )
    with pytest.raises(InputError, match="trained on 16 states"):
        shares("gym:Taxi-v4", file)


def test_the_seed_decides_the_result():
    texts = [
        sample(Line(), policy=onward, steps=200, seed=seed, **ON_LINE).recording.to_json()
        for seed in (1, 1, 2)
    ]
    assert texts[0] == texts[1] != texts[2].replace('"seed": 2', '"seed": 1')


def test_too_coarse_an_abstraction_is_called_so():
    def comparison(abstraction):
        result = sample(
            "gym:FrozenLake-v1",
            const="is_slippery=false",
            abstraction=abstraction,
            labels={"goal": lambda state, info: state == 15},
            steps=4000,
            runs=40,
        )
        return result.caveat.comparisons[0]

    fine = comparison(lambda state, info: {"row": state // 4, "col": state % 4})
    assert (fine.model, fine.simulator, fine.agrees) == (1, 1, True)
    coarse = comparison(lambda state, info: {"row": state // 4})
    assert (coarse.simulator, coarse.agrees) == (0, False)
    assert "the abstraction is too coarse" in str(coarse)


def test_unvisited_pairs_are_never_safe():
    result = sample(Line(), steps=3, **ON_LINE | {"episode_steps": 3}, policy=lambda x: [1.0])
    model = result.model
    untried = model.labels["unvisited"][model.successors].sum() - len(model.actions)
    assert untried == result.caveat.unvisited == result.caveat.pairs - 3
    assert [name for name, mask in model.labels.items() if mask[-1]] == ["mud", "unvisited"]
    assert model.absorbing[-1]
    assert model.rewards[model.n_choices - 1] == model.rewards.used()[0] == -0.125
    assert result.caveat.comparisons[0].unvisited == 1
    assert not load(model, goal="state >= 0").labels["goal"][-1]


def test_a_held_action_misses_no_label():
    result = sample(Line(), steps=50, hold=2, policy=lambda x: [1.0], **ON_LINE)
    run = result.model.estimate.agent_runs[0]
    assert [state[:3] for state in result.model.states(run)] == [(0, 0, 0), (2, 0, 1), (4, 1, 0)]


@pytest.mark.parametrize("stop", [KeyboardInterrupt, SystemExit(130)])
def test_sampling_survives_interruption_and_resumes(stop, tmp_path):
    path, given = tmp_path / "line.json", ON_LINE | {"policy": onward, "steps": 900}
    stopped = sample(Line(500, stop), path, **given)
    assert stopped.interrupted
    assert 0 < load(path).estimate.steps == stopped.caveat.steps < 500
    with pytest.raises(RuntimeError):
        sample(Line(200, RuntimeError), path, resume=True, **given)
    assert load(path).estimate.steps > stopped.caveat.steps
    done = sample(Line(), path, resume=True, **given)
    assert done.caveat.steps >= 900
    assert done.recording.runs[: len(stopped.recording.runs)] == stopped.recording.runs
    with pytest.raises(InputError, match="other bins"):
        sample(Line(), path, resume=True, **given | {"bins": 6})
    assert plain(load(path)) == plain(done.model)


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    path = tmp_path_factory.mktemp("lake") / "lake.json"
    sample("gym:FrozenLake-v1", path, policy=round_the_lake, steps=3000, runs=50, **LAKE)
    return path


@pytest.mark.parametrize(
    "arguments",
    [
        ["options"],
        ["verify", "--interior", "!terminated", "--terminal", "goal"],
        ["explain", "--policy", "lake.policy.csv"],
        ["check", 'P=? [F "goal"]', "--policy", "lake.policy.csv"],
        ["check", 'Pmax=? [!"hole" U "goal"]'],
        ["export", "-o", "lake.prism"],
        ["train", "-o", "agent.csv"],
    ],
    ids=lambda arguments: arguments[0],
)
def test_every_command_says_that_the_model_is_estimated(arguments, lake, cli, monkeypatch):
    monkeypatch.chdir(lake.parent)
    result = cli(arguments[0], lake, *arguments[1:])
    assert result.exit_code == 0, result.stderr
    shown = Path("lake.prism").read_text() if "export" in arguments else result.stdout
    text = " ".join(shown.split())
    assert "about a model estimated from" in text
    assert "in 50 fresh runs" in text


def test_reports_and_certificates_say_that_the_model_is_estimated(lake, tmp_path):
    agent = lake.with_suffix(".policy.csv")
    for result in verixrl.find_options(lake), verixrl.explain(lake, agent):
        assert "about a model estimated from" in result.to_html()
        verixrl.save_certificate(result, tmp_path / "proof.json")
        audit = verixrl.audit(tmp_path / "proof.json", lake)
        assert (audit.passed, audit.estimated_from) == (True, "FrozenLake-v1")
        assert "only an estimate" in " ".join(str(audit).split())


def test_the_recorded_agent_is_compared_with_its_own_runs(lake):
    model = load(lake)
    agent = verixrl.load_policy(model, lake.with_suffix(".policy.csv"))
    (comparison,) = verixrl.explain(model, agent, formulas="F(goal)").caveat.comparisons
    ends = [run[-1] for run in model.estimate.agent_runs]
    assert comparison.successes == model.labels["goal"][ends].sum()
    assert caveat(load(lake, start="5")).comparisons[0].runs == 0
    assert caveat(load("two-ways")) is None


def test_the_stored_file_opens():
    model = load(STORED)
    assert (model.n_states, model.estimate.simulator) == (5, "FrozenLake-v1")
    assert caveat(model).comparisons[0].runs == 50


def test_a_file_cannot_have_a_module_imported(write, monkeypatch, tmp_path):
    write("my_lakes.py", "")
    monkeypatch.syspath_prepend(tmp_path)
    path = write("a.json", STORED.read_text().replace("FrozenLake", "my_lakes:FrozenLake"))
    assert "`simulator` gym:my_lakes:FrozenLake-v1" in str(caveat(load(path)))
    assert "my_lakes" not in sys.modules
    assert caveat(load(path, simulator="gym:my_lakes:FrozenLake-v1")).comparisons[0].runs == 50


def test_fuzzed_files(write):
    pieces = [*'019-,[]"', "null", "true", "1e400", "NaN", "9" * 30, "[" * 3000]
    fuzz(lambda text: load(write("a.json", text)), STORED.read_text(), pieces, 500)


def test_fuzzed_bins_and_actions():
    pieces, space = [*"019-,:=[]x ./", "e999", "nan", "9" * 400], spaces.Box(-1, 1, (2,))
    fuzz(lambda text: binning(bins_of(text, space), space), "x=0:-1:1:20,v=1:5", pieces)
    fuzz(lambda text: actions_of(text, space), "a=[0,1],b=[-1,0.5]", pieces)


def test_bins_reach_into_dictionaries_and_clip():
    space = spaces.Dict({"b": spaces.Discrete(3, start=-1), "a": spaces.Box(0, 1, (2,))})
    abstraction = binning(bins_of("first=0:4, k=2:3, far=1:10:20:5", space), space)
    assert abstraction({"b": 1, "a": np.array([0.5, 99])}, {}) == {"first": 2, "k": 2, "far": 4}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("two-ways", "needs gym:ID"),
        ("gym:CartPole-v1", "Pass --bins"),
        ("gym:CartPole-v1 --bins 5", "entry 1 has no bounds"),
        ("gym:CartPole-v1 --bins 5,5", "one count, 4 counts"),
        ("gym:CartPole-v1 --bins x=4:5", "index from 0 to 3"),
        ("gym:CartPole-v1 --bins x=0:1:-1:5", "LOW below HIGH"),
        ("gym:CartPole-v1 --bins terminated=0:5", "already the name"),
        ("gym:Pendulum-v1 --bins 5", "Pass --actions"),
        ("gym:Pendulum-v1 --bins 5 --actions a=9,b=0", "action 9 is not in"),
        ("gym:Taxi-v4 --labels goal=x=1", "x is not a variable"),
        ("gym:Taxi-v4 --labels success", "which labels are unsafe"),
        ("gym:Taxi-v4 --unsafe crash", "not among the labels"),
        ("gym:Taxi-v4 --coordinates x", "no variable 'x'"),
        ("gym:Taxi-v4 --steps 0", "--steps must be"),
        ("gym:Taxi-v4 --policy absent.zip", "no such file"),
        ("gym:Taxi-v4 -o model.txt", "End the name in .json"),
        ("gym:Taxi-v4 -o absent/model.json", "folder does not exist"),
    ],
)
def test_bad_input_is_refused_before_the_work(arguments, message, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = cli("sample", "-o", "model.json", *arguments.split())
    assert (result.exit_code, result.stderr.count("\n"), list(tmp_path.iterdir())) == (2, 1, [])
    assert message in result.stderr


def test_an_agent_that_does_not_fit_is_refused():
    with pytest.raises(InputError, match="unknown action '7'"):
        sample("gym:FrozenLake-v1", policy=lambda state: 7)


def test_json(cli, tmp_path):
    result = cli("sample", "gym:Blackjack-v1", "-o", tmp_path / "a.json", "--steps", 99, "--json")
    assert (
        json.loads(result.stdout)["estimated"]["steps"] == load(tmp_path / "a.json").estimate.steps
    )
