"""Versioned JSON: how numbers and whole documents are written."""

import decimal
import json
from fractions import Fraction
from typing import Any

from verixrl.core.enclosure import Enclosure, rounded
from verixrl.core.intervals import ConfidenceInterval
from verixrl.core.rationals import fraction_text

FORMAT = 1

# `Fraction` refuses to read an integer of over 4,300 digits unless Python is told otherwise.
_READABLE_BITS = 14_000


def document(command: str, content: dict[str, Any]) -> str:
    """One top-level key a line; long lists of states would be unreadable fully indented."""
    entries = {"format": FORMAT, "command": command, **content}
    lines = (
        f" {json.dumps(key)}: {json.dumps(value, allow_nan=False)}"
        for key, value in entries.items()
    )
    return "{\n" + ",\n".join(lines) + "\n}"


def number(value: Enclosure, in_full: bool = False) -> dict[str, float | str]:
    """`lower` and `upper` enclose the value. An end too long to read is rounded outwards.

    An exact value that is rounded so keeps its whole fraction under `exact`, unless `in_full`
    asks for it in `lower` and `upper` themselves.
    """
    entry: dict[str, float | str] = {"approx": max(-1.7e308, min(float(value), 1.7e308))}
    for key, end, rounding in (
        ("lower", value.lower, decimal.ROUND_FLOOR),
        ("upper", value.upper, decimal.ROUND_CEILING),
    ):
        if isinstance(end, float):  # An estimate that is unbounded on this side.
            entry[key] = str(end)
            continue
        whole = _is_readable(end) or (in_full and value.is_exact)
        entry[key] = fraction_text(end) if whole else f"{rounded(end, 50, rounding):e}"
    if value.is_exact and entry["lower"] != entry["upper"]:
        entry["exact"] = fraction_text(value.lower)
    if isinstance(value, ConfidenceInterval):
        entry |= {"confidence": float(value.confidence), "runs": value.runs}
    if type(value) is not Enclosure:
        entry["status"] = value.status
    return entry


def _is_readable(value: Fraction) -> bool:
    return max(value.numerator.bit_length(), value.denominator.bit_length()) <= _READABLE_BITS
