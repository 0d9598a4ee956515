"""A live Stable-Baselines3 or sb3-contrib model, or anything else with their `predict`."""

import inspect
import math
import pickle
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from verixrl.agents.adapter import BaseAdapter, RawAnswers, Setting, Situations
from verixrl.agents.answers import Array, Reader, Scores, near_ties
from verixrl.agents.functions import own_observations
from verixrl.agents.inputs import Encoding, Input, fitted
from verixrl.agents.networks import batches, described, required
from verixrl.core.errors import InputError

NORMALISED = (
    "it was trained behind VecNormalize, whose statistics it lacks. Pass "
    "the model from load(path, env=VecNormalize.load(...)) or, if only rewards were normalised, "
    "its .policy: in Python, or as `policy` py:FILE.py:NAME."
)
_MAX_LSTM_STATES = 1_000
"""Each history has its own, and costs a call, so more than this will hardly ever end."""
_LIBRARIES = ("stable_baselines3.", "sb3_contrib.")


class Predictor(BaseAdapter):
    """`predict` gives the actions. The policy's scores serve for sampling, Q-values and ties."""

    def __init__(self, model: Any, setting: Setting) -> None:
        super().__init__(setting, model)
        self.model, self.policy = model, getattr(model, "policy", model)
        self.parameters = inspect.signature(model.predict).parameters
        self.is_standard = all(
            getattr(getattr(each, "predict", None), "__module__", "").startswith(_LIBRARIES)
            for each in (model, self.policy)
        )
        self.state_shape = getattr(self.policy, "lstm_hidden_state_shape", None)
        self.has_memory = bool(self.state_shape) or (
            "state" in self.parameters and not self.is_standard
        )
        if self.state_shape:
            self.max_memories = _MAX_LSTM_STATES
        self.normalise = _normalisation(model, self.name)
        self.takes_batches = hasattr(model, "observation_space")
        if self.takes_batches:
            self.encoding = fitted(Input.of(model.observation_space), setting)
        else:
            self.encoding = Encoding(Input(()), "", lambda one: own_observations(setting, one)[0])
        _require_actions(getattr(model, "action_space", None), setting)
        meaning, self.scoring = Scores.UNSTATED, None
        if self.is_standard and setting.actions and not self.has_memory:
            meaning, self.scoring = _scoring(self.policy)
        self.reader = Reader(
            self.name, setting.actions, meaning, sampled=setting.sampled and bool(self.scoring)
        )

    @property
    def kind(self) -> str:
        kind = self.reader.kind if self.scoring else "a model with a predict method"
        return described(kind, self.encoding, "action_masks" in self.parameters)

    def answer(self, asked: Situations, rng: np.random.Generator) -> RawAnswers:
        # A memory's last bits depend on the batch, and exploring compares memories exactly.
        together = self.is_standard and not (self.has_memory and asked.exact)
        parts = batches(len(asked), self.encoding) if together else range(len(asked))
        found = [self._answer(asked.only(part)) for part in parts]
        answers = [answer for each, _ in found for answer in each]
        memories = [memory for _, each in found for memory in each]
        return np.array(answers) if self.setting.actions else answers, memories

    def estimates(self, observations: Any) -> Array | None:
        if self.reader.scores is not Scores.Q_VALUES:
            return None
        parts = batches(len(observations), self.encoding)
        return np.concatenate([self._scores(self._input(observations[part])) for part in parts])

    def _answer(self, asked: Situations) -> RawAnswers:
        setting, seen = self.setting, self._input(asked.observations)
        offered = setting.offered(asked.masks)
        if "action_masks" in self.parameters:
            offered = required(asked, setting)
        if self.reader.sampled:
            return self.reader.weights(self._scores(seen), offered), asked.memories
        actions, memories = self._predict(seen, asked)
        if not setting.actions:
            return actions, memories
        rows = self.reader.weights(np.asarray(actions), None, setting.first_action)
        lacking = [] if offered is None else np.flatnonzero(~(rows * offered).any(axis=1)).tolist()
        # Runs take a batch's rounding as it comes, as a vector of environments does.
        may_tie = asked.exact and len(asked) > 1
        if self.scoring and (may_tie or lacking):
            scores = self._scores(seen)
            for place in near_ties(scores, offered).tolist() if may_tie else ():
                rows[place] = self._answer(asked.only(place))[0][0]
            rows[lacking] = self.reader.weights(scores, offered)[lacking]
        return rows, memories

    def _predict(self, seen: Any, asked: Situations) -> tuple[Any, list[Hashable]]:
        """A memory is the pickle of the state that `predict` returned, so that it has a hash."""
        states = [
            pickle.loads(each) if isinstance(each, bytes) else None for each in asked.memories
        ]
        state = states[0]
        if self.state_shape:
            blank = (np.zeros(self.state_shape, np.float32),) * 2
            state = tuple(np.concatenate([each or blank for each in states], axis=2))
        masks = asked.masks if self.takes_batches or asked.masks is None else asked.masks[0]
        known = {
            "deterministic": not self.setting.sampled,
            "action_masks": masks,
            "state": state,
            "episode_start": np.array([each is None for each in states]),
        }
        wanted = {name: known[name] for name in known if name in self.parameters}
        if any(each.kind is each.VAR_KEYWORD for each in self.parameters.values()):
            wanted["deterministic"] = known["deterministic"]
        answer = self.model.predict(seen, **wanted)
        actions, state = answer if isinstance(answer, tuple) else (answer, None)
        states = [state] * len(asked)
        if self.state_shape:
            states = [tuple(part[:, [row]] for part in state) for row in range(len(asked))]
        memories: list[Hashable] = [None if x is None else pickle.dumps(x) for x in states]
        return actions if self.takes_batches else [actions], memories

    def _input(self, observations: Any) -> Any:
        return self.normalise(self.encoding.encode(observations))

    def _scores(self, seen: Any) -> Array:
        import torch

        assert self.scoring
        self.policy.set_training_mode(False)
        with torch.no_grad():
            return np.asarray(self.scoring(self.policy.obs_to_tensor(seen)[0]).cpu())


def _scoring(policy: Any) -> tuple[Scores, Callable[[Any], Any] | None]:
    if hasattr(policy, "get_distribution"):
        return Scores.LOGITS, lambda seen: policy.get_distribution(seen).distribution.logits
    if hasattr(policy, "quantile_net"):
        quantiles = policy.quantile_net if hasattr(policy, "quantile_net_target") else policy
        return Scores.Q_VALUES, lambda seen: quantiles(seen).mean(dim=1)
    if hasattr(policy, "q_net"):
        return Scores.Q_VALUES, policy.q_net if hasattr(policy, "q_net_target") else policy
    return Scores.UNSTATED, None


def _require_actions(own: Any, setting: Setting) -> None:
    if own is None:
        return
    if setting.actions:
        fits, theirs = getattr(own, "n", None) == len(setting.actions), len(setting.actions)
    else:
        fits, theirs = own.shape == setting.action_space.shape, setting.action_space
    if not fits:
        raise InputError.at(
            setting.name, None, f"its actions are {own}, and here they are {theirs}."
        )


def _normalisation(model: Any, name: str) -> Callable[[Any], Any]:
    """What a live model's `VecNormalize` does to observations. Its `predict` leaves that out."""
    wrapper = getattr(model, "_vec_normalize_env", None)
    if wrapper is not None:
        normalise: Callable[[Any], Any] = wrapper.normalize_obs
        return normalise
    original = getattr(model, "_last_original_obs", None)
    kind = type(getattr(model, "observation_space", None)).__name__
    if original is not None and kind in ("Box", "Dict"):
        is_on_policy, bounds = hasattr(model, "rollout_buffer"), Input.of(model.observation_space)
        if is_on_policy or (kind == "Box" and is_normalised(model._last_obs, original, bounds)):
            raise InputError.at(name, None, NORMALISED)
    return lambda observations: observations


def is_normalised(last: Array, original: Array, takes: Input) -> bool:
    """Whether an off-policy model's last observations are unlike any that its environment gives.

    Such a model keeps `original` with or without `VecNormalize`: the same before it was normalised,
    or else the observation of the step before.
    """
    low, high = (np.ravel(each) for each in takes.bounds or (-np.inf, np.inf))
    width = math.prod(takes.shape or ())

    def fits(batch: Array) -> bool:
        rows = batch.reshape(-1, width)
        return bool(((low - 1e-6 <= rows) & (rows <= high + 1e-6)).all())

    # Many environments start at 0 and then leave the whole numbers.
    were_whole = not (original % 1).any() and bool(original.any())
    return (fits(original) and not fits(last)) or (were_whole and bool((last % 1).all()))
