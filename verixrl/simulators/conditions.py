"""What a condition's names mean after one live step of each of several episodes."""

import math
import re
from collections.abc import Mapping, Sequence
from copy import copy
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from verixrl.core.arrays import Ints, Mask
from verixrl.core.terms import Term
from verixrl.logic.arithmetic import Scalar
from verixrl.logic.evaluation import Column, Scope, column
from verixrl.logic.parsing import TermError
from verixrl.simulators.meanings import Meaning, Step, Variables

_ABSENT = object()
_PARTS = re.compile(r"\.(\w+)|\[(\d+)\]")


class StepScope(Scope):
    """Beside the environment's variables and labels: `obs[i]`, `info.KEY`, `reward` and `step`.

    It reads the environments themselves, so it holds only until they step again.
    """

    def __init__(
        self,
        steps: Sequence[Step],
        number: int,
        truncated: Mask,
        meaning: Meaning,
        goal: Term | None,
        seen: dict[str, bool],
    ) -> None:
        """`seen` gets the names that were met, and those that were asked for in vain."""
        super().__init__(len(steps))
        self.steps_taken, self.step_number, self.truncated = steps, number, truncated
        self.meaning, self.goal, self.seen = meaning, goal, seen

    def where(self, term: Term) -> Mask:
        if _is_entry(term):
            return self.truths(term, np.arange(self.count), "")
        return super().where(term)

    def truths(self, term: Term, rows: Ints, user: str) -> Mask:
        """An entry holds if it is true or 1. Many environments leave a false one out."""
        if not _is_entry(term):
            return super().truths(term, rows, user)
        values = [0 if x is _ABSENT else _exact(x, term) for x in self._entries(term, rows)]
        if not set(values) <= {0, 1}:
            raise TermError(f"{term} is a number; compare it with something", term.place)
        return np.array(values, bool)

    def leaf(self, term: Term, rows: Ints) -> Column:
        name = term.name
        if _is_entry(term):
            entries = self._entries(term, rows)
            if any(each is _ABSENT for each in entries):
                raise TermError(
                    f"step {self.step_number} has no {name}; if only the start lacks it, write a "
                    f"condition such as step > 0 & {name} < 1"
                )
            return column([_exact(each, term) for each in entries])
        if term.symbol == "name":
            if name == "step":
                return np.full(len(rows), self.step_number)
            if name == "reward":
                return column([_exact(self.steps_taken[row].reward, term) for row in rows])
            if name in self._variable_names or self.seen.get(name):
                values = [self._variables[row].get(name, -1) for row in rows.tolist()]
                sample = next((each[name] for each in self._variables if name in each), 0)
                return np.array(values, type(sample))
        return self._label(term, rows)

    def _label(self, term: Term, rows: Ints) -> Mask:
        name = term.name
        if name == "goal" and self.goal is not None:
            own = copy(self)
            own.goal = None
            return own.truths(self.goal, rows, "`goal`")
        if name == "truncated":
            ended = np.array([self.steps_taken[row].terminated for row in rows], bool)
            return np.asarray(self.truncated[rows] & ~ended)
        labels = self._labels
        if not self.seen.setdefault(f'"{name}"', False) and term.symbol == "name":
            names = ["obs[0]", "info.KEY", "reward", "step", *self._variable_names]
            names += [each for each, had in self.seen.items() if had and each[0] == '"']
            raise TermError(f"{name} is not one of {', '.join(names[:24])}", term.place)
        return np.array([labels[row].get(name, False) for row in rows.tolist()], bool)

    @cached_property
    def _labels(self) -> list[dict[str, bool]]:
        labels = list(map(self.meaning.labels, self.steps_taken))
        self.seen |= {f'"{name}"': True for name in set().union(*labels)}
        return labels

    @cached_property
    def _variables(self) -> list[Variables]:
        return list(map(self.meaning.variables, self.steps_taken))

    @cached_property
    def _variable_names(self) -> list[str]:
        names = sorted(set().union(*self._variables))
        self.seen |= dict.fromkeys(names, True)
        return names

    def _entries(self, term: Term, rows: Ints) -> list[Any]:
        in_info, steps = term.name.startswith("info"), self.steps_taken
        found = [steps[row].info if in_info else steps[row].observation for row in rows.tolist()]
        for key, index in _PARTS.findall(term.name):
            found = [_part(each, key or int(index)) for each in found]
        if not in_info and any(each is _ABSENT for each in found):
            raise TermError(f"the observation has no entry {term}", term.place)
        if found and not self.seen.get(term.name):
            self.seen[term.name] = any(each is not _ABSENT for each in found)
        return found


def _is_entry(term: Term) -> bool:
    return term.symbol == "name" and (term.name == "obs" or not term.name.isidentifier())


def _part(whole: Any, key: str | int) -> Any:
    try:
        # A dictionary with defaults would make the entry up.
        return _ABSENT if isinstance(whole, Mapping) and key not in whole else whole[key]
    except (IndexError, TypeError, ValueError):
        return _ABSENT


def _exact(value: Any, term: Term) -> Scalar:
    """A float counts as the decimal that it prints as, so that reward = 0.1 can hold."""
    if isinstance(value, np.ndarray) and value.size == 1:
        value = value.ravel()[0]
    if isinstance(value, int | np.integer | np.bool_):
        return int(value)
    if not isinstance(value, float | np.floating) or math.isnan(value):
        shown = " ".join(str(value).split())[:40]
        raise TermError(f"{term} is {shown}, which is not one number", term.place)
    return float(value) if math.isinf(value) else Fraction(Decimal(str(value)))
