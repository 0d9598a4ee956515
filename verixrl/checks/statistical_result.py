"""What `check` returns when its answer comes from runs, as text, JSON, a figure and a report."""

from dataclasses import asdict, dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, NoReturn

from rich.console import RenderableType
from rich.text import Text

from verixrl.checks.judging import Criterion, Replay
from verixrl.checks.statistical import Statistics
from verixrl.core.errors import InputError, UndecidedError
from verixrl.core.terms import Measure
from verixrl.formats.documents import document, number
from verixrl.views.numbers import counted
from verixrl.views.results import Presented
from verixrl.views.tables import paragraphs

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from verixrl.views.report.page import Page

_NOUNS = {"probability": "probability", "reward": "mean reward", "time": "mean number of steps"}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class StatisticalResult(Statistics, Presented):
    """`value` is a `ConfidenceInterval`, or the verdict on a requirement."""

    query: str
    """The property, as it was given."""
    simulator: str
    agent_reading: str
    measure: Measure
    threshold: Fraction | None
    notes: tuple[str, ...] = ()

    method = "statistical"
    is_exact = False

    @property
    def optimal_policy(self) -> NoReturn:
        raise InputError("runs of an agent give no optimal policy. Ask a model for it, with =?.")

    def headline(self) -> str:
        claim = f"{self.simulator}, with the agent: {' '.join(self.query.split())} is"
        among = ", over the runs that arrive" if self.arrival else ""
        if isinstance(self.value, bool) and self.missed:
            cause = "not every run arrives, so the mean is infinite"
            return f"{claim} {str(self.value).lower()}: {cause}."
        if isinstance(self.value, bool):
            return f"{claim} {str(self.value).lower()}{among}, at {self.quantity.level} confidence."
        return f"{claim} {self.value.text()}{among}."

    def evidence(self) -> list[str]:
        """The sentences under the headline."""
        lines = []
        if self.threshold is not None and (self.fulfilled or not self.arrival):
            noun = _NOUNS[self.measure.symbol] + ", over the runs that arrive," * bool(self.missed)
            lines.append(f"The agent's {noun} is {self.quantity.text()}.")
        if self.arrival:
            lines.append(
                f"{self.fulfilled:,} of the runs arrive: a share of {self.arrival.text()}."
            )
        facts = [f"Statistical; {counted(self.runs, 'run')} in the simulator", f"seed {self.seed}"]
        facts += [f"{self.cut_off:,} ended at the time limit"] * bool(self.cut_off)
        lines.append(f"{'; '.join(facts)}.")
        if self.lost:
            lines.append(
                f"{counted(self.lost, 'run')} met a state for which the table has no row, and "
                "widen the interval both ways."
            )
        return [*lines, *self._episodes(), *self.notes]

    def _episodes(self) -> list[str]:
        ends = {each.value: each for each in (self.least, self.greatest) if each}
        shown = list(ends.values() if self.threshold is None else filter(None, [self.violation]))
        if not shown:
            return []
        lines = [f"The episode with seed {x.seed} {self._fate(x)}." for x in shown]
        return [*lines, "To replay one, reset with its seed and take its actions from `to_json()`."]

    def _fate(self, episode: Replay) -> str:
        steps = counted(len(episode.actions), "step")
        if self.measure.symbol == "time":
            return f"arrives after {steps}"
        if self.measure.symbol == "reward":
            return f"collects {episode.value:g} in {steps}"
        if self.threshold is not None:
            return f"is a violation, after {steps}"
        return f"{'satisfies' if episode.value else 'fails'} the formula, after {steps}"

    def to_json(self) -> str:
        episodes = {"violation": self.violation, "least": self.least, "greatest": self.greatest}
        content = {
            "model": self.model.name if self.model else self.simulator,
            "property": self.query,
            "method": self.method,
            "exact": False,
            "value": self.value if isinstance(self.value, bool) else number(self.value),
            "quantity": number(self.quantity),
            "arrival": self.arrival and number(self.arrival),
            "confidence": float(self.confidence),
            **{key: getattr(self, key) for key in ("runs", "seed", "fulfilled", "cut_off", "lost")},
            **{key: episode and asdict(episode) for key, episode in episodes.items()},
            "notes": self.notes,
            "agent_reading": self.agent_reading,
            **({"estimated": self.caveat.content()} if self.caveat else {}),
        }
        return document("check", content)

    def __rich__(self) -> RenderableType:
        answer = Text(self.headline(), "bold red" if self.value is False else "bold")
        parts = [Text("\n").join([answer, *map(Text, self.evidence())])]
        parts.append(Text(self.agent_reading, "dim"))
        return paragraphs([*parts, Text(str(self.caveat))] if self.caveat else parts)

    def _figure(self) -> "Figure":
        from verixrl.views.figures.sheet import GREY, add_headline, sheet
        from verixrl.views.scenes.scene import colour

        found = self.quantity
        with sheet(1.5) as drawing:
            add_headline(drawing, self.headline())
            axes = drawing.add_subplot()
            axes.plot([float(found.lower), float(found.upper)], [0, 0], "|-", color=colour(0))
            axes.plot(found.mean, 0, "o", color=colour(0))
            if self.threshold is not None:
                axes.axvline(float(self.threshold), color=GREY, linestyle="--", label="required")
                axes.legend()
            label = f"{_NOUNS[self.measure.symbol]}, from {counted(self.runs, 'run')}"
            axes.set(xlabel=label, yticks=[])
            axes.spines[["left", "top", "right"]].set_visible(False)
        return drawing

    def _page(self) -> "Page":
        from verixrl.views.figures.sheet import svg_address
        from verixrl.views.report.page import Page

        return Page(
            package=__package__,
            template="runs.html",
            name=self.simulator,
            model=None,
            scene=None,
            content={"command": "check", "found": self, "chart": svg_address(self._figure())},
        )


def concluded(
    query: str, criterion: Criterion, found: Statistics, simulator: str, agent_reading: str
) -> StatisticalResult:
    """Raises UndecidedError unless the runs answer the question."""
    runs, threshold = counted(found.runs, "run"), criterion.threshold
    if found.arrival and not found.fulfilled and not isinstance(found.value, bool):
        raise UndecidedError(
            f"none of {runs} arrives, so they have no mean. The chance of arriving is "
            f"{found.arrival.text()}. Ask for it with P=?."
        )
    if threshold is not None and not isinstance(found.value, bool):
        remedy = "Pass more `runs`, move the bound, or ask for the value with =?."
        if criterion.measure.symbol == "probability" and threshold in (0, 1):
            remedy = "Runs cannot show that something never happens. Move the bound, as to 0.999."
        elif found.lost:
            remedy = f"{found.lost:,} met states that the table lacks; sample more steps."
        example = (
            f" The episode with seed {found.violation.seed} counts against it."
            if found.violation
            else ""
        )
        raise UndecidedError(
            f"the requirement is undecided after {runs}: the {_NOUNS[criterion.measure.symbol]} is "
            f"{found.quantity.text()}.{example} {remedy}"
        )
    return StatisticalResult(
        **vars(found),
        query=query,
        model=None,
        simulator=simulator,
        agent_reading=agent_reading,
        measure=criterion.measure,
        threshold=threshold,
    )
