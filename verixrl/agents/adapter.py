"""What all adapters share: the order of actions, seeding, and the test for hidden draws."""

import traceback
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from verixrl.agents.answers import AnswerError, Array
from verixrl.agents.randomness import Randomness
from verixrl.core.agent import Decisions
from verixrl.core.arrays import Ints, Mask
from verixrl.core.errors import InputError, NotFiniteError, VerixrlError
from verixrl.core.floats import ROUNDING
from verixrl.core.mdp import Mdp
from verixrl.core.references import is_library
from verixrl.formats.sheets import listing

_SIGNALLED = range(129, 160)
"""The command line turns a signal, such as Ctrl-C, into an exit with one of these statuses."""
TWO_ANSWERS = (
    "it gave two answers to one observation. If it remembers, give it an `act` method that "
    "returns its memory. If it draws, take a parameter `rng`."
)
_REPEATED = 32
"""How many situations are asked again, to find an agent that keeps a memory of its own."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Setting:
    """Where an agent is to act."""

    name: str
    seen: Any
    """A Gymnasium space, or a model with no observations: a situation is then a state's index."""
    actions: tuple[str, ...]
    """In the agent's order; none unless the actions are discrete."""
    places: Ints
    """For each of those, its place in the environment's order."""
    action_space: Any = None
    sampled: bool = False

    @property
    def first_action(self) -> int:
        return int(getattr(self.action_space, "start", 0))

    def offered(self, masks: Mask | None) -> Mask | None:
        """A model's state may lack an action. An environment's mask binds only who reads it."""
        return masks if isinstance(self.seen, Mdp) else None


@dataclass(frozen=True, eq=False)
class Situations:
    observations: Any
    masks: Mask | None
    memories: Sequence[Hashable]
    exact: bool = False
    """Whether the answers go into an exact model."""

    def __len__(self) -> int:
        return len(self.memories)

    def only(self, place: int | slice) -> "Situations":
        one = place if isinstance(place, slice) else slice(place, place + 1)
        masks = None if self.masks is None else self.masks[one]
        return Situations(self.observations[one], masks, self.memories[one], self.exact)


RawAnswers = tuple[Any, Sequence[Hashable]]
"""Rows of weights if the actions are discrete, and otherwise actions; then the new memories."""


class BaseAdapter(ABC):
    """A `core.agent.Adapter`. A subclass says how to ask its kind of agent."""

    has_memory = False
    max_memories = 10_000
    is_partial = False
    """Whether it may fail in a state that cannot be reached."""
    by_name = False

    def __init__(self, setting: Setting, code: object = None) -> None:
        """`code` is the user's own object, if any of the user's code is run."""
        self.setting, self.name, self.code = setting, setting.name, code
        self._randomness = None if code is None else Randomness(code)
        self._unused_rng = np.random.default_rng(0)
        self._earlier: list[tuple[Situations, Array]] = []
        self._batches = 0

    @property
    @abstractmethod
    def kind(self) -> str:
        """What the agent was read as."""

    @abstractmethod
    def answer(self, asked: Situations, rng: np.random.Generator) -> RawAnswers:
        """Masks and rows are in the agent's own order of actions."""

    def estimates(self, observations: Any) -> Array | None:
        """Rows of Q-values, if the agent has any."""
        return None

    @property
    def draws(self) -> bool:
        return self._randomness is not None and self._randomness.draws

    @property
    def reading(self) -> str:
        order = "by name" if self.by_name else f"in the order {listing(self.setting.actions)}"
        actions = f", with actions {order}" if self.setting.actions else ""
        return f"The agent was read as {self.kind}{actions}."

    def weights(self, asked: Situations) -> tuple[Array, Sequence[Hashable]]:
        """`act`, before rounded probabilities are divided by their sum."""
        if not self.setting.actions:
            cause = f"its actions, {self.setting.action_space}, are not one finite list."
            raise NotFiniteError.at(self.name, None, cause)
        rows, memories = self._checked(replace(asked, exact=True), self._unused_rng)
        if self.draws:
            raise NotFiniteError.at(
                self.name,
                None,
                "it draws random numbers inside itself, so its probabilities are unknown. For an "
                "exact answer, have it return them instead of an action.",
            )
        return rows, memories

    def act(
        self, observations: Sequence[object], masks: Mask | None, memories: Sequence[Hashable]
    ) -> Decisions:
        with self._naming(observations):
            rows, after = self.weights(Situations(observations, masks, memories))
        sums = rows.sum(axis=1, keepdims=True)
        if np.any((sums != 0) & (np.abs(sums - 1) > ROUNDING)):
            rows = rows if rows.dtype == object else rows.astype(str).astype(float)
            rows = rows / np.where(sums != 0, rows.sum(axis=1, keepdims=True), 1)
        return rows, after

    def choose(
        self,
        observations: Sequence[object],
        masks: Mask | None,
        memories: Sequence[Hashable],
        rng: np.random.Generator,
    ) -> tuple[Sequence[object], Sequence[Hashable]]:
        with self._naming(observations):
            answers, after = self._checked(Situations(observations, masks, memories), rng)
            if not self.setting.actions:
                return list(answers), after
            options = np.count_nonzero(answers, axis=1)
            if not options.all():
                raise AnswerError(int(options.argmin()), "there is no action for {}.")
        if options.max() > 1:
            totals = answers.astype(float).cumsum(axis=1)
            answers = totals > rng.random((len(totals), 1)) * totals[:, -1:]
        return (answers.argmax(axis=1) + self.setting.first_action).tolist(), after

    def _checked(self, asked: Situations, rng: np.random.Generator) -> RawAnswers:
        answers, memories = self.run(asked, rng)
        # One episode at a time, an agent may keep what it likes.
        if self._randomness and (asked.exact or len(asked) > 1) and not self.draws:
            self._repeat(asked, answers, rng)
        return answers, memories

    def run(self, asked: Situations, rng: np.random.Generator) -> RawAnswers:
        """`answer`, in the environment's order of actions."""
        places = self.setting.places
        if len(places) and asked.masks is not None:
            asked = replace(asked, masks=asked.masks[:, places])
        if self._randomness is None:
            answers, memories = self.answer(asked, rng)
        else:
            with running(self.name):
                answers, memories = self._randomness.run(
                    lambda seeded: self.answer(asked, seeded), rng, always_watch=asked.exact
                )
        return answers[:, places.argsort()] if len(places) else answers, memories

    def _repeat(self, asked: Situations, answers: Any, rng: np.random.Generator) -> None:
        """Ask again, alone and in another order, after batch 1, 2, 4, 8 and so on."""
        if not (self.setting.actions or getattr(self.setting.action_space, "shape", None)):
            return
        room = min(len(asked), _REPEATED - len(self._earlier))
        for place in np.linspace(0, len(asked) - 1, room).astype(int).tolist():
            self._earlier.append((deepcopy(asked.only(place)), np.array(answers[place], float)))
        self._batches += 1
        for one, before in self._earlier[::-1] if self._batches.bit_count() == 1 else ():
            if self.contradicts(one, before, rng):
                raise InputError.at(self.name, None, TWO_ANSWERS)

    def contradicts(self, one: Situations, before: Array, rng: np.random.Generator) -> bool:
        """Whether it now answers otherwise, though it draws nothing."""
        again = np.asarray(self.run(replace(one, exact=True), rng)[0][0], float)
        return not (self.draws or np.allclose(again, before, atol=1e-3, equal_nan=True))

    @contextmanager
    def _naming(self, observations: Sequence[object]) -> Iterator[None]:
        try:
            yield
        except AnswerError as error:
            shown = " ".join(str(observations[error.place]).split())[:60]
            raise error.about(self.name, f"observation {shown}") from None


@contextmanager
def running(name: str) -> Iterator[None]:
    """An exception in the user's code is bad input. The message has its last line of theirs."""
    try:
        yield
    except VerixrlError:
        raise
    except (Exception, SystemExit) as error:
        if isinstance(error, SystemExit) and error.code in _SIGNALLED:
            raise
        lines = [
            f" ({frame.f_code.co_filename}, line {line})"
            for frame, line in traceback.walk_tb(error.__traceback__)
            if not is_library(frame.f_globals.get("__name__"))
        ]
        said = " ".join(str(error).split())[:200].rstrip(".")
        cause = f"it raised {type(error).__name__}: {said}{''.join(lines[-1:])}."
        raise InputError.at(name, None, cause) from error
