"""Certificates of a property's value: a probability, a reward until a target, or a discounted one.

A result keeps no vectors, so the property is solved again, and the auditor reads what they prove.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from verixrl.checks import unbounded
from verixrl.checks.episodes import Horizon, Query, with_clock
from verixrl.checks.operators import Checker
from verixrl.checks.outcomes import Quantity
from verixrl.checks.result import CheckResult
from verixrl.core.arrays import Mask
from verixrl.core.enclosure import Enclosure
from verixrl.core.errors import BugError, InputError
from verixrl.core.mdp import Mdp
from verixrl.core.policy import Policy
from verixrl.core.rationals import Rationals
from verixrl.core.terms import TRUE, Measure, Term, as_until
from verixrl.logic.parsing import parse_property
from verixrl.repairs.result import RepairResult
from verixrl.solvers import NotProvenError, optimum
from verixrl.solvers.rewards import are_penalties, expected_rewards
from verixrl.theorems import auditor
from verixrl.theorems.certificates import (
    Entry,
    agent_entry,
    certificate,
    column,
    condition_entry,
    model_entry,
    witness,
)


@dataclass(frozen=True, eq=False)
class Posed:
    """A property as a certificate has it. The model has that property's rewards and discount."""

    model: Mdp
    policy: Policy | None
    measure: Measure
    kind: str
    hold: Mask
    target: Mask
    negation: bool
    entry: Entry


def posed(text: str, model: Mdp, policy: Policy | None, limit: int | None) -> Posed:
    measure = parse_property(text)
    if not isinstance(measure, Measure):
        raise _uncovered()
    if limit is not None:
        clocked = with_clock(Query(measure, model, policy), limit)
        model, policy = clocked.model, clocked.policy
    checker, path = Checker(model, policy, None), measure.path
    until, negation = as_until(path)
    paid = measure.symbol in ("reward", "time")
    if paid:
        structure = checker.reward_structure(measure)
        rewards = structure.of_choices if structure else model.rewards
        steps = Rationals.constant(1, model.n_choices)
        model = replace(model, rewards=steps if measure.symbol == "time" else rewards)
    conditions: tuple[Term, ...] = until.operands
    if paid and path.symbol == "discounted":
        gamma = checker.number(path.operands[0]) if path.operands else model.gamma
        model, kind, conditions = replace(model, gamma=Fraction(gamma)), "discounted", (TRUE, TRUE)
    elif (
        (path.symbol == "F" if paid else measure.symbol == "probability" and until.symbol == "U")
        and until.steps == (None, None)
        and not any(each.is_temporal for each in conditions)
    ):
        kind = "reward" if paid else "probability"
    else:
        raise _uncovered()
    hold, target = map(checker.where, conditions)
    entry = {
        "text": text,
        "time_limit": limit,
        "kind": kind,
        "hold": condition_entry(conditions[0], checker),
        "target": condition_entry(conditions[1], checker),
    }
    policy = policy and replace(policy, model=model)
    return Posed(model, policy, measure, kind, hold, target, negation, entry)


def check_certificate(result: CheckResult) -> str:
    if result.caveat:
        raise InputError(
            "an estimate from a sampled model has no certificate. Leave out `certificate`."
        )
    model, policy, limit = result.model, result.policy, None
    if (episodes := result.episodes) and episodes.asked is not episodes.plain:
        model, policy, limit = episodes.plain.model, episodes.plain.policy, episodes.limit
    elif result.whole_model and policy is None:
        model = result.whole_model()
    question = posed(result.query, model, policy, limit)
    return property_certificate(question, result.quantity, each_start=result.start is not None)


def repair_certificate(result: RepairResult) -> str:
    """The repaired agent's value or, if there is no repair, the best value of any policy."""
    model = result.model
    episodes = Horizon(Query(parse_property(result.query), model, result.agent), model.interface)
    limit = None if episodes.asked is episodes.plain else episodes.limit
    question = posed(result.query, model, result.policy if result.holds else None, limit)
    best = replace(question.measure, maximize=str(question.measure.comparison).startswith(">"))
    return property_certificate(
        replace(question, measure=best),
        result.after if result.holds else result.best,
        each_start=len(model.initial) > 1,
    )


def property_certificate(
    question: Posed, reported: Quantity | None = None, *, each_start: bool = False
) -> str:
    """It claims the mean over the starts, which must agree with `reported`, or else each start."""
    model, agent = question.model, question.policy
    audited = auditor.Model(model_entry(model))

    def witnessed(exact: bool | None) -> tuple[Entry, dict[str, Quantity]]:
        entry = question.entry | _witness(question, audited, exact)
        witnesses = {"property": entry} | ({"agent": agent_entry(agent)} if agent else {})
        return witnesses, {
            name: lower if isinstance(lower, float) else Enclosure(lower, Fraction(upper))
            for name, _, lower, upper in auditor.property_facts(audited, witnesses)
        }

    found = None
    # Not every enclosure is a witness: a difference of two is not.
    with suppress(auditor.UnprovenError, NotProvenError):
        found = witnessed(None)
    if found and _is_exact(reported) and not _is_exact(found[1]["value"]):
        with suppress(InputError):  # With a clock, the model may be too large for fractions.
            found = witnessed(True)
    try:
        witnesses, claims = found or witnessed(True)
    except auditor.UnprovenError as error:
        raise BugError(f"the solution is no certificate: {error}.") from None
    if each_start:
        return certificate(model, claims, witnesses)
    _require_overlap(claims["value"], reported)
    return certificate(model, {"value": claims["value"]}, witnesses)


def _witness(question: Posed, audited: auditor.Model, exact: bool | None) -> Entry:
    mdp = question.model if question.policy is None else question.policy.chain()
    kind, target = question.kind, question.target
    opposite = are_penalties(mdp, mdp.rewards, ~target) if kind == "reward" else question.negation
    maximize = (question.measure.direction is not False) != opposite
    negated = mdp.rewards.map(lambda value: -value)
    infinite = np.zeros(mdp.n_states, bool)
    if kind == "probability":
        found = unbounded.until(mdp, question.hold, target, maximize, mdp.is_initial, exact)
        assert found.choices is not None
        values, choices = found.values.take(question.hold & ~target), found.choices
    elif kind == "reward":
        rewards = negated if opposite else mdp.rewards
        values, choices, signs = expected_rewards(mdp, rewards, target, maximize, exact)
        infinite = signs != 0
        values = values.take(~target & ~infinite)
    else:
        best = optimum(mdp if maximize else replace(mdp, rewards=negated), exact)
        values, choices = best.values if maximize else -best.values, best.choices
    policy = column(Rationals.where(np.isin(np.arange(mdp.n_choices), choices), 1))
    ranks = {}
    if infinite.any():
        rows = audited.rows(audited.states)
        if question.policy is not None:
            rows = auditor.following(rows, agent_entry(question.policy)["policy"])
        rows = auditor.following(rows, policy) if maximize else rows
        ranks = _ranks({state: rows[state] for state in np.flatnonzero(infinite).tolist()})
    return {
        "maximize": maximize,
        "opposite": opposite,
        "infinite": sorted(map(list, ranks.items())),
        "policy": policy,
        **witness(values),
    }


def _ranks(rows: auditor.Rows) -> dict[int, int]:
    """For the states that may miss the target, the order in which that becomes known."""
    finite = {to for row in rows.values() for c in row for to, _ in c[2]} - rows.keys()
    ranks: dict[int, int] = {}
    while left := {state: row for state, row in rows.items() if state not in ranks}:
        usable = {
            state: [c for c in row if not any(to in ranks for to, _ in c[2])]
            for state, row in left.items()
        }
        if not (stuck := left.keys() - auditor.steps_to(finite, usable).keys()):
            raise BugError("a reward that is said to be infinite is not.")
        first = max(ranks.values(), default=0) + 1
        forced = auditor.steps_to(stuck | ranks.keys(), left, forced=True)
        ranks = {state: first + steps for state, steps in forced.items()} | ranks
    return ranks


def _is_exact(quantity: Quantity | None) -> bool:
    return isinstance(quantity, Enclosure) and quantity.is_exact


def _require_overlap(proved: Quantity, reported: Quantity | None) -> None:
    if isinstance(proved, Enclosure) and isinstance(reported, Enclosure):
        agree = proved.lower <= reported.upper and reported.lower <= proved.upper
    else:
        agree = reported is None or proved == reported
    if not agree:
        raise BugError(f"the certificate proves {proved}, but the answer was {reported}.")


def _uncovered() -> InputError:
    return InputError(
        "a certificate covers one P over F, G, U, W or R with no step bound, one R or T over F, or "
        "one R over Cdiscount. Leave out `certificate`."
    )
