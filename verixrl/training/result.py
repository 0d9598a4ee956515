"""A training run, for the terminal and as JSON."""

from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

from rich.console import RenderableType
from rich.text import Text

from verixrl.core.enclosure import Enclosure
from verixrl.core.mdp import Mdp
from verixrl.core.policy import Policy
from verixrl.core.rationals import written
from verixrl.formats.documents import document, number
from verixrl.simulators.fresh_runs import Caveat
from verixrl.views.numbers import counted, percent
from verixrl.views.results import Printed
from verixrl.views.tables import paragraphs, table


@dataclass(frozen=True, repr=False, kw_only=True)
class TrainResult(Printed):
    """A learned agent, to pass wherever a policy is wanted.

    Values are those of the start: for the model's rewards, or for fulfilling the formula.
    """

    model: Mdp
    policy: Policy
    """A policy of `model` or, if the formula needs memory, of the product."""
    formula: str | None
    scope: str = ""
    """Beside a task, how long G lasts."""
    seed: int
    sweeps: int
    samples: int
    temperature: Fraction
    noise: Fraction
    estimate: float
    """The learner's own estimate of the best value."""
    value: Enclosure
    """The agent's true discounted value."""
    optimal_value: Enclosure
    satisfaction: Enclosure | None
    """The probability that the agent fulfils the formula."""
    files: tuple[Path, ...]
    caveat: Caveat | None
    """Set if the model was estimated from a simulator."""

    @property
    def needs_memory(self) -> bool:
        return self.policy.model is not self.model

    def headline(self) -> str:
        kind = (
            f"softmax (temperature {written(self.temperature)})" if self.temperature else "greedy"
        )
        noise = f" with noise {written(self.noise)}" if self.noise else ""
        task = f" for {self.formula}" if self.formula else ""
        name = (
            f"{self.model.name} (a sampled model, so figures are estimates)"
            if self.caveat
            else self.model.name
        )
        headline = f"{name}: learned a {kind} agent{noise}{task}."
        if self.satisfaction is not None:
            return (
                f"{headline} It fulfils the formula with probability {percent(self.satisfaction)}."
            )
        if self.optimal_value.lower > 0 and self.value.lower >= 0:
            kept = (self.value / self.optimal_value).clamped(0, 1)
            return f"{headline} It gets {percent(kept)} of the best value."
        return headline

    def to_json(self) -> str:
        return document(
            "train",
            {
                "model": self.model.name,
                "formula": self.formula,
                "needs_memory": self.needs_memory,
                "seed": self.seed,
                "sweeps": self.sweeps,
                "samples": self.samples,
                "temperature": written(self.temperature),
                "noise": written(self.noise),
                "value": number(self.value),
                "optimal_value": number(self.optimal_value),
                "estimate": self.estimate,
                "satisfaction": self.satisfaction and number(self.satisfaction),
                "files": [str(path) for path in self.files],
                **({"estimated": self.caveat.content()} if self.caveat else {}),
            },
        )

    def __rich__(self) -> RenderableType:
        status = "estimate" if self.caveat else "proven"
        rows = [
            ("the agent's", self.value.text(), status),
            ("the best possible", self.optimal_value.text(), status),
            ("the best, as learned", f"{self.estimate:.6g}", "estimate"),
        ]
        effort = f"{counted(self.samples, 'sample')} in {counted(self.sweeps, 'sweep')}"
        notes = [f"{effort}, seed {self.seed}."]
        notes += filter(None, [self.scope])
        if self.needs_memory:
            notes.append("The formula needs memory, so the agent is a policy of the product model.")
        notes += [f"Wrote {path}" for path in self.files]
        return paragraphs(
            [
                Text(self.headline()),
                table([f"value at gamma {written(self.model.gamma)}", ">", ""], rows),
                Text("\n".join(notes)),
                *([Text(str(self.caveat))] if self.caveat else []),
            ]
        )
