"""Auditing a certificate file, and comparing its model with the user's."""

from collections.abc import Callable
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from verixrl.core.enclosure import Enclosure
from verixrl.core.errors import InputError
from verixrl.core.intervals import Estimated
from verixrl.core.mdp import Mdp, time_limit_of
from verixrl.core.policy import Policy
from verixrl.corridors.reference import ending_at_goals
from verixrl.formats.files import read_bytes
from verixrl.logic.evaluation import states_where
from verixrl.theorems import auditor
from verixrl.theorems.audit_result import AuditResult, Statement
from verixrl.theorems.certificates import agent_entry, model_entry
from verixrl.theorems.lean import lean_verdicts
from verixrl.views.numbers import counted

_PARTS = {
    "gamma": "gamma",
    "variables": "variables",
    "valuations": "states",
    "initial": "start",
    "labels": "labels",
    "coordinates": "coordinates",
    **dict.fromkeys(["actions", "choice_start", "choice_actions"], "actions"),
    **dict.fromkeys(["transition_start", "successors", "probabilities"], "transitions"),
    "rewards": "rewards",
    "estimated_from": "origin",
}


def audit_file(
    path: Path, model: Mdp | None, agent_in: Callable[[Mdp], Policy | None], lean: Path | None
) -> AuditResult:
    statements: tuple[Statement, ...] = ()
    rejection = agent_confirmed = simulator = policy = None
    name = None if model is None else model.name
    try:
        certificate = auditor.parse(data := read_bytes(path))
        facts = auditor.audit(certificate)
        if model is not None:
            ended = ending_at_goals(model) if "options" in certificate["witnesses"] else model
            # A stored certificate may be about the model as it is.
            model = ended if ended is model or _differences(certificate, model) else model
            policy = agent_in(model)
            model = policy.model if policy else model
            if asked := certificate["witnesses"].get("property"):
                model, policy = _as_asked(asked, model, policy)
                if asked["kind"] != "probability":
                    name = f"{name}, paying the rewards of {asked['text']!r}"
                if limit := asked["time_limit"]:
                    name = f"{name}, with a clock that stops it after {counted(limit, 'step')}"
                elif ignored := time_limit_of(model):
                    name = f"{name}, but without its time limit of {counted(ignored, 'step')}"
            _compare(certificate, model)
        simulator = certificate["model"].get("estimated_from")
        agent = certificate["witnesses"].get("agent")
        if policy is not None:
            same = agent and agent["policy"] == agent_entry(policy)["policy"]
            auditor.require(same, "it is not about the agent given with `policy`")
        agent_confirmed = policy is not None if agent else None
        proved, between = _proved_by(lean, data, facts), Estimated if simulator else Enclosure
        statements = tuple(
            Statement(
                name,
                meaning,
                lower if isinstance(lower, float) else between(lower, Fraction(upper)),
                None if lean is None else name in proved,
            )
            for name, meaning, lower, upper in facts
        )
    except auditor.UnprovenError as error:
        rejection = str(error)
    except auditor.UnreadableError as error:
        raise InputError.at(
            path, None, f"cannot be read as a certificate: {error}. Save one with `certificate`."
        ) from None
    return AuditResult(
        path=path,
        statements=statements,
        rejection=rejection,
        compared_with=name,
        estimated_from=simulator,
        agent_confirmed=agent_confirmed,
        agent_reading=policy.reading if policy else None,
    )


def _proved_by(lean: Path | None, data: bytes, facts: list[auditor.Fact]) -> set[str]:
    if lean is None:
        return set()
    (verdict,) = lean_verdicts(lean, [data])
    auditor.require(verdict.rejection is None, f"the Lean checker says that {verdict.rejection}")
    return {fact.name for fact in facts}.difference(verdict.unchecked)


def _as_asked(
    asked: dict[str, Any], model: Mdp, policy: Policy | None
) -> tuple[Mdp, Policy | None]:
    """The user's model and agent, with the rewards and the clock of the certificate's property."""
    from verixrl.theorems.property_certificates import posed

    text, limit = asked.get("text"), asked.get("time_limit", "")
    allowed = (None, model.interface and model.interface.time_limit)
    auditor.require(isinstance(text, str), "it does not name its property")
    auditor.require(limit in allowed, f"its time limit is not that of {model.name}")
    try:
        question = posed(str(text), model, policy, limit)
    except InputError as error:
        raise auditor.UnprovenError(f"its property does not fit {model.name}: {error}") from None
    return question.model, question.policy


def _differences(certificate: dict[str, Any], model: Mdp) -> list[str]:
    theirs, ours = certificate["model"], model_entry(model)
    return list({word: None for key, word in _PARTS.items() if theirs.get(key) != ours[key]})


def _compare(certificate: dict[str, Any], model: Mdp) -> None:
    differing = _differences(certificate, model)
    auditor.require(
        not differing,
        f"its model differs from {model.name} in its {', '.join(differing)}. If they should be "
        "the same, pass the model flags that the certificate was made with",
    )
    for entry in certificate["witnesses"].get("formulas", ()):
        for name, (expression, states) in entry["predicates"].items():
            auditor.require(
                np.flatnonzero(states_where(model, str(expression))).tolist() == states,
                f"its predicate {name} does not hold exactly where {expression} does",
            )
