"""A model from the transition table of a Gymnasium environment, `env.unwrapped.P`.

An episode ends on a transition, and a model's run ends in a state. A state that is only ever
entered by ending transitions therefore absorbs. One that is entered both ways gets an absorbing
copy, which the variable `done` tells apart. Time limits are not part of the model.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any

import numpy as np

from verixrl.core.arrays import Ints, Mask
from verixrl.core.assembly import assemble, variables_of
from verixrl.core.errors import InputError
from verixrl.core.floats import distributions, initial_distribution, recovered
from verixrl.core.mdp import Mdp
from verixrl.core.states import Variable
from verixrl.simulators.gym_making import environment, name_of, settings_of

_SAMPLE = "Estimate a model with `verixrl sample` instead."
_HARMLESS_WRAPPERS = {
    *("TimeLimit", "OrderEnforcing", "PassiveEnvChecker", "Monitor", "RecordEpisodeStatistics"),
    *("RecordVideo", "RenderCollection", "HumanRendering"),
}


@dataclass(frozen=True)
class _Meaning:
    """What an environment's state and action numbers stand for."""

    shape: dict[str, int]
    actions: tuple[str, ...]
    labels: dict[str, Mask] = field(default_factory=dict)
    coordinates: tuple[str, ...] = ("row", "col")


def table_model(source: Any, const: str | Mapping[str, Any] | None, has_start: bool) -> Mdp:
    """`source` is `gym:ID` or an environment."""
    settings = settings_of(const)
    if "max_episode_steps" in settings:
        raise InputError(
            "a time limit is not in the transition table. Leave max_episode_steps out."
        )
    with environment(source, settings) as env:
        name = name_of(env)
        _check_described(env, name)
        if isinstance(own := getattr(env.unwrapped, "model", None), Mdp):
            return own
        return _model(env.unwrapped, name, has_start)


def _check_described(env: Any, name: str) -> None:
    from gymnasium.spaces import Discrete

    bare = env.unwrapped
    while env is not bare:
        if (wrapper := type(env).__name__) not in _HARMLESS_WRAPPERS:
            raise InputError.at(
                name,
                None,
                f"its table does not describe the wrapper {wrapper}. Pass env.unwrapped to study "
                f"the environment without it. Or: {_SAMPLE}",
            )
        env = env.env
    if isinstance(getattr(bare, "model", None), Mdp):
        return
    spaces = bare.observation_space, bare.action_space
    if not hasattr(bare, "P") or not all(isinstance(space, Discrete) for space in spaces):
        raise InputError.at(name, None, f"it has no table P over discrete states. {_SAMPLE}")
    if any(space.start for space in spaces):
        raise InputError.at(name, None, "its states and actions must be numbered from 0.")
    kind: Any
    for kind in type(bare).__mro__:
        if kind.__module__.startswith("gymnasium.envs") and type(bare).step is not kind.step:
            raise InputError.at(
                name, None, f"it changes the step that {kind.__name__}'s table describes. {_SAMPLE}"
            )
    if getattr(bare, "fickle_passenger", False):
        raise InputError.at(name, None, f"its table leaves out fickle_passenger. {_SAMPLE}")


def _model(env: Any, name: str, has_start: bool) -> Mdp:
    n, n_actions = int(env.observation_space.n), int(env.action_space.n)
    states, actions, chances, successors, rewards, ends = _table(env.P, n, n_actions, name)
    given = getattr(env, "initial_state_distrib", getattr(env, "isd", None))
    if given is None and not has_start:
        raise InputError.at(name, None, "it has no initial_state_distrib. Pass `start`.")
    if given is not None and np.shape(given) != (n,):
        raise InputError.at(name, None, f"initial_state_distrib must have {n} entries.")
    initial = {0: Fraction(1)} if given is None else initial_distribution(given)
    ending, going_on = np.zeros((2, n), bool)
    ending[successors[ends]] = True
    going_on[successors[~ends]] = going_on[[] if given is None else list(initial)] = True
    copied = np.flatnonzero(ending & going_on)
    origin = np.append(np.arange(n), copied)
    successors = np.where(
        ends & going_on[successors], n + np.searchsorted(copied, successors), successors
    )
    stops = np.append(ending & ~going_on, np.ones(len(copied), bool))
    loops, looping = np.nonzero(np.repeat(stops[:, None], n_actions, axis=1))
    kept = ~stops[states]
    states, actions = np.append(states[kept], loops), np.append(actions[kept], looping)
    meaning = _meaning(env, n, n_actions)
    valuations: Ints = np.column_stack(np.unravel_index(origin, tuple(meaning.shape.values())))
    variables = variables_of(list(meaning.shape), valuations)
    added = np.arange(len(origin)) >= n
    if len(copied):
        variables += (Variable("done", 0, 1, boolean=True),)
        valuations = np.column_stack([valuations, added])
    labels = {label: mask[origin] for label, mask in meaning.labels.items()}
    if "goal" in labels:
        labels["goal"] &= stops
    mdp = Mdp(
        **assemble(
            states,
            actions,
            np.append(successors[kept], loops),
            distributions(
                np.append(chances[kept], np.ones(len(loops), chances.dtype)),
                states * n_actions + actions,
                "a probability",
            ),
            recovered(np.append(rewards[kept], np.zeros(len(loops), rewards.dtype)), "a reward"),
            name=name,
            actions=meaning.actions,
            variables=variables,
            valuations=valuations,
            labels=labels | {"terminated": stops},
            initial=initial,
            coordinates=meaning.coordinates,
        )
    )
    return replace(mdp, observations=np.where(added, -1, origin), observation_count=n)


def _table(table: Any, n: int, n_actions: int, name: str) -> tuple[Any, ...]:
    """The columns state, action, probability, successor, reward and terminated."""
    try:
        rows = [
            (state, action, chance, successor, reward, bool(ends))
            for state in range(n)
            for action in range(n_actions)
            for chance, successor, reward, ends in table[state][action]
            if chance != 0
        ]
        columns = tuple(map(np.array, zip(*rows, strict=True)))
        valid = columns[3].dtype.kind in "iu" and 0 <= columns[3].min() <= columns[3].max() < n
    except (LookupError, TypeError, ValueError):
        valid = False
    if not valid:
        raise InputError.at(
            name,
            None,
            "P[state][action] must list (probability, successor, reward, terminated) for each of "
            f"its {n:,} states and {n_actions} actions, with successors from 0 to {n - 1}.",
        )
    return columns


def _meaning(env: Any, n: int, n_actions: int) -> _Meaning:
    kinds = {kind.__name__ for kind in type(env).__mro__ if kind.__module__.startswith("gymnasium")}
    if "FrozenLakeEnv" in kinds and (n, n_actions) == (env.desc.size, 4):
        letters = {"start": b"S", "goal": b"G", "hole": b"H"}
        return _Meaning(
            {"row": env.nrow, "col": env.ncol},
            ("left", "down", "right", "up"),
            {label: env.desc.ravel() == letter for label, letter in letters.items()},
        )
    if "CliffWalkingEnv" in kinds and (n, n_actions) == (env._cliff.size, 4):
        states = np.arange(n)
        return _Meaning(
            dict(zip(("row", "col"), env.shape, strict=True)),
            ("up", "right", "down", "left"),
            {
                "start": states == env.start_state_index,
                "goal": states == n - 1,
                "hole": env._cliff.ravel(),
            },
        )
    if "TaxiEnv" in kinds and (n, n_actions) == (500, 6):
        shape = {"row": 5, "col": 5, "passenger": 5, "destination": 4}
        *_, passenger, destination = np.unravel_index(np.arange(n), tuple(shape.values()))
        return _Meaning(
            shape,
            ("south", "north", "east", "west", "pickup", "dropoff"),
            {"goal": passenger == destination, "aboard": passenger == 4},
        )
    return _Meaning({"state": n}, tuple(map(str, range(n_actions))), coordinates=())
