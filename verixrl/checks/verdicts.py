"""A whole property's answer: at the initial states, beside other policies, with a violating path.

A value is the mean over the initial distribution. A condition holds, as in PRISM, if it holds in
every initial state.
"""

import math
from dataclasses import replace
from fractions import Fraction
from functools import reduce

import numpy as np

from verixrl.checks.answers import Answers, UndecidedError, decided
from verixrl.checks.findings import Outcome, Quantity, Step, Violation, weighted_sum
from verixrl.checks.operators import Checker, Subject
from verixrl.checks.paths import likeliest
from verixrl.checks.unbounded import EXACT_STATES, allowance
from verixrl.core.arrays import Ints, Mask
from verixrl.core.enclosure import Enclosure
from verixrl.core.errors import InputError
from verixrl.core.mdp import Mdp
from verixrl.core.policy import Policy
from verixrl.formats.prism.terms import OPERATIONS, Measure, Term, number_of, threshold_of
from verixrl.solvers import EXACT_LIMIT, NotProvenError
from verixrl.storm.isolation import OverBudgetError, isolated

_COMPARISONS = ("<", "<=", ">", ">=", "=", "!=")


def outcome_of(term: Term, subject: Subject, policy: Policy | None, exact: bool) -> Outcome:
    try:
        checker = Checker(subject, policy, exact or None)
        if isinstance(term, Measure):
            return _measured(checker, term)
        return Outcome(value=_scalar(checker, term))
    except (UndecidedError, NotProvenError) as error:
        if not exact and subject.mdp.n_states <= EXACT_STATES:
            return outcome_of(term, subject, policy, True)
        raise _reworded(error) from None


def _reworded(error: InputError) -> InputError:
    if not isinstance(error, NotProvenError):
        return error
    return InputError(
        "the runs are too long for floating-point enclosures. Bound the steps, as in F<=1000, "
        "or pass --exact."
    )


def _measured(checker: Checker, measure: Measure) -> Outcome:
    mdp, initial = checker.mdp, checker.initial
    found, starts = checker.answers(measure, initial), mdp.initial
    holds: bool | None = None
    if measure.comparison:
        threshold = threshold_of(measure, checker.subject.constants)
        failing = initial & ~found.meeting(measure.comparison, threshold, initial)
        holds = not failing.any()
        among = initial if holds else failing
        starts = {_extreme(found, among, measure.comparison.startswith("<")): Fraction(1)}

    def at_start(answers: Answers) -> Quantity:
        return weighted_sum((answers[state], chance) for state, chance in starts.items())

    quantity, start = at_start(found), next(iter(starts))
    outcome = Outcome(
        value=quantity if holds is None else holds,
        quantity=quantity,
        start=start if len(starts) < len(mdp.initial) else None,
        estimates=found.estimates(),
        optimal_choices=found.choices if checker.policy is None else None,
    )
    if (event := found.event) and found.choices is not None and not event.negated:
        outcome = replace(outcome, until=(event.hold, event.hit))
    too_likely = (measure.comparison or "").startswith("<")
    if holds is False and found.event and (path := likeliest(found.event, start, too_likely)):
        outcome = replace(outcome, violation=_violation(checker, *path))
    if checker.policy is None:
        return outcome

    def with_range() -> Outcome:
        least, most = (checker.answers(measure, initial, forced) for forced in (False, True))
        best = None if measure.maximize is None else (most if measure.maximize else least).choices
        return replace(
            outcome, minimum=at_start(least), maximum=at_start(most), optimal_choices=best
        )

    # The agent's value must not wait for ever on other policies'. Probabilities bound their effort.
    model = checker.subject.mdp
    patient = checker.exact or measure.symbol == "probability" or model.n_states <= EXACT_LIMIT
    try:
        return (
            with_range()
            if patient
            else isolated(with_range, budget=2 * allowance(len(model.successors)))
        )
    except OverBudgetError:
        cause = "they take far longer than the agent's. Ask for each without --policy."
    except InputError as error:
        cause = str(_reworded(error))
    return replace(outcome, notes=(f"No best and worst values: {cause}",))


def _extreme(found: Answers, among: Mask, greatest: bool) -> int:
    """The state with the greatest or least value; for enclosures, with such a midpoint."""
    states, numerators = np.flatnonzero(among), found.values.numerators
    keys = found.estimates()[states]
    if numerators is not None:
        keys = np.where(np.isinf(keys) & _infinite(found)[states], keys, numerators[states])
    return int(states[np.argmax(keys) if greatest else np.argmin(keys)])


def _infinite(found: Answers) -> Mask:
    return np.zeros(len(found.values), bool) if found.infinite is None else found.infinite != 0


def _violation(checker: Checker, states: Ints, choices: Ints) -> Violation:
    model, policy = checker.subject.mdp, checker.policy
    pairs = list(zip(choices.tolist(), states[1:].tolist(), strict=True))
    chance = math.prod((_chance(checker.mdp, *pair) for pair in pairs), start=Fraction(1))
    actions: list[str | None] = []
    for state, (choice, successor) in zip(states.tolist(), pairs, strict=False):
        if policy is not None:  # Name the action that most likely made this step.
            weights = {
                each: policy.probabilities[each] * _chance(model, each, successor)
                for each in range(*model.choice_start[state : state + 2])
            }
            choice = max(weights, key=weights.__getitem__)
        actions.append(model.action(choice))
    steps = (
        Step(number, state, tuple(name for name, on in model.labels.items() if on[number]), action)
        for number, state, action in zip(
            states.tolist(), model.states(states), [*actions, None], strict=True
        )
    )
    return Violation(tuple(steps), chance)


def _chance(mdp: Mdp, choice: int, successor: int) -> Fraction:
    entries = range(*mdp.transition_start[choice : choice + 2])
    return sum(
        (mdp.probabilities[e] for e in entries if mdp.successors[e] == successor), Fraction()
    )


def _scalar(checker: Checker, term: Term) -> Quantity | bool:
    symbol = term.symbol
    if symbol == "filter":
        return _filtered(checker, term)
    if isinstance(term, Measure) and not term.comparison:
        found = checker.answers(term, checker.initial)
        return weighted_sum((found[state], p) for state, p in checker.mdp.initial.items())
    if not _has_value(term):
        return bool(checker.states_where(term)[checker.initial].all())
    if symbol in ("!", "&", "|", "=>", "<=>"):
        truths = [_scalar(checker, each) for each in term.operands]
        if not all(isinstance(each, bool) for each in truths):
            raise InputError(f"{symbol} joins conditions, not values. Give the operator a bound.")
        if symbol in ("&", "|"):
            return (all if symbol == "&" else any)(truths)
        return bool(OPERATIONS["<=" if symbol == "=>" else symbol](*truths))
    numbers = [_finite(checker, each) for each in term.operands]
    if symbol in _COMPARISONS:
        return decided(symbol, *numbers)
    if symbol in ("min", "max"):
        pick = OPERATIONS[symbol]
        return Enclosure(pick(each.lower for each in numbers), pick(each.upper for each in numbers))
    if symbol not in ("+", "-", "*", "/"):
        raise InputError(f"{symbol} cannot apply to an operator's value. Use + - * / min or max.")
    if symbol == "/" and 0 in numbers[1]:
        raise InputError("the property divides by zero, or by a value too close to it.")
    return -numbers[0] if len(numbers) == 1 else reduce(OPERATIONS[symbol], numbers)


def _has_value(term: Term) -> bool:
    """Whether it is computed from a filter or from an operator with `=?`."""
    if isinstance(term, Measure):
        return term.comparison is None
    return term.symbol == "filter" or any(map(_has_value, term.operands))


def _finite(checker: Checker, term: Term) -> Enclosure:
    if term.is_expression:
        return Enclosure.of(number_of(term, checker.subject.constants))
    if not isinstance(value := _scalar(checker, term), Enclosure):
        raise InputError(f"the property calculates with {str(value).lower()}. Ask for each part.")
    return value


def _filtered(checker: Checker, term: Term) -> Quantity | bool:
    kind, (inner, condition) = term.value, term.operands
    among = checker.states_where(condition) & checker.reachable
    count = int(among.sum())
    if kind == "state" and count != 1:
        raise InputError(f"filter(state, ...) needs one state, and its condition has {count:,}.")
    if kind in ("count", "forall", "exists") or (kind == "state" and not _has_value(inner)):
        meeting = int((checker.states_where(inner) & among).sum())
        if kind == "count":
            return Enclosure.of(meeting)
        return meeting > 0 if kind == "exists" else meeting == count
    if not isinstance(inner, Measure) or inner.comparison:
        raise InputError(f'filter({kind}, ...) needs a value, such as Pmax=? [F "goal"].')
    if not count:
        raise InputError("the filter's condition holds in no reachable state.")
    found = checker.answers(inner, among)
    if kind not in ("min", "max"):
        weight = Fraction(1, count if kind == "avg" else 1)
        return weighted_sum((found[state], weight) for state in np.flatnonzero(among).tolist())
    extreme = found[_extreme(found, among, kind == "max")]
    if not isinstance(extreme, Enclosure):
        return extreme
    values = found.values.take(among & ~_infinite(found))
    extreme = values.maximum() if kind == "max" else -(-values).maximum()
    return extreme.clamped(0, 1) if found.infinite is None else extreme
