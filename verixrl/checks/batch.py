"""`check_all`: every property of a file, on one build of the model."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Unpack

from rich.console import RenderableType
from rich.text import Text

from verixrl.agents.loading import PolicySource
from verixrl.checks.api import check
from verixrl.checks.live import reads_steps
from verixrl.checks.property_files import PropertyFile, located
from verixrl.checks.result import CheckResult
from verixrl.checks.statistical import RewardRange
from verixrl.checks.statistical_result import StatisticalResult
from verixrl.core.errors import NotFiniteError
from verixrl.core.mdp import Mdp
from verixrl.core.rationals import Number
from verixrl.formats.documents import document
from verixrl.logic.parsing import parse_property
from verixrl.prism.program import assignments
from verixrl.storm.isolation import time_limit
from verixrl.views.numbers import counted
from verixrl.views.results import Printed
from verixrl.views.tables import paragraphs
from verixrl.worlds.flags import ModelFlags
from verixrl.worlds.loading import ModelSource, is_environment, open_model


@dataclass(frozen=True, eq=False, repr=False)
class CheckAllResult(Printed):
    """A `CheckResult` for each property, in the file's order."""

    model: Mdp | None
    """None if runs of the environment gave every answer."""
    results: tuple[CheckResult | StatisticalResult, ...]

    @property
    def passed(self) -> bool:
        """Whether no property is false."""
        return all(each.value is not False for each in self.results)

    def headline(self) -> str:
        false = sum(each.value is False for each in self.results)
        checked = counted(len(self.results), "check")
        name = self.model.name if self.model else "The simulator"
        return f"{name}: {checked}, {false or 'none'} false."

    def to_json(self) -> str:
        results = [json.loads(each.to_json()) for each in self.results]
        return document("check", {"passed": self.passed, "results": results})

    def __rich__(self) -> RenderableType:
        return paragraphs([Text(self.headline(), "bold"), *self.results])


def check_all(
    model: ModelSource,
    properties: str | os.PathLike[str],
    *,
    policy: PolicySource | None = None,
    action_order: str | Sequence[str] | None = None,
    exact: bool = False,
    timeout: float | None = None,
    confidence: Number = "0.99",
    runs: int | None = None,
    reward_range: RewardRange | None = None,
    seed: int = 0,
    **flags: Unpack[ModelFlags],
) -> CheckAllResult:
    """Compute each property in a file of PRISM's, building the model once.

    Args:
        model: Anything that `load` opens.
        properties: The file. It may define constants, formulas and labels, and name properties.
        policy: An agent, as for `check`.
        action_order: The actions of the agent's columns or numbers, if not in the model's order.
        exact: Use fractions on a model too large to get them by default.
        timeout: The seconds after which to give up on the build, or on one property.
        confidence: That of each statistical answer by itself.
        runs: As for `check`.
        reward_range: As for `check`.
        seed: As for `check`.
        **flags: The model flags, as for `load`. `const` also sets the file's open constants.

    Returns:
        The results, in the file's order.

    Raises:
        InputError: If an input is wrong, or the enclosures cannot decide a bound.
        StormError: If the time runs out.

    Examples:
        >>> import pathlib
        >>> _ = pathlib.Path("lake.props").write_text('Pmax>0.8 [F "goal"]; E [F "hole"]')
        >>> verixrl.check_all("gym:FrozenLake-v1", "lake.props").passed
        True
    """
    file, given = PropertyFile.read(Path(properties)), {}
    if file.open_constants:
        given = assignments(flags.get("const"))
        flags["const"] = {x: given[x] for x in given if x not in file.open_constants} or None
    can_run, mdp = is_environment(model) and policy is not None and not exact, None
    no_model = suppress(*[NotFiniteError] * can_run)
    if runs is None or not can_run:
        with time_limit(timeout), no_model:
            mdp = file.added_to(open_model(model, flags), given)
    ask = partial(
        check,
        policy=policy,
        action_order=action_order,
        exact=exact,
        timeout=timeout,
        confidence=confidence,
        runs=runs,
        reward_range=reward_range,
        seed=seed,
    )

    def answer(text: str) -> CheckResult | StatisticalResult:
        term = parse_property(text)
        if mdp and not (can_run and reads_steps(term)):
            with no_model:
                return ask(mdp, text)
        file.require_unused(term)
        return ask(model, text, **flags)

    results = []
    for line, text in file.properties:
        with located(file.path, line):
            results.append(answer(text))
    return CheckAllResult(mdp, tuple(results))
