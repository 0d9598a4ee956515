"""A Gymnasium environment seen through an abstraction: finite states and finite actions."""

import operator
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from enum import IntEnum
from typing import Any

import numpy as np

from verixrl.core.agent import Adapter
from verixrl.core.arrays import Floats
from verixrl.core.errors import InputError
from verixrl.core.states import State
from verixrl.simulators.abstractions import Abstraction, action_value, binning, flat
from verixrl.simulators.episodes import SEEDS
from verixrl.simulators.recordings import Setup

Detector = Callable[[Any, Mapping[str, Any]], bool]
"""From an observation and its info to whether a label holds."""


Split = tuple[int, float]
"""An entry of the observation, and a threshold for it."""


def part_of(splits: Sequence[Split], numbers: Sequence[float] | Floats) -> int:
    """Numbered from 1, or 0 for a state that is not split."""
    sides = (int(numbers[entry] > bound) << digit for digit, (entry, bound) in enumerate(splits))
    return sum(sides) + bool(splits)


class Purpose(IntEnum):
    """Each has seeds of its own, so that a fresh run never repeats an episode that was counted."""

    COUNTING = 0
    AGENT_RUN = 1
    POLICY_RUN = 2
    REFINING = 3


class Simulator:
    def __init__(
        self,
        env: Any,
        setup: Setup,
        abstraction: Abstraction | None = None,
        detectors: Mapping[str, Detector] | None = None,
    ) -> None:
        self.env, self.setup = env, setup
        self.abstraction = abstraction or binning(setup.bins or [], env.observation_space)
        self.detectors = [
            (detectors or {})[name] if key is None else _from_info(key)
            for name, key in setup.measured.items()
        ]
        self.actions = [action_value(value, env.action_space) for value in setup.actions.values()]
        self._points = np.array(self.actions, float).reshape(len(self.actions), -1)
        self._spans = np.where(spans := np.ptp(self._points, axis=0), spans, 1)
        self._continuous = np.issubdtype(env.action_space.dtype, np.floating)
        self.observation: Any = None
        self.splits: Mapping[State, Sequence[Split]] = {}
        """If there are any, a state has one more variable: its part."""
        self.whole_state: State = ()
        self._info: Mapping[str, Any] = {}
        self._memories: Sequence[Hashable] = [None]

    def episode(
        self, purpose: Purpose, number: int
    ) -> tuple[State, np.random.Generator, Iterator[int]]:
        """Begin an episode: its first state, its random numbers, and its steps until it is over."""
        rng = np.random.default_rng([self.setup.seed, purpose, number])
        return self.reset(int(rng.integers(SEEDS))), rng, self.steps()

    def reset(self, seed: int) -> State:
        self.observation, info = self.env.reset(seed=seed)
        self._over, self._info, self._memories = False, info, [None]
        marks = [bool(holds(self.observation, info)) for holds in self.detectors]
        return self._state(info, marks, False)

    @property
    def longest_episode(self) -> int:
        """In steps of the model."""
        setup, limit = self.setup, self.env.spec and self.env.spec.max_episode_steps
        return (
            min(setup.episode_steps, -(-int(limit) // setup.hold)) if limit else setup.episode_steps
        )

    def step(self, act: Callable[[], Any]) -> tuple[State, float]:
        """`hold` steps of the simulator. A label holds if it did after any of them."""
        marks, total = [False] * len(self.detectors), 0.0
        for _ in range(self.setup.hold):
            self.observation, reward, terminated, truncated, info = self.env.step(act())
            total += float(reward)
            for place, holds in enumerate(self.detectors):
                marks[place] = marks[place] or bool(holds(self.observation, info))
            self._over, self._info = terminated or truncated, info
            if self._over:
                break
        if not abs(total) < 1e80:
            raise InputError(f"the simulator paid a reward of {total}. Rewards must be finite.")
        return self._state(info, marks, bool(terminated)), total

    def ask(self, agent: Adapter, rng: np.random.Generator) -> Any:
        """The agent's raw action. It remembers what it was asked in this episode."""
        from verixrl.simulators.live import mask_of

        mask = mask_of(self.env, self._info)
        masks = None if mask is None else mask[None]
        (action,), self._memories = agent.choose([self.observation], masks, self._memories, rng)
        return action

    def take(self, action: int) -> tuple[State, float]:
        return self.step(self.actions[action].copy)

    def nearest(self, raw: Any) -> int:
        """The action that stands for one of the agent's; a discrete one must be among them."""
        try:
            point = np.asarray(raw, float).reshape(self._spans.shape)
        except (TypeError, ValueError):
            point = np.full(self._spans.shape, np.nan)
        distances = np.square((self._points - point) / self._spans).sum(axis=1)
        action = int(distances.argmin())
        if not (distances[action] == 0 or (self._continuous and distances[action] < np.inf)):
            raise InputError(
                f"the agent chose {str(raw)[:60]}, which is not one of the model's actions in "
                f"{self.env.action_space}. Check that it was trained on this environment."
            )
        return action

    def steps(self) -> Iterator[int]:
        for step in range(self.setup.episode_steps):
            if self._over:
                return
            yield step

    def _state(self, info: Mapping[str, Any], marks: list[bool], terminated: bool) -> State:
        values = self.abstraction(self.observation, info)
        try:
            variables = [operator.index(values[name]) for name in self.setup.variables]
        except (TypeError, KeyError):
            raise InputError(
                f"the abstraction gave {values!r}; expected an integer for each of "
                f"{', '.join(self.setup.variables)}. Pass conditions as labels."
            ) from None
        self.whole_state = (*variables, *marks, terminated)
        if not self.splits:
            return self.whole_state
        part = part_of(self.splits.get(self.whole_state, ()), flat(self.observation))
        return (*variables, part, *marks, terminated)


def _from_info(key: str) -> Detector:
    return lambda observation, info: info.get(key, False)
