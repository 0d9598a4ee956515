"""Opening an agent: a file, an array, a function or a live model becomes a `Policy`."""

import io
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol, Unpack, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from verixrl.agents.answers import from_array
from verixrl.agents.checkpoints import checkpoint_network
from verixrl.agents.exploring import explore
from verixrl.agents.functions import from_function
from verixrl.agents.networks import (
    Network,
    from_network,
    live_network,
    onnx_network,
    torch_network,
)
from verixrl.agents.orders import ActionOrder, in_order, require_no_order
from verixrl.core.agent import Agent, TableAgent
from verixrl.core.arrays import Mask
from verixrl.core.errors import InputError
from verixrl.core.mdp import Mdp
from verixrl.core.policy import Policy, deciding
from verixrl.formats.files import SAMPLED, policy_path, read_bytes
from verixrl.formats.policy_tables import TABLE_SUFFIXES, read_policy
from verixrl.solvers.graph import reachable
from verixrl.worlds.flags import ModelFlags
from verixrl.worlds.loading import ModelSource, open_model


class LiveModel(Protocol):
    """A Stable-Baselines3 model, or one like it."""

    def predict(self, observation: Any, *, deterministic: bool = ...) -> Any: ...


@runtime_checkable
class Trained(Protocol):
    """What `train` returns."""

    @property
    def policy(self) -> Policy: ...


PolicySource = (
    Agent
    | str
    | os.PathLike[str]
    | NDArray[Any]
    | Mapping[Any, Any]
    | Callable[[Any], Any]
    | LiveModel
    | Trained
)


def open_policy(
    mdp: Mdp,
    source: PolicySource,
    *,
    everywhere: bool = False,
    sampled: bool = False,
    action_order: ActionOrder = None,
) -> Policy:
    """The agent's policy on this model or, if it has memory, on their product.

    The agent must say what it does wherever it can arrive and has a choice or, with `everywhere`,
    wherever any policy can arrive. In the remaining states it takes the first action.
    `action_order` names the agent's columns or action numbers, if they are not the model's.
    """
    if isinstance(source, Trained) and isinstance(source.policy, Policy):
        source = source.policy
    if isinstance(source, TableAgent):
        if action_order is not None:
            raise InputError("this agent knows its actions by name. Leave out `action_order`.")
        _require_alike(source.model, mdp)
    if isinstance(own := source, Policy):
        moved = _moved(own, mdp)
        if everywhere and own.covered is not None:
            _require_unreached(mdp, ~own.covered, "the agent")
        return moved
    path = policy_path(source)
    name = str(path) if path else getattr(source, "__name__", "the agent")
    sampled = sampled or (path is not None and str(source).startswith(SAMPLED))
    model, mdp = mdp, in_order(mdp, action_order)
    if isinstance(source, Agent) and not sampled:
        policy, given = explore(model, source, mdp.choice_actions, name)
        if policy.model is not model and (everywhere or model.estimate):
            where = "as the reference for options" if everywhere else "on a sampled model"
            raise InputError(f"an agent with memory cannot serve {where}. Give one without.")
        model = policy.model
    elif network := open_network(source):
        policy, given = from_network(mdp, network, sampled=sampled)
    elif sampled:
        raise InputError.at(name, None, "only a network's actions can be sampled.")
    elif path:
        policy, given = _from_file(mdp, path, action_order is not None)
    elif isinstance(source, np.ndarray):
        policy, given = from_array(mdp, source, name)
    elif isinstance(source, Mapping):
        policy, given = from_function(mdp, source.get, name)
    elif callable(source):
        policy, given = from_function(mdp, source, name)
    else:
        raise InputError(
            f"an agent is a path, an array, a function or a model, not a {type(source).__name__}."
        )
    policy = replace(policy, model=model, reading=f"The agent was read as {policy.reading}.")
    silent = deciding(model) & ~given
    if not silent.any():
        return policy
    _require_unreached(
        model if everywhere else _moves(policy, silent), silent, name, policy.reading
    )
    return replace(policy, covered=~silent)


def optional_policy(
    mdp: Mdp, source: PolicySource | None, order: ActionOrder, *, everywhere: bool = False
) -> Policy | None:
    if source is None:
        require_no_order(order)
        return None
    return open_policy(mdp, source, everywhere=everywhere, action_order=order)


def open_network(source: PolicySource) -> Network | None:
    """The agent as a function of raw observations, if it is a network."""
    if path := policy_path(source):
        if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on a very long name)
            raise InputError.at(path, None, "no such file. Check the path.")
        opener = {".onnx": onnx_network, ".zip": checkpoint_network}.get(path.suffix.lower())
        return opener(path) if opener else None
    if hasattr(source, "predict") and hasattr(source, "observation_space"):
        return live_network(source)
    return torch_network(source) if hasattr(source, "state_dict") else None


def _from_file(mdp: Mdp, path: Path, numbered: bool) -> tuple[Policy, Mask]:
    match path.suffix.lower():
        case suffix if suffix in TABLE_SUFFIXES:
            return read_policy(mdp, path, numbered)
        case ".npy":
            data = io.BytesIO(read_bytes(path))
            try:
                array = np.lib.format.read_array(data, allow_pickle=False)
            except Exception:  # A damaged header can raise nearly anything.
                raise InputError.at(
                    path,
                    None,
                    "this is not a whole NumPy array of numbers (pickled objects are never "
                    "loaded). Save it with np.save(path, np.asarray(table, float)).",
                ) from None
            return from_array(mdp, array, str(path))
    raise InputError.at(
        path,
        None,
        "unknown kind of agent. Use a table (.csv), a Q-table (.npy), an ONNX network (.onnx) "
        "or a Stable-Baselines3 checkpoint (.zip).",
    )


def _require_alike(theirs: Mdp, mdp: Mdp) -> None:
    if theirs.actions != mdp.actions or not all(
        np.array_equal(getattr(theirs, part), getattr(mdp, part))
        for part in ("valuations", "choice_start", "choice_actions")
    ):
        raise InputError(
            f"this policy is for {theirs.name} ({theirs.n_states:,} states), whose states or "
            f"actions differ from those of {mdp.name} ({mdp.n_states:,} states)."
        )


def _moved(policy: Policy, mdp: Mdp) -> Policy:
    """The same agent in a model with the same states and actions, such as one with more slip."""
    if policy.model is mdp:
        return policy
    moved = replace(policy, model=mdp)
    if policy.covered is not None:
        _require_unreached(_moves(moved, ~policy.covered), ~policy.covered, "the agent")
    return moved


def _moves(policy: Policy, silent: Mask) -> Mdp:
    """A model in which only the agent's own steps lead anywhere."""
    mdp = policy.model
    taken = policy.probabilities.test(bool) & ~silent[mdp.choice_states]
    counts = np.diff(mdp.transition_start)
    successors = np.where(
        np.repeat(taken, counts), mdp.successors, np.repeat(mdp.choice_states, counts)
    )
    return replace(mdp, successors=successors, grid=None)


def _require_unreached(mdp: Mdp, silent: Mask, name: str, reading: str = "") -> None:
    missing = np.flatnonzero(reachable(mdp) & silent)
    if len(missing):
        state = missing[0]
        number = "" if mdp.observations is None else f" (number {mdp.observations[state]})"
        others = f", nor for {len(missing) - 1:,} more" if len(missing) > 1 else ""
        raise InputError.at(
            name,
            None,
            f"there is no action for state {mdp.describe(state)}{number}{others}. "
            f"Give one for each reachable state that has a choice. {reading}".strip(),
        )


def load_policy(
    model: ModelSource,
    source: PolicySource,
    *,
    sampled: bool = False,
    action_order: str | Sequence[str] | None = None,
    **flags: Unpack[ModelFlags],
) -> Policy:
    """Find an agent's exact policy on a model.

    Args:
        model: Anything that `load` opens.
        source: An `Agent`, a file, an array, a mapping, a function or a live network.
        sampled: Draw from a network's action distribution, instead of taking its likeliest action.
        action_order: The actions of the agent's columns or numbers, if not in the model's order.
        **flags: The model flags, as for `load`.

    Returns:
        A policy of the model or, for an agent with memory, of their product.

    Raises:
        InputError: If the agent does not fit the model, or lacks an action that it needs.

    Examples:
        >>> verixrl.load_policy("two-ways", lambda state: "east")
        <Policy for 'two-ways': deterministic>
    """
    return open_policy(open_model(model, flags), source, sampled=sampled, action_order=action_order)
