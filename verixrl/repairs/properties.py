"""A PRISM property as an `Objective`."""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from verixrl.checks import temporal
from verixrl.checks.operators import Checker
from verixrl.core.arrays import Mask
from verixrl.core.errors import InputError
from verixrl.core.mdp import Mdp, time_limit_of
from verixrl.core.rationals import Rationals, proportion
from verixrl.core.terms import Measure, Term, as_until
from verixrl.logic.product import FormulaProduct, product
from verixrl.logic.satisfaction import accepting_states
from verixrl.repairs.objectives import Objective
from verixrl.solvers import graph


class UnsplittableError(InputError):
    """A property's value is not a sum over an agent's decisions."""


def more_is_better(term: Term) -> bool | None:
    if not isinstance(term, Measure):
        return None
    return term.comparison.startswith(">") if term.comparison else term.maximize


def objective_of(term: Term, mdp: Mdp, upwards: bool | None, exact: bool | None) -> Objective:
    """`upwards` says whether more of the quantity is better."""
    if not isinstance(term, Measure) or term.symbol == "steady":
        raise UnsplittableError(
            """the property must be one P, R or T operator, such as 'P<=0.05 [F "hole"]'."""
        )
    if any(isinstance(part, Measure) or part.symbol == "filter" for part in term.path.walk()):
        raise UnsplittableError(
            "an operator inside the path would change with each decision. Use labels and variables."
        )
    if upwards is None:
        raise InputError(
            "the property does not say whether more is better. Write max=? or min=?, as in "
            """'Pmin=? [F "hole"]', or give a bound."""
        )
    scope = Checker(mdp, None, exact)
    found = _probability(term.path, scope) if term.symbol == "probability" else _reward(term, scope)
    return replace(found, maximize=upwards != found.complemented, exact=exact)


def _probability(path: Term, scope: Checker) -> Objective:
    mdp, (until, negation) = scope.model, as_until(path)
    is_plain = until.symbol == "U" and not any(each.is_temporal for each in until.operands)
    if not is_plain or scope.steps(until)[0]:
        return _formula(path, scope)
    hold, hit = map(scope.where, until.operands)
    found = Objective.reaching(mdp, hit, _shorter(scope.steps(until)[1], mdp), None)
    return replace(found, live=found.live & hold, complemented=negation)


def _formula(path: Term, scope: Checker) -> Objective:
    paired = product(scope.model, temporal.automaton_of(path, scope), scope)
    whole, steps = paired.model, time_limit_of(scope.model)
    if steps is not None:
        paying = _holds_if_staying(paired, np.ones(whole.n_states, bool), scope)
        live, negation = ~whole.absorbing, False
    else:
        good, bad = (accepting_states(paired, complement) for complement in (False, True))
        sure, hopeless = (graph.steps_to(whole, each) < 0 for each in (bad, good))
        negation = bool((good & ~sure).any())
        if negation and (bad & ~hopeless).any():
            raise UnsplittableError(
                "no finite part of a run settles this formula on this model, so no decision can be "
                "blamed. Ask about its parts, or bound their steps."
            )
        live, paying = ~sure & ~hopeless, hopeless if negation else sure
    at_rest = _holds_if_staying(paired, whole.is_initial & live, scope) != negation
    at_stake = paying & (graph.steps_to(whole, ~paying) > 0)
    return replace(
        Objective.reaching(whole, paying, steps, None),
        live=live,
        complemented=negation,
        pays_for_waiting=bool(at_rest.any() or at_stake.any()),
        product=(paired.entries, paired.states, paired.choices),
    )


def _holds_if_staying(paired: FormulaProduct, among: Mask, scope: Checker) -> Mask:
    """Whether the formula holds if the run stays for ever in each of some states."""
    automaton, memories, states = paired.automaton, paired.memories[among], paired.states[among]
    after, greatest = automaton.number(automaton.steps(scope)), np.zeros(len(memories), int)
    for turn in range(2 * automaton.undecided + 1):
        going = memories < automaton.undecided
        memories[going] = after[memories[going], states[going]]
        if turn >= automaton.undecided:
            greatest = np.maximum(greatest, automaton.shape.priorities[memories])
    return np.asarray(greatest % 2 == 1)


def _reward(measure: Measure, scope: Checker) -> Objective:
    mdp, path = scope.model, measure.path
    if measure.symbol == "time":
        if path.symbol != "F":
            raise UnsplittableError("no decision changes this time. Ask for it over F, or about R.")
        mdp = replace(mdp, rewards=Rationals.constant(1, mdp.n_choices))
    elif structure := scope.reward_structure(measure):
        mdp = replace(mdp, rewards=structure.of_choices)
    value = Objective.value_of(mdp, None)
    if value.paying.any() and (path.symbol != "discounted" or path.operands):
        raise UnsplittableError('only the goal pays here, so ask about P [F "goal"] or Cdiscount.')
    if path.symbol == "discounted":
        gamma = scope.number(path.operands[0]) if path.operands else mdp.gamma
        return replace(value, discount=proportion(gamma, "a discount", below_one=True))
    total = replace(value, kind="reward", discount=Fraction(1))
    if path.symbol == "total":
        return replace(total, steps=_shorter(scope.steps(path)[1], mdp))
    if path.symbol == "F" and path.steps == (None, None) and not path.operands[0].is_temporal:
        if total.steps is not None:
            raise UnsplittableError(
                "under a time limit, the reward until a target is infinite if any run is late. "
                "Ask about the whole episode with C, or set `time_limit` to none."
            )
        return replace(total, live=~scope.where(path.operands[0]), must_end=True)
    raise UnsplittableError("the reward must be over F, C, C<=k or Cdiscount.")


def _shorter(steps: int | None, mdp: Mdp) -> int | None:
    return min((each for each in (steps, time_limit_of(mdp)) if each is not None), default=None)
