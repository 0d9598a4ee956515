"""A property on a sampled model, between the worst and the best case of its unvisited pairs.

Those pairs lead to one state. Every condition is made to fail there, and then to hold, and the
state is made to pay the least reward seen, and then the greatest.
"""

import math
from dataclasses import replace
from fractions import Fraction
from typing import cast

import numpy as np

from verixrl.checks.outcomes import Outcome, Quantity
from verixrl.checks.verdicts import outcome_of
from verixrl.core.enclosure import Enclosure
from verixrl.core.intervals import Estimated
from verixrl.core.mdp import Mdp
from verixrl.core.policy import Policy
from verixrl.core.rationals import Rationals
from verixrl.core.terms import CONNECTIVES, FALSE, TEMPORAL, TRUE, Measure, Term, negated
from verixrl.logic.parsing import TermError
from verixrl.solvers import graph

_UNVISITED = Term("label", name="unvisited")
_COLLECTIONS = ("total", "discounted", "average", "instant")


def widened(term: Term, model: Mdp, policy: Policy | None, exact: bool) -> Outcome:
    """For a property that asks for a number. Pictures and the policy are the cautious case's."""
    if not graph.reachable(model)[-1]:
        return outcome_of(term, model, policy, exact)
    if not isinstance(term, Measure):
        raise _unbounded(term)
    until_target = term.symbol in ("time", "reward") and term.path.symbol not in _COLLECTIONS
    paid = [Fraction(0), *model.rewards.used()]
    least, most = min(paid), max(paid)

    def case(high: bool) -> Outcome:
        path, paying = term.path, _paying(model, most if high else least)
        if path.symbol not in _COLLECTIONS:
            path = _assuming(path, high != until_target)
        agent = policy and replace(policy, model=paying)
        return outcome_of(replace(term, operands=(path,)), paying, agent, exact)

    low, high = case(False), case(True)
    # A target may lie any number of losses away.
    bottomless = until_target and term.symbol == "reward" and least < 0
    meets = policy is None or graph.reachable(policy.chain())[-1]
    own = _between(-math.inf if bottomless and meets else low.quantity, high.quantity)
    assert own is not None
    return replace(
        high if term.maximize is False else low,
        value=own,
        quantity=own,
        minimum=low.minimum and _between(-math.inf if bottomless else low.minimum, high.minimum),
        maximum=low.maximum and _between(-math.inf if bottomless else low.maximum, high.maximum),
    )


def _assuming(path: Term, holds: bool) -> Term:
    """The path formula, with all that it asks of the unvisited state taken as true, or as false."""
    symbol, operands = path.symbol, path.operands
    if path in (TRUE, FALSE):
        return path
    if not path.is_temporal and not any(isinstance(each, Measure) for each in path.walk()):
        return Term("|", (_UNVISITED, path)) if holds else Term("&", (negated(_UNVISITED), path))
    if isinstance(path, Measure) and path.comparison and symbol in ("probability", "steady"):
        return replace(path, operands=(_assuming(path.path, holds == (">" in path.comparison)),))
    if symbol == "<=>":
        return _assuming(Term("&", (Term("=>", operands), Term("=>", operands[::-1]))), holds)
    if symbol not in CONNECTIVES | TEMPORAL:
        raise _unbounded(path)
    parts = (
        _assuming(each, holds != (symbol in ("!", "=>") and not place))
        for place, each in enumerate(operands)
    )
    return replace(path, operands=tuple(parts))


def _unbounded(term: Term) -> TermError:
    return TermError(
        "this model has unvisited pairs, whose best and worst case are known only for one "
        "operator at a time; ask for each by itself, or sample more steps",
        term.place,
    )


def _paying(model: Mdp, reward: Fraction) -> Mdp:
    unknown = model.labels["unvisited"][model.successors[model.transition_start[:-1]]]
    table, index = model.rewards.table, model.rewards.index
    return replace(model, rewards=Rationals((*table, reward), np.where(unknown, len(table), index)))


def _between(low: Quantity | None, high: Quantity | None) -> Quantity | None:
    if low is None or high is None or (isinstance(low, float) and low == high):
        return high
    lower = low.lower if isinstance(low, Enclosure) else cast(Fraction, low)
    return Estimated(lower, high.upper if isinstance(high, Enclosure) else cast(Fraction, high))
