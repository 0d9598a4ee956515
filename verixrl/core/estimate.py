"""What a model that was estimated from a simulator knows about its own origin."""

from collections.abc import Sequence
from dataclasses import dataclass

from verixrl.core.arrays import Ints, Mask
from verixrl.core.rationals import Rationals


@dataclass(frozen=True, eq=False, kw_only=True)
class Estimate:
    simulator: str
    steps: int
    pairs: int
    """The pairs of a state in which an episode goes on, and an action."""
    unvisited: int
    """How many of them were never tried. Each leads to the state labelled `unvisited`."""
    agent: Rationals | None
    """The recorded agent's probability of each choice."""
    agent_runs: Sequence[Ints]
    """The states in runs of that agent itself, which played no part in the estimate."""
    agent_function: str | None = None
    """A hash of its code, if it was a function."""
    starts: Mask | None = None
    """The states that `start` chose instead of the simulator's own starts."""
    added_steps: int = 0
    split_states: int = 0
    """What was done to the sampled model to make it fit the simulator along some routes."""
    remedy: str = ""
    """How to get at the simulator, if it is not at hand."""
