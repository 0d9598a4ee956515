import warnings
from fractions import Fraction

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Discrete
from gymnasium.utils.env_checker import check_env

from tests import reference
from tests.worlds.plain import fuzz, plain
from verixrl import InputError, load
from verixrl.core.rationals import Rationals
from verixrl.simulators.gym_making import settings_of
from verixrl.solvers import Problem, Values, optimum, reach_probability, solve
from verixrl.worlds.environments import REGISTERED, ModelEnv


def best_value(mdp):
    return optimum(mdp).values.mean(mdp.initial)


class Table(gymnasium.Env):
    def __init__(self, table, initial=(1, 0)):
        self.P, self.initial_state_distrib = table, initial
        self.observation_space, self.action_space = Discrete(2), Discrete(1)


@pytest.mark.parametrize(
    ("name", "value"), [("CliffWalking-v1", -9.7331583344), ("Taxi-v4", 1.7299300168)]
)
def test_terminated_is_honoured(name, value):
    assert float(best_value(load(f"gym:{name}"))) == pytest.approx(value, abs=1e-10)


def test_frozen_lake_is_exact():
    lake = load("gym:FrozenLake-v1")
    reach = reach_probability(lake, np.flatnonzero(~lake.absorbing), lake.labels["goal"])
    assert reach.values[0].lower == Fraction(14, 17)
    assert lake.observations.tolist() == list(range(lake.observation_count))


def test_keyword_arguments_give_the_lake_of_the_reference():
    rows = ["SFH", "FFG"]
    compass = {"left": "west", "down": "south", "right": "east", "up": "north"}
    expected = reference.grid_model(rows, Fraction(0), Fraction(1, 10))
    for lake in (
        load("gym:FrozenLake-v1", const='desc=["SFH", FFG], success_rate=9/10'),
        load("gym:FrozenLake-v1", const={"desc": rows, "success_rate": 0.9}),
        load(gymnasium.make("FrozenLake-v1", desc=rows, success_rate=0.9)),
    ):
        for state, choices in plain(lake).items():
            for action, (_, outcomes) in choices.items():
                assert outcomes == expected[state][compass[action]][1]


def test_taxi_has_its_own_variables():
    taxi, env = load("gym:Taxi-v4", const="is_rainy=true"), gymnasium.make("Taxi-v4").unwrapped
    assert taxi.valuations[:500, :4].tolist() == [list(env.decode(s)) for s in range(500)]
    assert taxi.labels["goal"].tolist() == (taxi.observations == -1).tolist()
    assert taxi.probabilities.used() == [Fraction(tenths, 10) for tenths in (1, 2, 8, 10)]
    assert len(load("gym:Taxi-v4", start="0,0").initial) == 20


def test_a_state_that_is_entered_both_ways_gets_a_copy():
    table = {0: {0: [(0.5, 1, 2, True), (0.5, 1, 0, False)]}, 1: {0: [(1.0, 1, 1, False)]}}
    mdp = load(Table(table), gamma="1/2")
    assert mdp.states(np.arange(3)) == ((0, False), (1, False), (1, True))
    assert best_value(mdp).lower == Fraction(3, 2)  # 2 or 1/2 + 1/4 + ..., with equal chances.


LOOPS = {state: {0: [(1, state, 0, False)]} for state in (0, 1)}


@pytest.mark.parametrize(
    ("source", "flags", "message"),
    [
        ("gym:CartPole-v1", {}, "draws a real number.*verixrl sample"),
        ("gym:Taxi-v4", {"const": "colour=red"}, "unexpected keyword argument 'colour'"),
        ("gym:Taxi-v4", {"const": "is_rainy"}, "NAME=VALUE"),
        ("gym:Taxi-v4", {"slip": 0.1}, "`slip` cannot apply"),
        ("gym:FrozenLak-v1", {}, "Did you mean"),
        ("parking", {"const": "a=1"}, "`const` cannot apply to parking"),
        (gymnasium.wrappers.ClipReward(Table(LOOPS), 0, 1), {}, "reset must return 2 values"),
        (Table(LOOPS), {"const": "a=1"}, "live environment"),
        (Table(LOOPS, None), {}, "Pass `start`"),
        (Table({0: LOOPS[0]}), {}, "must list"),
        (Table(LOOPS | {1: {0: [(1, 2, 0, False)]}}), {}, "successors from 0 to 1"),
        (Table(LOOPS | {1: {0: [(0.9, 1, 0, False)]}}), {}, "sum to 0.9"),
    ],
)
def test_what_the_table_does_not_describe_is_refused(source, flags, message):
    with pytest.raises(InputError, match=message):
        load(source, **flags)


def test_settings_are_data_and_never_code():
    text = "a=8x8, b=FALSE,c={'k': [1, -2.5, true]},d='x,y',e=exit(3),f=1/4"
    assert settings_of(text) == {
        **{"a": "8x8", "b": False, "c": {"k": [1, -2.5, True]}},
        **{"d": "x,y", "e": "exit(3)", "f": 0.25},
    }
    fuzz(settings_of, text, [*"()[]{}'\",=/0\0\\*", "9" * 5000, "[" * 999, "-" * 5000], 1000)


@pytest.mark.parametrize("observation", ["state", "variables"])
@pytest.mark.parametrize("name", REGISTERED)
def test_registered_environments_pass_check_env(name, observation):
    env = gymnasium.make(name, observation=observation)
    with warnings.catch_warnings(action="error"):
        check_env(env.unwrapped)
    assert np.array_equal(load(env).successors, load(REGISTERED[name]).successors)


@pytest.mark.parametrize("name", ["two-ways", "parking"])
def test_returns_in_the_environment_match_the_model(name):
    env = ModelEnv(name)
    best, returns = optimum(env.model), np.zeros(400)
    for episode in range(len(returns)):
        state, weight, over = env.reset(seed=episode)[0], 1.0, False
        while not over:
            state, reward, over, _, _ = env.step(env.model.choice_actions[best.choices[state]])
            returns[episode] += weight * reward
            weight *= 0.95
    error = returns.std() / len(returns) ** 0.5
    assert returns.mean() == pytest.approx(
        float(best.values.mean(env.model.initial)), abs=4 * error
    )


@pytest.mark.parametrize("name", ["parking", "navigation"])
def test_each_predicate_changes_the_best_behaviour(name):
    mdp = load(name)
    goal, first, second = mdp.labels.values()

    def fulfilment(avoided):
        """How often the quickest policy that avoids only these keeps clear of both."""
        live = np.flatnonzero(~goal & ~avoided)
        problem = Problem.on(
            mdp,
            live,
            lambda exits: Values.of(Rationals.where(goal[exits], 1)),
            rewards=Rationals.constant(0, len(live) * len(mdp.actions)),
        )
        clear = ~(first | second)[live]
        found = reach_probability(mdp, live[clear], goal, choices=solve(problem).choices[clear])
        return found.values.estimates()[np.searchsorted(live[clear], list(mdp.initial))].mean()

    assert fulfilment(first | second) > 0.95
    assert max(fulfilment(first), fulfilment(second)) < 0.8
