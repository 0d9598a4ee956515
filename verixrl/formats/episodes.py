"""Logged episodes, as states and choices of a model."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from verixrl.core.arrays import Ints, offsets
from verixrl.core.errors import InputError
from verixrl.core.mdp import Mdp
from verixrl.core.policy import Policy
from verixrl.core.rationals import Rationals

_Move = tuple[int, set[int]]
"""A choice, and its successors."""


@dataclass(frozen=True)
class Episode:
    states: Ints
    choices: Ints
    """One fewer than the states, unless the log leaves out where the last one led."""


@dataclass(frozen=True, eq=False)
class Episodes:
    model: Mdp
    path: Path
    logged: tuple[Episode, ...]
    given_model: Mdp | None = None
    """The user's, if `model` has other starts."""

    def __post_init__(self) -> None:
        if not any(len(each.choices) for each in self.logged):
            raise InputError.at(self.path, None, "no episode has an action. Log the agent's steps.")

    @cached_property
    def counts(self) -> Ints:
        """How often each choice was taken."""
        taken = np.concatenate([each.choices for each in self.logged])
        return np.bincount(taken, minlength=self.model.n_choices)

    def policy(self) -> Policy:
        """The logged frequencies, and random choices in the states that were never met."""
        mdp = self.model
        seen = np.add.reduceat(self.counts, mdp.choice_start[:-1]) > 0
        weights = Rationals.over(self.counts + ~seen[mdp.choice_states], 1)
        steps = self.counts.sum()
        reading = (
            f"The agent is known only by its log: {steps:,} step{'s' * int(steps > 1)} in "
            f"{seen.sum():,} of the {mdp.n_states:,} states."
        )
        if self.given_model:
            reading += " All figures are from the log's starts, not the model's."
        return replace(Policy.weighted(mdp, weights), covered=seen, reading=reading)

    def endings(self, episode: Episode) -> list[Ints]:
        """Its states, and if the log omits the last, each possible one, the likeliest first."""
        if len(episode.choices) < len(episode.states):
            return [episode.states]
        first, last = self.model.transition_start[episode.choices[-1] + np.arange(2)]
        chances = self.model.probabilities.take(np.arange(first, last)).floats()
        ends = self.model.successors[first:last][np.argsort(-chances, kind="stable")]
        return [np.append(episode.states, end) for end in ends]

    def likeliest_runs(self) -> tuple[Ints, Ints]:
        """Every episode's states in one array, and where each episode begins."""
        runs = [self.endings(each)[0] for each in self.logged]
        return np.concatenate(runs).astype(np.int64), offsets(np.array(list(map(len, runs))))

    def from_own_starts(self) -> "Episodes":
        """On a model that starts as the log does, so that its figures compare with the counts."""
        firsts = Counter(int(each.states[0]) for each in self.logged)
        initial = {state: Fraction(n, len(self.logged)) for state, n in sorted(firsts.items())}
        if initial == self.model.initial:
            return self
        return replace(self, model=replace(self.model, initial=initial), given_model=self.model)


class LogReader:
    """Finds the states of an episode from what a log shows of them, and the model's transitions."""

    def __init__(self, mdp: Mdp, shown: Sequence[Hashable]) -> None:
        """`shown` is what each state would look like in the log; None matches anything."""
        self.model, self.shown = mdp, shown
        self._showing: dict[Hashable, list[int]] = {}
        for state, key in enumerate(shown):
            self._showing.setdefault(key, []).append(state)
        self._move = cache(self._find_move)

    def episode(
        self, seen: Sequence[Hashable], actions: list[int], error: Callable[[int, str], InputError]
    ) -> Episode:
        """`error` makes an exception for a step."""
        mdp, firsts = self.model, self._showing.get(seen[0], [])
        if not firsts:
            raise error(0, f"{mdp.name} has no such state. Check the model and its flags.")
        # For each step: the states that fit so far, each with those that may have come before it.
        starts = [state for state in firsts if state in mdp.initial] or firsts
        trail: list[dict[int, list[int]]] = [{state: [] for state in starts}]
        for step, action in enumerate(actions):
            moves = {state: move for state in trail[-1] if (move := self._move(state, action))}
            here = next(iter(trail[-1]))
            if not moves:
                name = mdp.actions[action] if 0 <= action < len(mdp.actions) else action
                raise error(
                    step, f"action {name!r} is not available in state {mdp.describe(here)}."
                )
            if step + 1 == len(seen):
                trail[-1] = {state: trail[-1][state] for state in moves}
                break
            trail.append(self._arrivals(moves, seen[step + 1]))
            if not trail[-1]:
                raise error(
                    step + 1,
                    f"in {mdp.name}, action {mdp.actions[action]!r} cannot lead here from "
                    f"{mdp.describe(here)}. Check the model's flags, and the order of the steps "
                    "and of the actions.",
                )
        states, fitting = [], list(trail[-1])
        for step in reversed(range(len(trail))):
            if len(fitting) > 1:
                one, other = map(mdp.describe, fitting[:2])
                raise error(step, f"this could be {one} or {other}. Log the variables as CSV.")
            states.append(fitting[0])
            fitting = trail[step][fitting[0]]
        pairs = zip(reversed(states), actions, strict=False)
        choices = [move[0] for pair in pairs if (move := self._move(*pair))]
        return Episode(np.array(states[::-1]), np.array(choices, np.int64))

    def _arrivals(self, moves: dict[int, _Move], seen: Hashable) -> dict[int, list[int]]:
        arrivals: dict[int, list[int]] = {}
        for state, (_, successors) in moves.items():
            fitting = [each for each in successors if self.shown[each] in (seen, None)]
            # A sampled model rules nothing out.
            for each in self._showing.get(seen, []) if self.model.estimate else fitting:
                arrivals.setdefault(each, []).append(state)
        return arrivals

    def _find_move(self, state: int, action: int) -> _Move | None:
        mdp = self.model
        for choice in range(*mdp.choice_start[state : state + 2]):
            if mdp.choice_actions[choice] == action:
                first, last = mdp.transition_start[choice : choice + 2]
                return choice, set(mdp.successors[first:last].tolist())
        return None
