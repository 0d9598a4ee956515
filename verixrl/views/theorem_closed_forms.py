"""Closed forms, as text and as JSON. The text summarises a long one; the JSON has it whole."""

import decimal
from fractions import Fraction
from typing import Any

from rich.console import Group, RenderableType
from rich.text import Text

from verixrl.core.enclosure import Enclosure, rounded
from verixrl.core.rationals import digits, fraction_text, written
from verixrl.formats.documents import number
from verixrl.theorems.closed_forms import ClosedForm, ClosedForms, SlipRange
from verixrl.views.tables import paragraphs, table

_LONGEST_SHOWN = 160
_SHOWN_SLIPS = ("0", "0.05", "0.1", "0.2", "0.3", "0.5", "1")


def closed_forms_headline(forms: ClosedForms) -> str:
    if forms.required is None:
        return f"Closed forms in slip, for the policies chosen at slip {written(forms.slip)}."
    where = " or ".join(map(_range_text, forms.ranges))
    return (
        f"With the policy chosen at slip {written(forms.slip)}, success is at least "
        f"{written(forms.required)} {f'when {where}' if where else 'at no slip'}."
        + ("" if forms.met else f" The requirement FAILS at slip {written(forms.slip)}.")
    )


def closed_forms_view(forms: ClosedForms) -> RenderableType:
    shown = {"success": forms.success} | ({"value": forms.value} if forms.value else {})
    lines = [line for name, form in shown.items() for line in _form_lines(name, form)]
    if forms.value_omitted:
        lines.append(f"The value has no closed form here: {forms.value_omitted}.")
    slips = sorted({forms.slip, *map(Fraction, _SHOWN_SLIPS)})
    rows = (
        [written(slip), *(Enclosure.of(form(slip)) for form in shown.values())] for slip in slips
    )
    return paragraphs(
        [
            Text(closed_forms_headline(forms)),
            Group(*map(Text, lines)),
            table([f">{name}" for name in ("slip", *shown)], rows),
            Text(
                "Storm derived the formulas, and they match verixrl's own values at slip "
                f"{written(forms.slip)}." + (" Ranges are rounded inwards." if forms.ranges else "")
            ),
        ]
    )


def closed_forms_content(forms: ClosedForms) -> dict[str, Any]:
    return {
        "parameter": "slip",
        "chosen_at": fraction_text(forms.slip),
        "success": _form_content(forms.success),
        "value": forms.value and _form_content(forms.value),
        "value_omitted": forms.value_omitted,
        "required": None if forms.required is None else fraction_text(forms.required),
        "met": forms.met,
        "boundary": None if forms.boundary is None else _coefficients(forms.boundary),
        "ranges": [
            vars(each) | {"low": number(each.low), "high": number(each.high)}
            for each in forms.ranges
        ],
    }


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
            f"{form.denominator.degree()} (--json has them in full).",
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
