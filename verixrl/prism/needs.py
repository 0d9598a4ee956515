"""How much of a large model a question needs."""

from dataclasses import dataclass
from pathlib import Path

from verixrl.core.terms import Measure, Term, as_until, negated


@dataclass(frozen=True)
class Needs:
    """By default, all of it. Otherwise, the states at which it ends are `Mdp.unexplored`."""

    stop: Term | None = None
    """A condition at which the question is decided."""
    table: Path | None = None
    """A policy table. If the whole model is over the limit, only what that agent reaches."""


def decided_at(term: Term) -> Term | None:
    """Where nothing that follows can change a property's value, if it is a plain until.

    Rewards do not qualify: the sign of an infinite one depends on rewards anywhere in the model.
    """
    if not isinstance(term, Measure) or term.symbol not in ("probability", "time"):
        return None
    until, _ = as_until(term.path)
    if until.symbol != "U" or until.steps[0] or (term.symbol == "time" and term.path.symbol != "F"):
        return None
    hold, goal = until.operands
    stop = Term("|", (goal, negated(hold)))
    operators = ("filter", "exists", "forall")
    if any(isinstance(x, Measure) or x.is_temporal or x.symbol in operators for x in stop.walk()):
        return None
    return stop
