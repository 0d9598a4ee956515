"""Independent work, spread over an `Executor`. Results do not depend on how it is split."""

import multiprocessing
import os
import signal
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from verixrl.core.errors import InputError
from verixrl.core.forking import safe_to_fork
from verixrl.core.progress import stage

Shared = TypeVar("Shared")
Item = TypeVar("Item")
Returned = TypeVar("Returned")

MAX_JOBS = 1024
_BATCHES = 64
_inherited: list[Any] = []


@dataclass(frozen=True)
class Workers:
    """Where to run: on a given executor, or on `jobs` local cores (all of them by default)."""

    jobs: int | None = None
    executor: Executor | None = None

    def __post_init__(self) -> None:
        if self.jobs is not None and not 1 <= self.jobs <= MAX_JOBS:
            raise InputError(f"`jobs` must be between 1 and {MAX_JOBS}, not {self.jobs}.")

    @property
    def cores(self) -> int:
        usable = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else ()
        return self.jobs or len(usable) or os.cpu_count() or 1

    def map(
        self,
        function: Callable[[Shared, Item], Returned],
        shared: Shared,
        items: Sequence[Item],
        description: str,
        *,
        holds_the_gil: bool = False,
    ) -> list[Returned]:
        """`function(shared, item)` for each item. The function must be importable by name.

        Local work runs on threads, or on forked processes if it is mostly Python.
        """
        size = len(items) // _BATCHES + 1
        batches = [items[first : first + size] for first in range(0, len(items), size)]
        cores, results = min(self.cores, len(batches)), []
        with ExitStack() as stack:
            advance = stack.enter_context(stage(description, len(items)))
            executor = self.executor
            if executor is not None:
                shared = getattr(executor, "share", lambda same: same)(shared)
            elif cores > 1:
                executor = _Forked(cores, shared) if holds_the_gil else ThreadPoolExecutor(cores)
                stack.callback(executor.shutdown, cancel_futures=True)
            argument = _Inherited if isinstance(executor, _Forked) else shared
            run: Callable[..., Iterator[list[Returned]]] = map if executor is None else executor.map
            for done in run(_run, [function] * len(batches), [argument] * len(batches), batches):
                results += done
                advance(len(done))
        return results


@contextmanager
def dask_cluster(address: str | None) -> Iterator[Executor | None]:
    """Connect to a Dask scheduler, which is sent shared data once for each worker.

    Args:
        address: The scheduler's. None stays on this machine.

    Returns:
        A context manager that gives an `executor`, or None.

    Raises:
        InputError: If Dask is not installed, or no scheduler with workers answers.

    Examples:
        >>> with verixrl.dask_cluster(None) as executor:
        ...     len(verixrl.find_options("two-ways", executor=executor).options)
        2
    """
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            "`dask` needs Dask. Install it with: pip install 'dask[distributed]'"
        ) from None
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address!r} ({error}).") from None
    with client:
        if not client.nthreads():
            raise InputError(f"the scheduler at {address!r} has no workers. Start `dask worker`.")
        executor = client.get_executor(pure=False)
        sent: dict[int, tuple[object, object]] = {}

        def share(data: object) -> object:
            if id(data) not in sent:  # Keeping the data keeps its id from being reused.
                sent[id(data)] = data, client.scatter([data], broadcast=True, hash=False)[0]
            return sent[id(data)][1]

        executor.share = share
        yield executor


class _Inherited:
    """Stands for the shared data, which a forked worker already has."""


class _Forked(ProcessPoolExecutor):
    def __init__(self, cores: int, shared: object) -> None:
        forking = ExitStack()
        super().__init__(cores, multiprocessing.get_context("fork"), _inherit, (shared, forking))
        with forking:
            forking.enter_context(safe_to_fork())
            self.submit(int)  # The first task forks every worker.


def _inherit(shared: object, forking: ExitStack) -> None:
    forking.close()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _inherited[:] = [shared]


def _run(
    function: Callable[[Any, Item], Returned], shared: Any, batch: Sequence[Item]
) -> list[Returned]:
    shared = _inherited[0] if shared is _Inherited else shared
    return [function(shared, item) for item in batch]
