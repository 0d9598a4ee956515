"""A model from the transition table of a Gymnasium environment, `env.unwrapped.P`.

An episode ends on a transition, and a model's run ends in a state. A state that is only ever
entered by ending transitions therefore absorbs. One that is entered both ways gets an absorbing
copy, which the variable `done` tells apart.

Unlike tracing, a table also gives the states that no episode reaches, and needs no steps.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any

import numpy as np
from gymnasium import Env
from gymnasium.spaces import Discrete
from gymnasium.wrappers import TimeLimit

from verixrl.core.arrays import Ints, Mask
from verixrl.core.assembly import assemble, variables_of
from verixrl.core.errors import InputError
from verixrl.core.floats import distributions, initial_distribution, recovered
from verixrl.core.mdp import Mdp
from verixrl.core.states import Variable
from verixrl.simulators.gym_making import name_of
from verixrl.simulators.live import (
    Falls,
    SeededEpisodes,
    interface_of,
    is_a,
    is_library,
    is_recorder,
    layers_of,
)
from verixrl.simulators.meanings import TAXI_WORDINGS, is_model

_ASIDE = ("__init__", "__dict__", "__weakref__", "render", "close")
"""What a subclass may define without changing how episodes run."""


@dataclass(frozen=True)
class _Meaning:
    """What an environment's state and action numbers stand for."""

    shape: dict[str, int]
    actions: tuple[str, ...]
    labels: dict[str, Mask] = field(default_factory=dict)
    coordinates: tuple[str, ...] = ("row", "col")


def table_model(env: Env[Any, Any], flags: Mapping[str, Any]) -> Mdp | None:
    """None unless the table is all that the environment's code does."""
    bare: Any = env.unwrapped
    inert = (SeededEpisodes, Falls, TimeLimit)
    if not all(type(layer) in inert or is_recorder(layer) for layer in layers_of(env)[:-1]):
        return None
    if flags.get("labels") or flags.get("variables") or {"step", "reset"} & vars(bare).keys():
        return None
    kind, seeded = type(bare), flags.get("reset_seed") is not None
    if is_model(env):
        mdp: Mdp = bare.model
        seen = list(map(bare.observation_of, range(mdp.n_states)))
        shown = np.where(mdp.absorbing, -1, np.arange(mdp.n_states))
    elif (kind.step is Env.step and hasattr(bare, "P")) or _reads_its_table(bare):
        mdp = _model(bare, name_of(env), flags.get("start") is not None)
        seen = list(range(mdp.observation_count))
        assert mdp.observations is not None
        shown = np.where(mdp.labels["terminated"], -1, mdp.observations)
    else:
        return None
    masks = None
    if is_a(env, "TaxiEnv"):
        masks = np.array([bare.action_mask(max(state, 0)) for state in shown.tolist()], bool)
    if seeded:
        env.reset()
        mdp = replace(mdp, initial={int(bare.state if is_model(env) else bare.s): Fraction(1)})
    return replace(mdp, interface=interface_of(env, seen, shown, masks))


def _reads_its_table(env: Any) -> bool:
    """As Gymnasium's own do, whose `reset` and `step` only draw from the tables."""
    for kind in type(env).__mro__:
        if is_library(kind):
            stock = kind.__name__ in ("FrozenLakeEnv", "CliffWalkingEnv", "TaxiEnv")
            return stock and not getattr(env, "fickle_passenger", False)
        if any(
            hasattr(value, "__get__") and name not in _ASIDE for name, value in vars(kind).items()
        ):
            return False
    return False


def _model(env: Any, name: str, has_start: bool) -> Mdp:
    spaces = env.observation_space, env.action_space
    if not all(isinstance(space, Discrete) and not space.start for space in spaces):
        raise InputError.at(name, None, "its states and actions must be numbered from 0.")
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
    done = np.arange(len(origin)) >= n
    if "fell" in vars(env):  # A fall leads to a copy of the start, which remembers it.
        successors = np.where(rewards == Falls.REWARD, len(origin), successors)
        again = np.flatnonzero(states == env.start_state_index)
        states = np.append(states, np.full(len(again), len(origin)))
        actions, chances, successors, rewards = (
            np.append(column, column[again]) for column in (actions, chances, successors, rewards)
        )
        origin = np.append(origin, env.start_state_index)
        stops, done = np.append(stops, False), np.append(done, False)
    fell = (np.arange(len(origin)) >= n) & ~done
    loops, looping = np.nonzero(np.repeat(stops[:, None], n_actions, axis=1))
    kept = ~stops[states]
    states, actions = np.append(states[kept], loops), np.append(actions[kept], looping)
    meaning = _meaning(env, n, n_actions)
    valuations: Ints = np.column_stack(np.unravel_index(origin, tuple(meaning.shape.values())))
    variables = variables_of(list(meaning.shape), valuations)
    for variable, column in (("done", done), ("fell", fell)):
        if column.any():
            variables += (Variable(variable, 0, 1, boolean=True),)
            valuations = np.column_stack([valuations, column])
    labels = {label: mask[origin] for label, mask in meaning.labels.items()}
    if "goal" in labels:
        labels["goal"] &= stops
    if fell.any():
        labels["hole"] |= fell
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
            wordings=TAXI_WORDINGS if "aboard" in labels else {},
            initial=initial,
            coordinates=meaning.coordinates,
        )
    )
    return replace(mdp, observations=np.where(done, -1, origin), observation_count=n)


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
