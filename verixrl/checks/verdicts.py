"""A whole property's answer: at the initial states, beside other policies, with a violating path.

A value is the mean over the initial distribution. A condition holds, as in PRISM, if it holds in
every initial state.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from typing import cast

import numpy as np

from verixrl.checks.answers import Answers
from verixrl.checks.operators import Checker
from verixrl.checks.outcomes import Outcome, PathStep, Quantity, Range, Violation, weighted_sum
from verixrl.checks.paths import likeliest
from verixrl.checks.text import quantity_text
from verixrl.checks.unbounded import EXACT_STATES, allowance
from verixrl.core.arrays import Ints, Mask
from verixrl.core.enclosure import Enclosure
from verixrl.core.errors import BugError, InputError, UndecidedError
from verixrl.core.mdp import Mdp
from verixrl.core.policy import Policy
from verixrl.core.terms import Measure, Term
from verixrl.logic.arithmetic import Scalar, compare
from verixrl.prism.needs import decided_at
from verixrl.solvers import EXACT_LIMIT, NotProvenError, graph
from verixrl.storm.isolation import OverBudgetError, isolated


def outcome_of(term: Term, model: Mdp, policy: Policy | None, exact: bool) -> Outcome:
    try:
        checker = Checker(model, policy, exact or None)
        if policy and model.unexplored is not None and model.unexplored[checker.reachable].any():
            raise BugError("the agent reaches a state that was not explored.")
        if isinstance(term, Measure):
            return _measured(checker, term)
        if term.symbol == "filter" and term.name == "range":
            ends = (_at_starts(checker, replace(term, name=end)) for end in ("min", "max"))
            return Outcome(value=Range(*cast(Iterator[Quantity], ends)))
        return Outcome(value=_at_starts(checker, term), notes=tuple(_printed(checker, term)))
    except (UndecidedError, NotProvenError) as error:
        if not exact and model.n_states <= EXACT_STATES:
            return outcome_of(term, model, policy, True)
        raise _reworded(error) from None


def undecided(term: Term, model: Mdp) -> Mask:
    """The states in which an action can still matter. Model checkers export none for the others."""
    is_reward = isinstance(term, Measure) and term.symbol == "reward"
    stop = decided_at(replace(term, symbol="time") if is_reward else term)
    if stop is None or model.estimate or model.unexplored is not None:
        return np.ones(model.n_states, bool)
    goal, failed = map(Checker(model, None, None).where, stop.operands)
    return graph.steps_to(model, goal, ~failed) > 0


def _reworded(error: InputError) -> InputError:
    if not isinstance(error, NotProvenError):
        return error
    return InputError(
        "the runs are too long for floating-point enclosures. Bound the steps, as in F<=1000, "
        "or pass `exact`."
    )


def _measured(checker: Checker, measure: Measure) -> Outcome:
    mdp, initial = checker.followed, checker.initial
    found, starts = checker.answers(measure, initial), mdp.initial
    holds: bool | None = None
    start = min(starts)
    if measure.comparison:
        threshold = checker.threshold(measure)
        failing = initial & ~found.meeting(measure.comparison, threshold, initial)
        holds = not failing.any()
        start = found.extreme_state(initial if holds else failing, measure.comparison[0] == "<")
        if not measure.of_mean:
            starts = {start: Fraction(1)}
        elif measure.symbol == "probability" and threshold in (0, 1):
            holds = holds if "=" in measure.comparison else bool((initial & ~failing).any())
        elif not holds:
            mean = weighted_sum((found[state], chance) for state, chance in starts.items())
            holds = compare(measure.comparison, mean, threshold)

    def at_start(answers: Answers) -> Quantity:
        return weighted_sum((answers[state], chance) for state, chance in starts.items())

    quantity = at_start(found)
    outcome = Outcome(
        value=quantity if holds is None else holds,
        quantity=quantity,
        start=start if len(starts) < len(mdp.initial) else None,
        estimates=found.estimates(),
        reward=structure.name if (structure := checker.reward_structure(measure)) else None,
        optimal_choices=found.choices if checker.policy is None else None,
    )
    too_likely = (measure.comparison or "").startswith("<")
    if holds is False and found.event and (path := likeliest(found.event, start, too_likely)):
        given = ("The path begins at the worst start, and its probability is given that start.",)
        outcome = replace(outcome, violation=_violation(checker, *path))
        outcome = replace(outcome, notes=given) if len(starts) > 1 else outcome
    if checker.policy is None:
        return outcome
    if checker.model.unexplored is not None:
        cause = "the whole model is over the limit, so only what the agent reaches was built."
        return replace(outcome, notes=(*outcome.notes, f"No best and worst values: {cause}"))

    def with_range() -> Outcome:
        least, most = (checker.answers(measure, initial, forced) for forced in (False, True))
        best = None if measure.maximize is None else (most if measure.maximize else least).choices
        return replace(
            outcome, minimum=at_start(least), maximum=at_start(most), optimal_choices=best
        )

    # The agent's value must not wait for ever on other policies'. Probabilities bound their effort.
    model = checker.model
    patient = checker.exact or measure.symbol == "probability" or model.n_states <= EXACT_LIMIT
    try:
        return (
            with_range()
            if patient
            else isolated(with_range, budget=2 * allowance(len(model.successors)))
        )
    except OverBudgetError:
        cause = "they take far longer than the agent's. Ask for each without `policy`."
    except InputError as error:
        cause = str(_reworded(error))
    return replace(outcome, notes=(*outcome.notes, f"No best and worst values: {cause}"))


def _violation(checker: Checker, states: Ints, choices: Ints) -> Violation:
    model, policy = checker.model, checker.policy
    pairs = list(zip(choices.tolist(), states[1:].tolist(), strict=True))
    chance = math.prod((step_chance(checker.followed, *pair) for pair in pairs), start=Fraction(1))
    actions: list[str | None] = []
    for state, (choice, successor) in zip(states.tolist(), pairs, strict=False):
        if policy is not None:  # Name the action that most likely made this step.
            weights = {
                each: policy.probabilities[each] * step_chance(model, each, successor)
                for each in range(*model.choice_start[state : state + 2])
            }
            choice = max(weights, key=weights.__getitem__)
        actions.append(model.action(choice))
    steps = (
        PathStep(
            number, state, tuple(name for name, on in model.labels.items() if on[number]), action
        )
        for number, state, action in zip(
            states.tolist(), model.states(states), [*actions, None], strict=True
        )
    )
    return Violation(tuple(steps), chance)


def step_chance(mdp: Mdp, choice: int, successor: int) -> Fraction:
    entries = range(*mdp.transition_start[choice : choice + 2])
    return sum(
        (mdp.probabilities[e] for e in entries if mdp.successors[e] == successor), Fraction()
    )


def _printed(checker: Checker, term: Term) -> Iterator[str]:
    """A line for each state of a `print` filter, which leaves out 0 and false, or a `printall`."""
    for each in term.walk():
        if each.symbol == "filter" and each.name.startswith("print"):
            rows = np.flatnonzero(checker.where(each.operands[1]) & checker.reachable)
            for row, value in zip(rows.tolist(), checker.values(each, rows).tolist(), strict=True):
                if value != 0 or each.name == "printall":
                    shown = (
                        str(value).lower()
                        if isinstance(value, bool)
                        else quantity_text(_quantity(value))
                    )
                    yield f"{checker.model.describe(row)}: {shown}"


def _quantity(value: Scalar) -> Quantity:
    return value if isinstance(value, float) else Enclosure.of(value)


def _at_starts(checker: Checker, term: Term) -> Quantity | bool:
    starts = checker.followed.initial
    found = checker.values(term, np.array(list(starts)))
    if found.dtype == bool:
        return bool(found.all())
    return weighted_sum(zip(map(_quantity, found.tolist()), starts.values(), strict=True))
