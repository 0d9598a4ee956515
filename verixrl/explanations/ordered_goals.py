"""Ordered goals and until. One is taken only if it fits clearly better than every plain formula."""

import itertools
from collections.abc import Iterator

from verixrl.core.terms import TRUE, Term, joined, negated, predicate
from verixrl.explanations.ranking import Group, Tie, clearly_below, priced, tied
from verixrl.explanations.score_cache import ScoreCache
from verixrl.logic.formulas import eventually, invariant_of, keeping, task_of, until

_FOLLOWED_UP = 3
_LEAST_EXPLAINED = 0.5
"""Among so many, one often explains a third of an aimless agent by luck."""


def ordered_goals(cache: ScoreCache, plain: Group) -> tuple[Group | None, int]:
    """The best richer explanation, if it earns its length, and how many formulas were tried."""
    bar = clearly_below(cache.scorer, plain.fit.divergence)
    if bar <= 0:
        return None, 0
    scores: dict[Term, float] = {}

    def score(formulas: list[Term]) -> None:
        new = [formula for formula in dict.fromkeys(formulas) if formula not in scores]
        for formula, fit in zip(new, cache.fit(new, rough=True), strict=True):
            scores[formula] = fit.divergence if fit.eligible else float("inf")

    score(
        [each for task in _tasks(cache.names) for each in _kept(task, invariant_of(plain.leader))]
    )
    while True:
        before = len(scores)
        best = sorted(scores, key=lambda x: priced(cache.scorer, scores[x], len(x.names)))[
            :_FOLLOWED_UP
        ]
        # Longer versions of a formula that is no better than a plain one rarely clear the bar.
        best = [each for each in best if scores[each] < plain.fit.divergence]
        score([longer for formula in best for longer in _longer(formula, cache.names)])
        if len(scores) == before:
            break
    close = sorted((each for each in scores if scores[each] <= bar), key=scores.__getitem__)[:30]
    fits = dict(zip(close, cache.fit(close), strict=True))
    top = min(fits.values(), key=lambda fit: fit.divergence, default=None)
    if top is None or top.divergence > bar or top.explained < _LEAST_EXPLAINED:
        return None, len(scores)
    equal = [each for each in fits if tied(cache.scorer, top, fits[each])]
    equal = [each for each in equal if fits[each].divergence <= bar]
    leader, *others = sorted(equal, key=lambda each: (_length(each), fits[each].divergence))
    ties = tuple(Tie(str(each), fits[each].divergence) for each in others)
    return Group(leader, fits[leader], ties=ties), len(scores)


def _tasks(names: tuple[str, ...]) -> Iterator[Term]:
    for first, second in itertools.permutations(map(predicate, names), 2):
        yield eventually(joined("&", (first, eventually(second))))
        yield joined("&", (until(negated(second), first), eventually(second)))
        yield until(second, first)


def _kept(task: Term, invariant: Term) -> Iterator[Term]:
    """The task alone, and with the parts of an invariant that do not speak of its predicates."""
    parts = [part for part in invariant.conjuncts if not set(part.names) & set(task.names)]
    yield task
    if invariant != TRUE and parts:
        yield keeping(task, joined("&", parts))


def _longer(formula: Term, names: tuple[str, ...]) -> Iterator[Term]:
    """With one more thing to avoid, or one more goal in a sequence of up to four."""
    task, invariant = task_of(formula), invariant_of(formula)
    assert task is not None
    for extra in (predicate(name) for name in names if name not in formula.names):
        yield keeping(task, joined("&", (invariant, negated(extra))))
        if task.symbol == "F" and len(task.names) < 4:
            goals = list(map(predicate, task.names))
            for place in range(len(goals) + 1):
                yield keeping(_sequence([*goals[:place], extra, *goals[place:]]), invariant)


def _sequence(goals: list[Term]) -> Term:
    return eventually(joined("&", (goals[0], _sequence(goals[1:]))) if goals[1:] else goals[0])


def _length(formula: Term) -> int:
    return sum(part.symbol == "predicate" for part in formula.walk())
