"""One operator on a file's model, by Storm's exact engine, where that is quick and right."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any

import stormpy

from verixrl.core.errors import StormError
from verixrl.formats.prism.terms import Measure, Term, as_until, is_plain_until, steps_of
from verixrl.storm.isolation import isolated
from verixrl.storm.reading import truth_of
from verixrl.storm.sources import Source
from verixrl.storm.text import to_fraction

MAX_STATES = 50_000
MAX_STEP_WORK = 1_000_000
"""Steps times transitions. Beyond this, verixrl's own integers are quicker."""
BUDGET = 3.0
"""Processor seconds. Storm's exact optimisation can take hours on a grid of 2,500 states."""


class _UnsuitedError(Exception):
    """Storm cannot answer this, or not reliably."""


def initial_values(
    source: Source, model: Any, measure: Measure, conditions: Mapping[Term, Any], reward: str | None
) -> list[Fraction | float] | None:
    """The value in each initial state, or None if verixrl's own solvers suit it better."""
    if model.nr_states > MAX_STATES:
        return None
    try:
        query, negation = _Writer(source, model, conditions).query(measure, reward)
        values = isolated(partial(_values, model, query), budget=BUDGET)
    except (_UnsuitedError, StormError):
        return None
    return [1 - value for value in values] if negation else values


def _values(model: Any, query: str) -> list[Fraction | float]:
    found = stormpy.model_checking(model, stormpy.parse_property(query), only_initial_states=True)
    values = map(found.get_value, model.initial_states)
    return [math.inf if isinstance(value, float) else to_fraction(value) for value in values]


@dataclass(frozen=True, eq=False)
class _Writer:
    """Storm's syntax with every parenthesis, since its precedence is not PRISM's."""

    source: Source
    model: Any
    conditions: Mapping[Term, Any]

    def query(self, measure: Measure, reward: str | None) -> tuple[str, bool]:
        """The query, and whether it asks for the opposite event."""
        path, negation = measure.path, False
        if measure.symbol == "probability":
            until, negation = as_until(path)
            if is_plain_until(until):
                hold, goal = map(self.formula, until.operands)
                letter, text = "P", f"{hold} U{self.bound(until)} {goal}"
            else:
                letter, text, negation = "P", self.formula(path), False
        elif path.symbol == "F" and not path.operands[0].is_temporal and not self.bound(path):
            letter = self.reward(measure, reward)
            text = f"F {self.formula(path.operands[0])}"
        elif path.symbol == "total" and measure.symbol == "reward" and (bound := self.bound(path)):
            if not self.model.labeling.get_states("deadlock").empty():
                raise _UnsuitedError  # Storm drops these states' rewards.
            letter, text = self.reward(measure, reward), f"C{bound}"
        else:
            raise _UnsuitedError
        if not self.model.is_nondeterministic_model:
            return f"{letter}=? [{text}]", negation
        if measure.direction is None:
            raise _UnsuitedError
        return f"{letter}{'min' if measure.direction == negation else 'max'}=? [{text}]", negation

    def reward(self, measure: Measure, name: str | None) -> str:
        if measure.symbol == "time":
            return "T"
        if name is None or not self.source.pays_states:
            raise _UnsuitedError
        rewards = self.model.get_reward_model(name)
        paid = [
            *(rewards.state_rewards if rewards.has_state_rewards else ()),
            *(rewards.state_action_rewards if rewards.has_state_action_rewards else ()),
        ]
        if not paid or min(paid) < stormpy.Rational(0):
            raise _UnsuitedError
        self.model.add_reward_model("verixrl_asked", rewards)  # A name may be empty, or any text.
        return 'R{"verixrl_asked"}'

    def bound(self, term: Term) -> str:
        first, last = steps_of(term, self.source.arithmetic.constants)
        if first or (last or 0) * self.model.nr_transitions > MAX_STEP_WORK:
            raise _UnsuitedError
        return "" if last is None else f"<={last}"

    def formula(self, term: Term) -> str:
        labelling = self.model.labeling
        if term.symbol == "constant" and isinstance(term.value, bool):
            return str(term)
        if term in self.conditions:
            return self.label(truth_of(self.model, self.conditions[term]))
        if term.symbol == "label" and labelling.contains_label(term.value):
            return self.label(labelling.get_states(term.value))
        if term.steps != (None, None):
            raise _UnsuitedError
        if term.symbol in ("W", "R"):
            return f"(!{self.formula(as_until(term)[0])})"
        if term.symbol not in ("!", "&", "|", "=>", "U", "F", "G", "X"):
            raise _UnsuitedError
        parts = list(map(self.formula, term.operands))
        if term.symbol == "=>":
            return f"((!{parts[0]}) | {parts[1]})"
        if len(parts) == 1:
            return f"({term.symbol} {parts[0]})"
        return f"({f' {term.symbol} '.join(parts)})"

    def label(self, states: Any) -> str:
        labelling = self.model.labeling
        name = f"verixrl_{len(labelling.get_labels())}"
        labelling.add_label(name)
        labelling.set_states(name, states)
        return f'"{name}"'
