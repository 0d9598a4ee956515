"""A route's corridor, derived afresh from its letters. Nothing is shared with `corridors.cells`."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.sparse import csgraph, csr_array

from verixrl.core.arrays import Ints, Mask
from verixrl.core.mdp import Mdp
from verixrl.storm.outcomes import Agreement, MismatchError

_LETTERS = "NSWEUDIOPQXY"


@dataclass(frozen=True, eq=False)
class RouteCheck:
    """That these are the interior and the terminal set of a route such as EESSS+1:1."""

    route: str
    cell_size: int
    interior: Ints
    terminal: Ints

    def run(self, mdp: Mdp) -> Agreement:
        inside, ends = self._sets(mdp)
        for name, ours, theirs in (
            ("interior", self.interior, inside & ~ends),
            ("terminal set", self.terminal, ends),
        ):
            for state in np.flatnonzero(mdp.mask(ours) != theirs)[:1]:
                raise MismatchError(
                    f"the {name} of route {self.route[:40]}: by its cells, state "
                    f"{mdp.describe(state)} is {'' if theirs[state] else 'not '}in it."
                )
        return Agreement.EXACT

    def _sets(self, mdp: Mdp) -> tuple[Mask, Mask]:
        (word, *added), stride = self.route.split("+"), self.cell_size - 1
        places, highest = mdp.positions, np.array(mdp.extents) - 1
        letters = _LETTERS if len(highest) > 1 else "WE"
        cell = np.minimum(places[min(mdp.initial)], np.maximum(highest - 1, 0)) // stride
        cells = [cell.copy(), *(np.array(each.split(":"), int) for each in added)]
        for letter in word[:-1]:
            axis, forwards = divmod(letters.index(letter), 2)
            cell[axis] += 1 if forwards else -1
            cells.append(cell.copy())
        order = np.argsort(places[:, 0], kind="stable")
        rows = places[order, 0]

        def states_of(cell: Ints) -> Ints:
            low = cell * stride
            first, last = rows.searchsorted([low[0], low[0] + stride + 1])
            offsets = places[order[first:last]] - low
            return order[first:last][((offsets >= 0) & (offsets <= stride)).all(axis=1)]

        inside, goal = mdp.mask(np.concatenate(list(map(states_of, cells)))), mdp.labelled("goal")
        ends = inside & goal
        if word[-1] != "G":
            axis, forwards = divmod(letters.index(word[-1]), 2)
            line, last = min((cell[axis] + forwards) * stride, highest[axis]), states_of(cell)
            edge = last[places[last, axis] == line]
            ends[edge[_can_reach_goal(mdp)[edge]] if goal.any() else edge] = True
        allowed = True if mdp.excluded is None else ~mdp.excluded
        return inside & allowed, ends & allowed


@lru_cache(maxsize=1)
def _can_reach_goal(mdp: Mdp) -> Mask:
    starts, goals = mdp.transition_start[mdp.choice_start], np.flatnonzero(mdp.labelled("goal"))
    edges = csr_array((np.ones(starts[-1]), mdp.successors, starts), (mdp.n_states,) * 2)
    return np.asarray(np.isfinite(csgraph.dijkstra(edges.T, indices=goals, min_only=True)))
