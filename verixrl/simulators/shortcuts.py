"""Changes to well-known environments that leave their behaviour as it is, but tracing far shorter.

Each applies only if no other code refers to what it changes. Real episodes, which are replayed
against every model, run without them.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cache, partial
from itertools import product, repeat
from operator import is_
from typing import Any

import numpy as np

from verixrl.simulators.draws import Chance, Draws
from verixrl.simulators.live import Env, is_a, is_library, is_stock
from verixrl.simulators.meanings import is_model
from verixrl.simulators.outside import SourceCode
from verixrl.simulators.snapshots import Codec

_is_stock_class = cache(is_library)


class NoRoomError(RecursionError):
    """What MiniGrid raises when it has tried too many tiles."""


@dataclass
class Shortcuts:
    tidiers: list[Callable[[Any], None]] = field(default_factory=list)
    """Each removes from the environment some differences that cannot matter."""
    shared: list[object] = field(default_factory=list)
    codecs: dict[type, Codec] = field(default_factory=dict)

    def replace(self, bare: Any, name: str, method: Callable[..., Any], *bound: object) -> None:
        self.shared.append(replacement := partial(method, bare, *bound))
        setattr(bare, name, replacement)


def install(env: Env, others: SourceCode, draws: Draws) -> Shortcuts:
    """`others` is the code of every layer that is not a library's."""
    bare: Any = env.unwrapped
    found = Shortcuts()
    if any(is_a(env, kind) for kind in ("FrozenLakeEnv", "CliffWalkingEnv", "TaxiEnv")):
        if not others.mentions("lastaction"):
            found.tidiers.append(_forget_action)
        if is_stock(bare) and not others.mentions("P"):
            found.shared.append(bare.P)
    if is_a(env, "BlackjackEnv") and is_stock(bare) and not others.mentions("dealer", "player"):
        draws.skips_text = True
        found.replace(bare, "step", _blackjack_step, draws)
        found.tidiers.append(_tidy_hands)
    if is_model(env):
        found.shared += [value for name, value in vars(bare).items() if name != "state"]
    if is_a(env, "MiniGridEnv"):
        _for_minigrid(bare, others, found)
    return found


def _forget_action(env: Any) -> None:
    env.lastaction = None


def _blackjack_step(env: Any, draws: Draws, action: int) -> Any:
    """Nothing depends on the hidden card before the player sticks, so it is drawn only then."""
    if not action:
        hands = _final_hands((env.dealer[0],))
        env.dealer = list(list(hands)[draws.pick(list(hands.values()))])
    return type(env).step(env, action)


@cache
def _final_hands(hand: tuple[int, ...]) -> dict[tuple[int, ...], Chance]:
    """One hand for each way in which the dealer can end: a natural, or a sum."""
    from gymnasium.envs.toy_text import blackjack

    rules: Any = blackjack
    if (total := rules.sum_hand(hand)) >= 17:
        return {hand if rules.is_natural(hand) else (hand[0], min(total, 22) - hand[0], 0): 1}
    found: dict[tuple[int, ...], Chance] = {}
    for card, count in Counter(rules.deck).items():
        for final, chance in _final_hands((hand[0], *sorted((*hand[1:], card)))).items():
            found[final] = found.get(final, 0) + chance * Fraction(count, len(rules.deck))
    return found


def _tidy_hands(env: Any) -> None:
    hand, total = env.player, sum(env.player)
    if sorted(hand) == [1, 10]:
        env.player = [1, 10]
    else:
        env.player = [1, total - 1, 0] if 1 in hand and total <= 11 else [total, 0]
    if len(env.dealer) == 2 and env.dealer_top_card_suit:  # Just dealt.
        env.dealer, env.dealer_top_card_suit = env.dealer[:1], ""


def _for_minigrid(bare: Any, others: SourceCode, found: Shortcuts) -> None:
    from minigrid.core.grid import Grid
    from minigrid.minigrid_env import MiniGridEnv

    def inherited(*names: str) -> bool:
        return all(getattr(getattr(bare, n), "__func__", 0) is vars(MiniGridEnv)[n] for n in names)

    if inherited("place_obj", "_rand_int"):
        found.replace(bare, "place_obj", _place_object)
    if inherited("gen_obs", "gen_obs_grid", "get_view_exts"):
        found.replace(bare, "gen_obs", _remembered_view, {})
    found.tidiers.append(partial(_tidy_places, not others.mentions("init_pos")))
    if is_library(type(bare)) or not others.mentions("color", "contains"):
        found.codecs[Grid] = _grid_parts, _fill_grid


def _place_object(
    env: Any,
    obj: Any,
    top: Any = None,
    size: Any = None,
    reject_fn: Any = None,
    max_tries: Any = np.inf,
) -> Any:
    """MiniGrid draws tiles until one is free. This draws once, and lets it place the object."""
    place, draws = partial(type(env).place_obj, env, obj), env.np_random
    if not isinstance(draws, Draws):
        return place(top, size, reject_fn, max_tries)
    left, upper = (max(int(end), 0) for end in ((0, 0) if top is None else top))
    grid = env.grid
    width, height = (grid.width, grid.height) if size is None else size
    columns = range(left, min(left + width, grid.width))
    tiles = list(product(columns, range(upper, min(upper + height, grid.height))))
    agent = None if env.agent_pos is None else tuple(env.agent_pos)
    free = [
        tile
        for tile in tiles
        if grid.get(*tile) is None and tile != agent and not (reject_fn and reject_fn(env, tile))
    ]
    draws.count += 1
    if not tiles or (not free and max_tries == np.inf):
        draws.refuse("it places an object where no tile is free")
    if max_tries < np.inf:
        failing = Fraction(len(tiles) - len(free), len(tiles)) ** (int(max_tries) + 1)
        if draws.pick([1 - failing, failing]):
            raise NoRoomError("rejection sampling failed in place_obj")
    return place(free[draws.split(len(free))], (1, 1))


def _remembered_view(env: Any, views: dict[object, Any]) -> Any:
    """Most steps lead where others have led, and drawing the view is most of a step's work."""
    cells, wall = env.grid.grid, _wall()
    things = [c for c in [*cells, env.carrying] if c is not wall and c is not None]
    if not all(map(_is_stock_class, map(type, things))):
        return type(env).gen_obs(env)
    key = (
        bytes(map(is_, cells, repeat(wall))),
        bytes(map(is_, cells, repeat(None))),
        *[thing.encode() for thing in things],
        *env.agent_pos,
        *(env.agent_dir, env.grid.width, env.agent_view_size, env.see_through_walls),
    )
    if (image := views.get(key)) is None:
        image = views[key] = type(env).gen_obs(env)["image"]
    return {"image": image.copy(), "direction": env.agent_dir, "mission": env.mission}


def _tidy_places(forget_origins: bool, env: Any) -> None:
    """A position is an array at one time and a tuple at another."""
    env.agent_pos, wall = tuple(map(int, env.agent_pos)), _wall()
    for thing in filter(None, [env.carrying, *env.grid.grid]):
        if thing is not wall:
            if type(thing.cur_pos) is np.ndarray:
                thing.cur_pos = tuple(thing.cur_pos.tolist())
            if forget_origins:
                thing.init_pos = None


@cache
def _wall() -> Any:
    from minigrid.core.world_object import Wall

    return Wall()


def _grid_parts(grid: Any) -> list[Any]:
    """Plain walls are all alike."""
    wall, plain, cells = _wall(), vars(_wall()), grid.grid
    kind = type(wall)
    walls, parts = bytearray(map(is_, cells, repeat(wall))), list[Any]()
    for place in [k for k, cell in enumerate(cells) if cell is not wall and cell is not None]:
        if type(cell := cells[place]) is kind and vars(cell) == plain:
            walls[place] = True
        else:
            parts += place, cell
    return [grid.width, grid.height, bytes(walls), *parts]


@cache
def _walls(walls: bytes) -> list[Any]:
    return [_wall() if present else None for present in walls]


def _fill_grid(grid: Any, width: int, height: int, walls: bytes, *things: Any) -> None:
    grid.width, grid.height, grid.grid = width, height, _walls(walls).copy()
    for place, thing in zip(things[::2], things[1::2], strict=True):
        grid.grid[place] = thing
