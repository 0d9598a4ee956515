"""An agent that is a Python function of the state."""

from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any

import numpy as np

from verixrl.agents.answers import from_answers
from verixrl.core.arrays import Mask
from verixrl.core.errors import InputError
from verixrl.core.mdp import Mdp
from verixrl.core.policy import Policy, deciding
from verixrl.core.rationals import Rationals, proportion
from verixrl.formats.policy_tables import (
    action_number,
    not_available,
    read_as,
    rounding_tolerance,
    unavailable,
)
from verixrl.solvers.graph import reachable


def from_function(mdp: Mdp, function: Callable[[Any], Any], name: str) -> tuple[Policy, Mask]:
    """Ask once about each reachable state that has a choice.

    The function gets a Gymnasium model's observation, and otherwise the variables' values. It
    returns an action, a mapping from actions to probabilities, a score for each action, or None.
    """
    states = np.flatnonzero(reachable(mdp) & deciding(mdp))
    if mdp.observations is None:
        answers = list(map(function, mdp.states(states)))
    else:
        answers = list(map(function, mdp.observations[states].tolist()))
    states = states[np.array([answer is not None for answer in answers], bool)]
    answers = [answer for answer in answers if answer is not None]
    if answers and not isinstance(answers[0], Mapping | str) and np.ndim(answers[0]):
        for state, answer in zip(states, answers, strict=True):
            if np.shape(answer) != (len(mdp.actions),):
                raise InputError(
                    f"{name}, in state {mdp.describe(state)}: expected {len(mdp.actions)} scores, "
                    f"one for each action, found {answer!r:.60}."
                )
        return from_answers(mdp, states, np.array(answers), name)
    places = {Fraction(0): 0, Fraction(1): 1}
    table = np.zeros((mdp.n_states, len(mdp.actions)), np.int32)
    for state, answer in zip(states.tolist(), answers, strict=True):
        try:
            if not isinstance(answer, Mapping):
                table[state, _action(mdp, answer)] = 1
                continue
            chances = {_action(mdp, a): proportion(p, "a probability") for a, p in answer.items()}
            if abs((total := float(sum(chances.values()))) - 1) > rounding_tolerance(len(chances)):
                raise InputError(f"the probabilities sum to {total:g}; they must sum to 1.")
        except InputError as error:
            raise InputError(f"{name}, in state {mdp.describe(state)}: {error}") from None
        table[state, list(chances)] = [places.setdefault(p, len(places)) for p in chances.values()]
    for state, action in unavailable(mdp, table > 0):
        raise InputError.at(name, None, not_available(mdp, state, action))
    weights = Rationals(tuple(places), table[mdp.choice_states, mdp.choice_actions])
    given = (
        each for answer in answers for each in (answer if isinstance(answer, Mapping) else [answer])
    )
    by_name = all(isinstance(each, str) for each in given)
    return read_as(Policy.weighted(mdp, weights), "a function of the state", by_name), mdp.mask(
        states
    )


def _action(mdp: Mdp, answer: Any) -> int:
    answer = answer.item() if hasattr(answer, "item") and not np.ndim(answer) else answer
    if isinstance(answer, int) and 0 <= answer < len(mdp.actions):
        return answer
    return action_number(mdp, str(answer), mdp.observations is not None)
