"""`check` on a sampled model. The model gives an estimate, and only fresh runs give a verdict."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from verixrl.checks.judging import Criterion
from verixrl.checks.outcomes import Outcome
from verixrl.checks.result import CheckResult
from verixrl.checks.statistical import RunSettings, Statistics, statistics
from verixrl.checks.statistical_result import StatisticalResult, concluded
from verixrl.checks.text import quantity_text
from verixrl.checks.unvisited import widened
from verixrl.core.arrays import Ints
from verixrl.core.enclosure import Enclosure
from verixrl.core.errors import UndecidedError
from verixrl.core.intervals import as_estimates
from verixrl.core.mdp import Mdp
from verixrl.core.policy import Policy
from verixrl.core.terms import Measure, Term, as_until
from verixrl.logic.evaluation import Scope
from verixrl.logic.parsing import TermError
from verixrl.simulators.estimation import sampling_of
from verixrl.simulators.fresh_runs import Caveat, Validation, quickest
from verixrl.simulators.table_runs import (
    NoStartError,
    StoredPlayer,
    TablePlayer,
    chances_of,
    is_recorded,
    stored_runs,
)

_NO_VERDICT = "a sampled model gives no verdict; only fresh runs of an agent do."


def check_sampled(
    query: str,
    term: Term,
    model: Mdp,
    policy: Policy | None,
    settings: RunSettings,
    *,
    exact: bool,
    wants_policy: bool,
) -> CheckResult | StatisticalResult:
    sampling = sampling_of(model)
    is_claim = isinstance(term, Measure) and term.comparison is not None
    if is_claim and sampling.connect is None:
        raise UndecidedError(f"{_NO_VERDICT} {sampling.remedy} Or ask for an estimate with =?.")
    outcome = as_estimates(settings.timed(partial(widened, _as_query(term), model, policy, exact)))
    if isinstance(outcome.value, bool):
        raise UndecidedError(f"{_NO_VERDICT} State one requirement, such as P>=0.9 [...].")
    criterion = _criterion(term, model, is_claim, settings)
    acting = policy or (_witness(criterion.measure, model, outcome) if criterion else None)
    own = fresh = None
    remedy = sampling.remedy
    if criterion and policy and is_recorded(model, policy):
        own = _stored(criterion, model, settings)
    if criterion and acting is not None and sampling.connect:
        player = TablePlayer(model, chances_of(model, acting))
        try:
            usual = max(sampling.recording.fresh_runs, 1)
            fresh = settings.timed(partial(statistics, criterion, player, settings, usual))
        except NoStartError as error:
            if is_claim:
                raise
            remedy = str(error)
    who = "the agent" if policy else "the model's policy"
    tried = {who: fresh, "the recorded agent itself": own}
    found = {name: each for name, each in tried.items() if each}
    is_chance = isinstance(term, Measure) and term.symbol == "probability"
    comparisons = [_validation(name, outcome, each) for name, each in found.items() if is_chance]
    notes = [
        f"In {each.runs:,} fresh runs, {name} has {each.quantity.text()}, over those that arrive."
        if each.arrival
        else f"In {each.runs:,} fresh runs, {name} has {each.quantity.text()}."
        for name, each in found.items()
        if not is_chance and not (policy and each is fresh)
    ]
    if policy and fresh and _nobody_arrives(fresh):
        notes.append(f"None of {fresh.runs:,} fresh runs of the agent arrives.")
    caveat = Caveat.of(model, comparisons, "" if fresh else remedy)
    if is_claim:
        assert criterion is not None
        _require_support(criterion.measure, policy, fresh, own)
    if fresh and (is_claim or (policy and not wants_policy and not _nobody_arrives(fresh))):
        assert criterion is not None
        if not is_chance and isinstance(outcome.value, Enclosure):
            notes.append(f"The model's estimate is {quantity_text(outcome.value)}.")
        reading = policy.reading if policy else "The agent is the model's own policy for this."
        result = concluded(query, criterion, fresh, sampling.simulator, reading)
        return replace(result, model=model, caveat=caveat, notes=tuple(notes))
    return CheckResult(
        **vars(replace(outcome, notes=(*outcome.notes, *notes))),
        query=query,
        model=model,
        policy=policy,
        caveat=caveat,
        forced_exact=exact,
    )


def _as_query(term: Term) -> Term:
    if not isinstance(term, Measure):
        return term
    return replace(term, maximize=term.direction, comparison=None, threshold=None)


def _criterion(term: Term, model: Mdp, is_claim: bool, settings: RunSettings) -> Criterion | None:
    """None if runs cannot answer it, and an estimate will do."""
    if is_claim:
        return Criterion.of(term, model.gamma)
    if term.symbol != "reward" or settings.reward_range:
        with suppress(TermError):
            return Criterion.of(term, model.gamma)
    return None


def _nobody_arrives(found: Statistics) -> bool:
    return found.arrival is not None and not found.fulfilled


def _witness(measure: Measure, model: Mdp, outcome: Outcome) -> Ints | None:
    """The model's optimal policy or, where a table cannot hold that, one that hurries."""
    until, negation = as_until(measure.path)
    if outcome.optimal_choices is not None or measure.symbol != "probability":
        return outcome.optimal_choices
    if until.symbol != "U" or negation == measure.direction:
        return None
    with suppress(TermError):
        if not any(each.is_temporal for each in until.operands):
            return quickest(model, *map(Scope.of(model).where, until.operands[:2]))
    return None


def _stored(criterion: Criterion, model: Mdp, settings: RunSettings) -> Statistics | None:
    if criterion.measure.symbol == "reward" or not (runs := stored_runs(model)):
        return None
    all_of_them = replace(settings, runs=len(runs))
    found = statistics(criterion, StoredPlayer(model, iter(runs)), all_of_them)
    return None if _nobody_arrives(found) else found


def _require_support(
    measure: Measure, policy: Policy | None, fresh: Statistics | None, own: Statistics | None
) -> None:
    """One policy's runs show that a maximum is high or a minimum low, and never the reverse."""
    verdict = fresh and fresh.value
    if own and isinstance(verdict, bool) and own.value is (not verdict):
        raise UndecidedError(
            "the recorded agent and its table get opposite verdicts, since the bins blur what it "
            "does. Check the agent itself on gym:ID, or sample with finer bins."
        )
    if policy is None and verdict is not (measure.direction == (">" in (measure.comparison or ""))):
        seen = f" The model's own policy has {fresh.quantity.text()}." if fresh else ""
        raise UndecidedError(
            f"{_NO_VERDICT}{seen} Give an agent with `policy`, or ask for an estimate with =?."
        )


def _validation(name: str, outcome: Outcome, found: Statistics) -> Validation:
    estimate = outcome.value
    assert isinstance(estimate, Enclosure)
    return Validation(
        name=f"{name} satisfies it",
        model=float(estimate.lower),
        unvisited=float(estimate.upper - estimate.lower),
        runs=found.runs,
        successes=found.fulfilled,
        cut_off=found.cut_off,
        lost=found.lost,
        interval=(float(found.quantity.lower), float(found.quantity.upper)),
        confidence=float(found.confidence),
    )
