"""Every outcome of one `reset`, or of one `step` from a saved state."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from verixrl.simulators import shortcuts
from verixrl.simulators.draws import CONTINUOUS, Chance, Draws, TooManyDraws, Uniform, Untraceable
from verixrl.simulators.live import (
    Env,
    clocks_of,
    is_library,
    is_recorder,
    layers_of,
    mask_of,
    time_limit_of,
)
from verixrl.simulators.meanings import Meaning, Step
from verixrl.simulators.outside import SourceCode
from verixrl.simulators.snapshots import Snapshot, Snapshots


class Sight(NamedTuple):
    """All that can be seen of a state from outside. One that ends the episode shows no agent."""

    observation: Hashable
    mask: bytes | None
    variables: tuple[tuple[str, int], ...]
    labels: frozenset[str]
    over: bool


@dataclass(frozen=True, slots=True, eq=False)
class Arrival:
    sight: Sight
    snapshot: Snapshot | None
    """None if the episode is over."""
    steps: int
    """How many there have been, if that is part of the state."""
    label_names: tuple[str, ...]
    """Those that are false here too."""


Outcomes = list[tuple[Arrival, Any, Chance]]
"""Each with its reward and its probability."""


class NeedsClock(BaseException):
    """The number of steps so far matters to more than the time limit."""


@dataclass(frozen=True)
class Settings:
    clocked: bool = False
    """Whether the state counts the steps, so that truncation is one more way to end."""
    changing: frozenset[str] = frozenset()


def pay_goal_in_full(env: Env) -> bool:
    """Without a clock there is none of MiniGrid's deduction for time. Says whether it had one."""
    bare: Any = env.unwrapped
    deducts = getattr(getattr(bare, "_reward", None), "__module__", "") == "minigrid.minigrid_env"
    if deducts:
        bare._reward = _full_reward
    return deducts


def sight_of(
    meaning: Meaning, step: Step, observation: Hashable, mask: Any, truncated: bool
) -> tuple[Sight, tuple[str, ...]]:
    """With the names of all the labels that the step settles."""
    labels = meaning.labels(step) | ({"truncated": True} if truncated else {})
    over = step.terminated or truncated
    return Sight(
        None if over else observation,
        None if over or mask is None else mask.tobytes(),
        tuple(meaning.variables(step).items()),
        frozenset(name for name, on in labels.items() if on),
        over,
    ), tuple(labels)


class Brancher:
    """It takes over a borrowed environment."""

    def __init__(self, env: Env, meaning: Meaning, settings: Settings) -> None:
        self.env, self.meaning, self.clocked = env, meaning, settings.clocked
        self.bare: Any = env.unwrapped
        layers = [layer for layer in layers_of(env) if not is_recorder(layer)]
        readers = [meaning.naming, *meaning.tests.values()]
        self.code = SourceCode(layers, readers)
        self.timers, self.limit = clocks_of(env), time_limit_of(env)
        self.clocks = [] if self.clocked else self.timers
        if any(clock.layer is self.bare for clock in self.clocks) and self.code.mentions(
            "step_count", "steps_remaining", "max_steps"
        ):
            raise NeedsClock
        self.deducts = not self.clocked and pay_goal_in_full(env)
        held = [value for layer in layers for value in vars(layer).values() if callable(value)]
        own = [layer for layer in layers if not is_library(type(layer))]
        own_code = SourceCode(own, [*readers, *held])
        if self.clocks and own_code.mentions("_elapsed_steps"):
            raise NeedsClock
        self.may_read_truncation = any(
            not type(layer).__module__.startswith("verixrl.")
            and (layer is not self.bare or any(clock.layer is layer for clock in self.clocks))
            for layer in own
        )
        """Whether the user's own code is told when the time is up."""
        self.draws = Draws(self._situation)
        self.shortcuts = shortcuts.install(env, own_code, self.draws)
        vars(self.bare)["_np_random"] = self.draws
        shared = [*filter(is_recorder, layers_of(env)), *self.shortcuts.shared]
        self.snapshots = Snapshots(layers, shared, settings.changing, self.shortcuts.codecs)
        self.first_action = int(vars(env.action_space)["start"])
        self._blank = self.snapshots.take()
        self._current: Snapshot | None = None
        self._arrivals: dict[Hashable, Arrival] = {}
        self._reseeds = False

    def starts(self, advance: Callable[[int], None]) -> Outcomes:
        """Where MiniGrid gives up placing an object and raises, no episode begins."""

        def run() -> Arrival | None:
            advance(1)
            self._restore(self._blank)
            try:
                observation, info = self.env.reset()
            except shortcuts.NoRoomError:
                return None
            if self.bare.np_random is not self.draws:
                self._reseeds, self.bare.np_random = True, self.draws
            return self._arrival(observation, 0, False, False, info, 0)

        with self.guarded("reset"):
            found = self.draws.outcomes(run)
        begun = 1 - Fraction(found.get(None, 0))
        if not begun:
            raise Untraceable("its reset always fails to place an object")
        return [(arrival, 0, chance / begun) for arrival, chance in found.items() if arrival]

    def expand(self, tasks: Sequence[tuple[Arrival, int]]) -> list[Outcomes]:
        """For each state and action. An action that is masked and raises has no outcomes."""
        with self.guarded("step"):
            return [self.outcomes(*task) for task in tasks]

    def outcomes(self, source: Arrival, action: int, last: bool = False) -> Outcomes:
        """With `last`, as the step that reaches the time limit."""
        draws = self.draws.count
        try:
            found = self.draws.outcomes(partial(self._step, source, action, last))
        except Exception:
            if source.sight.mask is None or source.sight.mask[action]:
                raise
            return []
        if self._reseeds and self.draws.count > draws:
            raise Untraceable("its reset seeds np_random, so its steps are not random")
        return [(*outcome, chance) for outcome, chance in found.items()]

    @contextmanager
    def guarded(self, method: str) -> Iterator[None]:
        try:
            with self.code.watched(self.snapshots.shared):
                yield
        except TooManyDraws:
            remedy = ". Pass `reset_seed` to study one of them" * (method == "reset")
            raise Untraceable(f"its {method} has too many outcomes to follow{remedy}") from None
        except (TypeError, AttributeError) as error:
            if Uniform.__name__ in str(error) or "dtype('O')" in str(error):
                raise Untraceable(CONTINUOUS) from None
            if (method := str(error).partition("(")[0]).startswith(f"{Draws.__name__}."):
                name = method.replace(Draws.__name__, "np_random")
                raise Untraceable(f"it gives {name} arguments that cannot be followed") from None
            raise

    def _step(self, source: Arrival, action: int, last: bool) -> tuple[Arrival, Any]:
        assert source.snapshot is not None
        self._restore(source.snapshot)
        if last:
            for clock in self.clocks:
                setattr(clock.layer, clock.count, getattr(clock.layer, clock.limit) - 1)
        observation, reward, terminated, truncated, info = self.env.step(self.first_action + action)
        for clock in self.clocks:
            limit = getattr(clock.layer, clock.limit)
            if getattr(clock.layer, clock.count) != (limit if last else 1) or limit == 1:
                raise NeedsClock
            setattr(clock.layer, clock.count, 0)
        if last and self.limit and not (terminated or truncated):
            raise NeedsClock
        steps = source.steps + self.clocked
        if self.clocked and self.limit:  # A wrapper may answer a step itself, which none counts.
            steps = min(steps, max(getattr(each.layer, each.count) for each in self.timers))
            if steps > self.limit:
                raise Untraceable("it goes on after its time limit. Pass `time_limit`")
        if isinstance(reward, Uniform):
            raise Untraceable(CONTINUOUS)
        paid = reward if isinstance(reward, int | float | np.number) else float(reward)
        ends = bool(terminated), bool(truncated) and not terminated and not last
        return self._arrival(observation, paid, *ends, info, steps), paid

    def _restore(self, snapshot: Snapshot) -> None:
        if snapshot is not self._current:
            self.snapshots.restore(snapshot)
        self._current = None

    def _arrival(
        self,
        observation: Any,
        reward: Any,
        terminated: bool,
        truncated: bool,
        info: Any,
        steps: int,
    ) -> Arrival:
        step = Step(self.bare, observation, reward, terminated, info)
        seen, mask = self.snapshots.frozen(observation), mask_of(self.env, info)
        marks = tuple(self.meaning.step_labels(step).items()) if info or self.meaning.tests else ()
        for tidy in self.shortcuts.tidiers:
            tidy(self.bare)
        snapshot = self.snapshots.take()
        allowed = None if mask is None else mask.tobytes()
        key = snapshot, seen, allowed, marks, reward, terminated, truncated, steps
        if (arrival := self._arrivals.get(key)) is None:
            sight, names = sight_of(self.meaning, step, seen, mask, truncated)
            arrival = self._arrivals[key] = Arrival(
                sight, None if sight.over else snapshot, steps, names
            )
        self._current = arrival.snapshot
        return arrival

    def _situation(self, frames: list[dict[str, Any]]) -> Hashable:
        return self.snapshots.situation(frames)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_arrivals": {}, "_current": None}


def _full_reward() -> int:
    return 1
