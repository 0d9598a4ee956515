"""What one operator makes of each episode in a batch: true or false, a time, or a reward."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from verixrl.checks.monitors import Monitor, monitor_of
from verixrl.core.arrays import Floats, Ints, Mask
from verixrl.core.errors import InputError
from verixrl.core.rationals import proportion
from verixrl.core.terms import FALSE, Measure, Term
from verixrl.logic.automata import WON
from verixrl.logic.evaluation import Scope
from verixrl.logic.parsing import TermError
from verixrl.simulators.episodes import Moments, Player

LONGEST_EPISODE = 10_000
"""With no time limit and no step bound, an episode that is this long is taken never to end."""


@dataclass(frozen=True)
class Replay:
    """`reset(seed=seed)` and these actions play it again, up to the step that decided it."""

    seed: int
    value: float
    """1 or 0 for whether a path formula holds; otherwise the time or the reward."""
    actions: tuple[object, ...]


@dataclass(frozen=True, eq=False)
class Judgements:
    values: Floats
    """NaN for an episode that is lost, or that does not arrive at a time's or a reward's target."""
    lost: Mask
    cut_off: Mask
    """Whether it was still undecided at the time limit."""
    extremes: tuple[Replay, ...]
    """The episodes with the least and the greatest value, if any has a value."""
    asked: frozenset[str]
    seen: frozenset[str]
    """The labels and entries of `info` that the property read, and those that some step had."""


@dataclass(frozen=True, kw_only=True)
class Criterion:
    measure: Measure
    threshold: Fraction | None
    monitor: Monitor
    """Says when an episode is decided."""
    needs_arrival: bool = False
    """Whether only the episodes that fulfil the path formula have a value."""
    discount: float = 1
    last_step: int | None = None

    @classmethod
    def of(cls, term: Term, gamma: Fraction) -> "Criterion":
        inner = term.operands[0].walk() if isinstance(term, Measure) else ()
        if (
            not isinstance(term, Measure)
            or term.symbol == "steady"
            or term.path.symbol in ("instant", "average")
            or any(
                isinstance(x, Measure) or x.symbol in ("filter", "exists", "forall") for x in inner
            )
        ):
            raise TermError(
                "runs can answer one P, R or T operator about whole episodes, with no other "
                """inside it, as in 'P>=0.9 [F "goal"]'"""
            )
        if term.reward not in (None, 1, "reward"):
            raise TermError(f"a simulator has no reward {term.reward!r}; write plain R")
        constants, path, discount = Scope(0), term.path, Fraction(1)
        bounds = (constants.steps(each) for each in path.walk() if each.steps != (None, None))
        last_step = sum(first if last is None else last for first, last in bounds) or None
        collects = path.symbol in ("total", "discounted")
        if path.symbol == "discounted":
            given = constants.number(path.operands[0]) if path.operands else gamma
            discount = proportion(given, "a discount", below_one=True)
        if collects:
            path = Term("F", (FALSE,), steps=path.steps)
        needs_arrival = term.symbol != "probability" and not collects
        return cls(
            measure=term,
            threshold=constants.threshold(term) if term.comparison else None,
            monitor=monitor_of(path, constants, needs_arrival),
            needs_arrival=needs_arrival,
            discount=float(discount),
            last_step=last_step,
        )


def judged(task: tuple[Criterion, Player], seeds: Sequence[int]) -> Judgements:
    """Each episode is played only until it is decided."""
    (criterion, player), wanted = task, np.ones(len(seeds), bool)
    with closing(player.play(seeds, wanted)) as moments:
        return _judged(criterion, moments, wanted, player.time_limit)


def _judged(criterion: Criterion, moments: Moments, wanted: Mask, limit: int | None) -> Judgements:
    count = len(wanted)
    lost, cut_off = np.zeros(count, bool), np.zeros(count, bool)
    memories, totals, times = np.zeros(count, np.int64), np.zeros(count), np.zeros(count)
    history: list[tuple[Ints, Sequence[object]]] = []
    names: set[tuple[str, bool]] = set()
    longest = limit or LONGEST_EPISODE + (criterion.last_step or 0)
    for step, now in enumerate(moments):
        places, over = now.episodes, now.terminated | now.truncated
        if not step:
            seeds = now.seeds
        else:
            history.append((places, now.actions))
            totals[places] += now.rewards * criterion.discount ** (step - 1)
        before = memories[places]
        memories[places] = after = criterion.monitor.after(before, step, now.scope, over)
        if (stopped := now.truncated & ~now.terminated).any():
            going_on = criterion.monitor.after(before, step, now.scope, now.terminated) >= 0
            cut_off[places] = stopped & going_on
        times[places], lost[places], wanted[places] = step, now.lost, (after >= 0) & ~now.lost
        names.update(now.seen.items())
        if step >= longest and wanted.any():
            raise InputError(
                f"an episode is still undecided after {step:,} steps, and the environment has no "
                "time limit. Bound the steps, as in F<=1000, or pass `time_limit`."
            )
    won = memories == WON
    values = {"probability": won * 1.0, "time": times, "reward": totals}[criterion.measure.symbol]
    if not np.isfinite(values).all():
        raise InputError("the simulator paid a reward that is not finite.")
    values[lost | (criterion.needs_arrival & ~won)] = np.nan

    def episode(place: int) -> Replay:
        taken = (
            actions[int(at.searchsorted(place))] for at, actions in history[: int(times[place])]
        )
        actions = tuple(np.asarray(each).tolist() for each in taken)
        return Replay(seeds[place], float(values[place]), actions)

    ends = () if np.isnan(values).all() else (np.nanargmin(values), np.nanargmax(values))
    extremes = tuple(episode(int(place)) for place in ends)
    asked, seen = frozenset(x for x, _ in names), frozenset(x for x, had in names if had)
    return Judgements(values, lost, cut_off, extremes, asked, seen)
