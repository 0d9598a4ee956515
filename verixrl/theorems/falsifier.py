"""Searching for a case that breaks a claim. Storm confirms every value on the way."""

import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from pathlib import Path
from random import Random

import hypothesis
import numpy as np
from hypothesis.configuration import set_hypothesis_home_dir

from verixrl.core.errors import BugError
from verixrl.core.progress import stage
from verixrl.core.rationals import fraction_text, written
from verixrl.prism.writing import program_of
from verixrl.storm.isolation import Job
from verixrl.theorems.cases import Case
from verixrl.theorems.claims import Claim, Comparison
from verixrl.theorems.tables import mdp_of


@dataclass(frozen=True)
class Counterexample:
    case: Case
    comparison: Comparison


@dataclass(frozen=True, kw_only=True)
class Trial:
    """The counts stop at the first counterexample, before it is shrunk."""

    name: str
    statement: str
    without: tuple[str, ...]
    cases: int = 0
    nonvacuous: int = 0
    equalities: int = 0
    """The non-vacuous cases in which both sides were equal."""
    closest: Fraction | None = None
    """The largest left / right among the other ones."""
    confirmed: int = 0
    """How many vectors of values Storm confirmed."""
    counterexample: Counterexample | None = None

    @property
    def title(self) -> str:
        return f"{self.name} without {' and '.join(self.without)}" if self.without else self.name

    def prism(self) -> str:
        """The counterexample's model, with the labels `interior` and `terminal`."""
        assert self.counterexample is not None
        case, comparison = self.counterexample.case, self.counterexample.comparison
        parts = {"interior": case.interior, "terminal": case.terminal}
        labels = {name: case.mdp.mask(np.array(states, int)) for name, states in parts.items()}
        program = program_of(replace(case.mdp, labels={**case.mdp.labels, **labels}))
        about = (
            f"A counterexample to {self.title}, at gamma {written(case.gamma)}.\nThe left side is "
            f"{fraction_text(comparison.left)}, and the right {fraction_text(comparison.right)}."
        )
        return replace(program, about=about).portable_text()


def trials_of(
    claims: Sequence[Claim], without: Sequence[str], cases: int, seed: int
) -> tuple[Trial, ...]:
    """Each claim gets a process of its own, in which Storm may run."""
    _load_kernels()
    with ExitStack() as stack, stage("Looking for counterexamples", len(claims)) as advance:
        jobs = [stack.enter_context(Job(partial(_try, c, without, cases, seed))) for c in claims]
        trials = []
        for job in jobs:
            trials.append(job.result())
            advance(1)
    return tuple(trials)


def _try(claim: Claim, without: Sequence[str], cases: int, seed: int) -> Trial:
    dropped = tuple(name for name in claim.hypotheses if name in without)
    trial = Trial(name=claim.name, statement=claim.statement, without=dropped)
    disagreements = []

    def breaks(case: Case) -> bool:
        nonlocal trial
        comparison = claim.check(case)
        if not isinstance(comparison, Comparison | None):
            raise TypeError(f"a claim must give a Comparison or None, not {comparison!r}")
        if disagreement := _disagreement(case):
            disagreements.append(disagreement)
        if trial.counterexample is None:
            trial = _counted(trial, comparison, len(case.answers))
        if comparison is None or comparison.holds:
            return False
        # Hypothesis runs the smallest case last.
        trial = replace(trial, counterexample=Counterexample(case, comparison))
        return True

    set_hypothesis_home_dir(Path(tempfile.gettempdir()))  # Not the user's folder.
    settings = hypothesis.settings(
        max_examples=cases,
        database=None,
        deadline=None,
        derandomize=False,
        phases=[hypothesis.Phase.generate, hypothesis.Phase.shrink],
    )
    with suppress(hypothesis.errors.NoSuchExample):
        hypothesis.find(claim.cases(dropped), breaks, settings=settings, random=Random(seed))
    if disagreements:
        raise BugError(
            f"Storm disagrees with verixrl while testing {claim.name} with seed {seed}. This is a "
            f"bug; please report it with this model:\n{min(disagreements, key=len)}"
        )
    return trial


def _counted(trial: Trial, comparison: Comparison | None, confirmed: int) -> Trial:
    trial = replace(trial, cases=trial.cases + 1, confirmed=trial.confirmed + confirmed)
    if comparison is None or comparison.vacuous:
        return trial
    trial, left, right = (
        replace(trial, nonvacuous=trial.nonvacuous + 1),
        comparison.left,
        comparison.right,
    )
    if left == right:
        return replace(trial, equalities=trial.equalities + 1)
    if 0 < left < right:
        return replace(
            trial, closest=max(Fraction(left) / Fraction(right), trial.closest or Fraction(0))
        )
    return trial


def _disagreement(case: Case) -> str | None:
    for question, solution in case.answers:
        ours = [solution.values[place].lower for place in range(len(question.live))]
        if ours != question.storms_answer():
            return f"// gamma {question.model.gamma}\n{program_of(question.model).text()}"
    return None


def _load_kernels() -> None:
    """Once here is quicker than once in each process."""
    onward = Fraction(1), {1: Fraction(1)}
    mdp = mdp_of([[onward, onward], [onward]], Fraction(1, 2))
    Case(mdp=mdp, interior=(0,), terminal=(1,)).success_of(None)
