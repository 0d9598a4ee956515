"""The one agent type. It may have memory, and may see less than the state."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from verixrl.core.arrays import Ints, Mask
from verixrl.core.errors import InputError
from verixrl.core.mdp import Mdp
from verixrl.core.states import State

Observations = NDArray[np.generic]
"""A batch: Gymnasium's observations if the model has them, and otherwise rows of its variables."""
Decisions = tuple[ArrayLike, Sequence[Hashable]]


@runtime_checkable
class Agent(Protocol):
    """Anything with this method can be passed as `policy`."""

    def act(
        self, observations: Observations, masks: Mask, memories: Sequence[Hashable]
    ) -> Decisions:
        """Decide in a batch of situations. The same situation must always get the same answer.

        Args:
            observations: What the agent sees in each situation.
            masks: For each situation and action, whether the action is available.
            memories: What the agent remembered after its last step; None in an episode's first.

        Returns:
            For each situation, a row with each action's probability, and the new memory.
        """


class Adapter(Protocol):
    """Any kind of agent, opened for one environment. It takes a list of raw observations.

    `masks` is None if the environment has none.
    """

    name: str
    has_memory: bool
    """Whether its memories may be anything but None."""

    @property
    def reading(self) -> str:
        """The sentence that says how it was read. Its first answers can settle that."""

    def act(
        self, observations: Sequence[object], masks: Mask | None, memories: Sequence[Hashable]
    ) -> Decisions:
        """As `Agent.act`. It raises NotFiniteError if the agent has no such probabilities."""

    def choose(
        self,
        observations: Sequence[object],
        masks: Mask | None,
        memories: Sequence[Hashable],
        rng: np.random.Generator,
    ) -> tuple[Sequence[object], Sequence[Hashable]]:
        """For each situation, an action for `env.step`, and the new memory."""


class TableAgent(ABC):
    """An agent that is given state by state on one model."""

    model: Mdp

    @abstractmethod
    def decide(self, states: Ints, memories: Sequence[Hashable]) -> Decisions:
        """`act`, by the numbers of the model's states."""

    def act(
        self, observations: Observations, masks: Mask, memories: Sequence[Hashable]
    ) -> Decisions:
        """As `Agent.act`. An observation is a state's number in Gymnasium, or its variables."""
        return self.decide(self._states_of(observations), memories)

    def predict(
        self,
        observation: ArrayLike,
        memory: Hashable = None,
        rng: np.random.Generator | None = None,
    ) -> tuple[int, Hashable]:
        """Take one step of an episode, as in a Gymnasium loop.

        Args:
            observation: A state's number in Gymnasium, or the values of its variables.
            memory: What the previous call returned; None at the start of an episode.
            rng: What a stochastic agent draws from.

        Returns:
            The number of an action, and the memory for the next call.

        Raises:
            InputError: If the model has no such state, or the agent no action for it.

        Examples:
            >>> option = verixrl.find_options("two-ways").options[0]
            >>> action, memory = option.predict((0, 0))
            >>> option.model.actions[action]
            'east'
        """
        rows, memories = self.decide(self._states_of([observation]), [memory])
        chances = np.asarray(rows)[0].astype(float)
        if not chances.any():
            raise InputError(f"the agent has no action for the observation {observation!r}.")
        return int(np.random.default_rng(rng).choice(len(chances), p=chances)), memories[0]

    def _states_of(self, observations: Iterable[Any]) -> Ints:
        states = []
        for seen in observations:
            try:
                key = np.asarray(seen).tolist()
                states.append(self._numbers[tuple(key) if isinstance(key, list) else key])
            except (KeyError, TypeError, ValueError):
                raise InputError(
                    f"{self.model.name} has no state {seen!s:.60}, or several in which the agent "
                    "differs. Give a state's number in Gymnasium, or the values of its variables."
                ) from None
        return np.array(states, int)

    @cached_property
    def _numbers(self) -> dict[State | int, int]:
        model, every = self.model, np.arange(self.model.n_states)
        numbers = every if model.observations is None else model.observations
        # Where the episode is over, a state may share its number with one where it goes on.
        order = np.argsort(~model.absorbing, kind="stable")
        order = order[numbers[order] >= 0]
        by_number = dict(zip(numbers[order].tolist(), order.tolist(), strict=True))
        if len(by_number) < len(order):
            live = order[~model.absorbing[order]]
            alike = np.array([by_number[seen] for seen in numbers[live].tolist()])
            own, other = (np.asarray(self.decide(x, [None] * len(x))[0]) for x in (live, alike))
            for seen in numbers[live[(own != other).any(axis=1) & own.any(axis=1)]].tolist():
                by_number.pop(seen, None)  # The agent needs more than this observation.
        return {**by_number, **dict(zip(model.states(every), every.tolist(), strict=True))}
