"""Traced models against tables, closed forms and plain Gymnasium episodes."""

import gzip
import json
import pickle
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from pathlib import Path

import gymnasium
import minigrid.wrappers
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from gymnasium.envs.toy_text import FrozenLakeEnv

import verixrl
from tests.worlds.plain import plain
from verixrl import InputError, check, find_options, load, trace
from verixrl.checks import environments
from verixrl.core.errors import NotFiniteError
from verixrl.simulators import shortcuts, state_graph
from verixrl.worlds.environments import ModelEnv

STORED = Path(__file__).with_name("lava_gap.json.gz")


class Rolls(gymnasium.Env):
    """One step, which ends in whatever `roll` gives."""

    observation_space, action_space = spaces.Discrete(1), spaces.Discrete(1)

    def __init__(self, roll):
        self.roll, self.value = roll, -1

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.value = -1
        return 0, {}

    def step(self, action):
        self.value = int(self.roll(self.np_random))
        return 0, 0, True, False, {}


def rolled(roll):
    (choice,) = plain(load(Rolls(roll)))[-1,].values()
    return {value: chance for (value,), chance in choice[1].items()}


def until_unequal(rng):
    while True:
        first, second = rng.integers(3), rng.integers(3)
        if first != second:
            return 3 * first + second


def twice_until_even(rng):
    total = 0
    for _ in range(2):
        while (die := rng.integers(4)) % 2:
            pass
        total += die
    return total


def like_items(rng):
    total = 0
    for sides in (2, 2, 2):
        total += rng.integers(sides)
    return total


def two_thresholds(rng):
    draw = rng.random()
    return 0 if draw < 0.1 else 1 if draw < 0.35 else 2


def swallowing(rng):
    try:
        return rng.normal() > 0
    except BaseException:
        return 0


def shares(*weights):
    return {k: Fraction(weight, sum(weights)) for k, weight in enumerate(weights) if weight}


@pytest.mark.parametrize(
    ("roll", "expected"),
    [
        (two_thresholds, shares(10, 25, 65)),
        (lambda rng: rng.uniform(-1, 3) > 0, shares(1, 3)),
        (lambda rng: 2.5 * rng.random(), shares(2, 2, 1)),
        (lambda rng: (rng.random(2) < 0.5).sum(), shares(1, 2, 1)),
        (lambda rng: np.searchsorted([0.2, 0.5], rng.random()), shares(2, 3, 5)),
        (lambda rng: rng.choice(3, p=[1 / 3, 0, 2 / 3]), shares(1, 0, 2)),
        (lambda rng: rng.choice([1, 1, 2], 2, replace=False).sum(), shares(0, 0, 1, 2)),
        (lambda rng: rng.integers(1, 2, size=2, endpoint=True).sum(), shares(0, 0, 1, 2, 1)),
        (lambda rng: rng.binomial(2, 0.25), shares(9, 6, 1)),
        (lambda rng: (rng.permutation(3) == range(3)).sum(), shares(2, 3, 0, 1)),
        (until_unequal, shares(0, 1, 1, 1, 0, 1, 1, 1)),
        (twice_until_even, shares(1, 0, 2, 0, 1)),
        (like_items, shares(1, 3, 3, 1)),
    ],
)
def test_draws_have_their_exact_distributions(roll, expected):
    assert rolled(roll) == expected


def counting(calls=[]):  # noqa: B006
    calls.append(0)
    return len(calls) > 10_000


def geometric(rng):
    count = 0
    while rng.random() < 0.5:
        count += 1
    return count


OWN = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("roll", "message"),
    [
        (lambda rng: random.random() < 1e-9, "the module random"),
        (lambda rng: np.random.rand() < 1e-9, "np.random"),
        (lambda rng: np.random.default_rng().random() < 1e-9, "default_rng"),
        (lambda rng: OWN.random() < 1e-9, "OWN, which is outside"),
        (lambda rng: Rolls.action_space.sample(), "draws from|outside"),
        (lambda rng: counting(), "a default argument"),
        (lambda rng: rng.random() ** 2 < 0.5, "real number"),
        (lambda rng: rng.random() < rng.random(), "real number"),
        (lambda rng: rng.integers(2**40) == 0, "too many outcomes"),
        (geometric, "too many outcomes"),
        (swallowing, "np_random.normal"),
    ],
)
def test_what_cannot_be_followed_is_refused(roll, message):
    with pytest.raises(NotFiniteError, match=message):
        load(Rolls(roll))


@pytest.mark.parametrize(
    ("name", "const"),
    [
        ("FrozenLake8x8-v1", {}),
        ("FrozenLake-v1", {"success_rate": 0.9}),
        ("CliffWalkingSlippery-v1", {}),
        ("Taxi-v4", {"is_rainy": True}),
    ],
)
def test_tracing_gives_the_tables(name, const):
    table, traced = (load(f"gym:{name}", const=const, wrapper=w) for w in (None, gymnasium.Wrapper))
    width = len(traced.variables)  # Taxi's table needs `done` only for states that are not reached.
    assert (traced.variables[0], traced.actions) == (table.variables[0], table.actions)
    numbers = {state[:width]: k for k, state in enumerate(table.states(np.arange(table.n_states)))}
    own = np.array([numbers[state] for state in traced.states(np.arange(traced.n_states))])
    expected = {
        state[:width]: {
            action: (reward, {to[:width]: chance for to, chance in outcomes.items()})
            for action, (reward, outcomes) in choices.items()
        }
        for state, choices in plain(table).items()
    }
    assert plain(traced).items() <= expected.items()
    assert {int(own[state]): chance for state, chance in traced.initial.items()} == table.initial
    assert {k: v.tolist() for k, v in traced.labels.items()} == {
        k: v[own].tolist() for k, v in table.labels.items()
    }


class Elsewhere(FrozenLakeEnv):
    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.s = 6
        return 6, {}


def test_a_subclass_has_its_own_reset():
    assert check(Elsewhere(), 'Pmax=? [F "goal"]').value.lower == Fraction(9, 17)


@dataclass
class Body:
    place: np.ndarray


class Chase(gymnasium.Env):
    """Shared objects, a rejection loop, a counter of its own, and a reward that reads it."""

    action_space = spaces.Discrete(4, start=1)
    observation_space = spaces.Box(0, 1, (4,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.agent, self.t = Body(self.np_random.integers(0, 3, size=2)), 0
        self.target = self.agent.place
        while np.array_equal(self.target, self.agent.place):
            self.target = self.np_random.integers(0, 3, size=2)
        self.bodies = [self.agent]
        return self.seen(), {}

    def seen(self):
        return np.append(self.agent.place, self.target).astype(np.float32) / 2

    def step(self, action):
        self.t += 1
        if self.np_random.random() > 0.3:
            move = [(1, 0), (-1, 0), (0, 1), (0, -1)][action - 1]
            self.bodies[0].place = np.clip(self.bodies[0].place + move, 0, 2)
        caught = np.array_equal(self.agent.place, self.target)
        return self.seen(), caught / self.t, caught, False, {"is_success": caught}


class LatePenalty(gymnasium.Wrapper):
    def step(self, action):
        seen, reward, terminated, truncated, info = super().step(action)
        return seen, reward - truncated, terminated, truncated, info


def chasing(seen):
    return 1 if seen[0] < seen[2] else 2 if seen[0] > seen[2] else 3 if seen[1] < seen[3] else 4


def along_walls(seen):
    return 1 if seen["image"][3, 5, 0] == 2 else 2


def made(name, *layers, **const):
    env = gymnasium.make(name, **const)
    for layer in layers:
        env = layer(env)
    return env


LAKE = [0, 3, 3, 3, 0, 0, 0, 0, 3, 1, 0, 0, 0, 2, 1, 0]
EPISODES = {
    "own code": (lambda: wrappers.TimeLimit(Chase(), 3), chasing),
    "blackjack": (lambda: made("Blackjack-v1", natural=True, sab=False), lambda o: int(o[0] < 16)),
    "sticky": (
        lambda: made("FrozenLake-v1", lambda e: wrappers.StickyAction(e, 0.4)),
        LAKE.__getitem__,
    ),
    "stack": (
        lambda: made("FrozenLake-v1", lambda e: wrappers.FrameStackObservation(e, 2)),
        lambda frames: LAKE[frames[0]],
    ),
    "repeat": (
        lambda: made("FrozenLake-v1", lambda e: wrappers.RepeatAction(e, 2), max_episode_steps=25),
        LAKE.__getitem__,
    ),
    "penalty": (lambda: made("FrozenLake-v1", LatePenalty, max_episode_steps=20), LAKE.__getitem__),
    "lava": (
        lambda: made(
            "MiniGrid-LavaGapS5-v0", minigrid.wrappers.StochasticActionWrapper, max_steps=9
        ),
        along_walls,
    ),
}


def test_a_bundled_environment_can_be_wrapped():
    traced, own = load(gymnasium.Wrapper(ModelEnv("two-ways"))), load("two-ways")
    values = (check(m, 'Pmax=? [F<=20 "goal"]').value for m in (traced, own))
    assert len(set(map(str, values))) == 1


@pytest.mark.parametrize("case", EPISODES)
def test_returns_agree_with_plain_episodes(case):
    make, agent = EPISODES[case]
    env, returns = make(), np.zeros(1500)
    found = check(env, "R=? [C]", policy=agent)
    env.reset(seed=0)
    for episode in range(len(returns)):
        seen, over = env.reset()[0], False
        while not over:
            seen, reward, terminated, truncated, _ = env.step(agent(seen))
            returns[episode] += reward
            over = terminated or truncated
    assert found.method != "statistical"
    assert float(found.value) == pytest.approx(returns.mean(), abs=4 * returns.std() / 1500**0.5)


def test_the_best_blackjack_player_does_not_see_the_hidden_card():
    """Basic strategy's value with an infinite deck, by a recursion over the visible cards."""
    cards = [(card, Fraction(4 if card == 10 else 1, 13)) for card in range(1, 11)]

    def total(low, ace):
        return low + 10 * (ace and low <= 11)

    @cache
    def sticking(own, low, ace):
        if (dealer := total(low, ace)) >= 17:
            return 1 if dealer > 21 else (own > dealer) - (own < dealer)
        return sum(p * sticking(own, low + card, ace or card == 1) for card, p in cards)

    @cache
    def best(low, ace, shown):
        if low > 21:
            return -1
        hitting = sum(p * best(low + card, ace or card == 1, shown) for card, p in cards)
        return max(hitting, sticking(total(low, ace), shown, shown == 1))

    expected = sum(
        p * q * r * best(a + b, 1 in (a, b), c)
        for a, p in cards
        for b, q in cards
        for c, r in cards
    )
    assert check("gym:Blackjack-v1", "Rmax=? [C]", const="sab=false").value.lower == expected


def test_moving_obstacles_have_the_frequencies_of_real_steps():
    const = {"n_obstacles": 1}
    env = made("MiniGrid-Dynamic-Obstacles-5x5-v0", **const)
    mdp, places = load(env), Counter()
    for seed in range(1000):
        env.reset(seed=seed)
        env.step(0)
        places[tuple(env.unwrapped.obstacles[0].cur_pos)] += 1
    for (col, row), count in places.items():
        chance = float(
            check(mdp, f"P=? [X ball_row={row} & ball_col={col}]", policy=lambda _: 0).value
        )
        assert count / 1000 == pytest.approx(chance, abs=4 * (chance / 1000) ** 0.5)


def test_minigrid_is_the_same_without_the_shortcuts(monkeypatch):
    quick = load("gym:MiniGrid-DoorKey-5x5-v0", reset_seed=1)

    def only_tidy(bare, others, found):
        found.tidiers.append(lambda env: shortcuts._tidy_places(True, env))

    monkeypatch.setattr(shortcuts, "_for_minigrid", only_tidy)
    slow = load("gym:MiniGrid-DoorKey-5x5-v0", reset_seed=1)
    assert plain(slow) == plain(quick)
    np.testing.assert_equal(slow.interface.observations, quick.interface.observations)
    order = '!"door_open" U "has_key"'
    assert check(quick, f'Pmax=? [(F "goal") & !({order})]').value.upper == 0
    assert check(quick, f'Pmax=? [(F "goal") & ({order})]').value.lower == 1


def test_four_rooms_has_a_way_round_on_each_side():
    const = {"agent_pos": (2, 2), "goal_pos": (16, 16)}
    found = find_options("gym:MiniGrid-FourRooms-v0", const=const, reset_seed=0)
    rooms = []
    for option in found.options:
        row, col = np.array(option.interior)[:, :2].T
        rooms.append((((row < 9) & (col > 9)).any(), ((row > 9) & (col < 9)).any()))
    assert sorted(rooms) == [(False, True), (True, False)]


def test_the_fickle_passenger_changes_destination_three_times_in_ten():
    taxi = load("gym:Taxi-v4", const="fickle_passenger=true")
    changes = " | ".join(f"(destination={d} & F destination!={d})" for d in range(4))
    assert float(check(taxi, f"Pmax=? [{changes}]").value) == pytest.approx(0.3)
    top = (taxi.valuations[:, 0] == 0) & (taxi.interface.shown >= 0)
    assert not taxi.interface.masks[top, taxi.actions.index("north")].any()


def test_a_fall_from_the_cliff_is_a_hole():
    for wrapper in (None, lambda env: wrappers.ClipReward(env, -1, 0)):
        found = check(
            "gym:CliffWalkingSlippery-v1", 'P=? [F<=2 "hole"]', policy=lambda _: 2, wrapper=wrapper
        )
        assert found.value.lower == 1 - Fraction(2, 3) ** 2


def test_an_agent_is_held_to_the_time_limit():
    lake, claim = "gym:FrozenLake8x8-v1", 'P>=0.999 [F "goal"]'
    best = check(lake, 'Pmax=? [F "goal"]')
    assert best.value.lower == 1
    assert best.time_limit.otherwise == check(lake, 'Pmax=? [F<=200 "goal"]').value
    found = check(lake, claim, policy=best.optimal_policy)
    assert (found.value, found.time_limit.otherwise.lower) == (False, 1)
    assert check(lake, claim, policy=best.optimal_policy, time_limit="none").value is True
    for same in ('P=? [F (row=7 & X "goal")]', "R=? [C]", 'P=? [F G "goal"]'):
        value = check(lake, same, policy=best.optimal_policy).value
        assert float(value) == pytest.approx(float(found.quantity), abs=1e-9)
    short = check("gym:FrozenLake-v1", 'Pmax=? [F "goal"]', time_limit=6)
    assert short.value.lower == Fraction(1, 243)


def test_a_state_that_no_action_leaves_is_paid_only_until_the_limit():
    env = Rolls(None)
    env.step = lambda action: (0, -1, False, False, {})
    for total, value in (("C", -4), ("Cdiscount=0.5", Fraction(-15, 8))):
        assert check(env, f"R=? [{total}]", time_limit=4).value.lower == value


def test_a_label_that_never_holds_is_pointed_out():
    found = check("gym:MiniGrid-Empty-5x5-v0", 'P<=0 [F "lava"]')
    assert 'No state has the label "lava".' in found.notes
    with pytest.raises(InputError, match="no step's info has the key"):
        load("gym:FrozenLake-v1", labels="won=info.won")


def test_success_is_read_before_a_wrapper_changes_the_reward():
    def raised(env):
        return wrappers.TransformReward(env, lambda reward: reward + 1)

    bare, paid = (
        load("gym:MiniGrid-Fetch-5x5-N2-v0", reset_seed=0, wrapper=w) for w in (None, raised)
    )
    assert (
        0 < paid.labels["goal"].sum() == bare.labels["goal"].sum() < bare.labels["terminated"].sum()
    )


def test_labels_read_rewards_and_info():
    labels = {"paid": "reward>0", "sure": lambda step: step.info["prob"] == 1}
    lake = load("gym:FrozenLake-v1", labels=labels)
    assert lake.labels["paid"].tolist() == lake.labels["goal"].tolist()
    assert lake.labels["sure"].tolist() == lake.is_initial.tolist()


class Patient:
    """Its memory never repeats. It waits by turning, and then walks to the goal."""

    def act(self, observations, masks, memories):
        steps = np.array([memory or 0 for memory in memories])
        actions = np.where(observations["image"][:, 3, 5, 0] == 2, 1, 2) * (steps >= 8)
        return np.eye(7)[actions], (steps + 1).tolist()


@pytest.mark.parametrize(("limit", "value"), [(12, 0), (13, 1)])
def test_an_agent_with_endless_memory_is_followed_alone(limit, value, monkeypatch):
    monkeypatch.setattr("verixrl.agents.adapter.BaseAdapter.max_memories", 50)
    found = check("gym:MiniGrid-Empty-5x5-v0", 'P=? [F "goal"]', policy=Patient(), time_limit=limit)
    assert (found.value.lower, found.method, found.maximum) == (value, "exact", None)


def test_the_part_that_an_agent_reaches_gives_the_same_answer(monkeypatch):
    def ask():
        return check(EPISODES["lava"][0](), 'P=? [F "lava"]', policy=along_walls)

    whole = ask()
    monkeypatch.setattr(environments, "_WHOLE_STEPS", 0)
    part = ask()
    assert part.value == whole.value
    assert (part.maximum, whole.maximum.lower > 0) == (None, True)


class Curriculum(FrozenLakeEnv):
    episodes = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.episodes += 1
        self.s = int(self.episodes > 3)
        return self.s, {}


class Melting(FrozenLakeEnv):
    """Its table changes as it goes."""

    def step(self, action):
        stepped = super().step(action)
        if self.s == 4:
            self.P[0][1] = [(1.0, 5, 0, True)]
        return stepped

    def reset(self, *, seed=None, options=None):
        self.P[0][1] = [(1.0, 4, 0, False)]
        return super().reset(seed=seed)


def test_state_is_found_wherever_it_is_kept():
    with pytest.raises(NotFiniteError, match="remember earlier episodes"):
        load(Curriculum())
    lake = Melting(is_slippery=False)
    assert check(lake, 'P=? [F<=3 "hole"]', policy=lambda s: 3 if s else 1).value.lower == 1


def test_variables_can_name_the_state_but_not_hide_part_of_it():
    def places(env):
        return dict(zip("abcd", [*env.agent.place, *env.target], strict=True))

    with pytest.raises(NotFiniteError, match="`variables` leaves out"):
        load(Chase(), variables=places)
    mdp = load(wrappers.TransformReward(Chase(), np.sign), variables=places)
    assert (mdp.n_states, len(mdp.initial)) == (81, 72)
    assert mdp.labels["is_success"].sum() == 9


@pytest.mark.parametrize(
    ("source", "flags", "message"),
    [
        ("gym:MiniGrid-FourRooms-v0", {}, "Pass `reset_seed`"),
        ("gym:MountainCar-v0", {"reset_seed": 0}, "attribute state keeps taking new values"),
        (Chase(), {"max_states": 300}, "over 300 states"),
        ("gym:Pendulum-v1", {}, "its actions are a Box"),
        ("gym:FrozenLake-v1", {"wrapper": "gymnasium.wrappers.Nothing"}, "cannot be imported"),
        ("gym:FrozenLake-v1", {"wrapper": "gymnasium.wrappers.StickyAction"}, "go in brackets"),
        ("gym:FrozenLake-v1", {"time_limit": 0}, "positive number of steps"),
        ("gym:FrozenLake-v1", {"reset_seed": "x"}, "whole number"),
        (Rolls(lambda rng: 1 // 0), {}, "raised ZeroDivisionError.*test_tracing.py"),
        ("two-ways", {"time_limit": 5}, "cannot apply"),
    ],
)
def test_refusals_give_advice(source, flags, message):
    with pytest.raises(InputError, match=message):
        load(source, **flags)


def test_the_environment_is_left_as_it_was():
    env = made(
        "CliffWalking-v1", wrappers.RecordEpisodeStatistics, lambda e: wrappers.StickyAction(e, 0.5)
    )
    env.reset(seed=3)
    env.step(0)
    before = pickle.dumps(env)
    load(env, time_limit=9, reset_seed=1)
    assert pickle.dumps(env) == before


def test_workers_find_the_same_model(monkeypatch):
    source = "gym:MiniGrid-DoorKey-5x5-v0"
    alone = plain(trace(source, reset_seed=0, jobs=1))
    monkeypatch.setattr(state_graph, "_WORTH_SHARING_SECONDS", 0.005)
    assert plain(trace(source, reset_seed=0, jobs=2)) == alone
    with ThreadPoolExecutor(2) as executor:
        assert plain(trace(source, reset_seed=0, executor=executor)) == alone


@pytest.mark.parametrize("source", ["gym:MiniGrid-LavaGapS5-v0", "gym:Taxi-v4", "own code"])
def test_a_saved_model_reopens(source, tmp_path):
    env = EPISODES[source][0]() if source in EPISODES else source
    traced = trace(env, output=tmp_path / "m.json.gz")
    opened = load(tmp_path / "m.json.gz")
    assert (plain(opened), opened.initial) == (plain(traced), traced.initial)
    np.testing.assert_equal(opened.labels, traced.labels)
    assert opened.wordings == traced.wordings
    for name in ("observations", "shown", "masks", "time_limit", "has_clock"):
        np.testing.assert_equal(getattr(opened.interface, name), getattr(traced.interface, name))


def test_a_file_of_format_1_still_opens():
    """Of the three gaps, the one in the top row lets the agent through."""
    assert check(STORED, 'P=? [F "goal"]', policy=along_walls).value.lower == Fraction(1, 3)
    assert check(STORED, 'P=? [F "goal"]', policy=along_walls, time_limit=4).value.lower == 0


def test_a_damaged_file_is_one_clear_error(tmp_path):
    content, path = json.loads(gzip.decompress(STORED.read_bytes())), tmp_path / "m.json.gz"
    face = content["interface"]
    damaged = [
        content | {"format": 2},
        content | {"successors": content["successors"][1:]},
        content | {"gamma": "1/0"},
        content | {"interface": face | {"shown": [0]}},
        content | {"interface": face | {"action_space": {"eval": ["1"]}}},
        content
        | {"interface": face | {"observations": [{"array": ["O", [1], "AAAAAAAAAAA="]}] * 99}},
    ]
    for data in (
        STORED.read_bytes()[:-20],
        b"{}",
        *(gzip.compress(json.dumps(x).encode()) for x in damaged),
    ):
        path.write_bytes(data)
        with pytest.raises(InputError):
            load(path)


def test_a_bound_on_episodes_is_about_the_mean_over_their_starts():
    flags = {"const": {"desc": ["SG", "SH"], "is_slippery": False}, "policy": lambda state: 2}
    for bound, holds in ((">=0.5", True), (">0.5", False), (">0", True), (">=1", False)):
        found = verixrl.check("gym:FrozenLake-v1", f'P{bound} [F "goal"]', **flags)
        assert (found.value, found.quantity.lower) == (holds, Fraction(1, 2))
    each = 'filter(forall, P>=0.5 [F "goal"], "init")'
    assert verixrl.check("gym:FrozenLake-v1", each, **flags).value is False
