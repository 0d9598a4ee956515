"""`action_order`, and what a result says about how it read the agent."""

import json
from fractions import Fraction

import numpy as np
import pytest

import verixrl
from verixrl import InputError

ORDER = "left,down,right,up"
GOAL = 'P=? [F "goal"]'
# Frozen Lake's best policy without a discount, which arrives with probability 14/17.
BEST = np.array([0, 3, 3, 3, 0, 0, 0, 0, 3, 1, 0, 0, 0, 2, 1, 0])
# A tie with a later column goes to the earlier one, as it does for the agent's own argmax.
Q_VALUES = 5.0 * (np.arange(4) >= BEST[:, None])


@pytest.fixture
def lake(write):
    return write("lake.txt", "SFFF\nFHFH\nFFFH\nHFFG\n")


def test_a_gymnasium_agent_on_the_same_lake_as_a_map(lake, write):
    rows = "".join(f"{n // 4},{n % 4},{action}\n" for n, action in enumerate(BEST))
    table = write("agent.csv", f"row,col,action\n{rows}")
    for agent in (BEST, Q_VALUES, np.eye(4)[BEST], lambda s: BEST[4 * s[0] + s[1]], table):
        found = verixrl.check(lake, GOAL, policy=agent, action_order=ORDER, slip="2/3")
        assert found.value.lower == Fraction(14, 17)
        assert "in the order west, south, east, north" in found.policy.reading
    assert "north, south, east, west" in str(verixrl.check(lake, GOAL, policy=BEST))


def test_every_command_takes_the_order_and_says_so(cli, lake, tmp_path):
    np.save(agent := tmp_path / "agent.npy", Q_VALUES)
    proof = tmp_path / "proof.json"
    for command in (
        ["check", lake, GOAL],
        ["options", lake, "--cell-size", 2],
        ["verify", lake, "--route", "S", "--cell-size", 2, "--certificate", proof],
        ["audit", proof, "--model", lake],
        ["explain", lake, "--formula", "F goal"],
        ["export", lake, "-o", tmp_path / "chain.prism"],
    ):
        command += ["--slip", "2/3", "--policy", agent, "--action-order", ORDER]
        reading = json.loads(cli(*command, "--json").stdout)["agent_reading"]
        assert "Q-values" in reading and "west, south, east, north" in reading
        assert reading in " ".join(cli(*command).stdout.split())


def test_a_simulator_gets_the_action_that_the_agent_meant():
    run = verixrl.sample(
        "gym:MountainCar-v0", bins="2,2", policy=lambda _: 0, action_order="1,2,0", steps=50, runs=2
    )
    start = min(run.model.initial)
    assert run.agent.probabilities.floats()[run.model.choice_start[start] + 1] == 1
    assert "in the order 1, 2, 0" in json.loads(run.to_json())["agent_reading"]


@pytest.mark.parametrize("order", ["left,down", "left,west,up,down", "a,b,c,d", f"{ORDER},wait"])
def test_an_order_names_each_action_once(lake, order):
    with pytest.raises(InputError, match="must name each of north, south, east, west once"):
        verixrl.load_policy(lake, BEST, action_order=order)


def test_an_order_that_cannot_apply_is_refused(lake):
    for agent in (None, verixrl.load_policy(lake, BEST)):
        with pytest.raises(InputError, match="action_order"):
            verixrl.check(lake, 'Pmax=? [F "goal"]', policy=agent, action_order=ORDER)


def test_odd_rows_do_not_turn_probabilities_into_q_values(write):
    lane = verixrl.load(write("lane.txt", "S.G..\n"), slip=0)
    table = np.tile([0.1, 0.1, 0.7, 0.1], (5, 1))
    table[4] = 0  # No run gets here.
    assert verixrl.check(lane, 'P=? [F<=2 "goal"]', policy=table).value.lower == Fraction(49, 100)
    table[1] = 0
    with pytest.raises(InputError, match=r"no action for state row=0, col=1.*a row of zeros"):
        verixrl.load_policy(lane, table)
    table[1] = [0.1, 0.1, 0.6, 0.1]
    with pytest.raises(InputError, match=r"most rows are probabilities.*If they are Q-values"):
        verixrl.load_policy(lane, table)
