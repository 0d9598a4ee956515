"""A run of sampling, for the terminal and as JSON."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from rich.console import RenderableType
from rich.text import Text

from verixrl.core.mdp import Mdp
from verixrl.core.policy import Policy
from verixrl.formats.documents import document
from verixrl.simulators.fresh_runs import Caveat
from verixrl.simulators.recordings import Recording
from verixrl.views.numbers import counted
from verixrl.views.results import Printed
from verixrl.views.tables import paragraphs, table


@dataclass(frozen=True, repr=False, kw_only=True)
class SampleResult(Printed):
    """An estimated model, with the agent that was recorded in it."""

    model: Mdp
    agent: Policy | None
    """How often the agent took each action in each state."""
    caveat: Caveat
    recording: Recording
    files: tuple[Path, ...]
    interrupted: bool

    def headline(self) -> str:
        return (
            f"{self.model.name}: {counted(self.model.n_states, 'state')}, estimated from "
            f"{counted(len(self.recording.starts), 'episode')}."
        )

    def to_json(self) -> str:
        content = {
            "states": self.model.n_states,
            "files": list(map(str, self.files)),
            "agent_reading": self.agent and self.agent.reading,
            "interrupted": self.interrupted,
            "estimated": self.caveat.content(),
        }
        return document("sampling", content)

    def __rich__(self) -> RenderableType:
        model, setup = self.model, self.recording.setup
        opening = self.headline()
        if self.files:
            opening += f" Wrote {' and '.join(map(str, self.files))}."
        if self.agent:
            opening += f" {self.agent.reading}"
        if self.interrupted:
            opening += " Interrupted: `resume` carries on from here."
        parts: list[RenderableType] = [Text(opening)]
        if setup.bins:
            seen = (len(set(column)) for column in model.valuations.T.tolist())
            rows = [
                (each.name, each.index, f"{each.low:g}", f"{each.high:g}", each.count, count)
                for each, count in zip(setup.bins, seen, strict=False)
            ]
            parts.append(table(["variable", ">entry", ">from", ">to", ">bins", ">seen"], rows))
        if any(name != str(value) for name, value in setup.actions.items()):
            values = [
                ", ".join(f"{x:g}" for x in np.ravel(each)) for each in setup.actions.values()
            ]
            parts.append(table(["action", "value"], zip(setup.actions, values, strict=True)))
        labels = [
            (
                name,
                f"{mask[:-1].sum():,}" if mask[:-1].any() else "never seen",
                "yes" * int(mask[-1]),
            )
            for name, mask in model.labels.items()
            if name != "unvisited"
        ]
        parts.append(table(["label", ">states", "assumed where unvisited"], labels))
        return paragraphs([*parts, Text(str(self.caveat))])
