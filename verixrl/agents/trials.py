"""Real episodes, which show whether an agent's own code acts on more than it is shown.

It may keep a memory that it does not return, or read the environment through a reference.
"""

import pickle
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from copy import deepcopy
from itertools import count, islice
from typing import Any

import numpy as np

from verixrl.agents.adapter import TWO_ANSWERS, BaseAdapter, Situations
from verixrl.agents.answers import Array
from verixrl.core.errors import InputError, NotFiniteError
from verixrl.core.references import reached_from
from verixrl.simulators.live import layers_of, mask_of

_STEPS = 500
"""About a tenth of a second for a plain function."""


def require_blind(agent: BaseAdapter, env: Any) -> None:
    """An exact model asks it once about each observation, away from the environment."""
    if _wavers(agent, env):
        cause = "it reads the environment itself, so it can only be run there."
        raise NotFiniteError.at(agent.name, None, cause)


def may_read(agent: BaseAdapter, env: Any) -> bool:
    """Whether it might act otherwise in a copy of the environment."""
    return _wavers(agent, env) or (
        (agent.draws or not agent.setting.actions) and _holds(agent, env)
    )


def _wavers(agent: BaseAdapter, env: Any) -> bool:
    """Whether it answers otherwise afterwards. If it has no way to the environment, that raises."""
    rng, earlier, wavers = np.random.default_rng(0), list[tuple[Situations, Array]](), False
    # Whatever the agent or the environment raises is reported where they are run in earnest.
    with suppress(Exception):
        earlier.extend(islice(_answers(agent, env, rng), _STEPS))
    with suppress(Exception):
        distinct = {_key(*each): each for each in earlier}.values()
        wavers = any(agent.contradicts(*each, rng) for each in reversed(distinct))
    if wavers and not _holds(agent, env):
        raise InputError.at(agent.name, None, TWO_ANSWERS)
    return wavers


def _answers(
    agent: BaseAdapter, env: Any, rng: np.random.Generator
) -> Iterator[tuple[Situations, Array]]:
    for seed in count() if agent.setting.actions else ():
        observation, info = env.reset(seed=seed)
        memories: Sequence[Hashable] = [None]
        over = False
        while not over:
            mask = mask_of(env, info)
            masks = None if mask is None else mask[None].copy()
            asked = Situations([deepcopy(observation)], masks, memories, exact=True)
            rows, memories = agent.run(asked, rng)
            row = np.array(rows[0], float)
            yield asked, row
            if agent.draws or not row.any():
                return
            action = int(rng.choice(len(row), p=row / row.sum())) + agent.setting.first_action
            observation, _, terminated, truncated, info = env.step(action)
            over = terminated or truncated


def _key(asked: Situations, row: Array) -> Hashable:
    return pickle.dumps((asked.observations, asked.masks, row)), *asked.memories


def _holds(agent: BaseAdapter, env: Any) -> bool:
    layers = set(map(id, layers_of(env)))
    return any(id(each) in layers for each in reached_from(agent.code))
