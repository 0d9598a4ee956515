"""Closed forms, as text and as JSON. The text summarises a long one; the JSON has it whole."""

import decimal
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import sympy
from rich.console import Group, RenderableType
from rich.text import Text

from verixrl.core.enclosure import Enclosure, rounded
from verixrl.core.rationals import digits, fraction_text, written
from verixrl.corridors.closed_forms.functions import ClosedForm, SlipRange, surplus
from verixrl.formats.documents import document, number
from verixrl.views.results import Printed
from verixrl.views.tables import paragraphs, table

_LONGEST_SHOWN = 160
_SHOWN_SLIPS = ("0", "0.05", "0.1", "0.2", "0.3", "0.5", "1")


@dataclass(frozen=True, repr=False, kw_only=True)
class ClosedFormsResult(Printed):
    """`success` and `value` can be called with a slip; their `expression` is SymPy's."""

    slip: Fraction
    """The slip at which the policies were chosen."""
    success: ClosedForm
    value: ClosedForm | None
    """The alternative policy's."""
    value_omitted: str | None
    """Why there is no `value`."""
    required: Fraction | None
    ranges: tuple[SlipRange, ...]
    """Exactly the slips at which success is at least `required`."""

    @property
    def met(self) -> bool:
        """Whether the required success probability, if any, is met at the model's own slip."""
        return self.required is None or self.success(self.slip) >= self.required

    @property
    def boundary(self) -> sympy.Poly | None:
        """The polynomial that is 0 where success equals `required`."""
        return None if self.required is None else surplus(self.success, self.required)

    def to_json(self) -> str:
        return document("closed forms", self.content())

    def headline(self) -> str:
        if self.required is None:
            return f"Closed forms in slip, for the policies chosen at slip {written(self.slip)}."
        where = " or ".join(map(_range_text, self.ranges))
        return (
            f"With the policy chosen at slip {written(self.slip)}, success is at least "
            f"{written(self.required)} {f'when {where}' if where else 'at no slip'}."
            + ("" if self.met else f" The requirement FAILS at slip {written(self.slip)}.")
        )

    def content(self) -> dict[str, Any]:
        return {
            "parameter": "slip",
            "chosen_at": fraction_text(self.slip),
            "success": _form_content(self.success),
            "value": self.value and _form_content(self.value),
            "value_omitted": self.value_omitted,
            "required": None if self.required is None else fraction_text(self.required),
            "met": self.met,
            "boundary": None if self.boundary is None else _coefficients(self.boundary),
            "ranges": [
                vars(each) | {"low": number(each.low), "high": number(each.high)}
                for each in self.ranges
            ],
        }

    def __rich__(self) -> RenderableType:
        shown = {"success": self.success} | ({"value": self.value} if self.value else {})
        lines = [line for name, form in shown.items() for line in _form_lines(name, form)]
        if self.value_omitted:
            lines.append(f"The value has no closed form here: {self.value_omitted}.")
        slips = sorted({self.slip, *map(Fraction, _SHOWN_SLIPS)})
        rows = (
            [written(slip), *(Enclosure.of(form(slip)) for form in shown.values())]
            for slip in slips
        )
        return paragraphs(
            [
                Text(self.headline()),
                Group(*map(Text, lines)),
                table([f">{name}" for name in ("slip", *shown)], rows),
                Text(
                    "Storm derived the formulas, and they match verixrl's own values at slip "
                    f"{written(self.slip)}."
                    + (" Ranges are rounded inwards." if self.ranges else "")
                ),
            ]
        )


def _form_content(form: ClosedForm) -> dict[str, Any]:
    return {
        "expression": str(form.expression),
        "numerator": _coefficients(form.numerator),
        "denominator": _coefficients(form.denominator),
        "at_0": fraction_text(form.ends[0]),
        "at_1": fraction_text(form.ends[1]),
    }


def _coefficients(polynomial: Any) -> list[str]:
    return [digits(int(each)) for each in reversed(polynomial.all_coeffs())]


def _form_lines(name: str, form: ClosedForm) -> list[str]:
    if len(str(form.expression)) <= _LONGEST_SHOWN:
        lines = [f"{name} = {str(form.expression.factor()).replace('**', '^')}"]
    else:
        terms = (
            f"{'-' if term < 0 else '+'} {Enclosure.of(abs(term)).text(4)}{power}"
            for term, power in zip(form.series(4), ("", " slip", " slip^2", " slip^3"), strict=True)
            if term
        )
        lines = [
            f"{name} is a ratio of polynomials of degrees {form.numerator.degree()} and "
            f"{form.denominator.degree()} (`to_json()` has them in full).",
            f"  Near 0 it is {' '.join([*terms, '+ O(slip^4)']).removeprefix('+ ')}.",
        ]
    return lines + [
        f"  At slip {end} exactly it jumps to {Enclosure.of(form(end))}."
        for end in (0, 1)
        if form(end) != form.limit(Fraction(end))
    ]


def _range_text(span: SlipRange) -> str:
    low = rounded(span.low.upper, 6, decimal.ROUND_CEILING)
    high = rounded(span.high.lower, 6, decimal.ROUND_FLOOR)
    if span.low == span.high:
        return f"slip = {span.low}"
    if low > high:
        return f"slip is within a millionth of {span.low}"
    return f"{low:g} {'<≤'[span.includes_low]} slip {'<≤'[span.includes_high]} {high:g}"
