"""A check as JSON."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from verixrl.checks.outcomes import Quantity, Range
from verixrl.core.enclosure import Enclosure
from verixrl.formats.documents import document, number

if TYPE_CHECKING:
    from verixrl.checks.result import CheckResult


def to_json(found: CheckResult) -> str:
    def written(value: Quantity | bool | Range | None) -> Any:
        if isinstance(value, Range):
            return list(map(written, value))
        if isinstance(value, Enclosure):
            return number(value, found.forced_exact)
        return str(value) if isinstance(value, float) else value

    content = {
        "model": found.model.name,
        "states": found.model.n_states,
        "initial_states": len(found.model.initial),
        "deadlocks": int(found.model.labelled("deadlock").sum()),
        "property": found.query,
        "reward": found.reward,
        "value": written(found.value),
        "method": found.method,
        "exact": found.is_exact,
        "quantity": written(found.quantity),
        "minimum": written(found.minimum),
        "maximum": written(found.maximum),
        "start": None,
        "violation": None,
        "notes": found.notes,
        "agent_reading": found.policy and found.policy.reading,
    }
    if limit := found.time_limit:
        other = "without" if limit.applies else "within"
        content["time_limit"] = {
            "steps": limit.steps,
            "applies": limit.applies,
            other: written(limit.otherwise),
        }
    if found.start is not None:
        content["start"] = found.model.state(found.start)
    if found.violation is not None:
        content["violation"] = {
            "probability": written(Enclosure.of(found.violation.probability)),
            "variables": [variable.name for variable in found.model.variables],
            "steps": [
                {"state": step.state, "labels": step.labels, "action": step.action}
                for step in found.violation.steps
            ],
        }
    if found.caveat:
        content["estimated"] = found.caveat.content()
    return document("check", content)
