"""Agents with memory, and options as agents."""

from fractions import Fraction

import gymnasium
import numpy as np
import pytest

import verixrl
from verixrl import InputError, Mdp, check

GOAL = 'P=? [F "goal"]'
# From the middle of three tiles, each side leads back. Both sides must be seen, in either order.
SIDES = Mdp.from_successors(
    lambda s: {"left": [(1, 0 if s == 1 else 1)], "right": [(1, 2 if s == 1 else 1)]}, 1
)


class Alternating:
    """Goes left with probability 1/3 at first, and then to the side that it has not seen."""

    def act(self, observations, masks, memories):
        seen = [m if s == 1 else int(s) for (s,), m in zip(observations, memories, strict=True)]
        return [{None: [1 / 3, 2 / 3], 0: [0, 1], 2: [1, 0]}[each] for each in seen], seen


def test_an_agent_with_memory_does_what_no_table_can():
    assert check(SIDES, "P=? [(F<=3 s=0) & (F<=3 s=2)]", policy=Alternating()).value.lower == 1
    assert check(SIDES, "P=? [X s=0]", policy=Alternating()).value.lower == Fraction(1, 3)
    swapped = check(SIDES, "P=? [X s=0]", policy=Alternating(), action_order="right,left")
    assert swapped.value.lower == Fraction(2, 3)


@pytest.mark.parametrize(
    ("row", "words"), [([0.5, 0.4], "no distribution"), ([1], "shape"), ([0, 0], "no action")]
)
def test_a_bad_answer_is_refused(row, words):
    class Bad:
        def act(self, observations, masks, memories):
            return [row] * len(masks), memories

    with pytest.raises(InputError, match=words):
        check(SIDES, "P=? [X s=0]", policy=Bad())


def test_endless_memory_is_refused():
    class Counting:
        def act(self, observations, masks, memories):
            return masks / 2, [(each or 0) + 1 for each in memories]

    with pytest.raises(InputError, match="over 10,000 memories"):
        check(SIDES, "P=? [X s=0]", policy=Counting())


def test_an_option_is_checked_as_its_alternative_policy():
    for option in verixrl.find_options("two-ways").options:
        assert check("two-ways", GOAL, policy=option).value == option.reaches_goal
        assert check("two-ways", "R=? [Cdiscount]", policy=option).value == option.value
    with pytest.raises(InputError, match="states or actions differ"):
        check("gym:FrozenLake8x8-v1", GOAL, policy=option)


def test_an_option_is_stepped_in_gymnasium():
    option = verixrl.find_options("gym:FrozenLake-v1").options[0]
    env, arrivals, episodes = gymnasium.make("FrozenLake-v1", max_episode_steps=10**6), 0, 600
    for seed in range(episodes):
        observation, memory, over = env.reset(seed=seed)[0], None, False
        while not over:
            action, memory = option.predict(observation, memory)
            observation, reward, over, *_ = env.step(action)
        arrivals += reward
    chance = float(option.reaches_goal)
    assert abs(arrivals / episodes - chance) < 4 * np.sqrt(chance * (1 - chance) / episodes)


@pytest.mark.parametrize("observation", [{"row": 0}, [[0, 0]], (0, {}), 999])
def test_predict_refuses_what_is_no_state(observation):
    with pytest.raises(InputError, match="has no state"):
        verixrl.load_policy("two-ways", lambda state: "east").predict(observation)


def test_a_loaded_map_takes_the_flags_of_its_file():
    loaded = verixrl.load("two-ways", start="0,1")
    flags = {"gamma": "0.9", "slip": "0.2", "goal": "9,0"}
    direct = check("two-ways", "Rmax=? [Cdiscount]", start="0,1", **flags)
    assert check(loaded, "Rmax=? [Cdiscount]", **flags).value == direct.value


def test_a_policy_that_needs_more_than_the_observation_does_not_guess():
    model = verixrl.load(gymnasium.wrappers.StickyAction(gymnasium.make("FrozenLake-v1"), 0.5))
    assert verixrl.load_policy(model, lambda state: state % 4).predict(6)[0] == 2
    by_state = verixrl.Policy.taking(model, model.choice_start[:-1] + np.arange(model.n_states) % 3)
    with pytest.raises(InputError, match="several in which the agent differs"):
        [by_state.predict(tile) for tile in (0, 1, 2, 4)]
