"""The scores so far. Formulas that succeed and fail in the same states are solved once."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import reduce
from operator import and_, or_
from typing import NamedTuple

import numpy as np

from verixrl.core.arrays import Mask
from verixrl.core.mdp import Mdp
from verixrl.core.parallel import Workers
from verixrl.core.terms import Term
from verixrl.explanations.ordered_goals import Ordered
from verixrl.explanations.runs import Runs
from verixrl.explanations.scoring import Fit, Objective, Scorer, fit_roughly
from verixrl.explanations.space import EMPTY, Candidate, Side
from verixrl.logic.evaluation import Scope
from verixrl.logic.predicates import Predicates
from verixrl.solvers import graph


class Outcomes(NamedTuple):
    """The letters on which a formula succeeds, and those on which it goes on, as binary digits."""

    won: int
    going: int
    has_task: bool


Hypothesis = Candidate | Ordered
Key = Outcomes | Ordered
"""What a class of formulas is filed under."""


class ScoreCache:
    def __init__(self, mdp: Mdp, scorer: Scorer, predicates: Predicates, workers: Workers) -> None:
        evidence = scorer.evidence
        floats = evidence.floats
        columns = [evidence.reachable, floats.absorbing, *(x.states for x in predicates.values())]
        letters = np.zeros(len(floats.absorbing), np.int64)
        for column in columns:
            _, examples, letters = np.unique(2 * letters + column, True, True)
        self.scorer = replace(scorer, letters=letters)
        self.names = tuple(predicates)
        self.truth = {name: each.states[examples] for name, each in predicates.items()}
        self.classes: dict[Key, dict[Hypothesis, None]] = {}
        self.fits: dict[Key, Fit | None] = {}
        """None for formulas that are decided at once, or that no policy can fulfil."""
        self._refined: set[Key] = set()
        self._letters = len(examples)
        self._all = _bits(evidence.reachable[examples])
        self._moving = _bits(~floats.absorbing[examples])
        self._initial = _bits(np.bincount(letters, floats.initial) > 0)
        self.literals = [
            _bits(where) & self._all for true in self.truth.values() for where in (true, ~true)
        ]
        self._sides: dict[Side, int] = {}
        self._model, self._workers = mdp, workers
        self._scope = Scope(self._letters, labels=self.truth)
        self.runs = Runs(self.scorer, self.objective, lambda x: self._scope.where(x)[letters])

    def count(self, kind: type[Hypothesis]) -> int:
        return sum(isinstance(each, kind) for members in self.classes.values() for each in members)

    def objective(self, formula: Term) -> Objective:
        return Objective.of(formula, self._scope)

    def key(self, hypothesis: Hypothesis) -> Key:
        if isinstance(hypothesis, Ordered):
            return hypothesis
        task, invariant = map(self._where, hypothesis)
        if hypothesis.task == EMPTY:
            return Outcomes(0, invariant, False)
        return Outcomes(task & invariant, ~task & invariant & self._moving, True)

    def enter(self, hypotheses: Iterable[Hypothesis]) -> list[Key]:
        """File them under their classes, which are not scored yet."""
        keys = []
        for hypothesis in hypotheses:
            keys.append(self.key(hypothesis))
            self.classes.setdefault(keys[-1], {})[hypothesis] = None
        return keys

    def score(self, keys: Iterable[Key]) -> None:
        """Roughly: `refine` gives the figures that are shown."""
        new = [key for key in dict.fromkeys(keys) if key not in self.fits]
        self.fits |= dict.fromkeys(new)
        new = list(filter(self._is_open, new))
        for key, fit in zip(new, self.fit(list(map(self._any, new)), rough=True), strict=True):
            self.fits[key] = fit if fit.at_stake else None

    def refine(self, keys: Iterable[Key]) -> None:
        new = [key for key in dict.fromkeys(keys) if self.fits[key] and key not in self._refined]
        self.fits |= zip(new, self.fit(list(map(self._any, new))), strict=True)
        self._refined.update(new)

    def fit(self, formulas: Sequence[Term], *, rough: bool = False) -> list[Fit]:
        objectives = [self.objective(formula) for formula in formulas]
        function = fit_roughly if rough else Scorer.fit
        return self._workers.map(function, self.scorer, objectives, "Scoring formulas")

    def evidence(self, key: Key) -> float:
        """From the decisions."""
        fit = self.fits[key]
        return fit.evidence if fit else -np.inf

    def rough_score(self, hypothesis: Hypothesis) -> float:
        """Without the evidence from runs, which takes too long to find for every formula."""
        fit = self.fits[self.key(hypothesis)]
        return fit.evidence - self.scorer.price(fit, hypothesis.length) if fit else -np.inf

    def run_evidence(self, hypothesis: Hypothesis) -> float:
        return self.runs.evidence(hypothesis.formula(self.names))

    def successful_runs(self, key: Key) -> bytes | Key:
        """The same for two classes exactly if the same runs fulfil both, at the same step.

        Classes can differ where no run gets before the formula is decided, or has become hopeless.
        """
        if isinstance(key, Ordered) or not key.has_task:
            return key
        won, going = (_marked(bits, self._letters)[self.scorer.letters] for bits in key[:2])
        hopeful = graph.steps_to(self._model, won, through=going) > 0
        met = graph.reachable(self._model, through=hopeful)
        return np.packbits([met & hopeful, met & won]).tobytes()

    def _is_open(self, key: Key) -> bool:
        """False where the letters alone show that it is decided at once, or never can be."""
        if isinstance(key, Ordered):
            if (
                key.shape in ("sequence", "not before")
                and not self._initial & ~self.literals[2 * key.goals[0]]
            ):
                return False
            passed = key.goals if key.shape == "patrol" else key.goals[:-1]
            return all(self.literals[2 * goal] & self._moving for goal in passed)
        return bool(
            key.going & self._initial and (key.won if key.has_task else key.going != self._all)
        )

    def _any(self, key: Key) -> Term:
        return next(iter(self.classes[key])).formula(self.names)

    def _where(self, side: Side) -> int:
        if side not in self._sides:
            outer, inner = (and_, or_) if side.operator == "&" else (or_, and_)
            clauses = [reduce(inner, (self.literals[x] for x in each)) for each in side.clauses]
            self._sides[side] = reduce(outer, clauses) if clauses else self._all
        return self._sides[side]


def _bits(mask: Mask) -> int:
    return int.from_bytes(np.packbits(mask, bitorder="little").tobytes(), "little")


def _marked(bits: int, count: int) -> Mask:
    packed = np.frombuffer(bits.to_bytes(count // 8 + 1, "little"), np.uint8)
    return np.unpackbits(packed, count=count, bitorder="little").astype(bool)
