"""Exact numbers in JANI. JSON readers round, so a long number becomes a sum of short ones."""

import json
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

from verixrl.core.rationals import digits

_DIGITS = 15


def exact_expression(value: Fraction) -> Any:
    """A real-valued expression in which every literal is a whole number that a double holds."""
    if max(abs(value.numerator), value.denominator) < 10**_DIGITS:
        left, right = float(value.numerator), float(value.denominator)
        return left if right == 1 else {"op": "/", "left": left, "right": right}
    # Moving both decimal points equally keeps each side within range for a float engine.
    denominator = digits(value.denominator)
    left, right = (
        _long(each, 1 - len(denominator)) for each in (digits(abs(value.numerator)), denominator)
    )
    quotient = {"op": "/", "left": left, "right": right}
    return quotient if value > 0 else {"op": "-", "left": 0, "right": quotient}


def with_numbers(text: str, numbers: Mapping[str, Fraction]) -> str:
    """A JANI model with some open constants replaced by their exact values."""

    def filled(part: Any) -> Any:
        if isinstance(part, dict):
            return {key: filled(each) for key, each in part.items() if key != "comment"}
        if isinstance(part, list):
            return list(map(filled, part))
        return (
            exact_expression(numbers[part]) if isinstance(part, str) and part in numbers else part
        )

    document = json.loads(text)
    document["constants"] = [each for each in document["constants"] if each["name"] not in numbers]
    return json.dumps(filled(document), indent=1, ensure_ascii=False) + "\n"


def _long(figures: str, exponent: int) -> Any:
    """The figures times 10 ** exponent. Halving them keeps the expression shallow."""
    kept = figures.rstrip("0")
    figures, exponent = kept.lstrip("0"), exponent + len(figures) - len(kept)
    if len(figures) <= _DIGITS:
        power = {"op": "pow", "left": 10.0, "right": exponent}
        return {"op": "*", "left": float(figures), "right": power} if exponent else float(figures)
    half = len(figures) // 2
    left, right = _long(figures[:-half], exponent + half), _long(figures[-half:], exponent)
    return {"op": "+", "left": left, "right": right}
