"""What a run of sampling produced."""

from dataclasses import dataclass
from pathlib import Path

from verixrl.core.mdp import Mdp
from verixrl.core.policy import Policy
from verixrl.worlds.fresh_runs import Caveat
from verixrl.worlds.recordings import Recording


@dataclass(frozen=True, kw_only=True)
class Sampled:
    model: Mdp
    agent: Policy | None
    """How often the agent took each action in each state."""
    caveat: Caveat
    recording: Recording
    files: tuple[Path, ...]
    interrupted: bool
