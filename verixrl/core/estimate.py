"""What a model that was estimated from a simulator knows about its own origin."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from verixrl.core.arrays import Floats, Ints

Run = Ints
"""The states of one episode in the simulator, in order; -1 for one that the model lacks."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Estimate:
    simulator: str
    steps: int
    pairs: int
    """The pairs of a state in which an episode goes on, and an action."""
    unvisited: int
    """How many of them were never tried. Each leads to the state labelled `unvisited`."""
    agent: Floats | None
    """The recorded agent's probability of each choice."""
    agent_runs: Sequence[Run]
    """Runs of that agent itself, which played no part in the estimate."""
    run: Callable[[Floats], Sequence[Run]] | None
    """Runs a policy, given as each choice's probability, if the simulator is at hand."""
