"""State and chance kept in odd places, by an environment or by its agent."""

import itertools
import os
from dataclasses import dataclass
from fractions import Fraction
from typing import ClassVar

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Discrete
from gymnasium.wrappers import TimeLimit

from verixrl import InputError, check, load, load_policy
from verixrl.core.errors import NotFiniteError

WINS = 'P=? [F "win"]'
SURVIVES = Fraction(9999, 10000) ** 3


class Walk(gymnasium.Env):
    """Three steps. `wins` is asked at each, and its last answer counts."""

    observation_space, action_space = Discrete(1), Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = 0
        self.begin()
        return 0, {"win": False}

    def begin(self):
        pass

    def step(self, action):
        self.x += 1
        won = bool(self.wins(action))
        return 0, 0, self.x == 3, False, {"win": won and self.x == 3}


class Waiting(Walk):
    def step(self, action):
        return 0, 0, action == 1, False, {"win": action == 1}


class InClass(Walk):
    shared: ClassVar = {}

    def begin(self):
        self.shared["steps"] = 0

    def wins(self, action):
        self.shared["steps"] += 1
        return self.shared["steps"] == 3


class GlobalSeed(Walk):
    def begin(self):
        np.random.seed(0)

    def wins(self, action):
        return np.random.random() > 0.5  # The third number from this seed is 0.60.


@pytest.mark.parametrize("kind", [InClass, GlobalSeed])
def test_episodes_that_share_something_are_played_in_turn(kind):
    assert check(kind(), WINS, policy=lambda _: 0, runs=64).fulfilled == 64


class Unseeded(Walk):
    def __init__(self):
        self.np_random = np.random.default_rng(1)

    def reset(self, *, seed=None, options=None):
        return super().reset()

    def wins(self, action):
        return self.np_random.normal() > 0


class Nested(Walk):
    def __init__(self):
        self.parts = {"dice": np.random.default_rng(1)}

    def wins(self, action):
        return self.parts["dice"].random() < 0.5


@pytest.mark.parametrize("kind", [Unseeded, Nested])
def test_copies_do_not_repeat_each_others_draws(kind):
    found = check(kind(), WINS, policy=lambda _: 0, jobs=1)
    assert found.value.lower < 0.5 < found.value.upper
    assert any("may not replay" in note for note in found.notes)


@dataclass(slots=True)
class Holder:
    part: list


class InTable(Walk):
    def __init__(self):
        self.table = [[0] * 40 for _ in range(40)]
        self.part = self.table[0]

    def begin(self):
        self.part[0] = 0

    def wins(self, action):
        self.part[0] |= self.np_random.random() < 1e-4
        return not self.table[0][0]


class InSlots(Walk):
    def begin(self):
        self.part = [0]
        self.holder = Holder(self.part)

    def wins(self, action):
        self.holder.part[0] |= self.np_random.random() < 1e-4
        return not self.part[0]


@pytest.mark.parametrize("kind", [InTable, InSlots])
def test_two_names_for_one_list_stay_one_list(kind):
    assert check(kind(), 'Pmax=? [F "win"]').value.lower == SURVIVES


COUNT = itertools.count()


def tally():
    tally.calls = getattr(tally, "calls", 0) + 1
    return tally.calls


tally()


@pytest.mark.parametrize(
    ("wins", "cause"),
    [
        (lambda self, _: next(COUNT) != 5000, "changes COUNT"),
        (lambda self, _: tally() != 5000, "changes calls"),
        (lambda self, _: Discrete(9999).sample(), "no seed"),
        (lambda self, _: self.np_random.choice([[0, 1]], axis=1)[0], "np_random.choice"),
    ],
)
def test_what_tracing_cannot_follow_is_refused(wins, cause):
    with pytest.raises(NotFiniteError, match=cause):
        load(type("Odd", (Walk,), {"wins": wins})())


def test_a_wrapper_may_read_the_time_limits_count():
    class Bonus(gymnasium.Wrapper):
        def step(self, action):
            observation, _, *rest = self.env.step(action)
            return observation, int(self.env._elapsed_steps == 15), *rest

    assert check(Bonus(TimeLimit(Waiting(), 20)), "R=? [C]", policy=lambda _: 0).value.lower == 1


class Impatient:
    waited = 0

    def __call__(self, observation):
        self.waited += 1
        return int(self.waited > 50)


def test_a_memory_that_shows_late_is_found():
    with pytest.raises(InputError, match="two answers"):
        check(TimeLimit(Waiting(), 100), WINS, policy=Impatient())
    with pytest.raises(InputError, match="two answers"):
        load_policy(load(Waiting()), Impatient())


def test_an_agent_that_reads_the_environment_is_run_in_it():
    class Last(Walk):
        def wins(self, action):
            return action == 1

    env = Last()
    env.reset()
    found = check(env, 'P>=0.9 [F "win"]', policy=lambda _: int(env.x == 2))
    assert (found.value, found.method, found.fulfilled) == (True, "statistical", found.runs)
    with pytest.raises(NotFiniteError, match="reads the environment"):
        load_policy(env, lambda _: int(env.x == 2))
    assert check(env, WINS, policy=lambda _: env.action_space.n - 1).is_exact


def test_an_agents_own_arithmetic_does_not_overflow(tmp_path):
    class Squares:
        def act(self, observations, masks, memories):
            large = observations[:, 0] * observations[:, 0] > 400
            return np.column_stack([large, ~large]), memories

    path = tmp_path / "small.prism"
    path.write_text("mdp module m x:[0..30] init 30; [a] true->(x'=0); [b] true->true; endmodule")
    assert check(path, "P=? [F x=0]", policy=Squares()).value.lower == 1


def test_an_agent_that_seldom_acts_on_the_systems_entropy_draws():
    found = check(
        TimeLimit(Waiting(), 1), WINS, policy=lambda _: int(os.urandom(3) != b"abc"), jobs=1
    )
    assert found.method == "statistical"


class Tosses(Walk):
    chance = 0.5

    def step(self, action):
        won = self.np_random.random() < self.chance
        return 0, 0, won, False, {"win": won}


@pytest.mark.parametrize(
    ("path", "chance"),
    [('F "truncated"', 0.25), ('F ("win" & step=1)', 0.5), ('F ("win" & step=2)', 0.25)],
)
@pytest.mark.parametrize("wrapper", [None, gymnasium.wrappers.TimeAwareObservation])
def test_the_clock_means_the_same_in_a_model_and_in_runs(path, chance, wrapper):
    asked = TimeLimit(Tosses(), 2), f"P=? [{path}]"
    assert check(*asked, policy=lambda _: 0, wrapper=wrapper).value.lower == chance
    if wrapper is None:
        runs = check(*asked, policy=lambda _: 0, runs=200).value
        assert runs.lower < chance < runs.upper


def test_a_step_that_a_wrapper_answers_itself_takes_no_time():
    class Skips(gymnasium.Wrapper):
        def step(self, action):
            return self.env.step(0) if action else (0, 0, False, False, {"win": False})

    found = check(Skips(TimeLimit(Tosses(), 2)), WINS, policy=lambda _: {0: 0.9, 1: 0.1})
    assert found.value.lower == 0.75


def test_a_time_limit_that_a_wrapper_ignores_is_not_applied():
    class Endless(gymnasium.Wrapper):
        def step(self, action):
            *stepped, _, info = self.env.step(action)
            return *stepped, False, info

    rare = Tosses()
    rare.chance = 0.001
    with pytest.raises(NotFiniteError, match="after its time limit"):
        load(Endless(TimeLimit(rare, 800)))
