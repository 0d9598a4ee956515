"""From scores to groups of formulas that the agent's behaviour cannot tell apart.

The formula with the best score leads. Its ties are those that fit the decisions as well or better,
but not by enough to pay for their length.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from verixrl.core.terms import Term
from verixrl.explanations.score_cache import Hypothesis, Key, Outcomes, ScoreCache
from verixrl.explanations.scoring import Fit

SAME_ACTIONS = "both call for nearly the same actions"
_RARE = 1e-3
"""Discounted visits below which a predicate is said almost never to happen."""
_ROUGH_ERROR = 0.1
"""How far screening may underrate a formula, in nats for each state of evidence."""
_CONTENDERS, _MAX_REFINED = 30, 200
"""For speed, how many classes get their whole score, and how many may tie."""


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
    evidence: float
    """From decisions and runs, in nats."""
    length: int
    classes: tuple[Key, ...] = ()
    ties: tuple[Tie, ...] = ()


def groups(cache: ScoreCache) -> Iterator[Group]:
    """Best first, and those that the agent does not pursue last."""
    scorer = cache.scorer
    slack = _ROUGH_ERROR * scorer.evidence.amount
    simplest = {
        key: min(members, key=lambda each: each.awkwardness)
        for key, members in cache.classes.items()
        if cache.fits.get(key)
    }

    def fit(key: Key) -> Fit:
        found = cache.fits[key]
        assert found
        return found

    def standing(key: Key) -> tuple[bool, float]:
        return fit(key).pursued, cache.rough_score(simplest[key])

    while simplest:
        contenders = sorted(simplest, key=standing, reverse=True)[:_CONTENDERS]
        cache.refine(contenders)
        pursued = any(fit(key).pursued for key in contenders)
        scores = {
            key: standing(key)[1] + cache.run_evidence(simplest[key])
            for key in contenders
            if fit(key).pursued == pursued
        }
        best = max(scores, key=scores.__getitem__)
        lengths = {key: fit(key).length(simplest[key].length) for key in scores}
        alike = (key for key in scores if lengths[key] == lengths[best])
        close = (key for key in alike if scores[key] >= scores[best] - scorer.tie)
        lead = min(close, key=lambda key: (simplest[key].awkwardness, -scores[key]))
        near = [key for key in simplest if _shortfall(fit(key), fit(lead)) <= scorer.tie + slack]
        # Where nothing fits, every formula is near; the simplest then stand for the rest.
        near = sorted(near, key=lambda key: simplest[key].awkwardness)[:_MAX_REFINED]
        cache.refine(near)
        equal = (key for key in near if _shortfall(fit(key), fit(lead)) <= scorer.tie)
        fits = {key: fit(key) for key in (lead, *equal) if fit(key).pursued == pursued}
        yield _group(cache, simplest[lead], fits)
        for key in fits:
            del simplest[key]


def _shortfall(fit: Fit, leader: Fit) -> float:
    """How much worse it fits the decisions: in all, or under best play alone if that is less."""
    return min(leader.evidence - fit.evidence, leader.best_play_evidence - fit.best_play_evidence)


def _group(cache: ScoreCache, leader: Hypothesis, fits: dict[Key, Fit]) -> Group:
    others = [(each, key) for key in fits for each in cache.classes[key] if each != leader]
    others.sort(key=lambda pair: (pair[0].awkwardness, -fits[pair[1]].evidence))
    lead, formula = cache.key(leader), leader.formula(cache.names)
    reasons, runs = _Reasons(cache, leader), {key: cache.successful_runs(key) for key in fits}
    simplest, ties = {runs[lead]: str(formula)}, []
    for each, key in others:
        text = str(each.formula(cache.names))
        first = simplest.setdefault(runs[key], text)
        reason = reasons.of_rewording(each) if runs[key] == runs[lead] else reasons.of_rival(each)
        ties.append(Tie(text, fits[key].divergence, reason, None if first == text else first))
    evidence = fits[lead].evidence + cache.run_evidence(leader)
    return Group(formula, fits[lead], evidence, leader.length, tuple(fits), tuple(ties))


class _Reasons:
    """Why a formula fits as well as the leader."""

    def __init__(self, cache: ScoreCache, leader: Hypothesis) -> None:
        self.cache, self.leader, self.ours = cache, leader, cache.key(leader)
        evidence, letters = cache.scorer.evidence, cache.scorer.letters
        states = [cache.truth[name][letters] for name in cache.names]
        self.rare = [evidence.visits[where].sum() < _RARE for where in states]
        self.ending = [evidence.floats.absorbing[where].all() for where in states]

    def of_rewording(self, other: Hypothesis) -> str:
        extra = sorted(other.predicates - self.leader.predicates)
        one_more = len(extra) == len(other.predicates) - len(self.leader.predicates) == 1
        if one_more and self.ending[extra[0]] and self.cache.key(other) == self.ours:
            return f"{self.cache.names[extra[0]]} ends the episode anyway"
        return "the same runs of this model fulfil both"

    def of_rival(self, other: Hypothesis) -> str:
        cache, ours, theirs = self.cache, self.ours, self.cache.key(other)
        if isinstance(ours, Outcomes) and isinstance(theirs, Outcomes):
            differing = (theirs.won ^ ours.won) | (theirs.going ^ ours.going)
            for predicate in sorted(other.predicates | self.leader.predicates):
                if self.rare[predicate] and not differing & ~cache.literals[2 * predicate]:
                    return f"{cache.names[predicate]} almost never happens"
        if cache.evidence(theirs) > cache.evidence(ours) + cache.scorer.tie:
            return "it fits the decisions better, but has the lower score"
        if cache.evidence(theirs) < cache.evidence(ours) - cache.scorer.tie:
            return "its best policy is as close to the agent"
        return SAME_ACTIONS
