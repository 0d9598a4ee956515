"""`find_options` and `verify_corridor`."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from typing import Unpack

import numpy as np

from verixrl.agents.loading import PolicySource, optional_policy
from verixrl.core.errors import InputError
from verixrl.core.mdp import Mdp
from verixrl.core.parallel import Workers
from verixrl.core.rationals import Number, proportion
from verixrl.corridors import substitutes
from verixrl.corridors.benchmark import Benchmark, single_start
from verixrl.corridors.cells import DEFAULT_CELL_SIZE, Corridor, Lattice, corridor_where, split
from verixrl.corridors.enumeration import MAX_CELLS
from verixrl.corridors.findings import inspect, survey
from verixrl.corridors.options import Option
from verixrl.corridors.result import OptionsResult, VerifyResult
from verixrl.corridors.substitutes import PolicyChoice
from verixrl.views.results import recorded
from verixrl.worlds.flags import ModelFlags
from verixrl.worlds.loading import ModelSource, open_model

MAX_TOP = 26


@recorded
def find_options(
    model: ModelSource,
    *,
    epsilon: Number = "0.9",
    top: int = 3,
    cell_size: int | None = None,
    cells: int | None = None,
    all: bool = False,
    policy: "PolicySource | None" = None,
    action_order: str | Sequence[str] | None = None,
    learn: bool = False,
    seed: int | None = None,
    safest: bool = False,
    exact: bool = False,
    jobs: int | None = None,
    executor: Executor | None = None,
    **flags: Unpack[ModelFlags],
) -> OptionsResult:
    """Find up to `top` distinct routes that keep `epsilon` of the best value, and verify each.

    Routes run to a goal, or have at most `cells` letters. `all` lists every such route instead
    (Algorithm 1). With `policy`, that agent's true value takes the best value's place. With
    `learn`, each corridor's policy is Q-learned from samples, and then evaluated on the model.
    With `safest`, it gives up value, down to `epsilon`, to succeed more often.
    Without a `cell_size`, cells have side 4, or less where that tells routes apart.
    `exact` forces fractions on a model too large to get them by default.
    """
    share, workers = proportion(epsilon, "epsilon"), Workers(jobs, executor)
    if not 1 <= top <= MAX_TOP:
        raise InputError(f"--top must be between 1 and {MAX_TOP}, not {top}.")
    if cells is not None and not 1 <= cells <= MAX_CELLS:
        raise InputError(f"--cells must be between 1 and {MAX_CELLS}, not {cells}.")
    if learn and safest:
        raise InputError("give only one of --learn and --safest.")
    choose_policy = _learner(learn, seed)
    if safest:
        choose_policy = partial(substitutes.safest, epsilon=share)
    mdp = open_model(model, flags)
    lattice = Lattice(mdp, DEFAULT_CELL_SIZE if cell_size is None else cell_size)
    single_start(mdp)
    found = survey(
        _benchmark(mdp, policy, action_order, exact),
        lattice,
        epsilon=share,
        top=top,
        cells=cells,
        lists_all=all,
        may_shrink=cell_size is None,
        choose_policy=choose_policy,
        workers=workers,
    )
    return replace(found, forced_exact=exact)


@recorded
def verify_corridor(
    model: ModelSource,
    route: str | Option | None = None,
    *,
    interior: str | None = None,
    terminal: str | None = None,
    cell_size: int = DEFAULT_CELL_SIZE,
    policy: "PolicySource | None" = None,
    action_order: str | Sequence[str] | None = None,
    learn: bool = False,
    seed: int | None = None,
    parametric: str | None = None,
    success: Number | None = None,
    exact: bool = False,
    **flags: Unpack[ModelFlags],
) -> VerifyResult:
    """Check Theorems 14 and 15 on one corridor, beside the true values.

    The corridor is a `route`, an option found earlier, or two expressions. `parametric="slip"`
    adds closed forms, and `success` the slips at which that probability is reached.
    """
    if not (route is None) == (interior is not None) == (terminal is not None):
        raise InputError("give the corridor either by --route, or by --interior and --terminal.")
    mdp = open_model(model, flags)
    corridor = (
        corridor_where(mdp, interior or "", terminal or "")
        if route is None
        else corridor_of(mdp, route, cell_size)
    )
    choose_policy = _learner(learn, seed)
    found = inspect(
        _benchmark(mdp, policy, action_order, exact), corridor, cell_size, choose_policy
    )
    forms = None
    if parametric is not None or success is not None:
        from verixrl.corridors.closed_forms.derivation import closed_forms

        forms = closed_forms(found.option, parametric or "slip", success=success)
    return replace(found, forced_exact=exact, closed_forms=forms)


def _learner(learn: bool, seed: int | None) -> PolicyChoice | None:
    if seed is not None and not (learn and seed >= 0):
        raise InputError("--seed needs --learn, and must not be negative.")
    return partial(substitutes.learned, seed=seed or 0) if learn else None


def _benchmark(
    mdp: Mdp, agent: "PolicySource | None", order: str | Sequence[str] | None, exact: bool
) -> Benchmark:
    # The agent takes over wherever a corridor ends, which may be far from its own route.
    return Benchmark.of(mdp, optional_policy(mdp, agent, order, everywhere=True), exact)


def corridor_of(mdp: Mdp, route: str | Option, cell_size: int) -> Corridor:
    """An option brings its own corridor, which fits any model with the same states and start."""
    if isinstance(route, str):
        return Lattice(mdp, cell_size).parse(route, single_start(mdp))
    theirs = route.local.benchmark
    if theirs.mdp.initial != mdp.initial or not np.array_equal(
        theirs.mdp.valuations, mdp.valuations
    ):
        raise InputError(
            f"option {route.name} was found on other states or from another start than those of "
            f"{mdp.name}. Pass its route, {route.corridor[:40]!r}, instead."
        )
    corridor = route.local.corridor
    interior, terminal = split(mdp, corridor.states, np.isin(corridor.states, corridor.terminal))
    if mdp.is_initial[terminal].any():
        raise InputError(f"the start of {mdp.name} is a goal, so it has no route. Change --goal.")
    return replace(corridor, interior=interior, terminal=terminal, cell_size=None)
