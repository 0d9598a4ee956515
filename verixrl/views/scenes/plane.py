"""A model's states, laid out on tiles by its first two coordinates."""

import math
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from verixrl.core.arrays import Floats, Ints, distinct, first_largest, members, owners
from verixrl.core.mdp import Mdp
from verixrl.views.scenes.slices import Slices

MAX_SIDE = 512
STILL, ANTICLOCKWISE, CLOCKWISE = -1, -2, -3
"""In place of a direction, for an action that does not move the agent, or that turns it."""
_STEADY = 0.7
"""An action has a direction if this share of its movement goes that way."""
_MAX_STARTS = 8
_SAMPLED_CHOICES = 20_000


class Ground(IntEnum):
    WALL = 0
    FREE = 1
    HOLE = 2


@dataclass(frozen=True, eq=False)
class Facing:
    """A variable that decides which way an action moves the agent."""

    column: int
    action: int
    directions: Ints
    """For each of the variable's values, from the lowest."""


def eighths(steps: Floats | Ints) -> Ints:
    """Each step's direction, in eighths of a turn clockwise from east; or STILL."""
    turns = np.rint(np.arctan2(*steps.T) / (math.pi / 4)).astype(int) % 8
    return np.where(np.abs(steps).max(axis=1) > 1e-9, turns, STILL)


class Plane:
    """The first coordinate runs down and the second across; a lone one runs across.

    Tiles are numbered row by row. Several states may share one: they differ in other variables, or
    the map is longer than MAX_SIDE and a tile is a square `block` of positions.
    """

    def __init__(self, mdp: Mdp, first: Ints | None = None) -> None:
        """If there are too many slices, those of the starts and the `first` states are kept."""
        self.model = mdp
        names, positions = mdp.coordinates[:2], mdp.positions[:, :2]
        # A PRISM variable's declared range can be far wider than the values that it takes.
        least = np.zeros(len(names), np.int64) if mdp.grid else positions.min(axis=0)
        spans = mdp.extents[:2] if mdp.grid else (np.ptp(positions, axis=0) + 1).tolist()
        low = {variable.name: variable.low for variable in mdp.variables}
        lows = [low[name] + int(offset) for name, offset in zip(names, least, strict=True)]
        self.axes, self.lows = ("", *names)[-2:], (0, *lows)[-2:]
        self.block = math.ceil(max(spans) / MAX_SIDE)
        self.spans = (1, *spans)[-2:]
        self.height, self.width = (math.ceil(span / self.block) for span in self.spans)
        self.positions = np.pad(positions - least, ((0, 0), (2 - len(names), 0)))
        self.tiles: Ints = (self.positions // self.block) @ np.array([self.width, 1])
        """The tile of each state."""
        starts = np.array(list(mdp.initial))
        wanted = starts if first is None else np.concatenate([first, starts])
        self.slices = Slices(mdp, self.tiles, wanted)

    @cached_property
    def ground(self) -> Ints:
        ground = np.full(self.height * self.width, Ground.WALL, np.uint8)
        ground[self.tiles] = Ground.HOLE
        ground[self.tiles[~self.model.labelled(self.model.hazard)]] = Ground.FREE
        return ground

    @cached_property
    def is_shared(self) -> bool:
        """Whether some tile holds several states."""
        return int(np.count_nonzero(self.ground)) < self.model.n_states

    @property
    def wall_name(self) -> str:
        return "wall" if self.model.grid else "no state"

    @property
    def starts(self) -> Ints:
        return self.under(np.array(list(self.model.initial)))

    @property
    def marks_starts(self) -> bool:
        """A model that may start almost anywhere gets no marks for it."""
        return len(self.starts) <= _MAX_STARTS

    @property
    def goals(self) -> Ints:
        return self.under(np.flatnonzero(self.model.labelled("goal")))

    def under(self, states: Ints) -> Ints:
        """The tiles that hold these states, each once."""
        return distinct(self.tiles[states])

    def foremost(self, states: Ints, rank: Floats) -> Ints:
        """For each tile under the states, the place in the list of its highest-ranking state."""
        return _leaders(self.tiles[states], rank)

    def shown(self, states: Ints, rank: Floats | None = None) -> Ints:
        """Those in the slices that are kept. A block of positions shows its highest-ranking one."""
        kept = self.slices.of[states] < len(self.slices.values)
        spots = self.slices.of[states[kept]] * len(self.ground) + self.tiles[states[kept]]
        return states[kept][_leaders(spots, np.zeros(len(spots)) if rank is None else rank[kept])]

    def totals(self, states: Ints, amounts: Floats) -> Floats:
        """For each tile under the states, the sum of their amounts."""
        return np.asarray(np.bincount(self.tiles[states], amounts)[self.under(states)], float)

    def headings(self, choices: Ints) -> Ints:
        """Each choice's direction, as `eighths` gives it, or the way that it turns."""
        steps = self._compass[self.model.choice_actions[choices]]
        loose = ~steps.any(axis=1)
        steps[loose] = self._drifts(choices[loose], jumps=True)
        if self.facing is None:
            return eighths(steps)
        mdp, facing = self.model, self.facing
        transitions, starts = members(mdp.transition_start, choices)
        likeliest = transitions[first_largest(mdp.probabilities.take(transitions).floats(), starts)]
        here, there = mdp.choice_states[choices], mdp.successors[likeliest]
        low = mdp.variables[facing.column].low
        before, after = facing.directions[mdp.valuations[[here, there], facing.column] - low]
        turn, stays = (after - before) % 8, (self.positions[here] == self.positions[there]).all(1)
        return np.select(
            [mdp.choice_actions[choices] == facing.action, turn > 4, turn > 0, stays],
            [before, ANTICLOCKWISE, CLOCKWISE, STILL],
            eighths(steps),
        )

    @cached_property
    def facing(self) -> Facing | None:
        """A variable with four or eight values, under each of which one action goes its own way."""
        mdp = self.model
        for variable in self.slices.variables:
            if (count := variable.high - variable.low + 1) not in (4, 8):
                continue
            (choices, drifts), column = self._sample, mdp.variables.index(variable)
            values = mdp.valuations[mdp.choice_states[choices], column] - variable.low
            net, gross = np.zeros((2, len(mdp.actions), count, 2))
            np.add.at(net, (mdp.choice_actions[choices], values), drifts)
            np.add.at(gross, (mdp.choice_actions[choices], values), np.abs(drifts))
            lengths = np.abs(net).sum(axis=2)
            steady = (lengths > _STEADY * gross.sum(axis=2)).all(axis=1)
            steady &= lengths.sum(axis=1) >= _STEADY * lengths.sum(axis=1).max()
            for action in np.flatnonzero(steady).tolist():
                if len(set(directions := eighths(net[action]))) == count:
                    return Facing(column, action, directions)
        return None

    @cached_property
    def _sample(self) -> tuple[Ints, Floats]:
        """Some choices, and their drifts to adjacent tiles."""
        choices = np.random.default_rng(0).integers(self.model.n_choices, size=_SAMPLED_CHOICES)
        return choices, self._drifts(choices, jumps=False)

    @cached_property
    def _compass(self) -> Floats:
        """For each action, the way along an axis that it always aims, or zeros.

        Pushing against a wall on ice only ever moves the agent sideways, but its arrow must point
        at the wall.
        """
        mdp = self.model
        if mdp.grid is not None:
            aims = [
                [move.step * (mdp.variables[move.axis].name == axis) for axis in self.axes]
                for move in mdp.grid.moves
            ]
            return np.array(aims, float)
        choices, drifts = self._sample
        actions = mdp.choice_actions[choices]
        net, gross = np.zeros((2, len(mdp.actions), 2))
        np.add.at(net, actions, drifts)
        np.add.at(gross, actions, np.abs(drifts))
        steady = np.abs(net) > np.maximum(
            _STEADY * gross, (1 - _STEADY) * gross.sum(axis=1, keepdims=True)
        )
        return np.asarray(np.sign(net) * (steady & ~steady[:, ::-1]))

    def _drifts(self, choices: Ints, *, jumps: bool) -> Floats:
        """The mean direction of each choice's successors; without `jumps`, of adjacent ones."""
        mdp = self.model
        transitions, starts = members(mdp.transition_start, choices)
        origins = self.positions[mdp.choice_states[choices][owners(starts)]]
        moves = self.positions[mdp.successors[transitions]] - origins
        moves = np.sign(moves) * (jumps | (np.abs(moves).max(axis=1, keepdims=True) <= 1))
        chances = mdp.probabilities.take(transitions).floats()
        return np.asarray(np.add.reduceat(moves * chances[:, None], starts[:-1]), float)


def _leaders(groups: Ints, rank: Floats) -> Ints:
    order = np.lexsort((-rank, groups))
    return order[np.flatnonzero(np.diff(groups[order], prepend=-1))]
