"""What the falsifier tried and found, as text and as JSON."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import count
from pathlib import Path
from typing import Any

from rich.console import Group, RenderableType
from rich.text import Text

from verixrl.core.enclosure import Enclosure
from verixrl.core.policy import Policy
from verixrl.core.rationals import fraction_text, written
from verixrl.formats.documents import document, number
from verixrl.formats.files import read_bytes, write_files
from verixrl.theorems.cases import Case
from verixrl.theorems.falsifier import Counterexample, Trial
from verixrl.theorems.tables import choice_of
from verixrl.views.numbers import counted, percent
from verixrl.views.results import Printed
from verixrl.views.tables import paragraphs, table


@dataclass(frozen=True, repr=False, kw_only=True)
class FalsifyResult(Printed):
    """One trial for each claim. `refuted` has those with a counterexample."""

    trials: tuple[Trial, ...]
    seed: int

    @property
    def refuted(self) -> tuple[Trial, ...]:
        return tuple(trial for trial in self.trials if trial.counterexample)

    def save(self, folder: str | os.PathLike[str] = ".") -> list[Path]:
        """Write each counterexample as PRISM. A file with other contents is never replaced."""
        files = {}
        for trial in self.refuted:
            stem, text = re.sub(r"\W+", "-", f"counterexample {trial.title}"), trial.prism()
            paths = (Path(folder, f"{stem}{f'-{n}' if n > 1 else ''}.prism") for n in count(1))
            files[next(p for p in paths if not p.exists() or read_bytes(p) == text.encode())] = text
        write_files(files)
        return list(files)

    def headline(self) -> str:
        if self.refuted:
            return f"Found a counterexample to {', and to '.join(t.title for t in self.refuted)}."
        cases = counted(sum(trial.cases for trial in self.trials), "case")
        return f"No counterexample to {counted(len(self.trials), 'claim')} in {cases}."

    def to_json(self) -> str:
        claims = [
            vars(trial)
            | {
                "closest": trial.closest and number(Enclosure.of(trial.closest)),
                "counterexample": trial.counterexample and _content(trial, trial.counterexample),
            }
            for trial in self.trials
        ]
        return document("falsify", {"seed": self.seed, "claims": claims})

    def __rich__(self) -> RenderableType:
        parts: list[RenderableType] = [Text(self.headline())]
        for trial in self.trials:
            if trial.counterexample:
                parts += _counterexample(trial, trial.counterexample)
        rows = [
            (
                trial.title,
                f"{trial.cases:,}",
                f"{trial.nonvacuous:,}",
                f"{trial.equalities:,}",
                "" if trial.closest is None else percent(Enclosure.of(trial.closest)),
                trial.statement,
            )
            for trial in self.trials
            if not trial.counterexample
        ]
        if rows:
            headings = ["claim", ">cases", ">non-vacuous", ">equal", ">closest", "statement"]
            closest = "Closest is the largest ratio of left side to right, short of equality."
            parts += [table(headings, rows), Text(closest)]
        confirmed = counted(sum(trial.confirmed for trial in self.trials), "vector")
        footer = f"All arithmetic is exact, and Storm confirmed {confirmed} of values."
        return paragraphs([*parts, Text(f"{footer} Seed {self.seed}.")])


def _content(trial: Trial, example: Counterexample) -> dict[str, Any]:
    case, comparison = example.case, example.comparison
    return {
        "states": case.mdp.n_states,
        "gamma": fraction_text(case.gamma),
        "interior": [case.mdp.state(state) for state in case.interior],
        "terminal": [case.mdp.state(state) for state in case.terminal],
        "left": number(Enclosure.of(comparison.left)),
        "right": number(Enclosure.of(comparison.right)),
        "notes": list(_notes(example)),
        "prism": trial.prism(),
    }


def _counterexample(trial: Trial, example: Counterexample) -> list[RenderableType]:
    case, comparison = example.case, example.comparison
    setting = f"{counted(case.mdp.n_states, 'state')} and gamma {written(case.gamma)}"
    if case.mdp.grid is not None:
        setting += f", slip {written(case.mdp.grid.slip[0])}"
    if case.route:
        setting += f", route {case.route} with cell size {case.cell_size}"
    heading = (
        f"{trial.title}: {trial.statement}\nWith {setting}, the left side is "
        f"{_short(comparison.left)} and the right side {_short(comparison.right)}."
    )
    model = (
        Text("\n".join(f"  {row}" for row in case.rows))
        if case.rows
        else table(["state", "role", "action", ">reward", "goes to"], _choices(case))
    )
    notes = [Text(f"  {note}") for note in _notes(example)]
    return [Text(heading), model, *([Group(*notes)] if notes else [])]


def _choices(case: Case) -> Iterator[tuple[str, ...]]:
    mdp = case.mdp
    for choice, state in enumerate(mdp.choice_states.tolist()):
        role = "terminal" if state in case.terminal else "outside"
        role = "start" if state == case.start else "interior" if state in case.interior else role
        reward, outcomes = choice_of(mdp, choice)
        targets = (mdp.describe(to) + ("" if p == 1 else f" ({p})") for to, p in outcomes.items())
        owner = (mdp.describe(state), role) if choice == mdp.choice_start[state] else ("", "")
        yield *owner, mdp.action(choice), written(reward), ", ".join(targets)


def _notes(example: Counterexample) -> Iterator[str]:
    case = example.case
    for name, value in example.comparison.notes.items():
        yield f"{name} = {_short(value) if isinstance(value, Fraction) else value}"
    if case.overestimate:
        yield f"Each payoff overestimates the true value by {written(case.overestimate)}."
    if case.extra_steps:
        yield f"τ exceeds the shortest path by {counted(case.extra_steps, 'step')}."
    for name, policy in (("Inside", case.inside), ("Afterwards", case.afterwards)):
        if policy is not None and case.mdp.n_choices > case.mdp.n_states:
            yield f"{name}, the policy takes {_policy_text(policy)}."


def _policy_text(policy: Policy) -> str:
    mdp, chances = policy.model, policy.probabilities
    return "; ".join(
        f"{mdp.action(choice)} in {mdp.describe(mdp.choice_states[choice])}"
        + ("" if chances[choice] == 1 else f" ({chances[choice]})")
        for choice in policy.support
    )


def _short(value: Fraction) -> str:
    exact = written(Fraction(value))
    return exact if len(exact) <= 12 else f"about {Enclosure.of(value).text(10)}"
