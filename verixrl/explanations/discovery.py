"""Proposing predicates: a target where the agent ends, and regions that it goes around.

Each proposal starts from a few telling states and is reshaped for as long as the score of
F(target) & G(!avoided) rises.
"""

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from verixrl.core.arrays import Floats, Ints, Mask, first_largest, first_true
from verixrl.core.mdp import Mdp
from verixrl.core.names import identifier
from verixrl.core.parallel import Workers
from verixrl.core.progress import stage
from verixrl.core.terms import Term, predicate
from verixrl.explanations.ranking import Group
from verixrl.explanations.regions import Ball, Box, Region
from verixrl.explanations.runs import Runs
from verixrl.explanations.score_cache import ScoreCache
from verixrl.explanations.scoring import Fit, Objective, Scorer, fit_roughly
from verixrl.logic.evaluation import Scope
from verixrl.logic.formulas import always, eventually, goals_of, invariant_of, keeping, task_of
from verixrl.logic.predicates import Predicate, Predicates, scope_of

MAX_AVOIDED = 3
_SEEDS = 8
_CLIMBS = 6
_REGION_LENGTH, _COMPARISON_LENGTH = 2.5, 0.05
"""In predicates. A region is picked from many, and the simpler of two that fit alike is taken."""
LEAST_KEPT = 0.75
"""Some region can be fitted to any agent's errors, so a proposed one must really be avoided."""
_WIDER_GAIN = 0.3
"""The nats, for each state of evidence, by which a target must beat one where episodes end."""
_SAFETY = always(predicate("safe"))
_SHAPE = keeping(eventually(predicate("target")), predicate("safe"))


@dataclass(frozen=True, eq=False)
class _Sketch:
    """An explanation in the making: the user's best formula, or none, with proposed regions."""

    task: Mask | None
    invariant: Mask
    target: Region | None = None
    """It replaces the task."""
    avoided: tuple[Region, ...] = ()
    length: int = 0
    """Of the user's part."""
    cost: float = np.inf
    """Minus the score, without the evidence from runs."""


def discover(
    mdp: Mdp, scorer: Scorer, given: Predicates, leader: Group | None, workers: Workers
) -> dict[str, Predicate]:
    """Predicates that explain the agent clearly better than the leader over the given ones."""
    search, everywhere = _RegionSearch(mdp, scorer, workers), np.ones(mdp.n_states, bool)
    blank = _Sketch(~everywhere, everywhere)
    with stage("Proposing predicates"):
        sketches = [search.with_target(blank)]
        bar = 0.0
        if leader and leader.fit.pursued:
            price = scorer.price(leader.fit, leader.length)
            bar, cost = max(leader.evidence - price, 0.0), price - leader.fit.evidence
            where, goals = scope_of(given, mdp.n_states).where, goals_of(task_of(leader.leader))
            safe, kept = where(invariant := invariant_of(leader.leader)), len(invariant.names)
            if len(goals) == 1 or leader.leader == always(invariant):
                wanted = where(goals[0]) if goals else None
                sketches.append(_Sketch(wanted, safe, length=leader.length, cost=cost))
            if kept:
                sketches.append(search.with_target(replace(blank, invariant=safe, length=kept)))
        best = max(map(search.completed, sketches), key=search.score)
    if not search.score(best) > bar:
        return {}
    found: dict[str, Predicate] = {}
    wishes = [("target", best.target)]
    wishes += [(f"avoided{i + 1 if i else ''}", region) for i, region in enumerate(best.avoided)]
    taken = [*given, *mdp.labels, *(variable.name for variable in mdp.variables)]
    for wish, region in wishes:
        if region is None:
            continue
        states, name = region.states(mdp), identifier(wish, taken)
        if not any(np.array_equal(states, each.states) for each in given.values()):
            found[name] = Predicate(name, region.expression(mdp), states, region.wording(mdp))
    return found


def is_kept(cache: ScoreCache, leader: Group) -> bool:
    """Whether the agent really keeps to the invariants of a formula over proposed predicates."""
    task = task_of(leader.leader)
    return leader.fit.success >= LEAST_KEPT * (cache.fit([task])[0].success if task else 1)


def _targeting(sketch: _Sketch, region: Region) -> _Sketch:
    return replace(sketch, target=region)


def _avoiding(sketch: _Sketch, place: int, region: Region) -> _Sketch:
    return replace(sketch, avoided=(*sketch.avoided[:place], region, *sketch.avoided[place + 1 :]))


class _RegionSearch:
    def __init__(self, mdp: Mdp, scorer: Scorer, workers: Workers) -> None:
        self.model, self.scorer, self.workers = mdp, scorer, workers
        self.evidence = scorer.evidence
        names = [variable.name for variable in mdp.variables]
        self.everything = list(range(len(names)))
        self.coordinates = [names.index(name) for name in mdp.coordinates]
        self.fits: dict[bytes, Fit] = {}

    def with_target(self, sketch: _Sketch) -> _Sketch:
        """One in which episodes end is preferred: a wider one can hide the agent's slips."""
        using, seeds = (
            partial(_targeting, sketch),
            [*filter(None, [sketch.target]), *self._targets()],
        )
        free = self._best(seeds, using) or sketch
        final = self._best(seeds, using, self.evidence.stops | ~self.evidence.reachable)
        return (
            final
            if final and final.cost <= free.cost + _WIDER_GAIN * self.evidence.amount
            else free
        )

    def completed(self, sketch: _Sketch) -> _Sketch:
        while np.isfinite(sketch.cost) and len(sketch.avoided) < MAX_AVOIDED:
            longer = self._with_avoided(sketch)
            if longer is None or not self.score(longer) > self.score(sketch):
                break
            sketch = longer
        return sketch

    def score(self, sketch: _Sketch) -> float:
        """With the evidence from runs, which is too slow for every step of a climb."""
        if np.isinf(sketch.cost):
            return -np.inf
        formula, scope = self._formula(sketch)
        runs = Runs(self.scorer, partial(Objective.of, letters=scope), scope.where)
        return runs.evidence(formula) - sketch.cost

    def _with_avoided(self, sketch: _Sketch) -> _Sketch | None:
        """Start from where the sketch's agent goes and ours does not."""
        scorer, evidence, arrays = self.scorer, self.evidence, self.evidence.floats.arrays
        objective = self._objective(sketch)
        agent = scorer.fit(objective).softmax
        divergences, liked = scorer.beside(objective, agent)
        declined = np.zeros(self.model.n_choices)
        declined[first_true(liked, self.model.choice_start)] = 1
        pull = (declined - evidence.target) * (evidence.weights * divergences)[
            self.model.choice_states
        ]
        flows = np.repeat(pull, np.diff(self.model.transition_start)) * arrays.probabilities
        shunned = np.bincount(arrays.successors, flows, self.model.n_states).astype(float)
        shunned *= objective.steps[0] >= 0
        seeds = self._seeds(shunned) + self._idle_areas()
        longer = self._best(seeds, partial(_avoiding, sketch, len(sketch.avoided)))
        return longer and self._reshaped(longer)

    def _reshaped(self, sketch: _Sketch) -> _Sketch:
        """Re-optimise each region given the others."""
        before = np.inf
        while sketch.cost < before:
            before = sketch.cost
            if sketch.target:
                sketch = self.with_target(sketch)
            for place, region in enumerate(sketch.avoided):
                sketch = self._best([region], partial(_avoiding, sketch, place)) or sketch
            if len(sketch.avoided) > 1:
                union = np.any([region.states(self.model) for region in sketch.avoided], axis=0)
                seeds = [
                    Box.around(self.model, union, x) for x in (self.everything, self.coordinates)
                ]
                merged = self._best(seeds, partial(_avoiding, replace(sketch, avoided=()), 0))
                sketch = min(sketch, merged or sketch, key=lambda each: each.cost)
        return sketch

    def _targets(self) -> list[Region]:
        """Where episodes end, and where the agent lingers."""
        visits, stops = self.evidence.visits, self.evidence.stops
        return self._seeds(visits * stops) + self._seeds(visits * ~stops)

    def _idle_areas(self) -> list[Region]:
        """Around the largest areas in which the agent seems never to have learned anything."""
        from scipy.sparse import csr_array
        from scipy.sparse.csgraph import connected_components

        mdp, evidence = self.model, self.evidence
        takes_first = first_largest(evidence.target, mdp.choice_start) == mdp.choice_start[:-1]
        idle = np.flatnonzero(takes_first & evidence.reachable & ~evidence.stops)
        starts = mdp.transition_start[mdp.choice_start]
        edges = np.ones(len(mdp.successors), bool), mdp.successors.copy(), starts
        areas = connected_components(csr_array(edges, (mdp.n_states,) * 2)[idle][:, idle])[1]
        largest = np.argsort(-np.bincount(areas), kind="stable")[:_SEEDS]
        return [Box.around(mdp, mdp.mask(idle[areas == x]), self.everything) for x in largest]

    def _seeds(self, scores: Floats) -> list[Region]:
        mdp = self.model
        order = np.argsort(-scores, kind="stable")
        order = order[scores[order] > 0]
        if not len(order):
            return []
        total = np.cumsum(scores[order])
        bulks = [order[: np.searchsorted(total, share * total[-1]) + 1] for share in (0.5, 0.9)]
        groups: list[Ints] = [*order[:_SEEDS, None], *bulks]
        views = [self.everything, self.coordinates, *([x] for x in self.everything)]
        seeds: list[Region] = [
            Box.around(mdp, mdp.mask(states), columns) for states in groups for columns in views
        ]
        if place := tuple(self.coordinates):
            centres = mdp.valuations[order[: _SEEDS // 2]][:, place].tolist()
            seeds += [Ball(place, tuple(centre), 1) for centre in centres]
            others = [x for x in self.everything if x not in place and not mdp.variables[x].boolean]
            movers = itertools.islice(itertools.combinations(others, len(place)), 10)
            seeds += [Ball(place, mover, 1, moving=True) for mover in movers]
        return seeds

    def _best(
        self,
        seeds: Sequence[Region],
        using: Callable[[Region], _Sketch],
        within: Mask | None = None,
    ) -> _Sketch | None:
        """Climb from the most promising seeds."""

        def ranked(regions: Sequence[Region]) -> list[tuple[Region, _Sketch]]:
            allowed = (x for x in regions if within is None or within[x.states(self.model)].all())
            return self._ranked({region: using(region) for region in allowed})

        found = []
        for region, sketch in ranked(seeds)[:_CLIMBS]:
            while True:
                better = ranked([region, *region.neighbours(self.model)])[0]
                if not better[1].cost < sketch.cost:
                    better = ranked([region, *region.leaps(self.model)])[0]
                if not better[1].cost < sketch.cost:
                    break
                region, sketch = better
            found.append(sketch)
        return min(found, key=lambda sketch: sketch.cost, default=None)

    def _ranked(self, sketches: dict[Region, _Sketch]) -> list[tuple[Region, _Sketch]]:
        bare = {region: replace(sketch, avoided=()) for region, sketch in sketches.items()}
        priced = []
        for (region, sketch), fit, unhindered in zip(
            sketches.items(), self._fits(sketches.values()), self._fits(bare.values()), strict=True
        ):
            kept = fit.pursued and fit.success >= LEAST_KEPT * unhindered.success
            cost = self._cost(sketch, fit) if kept else np.inf
            priced.append((region, replace(sketch, cost=cost)))
        return sorted(priced, key=lambda pair: pair[1].cost)

    def _fits(self, sketches: Iterable[_Sketch]) -> list[Fit]:
        objectives = list(map(self._objective, sketches))
        keys = [objective.steps.astype(np.int8).tobytes() for objective in objectives]
        new = {key: x for key, x in zip(keys, objectives, strict=True) if key not in self.fits}
        fits = self.workers.map(fit_roughly, self.scorer, list(new.values()), "Scoring regions")
        self.fits |= zip(new, fits, strict=True)
        return [self.fits[key] for key in keys]

    def _cost(self, sketch: _Sketch, fit: Fit) -> float:
        regions = filter(None, (sketch.target, *sketch.avoided))
        lengths = (_REGION_LENGTH + _COMPARISON_LENGTH * x.length(self.model) for x in regions)
        return self.scorer.price(fit, sketch.length + sum(lengths)) - fit.evidence

    def _objective(self, sketch: _Sketch) -> Objective:
        return Objective.of(*self._formula(sketch))

    def _formula(self, sketch: _Sketch) -> tuple[Term, Scope]:
        safe = sketch.invariant.copy()
        for region in sketch.avoided:
            safe &= ~region.states(self.model)
        target = sketch.target.states(self.model) if sketch.target else sketch.task
        if target is None:
            return _SAFETY, Scope(len(safe), labels={"safe": safe})
        return _SHAPE, Scope(len(safe), labels={"target": target, "safe": safe})
