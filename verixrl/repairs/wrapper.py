"""A repair as a Gymnasium wrapper round the user's own environment and agent."""

from typing import Any, SupportsFloat

import gymnasium

from verixrl.core.errors import InputError
from verixrl.repairs.overrides import Overrides
from verixrl.simulators.comparing import observation_key
from verixrl.simulators.live import Env, SeededEpisodes
from verixrl.simulators.meanings import Step, meaning_of


class RepairWrapper(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Replaces the action in the changed states. `info["overridden"]` says when it did."""

    def __init__(self, env: Env, overrides: Overrides) -> None:
        interface = overrides.model.interface
        assert interface is not None
        if (seed := interface.flags.get("reset_seed")) is not None:
            env = SeededEpisodes(env, int(seed), limit_was_given=False)
        super().__init__(env)
        if overrides.by_observation is None and overrides.by_variables is None:
            raise InputError(
                "neither the observation nor the environment's variables tell the changed states "
                "from others. Give `variables` that do, and repair again."
            )
        self._overrides, self._meaning = overrides, meaning_of(env, interface.flags)
        self._actions = {
            observation_key(interface.observations[place]): action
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
            self._next = self._actions.get(observation_key(step.observation))
        elif overrides.by_variables is not None:
            named = self._meaning.variables(step)
            values = tuple(named.get(name, unset) for name, unset in overrides.variables.items())
            self._next = overrides.by_variables.get(values)
