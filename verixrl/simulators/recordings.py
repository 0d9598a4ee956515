"""The file that `sample` writes: how the simulator was abstracted, and what was counted."""

import json
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from verixrl.core.errors import InputError
from verixrl.formats.documents import document
from verixrl.formats.files import read_text
from verixrl.formats.schemas import Name, Schema, validated
from verixrl.simulators.abstractions import Bin

FORMAT = 1

Index = Annotated[int, Field(ge=0, lt=2**31)]
Count = Annotated[int, Field(gt=0, lt=2**40)]


class Setup(Schema):
    """All that decides what a count means. Sampling resumes only with the same setup."""

    simulator: str
    settings: dict[str, Any] | None
    """The keyword arguments that make it again; None for a live environment."""
    bins: list[Bin] | None
    """None if a function gave the variables."""
    variables: list[Name]
    measured: dict[Name, str | None]
    """Labels read in the simulator: the key in its info, or None for a function."""
    actions: Annotated[dict[str, Any], Field(min_length=1)]
    hold: Count
    episode_steps: Count
    seed: Annotated[int, Field(ge=0)]
    has_agent: bool

    @property
    def columns(self) -> list[str]:
        return [*self.variables, *self.measured, "terminated"]


class Reading(Schema):
    """What may change without sampling again."""

    gamma: str
    defined: dict[Name, str]
    """Labels given as expressions."""
    unsafe: list[Name]
    coordinates: list[Name]


class ActionCounts(Schema):
    """Columns of a table: how often an action occurred in a state."""

    state: list[Index]
    action: list[Index]
    own: list[bool]
    """Whether this was in an episode that the agent played alone."""
    count: list[Count]


class Transitions(ActionCounts):
    successor: list[Index]
    reward: list[Annotated[float, Field(gt=-1e100, lt=1e100)]]
    """Summed over the count."""


class Recording(Schema):
    format: int = FORMAT
    command: str = "sample"
    setup: Setup
    reading: Reading
    states: list[list[Annotated[int, Field(gt=-(2**53), lt=2**53)]]]
    """Each with a value for each of the setup's columns."""
    starts: Annotated[list[Index], Field(min_length=1)]
    """The first state of each episode that was counted."""
    transitions: Transitions
    agent: ActionCounts
    """What the agent chose, whether or not that was then done."""
    fresh_runs: Annotated[int, Field(ge=0, le=1_000_000)]
    """How many runs a comparison takes."""
    runs: list[Annotated[list[Index], Field(min_length=1)]]
    """The agent's own episodes, which are not among the counts."""
    agent_function: str | None = None
    """If the agent was a function, a hash by which it is known again."""

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        tables = self.transitions, self.agent
        states = (self.starts, self.transitions.successor, *(each.state for each in tables))
        for holds, cause in (
            (all(len({len(column) for _, column in each}) == 1 for each in tables), "columns"),
            (set(map(len, self.states)) == {len(self.setup.columns)}, "states"),
            (
                max(max(each, default=0) for each in (*states, *self.runs)) < len(self.states),
                "states",
            ),
            (
                all(max(each.action, default=0) < len(self.setup.actions) for each in tables),
                "actions",
            ),
            (self.transitions.count, "transitions"),
        ):
            if not holds:
                raise ValueError(
                    f"its {cause} do not fit the rest. The file is damaged; sample again"
                )
        return self

    @property
    def steps(self) -> int:
        return sum(self.transitions.count)

    def to_json(self) -> str:
        return document("sample", self.model_dump()) + "\n"


def read_recording(path: Path) -> Recording:
    text = read_text(path)
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        cause = getattr(error, "msg", "it is too deep or too long")
        raise InputError.at(
            path, getattr(error, "lineno", None), f"this is not whole JSON ({cause}). Sample again."
        ) from None
    if not isinstance(content, dict) or content.get("command") != "sample":
        raise InputError.at(
            path,
            None,
            "this is not a model from `verixrl sample`. A JANI file needs the suffix .jani.",
        )
    return validated(Recording, content, FORMAT, path)
