"""`find_options` and `verify_corridor`."""

from dataclasses import dataclass
from typing import Unpack

import numpy as np
from rich.console import RenderableType

from verixrl.core.errors import InputError
from verixrl.core.mdp import Mdp
from verixrl.core.rationals import Number, proportion
from verixrl.corridors.benchmark import Benchmark, single_start
from verixrl.corridors.cells import Corridor, Lattice
from verixrl.corridors.findings import Inspection, Survey, inspect, survey
from verixrl.corridors.options import Option
from verixrl.views.corridor_json import inspection_json, survey_json
from verixrl.views.corridor_text import (
    inspection_headline,
    inspection_view,
    survey_headline,
    survey_view,
)
from verixrl.views.tables import plain_text
from verixrl.worlds.loading import ModelFlags, ModelSource, open_model

MAX_TOP = 26


@dataclass(frozen=True, repr=False, kw_only=True)
class OptionsResult(Survey):
    """The options that were found. `print` shows what the command line shows."""

    forced_exact: bool

    def to_json(self) -> str:
        return survey_json(self, self.forced_exact)

    def __rich__(self) -> RenderableType:
        return survey_view(self)

    def __str__(self) -> str:
        return plain_text(self)

    def __repr__(self) -> str:
        return f"<OptionsResult {survey_headline(self)}>"


@dataclass(frozen=True, repr=False, kw_only=True)
class VerifyResult(Inspection):
    """One corridor's values, and the theorems checked on them."""

    forced_exact: bool

    def to_json(self) -> str:
        return inspection_json(self, self.forced_exact)

    def __rich__(self) -> RenderableType:
        return inspection_view(self)

    def __str__(self) -> str:
        return plain_text(self)

    def __repr__(self) -> str:
        return f"<VerifyResult {inspection_headline(self)}>"


def find_options(
    model: ModelSource,
    *,
    epsilon: Number = "0.9",
    top: int = 3,
    cell_size: int = 4,
    cells: int | None = None,
    all: bool = False,
    exact: bool = False,
    **flags: Unpack[ModelFlags],
) -> OptionsResult:
    """Find up to `top` distinct routes that keep `epsilon` of the best value, and verify each.

    Routes run to a goal, or have at most `cells` letters. `all` lists every such route instead
    (Algorithm 1). `exact` forces fractions on a model too large to get them by default.
    """
    share = proportion(epsilon, "epsilon")
    if not 1 <= top <= MAX_TOP:
        raise InputError(f"--top must be between 1 and {MAX_TOP}, not {top}.")
    mdp = open_model(model, flags)
    lattice = Lattice(mdp, cell_size)
    benchmark = Benchmark.optimal(mdp, exact)
    found = survey(benchmark, lattice, epsilon=share, top=top, cells=cells, lists_all=all)
    return OptionsResult(**vars(found), forced_exact=exact)


def verify_corridor(
    model: ModelSource,
    route: str | Option,
    *,
    cell_size: int = 4,
    exact: bool = False,
    **flags: Unpack[ModelFlags],
) -> VerifyResult:
    """Check Theorems 14 and 15 on one corridor, beside the true values."""
    mdp = open_model(model, flags)
    corridor = corridor_of(mdp, route, cell_size)
    found = inspect(Benchmark.optimal(mdp, exact), corridor, cell_size)
    return VerifyResult(**vars(found), forced_exact=exact)


def corridor_of(mdp: Mdp, route: str | Option, cell_size: int) -> Corridor:
    """An option brings its own corridor, which fits any model with the same states and start."""
    start = single_start(mdp)
    if isinstance(route, str):
        return Lattice(mdp, cell_size).parse(route, start)
    theirs = route.local.benchmark
    if theirs.start != start or not np.array_equal(theirs.mdp.valuations, mdp.valuations):
        raise InputError(
            f"option {route.name} was found on other states or from another start than those of "
            f"{mdp.name}. Pass its route, {route.corridor[:40]!r}, instead."
        )
    return route.local.corridor
