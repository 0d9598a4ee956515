"""Whether an agent's code draws random numbers, and running it from a seed if it does.

Asking twice would miss an agent that explores once in a thousand steps, so the generators that
its code can reach are watched instead.
"""

import pickle
import random
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from types import ModuleType
from typing import Any, TypeVar

import numpy as np

from verixrl.core.references import reached_from, watching_entropy

_Result = TypeVar("_Result")
_WATCHED_CALLS = 64
"""In runs, watching every call would cost more than a step. A later first draw is not seeded."""


@dataclass(frozen=True, eq=False)
class _Generator:
    own: object
    state: Callable[[], object]
    restore: Callable[[Any], object]
    seed: Callable[[int], object]


class Randomness:
    """The generators of one agent. Each is left as it was found."""

    def __init__(self, agent: object) -> None:
        self.draws = False
        self._agent, self._calls = agent, 0
        self._known: dict[int, _Generator] = {}
        self._used: list[_Generator] = []

    def run(
        self,
        call: Callable[[np.random.Generator], _Result],
        rng: np.random.Generator,
        *,
        always_watch: bool = False,
    ) -> _Result:
        """Call the agent, with every generator that it uses seeded from `rng`."""
        self._calls += 1
        if self._calls <= 2:  # The first call may have made a generator.
            found = (each for each in _generators(self._agent) if each.own is not rng)
            self._known = {id(each.own): each for each in found} | self._known
        watching = always_watch or self._calls <= _WATCHED_CALLS
        if not (watching or self._used):
            return call(rng)
        watched = list(self._known.values()) if watching else self._used
        with watching_entropy(partial(setattr, self, "draws", True)):
            before = [each.state() for each in watched]
            for each in self._used:
                each.seed(int(rng.integers(2**32)))
            start = rng.bit_generator.state
            try:
                result = call(rng)
            finally:
                new = []
                for each, state in zip(watched, before, strict=True):
                    if each in self._used:
                        each.restore(state)
                    elif pickle.dumps(each.state()) != pickle.dumps(state):
                        each.restore(state)
                        new.append(each)
        self._used += new
        self.draws |= bool(new) or pickle.dumps(rng.bit_generator.state) != pickle.dumps(start)
        return self.run(call, rng) if new else result


def _generators(agent: object) -> Iterator[_Generator]:
    """The global ones, and those that the agent's attributes, closures and globals lead to."""
    torch = sys.modules.get("torch")
    for each in reached_from(agent, random, np.random, torch and torch.default_generator):
        if issubclass(kind := type(each), random.SystemRandom):
            continue
        if each is random or issubclass(kind, random.Random):
            yield _Generator(each, each.getstate, each.setstate, each.seed)
        elif each is np.random or issubclass(kind, np.random.RandomState):
            yield _Generator(each, each.get_state, each.set_state, each.seed)
        elif issubclass(kind, np.random.Generator):
            yield _of_numpy(each)
        elif torch and issubclass(kind, torch.Generator):
            yield _of_torch(each, torch)


def _of_numpy(generator: np.random.Generator) -> _Generator:
    bits = generator.bit_generator

    def restore(state: Any) -> None:
        bits.state = state

    return _Generator(
        generator, lambda: bits.state, restore, lambda seed: restore(type(bits)(seed).state)
    )


def _of_torch(generator: Any, torch: ModuleType) -> _Generator:
    return _Generator(
        generator,
        lambda: generator.get_state().numpy(),
        lambda state: generator.set_state(torch.from_numpy(state)),
        generator.manual_seed,
    )
