"""What `explain` returns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from rich.console import RenderableType

from verixrl.core.arrays import Floats, Ints
from verixrl.core.policy import Policy
from verixrl.explanations import document, text
from verixrl.explanations.assessment import Explanation
from verixrl.explanations.method import Method
from verixrl.explanations.parts import Part
from verixrl.formats.episodes import Episodes
from verixrl.logic.predicates import Predicates
from verixrl.storm.outcomes import Agreement, Coverage
from verixrl.views.results import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from verixrl.views.report.page import Page


@dataclass(frozen=True)
class Start:
    """One run of the local search."""

    first: str
    formula: str
    divergence: float | None
    """None if the run met no formula that can be fulfilled."""
    share_searched: float
    leads: bool
    """Whether it ended on the best formula that any run found, or on one of its ties."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ExplainResult(Result):
    """Ranked explanations of an agent."""

    policy: Policy
    """For logged episodes, their frequencies."""
    episodes: Episodes | None
    method: Method
    predicates: Predicates
    discovered: tuple[str, ...]
    constant: tuple[str, ...]
    """Predicates that were left out because they are the same in every reachable state."""
    ranked: tuple[Explanation, ...]
    """Best first, whether or not they fit."""
    parts: tuple[Part, ...]
    """The evidence for each part of the first, if it fits."""
    search: Literal["exhaustive", "local", "given"]
    candidates: int
    """How many formulas of the space were scored."""
    classes: int
    """How many of them differ in the runs that fulfil them."""
    space_size: int
    richer_candidates: int
    starts: tuple[Start, ...]
    habitual: bool
    """Whether the leader fits only given the agent's own way of going on, and not best play."""
    agreement: Agreement | None
    """What Storm says of the probabilities; None if no formula was ranked."""
    storm_coverage: Coverage
    """Whether Storm started from the map or file, or checked only the solving."""
    weights: Floats
    """How much each state counts."""
    agent_choices: Ints
    """The agent's likeliest choice in each state."""

    @property
    def fits(self) -> bool:
        return bool(self.ranked) and not self.ranked[0].objection

    @property
    def explanations(self) -> tuple[Explanation, ...]:
        """Best first. A search in which nothing fits has none; `ranked` has the closest."""
        return self.ranked if self.fits or self.search == "given" else ()

    @property
    def share_searched(self) -> float:
        return self.candidates / self.space_size if self.space_size else 1.0

    def headline(self) -> str:
        return text.headline(self)

    def to_json(self) -> str:
        return document.to_json(self)

    def __rich__(self) -> RenderableType:
        return text.view(self)

    def _figure(self) -> "Figure":
        from verixrl.explanations.figure import figure

        return figure(self)

    def _page(self) -> "Page":
        from verixrl.explanations.report import page

        return page(self)
