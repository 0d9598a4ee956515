"""What `check` returns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from rich.console import RenderableType

from verixrl.checks import document, text
from verixrl.checks.outcomes import Outcome, Range
from verixrl.checks.verdicts import outcome_of
from verixrl.core.enclosure import Enclosure
from verixrl.core.errors import InputError
from verixrl.core.mdp import Mdp
from verixrl.core.policy import Policy
from verixrl.core.terms import Measure, Term
from verixrl.logic.parsing import parse_property
from verixrl.views.results import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from verixrl.checks.episodes import Horizon
    from verixrl.views.report.page import Page


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CheckResult(Outcome, Result):
    """`value` is an `Enclosure`, a Boolean, an infinite float, or for a range two numbers."""

    query: str
    """The property, as it was given."""
    policy: Policy | None
    forced_exact: bool
    whole_model: Callable[[], Mdp] | None = None
    """Builds all of the model, if the answer needed only part."""

    episodes: "Horizon | None" = None
    """The question before and after a time limit was applied."""

    @property
    def is_exact(self) -> bool:
        values = self.value if isinstance(self.value, Range) else [self.value]
        numbers = *values, self.quantity, self.minimum, self.maximum
        return not self.caveat and all(x.is_exact for x in numbers if isinstance(x, Enclosure))

    @property
    def method(self) -> str:
        return "estimate" if self.caveat else "exact" if self.is_exact else "enclosure"

    @property
    def optimal_policy(self) -> Policy:
        """A policy that attains the maximum or the minimum that the property asks for."""
        require_direction(term := parse_property(self.query))
        mdp, choices = self.model, self.optimal_choices
        if self.whole_model is not None:
            mdp = self.whole_model()
            choices = outcome_of(term, mdp, None, self.forced_exact).optimal_choices
        if choices is None:
            raise InputError(
                "a table cannot hold this property's optimal policy. It can for an unbounded F, "
                "G, U, W or R, and for a reward over F, C or Cdiscount."
            )
        return Policy.taking(mdp, choices)

    def headline(self) -> str:
        return text.headline(self)

    def to_json(self) -> str:
        return document.to_json(self)

    def __rich__(self) -> RenderableType:
        return text.view(self)

    def _figure(self) -> "Figure":
        from verixrl.checks.figure import figure

        return figure(self)

    def _page(self) -> "Page":
        from verixrl.checks.report import page

        return page(self)


def require_direction(term: Term) -> None:
    if not isinstance(term, Measure) or term.maximize is None:
        raise InputError(
            "an optimal policy needs one operator that says max or min, such as "
            """'Pmax=? [F "goal"]'."""
        )
