"""What an environment shows an agent, and what it takes from one."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from verixrl.core.arrays import Ints, Mask

if TYPE_CHECKING:
    from gymnasium import Space


@dataclass(frozen=True)
class Spaces:
    observation: "Space[object]"
    action: "Space[object]"


@dataclass(frozen=True, eq=False, kw_only=True)
class Interface:
    """For a model of a Gymnasium environment, wrappers included."""

    spaces: Spaces
    observations: Sequence[object]
    """The distinct ones, exactly as the environment gave them."""
    shown: Ints
    """For each state, the place of its observation; -1 where the episode is over."""
    masks: Mask | None = None
    """For each state and action, what the environment's own mask allows, if it has one."""
    time_limit: int | None = None
    limit_was_given: bool = False
    """Whether it is the user's, and so applies even with no agent."""
    ends_at_limit: bool = False
    """Whether what lies beyond it was left out."""
    has_clock: bool = False
    """Whether the states count the steps, so that runs already end at the time limit."""
    notes: tuple[str, ...] = ()
    """What any result about the model must say."""
    reward_notes: tuple[str, ...] = ()
    """The same, for a result about its value. With any, its rewards are not the environment's."""
    flags: Mapping[str, Any] = field(default_factory=dict)
    """The model flags that the user gave."""
    reopen: Callable[[], AbstractContextManager[object]] | None = None
    """The environment itself, in the process that traced it."""

    def __getstate__(self) -> dict[str, object]:
        plain = {name: flag for name, flag in self.flags.items() if isinstance(flag, int | str)}
        return vars(self) | {"reopen": None, "flags": plain}

    @property
    def hides_state(self) -> bool:
        """Whether two states look the same to an agent."""
        return len(self.observations) < int((self.shown >= 0).sum())
