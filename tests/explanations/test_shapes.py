"""Safety, patrols, milestones, long tasks, and the evidence for each part."""

import json
from fractions import Fraction

import numpy as np
import pytest

import verixrl
from tests.explanations.worlds import ROOM, learned, world
from tests.generate import mdp_of
from verixrl.agents.behaviours import noisy

PATROL = "G(F(key)) & G(F(door))"


def test_a_balancer_is_explained_by_what_it_avoids():
    def balance(seen):
        return int(seen[2] + 0.3 * seen[3] > 0)

    settings = {"bins": "a=2:-0.21:0.21:10,w=3:-2:2:10", "steps": 8000, "runs": 3}
    sampled = verixrl.sample(
        "gym:CartPole-v1", policy=balance, labels="fallen=terminated", unsafe="fallen", **settings
    )
    result = verixrl.explain(sampled.model, sampled.agent)
    assert result.explanations[0].formula == "G(!fallen)"
    assert float(result.parts[0].agent) < 0.5 < float(result.parts[0].indifferent)


def test_a_task_far_beyond_the_models_discount_is_found():
    moves = {"back": -1, "on": 1}
    line = {s: {a: (0, {max(s + d, 0): 1}) for a, d in moves.items()} for s in range(150)}
    mdp = mdp_of(line | {150: {"on": (0, {150: 1})}}, labels={"goal": np.arange(151) == 150})
    agent = noisy(verixrl.Policy.taking(mdp, mdp.choice_start[1:] - 1), Fraction(2, 5))
    assert verixrl.explain(mdp, agent).explanations[0].formula == "F(goal)"


def test_an_optimal_agent_is_accepted_on_few_choices_unless_random_play_is_as_good():
    def result(risk):
        choices = {"bold": risk, "wary": Fraction(1, 4)}
        model = {0: {name: (0, {1: p, 2: 1 - p}) for name, p in choices.items()}}
        model |= {state: {"bold": (0, {state: 1})} for state in (1, 2)}
        mdp = mdp_of(model, labels={"crash": np.arange(3) == 1})
        return verixrl.explain(mdp, verixrl.Policy.taking(mdp, [1, 2, 3]), formulas="G(!crash)")

    assert result(Fraction(1, 2)).fits
    assert result(Fraction(1, 4)).ranked[0].objection == "random play does as well at it"


@pytest.fixture(scope="module")
def guard():
    mdp = world(["K....", ".....", "..S..", ".....", "....D"], ends="")
    return verixrl.train(mdp, formula=PATROL, sweeps=300)


def test_a_patrol_is_trained_and_found(guard):
    assert guard.satisfaction.lower == 1
    result = verixrl.explain(guard.policy.model, guard.policy, top=1)
    assert result.explanations[0].formula == PATROL
    assert result.headline().startswith("Again and again the agent reaches key; again")


def test_a_certificate_names_the_patrols_that_it_leaves_out(guard, tmp_path):
    model, path = guard.policy.model, tmp_path / "proof.json"
    both = verixrl.explain(model, guard.policy, formulas=[PATROL, "F(key)"])
    verixrl.save_certificate(both, path)
    assert json.loads(path.read_text())["witnesses"]["not certified"] == [PATROL]
    assert verixrl.audit(path).passed
    with pytest.raises(verixrl.InputError, match="cannot check a patrol"):
        verixrl.save_certificate(verixrl.explain(model, guard.policy, formulas=PATROL), path)


@pytest.mark.parametrize(
    ("name", "flags", "sentence"),
    [
        ("Taxi-v4", {}, "picks up the passenger, and reaches goal."),
        (
            "MiniGrid-DoorKey-5x5-v0",
            {"reset_seed": 0},
            "picks up the key, opens the door, and reaches the goal.",
        ),
    ],
)
def test_forced_steps_are_named_in_order(name, flags, sentence):
    mdp = verixrl.load(f"gym:{name}", **flags)
    result = verixrl.explain(mdp, verixrl.train(mdp), top=1)
    assert result.explanations[0].formula == "F(goal)"
    assert result.headline() == f"In this order, the agent {sentence}"


@pytest.mark.parametrize(("gap", "forced"), [("R", ("rug", "vase")), (".", ("vase",))])
def test_a_step_with_a_way_round_is_no_milestone(gap, forced):
    mdp = world(["S.R.V.G", f"..{gap}.V.."])
    result = verixrl.explain(mdp, learned(mdp, mdp.labels["goal"]), top=1)
    assert result.ranked[0].milestones == forced


def test_check_gives_both_figures_of_each_part():
    mdp = world(ROOM)
    agent = learned(mdp, mdp.labels["goal"], mdp.labels["hazard"] | mdp.labels["vase"])
    result = verixrl.explain(mdp, agent := noisy(agent, Fraction(1, 10)), top=1)
    assert [part.formula for part in result.parts] == ["F(goal)", "G(!hazard)", "G(!vase)"]
    for part in result.parts:
        for policy, figure in ((agent, part.agent), (part.indifferent_policy, part.indifferent)):
            checked = verixrl.check(mdp, part.property, policy=policy).value
            assert float(checked) == pytest.approx(float(figure))
    assert "G ends with the task" in str(result)


def test_an_indifferent_agent_takes_each_quickest_way_alike():
    mdp = world(["S.....", "H.....", "......", ".....G"])
    agent = learned(mdp, mdp.labels["goal"], mdp.labels["hazard"])
    result = verixrl.explain(mdp, agent, formulas="F(goal) & G(!hazard)")
    assert result.parts[1].english == (
        "It meets hazard on the way in 0% of runs; an agent that did not care would in 50.0%."
    )


def test_discovery_proposes_nothing_that_the_agent_seldom_fulfils():
    settings = {"bins": "20", "labels": "goal=terminated", "steps": 20_000, "runs": 3}
    car = verixrl.sample("gym:MountainCar-v0", policy=lambda x: 2 * int(x[1] >= 0), **settings)
    best = verixrl.explain(car.model, car.agent, discover=True, top=1).explanations[0]
    assert best.formula.startswith("F(")
    assert float(best.satisfaction) > 0.5


def test_an_impossible_formula_does_not_hide_a_true_one():
    mdp = world(["S.K.D.G"])
    formulas = ["F(goal) & G(!key)", "F(key & F(door & F(goal)))"]
    result = verixrl.explain(mdp, learned(mdp, mdp.labels["goal"]), formulas=formulas)
    assert result.ranked[0].formula == formulas[1]


def test_a_subgoal_that_every_route_passes_is_met_by_an_indifferent_agent_too():
    mdp = world(["K.S.R.G"])
    task = "F(rug & F(key & F(goal)))"
    agent = verixrl.train(mdp, formula=task, sweeps=300).policy
    rug, key, _ = verixrl.explain(agent.model, agent, formulas=task).parts
    assert (rug.agent.lower, rug.indifferent.lower) == (1, 1)
    assert key.indifferent.upper < key.agent.lower == 1
