"""The report of `check`."""

from __future__ import annotations

import re
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from verixrl.checks import text
from verixrl.checks.scene import check_scene, choices_of, valued_states
from verixrl.core.enclosure import Enclosure
from verixrl.core.mdp import Mdp
from verixrl.formats.files import read_text
from verixrl.formats.policy_tables import policy_csv
from verixrl.prism.writing import program_of
from verixrl.prism.writing.syntax import MODEL_SUFFIXES, comment
from verixrl.storm.exports import chain_program
from verixrl.views.report.page import Page
from verixrl.views.report.state_table import MAX_ROWS, StateTable
from verixrl.views.scenes.scene import action_names, figures

if TYPE_CHECKING:
    from verixrl.checks.result import CheckResult


_MAX_STEPS = 1000


def page(found: CheckResult) -> Page:
    return Page(
        package=__package__,
        template="check.html",
        name=found.model.name,
        model=found.model,
        scene=check_scene(found),
        files=partial(_files, found, found.model),
        content={
            "command": "check",
            "found": found,
            "evidence": text.evidence(found),
            "quantity_text": text.quantity_text,
            "path": _path(found),
            "path_chance": found.violation and Enclosure.of(found.violation.probability),
            "table": _states(found),
        },
    )


def _path(found: CheckResult) -> StateTable | None:
    if found.violation is None:
        return None
    steps = found.violation.steps[:_MAX_STEPS]
    columns = {
        "labels": [", ".join(step.labels) for step in steps],
        "action": [step.action or "" for step in steps],
    }
    states = np.array([step.number for step in steps])
    return StateTable(found.model, states, columns, len(found.violation.steps))


def _states(found: CheckResult) -> StateTable | None:
    mdp, valued = found.model, valued_states(found)
    if found.estimates is None:
        return None
    states = valued[np.argsort(~mdp.is_initial[valued], kind="stable")[:MAX_ROWS]]
    columns = {"value from here": figures(found.estimates[states], 6)}
    if named := choices_of(found):
        columns[named[0]] = action_names(mdp, named[1][states])
    return StateTable(mdp, states, columns, len(valued))


def _files(found: CheckResult, mdp: Mdp) -> dict[str, str]:
    """A property may use a file's own constants and rewards, so such a model goes as it came."""
    if mdp.source and mdp.source.suffix.lower() in MODEL_SUFFIXES:
        files = {f"model{mdp.source.suffix}": read_text(mdp.source)}
        files |= {"agent.csv": policy_csv(found.policy)} if found.policy else {}
        note = "The report's command has the constants, the model flags and the agent."
    else:
        program = chain_program(found.policy) if found.policy else program_of(mdp)
        # A question about the reward needs it in one piece.
        text = program.text() if re.search(r"\bR", found.query) else program.portable_text()
        files, note = {"model.prism": text}, found.headline()
    return files | {"model.props": f"{comment(note)}{found.query}\n"}
