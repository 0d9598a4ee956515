"""`action_order`: which action each of an agent's columns or numbers stands for."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from verixrl.core.errors import InputError
from verixrl.core.mdp import Mdp
from verixrl.formats.sheets import index_of, listing

ActionOrder = str | Sequence[str] | None

# Gymnasium's grids and verixrl's maps have different names for the same four moves.
_MOVES = {"up": "north", "down": "south", "right": "east", "left": "west"}
_SYNONYMS = _MOVES | {compass: side for side, compass in _MOVES.items()}


def places_of(order: str | Sequence[str], actions: Sequence[str]) -> list[int]:
    """For each of the agent's actions, its place among the model's."""
    names = [str(each).strip() for each in (order.split(",") if isinstance(order, str) else order)]
    places = []
    for name in names:
        known = index_of(name, actions) is not None
        places.append(index_of(name if known else _SYNONYMS.get(name.lower(), name), actions))
    found = [place for place in places if place is not None]
    if not len(set(found)) == len(names) == len(actions):
        raise InputError(
            f"`action_order` must name each of {listing(actions)} once, not {listing(names)}."
        )
    return found


def in_order(mdp: Mdp, order: ActionOrder) -> Mdp:
    """The same states and choices, with the actions numbered as the agent numbers them."""
    if order is None:
        return mdp
    places = places_of(order, mdp.actions)
    return replace(
        mdp,
        actions=tuple(mdp.actions[place] for place in places),
        choice_actions=np.argsort(places)[mdp.choice_actions],
    )


def require_no_order(order: ActionOrder) -> None:
    if order is not None:
        raise InputError("`action_order` describes an agent. Give `policy` too.")
