"""Asking a network about every state, in batches."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from verixrl.agents.answers import Scores, from_answers, state_numbers, variable_extents
from verixrl.core.arrays import Ints, Mask
from verixrl.core.errors import InputError
from verixrl.core.mdp import Mdp
from verixrl.core.policy import Policy

NORMALISED = (
    "it was trained behind VecNormalize, whose statistics it lacks. In Python, pass "
    "PPO.load(path, env=VecNormalize.load(...)) or, if only rewards were normalised, its .policy."
)
_BATCH_STATES = 4096
_BATCH_INPUTS = 2**22
_ONNX_TYPES = {"float": "float32", "double": "float64"}


@dataclass(frozen=True, kw_only=True)
class Network:
    name: str
    forward: Callable[[NDArray[Any]], NDArray[Any]]
    """From a batch of observations to an action, or a score for each action, for each."""
    shape: tuple[int, ...]
    """Of one observation: () for a state's number."""
    count: int | None = None
    """How many states the network knows, if it takes their numbers and says so."""
    extents: tuple[int, ...] | None = None
    """How many values it knows for each variable, if it takes them as MultiDiscrete."""
    from_zero: bool = False
    """Whether it takes the variables counted from their lowest values."""
    scores: Scores = Scores.UNSTATED
    log_std: NDArray[Any] | None = None
    """If its actions are continuous: it answers their mean, and this is their log deviation."""


def from_network(mdp: Mdp, network: Network, *, sampled: bool) -> tuple[Policy, Mask]:
    if network.log_std is not None:
        raise InputError.at(
            network.name, None, "its actions are continuous. Pass it to `verixrl sample `policy`."
        )
    if sampled and network.scores is Scores.Q_VALUES:
        raise InputError.at(network.name, None, "a DQN has no action distribution to sample.")
    states, observe = _observer(mdp, network)
    size = max(1, min(_BATCH_STATES, _BATCH_INPUTS // math.prod(network.shape)))
    batches = (states[first : first + size] for first in range(0, len(states), size))
    answers = np.concatenate(
        [network.forward(observe(batch).reshape(-1, *network.shape)) for batch in batches]
    )
    if answers.shape[1:] == (1,):
        answers = answers[:, 0]
    if sampled and answers.ndim == 1:
        raise InputError.at(network.name, None, "it returns actions, so there is none to sample.")
    return from_answers(mdp, states, answers, network.name, network.scores, sampled=sampled)


def onnx_network(path: Path) -> Network:
    """The graph's one input is the observation, and its first output the answer."""
    try:
        import onnxruntime
    except ImportError:
        raise InputError("ONNX agents need onnxruntime: pip install 'verixrl[onnx]'.") from None

    def failure(error: Exception) -> InputError:
        return InputError.at(path, None, f"ONNX Runtime cannot run it: {str(error)[-200:].strip()}")

    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    try:
        session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no other base.
        raise failure(error) from None
    inputs, output = session.get_inputs(), session.get_outputs()[0].name
    if len(inputs) != 1 or not all(isinstance(size, int) for size in inputs[0].shape[1:]):
        raise InputError.at(
            path, None, "expected one input, the observation, with a fixed size after the batch's."
        )
    element = inputs[0].type.removeprefix("tensor(").removesuffix(")")
    batch, *shape = inputs[0].shape or [1]

    def run(observations: NDArray[Any]) -> NDArray[Any]:
        try:
            feed = {inputs[0].name: observations.astype(_ONNX_TYPES.get(element, element))}
            return np.atleast_1d(session.run([output], feed)[0])
        except Exception as error:
            raise failure(error) from None

    def in_fixed_batches(observations: NDArray[Any]) -> NDArray[Any]:
        padded = np.resize(observations, (math.ceil(len(observations) / batch), batch, *shape))
        return np.concatenate([run(each) for each in padded])[: len(observations)]

    return Network(
        name=str(path),
        forward=in_fixed_batches if isinstance(batch, int) and batch > 0 else run,
        shape=tuple(shape),
        from_zero="int" in element,
        scores=Scores.LOGITS if "logit" in output.lower() else Scores.UNSTATED,
    )


def live_network(model: Any) -> Network:
    """A Stable-Baselines3 model or policy, or anything with its `predict` and spaces."""
    policy, space = getattr(model, "policy", model), model.observation_space
    name = type(model).__name__
    if space.shape is None:
        raise InputError.at(name, None, f"cannot build observations of {space}.")
    scores = Scores.UNSTATED
    if hasattr(policy, "q_net") or hasattr(policy, "get_distribution"):
        scores = Scores.Q_VALUES if hasattr(policy, "q_net") else Scores.LOGITS
        if not hasattr(model.action_space, "n"):
            raise InputError.at(name, None, "its actions are not discrete.")

    as_in_training = normalisation(model)

    def forward(observations: NDArray[Any]) -> NDArray[Any]:
        observations = as_in_training(observations.astype(space.dtype))
        if scores is Scores.UNSTATED:
            return np.asarray(model.predict(observations, deterministic=True)[0])
        import torch

        policy.set_training_mode(False)
        tensor = policy.obs_to_tensor(observations)[0]
        with torch.no_grad():
            if scores is Scores.Q_VALUES:
                return np.asarray(policy.q_net(tensor).cpu())
            return np.asarray(policy.get_distribution(tensor).distribution.logits.cpu())

    return Network(
        name=name,
        forward=forward,
        shape=space.shape,
        count=None if space.shape else int(space.n),
        extents=tuple(space.nvec.tolist()) if hasattr(space, "nvec") else None,
        from_zero=hasattr(space, "nvec"),
        scores=scores,
    )


def normalisation(model: Any) -> Callable[[Any], Any]:
    """What a live model's `VecNormalize` does to observations. Its `predict` leaves that out."""
    wrapper = getattr(model, "_vec_normalize_env", None)
    if wrapper is not None:
        normalise: Callable[[Any], Any] = wrapper.normalize_obs
        return normalise
    # Off-policy models set this attribute with or without the wrapper.
    wrapped = hasattr(model, "rollout_buffer") and model._last_original_obs is not None
    if wrapped and type(model.observation_space).__name__ in ("Box", "Dict"):
        raise InputError.at(type(model).__name__, None, NORMALISED)
    return lambda observations: observations


def torch_network(module: Any) -> Network:
    """A `torch.nn.Module`, whose first layer tells what it takes."""
    import torch

    layers = (
        each for each in module.modules() if isinstance(each, torch.nn.Linear | torch.nn.Embedding)
    )
    first = next(layers, None)
    if first is None:
        raise InputError("cannot tell what this module takes. Wrap it in a function of the state.")
    embeds = isinstance(first, torch.nn.Embedding)

    def forward(observations: NDArray[Any]) -> NDArray[Any]:
        kind = torch.long if embeds else first.weight.dtype
        was_training = module.training
        with torch.no_grad():
            answers = module.eval()(torch.as_tensor(observations).to(first.weight.device, kind))
        module.train(was_training)
        return np.asarray(answers.cpu())

    return Network(
        name=type(module).__name__,
        forward=forward,
        shape=() if embeds else (first.in_features,),
        count=first.num_embeddings if embeds else None,
    )


def _observer(mdp: Mdp, network: Network) -> tuple[Ints, Callable[[Ints], NDArray[Any]]]:
    """The states that the network can be asked about, and their observations."""
    width = math.prod(network.shape)
    numbers, count = state_numbers(mdp, network.count or width)
    states = np.flatnonzero(numbers >= 0)
    if mdp.estimate is not None and mdp.observations is None:
        raise InputError.at(
            network.name,
            None,
            "this model's states are bins, which a network does not take. Pass the network to "
            "`verixrl sample `policy`, which records how it acts in each bin.",
        )
    if network.count not in (None, count):
        raise InputError.at(
            network.name,
            None,
            f"it was trained on {network.count:,} states, and {mdp.name} has {count:,}.",
        )
    if network.extents not in (None, variable_extents(mdp)):
        raise InputError.at(
            network.name,
            None,
            f"it was trained on variables with {network.extents} values, and those of "
            f"{mdp.name} have {variable_extents(mdp)}.",
        )
    if network.shape and width == len(mdp.variables) and width != count:
        lows = [variable.low * network.from_zero for variable in mdp.variables]
        return states, lambda batch: mdp.valuations[batch] - lows
    if width == 1:
        return states, lambda batch: numbers[batch]
    if width == count:
        return states, lambda batch: numbers[batch, None] == np.arange(count)
    raise InputError.at(
        network.name,
        None,
        f"it takes observations of shape {network.shape}. For {mdp.name} a network takes the "
        f"state's number, its one-hot vector of {count:,}, or its {len(mdp.variables)} variables.",
    )
