"""From scores to groups of formulas that the agent's behaviour cannot tell apart.

A formula ties with a better one if it is worse by at most 0.02% of all there is to explain, plus a
margin for the agent's own sloppiness: two standard errors of the difference over states, but no
more than 15% of the better one's divergence. Each group is led by its simplest member.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from verixrl.core.terms import Term
from verixrl.explanations.score_cache import Outcomes, ScoreCache
from verixrl.explanations.scoring import Fit, Scorer
from verixrl.explanations.space import Candidate

TIE_FLOOR = 0.0002
PRICE = 0.001
TIE_SHARE = 0.15
CLEAR_FLOOR = 0.015
CLEAR_SHARE = 0.25
POSTER_TIE_NATS = 1e-6
RARE = 1e-3
SAME_ACTIONS = "both call for nearly the same actions"
_ROUGH_ERROR = 0.02
_MAX_REFINED = 200


@dataclass(frozen=True)
class Tie:
    formula: str
    divergence: float
    reason: str = SAME_ACTIONS
    same_runs_as: str | None = None
    """A simpler formula of the group that exactly the same runs fulfil. If none, it is a rival."""


@dataclass(frozen=True, eq=False)
class Group:
    leader: Term
    fit: Fit
    classes: tuple[Outcomes, ...] = ()
    ties: tuple[Tie, ...] = ()


def tied(scorer: Scorer, better: Fit, worse: Fit) -> bool:
    gap = worse.divergence - better.divergence
    if scorer.poster:
        return gap <= POSTER_TIE_NATS
    sloppiness = min(within_chance(scorer, better, worse), TIE_SHARE * better.divergence)
    return gap <= TIE_FLOOR * scorer.evidence.decisiveness + sloppiness


def within_chance(scorer: Scorer, better: Fit, worse: Fit) -> float:
    """Two standard errors of the gap. A gap that one odd state makes is smaller than that."""
    gaps = worse.by_state - better.by_state - (worse.divergence - better.divergence)
    return 2 * float(np.sqrt(np.square(scorer.evidence.sample.weights * gaps).sum()))


def priced(scorer: Scorer, divergence: float, length: int) -> float:
    """What a search minimises, so that it drops the parts of a formula that explain nothing."""
    return divergence + PRICE * scorer.evidence.decisiveness * length


def clearly_below(scorer: Scorer, divergence: float) -> float:
    """What a richer kind of explanation must beat: there are many, and some fit by luck."""
    return divergence - max(CLEAR_FLOOR * scorer.evidence.decisiveness, CLEAR_SHARE * divergence)


def groups(cache: ScoreCache) -> Iterator[Group]:
    """Best first."""
    remaining = sorted((key for key, fit in cache.fits.items() if fit), key=cache.divergence)
    slack = (TIE_FLOOR + _ROUGH_ERROR) * cache.scorer.evidence.decisiveness
    while remaining:
        reach = cache.divergence(remaining[0]) * (1 + TIE_SHARE) + slack
        close = [key for key in remaining if cache.divergence(key) <= reach]
        # Where nothing fits, every formula is close; the simplest then stand for the rest.
        close.sort(key=lambda key: _shortest(cache, key))
        close = list(dict.fromkeys([remaining[0], *close[:_MAX_REFINED]]))
        cache.refine(close)
        fits = {key: fit for key in close if (fit := cache.fits[key])}
        best = min(fits.values(), key=lambda fit: fit.divergence)
        equal = {key for key, fit in fits.items() if tied(cache.scorer, best, fit)}
        # Whatever fits better than the simplest of those belongs with it.
        simplest = min(equal, key=lambda key: (_shortest(cache, key), fits[key].divergence))
        bar = fits[simplest].divergence
        fits = {key: fit for key, fit in fits.items() if key in equal or fit.divergence <= bar}
        remaining = sorted((key for key in remaining if key not in fits), key=cache.divergence)
        yield _group(cache, fits)


def _shortest(cache: ScoreCache, key: Outcomes) -> tuple[int, int, int]:
    members = cache.classes[key]
    size = min(each.size for each in members)
    return min(each.awkwardness for each in members if each.size == size)


def _group(cache: ScoreCache, fits: dict[Outcomes, Fit]) -> Group:
    members = [(candidate, key) for key in fits for candidate in cache.classes[key]]
    members.sort(key=lambda pair: (pair[0].awkwardness, fits[pair[1]].divergence, pair[0]))
    (leader, lead), others = members[0], members[1:]
    reasons, formula = _Reasons(cache, leader), leader.formula(cache.names)
    runs = {key: cache.successful_runs(key) for key in fits}
    simplest, ties = {runs[lead]: str(formula)}, []
    for each, key in others:
        text = str(each.formula(cache.names))
        first = simplest.setdefault(runs[key], text)
        reason = reasons.of_rewording(each) if runs[key] == runs[lead] else reasons.of_rival(each)
        ties.append(Tie(text, fits[key].divergence, reason, None if first == text else first))
    return Group(formula, fits[lead], tuple(fits), tuple(ties))


class _Reasons:
    """Why a formula fits as well as the leader."""

    def __init__(self, cache: ScoreCache, leader: Candidate) -> None:
        self.cache, self.leader, self.ours = cache, leader, cache.outcomes(leader)
        evidence, letters = cache.scorer.evidence, cache.scorer.letters
        states = [cache.truth[name][letters] for name in cache.names]
        self.rare = [evidence.visits[where].sum() < RARE for where in states]
        self.ending = [evidence.floats.absorbing[where].all() for where in states]

    def of_rewording(self, other: Candidate) -> str:
        extra = sorted(other.predicates - self.leader.predicates)
        one_more = len(extra) == other.size - self.leader.size == 1
        if one_more and self.ending[extra[0]] and self.cache.outcomes(other) == self.ours:
            return f"{self.cache.names[extra[0]]} ends the episode anyway"
        return "the same runs of this model fulfil both"

    def of_rival(self, other: Candidate) -> str:
        cache, theirs = self.cache, self.cache.outcomes(other)
        differing = (theirs.won ^ self.ours.won) | (theirs.going ^ self.ours.going)
        for predicate in sorted(other.predicates | self.leader.predicates):
            if self.rare[predicate] and not differing & ~cache.literals[2 * predicate]:
                return f"{cache.names[predicate]} almost never happens"
        return SAME_ACTIONS
