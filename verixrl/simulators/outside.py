"""What an environment's code refers to, and whether it keeps or draws anything elsewhere."""

import pickle
import random
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from io import IOBase
from types import FunctionType, MethodType, NoneType
from typing import Any

import numpy as np
from gymnasium import Env, Space

from verixrl.core.references import names_in, reached_from, watching_entropy
from verixrl.simulators.draws import Untraceable
from verixrl.simulators.live import is_library
from verixrl.simulators.snapshots import GENERATORS

_ENTROPY = {"default_rng", "RandomState", "SystemRandom", "Random", "urandom", "secrets", "uuid4"}
_UNUSED = {"__init__", "render", "close", "seed"}
_FRAMEWORKS = ("gymnasium.core", "minigrid.minigrid_env", "verixrl.", "typing", "builtins")
_DRAWS = "it draws from {}, not np_random. Draw from self.np_random"
_CHANGES = "it changes {}, which is outside the environment"
_DATA = (
    NoneType,
    bytearray,
    int,
    float,
    str,
    tuple,
    list,
    dict,
    set,
    deque,
    np.ndarray,
    *GENERATORS,
)


class SourceCode:
    """The methods of some layers, the functions that they hold, and what these call nearby.

    Gymnasium's and MiniGrid's base classes are left out.
    """

    def __init__(self, layers: list[Any], more: Iterable[object] = ()) -> None:
        self.functions: list[FunctionType] = []
        self.classes = [
            kind
            for layer in layers
            for kind in type(layer).__mro__
            if not kind.__module__.startswith(_FRAMEWORKS)
        ]
        owners = *self.classes, *layers
        waiting = [v for each in owners for name, v in vars(each).items() if name not in _UNUSED]
        waiting += more
        while waiting:
            found = waiting.pop()
            if isinstance(found, property | MethodType | staticmethod | classmethod | partial):
                waiting += [getattr(found, name, None) for name in ("fget", "__func__", "func")]
            elif isinstance(found, FunctionType) and found not in self.functions:
                if (module := found.__module__ or "").startswith(_FRAMEWORKS):
                    continue
                self.functions.append(found)
                values = (value for _, value in _referred(found))
                waiting += [each for each in values if getattr(each, "__module__", 0) == module]
            elif isinstance(found, type) and found not in self.classes and not is_library(found):
                self.classes.append(found)
                waiting += [v for name, v in vars(found).items() if name not in _UNUSED]

    @cached_property
    def _names(self) -> set[str]:
        return {name for function in self.functions for name in names_in(function.__code__)}

    def mentions(self, *names: str) -> bool:
        return not self._names.isdisjoint(names)

    @contextmanager
    def watched(self, held: Iterable[object]) -> Iterator[None]:
        """Refuse code that, within, draws from another generator or changes outside data."""
        for name in sorted(_ENTROPY & self._names):
            raise Untraceable(f"it uses {name}, not np_random. Draw from self.np_random")
        if self.mentions("next", "send"):
            for name, value in self._values():
                if isinstance(value, Iterator) and not isinstance(value, IOBase):
                    raise Untraceable(_CHANGES.format(name))

        def refuse() -> None:
            raise Untraceable(_DRAWS.format("a generator with no seed"))

        before = self._outside(held)
        with watching_entropy(refuse):
            yield
        for name, value in self._outside(held).items():
            if before.get(name, value) != value:
                raise Untraceable(name)

    @cached_property
    def _generators(self) -> list[object]:
        """Those of the user's other modules too."""
        found = reached_from(*self.functions, ends=(Env,))
        kinds = np.random.Generator, np.random.RandomState
        return [x for x in found if issubclass(type(x), kinds) or type(x) is random.Random]

    def _values(self) -> list[tuple[str, Any]]:
        values = [item for function in self.functions for item in _referred(function)]
        return values + [item for kind in self.classes for item in vars(kind).items()]

    def _outside(self, held: Iterable[object]) -> dict[str, object]:
        drawn = _DRAWS.format
        found: dict[str, object] = {
            drawn("the module random"): random.getstate(),
            drawn("np.random"): pickle.dumps(np.random.get_state()),
        }
        if (torch := sys.modules.get("torch")) and self.mentions("torch"):
            found[drawn("PyTorch")] = torch.get_rng_state().numpy().tobytes()
        for name, value in self._values():
            data = isinstance(value, _DATA) or (hasattr(value, "__dict__") and not callable(value))
            if data and not name.startswith("__") and not isinstance(value, Env):
                cause = _CHANGES.format(name)
                with suppress(Exception):  # Modules and the like cannot be pickled.
                    found[cause] = found.get(cause), pickle.dumps(value)
        own = [vars(each).get("_np_random") if isinstance(each, Space) else each for each in held]
        generators = [each for each in own if isinstance(each, GENERATORS)] + self._generators
        found[drawn("a space or a generator of its own")] = pickle.dumps(generators)
        return found


def _referred(function: FunctionType) -> Iterator[tuple[str, Any]]:
    """Its global variables, defaults and enclosing variables, by name."""
    scope = function.__globals__
    yield from ((name, scope[name]) for name in names_in(function.__code__) if name in scope)
    yield from (("a default argument", value) for value in function.__defaults__ or ())
    yield from (vars(function) | (function.__kwdefaults__ or {})).items()
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):
            yield name, cell.cell_contents
