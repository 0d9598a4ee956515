"""A state is a value for each of a model's variables."""

from dataclasses import dataclass

MAX_STATES = 5_000_000

State = tuple[int, ...]
"""A state as users see it: its variables' values, such as (row, col)."""


@dataclass(frozen=True)
class Variable:
    """An integer variable and its range. A Boolean one is stored as 0 or 1."""

    name: str
    low: int
    high: int
    boolean: bool = False
