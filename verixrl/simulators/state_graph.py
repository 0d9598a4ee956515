"""The states of an environment that tracing has found so far, and the steps between them."""

import pickle
import threading
import time
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

import numpy as np
from gymnasium.spaces import Discrete

from verixrl.core.parallel import Workers
from verixrl.core.progress import listening
from verixrl.simulators.branching import Arrival, Brancher, NeedsClock, Outcomes
from verixrl.simulators.draws import Chance, Untraceable
from verixrl.simulators.snapshots import Changed

Row = dict[tuple[int, Any], Chance]
"""The probability of each successor and reward."""
Task = tuple[Arrival, int]

DEFAULT_MAX_STATES = 500_000
"""Some minutes' work."""
_MAX_DEPTH = 2_000
"""States that first appear after this many steps suggest a counter."""
_FIRST_LOOK = 5_000
"""From this many states on, an attribute that differs in most of them is taken to be endless."""
_BATCH = 500
_WORTH_SHARING_SECONDS = 1.0
"""Less work than this does not repay starting workers and sending them the states."""
_CLOCK_TESTS = 300
"""How many steps of a library's own code are tried again as the last before the time limit."""


class StateGraph:
    def __init__(self, brancher: Brancher, workers: Workers, max_states: int | None) -> None:
        self.brancher, self.workers, self.max_states = brancher, workers, max_states
        self.states: list[Arrival] = []
        self.rows: dict[tuple[int, int], Row] = {}
        """By state and action. An action that the state lacks has an empty one."""
        self.initial: dict[int, Chance] = {}
        self.label_names: dict[tuple[str, ...], None] = {}
        self.advance: Callable[[int], None] = lambda _: None
        self._numbers: dict[Hashable, int] = {}
        self._known: dict[Arrival, int] = {}
        self._twins: dict[int, Arrival] = {}
        self._seconds_each, self._next_look = 0.0, _FIRST_LOOK
        self._parcel: _Parcel | None = None

    @property
    def n_actions(self) -> int:
        return len(self.brancher.meaning.actions)

    def start(self, starts: Outcomes) -> None:
        self.initial = {state: chance for (state, _), chance in self._row(starts).items()}

    def complete(self, most_steps: float = np.inf) -> bool:
        """Follow every action everywhere, unless that takes more than `most_steps` steps."""
        done, depth = 0, 0
        while done < len(self.states):
            if len(self.states) * self.n_actions > most_steps:
                return False
            live = [s for s in range(done, len(self.states)) if not self.states[s].sight.over]
            done, depth = len(self.states), depth + 1
            self.expand([(state, action) for state in live for action in range(self.n_actions)])
            if depth > _MAX_DEPTH and self.max_states is None and not self.brancher.clocked:
                raise _endless(f"new states still appear after {depth - 1:,} steps")
        return True

    def expand(self, pairs: Sequence[tuple[int, int]]) -> None:
        waiting = [pair for pair in pairs if pair not in self.rows]
        while waiting:
            shared = self.workers.executor is not None or self.workers.cores > 1
            shared &= len(waiting) * self._seconds_each > _WORTH_SHARING_SECONDS
            size = 100 * _BATCH if shared else _BATCH
            batch, waiting, before = waiting[:size], waiting[size:], len(self.states)
            tasks = [(self.states[state], action) for state, action in batch]
            found = self._on_workers(tasks) if shared else self._here(tasks)
            self.rows.update(zip(batch, map(self._row, found), strict=True))
            self.advance(len(self.states) - before)
            self._require_an_end()

    def require_consistent(self) -> None:
        """The steps must not depend on anything that the states leave out."""
        brancher, pairs = self.brancher, list(self.rows)
        stride = 1 if brancher.may_read_truncation else len(pairs) // _CLOCK_TESTS + 1
        with brancher.guarded("step"):
            for state, action in pairs[::stride] if brancher.clocks else ():
                final = brancher.outcomes(self.states[state], action, last=True)
                if not self._agrees(final, self.rows[state, action]):
                    raise NeedsClock
            twins = self._twins.copy()
            for state, action in (pair for pair in pairs if pair[0] in twins):
                if not self._agrees(
                    brancher.outcomes(twins[state], action), self.rows[state, action]
                ):
                    values = ", ".join(f"{k}={v}" for k, v in self.states[state].sight.variables)
                    raise Untraceable(
                        "`variables` leaves out something that matters: two states with "
                        f"{values} behave differently"
                    )

    def _agrees(self, outcomes: Outcomes, row: Row) -> bool:
        found: dict[tuple[int | None, Any], Chance] = {}
        for arrival, reward, chance in outcomes:
            key = self._numbers.get(self._identity(arrival)), reward
            found[key] = found.get(key, 0) + chance
        return found == row

    def _here(self, tasks: list[Task]) -> list[Outcomes]:
        began = time.process_time()
        found = self.brancher.expand(tasks)
        self._seconds_each = (time.process_time() - began) / len(tasks)
        return found

    def _on_workers(self, tasks: list[Task]) -> list[Outcomes]:
        shared: Brancher | _Parcel = self.brancher
        if self.workers.executor is not None:
            shared = self._parcel = self._parcel or _Parcel.of(self.brancher)
        size = min(max(len(tasks) // (4 * self.workers.cores), 1), 4 * _BATCH)
        parts = [tasks[first : first + size] for first in range(0, len(tasks), size)]
        with listening(None):
            done = self.workers.map(_expanded, shared, parts, "Tracing", holds_the_gil=True)
        for failure in done:
            if isinstance(failure, BaseException):
                raise failure
        return [outcomes for part in done if isinstance(part, list) for outcomes in part]

    def _identity(self, arrival: Arrival) -> Hashable:
        named = self.brancher.meaning.naming is not None
        state = arrival.snapshot
        if named and state is not None:
            state = state[:-1]  # The user's variables stand for the environment, not its wrappers.
        return arrival.sight, state, arrival.steps

    def _row(self, outcomes: Outcomes) -> Row:
        row: Row = {}
        for arrival, reward, chance in outcomes:
            if (number := self._known.get(arrival)) is None:
                number = self._numbers.setdefault(self._identity(arrival), len(self.states))
                if number == len(self.states):
                    self.states.append(arrival)
                elif (
                    self.brancher.meaning.naming
                    and arrival.snapshot != self.states[number].snapshot
                ):
                    self._twins[number] = arrival
                self._known[arrival] = number
                self.label_names.setdefault(arrival.label_names)
            key = number, reward
            row[key] = row[key] + chance if key in row else chance
        return row

    def _require_an_end(self) -> None:
        count = len(self.states)
        if count > (self.max_states or DEFAULT_MAX_STATES):
            raise _endless(f"it has over {self.max_states or DEFAULT_MAX_STATES:,} states")
        if count < self._next_look or self.max_states is not None:
            return
        self._next_look *= 2
        if isinstance(space := self.brancher.env.observation_space, Discrete) and space.n >= count:
            return
        values: dict[tuple[int, str], set[Hashable]] = {}
        for snapshot in filter(None, (state.snapshot for state in self.states[-_FIRST_LOOK:])):
            for layer, (names, frozen) in enumerate(snapshot):
                for name, value in zip(names, frozen, strict=True):
                    values.setdefault((layer, name), set()).add(value)
        for (_, name), taken in values.items():
            # Whole numbers more often end, as do the frames of a stack, so they get more room.
            room = 1 if any(map(_is_real, taken)) else 8
            if count >= room * _FIRST_LOOK and 2 * len(taken) > _FIRST_LOOK:
                raise _endless(f"its attribute {name} keeps taking new values")


def _is_real(frozen: Any) -> bool:
    if type(frozen) is tuple:
        return any(map(_is_real, frozen))
    return isinstance(frozen, float | np.floating) and frozen % 1 != 0


def _endless(cause: str) -> Untraceable:
    return Untraceable(
        f"{cause}. Pass `reset_seed` for one layout, `max_states` to go on, or in Python "
        "`variables` to name all that matters in a state"
    )


@dataclass(frozen=True)
class _Parcel:
    """A brancher for an executor. Each of its threads needs one of its own."""

    data: bytes
    key: str = field(default_factory=lambda: uuid4().hex)

    @classmethod
    def of(cls, brancher: Brancher) -> "_Parcel":
        import cloudpickle

        return cls(cloudpickle.dumps(brancher))

    def opened(self) -> Brancher:
        if getattr(_opened, "key", None) != self.key:
            _opened.key, _opened.brancher = self.key, pickle.loads(self.data)
            _opened.brancher.snapshots.index()
        brancher: Brancher = _opened.brancher
        return brancher


_opened = threading.local()


def _expanded(shared: Brancher | _Parcel, tasks: list[Task]) -> list[Outcomes] | BaseException:
    try:
        return (shared.opened() if isinstance(shared, _Parcel) else shared).expand(tasks)
    except (Untraceable, NeedsClock, Changed) as reason:  # Executors pass on only an Exception.
        return reason
