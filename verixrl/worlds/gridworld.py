"""From tiles to a model: the dynamics that `Grid` describes, with goals worth exactly 1."""

from fractions import Fraction

import numpy as np

from verixrl.core.arrays import Ints, Mask, kernel
from verixrl.core.errors import InputError
from verixrl.core.grid import Grid, Move
from verixrl.core.mdp import Mdp
from verixrl.core.origins import Tiles, Trait
from verixrl.core.rationals import Rationals
from verixrl.core.states import MAX_STATES, Variable
from verixrl.logic.evaluation import Scope
from verixrl.worlds.flags import Place, position_of

DEFAULT_SLIP = Fraction(1, 10)
MOVES = (Move("north", 0, -1), Move("south", 0, 1), Move("east", 1, 1), Move("west", 1, -1))


def gridworld(
    tiles: Tiles, *, gamma: Fraction, slip: Fraction, start: Place | None, goal: Place | None
) -> Mdp:
    """`start` and `goal` replace the map's own. Holes and goals absorb."""
    where = tiles.source or tiles.name
    free = ~tiles.walls
    if not 0 < (n := int(free.sum())) <= MAX_STATES:
        raise InputError.at(where, None, f"expected 1 to {MAX_STATES:,} free tiles, found {n:,}.")
    variables = tuple(
        Variable(name, 0, size - 1) for name, size in zip(tiles.axes, free.shape, strict=True)
    )
    valuations = np.argwhere(free)
    labels = {name: mask[free] for name, mask in tiles.labels.items()}
    for label, place in (("start", start), ("goal", goal)):
        if place is not None:
            labels[label] = _tiles_at(place, f"`{label}`", tiles, variables, valuations)
    labels["goal"] = labels["goal"] & ~labels["hole"]
    if goal is not None and not labels["goal"].any():
        raise InputError.at(where, None, f"`goal` {goal} is a hole. Choose a free tile.")
    if not labels["start"].any():
        raise InputError.at(
            where, None, "the map has no start. Mark one S, or pass `start` ROW,COL."
        )
    stops = labels["goal"] | labels["hole"]
    if tiles.absorbing is not None:
        stops |= tiles.absorbing[free]
    slips = _overridden(Rationals.constant(slip, n), tiles.slip, free)
    grid = Grid(tiles.walls, _moves(tiles.axes), slips, stops)
    worth = _overridden(Rationals.where(labels["goal"], 1), tiles.value, free, stops)
    rewards = _overridden(worth.times(1 - gamma), tiles.reward, free, ~stops)
    transition_start, successors, probabilities = _transitions(grid)
    starts = np.flatnonzero(labels["start"]).tolist()
    return Mdp(
        name=tiles.name,
        choice_start=np.arange(n + 1) * len(grid.moves),
        transition_start=transition_start,
        successors=successors,
        probabilities=probabilities,
        rewards=Rationals(rewards.table, np.repeat(rewards.index, len(grid.moves))),
        actions=tuple(move.name for move in grid.moves),
        choice_actions=np.tile(np.arange(len(grid.moves), dtype=np.int32), n),
        variables=variables,
        valuations=valuations,
        labels=_with_predicates(labels, tiles, variables, valuations),
        initial=dict.fromkeys(starts, Fraction(1, len(starts))),
        gamma=gamma,
        coordinates=tuple(variable.name for variable in variables),
        grid=grid,
        source=tiles.source,
    )


def _moves(axes: tuple[str, ...]) -> tuple[Move, ...]:
    further = (
        Move(name if axis == 2 else f"{axes[axis]}_{name}", axis, step)
        for axis in range(2, len(axes))
        for name, step in (("up", 1), ("down", -1))
    )
    return (*MOVES, *further)


def _overridden(
    usual: Rationals, trait: Trait | None, free: Mask, applies: Mask | bool = True
) -> Rationals:
    """For each state, its tile's own number where it has one that applies."""
    if trait is None:
        return usual
    tiles = free.ravel()
    own = trait.values.index[tiles] + len(usual.table)
    index = np.where(trait.given[tiles] & applies, own, usual.index)
    table = Rationals.of(usual.table + trait.values.table)
    return Rationals(table.table, table.index[index])


def _with_predicates(
    labels: dict[str, Mask], tiles: Tiles, variables: tuple[Variable, ...], valuations: Ints
) -> dict[str, Mask]:
    for name, expression in tiles.predicates.items():
        try:
            labels[name] = Scope.over(variables, valuations, labels).where_text(expression)
        except InputError as error:
            where = tiles.source or tiles.name
            raise InputError.at(where, None, f"predicates.{name}: {error}") from None
    return labels


def _tiles_at(
    place: Place, flag: str, tiles: Tiles, variables: tuple[Variable, ...], valuations: Ints
) -> Mask:
    where = tiles.source or tiles.name
    position = position_of(place)
    if position is None:
        labels = {name: mask[~tiles.walls] for name, mask in tiles.labels.items()}
        labels = _with_predicates(labels, tiles, variables, valuations)
        found = Scope.over(variables, valuations, labels).where_text(str(place))
        if not found.any():
            raise InputError.at(where, None, f"{flag} {place!r} is true on no free tile.")
        return found
    named = f"{flag} {','.join(map(str, position))}"
    shape = tiles.walls.shape
    if len(position) != len(shape) or not all(map(range.__contains__, map(range, shape), position)):
        limits = " and ".join(f"{each.name} from 0 to {each.high}" for each in variables)
        raise InputError.at(where, None, f"{named} is off the map. Give {limits}.")
    if tiles.walls[position]:
        nearest = valuations[np.abs(valuations - position).sum(axis=1).argmin()]
        raise InputError.at(
            where,
            None,
            f"{named} is a wall. The nearest free tile is {','.join(map(str, nearest))}.",
        )
    marked = np.zeros(shape, bool)
    marked[position] = True
    return marked[~tiles.walls]


def _transitions(grid: Grid) -> tuple[Ints, Ints, Rationals]:
    free = np.ascontiguousarray(np.pad(~grid.walls, 1))
    places = np.flatnonzero(free)
    numbers = np.full(free.size, -1, np.int32)
    numbers[places] = np.arange(len(places))
    strides = np.array([free.strides[move.axis] * move.step for move in grid.moves])
    outcomes = np.array(
        [[grid.moves.index(each) for each in (move, *grid.sideways(move))] for move in grid.moves]
    )
    # Outcomes that are blocked merge into one self-loop, so the table lists every such sum:
    # for each slip, the intended outcome or not, with any number of the sideways ones.
    sides = outcomes.shape[1] - 1
    table = tuple(
        intended * (1 - slip) + slip * Fraction(sideways, sides)
        for slip in grid.slip.table
        for intended in (0, 1)
        for sideways in range(sides + 1)
    )
    possible = np.array([value > 0 for value in table])
    starts, successors, index = _enumerate(
        places, numbers, strides, outcomes, np.array(grid.stops), grid.slip.index, possible
    )
    return starts, successors, Rationals(table, index)


@kernel
def _enumerate(
    places: Ints,
    numbers: Ints,
    strides: Ints,
    outcomes: Ints,
    stops: Mask,
    slips: Ints,
    possible: Mask,
) -> tuple[Ints, Ints, Ints]:
    n_moves, width = outcomes.shape
    starts = np.zeros(len(places) * n_moves + 1, np.int64)
    successors = np.empty(len(places) * n_moves * width, np.int32)
    index = np.empty(len(successors), np.int32)
    count = 0
    for state, place in enumerate(places):
        base = slips[state] * 2 * width
        for move in range(n_moves):
            staying = base
            for outcome in range(width):
                share = width if outcome == 0 else 1
                successor = numbers[place + strides[outcomes[move, outcome]]]
                if successor < 0 or stops[state]:
                    staying += share
                elif possible[base + share]:
                    successors[count], index[count] = successor, base + share
                    count += 1
            if possible[staying]:
                successors[count], index[count] = state, staying
                count += 1
            starts[state * n_moves + move + 1] = count
    return starts, successors[:count], index[:count]
