import json
import random
from fractions import Fraction

import gymnasium
import numpy as np
import pytest

import verixrl
from tests.explanations.worlds import ROOM, learned, world

MDP = world(ROOM)
TRUTH = "F(goal) & G(!hazard & !vase)"
HEADER = "episode,step,row,col,action\n"


def log(count, choose=None):
    rng, rows = random.Random(0), []
    bad = MDP.labels["hazard"] | MDP.labels["vase"]
    choices = learned(MDP, MDP.labels["goal"], bad).support
    for episode in range(count):
        state = rng.choice(np.flatnonzero(~bad & ~MDP.absorbing))
        for step in range(30):
            choice = choose(rng, state) if choose else choices[state]
            action = "" if MDP.absorbing[state] else MDP.action(choice)
            rows.append(f"{episode},{step},{state // 7},{state % 7},{action}\n")
            if not action:
                break
            state = MDP.successors[choice]
    return rows


def test_many_episodes_give_the_truth_in_any_order(write):
    rows = log(50)
    result = verixrl.explain(MDP, episodes=write("log.csv", HEADER + "".join(rows)))
    best = result.explanations[0]
    assert (best.formula, str(best.tally)) == (TRUTH, "50 of 50 logged episodes")
    assert float(best.satisfaction.lower) == pytest.approx(0.025 ** (1 / 50))
    assert json.loads(result.to_json())["parts"][1]["agent"]["tally"]["most"] == 0
    assert "confidence interval" in result.to_html()
    backwards = verixrl.explain(MDP, episodes=write("log.csv", HEADER + "".join(rows[::-1])))
    assert backwards.to_json() == result.to_json()
    with pytest.raises(verixrl.InputError, match="about an agent"):
        verixrl.save_certificate(result, write("proof.json", ""))


@pytest.mark.parametrize("count", [1, 2, 5])
def test_few_episodes_give_less_but_nothing_false(write, count):
    result = verixrl.explain(MDP, episodes=write("log.csv", HEADER + "".join(log(count))), top=1)
    weaker = {"F(goal)", "F(goal) & G(!hazard)", "F(goal) & G(!vase)", TRUTH}
    assert {each.formula for each in result.explanations} <= weaker


def test_random_episodes_give_no_formula(write):
    rows = log(50, lambda rng, state: 4 * state + rng.randrange(4))
    assert not verixrl.explain(MDP, episodes=write("log.csv", HEADER + "".join(rows))).fits


def test_an_ending_that_the_log_omits_is_not_guessed(write):
    path = write("log.csv", "episode,row,col,action\n1,9,8,east\n2,9,8,east\n2,9,9,\n")
    tally = verixrl.explain("two-ways", episodes=path, formulas="F(goal)").ranked[0].tally
    assert (tally.least, tally.most) == (1, 2)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("row,col,action\n0,0,east\n", "no column for episode"),
        (HEADER + "1,0,0,0,east\n1,1,5,5,east\n", "3: in two-ways, action 'east' cannot lead here"),
        (HEADER + "1,0,0,0,east\n1,0,0,1,east\n", "step 0 twice"),
        (HEADER + "1,0,0,0,\n1,1,0,1,east\n", "the episode goes on"),
        (HEADER + "1,0,0,0,2\n", "unknown action"),
        (HEADER + ",0,0,0,east\n", "episode is missing"),
        (HEADER + "NaN,0,0,0,east\n1,1,0,1,east\n", "episode is missing"),
        (HEADER + "1,0,0,0,\n", "no episode has an action"),
    ],
)
def test_a_bad_log_gets_one_line(cli, write, text, cause):
    result = cli("explain", "two-ways", "--episodes", write("log.csv", text))
    assert (result.exit_code, result.stderr.count("\n")) == (2, 1)
    assert cause in result.stderr


def test_it_takes_an_agent_or_its_log(write):
    for given in ({}, {"policy": "agent.csv", "episodes": write("log.csv", HEADER + log(1)[0])}):
        with pytest.raises(verixrl.InputError, match="one of `policy` and `episodes`"):
            verixrl.explain(MDP, **given)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", ["Taxi-v4", "minigrid:MiniGrid-Empty-Random-5x5-v0"])
def test_a_minari_dataset_is_read_as_it_was_run(name, tmp_path, monkeypatch):
    minari = pytest.importorskip("minari")
    from minari.data_collector import EpisodeBuffer

    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    env, rng, buffers, taken = gymnasium.make(name), random.Random(0), [], []
    if "Mini" in name:
        env = gymnasium.wrappers.FilterObservation(env, ["image", "direction"])
    mdp = verixrl.load(env, reset_seed=0)
    for _ in range(3):
        seen, actions, over = [env.reset(seed=0)[0]], [], False
        while len(actions) < 20 and not over:
            actions.append(rng.randrange(3))
            observation, _, over, *_ = env.step(actions[-1])
            seen.append(observation)
        if isinstance(seen[0], dict):
            seen = {key: [each[key] for each in seen] for key in seen[0]}
        unused = dict.fromkeys(("rewards", "terminations", "truncations"), [False] * len(actions))
        buffers.append(EpisodeBuffer(observations=seen, actions=actions, **unused))
        taken += actions
    spaces = {"observation_space": env.observation_space, "action_space": env.action_space}
    minari.create_dataset_from_buffers("log-v0", buffers, **spaces)
    episodes = verixrl.explain(mdp, episodes=tmp_path / "log-v0", formulas="F(goal)").episodes
    assert [mdp.choice_actions[x] for each in episodes.logged for x in each.choices] == taken
    assert all(mdp.initial[each.states[0]] == Fraction(1) for each in episodes.logged)
    with pytest.raises(verixrl.InputError, match="episode_0, step"):
        verixrl.explain("two-ways", episodes=tmp_path / "log-v0")


def rows_of(path, actions, episode=0):
    steps = zip(path, [*actions, ""], strict=True)
    return "".join(f"{episode},{t},{r},{c},{action}\n" for t, ((r, c), action) in enumerate(steps))


@pytest.mark.parametrize(
    ("action", "after"), [("east", (0, 1)), ("south", (1, 0)), ("west", (0, 0))]
)
def test_one_step_is_no_evidence(write, action, after):
    path = write("log.csv", HEADER + rows_of([(0, 0), after], [action]))
    assert not verixrl.explain("two-ways", episodes=path).fits


def test_the_indifferent_agent_starts_where_the_log_does(write):
    """Four steps from the goal, a random agent arrives in four one time in 4 ** 4."""
    mdp, path = world(["S......", ".......", "......G"]), [(2, col) for col in range(2, 7)]
    rows = (rows_of(path, ["east"] * 4, episode) for episode in range(9))
    log = write("log.csv", HEADER + "".join(rows))
    result = verixrl.explain(mdp, episodes=log, formulas="F(goal)")
    assert float(result.parts[0].indifferent) == pytest.approx(1 / 4**4)
    assert "from the log's starts" in result.policy.reading


def test_a_log_of_an_agent_with_memory_is_taken_as_it_ran(write):
    """It goes west to the key, and back east. Nothing in the state says which way it is going."""
    mdp, columns = world(["K...S..G"]), [*range(4, 0, -1), *range(8)]
    rows = (rows_of([(0, x) for x in columns], ["west"] * 4 + ["east"] * 7, n) for n in range(9))
    log = write("log.csv", HEADER + "".join(rows))
    best = verixrl.explain(mdp, episodes=log, formulas="F(key & F(goal))").ranked[0]
    assert best.tally.least == 9
    assert "too seldom" not in best.objection


def test_an_invariant_is_followed_no_longer_than_the_episodes(write):
    mdp = world(["S.H.H", "H.H..", "..H.H"], ends="")
    ring = [(0, 0), (0, 1), (1, 1), (2, 1), (2, 0), (2, 0), (2, 0)]
    rows = (rows_of(ring, ["east", "south", "south", "west", "west", "west"], n) for n in range(20))
    log = write("log.csv", HEADER + "".join(rows))
    result = verixrl.explain(mdp, episodes=log, formulas="G(!hazard)")
    assert result.parts[0].property == 'P=? [F<=6 "hazard"]'
    assert "kept throughout 20 of 20 logged episodes" in str(result)


def test_a_log_from_one_of_several_starts_is_compared_from_that_one(write):
    lake = write("lake.txt", "S........\n.........\n....S...G\n")
    rows = (rows_of([(2, col) for col in range(4, 9)], ["east"] * 4, n) for n in range(9))
    log = write("log.csv", HEADER + "".join(rows))
    result = verixrl.explain(lake, episodes=log, formulas="F(goal)", slip=0)
    assert float(result.parts[0].indifferent) == pytest.approx(1 / 4**4)
    assert result.storm_coverage.value == "map"
