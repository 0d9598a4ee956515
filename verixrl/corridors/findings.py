"""The two corridor jobs, from a model to an answer that Storm has confirmed."""

from contextlib import ExitStack
from fractions import Fraction
from typing import TypedDict

from verixrl.core.arrays import Ints
from verixrl.core.enclosure import Verdict
from verixrl.core.mdp import Mdp
from verixrl.core.parallel import Workers
from verixrl.core.progress import stage
from verixrl.corridors import search
from verixrl.corridors.cells import Corridor, Lattice, steps_to_goal
from verixrl.corridors.cross_checks import arrival_checks, option_checks, value_checks
from verixrl.corridors.distinctness import are_distinct
from verixrl.corridors.local import LocalProblem
from verixrl.corridors.options import (
    Option,
    option_names,
    option_of,
    partings_of,
    success_range,
)
from verixrl.corridors.reference import Reference
from verixrl.corridors.result import OptionsResult, VerifyResult
from verixrl.corridors.situation import Situation
from verixrl.corridors.solving import solve_all
from verixrl.corridors.substitutes import PolicyChoice
from verixrl.storm.cross_check import CrossCheck
from verixrl.storm.outcomes import Agreement, Coverage, UnsettledError
from verixrl.storm.values import attainable

DEFAULT_CELLS = 5


def checked_options(
    reference: Reference,
    lattice: Lattice,
    *,
    epsilon: Fraction,
    top: int,
    cells: int | None,
    lists_all: bool,
    may_shrink: bool,
    choose_policy: PolicyChoice | None,
    workers: Workers,
) -> OptionsResult:
    """`choose_policy` gives each corridor that is found another policy than the optimal one.

    With `may_shrink`, whole routes get smaller cells than the lattice's where that parts them.
    """
    if cells is None and (lists_all or not reference.goal.any()):
        cells = DEFAULT_CELLS
    with _OptionCheck(reference, workers) as check:
        steps = steps_to_goal(reference.model)
        situation = _why_no_routes(reference, steps, cells)
        found = None if situation is None else search.Found([], [])
        if found is None and cells is None:
            found = search.whole_routes(reference, lattice, epsilon, top, may_shrink=may_shrink)
        if found is None:
            cells = cells or DEFAULT_CELLS
            found = search.short_routes(reference, lattice, epsilon, top, cells, lists_all)
        options = check.options(found.corridors, epsilon, choose_policy)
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
    return OptionsResult(
        **check.fields(options, lattice.size),
        epsilon=epsilon,
        cells=cells,
        lists_all=lists_all,
        situation=situation or Situation.NO_CORRIDOR,
        partings=partings_of(tuple(distinct)),
        admitting_cell_size=found.admitting_cell_size,
    )


def checked_corridor(
    reference: Reference,
    corridor: Corridor,
    cell_size: int,
    choose_policy: PolicyChoice | None = None,
) -> VerifyResult:
    with _OptionCheck(reference, Workers()) as check:
        options = check.options([LocalProblem(reference, corridor)], None, choose_policy)
        spread = success_range(options[0].local)
    return VerifyResult(**check.fields(options, cell_size), success_range=spread)


def checked_optimum(mdp: Mdp, exact: bool) -> Reference:
    reference = Reference.of(mdp, None, exact)
    with _OptionCheck(reference, Workers()):
        return reference


def _why_no_routes(
    reference: Reference, steps_to_goal: Ints, cells: int | None
) -> Situation | None:
    steps, excluded = steps_to_goal[reference.start], reference.model.excluded
    if excluded is not None and steps < 0:
        has_goal = "goal" in reference.model.labels
        if has_goal or excluded[reference.start]:
            return Situation.NO_GOAL_REACHABLE
    if steps == 0:
        return Situation.AT_GOAL
    if steps < 0 and (reference.goal.any() or not reference.has_value):
        return Situation.NO_GOAL_REACHABLE
    return None if reference.has_value else Situation.NO_VALUE


def _still_distinct(options: list[Option]) -> list[Option]:
    kept: list[Option] = []
    for option in options:
        if all(are_distinct(option.local, other.local) for other in kept):
            kept.append(option)
    return kept


class _Fields(TypedDict):
    """What both results have."""

    model: Mdp
    reference: Reference
    options: tuple[Option, ...]
    cell_size: int
    storm: Agreement
    storm_coverage: Coverage


class _OptionCheck(ExitStack):
    """Storm checks the reference while corridors are being found, and then checks those.

    Leaving the block waits for Storm, and raises if it disagrees.
    """

    def __init__(self, reference: Reference, workers: Workers) -> None:
        super().__init__()
        self.reference, self.workers = reference, workers
        self.agreement = attainable(reference.model, reference.values)
        with ExitStack() as started:  # Solving for arrival may fail, or be interrupted.
            started.enter_context(stage("Checking with Storm"))
            self.storm = started.enter_context(CrossCheck(reference.model))
            self.storm.submit(value_checks(reference, self.agreement))
            self.storm.submit(arrival_checks(reference, self.agreement))
            self.push(started.pop_all())

    def options(
        self,
        corridors: list[LocalProblem],
        epsilon: Fraction | None,
        choose_policy: PolicyChoice | None,
    ) -> tuple[Option, ...]:
        corridors = solve_all(self.reference, corridors, choose_policy, self.workers)
        checks = [each for local in corridors for each in option_checks(local, self.agreement)]
        self.storm.submit(checks, self.workers.cores)
        return tuple(
            option_of(name, local, epsilon, self.agreement)
            for name, local in zip(option_names(), corridors, strict=False)
        )

    def fields(self, options: tuple[Option, ...], cell_size: int) -> _Fields:
        if self.storm.agreement is Agreement.UNSETTLED:
            raise UnsettledError
        reference = self.reference
        return {
            "model": reference.model,
            "reference": reference,
            "options": options,
            "cell_size": (options[0].local.corridor.named_size if options else 0) or cell_size,
            "storm": self.agreement,
            "storm_coverage": self.storm.coverage,
        }
