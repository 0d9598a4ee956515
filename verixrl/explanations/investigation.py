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
from verixrl.explanations.assessment import ExplanationBuilder
from verixrl.explanations.discovery import discover, is_kept
from verixrl.explanations.evidence import UNTRIED, gather
from verixrl.explanations.method import Method
from verixrl.explanations.ordered_goals import Ordered, with_two_goals
from verixrl.explanations.parts import parts_of
from verixrl.explanations.ranking import Group, Tie, groups
from verixrl.explanations.result import ExplainResult, Start
from verixrl.explanations.score_cache import ScoreCache
from verixrl.explanations.scoring import Scorer
from verixrl.explanations.search import LocalSearch, Walk
from verixrl.explanations.space import EMPTY, Candidate, Space
from verixrl.formats.episodes import Episodes
from verixrl.logic.predicates import Predicates, named
from verixrl.storm.cross_check import CrossCheck

MAX_PREDICATES = 24
MAX_EXHAUSTIVE = 1_000_000
"""Formulas. The default space has over 400,000 for six predicates."""
_THREADS_PAY_FROM = 5_000
"""Transitions. On smaller models, most of a formula's time is spent in Python."""
_AUTO_FORMULAS = 40_000
_FOLLOWED_UP = 3
"""How many of the best formulas with memory have their neighbours scored."""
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
    episodes: Episodes | None,
    predicates: Predicates,
    formulas: Sequence[Term],
    ends: Mask,
    method: Method,
    workers: Workers,
) -> ExplainResult:
    """Rank the given formulas or, if there are none, search for the best."""
    mdp, poster = policy.model, method.score == "poster"
    evidence = gather(policy, episodes, ends, by_certainty=poster, weighted=method.weighting)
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
            wider = ScoreCache(mdp, scorer, {**varying, **found}, workers)
            again = _searched(wider, method)
            if again.groups and is_kept(wider, again.groups[0]):
                cache, ranking = wider, again
            else:
                found = {}

    untried = {UNTRIED: named(mdp, UNTRIED)} if mdp.estimate else {}
    used, chosen = {**varying, **found, **untried}, not formulas and method.space == "default"
    builder = ExplanationBuilder(policy, episodes, used, cache, method.exact, chosen)
    parts, habitual = [], False
    as_built = episodes.given_model if episodes else None
    with stage("Checking with Storm"), CrossCheck(mdp, as_built) as storm:
        with stage("Proving the probabilities"):
            ranked = [builder.assess(x, ranking.groups[0].fit.divergence) for x in ranking.groups]
            if ranked and not ranked[0].objection:
                leader = ranking.groups[0]
                parts = list(parts_of(leader.leader, policy, episodes, used, cache, method.exact))
                habitual = (
                    leader.fit.best_play_evidence <= scorer.threshold(1) < leader.fit.evidence
                )
        checks = [check for each in ranked for check in builder.checks(each)]
        storm.submit(checks + [check for each in parts for check in each.checks(policy)], cores)
    return ExplainResult(
        model=mdp,
        policy=policy,
        episodes=episodes,
        method=method,
        parts=tuple(parts),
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
        habitual=habitual,
        agreement=storm.agreement if ranked else None,
        storm_coverage=storm.coverage,
        weights=evidence.weights,
        agent_choices=first_largest(evidence.target, mdp.choice_start),
    )


def _given(cache: ScoreCache, formulas: Sequence[Term]) -> _Ranking:
    """Each formula keeps its own entry, so that each gets its probabilities."""
    scorer, fits, found = cache.scorer, dict(zip(formulas, cache.fit(formulas), strict=True)), []
    for formula, fit in fits.items():
        equal = (x for x in fits if abs(fits[x].evidence - fit.evidence) <= scorer.tie)
        ties = tuple(Tie(str(other), fits[other].divergence) for other in equal if other != formula)
        evidence = fit.evidence + cache.runs.evidence(formula)
        length = sum(part.symbol == "predicate" for part in formula.walk())
        found.append(Group(formula, fit, evidence, length, ties=ties))
    found.sort(key=lambda x: (not x.fit.pursued, scorer.price(x.fit, x.length) - x.evidence))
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
        exhaustive = cheap or len(set(map(cache.key, space))) * transitions <= _AUTO_WORK
    if exhaustive:
        cache.score(cache.enter(space))
    else:
        search = LocalSearch(cache, space, method.expansion, method.extension)
        with stage("Searching for formulas"):
            walks = search.walks(method.starts, method.seed)
    classes = len(cache.classes)
    if not space.uses_all and method.score != "poster":
        _add_ordered(cache)
    cache.refine(cache.key(walk.best) for walk in walks)
    found = list(itertools.islice(groups(cache), method.top))
    return _Ranking(
        found,
        "exhaustive" if exhaustive else "local",
        cache.count(Candidate),
        classes,
        space.size,
        cache.count(Ordered),
        tuple(_start(cache, walk, space, found) for walk in walks),
    )


def _add_ordered(cache: ScoreCache) -> None:
    """Score every formula with two goals, and then the neighbours of the best while that helps."""
    count = len(cache.names)
    plain = max(itertools.chain(*cache.classes.values()), key=cache.rough_score, default=None)
    bar = cache.rough_score(plain) - cache.scorer.step if plain else 0.0
    new, met = list(with_two_goals(count, plain.invariant if plain else EMPTY)), list[Ordered]()
    while new:
        cache.score(cache.enter(new))
        met = sorted([*met, *new], key=cache.rough_score, reverse=True)
        best = [each for each in met[:_FOLLOWED_UP] if cache.rough_score(each) > bar]
        longer = dict.fromkeys(other for each in best for other in each.neighbours(count))
        new = [each for each in longer if each not in cache.classes]


def _start(cache: ScoreCache, walk: Walk, space: Space, found: list[Group]) -> Start:
    key = cache.key(walk.best)
    fit = cache.fits[key]
    return Start(
        str(walk.first.formula(cache.names)),
        str(walk.best.formula(cache.names)),
        fit.divergence if fit else None,
        walk.searched / space.size,
        bool(found) and key in found[0].classes,
    )
