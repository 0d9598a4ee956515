"""Real seeded episodes, with none of tracing's machinery, which a traced model must allow."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from verixrl.simulators.branching import Sight, pay_goal_in_full, sight_of
from verixrl.simulators.draws import Untraceable
from verixrl.simulators.live import Env, borrowed, clocks_of, layers_of, mask_of, time_limit_of
from verixrl.simulators.meanings import Step
from verixrl.simulators.state_graph import StateGraph

_STEPS, _EPISODES, _LONGEST_EPISODE = 1500, 100, 700
_COUNTING_STEPS = 40


def require_replays(env: Env, graph: StateGraph) -> None:
    """One episode follows another, so that what `reset` leaves behind shows too."""
    brancher, rng = graph.brancher, np.random.default_rng(0)
    limit = None if brancher.clocked else time_limit_of(env)
    starts: dict[Sight, set[int]] = {}
    for state in graph.initial:
        starts.setdefault(graph.states[state].sight, set()).add(state)

    def seen(observation: Any, reward: Any, terminated: Any, truncated: Any, info: Any) -> Sight:
        step = Step(env.unwrapped, observation, reward, bool(terminated), info)
        frozen, cut = brancher.snapshots.frozen(observation), bool(truncated and not terminated)
        return sight_of(brancher.meaning, step, frozen, mask_of(env, info), cut)[0]

    with borrowed(env):
        if brancher.deducts:
            pay_goal_in_full(env)
        total = 0
        for seed in range(_EPISODES):
            observation, info = env.reset(seed=seed)
            possible = starts.get(seen(observation, 0, False, False, info), set())
            count, over = 0, False
            while possible and not over and count < _LONGEST_EPISODE:
                actions = range(graph.n_actions)
                known = [a for a in actions if all(graph.rows.get((s, a)) for s in possible)]
                if not known:
                    break
                action, count = known[rng.integers(len(known))], count + 1
                observation, reward, ended, cut, info = env.step(brancher.first_action + action)
                over, timed_out = ended or cut, count == limit
                sights = {seen(observation, reward, ended, cut and not timed_out, info)}
                if timed_out:  # It may also have been truncated for a reason of its own.
                    sights = (
                        sights | {seen(observation, reward, ended, cut, info)} if cut else set()
                    )
                possible = {
                    successor
                    for state in possible
                    for successor, paid in graph.rows[state, action]
                    if paid == reward and graph.states[successor].sight in sights
                }
            if not possible:
                where = f"at step {count}" if count else "at its start"
                raise Untraceable(
                    f"the real episode with seed {seed} differs from the traced model {where}. It "
                    "may draw from elsewhere than np_random, or remember earlier episodes"
                )
            if (total := total + count) > _STEPS:
                break


def counts_steps(env: Env, first_action: int, n_actions: int) -> bool:
    """Whether some attribute rises at every step, besides those of the time limit."""
    clocks = {(id(clock.layer), clock.count) for clock in clocks_of(env)}

    def counters() -> Iterator[tuple[tuple[int, str], int]]:
        for layer in layers_of(env):
            for name, value in vars(layer).items():
                if isinstance(value, int | np.integer) and (id(layer), name) not in clocks:
                    yield (id(layer), name), int(value)

    rng, over, rising = np.random.default_rng(0), True, None
    with borrowed(env):
        for seed in range(_COUNTING_STEPS):
            if over:
                _, info = env.reset(seed=seed)
            before, mask = dict(counters()), mask_of(env, info)
            action = rng.choice(n_actions if mask is None else np.flatnonzero(mask))
            *_, terminated, truncated, info = env.step(first_action + int(action))
            over = terminated or truncated
            risen = {key for key, value in counters() if value > before.get(key, value)}
            if not (rising := risen if rising is None else rising & risen):
                return False
    return True
