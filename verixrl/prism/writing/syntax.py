"""Names, numbers and comments that PRISM and Storm both accept, with the same meaning."""

import re
from decimal import Decimal
from fractions import Fraction

from verixrl.core.rationals import digits, written

MODEL_SUFFIXES = (".prism", ".pm", ".nm", ".jani")

_FRACTION = re.compile(r"\(-?[\d.]+/[\d.]+\)|\b\d+\.\d+")


def number(value: Fraction) -> str:
    """An exact literal of any length. Integer literals would overflow at 32 or 64 bits."""
    if len(text := written(value)) <= 9:
        return text if value >= 0 and "/" not in text else f"({text})"
    numerator, denominator = digits(abs(value.numerator)), digits(value.denominator)
    sign = "-" if value < 0 else ""
    # Moving both decimal points equally keeps each side within range for a float engine.
    places = len(denominator) - 1 if len(denominator) > 15 else 0
    return f"({sign}{_with_point(numerator, places)}/{_with_point(denominator, places)})"


def without_numbers(text: str) -> tuple[str, dict[str, Fraction]]:
    """A program with an open constant for each fraction that `number` wrote, and their values."""
    stem = "number"
    while stem in text:
        stem += "_"
    names: dict[str, str] = {}
    text = re.sub(r"//.*", "", text)
    text = _FRACTION.sub(lambda match: names.setdefault(match[0], f"{stem}{len(names)}"), text)
    values = {}
    for literal, name in names.items():
        left, _, right = literal.strip("()").partition("/")
        values[name] = Fraction(Decimal(left)) / Fraction(Decimal(right or 1))
    declarations = "".join(f"const double {name};\n" for name in values)
    return re.sub(r"\b(mdp|dtmc)\n", rf"\1\n{declarations}", text, count=1), values


def comment(text: str) -> str:
    """Every line of the text behind `//`, in printable ASCII."""
    lines = (re.sub(r"[^ -~]", "?", line) for line in text.splitlines())
    return "".join(f"// {line}".rstrip() + "\n" for line in lines)


def _with_point(integer: str, places: int) -> str:
    padded = integer.rjust(places + 1, "0")
    return f"{padded[: len(padded) - places]}.{padded[len(padded) - places :] or '0'}"
