"""An agent that the user wrote: a function of one observation, or an `Agent`."""

import inspect
from collections.abc import Callable, Mapping
from copy import deepcopy
from fractions import Fraction
from typing import Any

import numpy as np

from verixrl.agents.adapter import BaseAdapter, RawAnswers, Setting, Situations
from verixrl.agents.answers import AnswerError, Array, Reader, Scores
from verixrl.agents.inputs import stacked
from verixrl.core.agent import Agent, TableAgent
from verixrl.core.arrays import Mask
from verixrl.core.errors import InputError
from verixrl.core.floats import ROUNDING
from verixrl.core.mdp import Mdp
from verixrl.core.rationals import proportion
from verixrl.formats.policy_tables import action_number, rounding_tolerance


def own_observations(setting: Setting, observations: Any) -> Any:
    """What the user's code is shown. It gets copies, since it may change them."""
    if not isinstance(model := setting.seen, Mdp):
        return [x if isinstance(x, int | np.generic) else deepcopy(x) for x in observations]
    if model.observations is None:
        return model.states(observations)
    return model.observations[observations].tolist()


class FunctionAdapter(BaseAdapter):
    """It returns an action, a mapping from actions to probabilities, a row of scores, or None."""

    is_partial = True

    def __init__(self, function: Callable[..., Any], setting: Setting) -> None:
        super().__init__(setting, function)
        self.function, self.by_name = function, True
        self.reader = Reader(setting.name, setting.actions, Scores.UNSTATED)
        try:
            self.wants = inspect.signature(function).parameters.keys() & {"rng", "mask"}
        except ValueError:  # Some built-in functions have no signature.
            self.wants = set()

    @property
    def kind(self) -> str:
        if self.reader.scores is not Scores.UNSTATED:
            return self.reader.kind
        return (
            f"a function of the {'state' if isinstance(self.setting.seen, Mdp) else 'observation'}"
        )

    def answer(self, asked: Situations, rng: np.random.Generator) -> RawAnswers:
        answers = self._called(asked, rng)
        if not self.setting.actions:
            return answers, asked.memories
        count, first = len(self.setting.actions), self.setting.first_action
        mixes = any(isinstance(each, Mapping) for each in answers)
        weights, scored = np.zeros((len(asked), count), object if mixes else np.int8), []
        for place, answer in enumerate(answers):
            try:
                if isinstance(answer, Mapping):
                    for action, chance in self._chances(answer).items():
                        weights[place, action] = chance
                elif not isinstance(answer, int | str) and np.size(answer) > 1:
                    if np.shape(answer) != (count,):
                        found = f"one for each action, found {answer!r:.60}."
                        raise InputError(f"expected {count} scores, {found}")
                    scored.append(place)
                elif answer is not None:
                    weights[place, self._action(answer)] = 1
            except InputError as error:
                raise AnswerError(place, f"in {{}}: {error}") from None
        if scored:
            self.by_name, offered = False, self.setting.offered(asked.masks)
            rows = np.array([answers[place] for place in scored])
            try:
                rows = self.reader.weights(
                    rows, None if offered is None else offered[scored], first
                )
            except AnswerError as error:
                raise AnswerError(scored[error.place], error.cause) from None
            weights = weights.astype(np.result_type(weights, rows))
            weights[scored] = rows
        return weights, asked.memories

    def estimates(self, observations: Any) -> Array | None:
        if self.reader.scores is not Scores.Q_VALUES or self.wants:
            return None
        blank = [np.nan] * len(self.setting.actions)
        answers = map(_plain, map(self.function, own_observations(self.setting, observations)))
        return np.array([each if np.size(each) > 1 else blank for each in answers])

    def _called(self, asked: Situations, rng: np.random.Generator) -> list[Any]:
        seen = own_observations(self.setting, asked.observations)
        if not self.wants:
            return list(map(_plain, map(self.function, seen)))
        extras = ({"rng": rng, "mask": mask} for mask in _masks(asked, self.setting))
        return [
            _plain(self.function(observation, **{name: extra[name] for name in self.wants}))
            for observation, extra in zip(seen, extras, strict=True)
        ]

    def _chances(self, answer: Mapping[Any, Any]) -> dict[int, Fraction]:
        chances = {self._action(a): proportion(p, "a probability") for a, p in answer.items()}
        if abs((total := float(sum(chances.values()))) - 1) > rounding_tolerance(len(chances)):
            raise InputError(f"the probabilities sum to {total:g}; they must sum to 1.")
        return chances

    def _action(self, answer: Any) -> int:
        setting = self.setting
        answer = answer.item() if hasattr(answer, "item") else answer
        self.by_name &= isinstance(answer, str)
        if isinstance(answer, int) and 0 <= answer - setting.first_action < len(setting.actions):
            return answer - setting.first_action
        numbered = not isinstance(setting.seen, Mdp) or setting.seen.observations is not None
        return action_number(setting.actions, str(answer), numbered and not setting.first_action)


class AgentAdapter(BaseAdapter):
    has_memory = is_partial = True

    def __init__(self, agent: Agent, setting: Setting) -> None:
        super().__init__(setting, None if isinstance(agent, TableAgent) else agent)
        if not setting.actions:
            cause = f"`act` gives probabilities, which the actions {setting.action_space} lack."
            raise InputError.at(setting.name, None, f"{cause} Pass a function.")
        self.agent, self._remembers = agent, False

    @property
    def kind(self) -> str:
        return f"an agent with{'' if self._remembers else 'out'} memory"

    def answer(self, asked: Situations, rng: np.random.Generator) -> RawAnswers:
        masks, model, seen = _masks(asked, self.setting), self.setting.seen, asked.observations
        if not isinstance(model, Mdp):
            answer, after = self.agent.act(stacked(seen), masks, asked.memories)
        elif isinstance(self.agent, TableAgent):
            answer, after = self.agent.decide(seen, asked.memories)
        else:
            every = model.valuations if model.observations is None else model.observations
            answer, after = self.agent.act(every[seen].astype(np.int64), masks, asked.memories)
        if np.shape(answer) != masks.shape or len(after) != len(asked):
            cause = f"`act` must return probabilities of shape {masks.shape}, and as many memories."
            raise InputError.at(self.name, None, cause)
        self._remembers |= bool(set(after) - {None})
        chances = np.asarray(answer).astype(float)
        sums = chances.sum(axis=1)
        valid = (chances >= 0).all(axis=1) & ((sums == 0) | (np.abs(sums - 1) <= 10 * ROUNDING))
        for place in np.flatnonzero(~valid)[:1]:
            raise AnswerError(place, f"in {{}}, {chances[place]} is no distribution.")
        return np.asarray(answer), after


def _plain(answer: Any) -> Any:
    """A PyTorch tensor as an array."""
    return answer.detach().cpu().numpy() if hasattr(answer, "detach") else answer


def _masks(asked: Situations, setting: Setting) -> Mask:
    every = np.ones((len(asked), len(setting.actions)), bool)
    return every if asked.masks is None else asked.masks.copy()
