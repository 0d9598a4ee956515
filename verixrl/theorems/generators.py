"""Hypothesis strategies for small rational models. Each shrinks towards fewer states."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import chain

import numpy as np
from hypothesis import assume
from hypothesis import strategies as st

from verixrl.core.mdp import Mdp
from verixrl.core.policy import Policy
from verixrl.core.rationals import Rationals
from verixrl.corridors.cells import Lattice
from verixrl.theorems.cases import Case
from verixrl.theorems.tables import Choice, mdp_of
from verixrl.worlds.gridworld import gridworld
from verixrl.worlds.maps import text_map

GAMMAS = tuple(map(Fraction, ("1/2", "9/10", "2/3", "19/20", "99/100", "1/10", "0")))
SLIPS = tuple(map(Fraction, ("0", "1/10", "1/3", "2/3", "1")))
REWARDS = tuple(map(Fraction, ("0", "1", "1/10", "1/2", "3")))
SIGNED_REWARDS = (*REWARDS, *(-reward for reward in REWARDS[1:]))


@st.composite
def mdps(
    draw: st.DrawFn,
    max_states: int = 5,
    max_actions: int = 3,
    rewards: Sequence[Fraction] = REWARDS,
    gammas: Sequence[Fraction] = GAMMAS,
) -> Mdp:
    """Sparse, with loops and ties. State 0 is the start, and every state can be reached.

    The first of the `rewards` is the commonest.
    """
    count = draw(st.integers(2, max_states))
    # Theorem 15 is vacuous unless the interior pays little.
    paid = st.just(rewards[0]) | st.sampled_from(rewards)
    outcomes = st.dictionaries(st.integers(0, count - 1), st.integers(1, 9), min_size=1, max_size=3)

    def choice(reward: Fraction, weights: dict[int, int]) -> Choice:
        return reward, {to: Fraction(weights[to], sum(weights.values())) for to in sorted(weights)}

    row = st.lists(st.tuples(paid, outcomes), min_size=1, max_size=max_actions)
    rows = [draw(row) for _ in range(count)]
    for state in range(1, count):
        if not any(state in weights for earlier in rows[:state] for _, weights in earlier):
            rows[state - 1][0][1][state] = 1
    table = [[choice(*drawn) for drawn in choices] for choices in rows]
    return mdp_of(table, draw(st.sampled_from(gammas)))


@st.composite
def maps(draw: st.DrawFn, max_side: int = 4) -> tuple[str, ...]:
    """The rows of a text map with one start and one goal."""
    height, width = draw(st.integers(1, max_side)), draw(st.integers(2, max_side))
    count = height * width
    tiles = draw(st.lists(st.sampled_from("......H#"), min_size=count, max_size=count))
    start, offset = draw(st.integers(0, count - 1)), draw(st.integers(1, count - 1))
    tiles[start], tiles[(start + offset) % count] = "S", "G"
    return tuple("".join(tiles[first : first + width]) for first in range(0, count, width))


@st.composite
def gridworlds(draw: st.DrawFn, rows: st.SearchStrategy[tuple[str, ...]] | None = None) -> Mdp:
    """The model of one of the `maps`, with any discount and slip."""
    tiles = text_map("\n".join(draw(maps() if rows is None else rows)), "map", None)
    gamma, slip = draw(st.sampled_from(GAMMAS)), draw(st.sampled_from(SLIPS))
    return gridworld(tiles, gamma=gamma, slip=slip, start=None, goal=None)


@st.composite
def policies(draw: st.DrawFn, mdp: Mdp) -> Policy:
    """Memoryless, and stochastic in some states."""

    def mixture(count: int) -> list[Fraction]:
        taken = draw(st.lists(st.integers(0, count - 1), min_size=1, max_size=3))
        return [Fraction(taken.count(choice), len(taken)) for choice in range(count)]

    counts = np.diff(mdp.choice_start).tolist()
    return Policy(mdp, Rationals.of(chain.from_iterable(map(mixture, counts))))


@st.composite
def corridors(draw: st.DrawFn, models: st.SearchStrategy[Mdp] | None = None) -> Case:
    """Any split of a model's states that puts the start inside and has a terminal state."""
    mdp = draw(mdps() if models is None else models)
    others = [state for state in range(mdp.n_states) if state not in mdp.initial]
    roles = {state: draw(st.sampled_from(["outside", "interior", "terminal"])) for state in others}
    roles |= dict.fromkeys(mdp.initial, "interior") | {draw(st.sampled_from(others)): "terminal"}
    interior, terminal = (
        tuple(state for state in sorted(roles) if roles[state] == role)
        for role in ("interior", "terminal")
    )
    return Case(mdp=mdp, interior=interior, terminal=terminal)


@st.composite
def routes(draw: st.DrawFn, max_side: int = 4, min_letters: int = 1) -> Case:
    """A gridworld, with a route that repeats no cell as its corridor (Algorithm 1)."""
    rows = draw(maps(max_side))
    mdp, size = draw(gridworlds(st.just(rows))), draw(st.sampled_from([2, 2, 3]))
    lattice, start = Lattice(mdp, size), min(mdp.initial)
    route, spine = "", [lattice.home(start)]
    for _ in range(draw(st.integers(min_letters, 4)) - 1):
        steps = {letter: lattice.beyond(spine[-1], letter) for letter in lattice.directions}
        onward = [(letter, cell) for letter, cell in steps.items() if cell and cell not in spine]
        if onward:
            letter, cell = draw(st.sampled_from(onward))
            route, spine = route + letter, [*spine, cell]
    endings = [
        corridor
        for letter in lattice.directions
        if lattice.beyond(spine[-1], letter) not in spine
        and start not in (corridor := lattice.corridor(route + letter, spine)).terminal
    ]
    assume(endings and len(spine) >= min_letters)
    corridor = draw(st.sampled_from(endings))
    interior, terminal = tuple(corridor.interior.tolist()), tuple(corridor.terminal.tolist())
    return Case(
        mdp=mdp,
        interior=interior,
        terminal=terminal,
        rows=rows,
        route=corridor.route,
        cell_size=size,
    )


@st.composite
def with_policies(draw: st.DrawFn, cases: st.SearchStrategy[Case]) -> Case:
    """The cases, with `inside` and `afterwards` set."""
    case = draw(cases)
    return replace(case, inside=draw(policies(case.mdp)), afterwards=draw(policies(case.mdp)))
