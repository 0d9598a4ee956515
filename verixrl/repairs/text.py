"""The account that the terminal and the report give: the answer, then the evidence."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from rich.console import RenderableType
from rich.text import Text

from verixrl.checks.outcomes import Quantity
from verixrl.checks.text import quantity_text
from verixrl.core.enclosure import Enclosure
from verixrl.core.mdp import Mdp, time_limit_of
from verixrl.core.rationals import written
from verixrl.repairs.blame import SHOWN, Blame, Loop
from verixrl.repairs.contrast import Continuation, Contrast
from verixrl.views.numbers import counted, percent, state_text
from verixrl.views.tables import paragraphs, table

if TYPE_CHECKING:
    from verixrl.repairs.result import CompareResult, RepairResult, WhyResult

_SHOWN_CHANGES = 20
_SHOWN_STEPS = 12


@dataclass(frozen=True)
class Table:
    title: str
    headings: Sequence[str]
    """As for `views.tables.table`."""
    rows: Sequence[Sequence[str]]
    shown: int | None = None
    """How many of the rows the terminal has room for."""


@dataclass(frozen=True)
class Account:
    command: str
    headline: str
    parts: Sequence[str | Table]
    figures: Sequence[Quantity]
    """Those that the trust in it rests on."""
    notes: Sequence[str]
    passed: bool = True


def view(account: Account) -> RenderableType:
    parts: list[RenderableType] = [Text(account.headline, "bold" if account.passed else "bold red")]
    for part in account.parts:
        if isinstance(part, str):
            parts.append(Text(part))
            continue
        rows = list(part.rows[: part.shown])
        if more := len(part.rows) - len(rows):
            rows.append([f"and {more:,} more", *[""] * (len(part.headings) - 1)])
        parts += [Text(f"{part.title}:")] * bool(part.title) + [table(part.headings, rows)]
    return paragraphs([*parts, Text("\n".join(account.notes), "dim")])


def of_why(found: WhyResult) -> Account:
    objective, model = found.objective, found.model
    what = "the value" if found.query is None else " ".join(found.query.split())
    own, best = (objective.text(each) for each in (found.quantity, found.best))
    summary = f"The agent gets {own} for {what}, and the best policy {best}{_on_average(model)}."
    if found.decisions:
        headline = f"{model.name}: {_costliest(found)}"
    elif found.gap.upper == 0:
        headline = f"{model.name}: no policy does better than the agent."
    else:
        headline = f"{model.name}: no decision is proven to cost anything."
    parts: list[str | Table] = [
        summary,
        *_decisions(found, model, "better", "The costliest decisions"),
    ]
    parts += [_loop(each) for each in found.loops]
    if found.contrast:
        headline, parts = _contrast(found, found.contrast), _branches(found, found.contrast)
    figures = [found.gap, *(each.cost for each in found.decisions)]
    notes = _notes(model, figures, found.policy.reading, found.caveat, valued=not found.query)
    if model.interface and model.interface.hides_state:
        notes.insert(
            1, "The best policy sees the whole state, so no agent may be able to match it."
        )
    return Account("why", headline, parts, figures, notes)


def of_repair(found: RepairResult) -> Account:
    model, objective, query = found.model, found.objective, " ".join(found.query.split())
    before, after = (objective.text(each) for each in (found.before, found.after))
    figures = [found.before, found.after, found.overrides, *found.value]
    notes = _notes(model, figures, found.agent.reading, None, valued=True)
    worst = " at the worst start" * (len(model.initial) > 1 and model.interface is None)
    if found.best is not None:
        headline = (
            f"{model.name}: no policy meets {query}. The best possible{worst} is "
            f"{objective.text(found.best)}, and the agent gets {before}."
        )
        return Account("repair", headline, [], [found.before, found.best], notes, passed=False)
    if not found.changes:
        headline = f"{model.name}: the agent already meets {query}, with {before}{worst}."
        return Account("repair", headline, [], figures, notes)
    headline = (
        f"{model.name}: with {counted(len(found.changes), 'change')}, the agent meets {query}: "
        f"from {before} to {after}{worst}."
    )
    changes = [
        (state_text(each.state), each.before, each.after, _plain(each.overrides))
        for each in found.changes
    ]
    outcomes = [("the property", before, after)]
    for name, pair in (("reaches the goal", found.goal), ("finishes", found.finishing)):
        outcomes += [(name, percent(pair[0]), percent(pair[1]))] if pair else []
    outcomes.append(("value", _plain(found.value[0]), _plain(found.value[1])))
    times = {"1": "once", "infinite": "without end"}.get(acts := _plain(found.overrides))
    sentences = [f"In an episode the changes act {times or f'{acts} times'}, on average."]
    if found.is_minimal:
        sentences.append(
            "Without any one of them, the agent fails, or too seldom finishes or reaches the goal."
        )
    else:
        sentences.append("It is not proven that each of them is needed.")
    if found.goal and found.goal[1].upper < found.goal[0].lower:
        sentences.append("The repaired agent reaches the goal less often than before.")
    if found.finishing and found.finishing[1].upper < found.finishing[0].lower:
        sentences.append("It finishes less often than before.")
    if found.needs_state:
        sentences.append(
            "The agent's observation does not tell the changed states from others, so the wrapper "
            "has to read the environment's own state."
        )
    parts: list[str | Table] = [
        Table("", [_place(model), "before", "after", ">acts"], changes, _SHOWN_CHANGES),
        Table("", ["", ">before", ">after"], outcomes),
        " ".join(sentences),
    ]
    return Account("repair", headline, parts, figures, notes)


def of_comparison(found: CompareResult) -> Account:
    query, results = " ".join(found.query.split()), found.results
    numbers = [each.value if each.quantity is None else each.quantity for each in results]
    figures = [each for each in numbers if isinstance(each, Enclosure | float)]
    verdicts = [each.value for each in results if isinstance(each.value, bool)]
    rows: list[tuple[str, ...]] = [
        (name, quantity_text(each) if isinstance(each, Enclosure | float) else str(each).lower())
        for name, each in (*zip(found.names, numbers, strict=True), *found.limits.items())
    ]
    agents = counted(len(results), "agent")
    headline, headings = f"{query} for {agents}.", ["agent", "value"]
    if verdicts:
        headline, headings = f"{query} holds for {sum(verdicts)} of {agents}.", [*headings, "holds"]
        marks = [str(each).lower() for each in verdicts]
        rows = [
            (*row, mark) for row, mark in zip(rows, marks + [""] * len(found.limits), strict=True)
        ]
    elif len(figures) == len(results) and (place := _ahead(figures, found)) is not None:
        word = "greatest" if found.more_is_better is None else "best"
        headline = f"of {agents}, {found.names[place]} has the {word} {query}: {rows[place][1]}."
    parts: list[str | Table] = [Table("", headings, rows)]
    if (split := found.difference) and found.model and split.decisions:
        ahead, behind = found.names[found.leader], found.names[1 - found.leader]
        title = f"Where {behind} differs from {ahead}, by {_plain(split.gap)} in all"
        title += _on_average(found.model)
        parts += _decisions(split, found.model, ahead, title)
    readings = dict.fromkeys(filter(None, map(_reading, results)))
    notes = _notes(found.model, figures, " ".join(readings), found.caveat, valued=False)
    subject = (
        f"{found.model.name}: {headline}" if found.model else headline[0].upper() + headline[1:]
    )
    return Account("check", subject, parts, figures, notes, passed=all(verdicts))


def kind_of(figures: Iterable[Quantity]) -> str:
    """The weakest."""
    kinds = {each.status for each in figures if isinstance(each, Enclosure)}
    return min(
        kinds, key=lambda kind: (kind == "exact", kind == "proven enclosure"), default="exact"
    )


def _plain(quantity: Quantity) -> str:
    return quantity.text(4) if isinstance(quantity, Enclosure) else quantity_text(quantity)


def _reading(result: object) -> str | None:
    policy = getattr(result, "policy", None)
    return policy.reading if policy else getattr(result, "reading", None)


def _ahead(figures: Sequence[Quantity], found: CompareResult) -> int | None:
    """The agent whose figure is proven to beat every other's."""
    sign = -1 if found.more_is_better is False else 1
    signed = [each * sign for each in figures]
    ends = [(x, x) if isinstance(x, float) else (x.lower, x.upper) for x in signed]
    best = max(range(len(ends)), key=lambda place: ends[place][0])
    return best if sum(upper >= ends[best][0] for _, upper in ends) == 1 else None


def _on_average(model: Mdp) -> str:
    return f", on average over the {len(model.initial):,} starts" * (len(model.initial) > 1)


def _place(model: Mdp) -> str:
    return f"({', '.join(variable.name for variable in model.variables)})"


def _share(cost: Enclosure, gap: Enclosure) -> str:
    return "" if 0 in gap else percent(cost / gap)


def _costliest(found: WhyResult) -> str:
    first, objective = found.decisions[0], found.objective
    share = _share(first.cost, found.gap)
    gap = "avoidable risk" if objective.kind == "probability" and not objective.maximize else "gap"
    place, cause = found.model.describe(first.number), f"taking {first.action}"
    chance = Enclosure.of(found.policy.probabilities[found.taken[first.number]])
    if chance.upper < 1:
        cause = "its choice"
        place += f", above all {first.action}, which it takes {percent(chance)} of the time"
    sentence = f"{share or 'the most'} of the {gap} comes from {cause} at {place}"
    if first.better is None:
        return f"{sentence}; the best action there depends on the steps that are left."
    if first.alone is None:
        return f"{sentence}; {first.better} is better."
    before, after = (objective.text(each) for each in (found.quantity, first.alone))
    if before == after:
        return f"{sentence}; {first.better} is better, but alone it leaves the agent at {after}."
    caveat = ", though it would finish less often" * first.stalls
    return (
        f"{sentence}; {first.better} there would take the agent from {before} to {after}{caveat}."
    )


def _decisions(found: Blame, model: Mdp, better: str, title: str) -> list[Table]:
    rows = [
        (
            state_text(each.state),
            each.action,
            each.better or "varies by step",
            _plain(each.cost),
            _share(each.cost, found.gap),
            "" if each.alone is None else found.objective.text(each.alone),
        )
        for each in found.decisions
    ]
    headings = [_place(model), "action", better, ">cost", ">share", ">changed alone"]
    return [Table(title, headings, rows, SHOWN)] if rows else []


def _loop(loop: Loop) -> str:
    steps = [f"{action} at {state_text(state)}" for state, action in loop.steps[:_SHOWN_STEPS]]
    more = len(loop.steps) - len(steps)
    return (
        f"With chance {percent(loop.probability)} the agent enters a loop that it never leaves: "
        f"{', '.join(steps)}{f', and {more:,} more states' * bool(more)}."
    )


def _contrast(found: WhyResult, pair: Contrast) -> str:
    own, other = (
        _plain(each.value) if each.quantity is None else found.objective.text(each.quantity)
        for each in (pair.own, pair.instead)
    )
    return (
        f"{found.model.name}: at {found.model.describe(pair.number)}, the agent's "
        f"{pair.own.action} gets {own} for {found.query or 'the value'}, and "
        f"{pair.instead.action} would get {other}."
    )


def _branches(found: WhyResult, pair: Contrast) -> list[str | Table]:
    sides = pair.own, pair.instead
    rows = [("value", *(_plain(each.value) for each in sides))]
    if found.query:
        quantities = (each.quantity for each in sides if each.quantity is not None)
        rows.append(("the property", *(found.objective.text(each) for each in quantities)))
    for label in pair.own.labels:
        chances = (each.labels[label] for each in sides)
        rows.append(
            (f'meets "{label}"', *(percent(x) for x in chances if isinstance(x, Enclosure)))
        )
    title = "An episode that starts there takes each action once, and then follows the agent"
    return [
        Table(title, ["", *(f">{each.action}" for each in sides)], rows),
        *map(_run, sides),
    ]


def _run(branch: Continuation) -> str:
    last, states = branch.run[-1], [state_text(step.state) for step in branch.run]
    if len(states) > _SHOWN_STEPS:
        states[_SHOWN_STEPS - 3 : -3] = ["..."]
    ending = f"ends at {', '.join(last.labels)}" if last.labels else "stops"
    if not branch.run_ends:
        ending = "has not ended"
    return (
        f"A typical sampled run after {branch.action} {ending} after "
        f"{counted(len(branch.run) - 1, 'step')}: {' '.join(states)}."
    )


def _notes(
    model: Mdp | None, figures: Sequence[Quantity], reading: str, caveat: object, *, valued: bool
) -> list[str]:
    facts, more = [kind_of(figures).capitalize()], []
    if model is not None:
        facts.append(counted(model.n_states, "state"))
        if (steps := time_limit_of(model)) is not None:
            facts.append(f"episodes of at most {steps:,} steps")
        if valued:
            reward = f' of "{model.reward_name}"' if model.reward_name else ""
            facts.append(f"the value{reward} is discounted by {written(model.gamma)}")
        if model.interface:
            more = [*model.interface.notes, *model.interface.reward_notes * valued]
    return [f"{'; '.join(facts)}.", *more, *filter(None, (reading, str(caveat or "")))]
