"""`closed_forms`."""

from dataclasses import dataclass
from typing import Any

from rich.console import RenderableType

from verixrl.api.results import Printed
from verixrl.core.errors import InputError
from verixrl.core.progress import stage
from verixrl.core.rationals import Number, proportion
from verixrl.corridors.options import Option
from verixrl.formats.documents import document
from verixrl.theorems.closed_forms import ClosedForms, derive
from verixrl.views.theorem_closed_forms import (
    closed_forms_content,
    closed_forms_headline,
    closed_forms_view,
)


@dataclass(frozen=True, repr=False, kw_only=True)
class ClosedFormsResult(ClosedForms, Printed):
    """`success` and `value` can be called with a slip; their `expression` is SymPy's."""

    def content(self) -> dict[str, Any]:
        return closed_forms_content(self)

    def to_json(self) -> str:
        return document("closed forms", self.content())

    def __rich__(self) -> RenderableType:
        return closed_forms_view(self)

    def __repr__(self) -> str:
        return f"<ClosedFormsResult {closed_forms_headline(self)}>"


def closed_forms(
    option: Option, parameter: str = "slip", *, success: Number | None = None
) -> ClosedFormsResult:
    """An option's success probability and value as functions of slip, with its policies fixed.

    Given a required `success` probability, also find exactly the slips at which it is met.
    """
    if parameter.strip().lower() != "slip":
        raise InputError(f"--parametric takes slip, not {parameter[:40]!r}.")
    required = None if success is None else proportion(success, "--success")
    with stage("Deriving closed forms"):
        return ClosedFormsResult(**vars(derive(option, required)))
