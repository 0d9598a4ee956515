"""Some of a model's states in its own variable names: all there is without coordinates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from verixrl.core.arrays import Ints
from verixrl.core.mdp import Mdp

MAX_ROWS = 50


@dataclass(frozen=True, eq=False)
class StateTable:
    model: Mdp
    states: Ints
    columns: Mapping[str, Sequence[str]]
    total: int
    """How many states these were chosen from."""
    sorted_by: str = ""
    """The column that the rows descend by."""
    numbered: bool = False
    """Whether the rows are the steps of a path."""

    @property
    def rows(self) -> list[tuple[list[str], list[str]]]:
        """Each state's variables, and its entries in the columns."""
        return [
            ([str(value).lower() for value in state], [each[row] for each in self.columns.values()])
            for row, state in enumerate(self.model.states(self.states))
        ]
