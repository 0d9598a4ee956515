"""`why`, `repair` and `compare` as JSON, and a comparison as CSV."""

from __future__ import annotations

import csv
import io
import json
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR
from typing import TYPE_CHECKING, Any

from verixrl.core.enclosure import Enclosure, rounded
from verixrl.formats.documents import document, number
from verixrl.formats.sheets import as_text

if TYPE_CHECKING:
    from verixrl.core.mdp import Mdp
    from verixrl.repairs.result import CompareResult, RepairResult, WhyResult

_INTERNAL = ("number", "numbers")


def of_why(found: WhyResult) -> str:
    content = _about(found.model, found.query) | {
        "steps": found.objective.steps,
        **_picked(found, "quantity best gap decisions rest loops contrast"),
        "agent_reading": found.policy.reading,
    }
    return document("why", content | _estimated(found))


def of_repair(found: RepairResult) -> str:
    pairs = {"goal": found.goal, "finishing": found.finishing, "value": found.value}
    content = _about(found.model, found.query) | {
        "steps": found.objective.steps,
        **_picked(found, "holds changes before after best overrides is_minimal needs_state"),
        **{
            name: pair and {"before": number(pair[0]), "after": number(pair[1])}
            for name, pair in pairs.items()
        },
        "agent_reading": found.agent.reading,
    }
    return document("repair", content)


def of_comparison(found: CompareResult) -> str:
    checks = (json.loads(each.to_json()) for each in found.results)
    content = _about(found.model, found.query) | {
        "agents": [{"name": name, **each} for name, each in zip(found.names, checks, strict=True)],
        "limits": _written(found.limits),
        "leader": found.difference and found.names[found.leader],
        "gap": found.difference and number(found.difference.gap),
        "decisions": _written(found.decisions),
    }
    return document("compare", content | _estimated(found))


def comparison_csv(found: CompareResult) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(["agent", "value", "lower", "upper", "kind", "holds"])
    for name, each in zip(found.names, found.results, strict=True):
        quantity = each.value if each.quantity is None else each.quantity
        cells: list[object] = [*[quantity if isinstance(quantity, float) else ""] * 3, ""]
        if isinstance(quantity, Enclosure):
            ends = (
                rounded(quantity.lower, 17, ROUND_FLOOR),
                rounded(quantity.upper, 17, ROUND_CEILING),
            )
            cells = [float(quantity), *ends, quantity.status]
        verdict = str(each.value).lower() if isinstance(each.value, bool) else ""
        writer.writerow([as_text(name), *cells, verdict])
    return text.getvalue()


def _about(model: Mdp | None, query: str | None) -> dict[str, Any]:
    return {
        "model": model and model.name,
        "states": model and model.n_states,
        "variables": model and [variable.name for variable in model.variables],
        "property": query,
    }


def _estimated(found: WhyResult | CompareResult) -> dict[str, Any]:
    return {"estimated": found.caveat.content()} if found.caveat else {}


def _picked(holder: object, names: str) -> dict[str, Any]:
    return {name: _written(getattr(holder, name)) for name in names.split()}


def _written(value: object) -> Any:
    if isinstance(value, Enclosure):
        return number(value)
    if is_dataclass(value):
        return _picked(value, " ".join(f.name for f in fields(value) if f.name not in _INTERNAL))
    if isinstance(value, Mapping):
        return {name: _written(each) for name, each in value.items()}
    if isinstance(value, tuple):
        return list(map(_written, value))
    return str(value) if isinstance(value, float) else value  # A float is always infinite.
