"""From a path to a corridor: the cells that hold it, then more cells wherever it leaks."""

from collections import defaultdict
from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from verixrl.core.arrays import Floats, Ints, first_largest, locate, owners
from verixrl.core.enclosure import Verdict
from verixrl.corridors.cells import DEFAULT_CELL_SIZE, GOALS_ONLY, Cell, Lattice, steps_to_goal
from verixrl.corridors.local import LocalProblem
from verixrl.corridors.reference import Reference

_MAX_ROUNDS = 12
# What may leak. The best route is what the others are compared with, so it is held to more.
_LOSS_OF_BEST, _LOSS = 0.003, 0.01
_CELLS_FOR_EACH_RING = 100
_SHARE_COVERED_EACH_ROUND = 0.8


def corridors_along(
    reference: Reference,
    lattice: Lattice,
    path: Ints,
    epsilon: Fraction,
    *,
    avoided: Ints | None = None,
    is_best: bool = False,
) -> Iterator[LocalProblem]:
    """Ever wider corridors, until one keeps epsilon and hardly leaks, or may grow no more.

    The last one drops the added cells that turned out not to be used.
    Cells that hold an `avoided` state are added only as a last resort.
    """
    steps, spine = lattice.covering(path)
    route = steps + _last_edge(lattice, spine[-1], path)
    beside, added = set(spine), set[Cell]()
    rings = min(1 + len(spine) // _CELLS_FOR_EACH_RING, 4)  # Slips add up on a long way.
    for _ in range(max(rings, (DEFAULT_CELL_SIZE - 1) // lattice.stride)):
        beside = lattice.around(beside)
    beside.difference_update(spine)
    shunned = [] if avoided is None else lattice.cells_of(avoided)[1].tolist()
    allowed = beside.difference(map(tuple, shunned))
    for done in range(1, _MAX_ROUNDS + 1):
        local = LocalProblem(reference, lattice.corridor(route, spine, added))
        yield local
        leaks, losses = _leaks(local)
        enough = local.keeps(epsilon) is not Verdict.FAILS
        if added == beside or (enough and losses.sum() <= (_LOSS_OF_BEST if is_best else _LOSS)):
            break
        more = _cells_covering(lattice, leaks, losses, allowed - added)
        if enough and not more:
            break
        last_chance = done == _MAX_ROUNDS - 1 or not more
        added = beside if last_chance and not enough else added | more
    if enough and (unused := _hardly_visited(lattice, local)):
        trimmed = LocalProblem(
            reference, lattice.corridor(route, spine, {*local.corridor.added} - unused)
        )
        if trimmed.keeps(epsilon) is not Verdict.FAILS:
            yield trimmed


def _hardly_visited(lattice: Lattice, local: LocalProblem) -> set[Cell]:
    """The added cells with the fewest visits, as many as together have a negligible number."""
    corridor = local.corridor
    beside = locate(lattice.states_in(corridor.spine), corridor.interior) < 0
    places, cells = lattice.cells_of(corridor.interior[beside])
    visits: dict[Cell, float] = defaultdict(float)
    for cell, count in zip(cells.tolist(), local.flow.visits[beside][places].tolist(), strict=True):
        visits[tuple(cell)] += count
    ordered = sorted(corridor.added, key=visits.__getitem__)
    totals = np.cumsum([visits[cell] for cell in ordered])
    return set(ordered[: np.searchsorted(totals, _LOSS_OF_BEST)])


def _last_edge(lattice: Lattice, cell: Cell, path: Ints) -> str:
    """An edge that does not end the route early: one along the goal, one behind it, or none."""
    steps = steps_to_goal(lattice.model)

    def earliness(letter: str) -> tuple[int, int]:
        edge = lattice.edge(cell, letter)
        farthest = int(steps[edge].max(initial=0))
        if farthest <= lattice.stride:
            return 0, 2 * farthest + bool(steps[edge].all())
        if len(np.unique(lattice.positions[edge], axis=0)) < len(edge):
            return len(path) + lattice.size, 0  # Its tiles also hold states with far to go.
        touches = np.flatnonzero(locate(edge, path) >= 0)
        return int(len(path) - touches[0]) if len(touches) else 1, farthest

    letters = [each for each in lattice.directions if path[0] not in lattice.edge(cell, each)]
    fitting = [each for each in letters if earliness(each)[0] <= lattice.size]
    return min(fitting, key=earliness, default=GOALS_ONLY)


def _leaks(local: LocalProblem) -> tuple[Ints, Floats]:
    """The exits outside the terminal set, and an estimate of the share of value each one costs.

    A policy loses value by falling out, and also by detours that keep it from falling out. Both
    show as the gain of a state's best choice if exits were as safe as the state itself.
    """
    problem, gains = local.problem, local.reference.log_gains
    n, floor = len(problem), local.reference.floor
    everywhere = local.solution.values.then(problem.payoffs)
    numbers = np.concatenate([problem.states, problem.exits])
    leaking = np.concatenate(
        [np.zeros(n, bool), locate(local.corridor.terminal, problem.exits) < 0]
    )
    choice_of, state_of = owners(problem.transition_start), owners(problem.choice_start)
    sources, targets = state_of[choice_of], problem.targets
    with np.errstate(all="ignore"):
        inside = np.log(everywhere.estimates() - float(floor)) if floor else everywhere.logarithms()
        ratios = np.where(
            leaking[targets],
            gains[numbers[targets]] - gains[numbers[sources]],
            inside[targets] - inside[sources],
        )
        terms = np.nan_to_num(np.exp(ratios), posinf=0) * problem.probabilities.floats()
        terms *= float(problem.discount)
        rewards = problem.rewards.floats() - float(floor * (1 - problem.discount))
        worth = np.nan_to_num(np.exp(np.log(rewards) - inside[state_of]), posinf=0)
        worth += np.add.reduceat(terms, problem.transition_start[:-1])
        taken = first_largest(worth, problem.choice_start)
        lost = local.flow.visits * np.clip(1 - 1 / worth[taken], 0, 1)
        outflow = terms * leaking[targets] * (taken[sources] == choice_of)
        shares = np.nan_to_num(outflow / np.bincount(sources, outflow, n)[sources])
    losses = np.bincount(targets, shares * lost[sources], len(numbers)).astype(float)
    return numbers[losses > 0], losses[losses > 0]


def _cells_covering(lattice: Lattice, leaks: Ints, losses: Floats, allowed: set[Cell]) -> set[Cell]:
    """The fewest cells, greedily, that take in most of what leaks."""
    caught = defaultdict(list)
    places, cells = lattice.cells_of(leaks)
    for place, cell in zip(places.tolist(), map(tuple, cells.tolist()), strict=True):
        if cell in allowed:
            caught[cell].append(place)
    remaining = losses.copy()
    target = (1 - _SHARE_COVERED_EACH_ROUND) * losses.sum()
    left, more = losses.sum(), set()
    for cell in sorted(caught, key=lambda cell: (-losses[caught[cell]].sum(), cell)):
        gain = remaining[caught[cell]].sum()
        if left > target and gain > losses[caught[cell]].sum() / 2:
            more.add(cell)
            remaining[caught[cell]] = 0
            left -= gain
    return more
