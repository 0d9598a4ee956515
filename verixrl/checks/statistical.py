"""Statistical model checking: how many episodes to play, and what they establish."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from typing import TypeVar

import numpy as np

from verixrl.checks.judging import Criterion, Judgements, Replay, judged
from verixrl.core.arrays import Floats
from verixrl.core.errors import InputError, UndecidedError
from verixrl.core.intervals import ConfidenceInterval
from verixrl.core.parallel import Workers
from verixrl.core.progress import listening, stage
from verixrl.core.rationals import Number, proportion, rational, written
from verixrl.logic.arithmetic import COMPARISONS, compare
from verixrl.logic.parsing import TermError
from verixrl.simulators.episodes import BATCH, Player, episode_seeds
from verixrl.solvers.statistics import betting, clopper_pearson, mean_interval
from verixrl.storm.isolation import isolated

_Found = TypeVar("_Found")
RewardRange = str | tuple[Number, Number]
"""`LOW:HIGH`, or the pair: the least and the most that one run can collect in all."""
Span = tuple[Fraction, Fraction]

VALUE_RUNS = 1_000
"""Enough for a probability to within 0.04."""
REQUIREMENT_RUNS = 10_000
"""Enough to establish P>=0.999 of an agent that never fails."""
MAX_RUNS = 10_000_000
_FIRST_ROUND = 16
_WORTH_FORKING_SECONDS = 1.0
_MAX_RISK_DIGITS = 12


@dataclass(frozen=True, kw_only=True)
class RunSettings:
    confidence: Fraction
    runs: int | None
    reward_range: Span | None
    seed: int
    workers: Workers
    has_timeout: bool

    @classmethod
    def of(
        cls,
        confidence: Number,
        runs: int | None,
        reward_range: RewardRange | None,
        seed: int,
        workers: Workers,
        has_timeout: bool,
    ) -> "RunSettings":
        level = proportion(confidence, "`confidence`", below_one=True)
        if not Fraction(1, 2) <= level <= 1 - Fraction(1, 10**_MAX_RISK_DIGITS):
            raise InputError(
                f"`confidence` must be from 0.5 to 1 - 1e-{_MAX_RISK_DIGITS}, not {written(level)}."
            )
        if runs is not None and not (isinstance(runs, int) and 1 <= runs <= MAX_RUNS):
            raise InputError(f"`runs` must be an integer from 1 to {MAX_RUNS:,}, not {runs}.")
        if not isinstance(seed, int) or seed < 0:
            raise InputError(f"`seed` must be an integer, and not negative, unlike {seed}.")
        span = None if reward_range is None else _span(reward_range)
        return cls(
            confidence=level,
            runs=runs,
            reward_range=span,
            seed=seed,
            workers=workers,
            has_timeout=has_timeout,
        )

    def timed(self, work: Callable[[], _Found]) -> _Found:
        """Only a child process can be stopped at any moment."""
        return isolated(work) if self.has_timeout else work()


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Statistics:
    """What some runs establish."""

    value: ConfidenceInterval | bool
    quantity: ConfidenceInterval
    """The number asked for, or the one that the bound was compared with."""
    arrival: ConfidenceInterval | None
    """For a time or a reward until a target: the chance of arriving. `quantity` is given that."""
    confidence: Fraction
    runs: int
    seed: int
    fulfilled: int
    """How many runs satisfy the path formula, or arrive at the target."""
    cut_off: int
    """How many runs were still undecided at the time limit."""
    lost: int
    """How many met a state for which the agent's table has no row. Each counts both ways."""
    least: Replay | None
    greatest: Replay | None
    """The first runs with the least and the greatest value."""
    violation: Replay | None
    """For a requirement, a run that counts against it."""

    @property
    def missed(self) -> int:
        """How many runs ended without arriving. One makes the mean of all runs infinite."""
        return self.runs - self.fulfilled - self.lost if self.arrival else 0


def statistics(
    criterion: Criterion, player: Player, settings: RunSettings, usual_runs: int = VALUE_RUNS
) -> Statistics:
    """A requirement stops as soon as it is decided. If it never is, `value` is the interval."""
    can_stop = criterion.threshold is not None
    # No number of runs establishes P>=1, so only a search for a violation is worth while.
    is_absolute = criterion.measure.symbol == "probability" and criterion.threshold in (0, 1)
    most = settings.runs or (REQUIREMENT_RUNS if can_stop and not is_absolute else usual_runs)
    seeds, batches = episode_seeds(settings.seed, most), list[Judgements]()
    seconds_each = 0.0
    with stage("Running episodes", most) as advance:
        for first, last in _rounds(most, can_stop):
            size = player.batch
            parts = [seeds[at : min(at + size, last)] for at in range(first, last, size)]
            is_long = seconds_each * (last - first) > _WORTH_FORKING_SECONDS
            apart = player.is_parallel and first and (is_long or settings.workers.executor)
            workers = settings.workers if apart else Workers(1)
            began = time.monotonic()
            with listening(None):
                batches += workers.map(judged, (criterion, player), parts, "", holds_the_gil=True)
            seconds_each = (time.monotonic() - began) / (last - first)
            advance(last - first)
            span = _span_of(criterion, player, settings, batches)
            names = {name for each in batches for name in each.asked}
            seen = {name for each in batches for name in each.seen}
            if (unseen := names - seen) and last >= min(most, VALUE_RUNS):
                labels = ", ".join(sorted(name for name in seen if name[0] == '"'))
                known = f"the labels are {labels}" if min(unseen)[0] == '"' else "check its name"
                raise TermError(f"no step of {last:,} runs has {min(unseen)}; {known}")
            if last == most or (can_stop and not unseen):
                found = _summary(criterion, settings, batches, span)
                # One later run that does not arrive would overturn a verdict on a finite mean.
                is_open = found.arrival and not found.missed and last < usual_runs
                if isinstance(found.value, bool) and not is_open:
                    break
    return found


def _rounds(most: int, can_stop: bool) -> Iterator[tuple[int, int]]:
    """They do not depend on the cores, so neither does the answer."""
    done = 0
    while done < most:
        size = max(_FIRST_ROUND, done // 4) if can_stop or not done else max(8 * BATCH, done // 2)
        size += -size % (2 * BATCH) * (size > BATCH)
        yield done, (done := min(done + size, most))


def _span(given: RewardRange) -> Span:
    ends = given.split(":") if isinstance(given, str) else given
    span = [rational(end, "each end of `reward_range`") for end in ends]
    if len(span) != 2 or not -(10**100) < span[0] < span[1] < 10**100:
        raise InputError(f"`reward_range` needs LOW:HIGH with LOW below HIGH, not {given!r}.")
    return span[0], span[1]


def _span_of(
    criterion: Criterion, player: Player, settings: RunSettings, batches: Sequence[Judgements]
) -> Span:
    """The range of one run's value, which the runs so far must bear out."""
    kind, span = criterion.measure.symbol, settings.reward_range
    if kind == "probability":
        return Fraction(0), Fraction(1)
    path = criterion.measure.path
    bound = path.steps[1] and not any(each.is_temporal for each in path.operands)
    limits = [each for each in (player.time_limit, bound and criterion.last_step) if each]
    if kind == "time" and span is None and limits:
        return Fraction(0), Fraction(min(limits))
    values = [each.value for batch in batches for each in batch.extremes]
    seen = f"; the runs so far have from {min(values):g} to {max(values):g}" if values else ""
    if span is None and kind == "time":
        raise InputError(
            "an interval for a mean time needs a longest time. Bound the steps, as in F<=1000, or "
            "pass `time_limit`."
        )
    if span is None:
        raise InputError(
            "an interval for a mean reward needs the least and the most that a run can collect in "
            f"all{seen}. Pass `reward_range` LOW:HIGH."
        )
    low, high = map(float, span)
    rounding = (high - low) * 1e-6  # Rewards are often single floats, which sum inexactly.
    if values and not low - rounding <= min(values) <= max(values) <= high + rounding:
        raise InputError(
            f"`reward_range` {written(span[0])}:{written(span[1])} must hold the total of every "
            f"run{seen}. Widen it."
        )
    return span


def _summary(
    criterion: Criterion, settings: RunSettings, batches: Sequence[Judgements], span: Span
) -> Statistics:
    measure, threshold = criterion.measure, criterion.threshold
    values = np.concatenate([each.values for each in batches])
    lost = np.concatenate([each.lost for each in batches])

    def interval(known: Floats, within: Span, is_share: bool) -> ConfidenceInterval:
        least, most = (np.append(known, np.full(lost.sum(), float(end))) for end in within)
        bound = clopper_pearson if is_share and threshold is None else betting
        return mean_interval(least, most, bound, settings.confidence, within)

    arrived = ~np.isnan(values)
    quantity = interval(values[arrived], span, measure.symbol == "probability")
    arrival = None
    if criterion.needs_arrival:
        arrival = interval(arrived[~lost] * 1.0, (Fraction(0), Fraction(1)), True)
    extremes = [each for batch in batches for each in batch.extremes]
    least, greatest = (pick(extremes, key=lambda x: x.value, default=None) for pick in (min, max))
    value: ConfidenceInterval | bool = quantity
    violation = None
    if measure.comparison and threshold is not None:
        # A run that does not arrive has a positive chance, and never stops paying.
        if arrival and (~arrived & ~lost).any():
            value = bool(COMPARISONS[measure.comparison](math.inf, threshold))
        elif arrival is None or arrived.any():
            with suppress(UndecidedError):
                value = compare(measure.comparison, quantity, threshold)
        worst = least if measure.comparison.startswith(">") else greatest
        if worst and not COMPARISONS[measure.comparison](Fraction(worst.value), threshold):
            violation = worst
    return Statistics(
        value=value,
        quantity=quantity,
        arrival=arrival,
        confidence=settings.confidence,
        runs=len(values),
        seed=settings.seed,
        fulfilled=int((values == 1 if measure.symbol == "probability" else arrived).sum()),
        cut_off=sum(int(each.cut_off.sum()) for each in batches),
        lost=int(lost.sum()),
        least=least,
        greatest=greatest,
        violation=violation,
    )
