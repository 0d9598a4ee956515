"""Opening an agent: for an environment as an `Adapter`, and on a model as its exact `Policy`."""

import inspect
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from hashlib import sha256
from pathlib import Path
from types import FunctionType, MethodType
from typing import Any, Protocol, Unpack, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from verixrl.agents.adapter import BaseAdapter, Setting
from verixrl.agents.arrays import array_adapter, read_array
from verixrl.agents.checkpoints import checkpoint_adapter
from verixrl.agents.exploring import policy_of
from verixrl.agents.functions import AgentAdapter, FunctionAdapter
from verixrl.agents.onnx_graphs import onnx_adapter
from verixrl.agents.orders import ActionOrder, in_order, places_of, require_no_order
from verixrl.agents.predictors import Predictor
from verixrl.agents.strategies import STRATEGY_SUFFIXES, is_strategy, read_strategy
from verixrl.agents.user_code import named_object
from verixrl.core.agent import Agent, TableAgent
from verixrl.core.arrays import Mask
from verixrl.core.errors import InputError, NeedsModelError
from verixrl.core.interface import Spaces
from verixrl.core.mdp import Mdp
from verixrl.core.policy import Policy, deciding
from verixrl.core.references import is_library
from verixrl.formats.files import PYTHON, SAMPLED
from verixrl.formats.policy_tables import read_policy
from verixrl.solvers.graph import reachable
from verixrl.worlds.flags import ModelFlags
from verixrl.worlds.loading import ModelSource, open_model

_TABLES = (".csv", ".tsv", ".txt", *STRATEGY_SUFFIXES)


@runtime_checkable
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


def open_agent(
    source: PolicySource,
    spaces: Spaces,
    *,
    sampled: bool = False,
    action_order: ActionOrder = None,
    actions: Sequence[str] | None = None,
) -> BaseAdapter:
    """The agent as it acts in an environment. `actions` names those of a Discrete space.

    It raises NeedsModelError for an agent that only `open_policy` can read.
    """
    from gymnasium.spaces import Discrete

    agent, name, sampled = _resolved(source, sampled, action_order)
    if isinstance(space := spaces.action, Discrete):
        actions = actions or [str(number) for number in range(space.start, space.start + space.n)]
    elif action_order is not None:
        raise InputError(f"`action_order` needs discrete actions, not {space}.")
    else:
        actions = ()
    setting = _setting(name, actions, action_order, sampled)
    return _adapter(agent, replace(setting, seen=spaces.observation, action_space=space))


def on_trial(source: PolicySource, env: Any, order: ActionOrder) -> BaseAdapter | None:
    """The user's own code, in an adapter for `trials` alone: answers settle how it is read."""
    from verixrl.simulators.meanings import meaning_of

    with suppress(InputError):
        if _is_own_code(_resolved(source, False, order)[0]):
            spaces = Spaces(env.observation_space, env.action_space)
            names = meaning_of(env, {}).actions or None
            return open_agent(source, spaces, action_order=order, actions=names)
    return None


def require_tabular(source: PolicySource, env: Any, order: ActionOrder) -> None:
    """Its actions must follow from what it is shown."""
    from verixrl.agents.trials import require_blind

    if agent := on_trial(source, env, order):
        require_blind(agent, env)


def open_policy(
    mdp: Mdp,
    source: PolicySource,
    *,
    everywhere: bool = False,
    sampled: bool = False,
    action_order: ActionOrder = None,
    undecided: Callable[[Mdp], Mask] | None = None,
) -> Policy:
    """The agent's policy on this model or, if it has memory, on their product.

    The agent must say what it does wherever it can arrive and has a choice or, with `everywhere`,
    wherever any policy can arrive. In the remaining states it takes the first action.
    `action_order` names the agent's columns or action numbers, if they are not the model's.
    `undecided` gives the states in which the question is still open; only those need an action.
    """
    agent, name, sampled = _resolved(source, sampled, action_order)
    recorded = mdp.estimate and mdp.observations is None and mdp.estimate.agent_function
    if recorded and recorded == function_hash(source):
        cause = "it was recorded on raw observations, but this model would show it bins."
        remedy = "Pass the table that `sample` made of it, or check it on the environment."
        raise InputError.at(name, None, f"{cause} {remedy}")
    if isinstance(agent, TableAgent):
        _require_alike(agent.model, mdp)
    if isinstance(agent, Policy):
        moved = _moved(agent, mdp)
        if everywhere and agent.covered is not None:
            _require_unreached(mdp, ~agent.covered, "the agent")
        return moved
    if isinstance(agent, Path) and agent.suffix.lower() in _TABLES and not sampled:
        if is_strategy(agent):
            policy, given = read_strategy(mdp, agent)
        else:
            policy, given = read_policy(
                in_order(mdp, action_order), agent, action_order is not None
            )
        policy = replace(policy, model=mdp, reading=f"The agent was read as {policy.reading}.")
    else:
        if mdp.interface and mdp.interface.reopen and _is_own_code(agent):
            with mdp.interface.reopen() as env:
                require_tabular(source, env, action_order)
        setting = _setting(name, mdp.actions, action_order, sampled)
        policy, given = policy_of(mdp, _adapter_on(mdp, agent, setting))
    model = policy.model
    if model is not mdp and (everywhere or mdp.estimate):
        where = "as the reference for options" if everywhere else "on a sampled model"
        raise InputError(f"an agent with memory cannot serve {where}. Give one without.")
    silent = deciding(model) & ~given
    if not silent.any():
        return policy
    matters = undecided(model) if undecided else np.ones(model.n_states, bool)
    walked = model if everywhere else _moves(policy, silent | ~matters)
    _require_unreached(walked, silent & matters, name, policy.reading)
    return replace(policy, covered=~silent)


def optional_policy(
    mdp: Mdp,
    source: PolicySource | None,
    order: ActionOrder,
    *,
    everywhere: bool = False,
    undecided: Callable[[Mdp], Mask] | None = None,
) -> Policy | None:
    if source is None:
        require_no_order(order)
        return None
    return open_policy(mdp, source, everywhere=everywhere, action_order=order, undecided=undecided)


def _resolved(source: object, sampled: bool, order: ActionOrder) -> tuple[object, str, bool]:
    """The agent itself or its file, its name, and whether its actions are to be drawn."""
    name = getattr(source, "__name__", "the agent")
    if isinstance(source, str | os.PathLike):
        name = os.fspath(source).removeprefix(SAMPLED)
        sampled = sampled or name != os.fspath(source)
        if name.startswith(PYTHON):
            source = named_object(name)
        elif os.path.isfile(name):  # noqa: PTH113 (Path.is_file raises on a very long name)
            source = Path(name)
        else:
            raise InputError.at(name, None, "no such file. Check the path.")
    if isinstance(source, Trained) and isinstance(source.policy, Policy):
        source = source.policy
    if isinstance(source, TableAgent) and order is not None:
        raise InputError("this agent knows its actions by name. Leave out `action_order`.")
    return source, name, sampled


def function_hash(source: PolicySource) -> str | None:
    """None unless the agent is a function."""
    if (code := getattr(_resolved(source, False, None)[0], "__code__", None)) is None:
        return None
    parts = code.co_name, code.co_varnames, code.co_names, code.co_code
    numbers = [each for each in code.co_consts if isinstance(each, int | float)]
    return sha256(repr((parts, numbers)).encode()).hexdigest()


def _is_own_code(agent: object) -> bool:
    is_function = isinstance(agent, FunctionType | MethodType | partial)
    return is_function or not is_library(type(agent).__module__)


def _setting(name: str, actions: Sequence[str], order: ActionOrder, sampled: bool) -> Setting:
    places = np.arange(len(actions)) if order is None else np.array(places_of(order, actions))
    own = tuple(actions[place] for place in places.tolist())
    return Setting(name=name, seen=None, actions=own, places=places, sampled=sampled)


def _adapter_on(model: Mdp, agent: object, setting: Setting) -> BaseAdapter:
    """On the environment's own observations if it has them, and otherwise on the model's states."""
    if model.interface is None or isinstance(agent, TableAgent):
        return _adapter(agent, replace(setting, seen=model))
    spaces = model.interface.spaces
    try:
        return _adapter(
            agent, replace(setting, seen=spaces.observation, action_space=spaces.action)
        )
    except NeedsModelError:
        is_array = isinstance(agent, np.ndarray) or getattr(agent, "suffix", "") == ".npy"
        if is_array or model.observations is not None:
            with suppress(InputError):
                return _adapter(agent, replace(setting, seen=model))
        raise


def _adapter(agent: object, setting: Setting) -> BaseAdapter:
    """The one place where the kinds of agent are told apart."""
    suffix, torch = (
        agent.suffix.lower() if isinstance(agent, Path) else "",
        sys.modules.get("torch"),
    )
    match agent:
        case Path() if suffix == ".onnx":
            return onnx_adapter(agent, setting)
        case Path() if suffix == ".zip":
            return checkpoint_adapter(agent, setting)
        case LiveModel() if not _has_act(agent):
            return Predictor(agent, setting)
        case _ if torch and isinstance(agent, torch.nn.Module) and not _has_act(agent):
            from verixrl.agents.torch_modules import module_adapter

            return module_adapter(agent, setting)
        case _ if setting.sampled:
            cause = "only a network's actions can be sampled."
        case Path() if suffix == ".npy":
            return array_adapter(read_array(agent), setting)
        case np.ndarray():
            return array_adapter(agent, setting)
        case Path() | TableAgent() if _needs_model(agent, setting.seen):
            cause = "a table is about a model's states, so it cannot act on observations."
            raise NeedsModelError.at(setting.name, None, cause)
        case Path():
            cause = (
                "unknown kind of agent. Use a table (.csv), a Q-table (.npy), an ONNX network "
                "(.onnx), a Stable-Baselines3 checkpoint (.zip), a strategy of PRISM (.strat) or "
                "Storm (.json), or py:FILE.py:NAME."
            )
        case Agent():
            return AgentAdapter(agent, setting)
        case Mapping():
            return FunctionAdapter(agent.get, setting)
        case _ if callable(agent):
            return FunctionAdapter(agent, setting)
        case _:
            kind = type(agent).__name__
            cause = f"an agent is a path, an array, a function or a model, not a {kind}."
    raise InputError.at(setting.name, None, cause)


def _has_act(agent: object) -> bool:
    """Many networks have an `act` of their own, which takes one observation."""
    if not isinstance(agent, Agent) or not callable(agent.act):
        return False
    return sum(p.default is p.empty for p in inspect.signature(agent.act).parameters.values()) == 3


def _needs_model(table: Path | TableAgent, seen: object) -> bool:
    """A policy can act in an environment that shows the numbers of its model's states."""
    if isinstance(table, Path):
        return table.suffix.lower() in _TABLES
    return not isinstance(seen, Mdp) and table.model.observation_count != getattr(seen, "n", None)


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

    Each distinct observation and mask is asked about once, in batches. The last bits of a network's
    score depend on the size of the batch, so where the best two are within 1e-5 of their size, the
    observation is run alone, as in an episode. An ONNX graph that returns only its action shows no
    such ties, and another machine may round differently.

    An agent that draws inside itself has no exact policy. verixrl looks for random operators in an
    ONNX graph. For code, it watches the generators of `random`, NumPy and PyTorch: the global ones,
    those that the agent's attributes, closures and globals lead to, and new unseeded ones. So even
    a rare draw is found. In runs they are seeded, and afterwards left as they were.

    Your own code first plays 500 real steps in its environment, and is then asked about them again;
    with no environment, up to 32 observations are. If an answer changes without a draw, the agent
    keeps a hidden memory and is refused. If it holds a reference to the live environment, it is
    taken to read that, and `check` runs it there.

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
