"""What an array or a network answers for each state, as a policy."""

from enum import Enum, auto
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from verixrl.agents.behaviours import boltzmann
from verixrl.core.arrays import Floats, Ints, Mask
from verixrl.core.errors import InputError
from verixrl.core.mdp import Mdp
from verixrl.core.policy import Policy, deciding
from verixrl.core.rationals import Rationals
from verixrl.formats.policy_tables import greedy_choices, not_available, read_as, unavailable

_SUM_TOLERANCE = 0.011
"""Three thirds at two decimals pass. Any wider, and more rows of Q-values would."""


class Scores(Enum):
    """What a row with one number for each action means."""

    Q_VALUES = auto()
    LOGITS = auto()
    UNSTATED = auto()
    """Probabilities if the rows are distributions, and otherwise Q-values."""


def state_numbers(mdp: Mdp, count: int | None = None) -> tuple[Ints, int]:
    """The number by which an agent knows each state (-1 if it does not), and how many there are.

    A map's tiles are numbered row by row, walls included unless `count` says that they are not.
    """
    if mdp.observations is not None:
        return mdp.observations, mdp.observation_count
    if mdp.grid is None or count == mdp.n_states:
        return np.arange(mdp.n_states), mdp.n_states
    return np.flatnonzero(~mdp.grid.walls), mdp.grid.walls.size


def variable_extents(mdp: Mdp) -> tuple[int, ...]:
    return tuple(variable.high - variable.low + 1 for variable in mdp.variables)


def q_table(mdp: Mdp, q_values: Floats) -> Floats:
    """A row for each state number, as `from_array` reads it; NaN where there is no such choice."""
    numbers, count = state_numbers(mdp)
    rows, table = numbers[mdp.choice_states], np.full((count, len(mdp.actions)), np.nan)
    table[rows[rows >= 0], mdp.choice_actions[rows >= 0]] = q_values[rows >= 0]
    return table


def from_array(mdp: Mdp, array: NDArray[Any], name: str) -> tuple[Policy, Mask]:
    """An action or a row of scores for each state number, or for each value of the variables."""
    actions = len(mdp.actions)
    numbers, count = state_numbers(mdp, len(array) if array.ndim else None)
    extents = variable_extents(mdp)
    if array.shape in ((count,), (count, actions)):
        states = np.flatnonzero(numbers >= 0)
        answers = array[numbers[states]]
    elif array.shape in (extents, (*extents, actions)):
        states = np.arange(mdp.n_states)
        answers = array[tuple((mdp.valuations - [each.low for each in mdp.variables]).T)]
    else:
        by_variable = f" or {(*extents, actions)}" if 1 < len(extents) < 5 else ""
        raise InputError.at(
            name,
            None,
            f"a Q-table for {mdp.name} has shape {(count, actions)}{by_variable}, not "
            f"{array.shape}. Give a row for each state and a column for each action.",
        )
    return from_answers(mdp, states, answers, name)


def from_answers(
    mdp: Mdp,
    states: Ints,
    answers: NDArray[Any],
    name: str,
    scores: Scores = Scores.UNSTATED,
    *,
    sampled: bool = False,
) -> tuple[Policy, Mask]:
    """The policy, and the states that it covers. A row of NaN leaves its state out."""
    actions = len(mdp.actions)
    if answers.dtype.kind not in "biuf":
        raise InputError.at(name, None, f"expected numbers, found {answers.dtype}.")
    if answers.shape not in ((len(states),), (len(states), actions)):
        raise InputError.at(
            name,
            None,
            f"expected an action, or a score for each of {actions} actions, for each state; "
            f"found shape {answers.shape} for {len(states):,} states.",
        )
    decides = deciding(mdp)
    numbers = answers.ndim == 1
    if numbers:
        known = np.isin(answers, np.arange(actions))
        for place in np.flatnonzero(decides[states] & ~known)[:1]:
            raise InputError.at(
                name,
                None,
                f"the action in state {mdp.describe(states[place])} is {answers[place]}; "
                f"expected a whole number from 0 to {actions - 1}.",
            )
        answers, scores = answers[:, None] == np.arange(actions), Scores.UNSTATED
    table = np.full((mdp.n_states, actions), np.nan, np.result_type(answers, np.float32))
    table[states] = answers
    given = decides & ~np.isnan(table).all(axis=1)
    if (
        scores is Scores.UNSTATED
        and (stated := _distributions(mdp, table, given, name)) is not None
    ):
        table[~stated[:, None] | np.isnan(table)] = 0
        for state, action in unavailable(mdp, table > 0):
            raise InputError.at(name, None, not_available(mdp, state, action))
        policy = _in_proportion(mdp, table[mdp.choice_states, mdp.choice_actions])
        kind = "action numbers" if numbers else "probabilities"
        blanks = " (a row of zeros gives no action)" if (given & ~stated).any() else ""
        return read_as(policy, kind + blanks), stated
    values = table[mdp.choice_states, mdp.choice_actions].astype(np.float64)
    for choice in np.flatnonzero(np.isnan(values) & given[mdp.choice_states])[:1]:
        raise InputError.at(
            name,
            None,
            f"the score of {mdp.action(choice)!r} in state "
            f"{mdp.describe(mdp.choice_states[choice])} is not a number.",
        )
    ranked: Floats = np.nan_to_num(values, nan=0)
    if sampled:
        shares = boltzmann(ranked, mdp.choice_start, mdp.choice_states)
        policy = _in_proportion(mdp, shares.astype(np.float32))
        return read_as(policy, "logits (it draws its action)"), given
    kind, estimate = ("logits", None) if scores is Scores.LOGITS else ("Q-values", values)
    policy = Policy.taking(mdp, greedy_choices(mdp, ranked), estimate)
    return read_as(policy, f"{kind} (it takes the largest)"), given


def _distributions(mdp: Mdp, table: NDArray[Any], given: Mask, name: str) -> Mask | None:
    """The states whose rows are distributions, or None if the rows are Q-values.

    Among distributions, a row of zeros says nothing. An action that a state lacks may be NaN.
    """
    lacking = np.isnan(table)
    lacking[mdp.choice_states, mdp.choice_actions] = False
    rows = np.where(lacking, 0, table)
    with np.errstate(invalid="ignore", over="ignore"):
        valid = given & (rows >= 0).all(axis=1) & (np.abs(rows.sum(axis=1) - 1) < _SUM_TOLERANCE)
    odd = np.flatnonzero(given & ~valid & (rows != 0).any(axis=1))
    if valid.sum() <= len(odd) and given.any():
        return None
    for state in odd[:1]:
        raise InputError.at(
            name,
            None,
            f"most rows are probabilities, but that of state {mdp.describe(state)} is "
            f"{rows[state]}. If they are probabilities, correct that row. If they are Q-values, "
            "give their argmax(axis=-1), or a .csv with q_ACTION columns.",
        )
    return np.asarray(valid)


def _in_proportion(mdp: Mdp, weights: NDArray[Any]) -> Policy:
    """Each float is read as it prints: 0.1 is 1/10."""
    values, index = np.unique(weights, return_inverse=True)
    return Policy.weighted(mdp, Rationals(tuple(map(Fraction, values.astype(str))), index))
