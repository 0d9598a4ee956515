"""Whether an agent's code draws random numbers, and running it from a seed if it does.

Asking twice would miss an agent that explores once in a thousand steps, so the generators that
its code can reach are watched instead.
"""

import gc
import pickle
import random
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any, TypeVar

import numpy as np

_Result = TypeVar("_Result")
_WATCHED_CALLS = 64
"""In runs, watching every call would cost more than a step. A later first draw is not seeded."""
_NEVER_AN_AGENT = sys.stdlib_module_names | {"verixrl"}
_LOCK = threading.RLock()  # The global generators are shared by all threads.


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
        with _LOCK, self._watching_entropy():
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

    @contextmanager
    def _watching_entropy(self) -> Iterator[None]:
        """A generator that is made without a seed, and `secrets`, read this function."""
        names, thread, modules = vars(random), threading.get_ident(), len(sys.modules)
        original, readers = names["_urandom"], set()

        def urandom(size: int) -> object:
            readers.add(threading.get_ident())
            return original(size)

        names["_urandom"] = urandom
        try:
            yield
        finally:
            names["_urandom"] = original
        # Importing a library may read it too.
        self.draws |= thread in readers and len(sys.modules) == modules


def _generators(agent: object) -> Iterator[_Generator]:
    """The global ones, and those that the agent's attributes, closures and globals lead to."""
    torch = sys.modules.get("torch")
    pending, seen = [agent, random, np.random, torch and torch.default_generator], {}
    while pending:
        each: Any = pending.pop()
        kind = type(each)
        if id(each) in seen or issubclass(kind, random.SystemRandom | FrameType):
            continue
        seen[id(each)] = each
        if each is random or issubclass(kind, random.Random):
            yield _Generator(each, each.getstate, each.setstate, each.seed)
        elif each is np.random or issubclass(kind, np.random.RandomState):
            yield _Generator(each, each.get_state, each.set_state, each.seed)
        elif issubclass(kind, np.random.Generator):
            yield _of_numpy(each)
        elif torch and issubclass(kind, torch.Generator):
            yield _of_torch(each, torch)
        else:
            pending += _parts(each)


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


def _parts(each: Any) -> list[object]:
    """What an object refers to. A library's own modules and classes are not searched."""
    if isinstance(each, FunctionType):
        held: list[object] = [each.__closure__, each.__defaults__, each.__kwdefaults__, vars(each)]
        if is_library(each.__globals__.get("__name__")):
            return held
        return [*held, *map(each.__globals__.get, _names(each.__code__))]
    if isinstance(each, ModuleType | type):
        if is_library(each.__module__ if isinstance(each, type) else each.__name__):
            return []
        own = [part for name, part in vars(each).items() if name[:2] != "__" or name == "__call__"]
        return [*own, getattr(each, "__bases__", ())]
    return [part for part in gc.get_referents(each) if type(part) not in (int, float, str)]


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner)


def is_library(module: object) -> bool:
    name = str(module)
    if name.partition(".")[0] in _NEVER_AN_AGENT:
        return True
    return "-packages" in str(getattr(sys.modules.get(name), "__file__", ""))
