"""The map of `options` and `verify`."""

import numpy as np

from verixrl.core.arrays import Ints, Mask, locate
from verixrl.corridors.findings import Findings
from verixrl.corridors.local import Local
from verixrl.corridors.options import Option
from verixrl.solvers import Problem, optimal_choices
from verixrl.views.map_picture import colour
from verixrl.views.scenes.plane import Plane
from verixrl.views.scenes.scene import (
    ALERT,
    INK,
    Layer,
    Overlay,
    Readout,
    Run,
    Scene,
    action_names,
    figures,
    heat_of,
    strengths,
    value_figures,
)

MAX_DRAWN = 26
RUNS = 20
_RARE_EXIT = 0.01
"""Exits that are this much rarer than the likeliest one get no mark."""


def options_scene(findings: Findings, count: int = MAX_DRAWN) -> Scene:
    plane, benchmark = Plane(findings.model), findings.benchmark
    everything = np.arange(findings.model.n_states)
    states = plane.foremost(everything, benchmark.log_gains)
    values = benchmark.values.take(states)
    texts = value_figures(values)
    actions = action_names(plane, benchmark.solution.choices[states])
    for place in np.flatnonzero(findings.model.absorbing[states]).tolist():
        actions[place] = ""
    whose = "best" if benchmark.policy is None else "agent's"
    label = "best value V*" if benchmark.policy is None else "agent's value"
    return Scene(
        plane,
        heat_of(label, states, values.estimates(), texts, values.logarithms()),
        Readout("best state", states, {label: texts, f"{whose} action": actions}),
        [
            _overlay(plane, option, findings.options[0], colour(place))
            for place, option in enumerate(findings.options[:count])
        ],
    )


def _overlay(plane: Plane, option: Option, best: Option, hue: str) -> Overlay:
    local = option.local
    interior, terminal, flow = local.corridor.interior, local.corridor.terminal, local.flow
    shown = plane.foremost(interior, flow.visits)
    tiles, choices = plane.tiles[interior[shown]], local.solution.choices[shown]
    falls = locate(terminal, flow.exits) < 0
    exits, chances = flow.exits[falls], plane.totals(flow.exits[falls], flow.leaving[falls])
    marked = chances > _RARE_EXIT * chances.max(initial=0)
    if option is not best:
        differs, rival = _different(local, best.local), best.name
    elif (agent := local.benchmark.policy) is None:
        differs, rival = _not_optimal(local), "the best policy"
    else:
        differs, rival = locate(agent.support, local.solution.choices) < 0, "the agent"
    layers = [
        Layer("region", "corridor", hue, plane.under(local.corridor.states)),
        Layer("fill", "time spent", hue, tiles, strengths(plane.totals(interior, flow.visits))),
        Layer("ends", "terminal set", hue, plane.under(terminal)),
        Layer("line", "typical run", hue, plane.tiles[local.path]),
        Layer("arrows", "local policy", INK, tiles, plane.headings(choices)),
        Layer("rings", f"acts differently from {rival}", ALERT, plane.under(interior[differs])),
        Layer(
            "crosses",
            "runs fall out",
            ALERT,
            plane.under(exits)[marked],
            strengths(chances[marked]),
        ),
    ]
    return Overlay(option.name, hue, layers, _readout(plane, local, shown), _runs(plane, local))


def _readout(plane: Plane, local: Local, shown: Ints) -> Readout:
    """Interior tiles give their most visited state; tiles beyond, their likeliest exit."""
    flow, interior = local.flow, local.corridor.interior[shown]
    beyond = plane.foremost(flow.exits, flow.leaving)
    beyond = beyond[locate(plane.tiles[interior], plane.tiles[flow.exits[beyond]]) < 0]
    ends = locate(local.corridor.terminal, flow.exits[beyond]) >= 0
    inside = {
        "action": action_names(plane, local.solution.choices[shown]),
        "local value": value_figures(local.solution.values.take(shown)),
        "success from here": value_figures(local.success.values.take(shown)),
        "expected visits": figures(flow.visits[shown]),
    }
    columns = {name: texts + [""] * len(beyond) for name, texts in inside.items()}
    for name, applies in (("chance of ending here", ends), ("chance of falling out here", ~ends)):
        texts = np.where(applies, figures(flow.leaving[beyond]), "").tolist()
        columns[name] = [""] * len(shown) + texts
    return Readout("most visited state", np.concatenate([interior, flow.exits[beyond]]), columns)


def _not_optimal(local: Local) -> Mask:
    """Another choice of the same value is no difference."""
    benchmark, interior = local.benchmark, local.corridor.interior
    problem = Problem.on(benchmark.mdp, interior, benchmark.values.take)
    optimal = optimal_choices(problem, benchmark.values.take(interior))
    return locate(optimal, local.solution.choices) < 0


def _different(local: Local, other: Local) -> Mask:
    """Among the states that both interiors hold, as in the paper's Figure 3."""
    places = locate(other.corridor.interior, local.corridor.interior)
    differs: Mask = (places >= 0) & (other.solution.choices[places] != local.solution.choices)
    return differs


def _runs(plane: Plane, local: Local) -> list[Run]:
    """Seeded runs of the local policy, each until it leaves the interior."""
    problem = local.followed(local.payoffs)
    n, starts = len(problem), problem.transition_start
    cumulative = np.cumsum(problem.probabilities.floats())
    before = np.concatenate([[0], cumulative])[starts[:-1]]
    generator = np.random.default_rng(0)
    initial = local.benchmark.mdp.initial
    firsts = generator.choice(list(initial), RUNS, p=[float(each) for each in initial.values()])
    trail = [np.searchsorted(problem.states, firsts)]
    for _ in range(1000 + 10 * len(local.path)):
        here = trail[-1].copy()
        if not (going := here < n).any():
            break
        drawn = np.searchsorted(cumulative, before[here[going]] + generator.random(going.sum()))
        here[going] = problem.targets[drawn.clip(starts[here[going]], starts[here[going] + 1] - 1)]
        trail.append(here)
    runs, numbers = [], np.concatenate([problem.states, problem.exits])
    for places in np.array(trail).T:
        states = numbers[places[: np.count_nonzero(places < n) + 1]]
        if places[-1] < n:
            runs.append(Run(plane.tiles[states], "still going"))
        else:
            arrived = states[-1] in local.corridor.terminal
            runs.append(Run(plane.tiles[states], "succeeded" if arrived else "fell out"))
    return runs
