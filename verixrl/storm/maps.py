"""A map's model, built again from its tiles. Nothing here is shared with `worlds.gridworld`."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
import stormpy
from scipy.sparse import csr_array

from verixrl.core.arrays import Ints, Mask, members
from verixrl.core.mdp import Mdp
from verixrl.core.origins import MapOrigin, Trait
from verixrl.core.rationals import Rationals
from verixrl.prism.writing.syntax import number
from verixrl.storm.outcomes import MismatchError
from verixrl.storm.rebuilt import Rebuilt, dynamics_of, require_same
from verixrl.storm.text import parse

TEXT_LIMIT = 100 * 100
"""Tiles. Storm takes 0.08 ms for each, which on a larger map is more than all the other work."""


@dataclass(frozen=True, eq=False)
class _Rules:
    """The map with a wall round it, as one row of tiles."""

    shape: tuple[int, ...]
    free: Mask
    stops: Mask
    slip: Rationals
    reward: Rationals
    labels: dict[str, Mask]
    moves: dict[str, int]
    """How far along the row each action goes."""

    def sideways(self, step: int) -> list[int]:
        return [other for other in self.moves.values() if abs(other) != abs(step)]


def check_map(mdp: Mdp, origin: MapOrigin) -> None:
    if mdp.gamma != origin.gamma:
        raise MismatchError(f"the discount: it is {origin.gamma}, and verixrl used {mdp.gamma}.")
    rules = _rules(mdp, origin)
    if set(mdp.actions) != set(rules.moves):
        raise MismatchError(f"the actions: a map has {', '.join(rules.moves)}.")
    build = _built_by_storm if origin.tiles.walls.size <= TEXT_LIMIT else _built_directly
    labels = {name: mask[rules.free] for name, mask in rules.labels.items()}
    valuations = np.argwhere(rules.free.reshape(rules.shape)) - 1
    require_same(
        mdp, Rebuilt(valuations=valuations, labels=labels, starts=labels["start"], **build(rules))
    )


def map_text(mdp: Mdp, origin: MapOrigin) -> str:
    return _text(_rules(mdp, origin))


def _rules(mdp: Mdp, origin: MapOrigin) -> _Rules:
    tiles = origin.tiles

    def padded(values: Any) -> Any:
        return np.pad(np.reshape(values, tiles.walls.shape), 1).ravel()

    def unless_given(usual: Rationals, trait: Trait | None, scale: Fraction, at: Mask) -> Rationals:
        if trait is None:
            return usual
        own = padded(trait.values.index) + len(usual.table)
        table = (*usual.table, *(value * scale for value in trait.values.table))
        return Rationals(table, np.where(padded(trait.given) & at, own, usual.index))

    labels = dict(tiles.labels)
    for name in origin.overridden:
        labels[name] = np.zeros(tiles.walls.shape, bool)
        labels[name][tuple(mdp.valuations[mdp.labelled(name)].T)] = True
    labels = {name: padded(mask) for name, mask in labels.items()}
    labels["goal"] &= ~labels["hole"]
    free, stops = padded(~tiles.walls), labels["goal"] | labels["hole"]
    if tiles.absorbing is not None:
        stops |= padded(tiles.absorbing)
    share, one = 1 - origin.gamma, Fraction(1)
    reward = unless_given(Rationals.where(labels["goal"], share), tiles.value, share, stops)
    shape = tuple(size + 2 for size in tiles.walls.shape)
    names = [("north", "south"), ("west", "east"), ("down", "up")]
    names += [(f"{axis}_down", f"{axis}_up") for axis in tiles.axes[3:]]
    return _Rules(
        shape=shape,
        free=free,
        stops=stops,
        slip=unless_given(Rationals.constant(origin.slip, len(free)), tiles.slip, one, free),
        reward=unless_given(reward, tiles.reward, one, ~stops),
        labels={name: mask for name, mask in labels.items() if name not in tiles.predicates},
        moves={
            name: sign * int(np.prod(shape[axis + 1 :]))
            for axis in range(len(shape))
            for name, sign in zip(names[axis], (-1, 1), strict=True)
        },
    )


def _text(rules: _Rules) -> str:
    tiles = np.flatnonzero(rules.free)

    def lookup(values: Ints, write: Callable[[int], str]) -> str:
        """A binary search for the value of the free tile `t`."""
        own = values[tiles]
        changes = np.flatnonzero(np.diff(own, prepend=-1))
        firsts, texts = tiles[changes].tolist(), list(map(write, own[changes].tolist()))

        def search(low: int, high: int) -> str:
            if (half := (low + high) // 2) == low:
                return texts[low]
            return f"(t<{firsts[half]} ? {search(low, half)} : {search(half, high)})"

        return search(0, len(texts))

    def fraction(values: Rationals) -> str:
        return lookup(values.index, lambda place: f"(1.0*{number(values.table[place])})")

    # A tile's kind has a bit for each move that is open, and is 0 where the tile absorbs.
    steps = list(rules.moves.values())
    kinds = sum(np.roll(rules.free, -step) << bit for bit, step in enumerate(steps)) * ~rules.stops
    onward = np.zeros(len(kinds), np.int64)
    onward[tiles[:-1]] = np.diff(tiles)

    def going(step: int) -> str:
        return f"(t'=mod(floor(kind/{2 ** steps.index(step)}),2)=1 ? t{step:+} : t)"

    commands = [
        f"  [{f'a{bit}'}] true -> 1-slip : {going(step)}"
        + "".join(f" + slip/{len(steps) - 2} : {going(side)}" for side in rules.sideways(step))
        + f"; // {name!a}"
        for bit, (name, step) in enumerate(rules.moves.items())
    ]
    return "\n".join(
        [
            f"// t runs over the tiles of a {rules.shape} map, counting a wall round it.",
            "mdp",
            f"formula kind = {lookup(kinds, str)};",
            f"formula slip = {fraction(rules.slip)};",
            "module agent",
            f"  t : [0..{len(kinds)}] init {tiles[0]};",
            *commands,
            f"  [visit] true -> (t'=t+{lookup(onward, str)}); // Only so that all tiles are built.",
            "endmodule",
            f'rewards "reward" true : {fraction(rules.reward)}; endrewards\n',
        ]
    )


def _built_by_storm(rules: _Rules) -> dict[str, Any]:
    options = stormpy.BuilderOptions()
    options.set_build_all_reward_models()
    options.set_build_state_valuations()
    options.set_build_choice_labels()
    model = stormpy.build_model[stormpy.Rational](parse(_text(rules)), options=options)
    (variable,) = model.state_valuations.get_all_variables()
    numbers = (np.cumsum(rules.free) - 1)[model.state_valuations.get_int64_values(variable)]
    built = dynamics_of(model, "reward")
    moves = np.flatnonzero(~built["actions"]["visit"])
    transitions, starts = members(built["transition_start"], moves)
    return {
        "choice_states": numbers[built["choice_states"][moves]],
        "transition_start": starts,
        "successors": numbers[built["successors"][transitions]],
        "probabilities": built["probabilities"].take(transitions),
        "rewards": built["rewards"].take(moves),
        "actions": {name: built["actions"][f"a{k}"][moves] for k, name in enumerate(rules.moves)},
    }


def _built_directly(rules: _Rules) -> dict[str, Any]:
    tiles, numbers = np.flatnonzero(rules.free), np.cumsum(rules.free, dtype=np.int32) - 1
    after = {
        step: numbers[np.where(rules.free[tiles + step] & ~rules.stops[tiles], tiles + step, tiles)]
        for step in rules.moves.values()
    }
    count, ways = len(after), len(after) - 1
    outcomes = np.concatenate(
        [np.column_stack([after[each] for each in (step, *rules.sideways(step))]) for step in after]
    )
    # The intended outcome weighs more than the sideways ones together, so a sum tells its parts.
    weights = np.tile(np.array([ways] + [1] * (ways - 1), np.int32), len(outcomes))
    starts = np.arange(len(outcomes) + 1) * ways
    matrix = csr_array((weights, outcomes.ravel(), starts), (len(outcomes), len(tiles)))
    matrix.sum_duplicates()
    chances = tuple(
        weight // ways * (1 - slip) + weight % ways * slip / (ways - 1)
        for slip in rules.slip.table
        for weight in range(2 * ways)
    )
    slips = np.repeat(np.tile(rules.slip.index[tiles], count), np.diff(matrix.indptr))
    actions = np.repeat(np.arange(count), len(tiles))
    return {
        "choice_states": np.tile(numbers[tiles], count),
        "transition_start": matrix.indptr,
        "successors": matrix.indices,
        "probabilities": Rationals(chances, slips * (2 * ways) + matrix.data),
        "rewards": rules.reward.take(np.tile(tiles, count)),
        "actions": {name: actions == place for place, name in enumerate(rules.moves)},
    }
