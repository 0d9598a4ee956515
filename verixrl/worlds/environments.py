"""Any model as a Gymnasium environment. Importing this registers the three bundled tasks."""

from dataclasses import replace
from typing import Any, Literal

import gymnasium
import numpy as np
from gymnasium import spaces

from verixrl.core.errors import InputError
from verixrl.worlds.loading import ModelSource, open_model

REGISTERED = {
    "verixrl/CaptureTheFlag-v0": "capture-the-flag",
    "verixrl/Parking-v0": "parking",
    "verixrl/Navigation-v0": "navigation",
}
TIME_LIMIT = 200


class ModelEnv(gymnasium.Env[Any, Any]):
    """An episode ends in an absorbing state, and its expected discounted return is the model's.

    A step pays its choice's expected reward; the last also pays, discounted, all that the
    absorbing state is worth. The observation is the state's number or, with `"variables"`, the
    variables counted from their lowest values. `info` holds `state` and each label.
    """

    def __init__(
        self,
        model: ModelSource,
        observation: Literal["state", "variables"] = "state",
        render_mode: None = None,
    ) -> None:
        mdp = open_model(model, {})
        if observation not in ("state", "variables"):
            raise InputError(f"observation must be 'state' or 'variables', not {observation!r}.")
        self.model = replace(
            mdp, observations=np.arange(mdp.n_states), observation_count=mdp.n_states
        )
        self.action_space = spaces.Discrete(len(mdp.actions))
        lows, highs = np.array([(each.low, each.high) for each in mdp.variables]).T
        self._variables = mdp.valuations - lows if observation == "variables" else None
        self.observation_space = (
            spaces.Discrete(mdp.n_states)
            if self._variables is None
            else spaces.MultiDiscrete(highs - lows + 1)
        )
        self._choices = np.full((mdp.n_states, len(mdp.actions)), -1)
        self._choices[mdp.choice_states, mdp.choice_actions] = np.arange(mdp.n_choices)
        self._chances, self._rewards = mdp.probabilities.floats(), mdp.rewards.floats()
        best = np.maximum.reduceat(self._rewards, mdp.choice_start[:-1])
        self._worth = np.where(mdp.absorbing, best * float(mdp.gamma / (1 - mdp.gamma)), 0)
        self._starts = list(mdp.initial)
        self._start_totals = np.cumsum(np.array(list(mdp.initial.values()), float))
        self.state = self._starts[0]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.state = self._starts[self._draw(self._start_totals)]
        return self._observed()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        mdp = self.model
        if not 0 <= action < len(mdp.actions) or (choice := self._choices[self.state, action]) < 0:
            raise InputError(f"state {mdp.describe(self.state)} has no action {action}.")
        first, last = mdp.transition_start[choice : choice + 2]
        self.state = int(mdp.successors[first + self._draw(self._chances[first:last].cumsum())])
        observation, info = self._observed()
        reward = float(self._rewards[choice] + self._worth[self.state])
        return observation, reward, bool(mdp.absorbing[self.state]), False, info

    def _draw(self, totals: Any) -> int:
        return int(totals.searchsorted(self.np_random.random() * totals[-1]))

    def _observed(self) -> tuple[Any, dict[str, Any]]:
        state = self.state
        info = {name: bool(mask[state]) for name, mask in self.model.labels.items()}
        return self.observation_of(state), info | {"state": state}

    def observation_of(self, state: int) -> Any:
        return state if self._variables is None else self._variables[state].copy()


for _id, _model in REGISTERED.items():
    gymnasium.register(
        _id, f"{__name__}:ModelEnv", max_episode_steps=TIME_LIMIT, kwargs={"model": _model}
    )
