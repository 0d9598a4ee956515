"""A property of an environment's episodes, which end at its time limit.

After that many steps a run stays where it is and is paid nothing, as after `terminated`.
"""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from verixrl.checks.outcomes import Outcome, Range, TimeLimit
from verixrl.checks.text import quantity_text
from verixrl.checks.verdicts import outcome_of
from verixrl.core.arrays import Ints, Mask
from verixrl.core.errors import InputError
from verixrl.core.interface import Interface
from verixrl.core.mdp import Mdp
from verixrl.core.names import identifier
from verixrl.core.policy import Policy
from verixrl.core.rationals import Rationals
from verixrl.core.terms import Measure, Term, as_until, constant
from verixrl.logic.evaluation import Scope
from verixrl.logic.product import with_memory

_CLOCKED_STATES = 300_000
"""States times steps, up to which a clock is added for the sake of a figure beside the answer."""


@dataclass(frozen=True, eq=False)
class Query:
    term: Term
    model: Mdp
    policy: Policy | None

    def outcome(self, exact: bool) -> Outcome:
        return outcome_of(self.term, self.model, self.policy, exact)


class Horizon:
    """The time limit applies with an agent, or if the user gave one. `asked` is then within it."""

    def __init__(self, question: Query, interface: Interface | None) -> None:
        if interface is not None and question.policy and isinstance(question.term, Measure):
            # Chance draws an episode's start, as it does every step.
            question = replace(question, term=replace(question.term, of_mean=True))
        self.plain, self.interface = question, interface
        self.limit = None if interface is None else interface.time_limit
        self.applies = interface is not None and (
            question.policy is not None or interface.limit_was_given or interface.has_clock
        )
        self.asked = question
        if self.limit is not None and self.applies and not (interface and interface.has_clock):
            self.asked = _within(question, self.limit)

    def outcome(self, exact: bool) -> Outcome:
        found, interface = self.asked.outcome(exact), self.interface
        notes = [*found.notes, *_unmet_labels(self.plain)]
        if interface is None:
            return replace(found, notes=tuple(notes))
        measure = self.asked.term
        if found.value is False and found.start is not None and isinstance(measure, Measure):
            mean = replace(measure, maximize=measure.direction, comparison=None, threshold=None)
            if (over_all := replace(self.asked, term=mean).outcome(exact).quantity) is not None:
                notes.append(f"The mean over all starts is {quantity_text(over_all)}.")
        optimises = found.minimum is not None or self.plain.policy is None
        if optimises and interface.hides_state:
            notes.append(
                "An agent sees less than the state. The best and the worst policy know all of it, "
                "so no agent may be able to match them."
            )
        notes += interface.notes
        found = replace(found, notes=tuple(notes))
        if self.limit is None:
            return found
        other = self._other(interface, self.limit, exact)
        if other and self.applies and self.plain.policy and self.asked.model is self.plain.model:
            found = replace(found, optimal_choices=other.optimal_choices)
        value = None if other is None else other.value if other.quantity is None else other.quantity
        value = None if isinstance(value, Range) else value
        return replace(found, time_limit=TimeLimit(self.limit, self.applies, value))

    def _other(self, interface: Interface, limit: int, exact: bool) -> Outcome | None:
        """The outcome on the other side of the limit, if it can differ and comes cheaply."""
        if interface.has_clock or interface.ends_at_limit:
            return None
        with suppress(InputError):
            if self.applies:
                return None if self.asked is self.plain else self.plain.outcome(exact)
            small = self.plain.model.n_states * limit <= _CLOCKED_STATES
            if small or _bounded(self.plain, limit):
                limited = _within(self.plain, limit)
                return None if limited is self.plain else limited.outcome(False)
        return None


def _within(question: Query, limit: int) -> Query:
    if term := _bounded(question, limit):
        return question if term is question.term else replace(question, term=term)
    return with_clock(question, limit)


def with_clock(question: Query, limit: int) -> Query:
    """The same property, of a model that counts its steps and stops at the limit."""
    model, policy = question.model, question.policy
    if policy is not None and model.n_states * limit > _CLOCKED_STATES:
        model = replace(policy.chain(), unexplored=np.zeros(model.n_states, bool))
        policy = replace(Policy.taking(model, np.arange(model.n_states)), reading=policy.reading)
    starts, ended = np.array(sorted(model.initial)), _ended(question.model)
    read = _read_from_clock(question)

    def tick(states: Ints, steps: Ints, successors: Ints) -> Ints:
        if "step" in read:
            return steps + ~ended[states]
        return np.where(ended[successors], limit, steps + 1)  # Fewer states, where it ended.

    paired = with_memory(model, starts, np.zeros(len(starts), int), tick, range(limit, limit + 1))
    labels = dict(paired.model.labels)
    if "truncated" in read:
        cut = (paired.memories == limit) & ~ended[paired.states]
        labels["truncated"] = paired.model.labelled("truncated") | cut
    running = ((paired.memories < limit) | ended[paired.states])[paired.model.choice_states]

    def paid(rewards: Rationals) -> Rationals:
        return rewards * Rationals.where(running, 1)

    *variables, clock = paired.model.variables
    name = identifier("step", [*(each.name for each in variables), *model.labels])
    clocked = replace(
        paired.model,
        variables=(*variables, replace(clock, name=name)),
        labels=labels,
        rewards=paid(paired.model.rewards),
        reward_structures=tuple(
            replace(each, of_choices=paid(each.of_choices))
            for each in paired.model.reward_structures
        ),
        unexplored=None if model.unexplored is None else model.unexplored[paired.states],
    )
    if policy is not None:
        policy = Policy(clocked, policy.probabilities.take(paired.choices), reading=policy.reading)
    return Query(question.term, clocked, policy)


def _bounded(question: Query, limit: int) -> Term | None:
    """The property with the limit as a step bound, if that says the same and needs no clock."""
    term, model = question.term, question.model
    if _read_from_clock(question):
        return None
    operators = [part for part in term.walk() if isinstance(part, Measure)]
    if not operators:
        return term
    if operators != [term] or not isinstance(term, Measure):
        return None
    path, negation = as_until(term.path)
    if term.symbol == "probability" and path.symbol == "U":
        if any(each.is_temporal for each in path.operands):
            return None
    elif term.symbol != "reward" or path.symbol != "total" or _pays_for_ever(model):
        return None
    first, last = Scope.of(model).steps(path)
    if last is not None and last <= limit:
        return term
    if first > limit:
        return None
    path = replace(path, steps=(path.steps[0], constant(limit)))
    return replace(term, operands=(Term("!", (path,)) if negation else path,))


def _read_from_clock(question: Query) -> set[str]:
    """Which of `step` and `truncated` the property names, as it may in runs."""
    model = question.model
    named = {part.name for part in question.term.walk() if part.symbol in ("label", "name")}
    own = {*(each.name for each in model.variables), *model.definitions, *model.labels}
    return named & ({"step"} - own | {"truncated"})


def _ended(model: Mdp) -> Mask:
    """A state that no action leaves may still be paid for, step after step, until the limit."""
    return model.labels.get("terminated", model.absorbing) | model.labelled("truncated")


def _pays_for_ever(model: Mdp) -> bool:
    paying = model.rewards.test(bool) & _ended(model)[model.choice_states]
    return bool(paying.any() or model.reward_structures)


def _unmet_labels(question: Query) -> list[str]:
    """A label that can never hold makes many a requirement true."""
    model = question.model
    named = (part.name for part in question.term.walk() if part.symbol in ("label", "name"))
    unmet = [n for n in dict.fromkeys(named) if n in model.labels and not model.labels[n].any()]
    if model.unexplored is None:
        return [f'No state has the label "{name}".' for name in unmet if name != "deadlock"]
    if question.policy is None:
        return []
    return [f'The agent reaches no state with the label "{name}".' for name in unmet]
