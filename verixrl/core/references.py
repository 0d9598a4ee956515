"""What a user's code can reach, and whether it asks the system for random numbers."""

import gc
import os
import random
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

_NEVER_THE_USERS = sys.stdlib_module_names | {"verixrl"}
_LOCK = threading.RLock()


@contextmanager
def watching_entropy(report: Callable[[], object]) -> Iterator[None]:
    """Report at the end if a generator was made without a seed, or `urandom` was read.

    One thread is within at a time, since they all share the global generators.
    """
    with _LOCK:
        names, modules = vars(random), len(sys.modules)
        original, readers = names["_urandom"], set()

        def urandom(size: int) -> object:
            readers.add(threading.get_ident())
            return original(size)

        names["_urandom"] = vars(os)["urandom"] = urandom
        try:
            yield
        finally:
            names["_urandom"] = vars(os)["urandom"] = original
    # Importing a library may read it too.
    if threading.get_ident() in readers and len(sys.modules) == modules:
        report()


def reached_from(*roots: object, ends: tuple[type, ...] = ()) -> Iterator[Any]:
    """All that their attributes, closures and globals lead to, but nothing inside `ends`."""
    pending, seen = list(roots), {}
    while pending:
        each = pending.pop()
        if id(each) not in seen and type(each) is not FrameType:
            seen[id(each)] = each
            yield each
            pending += () if issubclass(type(each), ends) else _parts(each)


def _parts(each: Any) -> list[object]:
    """What an object refers to. A library's own modules and classes are not searched."""
    if isinstance(each, FunctionType):
        held: list[object] = [each.__closure__, each.__defaults__, each.__kwdefaults__, vars(each)]
        if is_library(each.__globals__.get("__name__")):
            return held
        return [*held, *map(each.__globals__.get, names_in(each.__code__))]
    if isinstance(each, ModuleType | type):
        if is_library(each.__module__ if isinstance(each, type) else each.__name__):
            return []
        own = [part for name, part in vars(each).items() if name[:2] != "__" or name == "__call__"]
        return [*own, getattr(each, "__bases__", ())]
    return [part for part in gc.get_referents(each) if type(part) not in (int, float, str)]


def names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from names_in(inner)
        elif isinstance(inner, str) and inner.isidentifier():  # As in getattr.
            yield inner


def is_library(module: object) -> bool:
    name = str(module)
    if name.partition(".")[0] in _NEVER_THE_USERS:
        return True
    return "-packages" in str(getattr(sys.modules.get(name), "__file__", ""))
