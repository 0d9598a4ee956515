"""LTL, on the product of a model with the formula's automaton."""

from dataclasses import replace

import numpy as np

from verixrl.checks import unbounded
from verixrl.checks.answers import Answers
from verixrl.core.arrays import Ints, Mask
from verixrl.core.errors import InputError
from verixrl.core.mdp import Mdp
from verixrl.core.rationals import Rationals
from verixrl.core.terms import Term, as_until, constant, negated
from verixrl.logic.automata import Automaton
from verixrl.logic.evaluation import Scope
from verixrl.logic.product import product
from verixrl.solvers.structure import end_components, owning

MAX_NESTED_STEPS = 100
MAX_UNROLLED_SYMBOLS = 5_000


def probability(
    mdp: Mdp, path: Term, scope: Scope, maximize: bool, needed: Mask, exact: bool | None
) -> Answers:
    if not maximize:
        return probability(mdp, negated(path), scope, True, needed, exact).complement()
    paired = product(mdp, automaton_of(path, scope), scope)
    whole, entries = paired.model, paired.entries
    accepting = _accepting(whole, paired.automaton.shape.priorities[paired.memories])
    everywhere, starts = np.ones(whole.n_states, bool), whole.mask(entries[needed])
    found = unbounded.until(whole, everywhere, accepting, True, starts, exact)
    assert found.event is not None
    event = replace(found.event, product=(entries, paired.states, paired.choices))
    return Answers(found.values.take(entries), event=event)


def reward(
    mdp: Mdp, path: Term, scope: Scope, rewards: Rationals, maximize: bool, exact: bool | None
) -> Answers:
    """The reward until the formula is certain to hold."""
    paired = product(mdp, automaton_of(path, scope), scope)
    if not paired.automaton.shape.is_cosafe:
        raise InputError(
            "a reward needs a path formula that a finite run can fulfil, made of F, X and U."
        )
    found = unbounded.reward(
        paired.model, rewards.take(paired.choices), paired.won, maximize, exact
    )
    assert found.infinite is not None
    return Answers(found.values.take(paired.entries), infinite=found.infinite[paired.entries])


def automaton_of(path: Term, scope: Scope) -> Automaton:
    return Automaton.of_path(_with_bounds(path, scope))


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


def _accepting(mdp: Mdp, priorities: Ints) -> Mask:
    """The end components that a policy can roam for ever with an odd greatest priority."""
    accepting = np.zeros(mdp.n_states, bool)
    for priority in np.unique(priorities[priorities % 2 == 1]):
        inside, components = end_components(mdp, priorities <= priority)
        roaming = owning(mdp, inside)
        accepting |= roaming & np.isin(components, components[roaming & (priorities == priority)])
    return accepting
