"""How an explanation is sought."""

from dataclasses import dataclass
from typing import Literal, get_args

from verixrl.core.errors import InputError

Score = Literal["default", "poster"]
SpaceName = Literal["default", "poster", "poster-flat"]
Search = Literal["auto", "exhaustive", "local"]

MAX_TOP = 100
MAX_STARTS = 1000


@dataclass(frozen=True, kw_only=True)
class Method:
    score: Score = "default"
    space: SpaceName = "default"
    search: Search = "auto"
    starts: int = 10
    seed: int = 0
    expansion: bool = True
    extension: bool = True
    weighting: bool = True
    top: int = 3
    discover: bool = False
    exact: bool = False

    def __post_init__(self) -> None:
        for flag, kind in (("score", Score), ("space", SpaceName), ("search", Search)):
            if (value := getattr(self, flag)) not in get_args(kind):
                choices = ", ".join(get_args(kind))
                raise InputError(f"`{flag}` must be one of {choices}, not {value!r}.")
        for flag, limit in (("top", MAX_TOP), ("starts", MAX_STARTS)):
            if not 1 <= (value := getattr(self, flag)) <= limit:
                raise InputError(f"`{flag}` must be between 1 and {limit:,}, not {value}.")
