"""Forking beside other threads. A child inherits their locks, and nobody there releases them."""

import _imp
import importlib
import os
import sys
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from operator import attrgetter
from typing import Any

_COMPILER_LOCKS = {
    "numba.core.compiler_lock": attrgetter("global_compiler_lock._lock"),
    "llvmlite.binding.ffi": attrgetter("lib._lock._lock"),
}
_POLL_SECONDS = 0.005
_LONGEST_IMPORT_SECONDS = 30
"""A module that takes longer is running the user's program, and may be waiting for this thread."""

_first_seen: dict[str, float] = {}


@contextmanager
def safe_to_fork() -> Iterator[None]:
    """No other thread imports, compiles or forks within. The child must leave the context too."""
    parent, alone = os.getpid(), threading.active_count() == 1
    while True:
        with ExitStack() as held:
            _imp.acquire_lock()
            held.callback(_imp.release_lock)
            if not _others_import() and _hold_compilers(held):
                # Python warns of just the danger that this context removes.
                with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                    yield
                break
        time.sleep(_POLL_SECONDS)
    if os.getpid() != parent and not alone and sys.version_info < (3, 12):
        _unlock_cached_properties()


def _others_import() -> bool:
    locks: dict[str, Any] = vars(importlib._bootstrap)["_module_locks"]
    now, me = time.monotonic(), threading.get_ident()
    busy = [name for name, ref in locks.copy().items() if (lock := ref()) and lock.owner != me]
    for name in _first_seen.keys() - busy:
        del _first_seen[name]
    return any(now - _first_seen.setdefault(name, now) < _LONGEST_IMPORT_SECONDS for name in busy)


def _hold_compilers(held: ExitStack) -> bool:
    """Never wait here: a thread that compiles may need the import lock to finish."""
    for module, lock_of in _COMPILER_LOCKS.items():
        with suppress(KeyError):
            lock = lock_of(sys.modules[module])
            if not lock.acquire(blocking=False):
                return False
            held.callback(lock.release)
    return True


def _unlock_cached_properties() -> None:
    """Python 3.11 has one lock for each such property, held while any instance computes it."""
    ours = [module for name, module in sys.modules.items() if name.startswith("verixrl.")]
    for kind in {
        each for module in ours for each in vars(module).values() if isinstance(each, type)
    }:
        for attribute in vars(kind).values():
            if isinstance(attribute, cached_property):
                vars(attribute)["lock"] = threading.RLock()
