"""A repair as a Gymnasium wrapper round the user's own environment and agent."""

from collections.abc import Hashable, Mapping
from typing import Any, SupportsFloat

import gymnasium
import numpy as np

from verixrl.core.errors import InputError
from verixrl.repairs.overrides import Overrides
from verixrl.simulators.live import Env
from verixrl.simulators.meanings import Step, meaning_of


class RepairWrapper(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Replaces the action in the changed states. `info["overridden"]` says when it did."""

    def __init__(self, env: Env, overrides: Overrides, flags: Mapping[str, Any]) -> None:
        super().__init__(env)
        interface = overrides.model.interface
        assert interface is not None
        spaces = interface.spaces
        if (env.observation_space, env.action_space) != (spaces.observation, spaces.action):
            raise InputError(
                f"the repair is for observations in {spaces.observation} and actions in "
                f"{spaces.action}. Wrap the environment as it was for `repair`, and add this last."
            )
        if overrides.by_observation is None and overrides.by_variables is None:
            raise InputError(
                "neither the observation nor the environment's variables tell the changed states "
                "from others. Give `variables` that do, and repair again."
            )
        self._overrides, self._meaning = overrides, meaning_of(env, flags)
        self._actions = {
            _key(interface.observations[place]): action
            for place, action in (overrides.by_observation or {}).items()
        }
        self._first = int(getattr(env.action_space, "start", 0))
        self._next: int | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._look(Step(self.unwrapped, observation, 0, False, info))
        return observation, info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        overridden = self._next is not None and self._first + self._next != int(action)
        if self._next is not None:
            action = self._first + self._next
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._look(Step(self.unwrapped, observation, float(reward), terminated, info))
        return observation, reward, terminated, truncated, {**info, "overridden": overridden}

    def _look(self, step: Step) -> None:
        overrides = self._overrides
        if overrides.by_observation is not None:
            self._next = self._actions.get(_key(step.observation))
        elif overrides.by_variables is not None:
            named = self._meaning.variables(step)
            values = tuple(named.get(name, unset) for name, unset in overrides.variables.items())
            self._next = overrides.by_variables.get(values)


def _key(observation: object) -> Hashable:
    if isinstance(observation, Mapping):
        return frozenset((name, _key(part)) for name, part in observation.items())
    if isinstance(observation, tuple | list):
        return tuple(map(_key, observation))
    if isinstance(observation, str):
        return observation
    return np.asarray(observation, float).tobytes()
