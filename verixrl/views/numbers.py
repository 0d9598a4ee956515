"""Numbers and counts in running text."""

import decimal
from decimal import Decimal
from fractions import Fraction

from verixrl.core.enclosure import Enclosure, rounded
from verixrl.core.states import State


def percent(value: Enclosure, *, bound: bool = False) -> str:
    """To one decimal, but never 0% or 100% unless it is so. A lower `bound` is rounded down."""
    hundredths = value * 100
    rounding = decimal.ROUND_FLOOR if bound else decimal.ROUND_HALF_EVEN

    def tenths(end: Fraction, way: str) -> Decimal:
        return rounded(end, 30, way).quantize(Decimal("0.1"), context=decimal.Context(400, way))

    lower, upper = tenths(hundredths.lower, rounding), tenths(hundredths.upper, rounding)
    if value.is_exact and value.lower in (0, 1):
        return f"{lower:.0f}%"
    if bound:
        return (
            f"{lower}%"
            if lower or value.lower <= 0
            else f"{rounded(hundredths.lower, 2, rounding):g}%"
        )
    if upper - lower > Decimal("0.1"):
        lower = tenths(hundredths.lower, decimal.ROUND_FLOOR)
        return f"{lower}% to {tenths(hundredths.upper, decimal.ROUND_CEILING)}%"
    if lower == 100 and value.lower < 1:
        return ">99.9%"
    return f"{hundredths.text(2)}%" if upper == 0 else f"{lower}%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def state_text(state: State) -> str:
    return f"({', '.join(str(value).lower() for value in state)})"
