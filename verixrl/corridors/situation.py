"""What a search for options can end in."""

from enum import Enum


class Situation(Enum):
    """How a search for options ended."""

    FLEXIBLE = "flexible"
    """Several distinct options keep epsilon."""
    INFLEXIBLE = "inflexible"
    """One was found, and no other that is distinct from it."""
    ONE_ASKED_FOR = "one option was asked for"
    """No second option was looked for."""
    BELOW_EPSILON = "below epsilon"
    """No corridor that was found keeps epsilon; the nearest is shown."""
    NO_GOAL_REACHABLE = "no goal can be reached"
    NO_CORRIDOR = "no corridor fits"
    """The start lies on every edge of every cell that was tried."""
    NO_VALUE = "nothing to gain"
    AT_GOAL = "the start is a goal"
