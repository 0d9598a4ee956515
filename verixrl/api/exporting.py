"""`export`: a model, a local problem or a policy's chain, with properties that give our numbers."""

import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Unpack

import numpy as np
from rich.text import Text

from verixrl.api.options import corridor_of
from verixrl.core.enclosure import Enclosure
from verixrl.core.errors import InputError
from verixrl.core.mdp import Mdp
from verixrl.core.progress import stage
from verixrl.corridors import programs
from verixrl.corridors.benchmark import Benchmark
from verixrl.corridors.local import Local
from verixrl.corridors.options import Option, success_range
from verixrl.formats.documents import document
from verixrl.formats.files import write_files
from verixrl.formats.prism import Program, discounted, program_of, value_query
from verixrl.formats.prism.properties import Property, properties_text
from verixrl.solvers import EXACT_LIMIT, optimum, reach_probability
from verixrl.storm.isolation import isolated
from verixrl.storm.text import converted
from verixrl.worlds.loading import ModelFlags, ModelSource, open_model

_PRISM_SUFFIXES = (".prism", ".nm", ".pm")
_STORM_SUFFIXES = (".jani", ".drn")


@dataclass(frozen=True)
class ExportResult:
    files: tuple[Path, ...]

    def to_json(self) -> str:
        return document("export", {"files": [str(path) for path in self.files]})

    def __rich__(self) -> Text:
        return Text("\n".join(f"Wrote {path}" for path in self.files))


@dataclass(frozen=True)
class _Subject:
    """What to write: a program, a question about it as it is, and its discounted value."""

    program: Program
    properties: list[Property]
    value_name: str
    value: Enclosure


def export(
    model: ModelSource,
    output: str | os.PathLike[str],
    *,
    route: str | Option | None = None,
    chain: bool = False,
    cell_size: int = 4,
    exact: bool = False,
    **flags: Unpack[ModelFlags],
) -> ExportResult:
    """Write PRISM, JANI or DRN, by the suffix of `output`, with a `.props` file beside it.

    With `route`, write that corridor's local problem or, with `chain`, the chain that its
    alternative policy induces. The discounted value comes from a second pair of files.
    """
    path = Path(output)
    suffix = path.suffix.lower()
    if suffix not in _PRISM_SUFFIXES + _STORM_SUFFIXES:
        raise InputError.at(path, None, "unknown format. End the name in .prism, .jani or .drn.")
    if chain and route is None:
        raise InputError("--chain needs --route: it is the chain of that route's policy.")
    mdp = open_model(model, flags)
    if route is None:
        subject = _whole_model(mdp, exact)
    else:
        corridor = corridor_of(mdp, route, cell_size)
        subject = _corridor(Local(Benchmark.optimal(mdp, exact), corridor).sharpened(), chain)
    stopping = discounted(subject.program)
    value = Property(subject.value_name, value_query(stopping), subject.value)
    files: dict[Path, str | bytes] = {}
    with stage("Writing the model"):
        for target, program, properties in (
            (path, subject.program, subject.properties),
            (path.with_suffix(f".discounted{path.suffix}"), stopping, [value]),
        ):
            text = program.text()
            files[target] = (
                isolated(partial(converted, text, suffix)) if suffix in _STORM_SUFFIXES else text
            )
            files[target.with_suffix(".props")] = properties_text(program, target.name, properties)
    write_files(files, [mdp.source])
    return ExportResult(tuple(files))


def _whole_model(mdp: Mdp, exact: bool) -> _Subject:
    program, properties = program_of(mdp), []
    if "goal" in mdp.labels:
        goal, chance = mdp.labels["goal"], None
        live = np.flatnonzero(~goal & ~mdp.absorbing)
        # No command reports this number, and without a discount it can take very long.
        if len(live) <= EXACT_LIMIT // 4 and mdp.mask(live)[list(mdp.initial)].all():
            solution = reach_probability(mdp, live, goal)
            chance = solution.values.mean({solution.at(s): p for s, p in mdp.initial.items()})
        query = program.query("P", f'F "{program.label_names["goal"]}"')
        properties.append(Property("The best chance of reaching a goal", query, chance))
    with stage(f"Solving {mdp.n_states:,} states"):
        value = optimum(mdp, exact or None).values.mean(mdp.initial)
    return _Subject(program, properties, "The best value, V*", value)


def _corridor(local: Local, chain: bool) -> _Subject:
    model = program_of(local.benchmark.mdp)
    if chain:
        program = programs.alternative_chain(model, local)
        chance = "The success probability", local.at_start(local.success)
        value = "The alternative policy's true value", local.at_start(local.alternative)
    else:
        program = programs.local_problem(model, local)
        chance = "The best success probability of any policy", success_range(local).best
        value = "The local value, V_L*", local.at_start(local.solution)
    return _Subject(
        program, [Property(chance[0], programs.success_query(program), chance[1])], *value
    )
