"""An agent as it acts in a simulator: from one raw observation to one raw action."""

import inspect
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from verixrl.agents.answers import Scores
from verixrl.agents.loading import PolicySource, open_network
from verixrl.agents.networks import Network, normalisation
from verixrl.agents.orders import ActionOrder, places_of
from verixrl.core.errors import InputError
from verixrl.formats.files import SAMPLED
from verixrl.simulators.stepping import Actor


def open_actor(source: PolicySource, env: Any, *, sampled: bool = False) -> Actor:
    """A function gets the observation and, if it has a parameter `rng`, seeded random numbers."""
    sampled = sampled or (isinstance(source, str) and source.startswith(SAMPLED))
    space = env.action_space
    is_discrete = space.shape == () and hasattr(space, "n")
    if hasattr(source, "predict") and not (is_discrete and env.observation_space.shape is not None):
        return _predicting(source, sampled)
    if network := open_network(source):
        return _acting(network, env, is_discrete, sampled)
    if sampled or not callable(source):
        raise InputError(
            "in a simulator, an agent is a network (.onnx, .zip or a live model), whose actions "
            "can be sampled, or a function of the observation."
        )
    function: Any = source
    if "rng" in inspect.signature(function).parameters:
        return lambda observation, rng: function(observation, rng=rng)
    return lambda observation, rng: function(observation)


def reordered(actor: Actor, actions: Mapping[str, Any], order: ActionOrder, space: Any) -> Actor:
    """An actor whose action number i means the action that `order` names in place i."""
    if order is None:
        return actor
    if not (space.shape == () and getattr(space, "n", None) == len(actions)):
        raise InputError(f"`action_order` needs a name for each discrete action, not {space}.")
    values = [list(actions.values())[place] for place in places_of(order, list(actions))]
    return lambda observation, rng: values[int(actor(observation, rng)) - space.start]


def _predicting(model: Any, sampled: bool) -> Actor:
    as_in_training = normalisation(model)

    def act(observation: Any, rng: np.random.Generator) -> Any:
        observation = as_in_training(observation)
        if not sampled or not (torch := sys.modules.get("torch")):
            return model.predict(observation, deterministic=not sampled)[0]
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(int(rng.integers(2**63)))
            return model.predict(observation, deterministic=False)[0]

    return act


def _acting(network: Network, env: Any, is_discrete: bool, sampled: bool) -> Actor:
    space, seen = env.action_space, env.observation_space
    fits = seen.shape is not None and np.prod(seen.shape) == np.prod(network.shape)
    if not fits or network.count not in (None, getattr(seen, "n", None)):
        raise InputError.at(
            network.name, None, f"it takes observations of shape {network.shape}, not {seen}."
        )
    log_std = network.log_std
    if sampled and (network.scores is Scores.Q_VALUES if is_discrete else log_std is None):
        raise InputError.at(network.name, None, "it has no action distribution to sample.")

    def act(observation: Any, rng: np.random.Generator) -> Any:
        answer = network.forward(np.reshape(observation, (1, *network.shape)))[0].ravel()
        if is_discrete and answer.size == 1 and not sampled:
            return answer[0]
        if answer.size != (space.n if is_discrete else np.prod(space.shape)):
            raise InputError.at(
                network.name, None, f"it gives {answer.size} numbers, and the actions are {space}."
            )
        if not is_discrete:
            if sampled and log_std is not None:
                answer = rng.normal(answer, np.exp(log_std))
            action = answer.reshape(space.shape)
            return np.clip(action, space.low, space.high).astype(space.dtype)
        if sampled:
            are_chances = answer.min() >= 0 and abs(answer.sum() - 1) < 1e-4
            if are_chances and network.scores is not Scores.LOGITS:
                answer = np.log(np.maximum(answer, 1e-30))
            answer = answer + rng.gumbel(size=answer.size)
        return space.start + answer.argmax()

    return act
