"""The model flags, and those that can be applied to a model once it is built."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any, TypedDict

import numpy as np

from verixrl.core.arrays import Mask
from verixrl.core.errors import InputError
from verixrl.core.lists import names_in
from verixrl.core.mdp import DEFAULT_GAMMA, Mdp
from verixrl.core.rationals import Number, Rationals, proportion
from verixrl.logic.evaluation import states_where

Place = str | tuple[int, ...]
"""`ROW,COL`, the same as a tuple, or an EXPR."""

_POSITION = re.compile(r"\s*[(\[]?\s*-?\d{1,9}(\s*,\s*-?\d{1,9})*\s*[)\]]?\s*")


class ModelFlags(TypedDict, total=False):
    """The model flags, which every command takes. None is the same as leaving one out."""

    gamma: Number | None
    slip: Number | None
    start: Place | None
    goal: Place | None
    const: str | Mapping[str, Any] | None
    reward: str | None
    cost: str | None
    coordinates: str | Sequence[str] | None
    simulator: Any
    wrapper: str | Callable[[Any], Any] | Sequence[str | Callable[[Any], Any]] | None
    reset_seed: int | str | None
    time_limit: int | str | None
    labels: str | Mapping[str, str | Callable[[Any], object]] | None
    variables: Callable[[Any], Mapping[str, int]] | None
    max_states: int | str | None


ENVIRONMENT_FLAGS = "wrapper reset_seed time_limit labels variables max_states"


def refuse(flags: ModelFlags, names: str, kind: str, remedy: str = "Leave it out.") -> None:
    """Raise if any of the flags `names` is given."""
    for name in names.split():
        if flags.get(name) is not None:
            raise InputError(f"`{name}` cannot apply to {kind}. {remedy}")


def gamma_of(flags: ModelFlags, default: Fraction = DEFAULT_GAMMA) -> Fraction:
    gamma = flags.get("gamma")
    return default if gamma is None else proportion(gamma, "gamma", below_one=True)


def reward_of(flags: ModelFlags) -> str | None:
    """The reward structure that the flags name, as a reward or as a cost."""
    if flags.get("reward") is None:
        return flags.get("cost")
    refuse(flags, "cost", "a model that is given `reward`", "Give only one of them.")
    return flags["reward"]


def position_of(place: Place) -> tuple[int, ...] | None:
    """The coordinates that a place gives, or None if it is an expression."""
    if not isinstance(place, str):
        return tuple(map(int, np.atleast_1d(place)))
    return tuple(map(int, re.findall(r"-?\d+", place))) if _POSITION.fullmatch(place) else None


def adjusted(mdp: Mdp, flags: ModelFlags) -> Mdp:
    """Apply gamma, start, goal, cost and coordinates. The transitions stay as they are."""
    changes: dict[str, Any] = {}
    if (names := flags.get("coordinates")) is not None:
        mdp = replace(mdp, coordinates=tuple(names_in(names, "`coordinates`")))
    labels = dict(mdp.labels)
    if (start := flags.get("start")) is not None:
        marked = states_at(mdp, start, "`start`")
        starts = np.flatnonzero(marked).tolist()
        changes["initial"] = dict.fromkeys(starts, Fraction(1, len(starts)))
        if mdp.estimate:
            changes["estimate"] = replace(mdp.estimate, starts=marked)
        if "start" in labels:
            labels["start"] = marked
    if (goal := flags.get("goal")) is not None:
        labels["goal"] = states_at(mdp, goal, "`goal`")
    if (gamma := gamma_of(flags, mdp.gamma)) != mdp.gamma:
        changes["gamma"] = gamma
    if (name := reward_of(flags)) is not None:
        changes |= {"reward_name": name, "reward_is_cost": flags.get("cost") is not None}
        if changes["reward_is_cost"]:
            changes["rewards"] = mdp.rewards.times(Fraction(-1))
    # A file's first reward need have nothing to do with a goal that the user chose.
    replaced = mdp.rewards_goal_only or (goal is not None and mdp.reward_structures)
    own_rewards = name or mdp.reward_name or (not replaced and mdp.rewards.test(bool).any())
    outdated = not mdp.rewards_goal_only or goal is not None or gamma != mdp.gamma
    if not own_rewards and "goal" in labels and outdated:
        paying = labels["goal"][mdp.choice_states]
        changes |= {"rewards": Rationals.where(paying, 1 - gamma), "rewards_goal_only": True}
    return replace(mdp, labels=labels, **changes) if changes or goal is not None else mdp


def states_at(mdp: Mdp, place: Place, flag: str) -> Mask:
    """A position gives every variable, or only the coordinates."""
    names = [variable.name for variable in mdp.variables]
    position = position_of(place)
    if position is None:
        found = states_where(mdp, str(place))
    else:
        meant = mdp.coordinates if len(position) == len(mdp.coordinates) else names
        if len(position) != len(meant):
            forms = dict.fromkeys(",".join(each) for each in (mdp.coordinates, names) if each)
            raise InputError.at(
                mdp.name, None, f"{flag} {place} must give {' or '.join(forms)}, or an expression."
            )
        found = np.all(mdp.valuations[:, list(map(names.index, meant))] == position, axis=1)
    if mdp.estimate:
        found &= ~mdp.labelled("unvisited")
    if flag == "`start`" and mdp.observations is not None:
        found &= mdp.observations >= 0  # No episode starts in the copy that marks its end.
    if flag == "`start`" and mdp.interface is not None:
        if mdp.observations is None:
            found &= mdp.interface.shown >= 0
        for name in {"fell", "step"} & set(names):
            fresh = found & (mdp.valuations[:, names.index(name)] == 0)
            found = fresh if fresh.any() else found
    if not found.any():
        ranges = ", ".join(f"{each.name} from {each.low} to {each.high}" for each in mdp.variables)
        raise InputError.at(
            mdp.name, None, f"{flag} {place!r} matches no state. The variables are {ranges}."
        )
    return found
