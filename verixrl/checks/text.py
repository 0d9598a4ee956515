"""A check in the terminal: the answer, then the other policies, then the violating path."""

from __future__ import annotations

from decimal import ROUND_CEILING, ROUND_FLOOR
from fractions import Fraction
from itertools import pairwise
from typing import TYPE_CHECKING

from rich.console import RenderableType
from rich.text import Text

from verixrl.checks.outcomes import Quantity, Range, Violation
from verixrl.core.enclosure import Enclosure, rounded
from verixrl.core.intervals import ConfidenceInterval, Estimated
from verixrl.core.mdp import Mdp
from verixrl.core.rationals import fraction_text, written
from verixrl.core.terms import Measure
from verixrl.logic.parsing import parse_property
from verixrl.views.numbers import counted
from verixrl.views.tables import paragraphs, table

if TYPE_CHECKING:
    from verixrl.checks.result import CheckResult


_LONGEST_FRACTION = 48
_ESTIMATED_DIGITS = 4
_SHOWN_STEPS = 30
_ALWAYS_IN_FULL = 4
_NOUNS = {
    "probability": "probability",
    "reward": "expected reward",
    "time": "expected number of steps",
    "steady": "long-run share",
}


def quantity_text(value: Quantity | Range) -> str:
    """An exact fraction if it is short. Otherwise, proven digits alone."""
    if isinstance(value, Range):
        return f"from {' to '.join(map(quantity_text, value))}"
    if not isinstance(value, Enclosure):
        return "infinite" if value > 0 else "minus infinity"
    if isinstance(value, ConfidenceInterval):
        return value.text()
    if isinstance(value, Estimated):
        lower, upper = value.ends(_ESTIMATED_DIGITS)
        is_point = isinstance(value.lower - value.upper, Fraction) and not _is_wide(value)
        return f"about {value.text(_ESTIMATED_DIGITS)}" if is_point else f"from {lower} to {upper}"
    if value.is_exact:
        exact = fraction_text(value.lower)
        if value.lower.denominator == 1 and len(exact) <= _LONGEST_FRACTION:
            return exact
        if len(exact) <= _LONGEST_FRACTION:
            is_short = len(written(value.lower)) <= 8 and "/" not in written(value.lower)
            return f"{exact} = {written(value.lower)}" if is_short else f"{exact} ({_about(value)})"
    return _about(value)


def _about(value: Enclosure) -> str:
    if _is_wide(value):
        lower, upper = rounded(value.lower, 9, ROUND_FLOOR), rounded(value.upper, 9, ROUND_CEILING)
        return f"between {lower:g} and {upper:g}"
    if 1 - Fraction(1, 10**9) < value.lower and value.upper < 1:
        return f"1 - {(-value + 1).text(3)}"  # A small chance of failure must not be rounded away.
    return f"about {value.text(9)}"


def _is_wide(value: Enclosure) -> bool:
    return (value.upper - value.lower) * 10**6 > abs(value.upper)


def headline(found: CheckResult) -> str:
    subject = found.model.name if found.policy is None else f"{found.model.name}, with the agent"
    query = " ".join(found.query.split())
    if isinstance(found.value, bool):
        return f"{subject}: {query} is {str(found.value).lower()}."
    hedge = ", by the sampled model's estimate" if found.caveat else ""
    return f"{subject}: {query} is {quantity_text(found.value)}{hedge}."


def view(found: CheckResult) -> RenderableType:
    measure = _measure(found)
    answer = Text(headline(found), "bold red" if found.value is False else "bold")
    lines = [answer, *map(Text, evidence(found))]
    parts: list[RenderableType] = [Text("\n").join(lines)]
    if measure and found.quantity is not None and found.minimum is not None:
        assert found.maximum is not None
        parts.append(_comparison(measure, found.quantity, found.minimum, found.maximum))
    if found.violation and measure:
        parts += _path(found, found.model, found.violation)
    if found.policy:
        parts.append(Text(found.policy.reading, "dim"))
    if found.caveat:
        parts.append(Text(str(found.caveat)))
    return paragraphs(parts)


def _measure(found: CheckResult) -> Measure | None:
    term = parse_property(found.query)
    return term if isinstance(term, Measure) else None


def evidence(found: CheckResult) -> list[str]:
    """The sentences under the headline."""
    lines, measure = [], _measure(found)
    if measure and isinstance(found.value, bool) and found.quantity is not None:
        whose = "The agent's" if found.policy else "The"
        if _free(found):
            whose = "The greatest" if measure.direction else "The least"
        place = ""
        if found.start is not None:
            place = f" at its worst start, {found.model.describe(found.start)},"
        lines.append(f"{whose} {_NOUNS[measure.symbol]}{place} is {quantity_text(found.quantity)}.")
    facts = [counted(found.model.n_states, "state")]
    if found.model.unexplored is not None and found.policy is None:
        facts[0] += ", up to where the property is decided"
    if len(found.model.initial) > 1 and measure:
        how = "checked in each" if found.start is not None else "the mean over"
        facts.append(
            f"{how}{' of' * (found.start is not None)} {len(found.model.initial):,} initial states"
        )
    if found.reward:
        facts.append(f'the reward "{found.reward}"')
    proof = "Exact" if found.is_exact else "A proven enclosure, shown to the digits that it settles"
    lines.append(f"{'An estimate' if found.caveat else proof}; {'; '.join(facts)}.")
    if found.caveat:
        if found.caveat.unvisited:
            lines.append("A range runs from the worst to the best case of the unvisited pairs.")
    elif isinstance(found.quantity, Enclosure) and _is_wide(found.quantity):
        lines.append(
            "Floating point cannot narrow it further. Bound the steps, as in F<=1000, or pass "
            "`exact` on a model of a few thousand states."
        )
    if limit := found.time_limit:
        steps = f"the time limit of {counted(limit.steps, 'step')}"
        line = f"Episodes end at {steps}." if limit.applies else f"This leaves out {steps}."
        if (other := limit.otherwise) is not None:
            noun = f"the {_NOUNS[measure.symbol]}" if measure else "it"
            shown = str(other).lower() if isinstance(other, bool) else quantity_text(other)
            line += f" {'Without' if limit.applies else 'Within'} it, {noun} is {shown}."
        lines.append(line)
    if deadlocks := int(found.model.labelled("deadlock").sum()):
        lines.append(
            f'In {counted(deadlocks, "state")}, labelled "deadlock", no command is enabled: '
            "a run stays there."
        )
    return [*lines, *found.notes]


def _comparison(measure: Measure, own: Quantity, least: Quantity, most: Quantity) -> RenderableType:
    more_is_better = measure.comparison.startswith(">") if measure.comparison else measure.maximize
    if more_is_better is None:
        names = "greatest possible", "least possible"
    else:
        names = "best possible", "worst possible"
    top, bottom = (least, most) if more_is_better is False else (most, least)
    rows = ((names[0], top), ("this agent", own), (names[1], bottom))
    return table(
        ["policy", _NOUNS[measure.symbol]], ((name, quantity_text(each)) for name, each in rows)
    )


def _path(found: CheckResult, mdp: Mdp, violation: Violation) -> list[RenderableType]:
    steps = violation.steps
    if len(steps) == 1:
        who = "A policy can make the violation" if _free(found) else "The violation is"
        cause = " `verixrl why` shows the agent's loop or mistake." * bool(found.policy)
        return [Text(f"{who} certain from the very start, {mdp.describe(steps[0].number)}.{cause}")]
    states = [mdp.describe(step.number).split(", ") for step in steps]
    brief = len(mdp.variables) > _ALWAYS_IN_FULL
    shown = [states[0]] + [
        [part for part in now if not brief or part not in before] or ["no change"]
        for before, now in pairwise(states)
    ]
    rows = [
        (str(count), ", ".join(state), ", ".join(step.labels), step.action or "")
        for count, (state, step) in enumerate(zip(shown, steps, strict=True))
    ]
    if len(rows) > _SHOWN_STEPS:
        half = _SHOWN_STEPS // 2
        rows[-half] = (rows[-half][0], ", ".join(states[-half]), *rows[-half][2:])
        rows[half:-half] = [("", f"({len(rows) - 2 * half:,} more; `to_json()` has all)", "", "")]
    chance = quantity_text(Enclosure.of(violation.probability))
    given = ", given its actions," if _free(found) else ""
    return [
        Text(f"The most likely violating path{given} has probability {chance}:"),
        table([">step", "changes" if brief else "state", "labels", "action"], rows),
    ]


def _free(found: CheckResult) -> bool:
    """Whether the actions are an adversary's."""
    return found.policy is None and found.model.n_choices > found.model.n_states
