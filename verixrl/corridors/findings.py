"""The two corridor jobs, from a model to an answer that Storm has confirmed."""

from contextlib import ExitStack
from dataclasses import dataclass, field
from enum import Enum
from fractions import Fraction
from typing import Any

from verixrl.core.arrays import Ints
from verixrl.core.enclosure import Enclosure, Verdict
from verixrl.core.mdp import Mdp
from verixrl.core.parallel import Workers
from verixrl.core.progress import stage
from verixrl.corridors import search
from verixrl.corridors.benchmark import Benchmark
from verixrl.corridors.cells import Corridor, Lattice, steps_to_goal
from verixrl.corridors.cross_checks import arrival_checks, option_checks, value_checks
from verixrl.corridors.distinctness import are_distinct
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
from verixrl.corridors.solving import solve_all
from verixrl.corridors.substitutes import PolicyChoice
from verixrl.storm.cross_check import CrossCheck
from verixrl.storm.outcomes import Agreement, Coverage, UnsettledError
from verixrl.storm.values import attainable
from verixrl.worlds.fresh_runs import Caveat, Trial, caveat, until

DEFAULT_CELLS = 5
_TRIED_IN_SIMULATOR = 3


class Situation(Enum):
    FLEXIBLE = "flexible"
    """Several distinct options keep epsilon."""
    INFLEXIBLE = "inflexible"
    """One was found, and no other that is distinct from it."""
    ONE_ASKED_FOR = "one option was asked for"
    """No second option was looked for."""
    BELOW_EPSILON = "below epsilon"
    """No corridor that was found keeps epsilon; the nearest is shown."""
    NO_GOAL_REACHABLE = "no goal can be reached"
    NO_CORRIDOR = "no corridor fits"
    """The start lies on every edge of every cell that was tried."""
    NO_VALUE = "nothing to gain"
    AT_GOAL = "the start is a goal"


@dataclass(frozen=True, kw_only=True)
class Findings:
    model: Mdp
    optimal_value: Enclosure
    benchmark_value: Enclosure
    """What options are judged against: `optimal_value`, or the true value of the user's agent."""
    agent_estimate: float | None
    """The agent's own estimate of `benchmark_value`, if it has one."""
    options: tuple[Option, ...]
    cell_size: int
    benchmark: Benchmark = field(repr=False, compare=False)
    storm: Agreement
    storm_coverage: Coverage
    """Whether Storm started from the map or file, or checked only the solving."""
    caveat: Caveat | None
    """If the model was estimated from a simulator: how the options fare in the simulator."""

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
    def flexible(self) -> bool | None:
        """Whether a second, distinct option was found; None if none was looked for."""
        if self.situation is Situation.ONE_ASKED_FOR:
            return None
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
    may_shrink: bool,
    choose_policy: PolicyChoice | None,
    workers: Workers,
) -> Survey:
    """`choose_policy` gives each corridor that is found another policy than the optimal one.

    With `may_shrink`, whole routes get smaller cells than the lattice's where that parts them.
    """
    if cells is None and (lists_all or not benchmark.goal.any()):
        cells = DEFAULT_CELLS
    with _Confirmation(benchmark, workers) as confirmation:
        steps = steps_to_goal(benchmark.mdp)
        situation = _hindrance(benchmark, steps, cells)
        found = None if situation is None else search.Found([], [])
        if found is None and cells is None:
            found = search.whole_routes(benchmark, lattice, epsilon, top, may_shrink=may_shrink)
        if found is None:
            cells = cells or DEFAULT_CELLS
            found = search.short_routes(benchmark, lattice, epsilon, top, cells, lists_all)
        options = confirmation.options(found.corridors, epsilon, choose_policy)
    within = [option for option in options if option.within_epsilon is not Verdict.FAILS]
    names = {option.name for option in within}
    distinct = [options[place] for place in found.distinct if options[place].name in names]
    if choose_policy is not None:  # Distinctness was proved for the optimal policies only.
        distinct = _still_distinct(distinct)
    if within and top == 1:
        situation = Situation.ONE_ASKED_FOR
    elif within:
        situation = Situation.FLEXIBLE if len(distinct) > 1 else Situation.INFLEXIBLE
    elif options:
        situation = Situation.BELOW_EPSILON
    return Survey(
        **confirmation.fields(options, lattice.size),
        epsilon=epsilon,
        cells=cells,
        lists_all=lists_all,
        situation=situation or Situation.NO_CORRIDOR,
        partings=partings_of(tuple(distinct)),
        admitting_cell_size=found.admitting_cell_size,
    )


def inspect(
    benchmark: Benchmark,
    corridor: Corridor,
    cell_size: int,
    choose_policy: PolicyChoice | None = None,
) -> Inspection:
    with _Confirmation(benchmark, Workers()) as confirmation:
        options = confirmation.options([Local(benchmark, corridor)], None, choose_policy)
        spread = success_range(options[0].local)
    return Inspection(**confirmation.fields(options, cell_size), success_range=spread)


def _hindrance(benchmark: Benchmark, steps_to_goal: Ints, cells: int | None) -> Situation | None:
    steps = steps_to_goal[benchmark.start]
    if steps == 0:
        return Situation.AT_GOAL
    if steps < 0 and (benchmark.goal.any() or not benchmark.has_value):
        return Situation.NO_GOAL_REACHABLE
    return None if benchmark.has_value else Situation.NO_VALUE


def _trial(option: Option) -> Trial:
    local = option.local
    interior, terminal = map(
        local.benchmark.mdp.mask, (local.corridor.interior, local.corridor.terminal)
    )
    name = f"option {option.name} succeeds"
    return Trial(name, option.success, local.solution.choices, until(interior, terminal))


def _still_distinct(options: list[Option]) -> list[Option]:
    kept: list[Option] = []
    for option in options:
        if all(are_distinct(option.local, other.local) for other in kept):
            kept.append(option)
    return kept


class _Confirmation(ExitStack):
    """Storm checks the benchmark while corridors are being found, and then checks those.

    Leaving the block waits for Storm, and raises if it disagrees.
    """

    def __init__(self, benchmark: Benchmark, workers: Workers) -> None:
        super().__init__()
        self.benchmark, self.workers = benchmark, workers
        self.agreement = attainable(benchmark.mdp, benchmark.values)
        with ExitStack() as started:  # Solving for arrival may fail, or be interrupted.
            started.enter_context(stage("Checking with Storm"))
            self.storm = started.enter_context(CrossCheck(benchmark.mdp))
            self.storm.submit(value_checks(benchmark, self.agreement))
            self.storm.submit(arrival_checks(benchmark, self.agreement))
            self.push(started.pop_all())

    def options(
        self, corridors: list[Local], epsilon: Fraction | None, choose_policy: PolicyChoice | None
    ) -> tuple[Option, ...]:
        corridors = solve_all(self.benchmark, corridors, choose_policy, self.workers)
        checks = [each for local in corridors for each in option_checks(local, self.agreement)]
        self.storm.submit(checks, self.workers.cores)
        return tuple(
            option_of(name, local, epsilon, self.agreement)
            for name, local in zip(option_names(), corridors, strict=False)
        )

    def fields(self, options: tuple[Option, ...], cell_size: int) -> dict[str, Any]:
        if self.storm.agreement is Agreement.UNSETTLED:
            raise UnsettledError
        benchmark = self.benchmark
        return {
            "model": benchmark.mdp,
            "optimal_value": benchmark.optimum.mean(benchmark.mdp.initial),
            "benchmark_value": benchmark.value,
            "agent_estimate": benchmark.own_estimate,
            "benchmark": benchmark,
            "options": options,
            "cell_size": (options and options[0].local.corridor.named_size) or cell_size,
            "storm": self.agreement,
            "storm_coverage": self.storm.coverage,
            "caveat": caveat(benchmark.mdp, map(_trial, options[:_TRIED_IN_SIMULATOR])),
        }
