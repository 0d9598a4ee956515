"""The report of `check`."""

from __future__ import annotations

import re
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from verixrl.checks import text
from verixrl.checks.scene import check_scene, policy_of, valued_states
from verixrl.checks.verdicts import step_chance
from verixrl.core.enclosure import Enclosure
from verixrl.core.mdp import Mdp
from verixrl.core.policy import Policy
from verixrl.core.terms import Measure
from verixrl.formats.files import read_text
from verixrl.formats.policy_tables import policy_csv
from verixrl.logic.parsing import parse_property
from verixrl.prism.writing import Program, program_of
from verixrl.prism.writing.program import COSTS, GAINS
from verixrl.prism.writing.syntax import MODEL_SUFFIXES, comment
from verixrl.storm.exports import chain_program
from verixrl.views.report.page import Page
from verixrl.views.report.state_table import MAX_ROWS, StateTable
from verixrl.views.scenes.actions import mixtures
from verixrl.views.scenes.scene import figures

if TYPE_CHECKING:
    from verixrl.checks.result import CheckResult


_MAX_STEPS = 1000
_REWARD = re.compile(r"\bR(min|max)?\s*(\{[^}]*\}\s*(min|max)?\s*)?(=\s*\?|[<>])[^\[]*\[")


def page(found: CheckResult) -> Page:
    return Page(
        package=__package__,
        template="check.html",
        name=found.model.name,
        model=found.model,
        scene=check_scene(found),
        agent=found.policy,
        files=partial(_files, found, found.model),
        content={
            "command": "check",
            "found": found,
            "evidence": text.evidence(found),
            "quantity_text": text.quantity_text,
            "path": _path(found),
            "surprises": _surprises(found),
            "path_chance": found.violation and Enclosure.of(found.violation.probability),
            "table": _states(found),
        },
    )


def _path(found: CheckResult) -> StateTable | None:
    if found.violation is None:
        return None
    mdp, steps = found.model, found.violation.steps[:_MAX_STEPS]
    states, choices = np.array([step.number for step in steps]), _choices(found)
    columns = {
        "labels": [", ".join(step.labels) for step in steps],
        "action": [step.action or "" for step in steps],
    }
    if found.policy and not found.policy.is_deterministic:
        columns["agent's probabilities"] = mixtures(found.policy, states)
    moves = zip(choices[:_MAX_STEPS], found.violation.steps[1:], strict=False)
    chances = np.array([float(step_chance(mdp, choice, after.number)) for choice, after in moves])
    columns["chance of this outcome"] = [*figures(chances), ""][: len(steps)]
    return StateTable(mdp, states, columns, len(found.violation.steps), numbered=True)


def _choices(found: CheckResult) -> list[int]:
    """Those along the violating path."""
    mdp, steps = found.model, found.violation.steps[:-1] if found.violation else ()
    return [
        choice
        for step in steps
        for choice in range(*mdp.choice_start[step.number : step.number + 2])
        if mdp.action(choice) == step.action
    ]


def _surprises(found: CheckResult) -> list[int]:
    """The steps at which the agent draws an action other than its likeliest."""
    if found.policy is None:
        return []
    mdp, ranks = found.model, found.policy.probabilities.ranks()
    highest = np.maximum.reduceat(ranks, mdp.choice_start[:-1])[mdp.choice_states]
    return [step for step, each in enumerate(_choices(found)) if ranks[each] < highest[each]]


def _states(found: CheckResult) -> StateTable | None:
    mdp, valued = found.model, valued_states(found)
    if found.estimates is None:
        return None
    states = valued[np.argsort(~mdp.is_initial[valued], kind="stable")[:MAX_ROWS]]
    columns = {"value from here": figures(found.estimates[states], 6)}
    if named := policy_of(found):
        columns[named[0]] = mixtures(named[1], states)
    return StateTable(mdp, states, columns, len(valued))


def _files(found: CheckResult, mdp: Mdp) -> dict[str, str]:
    """A property may use a file's own constants and rewards, so such a model goes as it came."""
    if mdp.source and mdp.source.suffix.lower() in MODEL_SUFFIXES:
        files = {f"model{mdp.source.suffix}": read_text(mdp.source)}
        files |= {"agent.csv": policy_csv(found.policy)} if found.policy else {}
        note = "The report's command has the constants, the model flags and the agent."
        return files | {"model.props": f"{comment(note)}{found.query}\n"}
    program = chain_program(found.policy) if found.policy else program_of(mdp)
    questions = f"{found.query}\n"
    if _REWARD.search(found.query) and any(each.value < 0 for each in program.rewards):
        program, questions = _without_signs(found, program)
    return {
        "model.prism": program.portable_text(),
        "model.props": comment(found.headline()) + questions,
    }


def _without_signs(found: CheckResult, program: Program) -> tuple[Program, str]:
    """PRISM takes no negative reward, so ask about the gains and the costs, where that can be."""
    term, note = parse_property(found.query), "PRISM takes no negative reward."
    head, _, path = found.query.partition("[")
    if isinstance(term, Measure) and _REWARD.search(f"{head}[") and not _REWARD.search(path):
        if program.kind == "mdp" and all(each.value <= 0 for each in program.rewards):
            best = "min" if term.maximize else "max"
            if term.maximize is not None:
                note += " The expected reward is minus this answer."
                return program, f'{comment(note)}R{{"{COSTS}"}}{best}=? [{path};\n'
        elif program.kind == "mdp" and found.optimal_choices is not None:
            program = chain_program(Policy.taking(found.model, found.optimal_choices))
            note += " The model follows an optimal policy."
        if program.kind == "dtmc":
            note += " The expected reward is the first answer minus the second."
            parts = "".join(f'R{{"{name}"}}=? [{path};\n' for name in (GAINS, COSTS))
            return program, comment(note) + parts
    return program, comment(f'{note} This one is "{GAINS}" less "{COSTS}", so it cannot be asked.')
