"""What a cross-check can find."""

from enum import Enum

from verixrl.core.errors import StormError, VerixrlError

TOLERANCE = 1e-6
"""The relative difference that Storm's floats may have from our values."""


class Agreement(Enum):
    """Strongest first."""

    EXACT = "agrees exactly"
    CLOSE = "agrees within 1e-6"
    UNSETTLED = "could not check them all, because some runs last too long"


class Coverage(Enum):
    """Where the check began."""

    MAP = "map"
    FILE = "file"
    SOLVING = "solving"

    @property
    def sentence(self) -> str:
        if self is Coverage.SOLVING:
            return "Only the solving was checked: Storm has no source to rebuild this model from."
        return f"The model was rebuilt from its {self.value} for that check."


class MismatchError(VerixrlError):
    """What differs, in a sentence. `CrossCheck` saves the evidence and reports it."""


class UnsettledError(StormError):
    """Storm neither confirms nor refutes a value."""

    def __str__(self) -> str:
        return (
            "Storm cannot settle a probability here: some runs last too long for its floats. "
            "Round the smallest probabilities of the model or the agent to 0."
        )
