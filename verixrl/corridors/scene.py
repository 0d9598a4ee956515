"""The map of `options` and `verify`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from verixrl.core.arrays import Ints, Mask, locate
from verixrl.corridors.local import LocalProblem
from verixrl.corridors.options import Option, Parting
from verixrl.solvers import Problem, optimal_choices
from verixrl.views.numbers import counted
from verixrl.views.scenes.actions import arrows, mixtures
from verixrl.views.scenes.plane import Plane
from verixrl.views.scenes.scene import (
    ALERT,
    COLOURS,
    INK,
    Layer,
    Overlay,
    Readout,
    Run,
    Scene,
    action_names,
    colour,
    figures,
    heat_of,
    marks,
    strengths,
    value_figures,
)

if TYPE_CHECKING:
    from verixrl.corridors.result import CorridorResult


MAX_DRAWN = 26
RUNS = 20
_RARE_EXIT = 0.01
"""Exits that are this much rarer than the likeliest one get no mark."""


def options_scene(found: CorridorResult, count: int = MAX_DRAWN) -> Scene:
    reference, options = found.reference, found.options[:count]
    routes = [np.array([reference.start]), *(option.local.path for option in options)]
    plane = Plane(found.model, np.concatenate(routes))
    states = plane.shown(np.arange(found.model.n_states), reference.log_gains)
    values = reference.values.take(states)
    texts = value_figures(values)
    if reference.policy is None:
        actions = action_names(found.model, reference.solution.choices[states])
    else:
        actions = mixtures(reference.policy, states)
    whose = "best" if reference.policy is None else "agent's"
    label = "best value V*" if reference.policy is None else "agent's value"
    live = ~found.model.absorbing[states] | reference.goal[states]
    heat = heat_of(
        label, states, values.estimates(), texts, among=live, logarithms=values.logarithms()
    )
    return Scene(
        plane,
        heat,
        Readout("best state", states, {label: texts, f"{whose} action": actions}),
        [
            _overlay(plane, option, options, found.partings, colour(place))
            for place, option in enumerate(options)
        ],
        reference.start,
    )


def _overlay(
    plane: Plane, option: Option, rivals: Sequence[Option], partings: Sequence[Parting], hue: str
) -> Overlay:
    local, best = option.local, rivals[0]
    interior, terminal, flow = local.corridor.interior, local.corridor.terminal, local.flow
    stuck = plane.model.absorbing[interior]
    falls, chances = local.failures[0], plane.totals(*local.failures)
    marked = chances > _RARE_EXIT * chances.max(initial=0)
    moving, visits = interior[~stuck], flow.visits[~stuck]
    shown, runs = locate(interior, plane.shown(moving, visits)), _runs(plane, local)
    line = _median_run(plane, local, runs, hue)
    if option is not best:
        differs, rival = _different(local, best.local), best.name
    elif (agent := local.reference.policy) is None:
        differs, rival = _not_optimal(local), "the best policy"
    else:
        differs, rival = locate(agent.support, local.solution.choices) < 0, "the agent"
    layers = [
        Layer("region", "corridor", hue, plane.under(local.corridor.states)),
        Layer(
            "fill", "time spent", hue, plane.under(moving), strengths(plane.totals(moving, visits))
        ),
        line,
        Layer("ends", "terminal set", hue, plane.under(terminal)),
        arrows(plane, "local policy", local.solution.choices[shown]),
        marks(
            plane, "rings", f"acts differently from {rival}", ALERT, interior[shown[differs[shown]]]
        ),
        Layer(
            "crosses",
            "runs fall out",
            ALERT,
            plane.under(falls)[marked],
            strengths(chances[marked]),
        ),
    ]
    if any(option.name in parting.options for parting in partings):
        layers.append(_forks(plane, option, partings))
    others = [other.local.corridor.states for other in rivals if other is not option]
    alone = line.tiles[~np.isin(line.tiles, plane.tiles[np.concatenate([interior[:0], *others])])]
    named = alone if len(alone) else line.tiles
    name_tile = int(named[len(named) // 2]) if len(rivals) <= len(COLOURS) else None
    return Overlay(option.name, hue, layers, _readout(plane, local, shown), runs, name_tile)


def _median_run(plane: Plane, local: LocalProblem, runs: Sequence[Run], hue: str) -> Layer:
    """One that really happened: the likeliest steps in a row can be far shorter than any run."""
    trails = sorted((run.tiles for run in runs if run.ending == "succeeded"), key=len)
    if not trails:
        return Layer("line", "a run with no setback", hue, plane.tiles[local.path])
    median = trails[len(trails) // 2]
    steps, least, most = (len(each) - 1 for each in (median, trails[0], trails[-1]))
    spread = f"; {len(trails)} sampled successes took {least:,} to {most:,}" * (least < most)
    return Layer(
        "line", "a run of median length", hue, median, note=counted(steps, "step") + spread
    )


def _forks(plane: Plane, option: Option, partings: Sequence[Parting]) -> Layer:
    places = np.zeros(plane.model.n_states, bool)
    for state in {parting.state for parting in partings if option.name in parting.options}:
        places |= (plane.model.valuations == state).all(axis=1)
    return Layer("forks", "routes part", INK, plane.under(np.flatnonzero(places)))


def _readout(plane: Plane, local: LocalProblem, shown: Ints) -> Readout:
    """The `shown` places in the interior, and the states where runs end."""
    flow, interior = local.flow, local.corridor.interior
    stuck = plane.model.absorbing[interior]
    chances = np.zeros(plane.model.n_states)
    chances[flow.exits], chances[interior[stuck]] = flow.leaving, flow.visits[stuck]
    lasts = np.concatenate([flow.exits, interior[stuck]])
    # In a block of positions, a state where runs go on comes before one where they end.
    rank = np.concatenate([np.full(len(shown), 2.0), chances[lasts]])
    beyond = np.intersect1d(plane.shown(np.concatenate([interior[shown], lasts]), rank), lasts)
    ends = locate(local.corridor.terminal, beyond) >= 0
    columns = {name: texts + [""] * len(beyond) for name, texts in numbers_at(local, shown).items()}
    for name, applies in (("chance of ending here", ends), ("chance of falling out here", ~ends)):
        columns[name] = [""] * len(shown) + np.where(applies, figures(chances[beyond]), "").tolist()
    return Readout("most visited state", np.concatenate([interior[shown], beyond]), columns)


def numbers_at(local: LocalProblem, places: Ints) -> dict[str, list[str]]:
    """What there is to say about some interior states, given by their places in the interior."""
    return {
        "local action": action_names(local.reference.model, local.solution.choices[places]),
        "local value": value_figures(local.solution.values.take(places)),
        "completes corridor from here": value_figures(local.success.values.take(places)),
        "expected visits": figures(local.flow.visits[places]),
    }


def _not_optimal(local: LocalProblem) -> Mask:
    """Another choice of the same value is no difference."""
    reference, interior = local.reference, local.corridor.interior
    problem = Problem.on(reference.model, interior, reference.values.take)
    optimal = optimal_choices(problem, reference.values.take(interior))
    return locate(optimal, local.solution.choices) < 0


def _different(local: LocalProblem, other: LocalProblem) -> Mask:
    """Among the states that both interiors hold, as in the paper's Figure 3."""
    places = locate(other.corridor.interior, local.corridor.interior)
    differs: Mask = (places >= 0) & (other.solution.choices[places] != local.solution.choices)
    return differs


def _runs(plane: Plane, local: LocalProblem) -> list[Run]:
    """Seeded runs of the local policy, each until it leaves the interior or is absorbed."""
    problem = local.followed(local.payoffs)
    numbers, starts = np.concatenate([problem.states, problem.exits]), problem.transition_start
    goes_on = ~plane.model.absorbing[numbers] & (np.arange(len(numbers)) < len(problem))
    cumulative = np.cumsum(problem.probabilities.floats())
    before = np.concatenate([[0], cumulative])[starts[:-1]]
    generator = np.random.default_rng(0)
    initial = local.reference.model.initial
    firsts = generator.choice(list(initial), RUNS, p=[float(each) for each in initial.values()])
    trail = [np.searchsorted(problem.states, firsts)]
    for _ in range(1000 + 10 * len(local.path)):
        here = trail[-1].copy()
        if not (going := goes_on[here]).any():
            break
        drawn = np.searchsorted(cumulative, before[here[going]] + generator.random(going.sum()))
        here[going] = problem.targets[drawn.clip(starts[here[going]], starts[here[going] + 1] - 1)]
        trail.append(here)
    runs = []
    for places in np.array(trail).T:
        states = numbers[places[: np.count_nonzero(goes_on[places]) + 1]]
        if goes_on[places[-1]]:
            runs.append(Run(plane.tiles[states], "still going"))
        else:
            arrived = states[-1] in local.corridor.terminal
            runs.append(Run(plane.tiles[states], "succeeded" if arrived else "fell out"))
    return runs
