"""A check as JSON."""

from typing import Any

from verixrl.checks.findings import CheckFindings, Quantity
from verixrl.core.enclosure import Enclosure
from verixrl.formats.documents import document, number


def check_json(found: CheckFindings, in_full: bool) -> str:
    def written(value: Quantity | bool | None) -> Any:
        if isinstance(value, Enclosure):
            return number(value, in_full)
        return str(value) if isinstance(value, float) else value

    content = {
        "model": found.name,
        "states": found.n_states,
        "initial_states": found.n_initial,
        "deadlocks": found.deadlocks,
        "property": found.query,
        "reward": found.reward,
        "value": written(found.value),
        "exact": found.is_exact,
        "quantity": written(found.quantity),
        "minimum": written(found.minimum),
        "maximum": written(found.maximum),
        "start": None,
        "violation": None,
        "notes": found.notes,
        "agent_reading": found.policy and found.policy.reading,
    }
    if found.start is not None:
        content["start"] = found.mdp.state(found.start)
    if found.violation is not None:
        content["violation"] = {
            "probability": written(Enclosure.of(found.violation.probability)),
            "variables": [variable.name for variable in found.mdp.variables],
            "steps": [
                {"state": step.state, "labels": step.labels, "action": step.action}
                for step in found.violation.steps
            ],
        }
    if found.caveat:
        content["estimated"] = found.caveat.content()
    return document("check", content)
