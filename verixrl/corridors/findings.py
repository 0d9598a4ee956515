"""The two corridor jobs, from a model to an answer that Storm has confirmed."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from fractions import Fraction

from verixrl.core.enclosure import Enclosure, Verdict
from verixrl.core.mdp import Mdp
from verixrl.core.progress import stage
from verixrl.corridors import search
from verixrl.corridors.benchmark import Benchmark
from verixrl.corridors.cells import Corridor, Lattice
from verixrl.corridors.claims import Claims
from verixrl.corridors.local import Local
from verixrl.corridors.options import (
    Option,
    Parting,
    SuccessRange,
    option_names,
    option_of,
    partings_of,
    success_range,
)
from verixrl.solvers.graph import steps_to
from verixrl.storm.opinion import Agreement, confirming

DEFAULT_CELLS = 5


class Situation(Enum):
    FLEXIBLE = "flexible"
    """Several distinct options keep epsilon."""
    INFLEXIBLE = "inflexible"
    """One was found, and no other that is distinct from it."""
    BELOW_EPSILON = "below epsilon"
    """No corridor that was found keeps epsilon; the nearest is shown."""
    NO_GOAL_REACHABLE = "no goal can be reached"
    NO_VALUE = "nothing to gain"
    AT_GOAL = "the start is a goal"


@dataclass(frozen=True, kw_only=True)
class Findings:
    model: Mdp
    optimal_value: Enclosure
    options: tuple[Option, ...]
    cell_size: int
    storm: Agreement

    @property
    def verified(self) -> bool:
        return all(option.verified for option in self.options)


@dataclass(frozen=True, kw_only=True)
class Survey(Findings):
    """What `options` finds."""

    epsilon: Fraction
    cells: int | None
    """The most letters in a route; None for whole routes to a goal."""
    lists_all: bool
    situation: Situation
    partings: tuple[Parting, ...]
    admitting_cell_size: int | None
    """If the option is below epsilon, a cell size at which one is not."""

    @property
    def flexible(self) -> bool:
        return self.situation is Situation.FLEXIBLE


@dataclass(frozen=True, kw_only=True)
class Inspection(Findings):
    """What `verify` finds about one corridor."""

    success_range: SuccessRange

    @property
    def option(self) -> Option:
        return self.options[0]


def survey(
    benchmark: Benchmark,
    lattice: Lattice,
    *,
    epsilon: Fraction,
    top: int,
    cells: int | None,
    lists_all: bool,
) -> Survey:
    mdp, start = benchmark.mdp, benchmark.start
    if cells is None and (lists_all or not benchmark.goal.any()):
        cells = DEFAULT_CELLS
    found, situation = search.Found([], []), Situation.NO_GOAL_REACHABLE

    def find() -> list[Local]:
        nonlocal found, situation
        steps = steps_to(mdp, benchmark.goal)
        if benchmark.goal[start]:
            situation = Situation.AT_GOAL
        elif not benchmark.has_value:
            situation = Situation.NO_VALUE if steps[start] > 0 else Situation.NO_GOAL_REACHABLE
        elif cells is not None:
            found = search.short_routes(benchmark, lattice, epsilon, top, cells, lists_all)
        elif steps[start] > 0:
            found = search.whole_routes(benchmark, lattice, epsilon, top, steps)
        return found.corridors

    agreement, options = _confirmed(benchmark, find, epsilon)
    if options and options[0].within_epsilon is Verdict.FAILS:
        situation = Situation.BELOW_EPSILON
    elif options:
        situation = Situation.FLEXIBLE if len(found.distinct) > 1 else Situation.INFLEXIBLE
    return Survey(
        model=mdp,
        optimal_value=benchmark.value,
        options=options,
        cell_size=lattice.size,
        storm=agreement,
        epsilon=epsilon,
        cells=cells,
        lists_all=lists_all,
        situation=situation,
        partings=partings_of(tuple(options[place] for place in found.distinct)),
        admitting_cell_size=found.admitting_cell_size,
    )


def inspect(benchmark: Benchmark, corridor: Corridor, cell_size: int) -> Inspection:
    local = Local(benchmark, corridor).sharpened()
    agreement, options = _confirmed(benchmark, lambda: [local], None)
    return Inspection(
        model=benchmark.mdp,
        optimal_value=benchmark.value,
        options=options,
        cell_size=cell_size,
        storm=agreement,
        success_range=success_range(local),
    )


def _confirmed(
    benchmark: Benchmark, find: Callable[[], list[Local]], epsilon: Fraction | None
) -> tuple[Agreement, tuple[Option, ...]]:
    """Storm checks V* while the corridors are being found, and then checks those."""
    agreement, claims = Agreement.attainable(benchmark.mdp, benchmark.values), Claims(benchmark)
    with stage("Checking with Storm"), confirming(claims.of_benchmark(), agreement):
        corridors, options = find(), []
        with stage("Proving the options' values", len(corridors)) as advance:
            for name, local in zip(option_names(), corridors, strict=False):
                options.append(option_of(name, local, epsilon, agreement))
                advance(1)
        each = [claim for local in corridors for claim in claims.of_option(local)]
        with confirming(each, agreement, workers=min(os.cpu_count() or 1, 4)):
            return agreement, tuple(options)
