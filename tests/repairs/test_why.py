import json
import random
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

import verixrl
from tests import reference
from tests.generate import mdp_of, random_model, random_rows
from verixrl.core.policy import Policy
from verixrl.core.rationals import Rationals
from verixrl.repairs.blame import blame

GAMMA = Fraction(9, 10)
LAKE = "gym:FrozenLake-v1"


def random_case(seed, stochastic=True):
    rng = random.Random(seed)
    model = random_model(rng, 9)
    labels = {"a": np.arange(9) == 8, "b": np.arange(9) == 7}
    mdp = mdp_of(model, GAMMA, labels=labels)
    if stochastic:
        weights = Rationals.of(rng.choice([0, 0, 1, 2]) for _ in range(mdp.n_choices))
        return mdp, Policy.weighted(mdp, weights)
    taken = {state: rng.choice(list(actions)) for state, actions in model.items()}
    return model, mdp, taken


@pytest.mark.parametrize(
    "query",
    [
        "Rmax=? [Cdiscount=0.9]",
        "Rmin=? [Cdiscount=0.5]",
        'Pmax=? [F "a"]',
        'Pmin=? [F "a"]',
        'Pmax=? [G !"a"]',
        'Pmax=? [!"b" U<=6 "a"]',
        'Pmin=? [F<=7 "a"]',
        'Pmax=? [F ("a" & F "b")]',
        'Pmax=? [G ("a" => X !"b")]',
        "Rmax=? [C<=5]",
    ],
)
def test_the_costs_add_up_exactly_to_the_gap(query):
    gaps = []
    for seed in range(12):
        mdp, agent = random_case(seed)
        found, checked = verixrl.why(mdp, agent, query), verixrl.check(mdp, query, policy=agent)
        best = checked.maximum if "max" in query else checked.minimum
        assert (found.quantity, found.best) == (checked.value, best)
        costs = [each.cost.lower for each in found.decisions]
        assert all(each.cost.is_exact for each in found.decisions)
        assert sum(costs) == found.gap.lower == abs(best.lower - checked.value.lower)
        assert costs == sorted(costs, reverse=True) and all(cost > 0 for cost in costs)
        gaps.append(found.gap.lower)
    assert any(gaps)


@pytest.mark.parametrize("seed", range(8))
def test_each_cost_is_the_value_of_that_states_regret(seed):
    model, mdp, taken = random_case(seed, stochastic=False)
    best = reference.optimal(model, GAMMA)[0]
    expected = {}
    for state, action in taken.items():
        reward, outcomes = model[state][action]
        regret = best[state] - reward - GAMMA * sum(p * best[t] for t, p in outcomes.items())
        paying = {s: {a: (regret * (s == state), model[s][a][1])} for s, a in taken.items()}
        expected[state,] = reference.evaluate(paying, taken, GAMMA)[0]
    found = verixrl.why(mdp, {(state,): action for state, action in taken.items()})
    assert {each.state: each.cost.lower for each in found.decisions} == {
        state: cost for state, cost in expected.items() if cost
    }
    for each in found.decisions[:2]:
        mended = taken | {each.state[0]: each.better}
        assert each.alone.lower == reference.evaluate(model, mended, GAMMA)[0]


@pytest.mark.parametrize(
    "query", ["Rmax=? [Cdiscount=0.95]", 'Pmax=? [F<=40 "goal"]', 'Pmin=? [F "hole"]']
)
def test_enclosed_costs_hold_the_exact_ones(write, query):
    rows = random_rows(random.Random(2), 5, 5, walls=0)
    mdp = verixrl.load(write("map.txt", "\n".join(rows)))
    agent = Policy.weighted(mdp, Rationals.of([0, 3, 2, 1] * mdp.n_states))
    exact = verixrl.why(mdp, agent, query, exact=True)
    costs = {each.state: each.cost.lower for each in exact.decisions}
    found = blame(replace(exact.objective, exact=False), agent)
    assert len(found.decisions) > 5 and not found.decisions[0].cost.is_exact
    assert all(costs[each.state] in each.cost for each in found.decisions)
    assert all(each.cost.upper - each.cost.lower < 1e-6 for each in found.decisions)


def test_an_agent_that_circles_is_shown_its_loop(write):
    path = write("map.txt", "S...G")
    agent = {(0, 0): "east", (0, 1): "east", (0, 2): "west", (0, 3): "east"}
    found = verixrl.why(path, agent, 'P>=0.9 [F "goal"]', slip=0)
    (decision,), (loop,) = found.decisions, found.loops
    assert (decision.state, decision.action, decision.better) == ((0, 2), "west", "east")
    assert decision.cost.lower == decision.alone.lower == loop.probability.lower == 1
    assert set(loop.steps) == {((0, 1), "east"), ((0, 2), "west")}
    assert "never leaves" in str(found)


@pytest.mark.parametrize(
    "query", ['Pmax=? [F "goal"]', 'Pmax=? [F G !"hole"]', "Rmax=? [Cdiscount=0.9]"]
)
def test_an_environments_time_limit_counts_as_for_check(query):
    agent = np.array([0, 3, 0, 3, 0, 0, 0, 0, 3, 1, 0, 0, 0, 2, 2, 0])
    found = verixrl.why(LAKE, agent, query, time_limit=20)
    checked = verixrl.check(LAKE, query, policy=agent, time_limit=20)
    assert (found.quantity, found.best) == (checked.value, checked.maximum)
    assert sum(each.cost.lower for each in found.decisions) == found.gap.lower > 0


def test_one_action_against_another(write):
    rows = ("S.H", "..G")
    model = reference.grid_model(rows, Fraction(19, 20), Fraction(1, 10))
    taken = dict.fromkeys(model, "east")
    found = verixrl.why(write("map.txt", "\n".join(rows)), taken, state="0,1").contrast
    values = reference.evaluate(model, taken, Fraction(19, 20))
    live = {state: "east" for state in model if state[1] < 2}
    falls = {(0, 2): 1, (1, 2): 0} | reference.reach(model, live, {(0, 2)})
    assert (found.own.action, found.instead.action) == ("east", "south")
    for side in (found.own, found.instead):
        outcomes = model[0, 1][side.action][1].items()
        assert side.value.lower == Fraction(19, 20) * sum(p * values[t] for t, p in outcomes)
        assert side.labels["hole"].lower == sum(p * falls[t] for t, p in outcomes)
    assert (found.own.run[-1].labels, found.instead.run[-1].labels) == (("hole",), ("goal",))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"property": 'P=? [F "hole"]'}, "whether more is better"),
        ({"property": 'Pmax=? [F P>0.5 [X "hole"]]'}, "inside the path"),
        (
            {"property": "Pmax=? [G F col=0]", "time_limit": "none", "const": "is_slippery=False"},
            "no finite part",
        ),
        ({"property": 'Tmin=? [F "goal"]', "time_limit": "none"}, "infinite"),
        ({"instead": "up"}, "needs a `state`"),
        ({"state": "0,0", "instead": "fly"}, "from left, right, up"),
        ({"state": "row=0"}, "matches 4 states"),
        ({"state": "1,1"}, "nothing to decide"),
    ],
)
def test_questions_with_no_answer(arguments, message):
    with pytest.raises(verixrl.InputError, match=message):
        verixrl.why(LAKE, lambda _: "down", **arguments)


def test_two_agents_differ_by_the_sum_of_their_decisions():
    for seed in range(10):
        mdp, first = random_case(seed)
        second = Policy.taking(mdp, mdp.choice_start[1:] - 1)
        for query in ('P=? [F "a"]', 'Pmin=? [F<=6 "a"]', "Rmax=? [Cdiscount=0.9]"):
            found = verixrl.compare(mdp, query, [first, second])
            one, other = (verixrl.check(mdp, query, policy=x).value.lower for x in (first, second))
            assert [each.lower for each in found.values] == [one, other]
            assert sum(each.cost.lower for each in found.decisions) == abs(one - other)


def test_the_commands_write_their_files(cli, tmp_path):
    np.save(down := tmp_path / "down.npy", np.full(16, 1))
    np.save(up := tmp_path / "up.npy", np.full(16, 3))
    views = ("--json", "--report", tmp_path / "r.html", "--plot", tmp_path / "p.svg")
    found = json.loads(cli("why", LAKE, "--policy", down, "--state", "0,0", *views).stdout)
    assert {"state", "action", "better", "cost"} <= found["decisions"][0].keys()
    assert sum(x["cost"]["approx"] for x in found["decisions"]) == pytest.approx(
        found["gap"]["approx"]
    )
    table = tmp_path / "agents.csv"
    ran = cli(
        "check", LAKE, 'P>0 [F "goal"]', "--policy", down, "--policy", up, "--csv", table, *views
    )
    assert ran.exit_code == 1 and json.loads(ran.stdout)["leader"] == str(down)
    assert [row.split(",")[-1] for row in table.read_text().split()] == [
        '"holds"',
        '"true"',
        '"false"',
    ]
    assert "best possible" in (tmp_path / "r.html").read_text()


def test_a_run_that_is_cut_off_is_not_said_to_end(write):
    found = verixrl.why(write("map.txt", "S.G"), lambda _: "west", state=(0, 0), slip=0)
    assert "after west has not ended after" in " ".join(str(found).split())


def test_a_loop_counts_only_within_the_time_limit():
    def loops(steps):
        flags = {"const": {"is_slippery": False}, "time_limit": steps}
        return verixrl.why("gym:FrozenLake-v1", lambda _: "right", **flags).loops

    assert not loops(2) and loops(3)[0].probability.lower == 1


def test_no_action_is_called_better_than_itself():
    requirement = 'Pmax=? [F "goal"]'
    patient = verixrl.check(LAKE, requirement).optimal_policy
    found = verixrl.why(LAKE, patient, requirement)  # Near the time limit it should hurry.
    assert found.gap.lower > 0
    assert all(each.better != each.action for each in found.decisions)
    assert None in [each.better for each in found.decisions]
    assert "varies by step" in str(found)


def test_a_reward_that_the_model_leaves_out_is_refused():
    name, query = "gym:MiniGrid-Empty-5x5-v0", "Rmax=? [C]"
    for ask in verixrl.check, lambda mdp, query: verixrl.why(mdp, lambda _: 2, query):
        with pytest.raises(verixrl.InputError, match="rewards depend on the time"):
            ask(verixrl.load(name), query)
    assert float(verixrl.check(name, query).value) == pytest.approx(1 - 0.9 * 5 / 100)
