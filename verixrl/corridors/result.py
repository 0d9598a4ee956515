"""What `find_options` and `verify_corridor` return."""

from dataclasses import dataclass, field
from fractions import Fraction
from typing import TYPE_CHECKING

from rich.console import RenderableType

from verixrl.core.enclosure import Enclosure
from verixrl.core.intervals import as_estimates
from verixrl.corridors import document, text
from verixrl.corridors.options import (
    Option,
    Parting,
    SuccessRange,
)
from verixrl.corridors.reference import Reference
from verixrl.corridors.situation import Situation
from verixrl.corridors.wishes import Wishes
from verixrl.storm.outcomes import Agreement, Coverage
from verixrl.views.results import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from verixrl.corridors.closed_forms.result import ClosedFormsResult
    from verixrl.views.report.page import Page


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CorridorResult(Result):
    """What `options` and `verify` both find."""

    options: tuple[Option, ...]
    cell_size: int
    reference: Reference = field(repr=False, compare=False)
    storm: Agreement
    storm_coverage: Coverage
    """Whether Storm started from the map or file, or checked only the solving."""
    time_limit: int | None = None
    """The steps that `reaches_goal_in_time` allows. Every other figure is of an endless run."""
    forced_exact: bool = False
    partings: tuple[Parting, ...] = ()
    wishes: Wishes | None = field(default=None, compare=False)
    """Given `avoid` or `via`, `model` is theirs: a run that breaks them is lost."""
    free_value: Enclosure | None = None
    """The best value without the wishes."""

    @property
    def wishes_cost(self) -> Enclosure | None:
        """What the best policy loses by respecting the wishes."""
        return self.free_value and self.free_value - self.optimal_value

    @property
    def optimal_value(self) -> Enclosure:
        value = self.reference.optimum.mean(self.model.initial)
        return as_estimates(value) if self.caveat else value

    @property
    def benchmark_value(self) -> Enclosure:
        """What options are judged against: `optimal_value`, or the true value of the agent."""
        return as_estimates(self.reference.value) if self.caveat else self.reference.value

    @property
    def agent_estimate(self) -> float | None:
        """The agent's own estimate of `benchmark_value`, if it has one."""
        return self.reference.own_estimate

    @property
    def verified(self) -> bool:
        return all(option.verified for option in self.options)

    def _figure(self) -> "Figure":
        from verixrl.corridors.figure import figure

        return figure(self)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class OptionsResult(CorridorResult):
    """What `options` finds."""

    epsilon: Fraction
    cells: int | None
    """The most letters in a route; None for whole routes to a goal."""
    lists_all: bool
    situation: Situation
    admitting_cell_size: int | None
    """If the option is below epsilon, a cell size at which one is not."""

    @property
    def flexible(self) -> bool | None:
        """Whether a second, distinct option was found; None if none was looked for."""
        if self.situation is Situation.ONE_ASKED_FOR:
            return None
        return self.situation is Situation.FLEXIBLE

    def headline(self) -> str:
        return text.options_headline(self)

    def to_json(self) -> str:
        return document.options_json(self)

    def __rich__(self) -> RenderableType:
        return text.options_view(self)

    def _page(self) -> "Page":
        from verixrl.corridors.report import options_page

        return options_page(self)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class VerifyResult(CorridorResult):
    """What `verify` finds about one corridor."""

    success_range: SuccessRange
    closed_forms: "ClosedFormsResult | None" = None

    @property
    def option(self) -> Option:
        return self.options[0]

    @property
    def passed(self) -> bool:
        """Verified, and as likely to succeed as was required, if anything was."""
        return self.verified and (self.closed_forms is None or self.closed_forms.met is not False)

    def headline(self) -> str:
        return text.verify_headline(self)

    def to_json(self) -> str:
        return document.verify_json(self)

    def __rich__(self) -> RenderableType:
        return text.verify_view(self)

    def _page(self) -> "Page":
        from verixrl.corridors.report import verify_page

        return verify_page(self)
