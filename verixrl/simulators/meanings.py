"""The names in an environment: its actions, and its variables and labels after a live step.

Traced models and runs both read them here, so a property means the same on either.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete

from verixrl.core.errors import InputError
from verixrl.core.lists import names_in, top_level_parts
from verixrl.logic.arithmetic import COMPARISONS
from verixrl.simulators.live import Env, SeededEpisodes, is_a, is_library, layers_of

Variables = dict[str, int]
"""A Boolean variable has the type bool."""

_LONGEST_VECTOR = 16
"""A longer attribute, such as a map, would give more variables than anyone could read."""
_REWARD_TEST = re.compile(r"reward\s*(<=|>=|!=|<|>|=)\s*(-?\d+(?:\.\d+)?)")
TAXI_WORDINGS = {
    "aboard": (
        "the passenger is aboard",
        "the passenger is not aboard",
        "the agent picks up the passenger",
    ),
}
_MINIGRID_WORDINGS = {
    "goal": (
        "the agent is at the goal",
        "the agent is not at the goal",
        "the agent reaches the goal",
    ),
    "door_open": ("a door is open", "no door is open", "the agent opens the door"),
} | {
    f"has_{kind}": tuple(f"the agent {verb} the {kind}" for verb in ("has", "lacks", "picks up"))
    for kind in ("key", "ball", "box")
}


@dataclass(frozen=True, slots=True)
class Step:
    """What `step` has just returned; after `reset`, the reward is 0."""

    env: Any
    """The environment without its wrappers, as the step left it."""
    observation: Any
    reward: float
    terminated: bool
    info: Mapping[str, Any]


class Meaning:
    """For any environment: its integer attributes, and the Booleans in its `info`."""

    coordinates: tuple[str, ...] = ()
    fixed: tuple[str, ...] = ()
    """The variables that a model keeps even if they never change."""
    wordings: Mapping[str, tuple[str, ...]] = {}
    """As in `Mdp.wordings`."""

    def __init__(self, env: Env, flags: Mapping[str, Any]) -> None:
        self.naming: Callable[[Any], Mapping[str, int]] | None = flags.get("variables")
        if self.naming is not None and not callable(self.naming):
            raise InputError("`variables` must be a function from the environment to a dictionary.")
        self.tests = _tests(flags.get("labels"))
        space, names = env.action_space, self._actions(env.unwrapped)
        count = int(space.n) if isinstance(space, Discrete) else 0
        first = int(space.start) if isinstance(space, Discrete) else 0
        kept = space == env.unwrapped.action_space and not any(map(_reorders, layers_of(env)))
        self.actions = (
            names[:count] if kept and names else tuple(map(str, range(first, first + count)))
        )
        bare = env.unwrapped
        self._numbered = hasattr(bare, "P") and isinstance(env.observation_space, Discrete)

    def variables(self, step: Step) -> Variables:
        if self.naming is None:
            return self._variables(step)
        named = self.naming(step.env)
        if not isinstance(named, Mapping) or not all(map(_is_whole, named.values())):
            raise InputError(f"`variables` must give integers or Booleans by name, not {named!r}.")
        return {name: _plain(value) for name, value in named.items()}

    def labels(self, step: Step) -> dict[str, bool]:
        """A label that some steps leave out is false in those."""
        return self.state_labels(step) | self.step_labels(step)

    def state_labels(self, step: Step) -> dict[str, bool]:
        """Those that follow from the state, the reward and whether the episode is over."""
        return {name: bool(on) for name, on in self._labels(step).items()} | {
            "terminated": bool(step.terminated)
        }

    def step_labels(self, step: Step) -> dict[str, bool]:
        found = {
            key: bool(value)
            for key, value in step.info.items()
            if isinstance(value, bool | np.bool_) and str(key).isidentifier()
        }
        found.pop("terminated", None)
        for name, test in self.tests.items():
            if (on := test(step)) is not None:
                found[name] = bool(on)
        return found

    def _actions(self, env: Any) -> tuple[str, ...]:
        return ()

    def _labels(self, step: Step) -> Mapping[str, object]:
        return {}

    def _variables(self, step: Step) -> Variables:
        found = {"state": int(step.observation)} if self._numbered else {}
        for attribute, value in () if found else vars(step.env).items():
            name = attribute.strip("_")
            if name.startswith("np_random"):
                continue
            if _is_whole(value):
                found[name] = _plain(value)
            elif isinstance(value, tuple | list | np.ndarray):
                parts = value.ravel() if isinstance(value, np.ndarray) else value
                if len(parts) <= _LONGEST_VECTOR and all(map(_is_whole, parts)):
                    found |= {f"{name}_{place}": _plain(part) for place, part in enumerate(parts)}
        return found


class _Tiles(Meaning):
    coordinates = fixed = ("row", "col")


class _FrozenLake(_Tiles):
    def _actions(self, env: Any) -> tuple[str, ...]:
        return "left", "down", "right", "up"

    def _variables(self, step: Step) -> Variables:
        return dict(zip(self.fixed, divmod(int(step.env.s), step.env.ncol), strict=True))

    def _labels(self, step: Step) -> Mapping[str, object]:
        letter = step.env.desc.flat[step.env.s]
        return {"start": letter == b"S", "goal": letter == b"G", "hole": letter == b"H"}


class _Cliff(_Tiles):
    def _actions(self, env: Any) -> tuple[str, ...]:
        return "up", "right", "down", "left"

    def _variables(self, step: Step) -> Variables:
        row, col = divmod(int(step.env.s), step.env.shape[1])
        return {"row": row, "col": col, "fell": bool(step.env.fell)}

    def _labels(self, step: Step) -> Mapping[str, object]:
        env = step.env
        return {
            "start": env.s == env.start_state_index,
            "goal": env.s == env.nS - 1 and step.terminated,
            "hole": env.fell or env._cliff.flat[env.s],
        }


class _Taxi(_Tiles):
    _ABOARD = 4
    wordings = TAXI_WORDINGS

    def _actions(self, env: Any) -> tuple[str, ...]:
        return "south", "north", "east", "west", "pickup", "dropoff"

    def _variables(self, step: Step) -> Variables:
        names = "row", "col", "passenger", "destination"
        found = dict(zip(names, step.env.decode(int(step.env.s)), strict=True))
        return found | ({"fickle": bool(step.env.fickle_step)} if step.env.fickle_passenger else {})

    def _labels(self, step: Step) -> Mapping[str, object]:
        *_, passenger, destination = step.env.decode(int(step.env.s))
        delivered = passenger == destination and step.terminated
        return {"goal": delivered, "aboard": passenger == self._ABOARD}


class _Blackjack(Meaning):
    coordinates = fixed = ("player", "dealer")

    def _actions(self, env: Any) -> tuple[str, ...]:
        return "stick", "hit"

    def _variables(self, step: Step) -> Variables:
        from gymnasium.envs.toy_text import blackjack

        rules: Any = blackjack
        hand = step.env.player
        return {
            "player": rules.sum_hand(hand),
            "dealer": step.env.dealer[0],
            "usable_ace": bool(rules.usable_ace(hand)),
            "natural": rules.is_natural(hand),
            "outcome": self._outcome(step),
            "done": bool(step.terminated),
        }

    def _labels(self, step: Step) -> Mapping[str, object]:
        outcome = self._outcome(step)
        return {
            "win": outcome > 0,
            "lose": outcome < 0,
            "draw": step.terminated and not outcome,
            "bust": sum(step.env.player) > 21,
            "goal": outcome > 0,
        }

    @staticmethod
    def _outcome(step: Step) -> int:
        """From the cards, since a wrapper may change the reward."""
        from gymnasium.envs.toy_text import blackjack

        rules: Any = blackjack
        player, dealer = step.env.player, step.env.dealer
        if not step.terminated:
            return 0
        if rules.is_bust(player):
            return -1
        if step.env.sab and rules.is_natural(player) and not rules.is_natural(dealer):
            return 1
        return int(rules.cmp(rules.score(player), rules.score(dealer)))


class _MiniGrid(_Tiles):
    _SCENERY = ("wall", "lava", "floor")
    wordings = _MINIGRID_WORDINGS

    def _actions(self, env: Any) -> tuple[str, ...]:
        return tuple(action.name for action in env.actions)

    def _variables(self, step: Step) -> Variables:
        env = step.env
        col, row = map(int, env.agent_pos)
        found = {"row": row, "col": col, "direction": int(env.agent_dir)}
        found["carrying"] = int(env.carrying.encode()[0]) if env.carrying else 0
        counts: dict[str, int] = {}
        for place, thing in enumerate(env.grid.grid):
            if thing is not None and thing.type not in self._SCENERY:
                counts[thing.type] = count = counts.get(thing.type, 0) + 1
                name = thing.type if count == 1 else f"{thing.type}{count}"
                found[f"{name}_row"], found[f"{name}_col"] = divmod(place, env.grid.width)
                if thing.type == "door":
                    found[f"{name}_state"] = int(thing.encode()[2])
        return found

    def _labels(self, step: Step) -> Mapping[str, object]:
        env = step.env
        under = getattr(env.grid.get(*env.agent_pos), "type", None)
        things = [thing for thing in env.grid.grid if thing is not None and thing.type != "wall"]
        labels = {"goal": under == "goal", "lava": under == "lava"}
        if not any(thing.type == "goal" for thing in things):  # Such tasks pay when fulfilled.
            labels["goal"] = getattr(env, "succeeded", step.terminated and step.reward > 0)
        for kind in ("key", "ball", "box"):
            labels[f"has_{kind}"] = getattr(env.carrying, "type", None) == kind
        labels["door_open"] = any(thing.type == "door" and thing.is_open for thing in things)
        if hasattr(env, "obstacles"):
            labels["collision"] = step.terminated and under != "goal"
        return labels


class _Acrobot(Meaning):
    def _labels(self, step: Step) -> Mapping[str, object]:
        return {"goal": step.env._terminal()}


class _MountainCar(Meaning):
    def _labels(self, step: Step) -> Mapping[str, object]:
        position, velocity = step.env.state
        return {"goal": position >= step.env.goal_position and velocity >= step.env.goal_velocity}


class _CartPole(Meaning):
    def _labels(self, step: Step) -> Mapping[str, object]:
        env = step.env
        return {
            "fallen": abs(env.state[2]) > env.theta_threshold_radians,
            "off_track": abs(env.state[0]) > env.x_threshold,
        }


_KNOWN: dict[str, type[Meaning]] = {
    "AcrobotEnv": _Acrobot,
    "CartPoleEnv": _CartPole,
    "MountainCarEnv": _MountainCar,
    "Continuous_MountainCarEnv": _MountainCar,
    "FrozenLakeEnv": _FrozenLake,
    "CliffWalkingEnv": _Cliff,
    "TaxiEnv": _Taxi,
    "BlackjackEnv": _Blackjack,
    "MiniGridEnv": _MiniGrid,
}


class _OfModel(Meaning):
    """A `ModelEnv` has its model's names. Its labels are in `info`."""

    def __init__(self, env: Env, flags: Mapping[str, Any]) -> None:
        super().__init__(env, flags)
        self.coordinates = self.fixed = vars(env.unwrapped)["model"].coordinates

    def _actions(self, env: Any) -> tuple[str, ...]:
        return tuple(env.model.actions)

    def _variables(self, step: Step) -> Variables:
        model = step.env.model
        names = (variable.name for variable in model.variables)
        return dict(zip(names, model.state(step.env.state), strict=True))


def meaning_of(env: Env, flags: Mapping[str, Any]) -> Meaning:
    """For what `live_environment` gave, with the flags `variables` and `labels`."""
    kind = next((kind for name, kind in _KNOWN.items() if is_a(env, name)), Meaning)
    return (_OfModel if is_model(env) else kind)(env, flags)


def is_model(env: Env) -> bool:
    return type(env.unwrapped).__module__ == "verixrl.worlds.environments"


def _reorders(layer: Any) -> bool:
    """Whether a wrapper may give the numbers of actions other meanings."""
    own = not is_library(type(layer)) and not isinstance(layer, SeededEpisodes)
    return hasattr(layer, "action") and hasattr(layer, "env") and (own or hasattr(layer, "func"))


def _tests(labels: Any) -> dict[str, Callable[[Step], object]]:
    if isinstance(labels, str):
        parts = (part.partition("=") for part in top_level_parts(labels))
        labels = {name.strip(): text.strip() for name, _, text in parts}
    if labels:
        names_in(list(labels), "`labels`")
    return {name: _test(name, meaning) for name, meaning in (labels or {}).items()}


def _test(name: str, meaning: str | Callable[[Step], object]) -> Callable[[Step], object]:
    if not isinstance(meaning, str):
        return lambda step: bool(meaning(step))
    if meaning.startswith("info."):
        return lambda step: step.info.get(meaning.removeprefix("info."))
    if test := _REWARD_TEST.fullmatch(meaning):
        return lambda step: COMPARISONS[test[1]](step.reward, float(test[2]))
    raise InputError(
        f"`labels` needs NAME=info.KEY, or a bound such as NAME=reward<0; found {name}={meaning}."
    )


def _is_whole(value: object) -> bool:
    return isinstance(value, int | np.integer | np.bool_) and abs(int(value)) < 2**62


def _plain(value: int) -> int:
    return bool(value) if isinstance(value, bool | np.bool_) else int(value)
