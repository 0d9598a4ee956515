"""A batch of episodes as a judge sees it: one step of all of them at a time."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from verixrl.core.arrays import Floats, Ints, Mask
from verixrl.logic.evaluation import Scope

SEEDS = 2**31
BATCH = 32
"""Episodes in step with each other. With so many, a small network takes less time than they do."""
NO_START = "No fresh run began in the states that `start` chose."


@dataclass(frozen=True, eq=False, kw_only=True)
class Moment:
    """Each field has an entry for each episode that is still being played."""

    episodes: Ints
    """Their places in the batch."""
    seeds: Sequence[int]
    """What they were reset with."""
    scope: Scope
    actions: Sequence[object]
    rewards: Floats
    """Of the step that led here. At the start there is no action, and the reward is 0."""
    terminated: Mask
    truncated: Mask
    lost: Mask
    """Whether the agent is not defined from here on, so that nothing more is known."""
    seen: dict[str, bool] = field(default_factory=dict)
    """For each name that the scope was asked about and a step may lack, whether any had it."""


Moments = Generator[Moment, None, None]


class Player(Protocol):
    """An agent in a simulator."""

    @property
    def batch(self) -> int:
        """How many episodes it plays at once."""

    @property
    def is_parallel(self) -> bool:
        """Whether copies of it in other processes play independent episodes."""

    @property
    def time_limit(self) -> int | None: ...

    def play(self, seeds: Sequence[int], wanted: Mask) -> Moments:
        """An episode for each seed, for as long as the caller leaves it `wanted`."""


def episode_seeds(seed: int, count: int) -> list[int]:
    """The first is `seed` itself, so that any episode can be replayed as a check of one run."""
    return [seed, *np.random.default_rng([seed, SEEDS]).integers(SEEDS, size=count - 1).tolist()]
