"""Explaining an agent, from the choice of a search to Storm's confirmation."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from verixrl.core.arrays import Mask, first_largest
from verixrl.core.errors import InputError
from verixrl.core.parallel import Workers
from verixrl.core.policy import Policy
from verixrl.core.progress import stage
from verixrl.core.terms import Term
from verixrl.explanations.assessment import LEAST_EXPLAINED, ExplanationBuilder
from verixrl.explanations.discovery import discover
from verixrl.explanations.evidence import UNTRIED, gather
from verixrl.explanations.method import Method
from verixrl.explanations.ordered_goals import ordered_goals
from verixrl.explanations.ranking import Group, Tie, groups, tied
from verixrl.explanations.result import ExplainResult, Start
from verixrl.explanations.score_cache import ScoreCache
from verixrl.explanations.scoring import Scorer
from verixrl.explanations.search import LocalSearch, Walk
from verixrl.explanations.space import Space
from verixrl.logic.predicates import Predicates, named
from verixrl.storm.cross_check import CrossCheck

MAX_PREDICATES = 24
MAX_EXHAUSTIVE = 1_000_000
"""Formulas. The default space has 459,708 for six predicates."""
_HABITUAL_NATS = 12
"""The evidence, over all states, below which a formula may fit an agent's habits by luck."""
_THREADS_PAY_FROM = 5_000
"""Transitions. On smaller models, most of a formula's time is spent in Python."""
_AUTO_FORMULAS = 40_000
_AUTO_WORK = 2e9
"""Classes times transitions: about a minute on one core."""


@dataclass(frozen=True)
class _Ranking:
    groups: list[Group]
    search: Literal["exhaustive", "local", "given"]
    candidates: int
    classes: int
    space_size: int
    richer_candidates: int = 0
    starts: tuple[Start, ...] = ()


def investigate(
    policy: Policy,
    predicates: Predicates,
    formulas: Sequence[Term],
    ends: Mask,
    method: Method,
    workers: Workers,
) -> ExplainResult:
    """Rank the given formulas or, if there are none, search for the best."""
    mdp, poster = policy.model, method.score == "poster"
    evidence = gather(policy, ends, by_certainty=poster, weighted=method.weighting)
    if not (evidence.reachable & ~evidence.stops & (np.diff(mdp.choice_start) > 1)).any():
        raise InputError(f"an agent has no choice to make in {mdp.name}, so nothing to explain.")
    scorer = Scorer(evidence, np.arange(mdp.n_states), float(mdp.gamma), poster)
    varying = {
        name: each
        for name, each in predicates.items()
        if formulas or np.ptp(each.states[evidence.reachable] * 1)
    }
    if len(varying) > MAX_PREDICATES and not formulas:
        raise InputError(
            f"a search takes at most {MAX_PREDICATES} predicates, not {len(varying):,}. "
            "Choose some with `predicates`."
        )
    if not varying and not formulas and not method.discover:
        raise InputError(
            f"no predicate tells one state of {mdp.name} from another. "
            "Define some with `predicates` NAME=EXPR, or pass `discover`."
        )
    cores = workers.cores
    if workers.jobs is None and len(mdp.successors) < _THREADS_PAY_FROM:
        workers = replace(workers, jobs=1)
    cache = ScoreCache(mdp, scorer, varying, workers)
    ranking = _given(cache, formulas) if formulas else _searched(cache, method)
    found: Predicates = {}
    if method.discover and evidence.weights.any():
        leader = ranking.groups[0] if ranking.groups else None
        if found := discover(mdp, scorer, varying, leader, workers):
            cache = ScoreCache(mdp, scorer, {**varying, **found}, workers)
            ranking = _searched(cache, method)
    if not poster and method.weighting and not _explains(ranking) and not found:
        own = gather(policy, ends, by_certainty=False, weighted=True, habitual=True)
        again = ScoreCache(mdp, replace(scorer, evidence=own), varying, workers)
        if (second := _by_habit(again, formulas, method)) is not None:
            evidence, cache, ranking = own, again, second

    untried = {UNTRIED: named(mdp, UNTRIED)} if mdp.estimate else {}
    builder = ExplanationBuilder(policy, {**varying, **found, **untried}, cache, method.exact)
    with stage("Checking with Storm"), CrossCheck(mdp) as storm:
        with stage("Proving the probabilities"):
            ranked = [builder.assess(x, ranking.groups[0].fit.divergence) for x in ranking.groups]
        storm.submit([check for each in ranked for check in builder.checks(each)], cores)
    return ExplainResult(
        model=mdp,
        policy=policy,
        method=method,
        predicates={**predicates, **found, **untried},
        discovered=tuple(found),
        constant=tuple(name for name in predicates if name not in varying),
        ranked=tuple(ranked),
        search=ranking.search,
        candidates=ranking.candidates,
        classes=ranking.classes,
        space_size=ranking.space_size,
        richer_candidates=ranking.richer_candidates,
        starts=ranking.starts,
        habitual=evidence.habitual,
        agreement=storm.agreement if ranked else None,
        storm_coverage=storm.coverage,
        weights=evidence.weights,
        agent_choices=first_largest(evidence.target, mdp.choice_start),
    )


def _explains(ranking: _Ranking) -> bool:
    return bool(ranking.groups) and ranking.groups[0].fit.explained >= LEAST_EXPLAINED


def _by_habit(cache: ScoreCache, formulas: Sequence[Term], method: Method) -> _Ranking | None:
    """A network often takes a detour that no optimal agent would, yet keeps making progress."""
    evidence = cache.scorer.evidence
    most = evidence.decisiveness * evidence.effective_states
    if most < _HABITUAL_NATS:
        return None
    ranking = _given(cache, formulas) if formulas else _searched(cache, method)
    if not _explains(ranking):
        return None
    fit = ranking.groups[0].fit
    return ranking if fit.eligible and fit.explained * most >= _HABITUAL_NATS else None


def _given(cache: ScoreCache, formulas: Sequence[Term]) -> _Ranking:
    """Each formula keeps its own entry, so that each gets its probabilities."""
    fits = dict(zip(formulas, cache.fit(formulas), strict=True))
    order = sorted(fits, key=lambda each: (round(fits[each].divergence, 6), len(str(each))))
    found = []
    for place, formula in enumerate(order):
        pairs = [
            *((other, tied(cache.scorer, fits[other], fits[formula])) for other in order[:place]),
            *((x, tied(cache.scorer, fits[formula], fits[x])) for x in order[place + 1 :]),
        ]
        ties = tuple(Tie(str(other), fits[other].divergence) for other, equal in pairs if equal)
        found.append(Group(formula, fits[formula], ties=ties))
    return _Ranking(found, "given", len(fits), len(fits), len(fits))


def _searched(cache: ScoreCache, method: Method) -> _Ranking:
    count = len(cache.names)
    space = Space(count, uses_all=method.space != "default", nests=method.space != "poster-flat")
    if space.uses_all and count < 2:
        raise InputError("the poster's space needs two predicates or more. Leave out `space`.")
    if method.search == "exhaustive" and space.size > MAX_EXHAUSTIVE:
        raise InputError(
            f"{count} predicates make {space.size:,} formulas, and an exhaustive search takes at "
            f"most {MAX_EXHAUSTIVE:,}. Use `search` local, or fewer predicates."
        )
    walks: list[Walk] = []
    exhaustive = method.search == "exhaustive" or not count
    if method.search == "auto" and space.size <= _AUTO_FORMULAS:
        transitions = len(cache.scorer.evidence.floats.arrays.successors)
        cheap = count <= 3 or space.size * transitions <= _AUTO_WORK
        exhaustive = cheap or len(set(map(cache.outcomes, space))) * transitions <= _AUTO_WORK
    if exhaustive:
        cache.score(cache.enter(space))
    else:
        search = LocalSearch(cache, space, method.expansion, method.extension)
        with stage("Searching for formulas"):
            walks = search.walks(method.starts, method.seed)
    cache.refine(cache.outcomes(walk.best) for walk in walks)
    found = list(itertools.islice(groups(cache), method.top))
    ranking = _Ranking(
        found,
        "exhaustive" if exhaustive else "local",
        cache.candidates,
        len(cache.classes),
        space.size,
        starts=tuple(_start(cache, walk, space, found) for walk in walks),
    )
    if space.uses_all or method.score == "poster" or not found:
        return ranking
    better, tried = ordered_goals(cache, found[0])
    best = [better, *found][: method.top] if better else found
    return replace(ranking, groups=best, richer_candidates=tried)


def _start(cache: ScoreCache, walk: Walk, space: Space, found: list[Group]) -> Start:
    key = cache.outcomes(walk.best)
    fit = cache.fits[key]
    return Start(
        str(walk.first.formula(cache.names)),
        str(walk.best.formula(cache.names)),
        fit.divergence if fit else None,
        walk.searched / space.size,
        bool(found) and key in found[0].classes,
    )
