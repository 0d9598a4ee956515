"""A model's states, laid out on tiles by its first two coordinates."""

import math
from enum import IntEnum
from functools import cached_property

import numpy as np

from verixrl.core.arrays import Floats, Ints, distinct, members, owners
from verixrl.core.mdp import Mdp

MAX_SIDE = 512
_MAX_STARTS = 8
_SAMPLED_CHOICES = 20_000


class Ground(IntEnum):
    WALL = 0
    FREE = 1
    HOLE = 2


def eighths(steps: Floats | Ints) -> Ints:
    """Each step's direction, in eighths of a turn clockwise from east; -1 if it has none."""
    turns = np.rint(np.arctan2(*steps.T) / (math.pi / 4)).astype(int) % 8
    return np.where(np.abs(steps).max(axis=1) > 1e-9, turns, -1)


class Plane:
    """The first coordinate runs down and the second across; a lone one runs across.

    Tiles are numbered row by row. Several states may share one: they differ in other variables, or
    the map is longer than MAX_SIDE and a tile is a square `block` of positions.
    """

    def __init__(self, mdp: Mdp) -> None:
        self.model = mdp
        names, positions = mdp.coordinates[:2], mdp.positions[:, :2]
        # A PRISM variable's declared range can be far wider than the values that it takes.
        first = np.zeros(len(names), np.int64) if mdp.grid else positions.min(axis=0)
        spans = mdp.extents[:2] if mdp.grid else (np.ptp(positions, axis=0) + 1).tolist()
        low = {variable.name: variable.low for variable in mdp.variables}
        lows = [low[name] + int(offset) for name, offset in zip(names, first, strict=True)]
        self.axes, self.lows = ("", *names)[-2:], (0, *lows)[-2:]
        self.block = math.ceil(max(spans) / MAX_SIDE)
        self.spans = (1, *spans)[-2:]
        self.height, self.width = (math.ceil(span / self.block) for span in self.spans)
        self.positions = np.pad(positions - first, ((0, 0), (2 - len(names), 0)))
        self.tiles: Ints = (self.positions // self.block) @ np.array([self.width, 1])
        """The tile of each state."""

    @cached_property
    def ground(self) -> Ints:
        ground = np.full(self.height * self.width, Ground.WALL, np.uint8)
        ground[self.tiles] = Ground.HOLE
        ground[self.tiles[~self.model.labelled("hole")]] = Ground.FREE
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
        tiles = self.tiles[states]
        order = np.lexsort((-rank, tiles))
        return order[np.flatnonzero(np.diff(tiles[order], prepend=-1))]

    def totals(self, states: Ints, amounts: Floats) -> Floats:
        """For each tile under the states, the sum of their amounts."""
        return np.asarray(np.bincount(self.tiles[states], amounts)[self.under(states)], float)

    def headings(self, choices: Ints) -> Ints:
        """Each choice's direction, as `eighths` gives it."""
        steps = self._compass[self.model.choice_actions[choices]]
        loose = ~steps.any(axis=1)
        steps[loose] = self._drifts(choices[loose], jumps=True)
        return eighths(steps)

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
        sample = np.random.default_rng(0).integers(mdp.n_choices, size=_SAMPLED_CHOICES)
        drifts, actions = self._drifts(sample, jumps=False), mdp.choice_actions[sample]
        net, gross = np.zeros((2, len(mdp.actions), 2))
        np.add.at(net, actions, drifts)
        np.add.at(gross, actions, np.abs(drifts))
        steady = np.abs(net) > np.maximum(0.7 * gross, 0.3 * gross.sum(axis=1, keepdims=True))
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
