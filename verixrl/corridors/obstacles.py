"""The obstacles of a model in the plane: on which side a path passes each, and the doors between.

Two paths pass every obstacle on the same side exactly when they cross rays drawn south from the
obstacles equally often. A random whole number for each ray makes that one sum. Paths take the same
*way* if they agree on the large obstacles and end in the same group of goals.
"""

import math

import numpy as np
from scipy import ndimage

from verixrl.core.arrays import Floats, Ints, Mask
from verixrl.core.mdp import Mdp

_LEAST_TILES = 3
"""A hole or two are stepped round; they do not divide the map into ways."""
_LEAST_SHARE_OF_ROUTE = 1 / 20
"""Nor does an obstacle that is shorter than this share of the route."""
_WIDEST_DOOR = 2
_WEIGHTS = 2**20
"""Sums of random weights below this are exact in floats, and hardly ever equal by chance."""
_TOUCHING = np.ones((3, 3))


class Obstacles:
    """A model that does not lie in a plane has none."""

    def __init__(self, mdp: Mdp, passable: Mask, route_length: int) -> None:
        planar = len(mdp.extents) == 2 and math.prod(mdp.extents) <= 100 * mdp.n_states + 10**6
        places = mdp.positions if planar else np.zeros((mdp.n_states, 2), np.int64)
        # A frame joins the obstacles at the edge of the map.
        self._rows, self._columns = places[:, 0] + 1, places[:, 1] + 1

        def tiles(states: Mask) -> Mask:
            marked = np.zeros(places.max(axis=0) + 3, bool)
            marked[self._rows[states], self._columns[states]] = True
            return marked

        free, goal = tiles(passable), mdp.labelled("goal")
        labels, count = ndimage.label(~free, _TOUCHING)
        spans = [max(s.stop - s.start for s in box) for box in ndimage.find_objects(labels)]
        island = np.arange(count + 1) > 1  # 0 labels the free tiles, and 1 the frame.
        large = island & (np.bincount(labels.ravel()) >= _LEAST_TILES)
        large &= np.array([0, *spans]) >= _LEAST_SHARE_OF_ROUTE * route_length
        weights = np.random.default_rng(0).integers(1, _WEIGHTS, free.shape)
        above = np.cumsum([weights * large[labels], weights * island[labels]], axis=1)
        self._rays = np.asarray(np.cumsum(above, axis=2) - above, float)
        groups = ndimage.label(tiles(goal), _TOUCHING)[0]
        self._goal_weights = weights.ravel()[groups[self._rows, self._columns]] * goal
        doors = _narrow(labels, large) | _narrow(labels.T, large).T
        self.doors: Ints = ndimage.label(doors)[0][self._rows, self._columns]
        """For each state, the number of the door that it lies in, or 0."""
        self.large_count = int(large.sum())
        one_to_a_tile = tiles(passable & ~goal).sum() == (passable & ~goal).sum()
        self.define_ways = bool(large.any() and one_to_a_tile)
        """Whether routes that pass all obstacles alike are the same route to a user."""

    def crossings(self, sources: Ints, targets: Ints) -> Floats:
        """What each step adds to a path's two sums: that of its way, and that of all obstacles."""
        rows = self._rows[sources]
        before, after = (self._rays[:, rows, self._columns[ends]] for ends in (sources, targets))
        return np.asarray(after - before + self._goal_weights[targets] * (sources != targets))

    def other_doors(self, path: Ints) -> Ints:
        """The states in the doors that a path does not take."""
        return np.flatnonzero(~np.isin(self.doors, [0, *np.unique(self.doors[path])]))


def _narrow(labels: Ints, large: Mask) -> Mask:
    """The tiles in short north-south gaps between a large obstacle and another, or the frame."""
    rows = np.arange(len(labels))[:, None]
    north = np.maximum.accumulate(np.where(labels, rows, 0))
    south = np.minimum.accumulate(np.where(labels, rows, len(labels))[::-1])[::-1]
    one, other = (np.take_along_axis(labels, side, 0) for side in (north, south))
    walls = (large[one] | (one == 1)) & (large[other] | (other == 1)) & (one != other)
    return np.asarray(walls & (south - north <= _WIDEST_DOOR + 1))
