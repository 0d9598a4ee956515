"""What a training run produced."""

from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

from verixrl.core.enclosure import Enclosure
from verixrl.core.mdp import Mdp
from verixrl.core.policy import Policy
from verixrl.worlds.fresh_runs import Caveat


@dataclass(frozen=True, kw_only=True)
class Training:
    """Values are those of the start: for the model's rewards, or for fulfilling the formula."""

    model: Mdp
    policy: Policy
    """A policy of `model` or, if the formula needs memory, of the product."""
    formula: str | None
    seed: int
    sweeps: int
    samples: int
    temperature: Fraction
    noise: Fraction
    estimate: float
    """The learner's own estimate of the best value."""
    value: Enclosure
    """The agent's true discounted value."""
    optimal_value: Enclosure
    satisfaction: Enclosure | None
    """The probability that the agent fulfils the formula."""
    files: tuple[Path, ...]
    caveat: Caveat | None
    """Set if the model was estimated from a simulator."""

    @property
    def needs_memory(self) -> bool:
        return self.policy.mdp is not self.model
