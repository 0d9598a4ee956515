"""What `why`, `repair` and `compare` return."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from rich.console import RenderableType

from verixrl.checks.outcomes import Quantity
from verixrl.checks.result import CheckResult
from verixrl.checks.statistical_result import StatisticalResult
from verixrl.core.errors import InputError
from verixrl.core.policy import Policy
from verixrl.formats.policy_tables import policy_csv
from verixrl.repairs import document, text
from verixrl.repairs.blame import Blame, Decision
from verixrl.repairs.contrast import Contrast
from verixrl.repairs.objectives import Objective
from verixrl.repairs.overrides import Overrides
from verixrl.repairs.repairing import Repair
from verixrl.repairs.scene import blame_scene, repair_scene
from verixrl.views.results import Presented, Result
from verixrl.views.scenes.scene import Scene

if TYPE_CHECKING:
    from gymnasium import Env
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from verixrl.views.report.page import Page


class _Told(Presented):
    """The terminal and the report give the same account."""

    @abstractmethod
    def _account(self) -> text.Account: ...

    @abstractmethod
    def _scene(self) -> Scene | None: ...

    @abstractmethod
    def _chart(self, axes: "Axes") -> None: ...

    def headline(self) -> str:
        return self._account().headline

    def __rich__(self) -> RenderableType:
        return text.view(self._account())

    def _figure(self) -> "Figure":
        from verixrl.repairs.figure import figure

        return figure(self.headline(), self._scene(), self._chart)

    def _page(self) -> "Page":
        from verixrl.repairs.report import page

        return page(self._account(), self.model, self._scene(), self._chart)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class WhyResult(Blame, _Told, Result):
    """`gap` is how far the agent's `quantity` is from the `best`."""

    policy: Policy
    query: str | None
    """The property, as it was given."""
    contrast: Contrast | None

    def to_json(self) -> str:
        return document.of_why(self)

    def _account(self) -> text.Account:
        return text.of_why(self)

    def _scene(self) -> Scene | None:
        return blame_scene(self.model, self, self.contrast)

    def _chart(self, axes: "Axes") -> None:
        from verixrl.repairs.figure import why_chart

        why_chart(self, axes)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RepairResult(Repair, _Told, Result):
    """It can be passed as a `policy`."""

    agent: Policy
    """As it was."""
    query: str
    objective: Objective

    @cached_property
    def _overrides(self) -> Overrides:
        return Overrides.of(self)

    @property
    def needs_state(self) -> bool:
        """Whether the wrapper must read more of the environment than the agent's observation."""
        return self.model.interface is not None and self._overrides.by_observation is None

    def wrap(self, env: "Env[Any, Any]") -> "Env[Any, Any]":
        """Override your own agent's actions in the changed states, and nowhere else.

        Args:
            env: The environment that was repaired, with the same wrappers. It is traced, and must
                give the model's starts, observations and chances wherever the repaired agent goes.

        Returns:
            A wrapper whose `info["overridden"]` says whether it replaced the step's action. After a
            repair with `reset_seed`, every episode starts as with that seed.

        Raises:
            InputError: If there is no repair, or `env` does not behave as its model.

        Examples:
            >>> import gymnasium
            >>> found = verixrl.repair("gym:FrozenLake-v1", 'P>=0.5 [F "goal"]', lambda s: "down")
            >>> env = found.wrap(gymnasium.make("FrozenLake-v1"))
        """
        from verixrl.repairs.wrapper import RepairWrapper
        from verixrl.simulators.comparing import first_difference

        self._require_repair()
        if self.model.interface is None:
            raise InputError(f"{self.model.name} is no Gymnasium environment. Use the `policy`.")
        paid = self.objective.kind != "probability" and not self.model.rewards_goal_only
        if difference := first_difference(env, self.policy, rewards=paid):
            raise InputError(
                f"this is not the environment that was repaired: {difference}. Wrap the "
                "environment as it was for `repair`, and add this last."
            )
        return RepairWrapper(env, self._overrides)

    def to_csv(self) -> str:
        """The repaired policy as a table."""
        self._require_repair()
        return policy_csv(self.policy)

    def to_json(self) -> str:
        return document.of_repair(self)

    def _account(self) -> text.Account:
        return text.of_repair(self)

    def _scene(self) -> Scene | None:
        return repair_scene(self)

    def _chart(self, axes: "Axes") -> None:
        from verixrl.repairs.figure import repair_chart

        repair_chart(self, axes)

    def _require_repair(self) -> None:
        if not self.holds:
            raise InputError("no policy meets the requirement, so there is no repair.")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CompareResult(_Told):
    """`results` has what `check` gives for each agent, in the order of `names`."""

    query: str
    names: tuple[str, ...]
    results: tuple[CheckResult | StatisticalResult, ...]
    more_is_better: bool | None
    """None if the property does not say."""
    difference: Blame | None
    """Of two agents: the decisions of the one behind, against the other."""
    leader: int
    """The place of that other. If the property has no direction, it has the greater quantity."""

    @property
    def values(self) -> tuple[object, ...]:
        return tuple(each.value for each in self.results)

    @property
    def decisions(self) -> tuple[Decision, ...]:
        return self.difference.decisions if self.difference else ()

    @property
    def limits(self) -> dict[str, Quantity]:
        """The best that any policy can do or, if the property has no direction, both extremes."""
        first = self.results[0]
        if not isinstance(first, CheckResult) or first.minimum is None or first.maximum is None:
            return {}
        if len({getattr(each, "start", None) for each in self.results}) > 1:
            return {}  # Each is about another start.
        if self.more_is_better is None:
            return {"greatest possible": first.maximum, "least possible": first.minimum}
        return {"best possible": first.maximum if self.more_is_better else first.minimum}

    def to_csv(self) -> str:
        """A row for each agent."""
        return document.comparison_csv(self)

    def to_json(self) -> str:
        return document.of_comparison(self)

    def _account(self) -> text.Account:
        return text.of_comparison(self)

    def _scene(self) -> Scene | None:
        return blame_scene(self.model, self.difference) if self.model and self.difference else None

    def _chart(self, axes: "Axes") -> None:
        from verixrl.repairs.figure import comparison_chart

        comparison_chart(self, axes)
