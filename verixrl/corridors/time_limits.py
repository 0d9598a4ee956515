"""An option's chance of reaching a goal before an environment cuts the episode off."""

from dataclasses import replace
from typing import TypeVar

from verixrl.agents.loading import open_policy
from verixrl.core.enclosure import Enclosure
from verixrl.corridors.options import Option
from verixrl.corridors.result import CorridorResult
from verixrl.solvers import Values
from verixrl.solvers.step_bounds import chances_after

_Found = TypeVar("_Found", bound=CorridorResult)


def within_limit(found: _Found, steps: int | None) -> _Found:
    if steps is None or not found.reference.goal.any():
        return found
    options = (replace(x, reaches_goal_in_time=_arrival(x, steps)) for x in found.options)
    return replace(found, options=tuple(options), time_limit=steps)


def _arrival(option: Option, steps: int) -> Enclosure:
    chain = open_policy(option.model, option).chain()
    goal = chain.labels["goal"]
    return chances_after(chain, Values.indicator(goal), ~goal, steps, True, False).mean(
        chain.initial
    )
