"""How an explanation is sought, and what was found."""

from dataclasses import dataclass
from typing import Literal, get_args

from verixrl.core.arrays import Floats, Ints
from verixrl.core.errors import InputError
from verixrl.core.mdp import Mdp
from verixrl.core.policy import Policy
from verixrl.logic.predicates import Predicates
from verixrl.ltl.explanations import Explanation
from verixrl.storm.outcomes import Agreement, Coverage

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
                raise InputError(f"--{flag} must be one of {choices}, not {value!r}.")
        for flag, limit in (("top", MAX_TOP), ("starts", MAX_STARTS)):
            if not 1 <= (value := getattr(self, flag)) <= limit:
                raise InputError(f"--{flag} must be between 1 and {limit:,}, not {value}.")


@dataclass(frozen=True)
class Start:
    """One run of the local search."""

    first: str
    formula: str
    divergence: float | None
    """None if the run met no formula that can be fulfilled."""
    share_searched: float
    leads: bool
    """Whether it ended on the best formula that any run found, or on one of its ties."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Findings:
    mdp: Mdp
    policy: Policy
    method: Method
    predicates: Predicates
    discovered: tuple[str, ...]
    constant: tuple[str, ...]
    """Predicates that were left out because they are the same in every reachable state."""
    ranked: tuple[Explanation, ...]
    """Best first, whether or not they fit."""
    search: Literal["exhaustive", "local", "given"]
    candidates: int
    """How many formulas of the space were scored."""
    classes: int
    """How many of them differ in the runs that fulfil them."""
    space_size: int
    richer_candidates: int
    starts: tuple[Start, ...]
    habitual: bool
    """Whether formulas were ranked by the agent's own paths and habits, as none fits otherwise."""
    agreement: Agreement | None
    """What Storm says of the probabilities; None if no formula was ranked."""
    storm_coverage: Coverage
    """Whether Storm started from the map or file, or checked only the solving."""
    weights: Floats
    """How much each state counts."""
    agent_choices: Ints
    """The agent's likeliest choice in each state."""

    @property
    def fits(self) -> bool:
        return bool(self.ranked) and not self.ranked[0].objection

    @property
    def explanations(self) -> tuple[Explanation, ...]:
        """Best first. A search in which nothing fits has none; `ranked` has the closest."""
        return self.ranked if self.fits or self.search == "given" else ()

    @property
    def share_searched(self) -> float:
        return self.candidates / self.space_size if self.space_size else 1.0
