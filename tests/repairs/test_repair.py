import json
import random
from dataclasses import replace
from fractions import Fraction

import gymnasium
import numpy as np
import pytest
from scipy.stats import binomtest

import verixrl
from tests import reference
from tests.generate import mdp_of, random_rows

GAMMA, SLIP = Fraction(19, 20), Fraction(1, 10)
LAKE = "gym:FrozenLake-v1"


@pytest.mark.parametrize("seed", range(6))
def test_planted_decisions_are_blamed_and_mended(write, seed):
    rng = random.Random(seed)
    rows = random_rows(rng, 5, 5, walls=0)
    model = reference.grid_model(rows, GAMMA, SLIP)
    values, agent = reference.optimal(model, GAMMA)
    planted = rng.sample([s for s in model if rows[s[0]][s[1]] in "S." and values[s]], 3)
    for state in planted:
        outcomes = {
            a: sum(p * values[t] for t, p in to.items()) for a, (_, to) in model[state].items()
        }
        agent[state] = min(outcomes, key=outcomes.get)
    path = write("map.txt", "\n".join(rows))
    assert set() < {each.state for each in verixrl.why(path, agent).decisions} <= set(planted)
    bound = Fraction(int(values[0, 0] * 1000), 1000)
    found = verixrl.repair(path, f"R>={bound} [Cdiscount=0.95]", agent)
    changes = {each.state: each.after for each in found.changes}
    assert len(changes) <= 3 and found.is_minimal
    assert found.after.lower == reference.evaluate(model, agent | changes, GAMMA)[0, 0] >= bound
    for state in changes:
        fewer = agent | changes | {state: agent[state]}
        assert reference.evaluate(model, fewer, GAMMA)[0, 0] < bound


def test_safety_is_not_bought_by_standing_still(write):
    # One change at the start, into the wall, would avoid the hole.
    path = write("map.txt", "S.H.G\n.....")
    found = verixrl.repair(path, 'P<=0 [F "hole"]', lambda _: "east", slip=0)
    assert found.after.upper == 0 and found.goal[1].lower == 1 and len(found.changes) == 2
    assert found.overrides.lower == 2


def test_a_requirement_that_only_standing_still_meets_is_not_repaired(write):
    with pytest.raises(
        verixrl.InputError, match=r"only by not finishing.*tries to finish gets 100%"
    ):
        verixrl.repair(write("map.txt", "S.G"), "P<=0 [F col=1]", lambda _: "east", slip=0)


def test_a_detour_may_cost_some_of_the_goal_and_says_so(write):
    path = write("map.txt", ".....\nS...G\n.....\n..H..")
    agent = verixrl.check(path, 'Pmax=? [F "goal"]').optimal_policy
    found = verixrl.repair(path, "P<=0.2 [F row<2 & col=2]", agent)
    assert verixrl.check(path, found.query, policy=found).value is True
    assert 0.5 < found.goal[1].lower < found.goal[0].lower and "less often" in " ".join(
        str(found).split()
    )


def test_a_formula_and_a_cost_are_repaired(write):
    path = write("map.txt", "S...\n....\n...G")
    for query in ('P>=0.8 [F (row=2 & col=0 & F "goal")]', 'T<=7 [F "goal"]'):
        assert verixrl.check(path, query, policy=lambda _: "east").value is False
        found = verixrl.repair(path, query, lambda _: "east")
        checked = verixrl.check(path, query, policy=found.policy)
        assert checked.value is True and checked.quantity == found.after


def test_an_impossible_requirement_gives_the_best_and_writes_nothing(cli, tmp_path):
    np.save(agent := tmp_path / "down.npy", np.full(16, 1))
    output = tmp_path / "repaired.csv"
    command = "repair", LAKE, "--policy", agent, "-o", output, "--json", "--time-limit", "none"
    ran = cli(*command, 'P>=0.9 [F "goal"]')
    assert ran.exit_code == 1 and json.loads(ran.stdout)["best"]["lower"] == "14/17"
    assert not output.exists()
    views = "--report", tmp_path / "r.html", "--plot", tmp_path / "p.svg"
    found = json.loads(cli(*command, 'P>=14/17 [F "goal"]', *views).stdout)
    assert found["after"]["lower"] == "14/17" and found["changes"][0]["before"] == "down"
    checked = verixrl.check(LAKE, 'P=? [F "goal"]', policy=output, time_limit="none")
    assert checked.value.lower == Fraction(14, 17)


def episodes(env, act, count):
    """How many reach the goal, and the mean number of overrides."""
    wins = overrides = 0
    for seed in range(count):
        (observation, _), over = env.reset(seed=seed), False
        while not over:
            observation, reward, terminated, truncated, info = env.step(act(observation))
            over, overrides = terminated or truncated, overrides + info["overridden"]
        wins += reward > 0
    return wins, overrides / count


def rows_only():
    env = gymnasium.make("FrozenLake-v1")
    return gymnasium.wrappers.TransformObservation(
        env, lambda state: np.float32([state // 4]), gymnasium.spaces.Box(0, 3, (1,))
    )


@pytest.mark.parametrize("blind", [False, True])
def test_episodes_through_the_wrapper_confirm_the_repair(blind):
    env = rows_only() if blind else gymnasium.make("FrozenLake-v1")
    found = verixrl.repair(env, 'P>=0.6 [F "goal"]', lambda _: 1)
    assert found.needs_state == blind == ("environment's own state" in " ".join(str(found).split()))
    wins, overrides = episodes(found.wrap(env), lambda _: 1, 400)
    assert binomtest(wins, 400, float(found.after)).pvalue > 1e-3
    assert overrides == pytest.approx(float(found.overrides), rel=0.15)


def lake(**settings):
    return gymnasium.make("FrozenLake-v1", **settings)


def turned(env):
    return gymnasium.wrappers.TransformAction(env, lambda x: (x + 1) % 4, env.action_space)


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        (rows_only(), "other outcomes"),
        (lake(desc=["SFFF", "FHFH", "FFFH", "FHFG"]), "other outcomes"),
        (lake(desc=["FSFF", "FHFH", "FFFH", "HFFG"]), "in other states"),
        (lake(success_rate=0.5), "other outcomes"),
        (lake(max_episode_steps=20), "time limit is 20, not 100"),
        (turned(lake()), "other outcomes"),
    ],
)
def test_the_wrapper_refuses_an_environment_that_the_proof_is_not_about(env, cause):
    found = verixrl.repair(LAKE, 'P>=0.6 [F "goal"]', lambda _: 1)
    with pytest.raises(verixrl.InputError, match=cause):
        found.wrap(env)


@pytest.mark.parametrize("flags", [{}, {"start": "1,0"}, {"goal": "row = 3 & col >= 2"}])
def test_wrappers_that_change_nothing_that_matters_are_accepted(flags):
    found = verixrl.repair(LAKE, 'P>=0.6 [F "goal"]', lambda _: 1, **flags)
    assert found.wrap(gymnasium.wrappers.TransformReward(lake(), lambda reward: reward - 1))


def test_a_repair_of_rewards_needs_those_rewards():
    found = verixrl.repair(LAKE, "R>=0.5 [C]", lambda _: 1)
    assert found.wrap(lake())
    with pytest.raises(verixrl.InputError, match="other outcomes"):
        found.wrap(gymnasium.wrappers.TransformReward(lake(), lambda reward: reward - 1))


def test_the_wrapper_keeps_to_the_layout_of_a_saved_model(tmp_path):
    name, saved = "MiniGrid-LavaGapS5-v0", tmp_path / "gap.json.gz"
    verixrl.trace(f"gym:{name}", reset_seed=3, output=saved)
    found = verixrl.repair(saved, 'P>=1 [F "goal"]', lambda _: 2)
    assert episodes(found.wrap(gymnasium.make(name)), lambda _: 2, 10)[0] == 10


def test_an_environments_requirement_is_about_the_mean_over_its_starts():
    taxi, requirement = verixrl.load("gym:Taxi-v4"), 'P>=0.95 [F "goal"]'
    choices = verixrl.check(taxi, "Rmax=? [Cdiscount=0.95]").optimal_policy.support
    stuck = np.random.default_rng(0).choice(500, 12)
    choices[stuck] = taxi.choice_start[stuck]
    found = verixrl.repair(taxi, requirement, verixrl.Policy.taking(taxi, choices))
    checked = verixrl.check(taxi, requirement, policy=found)
    assert checked.value is True and checked.quantity == found.after
    assert found.before.upper < 0.95 < found.after.lower < 1


def test_a_table_with_gaps_is_not_guessed_at(write):
    with pytest.raises(verixrl.InputError, match="row=1"):
        agent = {(0, 0): "east", (0, 1): "east"}
        verixrl.repair(write("map.txt", "S.H\n..G"), 'P<=0 [F "hole"]', agent, slip=0)


def tossing(**more):
    """State 0 waits, or tosses for the goal 2 and the hole 3. State 1 waits, or goes to 2."""
    half = Fraction(1, 2)
    model = {
        0: {"wait": (0, {0: 1}), "go": (1, {2: half, 3: half})},
        1: {"wait": (0, {1: 1}), "go": (1, {2: 1})},
        2: {"wait": (0, {2: 1})},
        3: {"wait": (0, {3: 1})},
    }
    mdp = mdp_of(model, labels={"goal": np.arange(4) == 2, "hole": np.arange(4) == 3})
    return replace(mdp, **more), lambda state: "go" if state[0] == 0 else "wait"


@pytest.mark.parametrize("path", ['G !"hole"', 'X X !"hole"', 'F>=3 !"hole"'])
def test_no_wording_of_safety_is_met_by_waiting(path):
    model, agent = tossing()
    with pytest.raises(verixrl.InputError, match="only by not finishing"):
        verixrl.repair(model, f"P>=0.9 [{path}]", agent)


def test_one_start_cannot_finish_in_the_place_of_another():
    model, agent = tossing(initial=dict.fromkeys((0, 1), Fraction(1, 2)))
    with pytest.raises(verixrl.InputError, match="only by not finishing"):
        verixrl.repair(model, 'P<=0.1 [F "hole"]', agent)
    said = " ".join(str(verixrl.why(model, agent, 'P<=0.3 [F "hole"]')).split())
    assert "gets 25.0%" in said and "on average over the 2 starts" in said


def test_agents_are_compared_by_the_actions_in_which_they_differ():
    model, _ = tossing()
    agents = [lambda s, p=p: {"go": p, "wait": 1 - p} if s[0] < 2 else "wait" for p in (0.75, 1)]
    (decision,) = verixrl.compare(model, 'Pmin=? [F<=1 "hole"]', agents).decisions
    assert (decision.action, decision.better) == ("go", "wait")
    assert decision.cost.lower == Fraction(1, 8)
    (decision,) = verixrl.compare(model, 'Pmax=? [F<=1 "hole"]', agents).decisions
    assert (decision.action, decision.better) == ("wait", "go")


def test_a_policy_that_waits_is_not_said_to_finish():
    model, agent = tossing()
    with pytest.raises(verixrl.InputError, match=r"tries to finish gets 1,|\. Relax"):
        verixrl.repair(model, "R<=0.5 [C]", agent)


def test_a_reward_that_only_the_goal_pays_may_cost_time():
    found = verixrl.repair(LAKE, "R>=0.2 [C]", lambda _: "down", time_limit=30)
    assert found.after.lower == found.goal[1].lower >= Fraction(1, 5)


def test_a_time_that_no_decision_changes_is_refused():
    with pytest.raises(verixrl.InputError, match="no decision changes"):
        verixrl.repair(LAKE, "T<=5 [C<=9]", lambda _: "down", time_limit=3)


def test_a_repair_runs_out_of_time_as_seldom_as_it_can():
    found = verixrl.repair(LAKE, 'P<=0.2 [F "hole"]', lambda _: "down")
    numbers = {"left": 0, "down": 1, "right": 2, "up": 3}
    actions = {4 * each.state[0] + each.state[1]: numbers[each.after] for each in found.changes}
    table, playing = gymnasium.make("FrozenLake-v1").unwrapped.P, np.eye(16)[0]
    for _ in range(100):
        before, playing = playing, np.zeros(16)
        for state, chance in enumerate(before):
            for probability, successor, _, ends in table[state][actions.get(state, 1)]:
                playing[successor] += chance * probability * (not ends)
    # With one change fewer, 31% of the episodes would run out of time.
    assert playing.sum() <= (float(found.before) - 0.2) / 4
    assert playing.sum() == pytest.approx(1 - float(found.finishing[1]))
    assert "It finishes less often than before." in " ".join(str(found).split())


def test_safety_is_not_bought_by_running_out_of_time():
    # Seven changes meet the bound, but 70% of the episodes then run out of time.
    env = gymnasium.make("FrozenLake-v1", max_episode_steps=30)
    with pytest.raises(verixrl.InputError, match="only by not finishing"):
        verixrl.repair(env, 'P<=0.1 [F "hole"]', lambda _: 1)
