"""What a model that was estimated from a simulator knows about its own origin."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from verixrl.core.arrays import Floats, Ints, Mask
from verixrl.core.rationals import Rationals

Run = Ints
"""The states of one episode in the simulator, in order."""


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
    agent_runs: Sequence[Run]
    """Runs of that agent itself, which played no part in the estimate."""
    starts: Mask | None = None
    """The states that `start` chose instead of the simulator's own starts."""
    run: Callable[[Floats, Mask | None], Sequence[Run]] | None
    """Runs a policy, given as each choice's probability, from `starts` until it has no choice."""
    remedy: str = ""
    """How to get at the simulator, if `run` is None."""
