"""Storm as the second opinion on our values. A disagreement is an error, never a warning."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from enum import Enum
from functools import partial
from pathlib import Path

import numpy as np

from verixrl.core.arrays import Ints
from verixrl.core.enclosure import Enclosure
from verixrl.core.errors import DisagreementError
from verixrl.core.mdp import Mdp
from verixrl.formats.prism import Program
from verixrl.formats.prism.syntax import comment
from verixrl.solvers import EXACT_LIMIT, Solution, Values
from verixrl.storm.arrays import UnsettledError, first_mismatch
from verixrl.storm.isolation import Job, OverBudgetError, isolated
from verixrl.storm.text import exact_values

_TOO_RARE_FOR_FLOATS = 1e-9
_EXACT_SECONDS = 20


class Agreement(Enum):
    EXACT = "agrees exactly"
    CLOSE = "agrees within 1e-6"
    UNSETTLED = "could not check them all, because some runs last too long"

    @classmethod
    def attainable(cls, mdp: Mdp, values: Values) -> "Agreement":
        """Exact, if the values are and Storm's exact engine is quick on a model of this size."""
        small = values.is_exact and (~mdp.absorbing).sum() <= EXACT_LIMIT
        return cls.EXACT if small else cls.CLOSE


@dataclass(frozen=True, eq=False, kw_only=True)
class Claim:
    """Values that we computed, described twice: as PRISM text, and as a part of the model."""

    what: str
    mdp: Mdp
    solution: Solution
    program: Callable[[], Program]
    query: Callable[[Program], str]
    payoffs: Callable[[Ints], Values]
    """The values of the states that the solution does not cover."""
    optimal: bool
    """Whether the values are the best over all choices, not just those of the solution's."""
    discounted: bool = True
    brisk: bool = False
    """Without a discount: whether runs end soon, which Storm's sound method needs."""


@contextmanager
def confirming(claims: Sequence[Claim], agreement: Agreement, workers: int = 1) -> Iterator[None]:
    """Storm checks the claims in the background while the block runs, and the block waits."""
    with ExitStack() as stack:
        jobs = [
            stack.enter_context(Job(partial(_check, claims[first::workers], agreement)))
            for first in range(min(workers, len(claims)))
        ]
        yield
        for first, job in enumerate(jobs):
            if failure := job.result():
                _report(claims[first::workers][failure[0]], *failure[1:])


def _check(claims: Sequence[Claim], agreement: Agreement) -> tuple[int, int, str] | None:
    compare = _compare_exactly if agreement is Agreement.EXACT else compare_closely
    for number, claim in enumerate(claims):
        if mismatch := compare(claim):
            return number, *mismatch
    return None


def _compare_exactly(claim: Claim) -> tuple[int, str] | None:
    program, mdp, solution = claim.program(), claim.mdp, claim.solution
    states = mdp.states(solution.states)
    actions = (program.action_names[action] for action in mdp.choice_actions[solution.choices])
    policy = dict(zip(states, actions, strict=True))
    found = exact_values(program.text(), claim.query(program), program.sets.names, policy)
    places = {state: place for place, state in enumerate(states)}
    shared = [(places[state], value) for state, value in found if state in places]
    for place, value in shared:
        if value not in solution.values[place]:
            return int(solution.states[place]), Enclosure.of(value).text(20)
    return None if shared else (int(solution.states[0]), "no such state")


def compare_closely(claim: Claim) -> tuple[int, str] | None:
    mdp, solution = claim.mdp, claim.solution
    live = solution.states
    outside = np.flatnonzero(~mdp.mask(live))
    position = np.argsort(np.concatenate([live, outside]), kind="stable")
    claimed = solution.values.then(claim.payoffs(outside)).take(position)
    mismatch = first_mismatch(
        mdp,
        claimed,
        live,
        solution.choices,
        discounted=claim.discounted,
        optimal=claim.optimal,
        brisk=claim.brisk,
    )
    if mismatch is None:
        return None
    # The fault may be in Storm's floats, which lose a loop that is hardly ever left.
    if len(live) <= 2 * EXACT_LIMIT:
        with suppress(OverBudgetError):
            return isolated(partial(_compare_exactly, claim), budget=_EXACT_SECONDS)
    if not claim.discounted and mdp.probabilities.used()[0] < _TOO_RARE_FOR_FLOATS:
        raise UnsettledError
    return mismatch


def _report(claim: Claim, state: int, storms_value: str) -> None:
    ours = claim.solution.values[claim.solution.at(state)]
    message = (
        f"Storm disagrees about {claim.what} in state {claim.mdp.describe(state)}: "
        f"it finds {storms_value}, and verixrl {ours.text(20)}."
    )
    folder, program = Path(tempfile.mkdtemp(prefix="verixrl-disagreement-")), claim.program()
    (folder / "model.prism").write_text(program.text())
    (folder / "model.props").write_text(f"{comment(message)}{claim.query(program)}\n")
    raise DisagreementError(message, folder)
