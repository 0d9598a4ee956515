"""What an array, a network or a function answers, as a weight for each action."""

from enum import Enum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from verixrl.core.arrays import Ints, Mask
from verixrl.core.errors import InputError

Array = NDArray[Any]

_SUM_TOLERANCE = 0.011
"""Three thirds at two decimals pass. Any wider, and more rows of Q-values would."""
_NEAR_TIE = 1e-5
"""About a hundred roundings in single precision, which is more than a batch's size changes."""


class AnswerError(InputError):
    """A bad answer in one situation of a batch. `cause` has {} where that is to be named."""

    def __init__(self, place: int, cause: str) -> None:
        super().__init__(place, cause)
        self.place, self.cause = int(place), cause

    def about(self, name: str, situation: str) -> InputError:
        return InputError.at(name, None, self.cause.replace("{}", situation, 1))


class Scores(Enum):
    """What a row with one number for each action means."""

    Q_VALUES = "Q-values"
    LOGITS = "logits"
    PROBABILITIES = "probabilities"
    UNSTATED = "action numbers"
    """Probabilities if most rows are distributions, and otherwise Q-values."""


class Reader:
    """Reads all of one agent's answers in the same way."""

    def __init__(
        self, name: str, actions: tuple[str, ...], scores: Scores, *, sampled: bool = False
    ) -> None:
        if sampled and scores is Scores.Q_VALUES:
            raise InputError.at(name, None, "a DQN has no action distribution to sample.")
        self.name, self.actions, self.scores, self.sampled = name, actions, scores, sampled
        self._is_stated, self._has_blanks = scores is not Scores.UNSTATED, False
        self._lead = 0
        """By how many the rows that are distributions outnumber the others."""

    @property
    def kind(self) -> str:
        if self.scores is Scores.PROBABILITIES:
            return "probabilities" + " (a row of zeros gives no action)" * self._has_blanks
        if self.sampled:
            return "logits (it draws its action)"
        rule = "" if self.scores is Scores.UNSTATED else " (it takes the largest)"
        return f"{self.scores.value}{rule}"

    def weights(self, answers: Array, offered: Mask | None, first: int = 0) -> Array:
        """From action numbers, which begin at `first`, or rows. A row of NaN gives no action."""
        count = len(self.actions)
        if answers.dtype.kind not in "biuf":
            raise InputError.at(self.name, None, f"expected numbers, found {answers.dtype}.")
        if answers.shape[1:] == (count,):
            return self._from_rows(answers.astype(np.result_type(answers, np.float32)), offered)
        if answers.shape[1:] not in ((), (1,)):
            cause = f"expected an action, or a score for each of {count} actions"
            raise InputError.at(self.name, None, f"{cause}; found shape {answers.shape[1:]}.")
        if self.sampled:
            raise InputError.at(self.name, None, "it returns actions, so there is none to sample.")
        taken = answers.reshape(-1, 1) == np.arange(first, first + count)
        for place in np.flatnonzero(~taken.any(axis=1))[:1]:
            raise AnswerError(
                place,
                f"the action in {{}} is {answers[place]}; "
                f"expected a whole number from {first} to {first + count - 1}.",
            )
        return np.asarray(taken, np.int8)

    def settle(self, rows: Array) -> Mask:
        """Decide what unstated rows are. Returns those that are neither zero nor distributions."""
        if self._is_stated or rows.dtype.kind not in "biuf":
            return np.zeros(len(rows), bool)
        with np.errstate(invalid="ignore", over="ignore"):
            valid = (rows >= 0).all(axis=1) & (np.abs(rows.sum(axis=1) - 1) < _SUM_TOLERANCE)
        odd: Mask = ~valid & (rows != 0).any(axis=1) & ~np.isnan(rows).all(axis=1)
        self._lead += int(valid.sum() - odd.sum())
        if self.scores is Scores.UNSTATED:
            self.scores = Scores.PROBABILITIES if self._lead > 0 else Scores.Q_VALUES
        elif self.scores is Scores.Q_VALUES and self._lead > 0:
            cause = "its first rows were Q-values, but most are probabilities. Return one kind."
            raise InputError.at(self.name, None, cause)
        return odd

    def _from_rows(self, rows: Array, offered: Mask | None) -> Array:
        missing = np.isnan(rows)
        given = ~missing.all(axis=1, keepdims=True)
        offered = np.ones(rows.shape, bool) if offered is None else offered
        for place, column in np.argwhere(missing & offered & given)[:1]:
            cause = f"the score of {self.actions[column]!r} in {{}} is not a number."
            raise AnswerError(place, cause)
        rows[missing] = 0
        odd = self.settle(rows)
        if self.scores is Scores.PROBABILITIES:
            for place in np.flatnonzero(odd)[:1]:
                raise AnswerError(
                    place,
                    f"most rows are probabilities, but that of {{}} is {rows[place]}. If they are "
                    "probabilities, correct that row. If they are Q-values, give their "
                    "argmax(axis=-1), or a .csv with q_ACTION columns.",
                )
            self._has_blanks |= bool((given.ravel() & ~rows.any(axis=1)).any())
            return rows
        ranked = np.where(offered, np.nan_to_num(rows.astype(float)), -np.inf)
        if not self.sampled:
            return np.asarray(np.eye(len(self.actions), dtype=np.int8)[ranked.argmax(1)] * given)
        shares = np.exp(ranked - ranked.max(axis=1, keepdims=True))
        return np.asarray(shares / shares.sum(axis=1, keepdims=True) * given, np.float32)


def near_ties(scores: Array, offered: Mask | None) -> Ints:
    """The rows whose best action could change with the size of the batch."""
    with np.errstate(invalid="ignore"):
        ranked = scores if offered is None else np.where(offered, scores, -np.inf)
        best = ranked.max(axis=1, keepdims=True)
        close = best - ranked <= _NEAR_TIE * np.maximum(np.abs(best), 1)
    return np.flatnonzero(close.sum(axis=1) > 1)
