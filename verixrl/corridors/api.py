"""`find_options` and `verify_corridor`."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from typing import TypeVar, Unpack

import numpy as np

from verixrl.agents.loading import PolicySource, optional_policy
from verixrl.core.errors import InputError
from verixrl.core.mdp import Mdp, time_limit_of
from verixrl.core.parallel import Workers
from verixrl.core.policy import Policy
from verixrl.core.rationals import Number, proportion
from verixrl.corridors import substitutes
from verixrl.corridors.cells import DEFAULT_CELL_SIZE, Corridor, Lattice, corridor_where, split
from verixrl.corridors.enumeration import MAX_CELLS
from verixrl.corridors.findings import checked_corridor, checked_optimum, checked_options
from verixrl.corridors.options import Option
from verixrl.corridors.reference import Reference, ending_at_goals, single_start
from verixrl.corridors.refinement import refined, tried
from verixrl.corridors.result import CorridorResult, OptionsResult, VerifyResult
from verixrl.corridors.substitutes import PolicyChoice
from verixrl.corridors.time_limits import within_limit
from verixrl.corridors.wishes import Wishes
from verixrl.views.results import recorded
from verixrl.worlds.flags import ModelFlags
from verixrl.worlds.loading import ModelSource, open_model

MAX_TOP = 26
_Found = TypeVar("_Found", bound=CorridorResult)


@recorded
def find_options(
    model: ModelSource,
    *,
    epsilon: Number = "0.9",
    top: int = 3,
    cell_size: int | None = None,
    cells: int | None = None,
    all: bool = False,
    avoid: str | None = None,
    via: str | None = None,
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
    """Find distinct near-optimal routes, and verify each.

    The search looks for one option for each *way*. Two routes take the same way if they pass each
    large obstacle on the same side and end at the same group of goals. An obstacle is a patch of
    walls or holes that does not touch the map's edge. It is large from three tiles and a twentieth
    of the route's length. A *door* is a gap of one or two tiles between large obstacles, or
    between one and the edge.

    1. Each step is priced by the share of value that it gives up. Each way gets its cheapest path.
    2. A path is covered with cells. More are added where the corridor loses over an estimated 1% of
        its value (0.3% for the best route), but cells with another door only as a last resort.
        Added cells that the policy hardly visits are dropped again.
    3. Where corridors overlap too much or hold another door, their paths are moved apart.
    4. If that fails, or a lone corridor covers most of the model, cells of side 3 and then 2 are
        tried, unless `cell_size` is given.
    5. Further options are detours round smaller obstacles. A map with more than `top` + 5 ways,
        such as a city, gets all its options after the first as detours.

    Two options pass every large obstacle alike only if there would otherwise be a single option, it
    takes no door, and `top` exceeds the number of large obstacles by two or more. Estimates only
    suggest corridors. Whether one keeps `epsilon`, and whether it is distinct, is proved.

    With `avoid` or `via`, a run that breaks the condition is lost there, as in a hole. No corridor
    holds such a state, and a step that may enter a goal against it gets no positive reward. With
    `via`, the states of an option's `policy` have one more variable, `passed`.

    `safest` chooses from a series of ever more patient policies, so a safer one may exist.
    `safest_success` encloses the greatest success of any policy that keeps `epsilon` in the
    corridor, with memory and chance too. Its upper end is a Lagrangian bound.

    Args:
        model: Anything that `load` opens.
        epsilon: The share of the best value that an option must keep.
        top: The most options to find.
        cell_size: The side of a cell. By default 4, or less where that tells routes apart.
        cells: End routes after this many cells, not at a goal.
        all: List every such route (Algorithm 1), not only distinct ones.
        avoid: A condition on the states that a route must never enter.
        via: A condition on states, one of which it must pass before a goal.
        policy: An agent whose true value takes the best value's place.
        action_order: The actions of the agent's columns or numbers, if not in the model's order.
        learn: Q-learn each corridor's policy from samples, and then evaluate it on the model.
        seed: The seed of that learning.
        safest: Give up value, down to `epsilon`, to succeed more often.
        exact: Use fractions on a model too large to get them by default.
        jobs: How many local cores to use; by default, all.
        executor: Where to run independent work instead.
        **flags: The model flags, as for `load`.

    Returns:
        The options, best first. Each is an `Agent`.

    Raises:
        InputError: If an input is wrong, or the model has several starts or no coordinates.
        DisagreementError: If Storm finds other values.

    Examples:
        >>> [option.description for option in verixrl.find_options("two-ways").options]
        ['east, then south', 'south, then east']
    """
    share, workers = proportion(epsilon, "epsilon"), Workers(jobs, executor)
    if not 1 <= top <= MAX_TOP:
        raise InputError(f"`top` must be between 1 and {MAX_TOP}, not {top}.")
    if cells is not None and not 1 <= cells <= MAX_CELLS:
        raise InputError(f"`cells` must be between 1 and {MAX_CELLS}, not {cells}.")
    if learn and safest:
        raise InputError("give only one of `learn` and `safest`.")
    choose_policy = _learner(learn, seed)
    if safest:
        choose_policy = partial(substitutes.safest, epsilon=share)
    mdp = ending_at_goals(open_model(model, flags, workers=workers))
    lattice = Lattice(mdp, DEFAULT_CELL_SIZE if cell_size is None else cell_size)
    single_start(mdp)

    def search(on: Mdp, agent: Policy | None) -> OptionsResult:
        found = checked_options(
            Reference.of(on, agent, exact),
            lattice if on is mdp else Lattice(on, lattice.size),
            epsilon=share,
            top=top,
            cells=cells,
            lists_all=all,
            may_shrink=cell_size is None,
            choose_policy=choose_policy,
            workers=workers,
        )
        return within_limit(found, time_limit_of(mdp))

    agent, wishes = _agent(mdp, policy, action_order), Wishes.of(mdp, avoid, via)
    found = _wishing(search, wishes, agent, exact) if wishes else refined(search, mdp, agent)
    if safest and not found.caveat:
        bounded = (
            replace(each, safest_success=substitutes.safest_success(each.local, share))
            for each in found.options
        )
        found = replace(found, options=tuple(bounded))
    return replace(found, forced_exact=exact)


@recorded
def verify_corridor(
    model: ModelSource,
    route: str | Option | None = None,
    *,
    interior: str | None = None,
    terminal: str | None = None,
    cell_size: int = DEFAULT_CELL_SIZE,
    avoid: str | None = None,
    via: str | None = None,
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

    Equally good policies can differ in how often they succeed, so `success_range` gives the worst
    success over optimal actions and the best over all policies. Of tied actions, the policy shown
    takes the model's first. `interior` and `terminal` work on any model; with several starts,
    values are their mean.

    Args:
        model: Anything that `load` opens.
        route: A word such as `EESSS`, or an option that was found earlier.
        interior: Instead of a route, a condition on the states to stay in.
        terminal: With `interior`, a condition on the states to reach.
        cell_size: The side of a route's cells.
        avoid: A condition on the states that a route must never enter.
        via: A condition on states, one of which it must pass before a goal.
        policy: An agent that takes over where the corridor ends, in place of the best policy.
        action_order: The actions of the agent's columns or numbers, if not in the model's order.
        learn: Q-learn the corridor's policy from samples.
        seed: The seed of that learning.
        parametric: `"slip"` adds the values as functions of slip.
        success: Also find the slips at which success is this likely.
        exact: Use fractions on a model too large to get them by default.
        **flags: The model flags, as for `load`.

    Returns:
        The corridor's option, with both sides of each inequality.

    Raises:
        InputError: If an input is wrong, such as a route that leaves the map.
        DisagreementError: If Storm finds other values.

    Examples:
        >>> verixrl.verify_corridor("two-ways", "EESSS").option.success.text(4)
        '0.9869'
    """
    if not (route is None) == (interior is not None) == (terminal is not None):
        raise InputError("give the corridor either by `route`, or by `interior` and `terminal`.")
    mdp = ending_at_goals(open_model(model, flags))
    choose_policy = _learner(learn, seed)

    def search(on: Mdp, agent: Policy | None) -> VerifyResult:
        corridor = (
            corridor_where(on, interior or "", terminal or "")
            if route is None
            else corridor_of(on, route, cell_size)
        )
        found = checked_corridor(Reference.of(on, agent, exact), corridor, cell_size, choose_policy)
        return within_limit(found, time_limit_of(mdp))

    given = mdp, _agent(mdp, policy, action_order)
    # An option's corridor is a set of this model's states, and so fits no refinement of it.
    if wishes := Wishes.of(mdp, avoid, via):
        if (
            wishes.model.excluded is not None
            and wishes.model.excluded[wishes.model.is_initial].any()
        ):
            raise InputError("the start itself breaks the wishes. Change them, or `start`.")
        found = _wishing(search, wishes, given[1], exact)
    else:
        found = tried(search(*given)) if isinstance(route, Option) else refined(search, *given)
    forms = None
    if parametric is not None or success is not None:
        from verixrl.corridors.closed_forms.derivation import closed_forms

        forms = closed_forms(found.option, parametric or "slip", success=success)
    return replace(found, forced_exact=exact, closed_forms=forms)


def _wishing(
    search: Callable[[Mdp, Policy | None], _Found],
    wishes: Wishes,
    agent: Policy | None,
    exact: bool,
) -> _Found:
    found = search(wishes.model, agent and wishes.lifted(agent))
    free = checked_optimum(wishes.original, exact)
    options = tuple(each.on_original(wishes, free) for each in found.options)
    return replace(found, options=options, wishes=wishes, free_value=free.value)


def _learner(learn: bool, seed: int | None) -> PolicyChoice | None:
    if seed is not None and not (learn and seed >= 0):
        raise InputError("`seed` needs `learn`, and must not be negative.")
    return partial(substitutes.learned, seed=seed or 0) if learn else None


def _agent(
    mdp: Mdp, agent: "PolicySource | None", order: str | Sequence[str] | None
) -> Policy | None:
    # The agent takes over wherever a corridor ends, which may be far from its own route.
    return optional_policy(mdp, agent, order, everywhere=True)


def corridor_of(mdp: Mdp, route: str | Option, cell_size: int) -> Corridor:
    """An option brings its own corridor, which fits any model with the same states and start."""
    if isinstance(route, str):
        return Lattice(mdp, cell_size).parse(route, single_start(mdp))
    theirs = route.local.reference
    if theirs.model.initial != mdp.initial or not np.array_equal(
        theirs.model.valuations, mdp.valuations
    ):
        raise InputError(
            f"option {route.name} was found on other states or from another start than those of "
            f"{mdp.name}. Pass its route, {route.corridor[:40]!r}, instead."
        )
    corridor = route.local.corridor
    interior, terminal = split(mdp, corridor.states, np.isin(corridor.states, corridor.terminal))
    if mdp.is_initial[terminal].any():
        raise InputError(f"the start of {mdp.name} is a goal, so it has no route. Change `goal`.")
    return replace(corridor, interior=interior, terminal=terminal, cell_size=None)
