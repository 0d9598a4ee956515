"""A run of sampling, for the terminal and as JSON."""

import numpy as np
from rich.console import RenderableType
from rich.text import Text

from verixrl.formats.documents import document
from verixrl.views.numbers import counted
from verixrl.views.tables import paragraphs, table
from verixrl.worlds.sampled import Sampled


def sampling_headline(run: Sampled) -> str:
    return (
        f"{run.model.name}: {counted(run.model.n_states, 'state')}, estimated from "
        f"{counted(len(run.recording.starts), 'episode')}."
    )


def sampling_view(run: Sampled) -> RenderableType:
    model, setup = run.model, run.recording.setup
    opening = sampling_headline(run)
    if run.files:
        opening += f" Wrote {' and '.join(map(str, run.files))}."
    if run.agent:
        opening += f" {run.agent.reading}"
    if run.interrupted:
        opening += " Interrupted: --resume carries on from here."
    parts: list[RenderableType] = [Text(opening)]
    if setup.bins:
        seen = (len(set(column)) for column in model.valuations.T.tolist())
        rows = [
            (each.name, each.index, f"{each.low:g}", f"{each.high:g}", each.count, count)
            for each, count in zip(setup.bins, seen, strict=False)
        ]
        parts.append(table(["variable", ">entry", ">from", ">to", ">bins", ">seen"], rows))
    if any(name != str(value) for name, value in setup.actions.items()):
        values = [", ".join(f"{x:g}" for x in np.ravel(each)) for each in setup.actions.values()]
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
    return paragraphs([*parts, Text(str(run.caveat))])


def sampling_json(run: Sampled) -> str:
    content = {
        "states": run.model.n_states,
        "files": list(map(str, run.files)),
        "agent_reading": run.agent and run.agent.reading,
        "interrupted": run.interrupted,
        "estimated": run.caveat.content(),
    }
    return document("sampling", content)
