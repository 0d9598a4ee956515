"""LTL, on the product of a model with the formula's automaton."""

from dataclasses import replace

import numpy as np

from verixrl.checks import unbounded
from verixrl.checks.answers import Answers
from verixrl.core.arrays import Mask
from verixrl.core.errors import InputError
from verixrl.core.mdp import Mdp
from verixrl.core.rationals import Rationals
from verixrl.core.terms import FALSE, TRUE, Term, as_until, constant, negated
from verixrl.logic.automata import Automaton
from verixrl.logic.evaluation import Scope
from verixrl.logic.product import product
from verixrl.logic.satisfaction import accepting_states

MAX_NESTED_STEPS = 100
MAX_UNROLLED_SYMBOLS = 5_000


def probability(
    mdp: Mdp, path: Term, scope: Scope, maximize: bool, needed: Mask, exact: bool | None
) -> Answers:
    if not maximize:
        return probability(mdp, negated(path), scope, True, needed, exact).complement()
    paired = product(mdp, automaton_of(path, scope), scope)
    whole, entries = paired.model, paired.entries
    target = accepting_states(paired)
    everywhere, starts = np.ones(whole.n_states, bool), whole.mask(entries[needed])
    found = unbounded.until(whole, everywhere, target, True, starts, exact)
    assert found.event is not None
    event = replace(found.event, product=(entries, paired.states, paired.choices))
    return Answers(found.values.take(entries), event=event)


def reward(
    mdp: Mdp, path: Term, scope: Scope, rewards: Rationals, maximize: bool, exact: bool | None
) -> Answers:
    paired = product(mdp, reward_automaton(path, scope), scope)
    found = unbounded.reward(
        paired.model, rewards.take(paired.choices), paired.won, maximize, exact
    )
    assert found.infinite is not None
    return Answers(found.values.take(paired.entries), infinite=found.infinite[paired.entries])


def automaton_of(path: Term, scope: Scope) -> Automaton:
    return Automaton.of_path(_with_bounds(path, scope))


def reward_automaton(path: Term, scope: Scope) -> Automaton:
    """It accepts once the run so far shows that the formula holds: X X true takes two steps."""
    return Automaton.of_path(_positive(_with_bounds(path, scope), True))


def _positive(path: Term, holds: bool) -> Term:
    """The formula or its negation, with no negation above a condition.

    To Spot each condition is then unrelated to the others, so it concludes nothing about states
    that the run has yet to reach.
    """
    symbol, operands = path.symbol, path.operands
    if not path.is_temporal:
        condition = path if holds else negated(path)
        return Term("!", (FALSE,)) if condition == TRUE else condition
    if symbol == "!":
        return _positive(operands[0], not holds)
    if symbol == "=>":
        return _positive(Term("|", (Term("!", operands[:1]), operands[1])), holds)
    if symbol == "<=>":
        return _positive(Term("&", (Term("=>", operands), Term("=>", operands[::-1]))), holds)
    if symbol in ("&", "|", "X"):
        dual = symbol if holds else {"&": "|", "|": "&", "X": "X"}[symbol]
        return Term(dual, tuple(_positive(each, holds) for each in operands))
    until, negation = as_until(path)
    hold, goal = (_positive(each, holds != negation) for each in until.operands)
    if holds != negation:
        return replace(until, operands=(hold, goal))
    if (last := until.steps[1]) is None:
        raise InputError(
            "a time or a reward needs a target that a finite run can fulfil, made of F, X and U."
        )
    unrolled, first = goal, (until.steps[0] or constant(0)).number
    for step in reversed(range(int(last.number))):
        unrolled = Term("|", (hold, Term("X", (unrolled,))))
        unrolled = unrolled if step < first else Term("&", (goal, unrolled))
    return unrolled


def _with_bounds(path: Term, scope: Scope) -> Term:
    """With every step bound on U, and a number."""
    if not path.is_temporal:
        return path
    path = replace(path, operands=tuple(_with_bounds(each, scope) for each in path.operands))
    if path.steps == (None, None):
        return path
    (until, negation), (first, last) = as_until(path), scope.steps(path)
    until = replace(until, steps=(constant(first), None if last is None else constant(last)))
    if max(first, last or 0) > MAX_NESTED_STEPS or _size(until) > MAX_UNROLLED_SYMBOLS:
        raise InputError(
            "the path formula is too large. Within a longer formula, a step bound is at most "
            f"{MAX_NESTED_STEPS}, and bounds within bounds multiply."
        )
    return Term("!", (until,)) if negation else until


def _size(path: Term) -> int:
    copies = 1 + max((int(end.number) for end in path.steps if end), default=0)
    return 1 + path.is_temporal * copies * sum(map(_size, path.operands))
