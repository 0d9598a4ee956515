"""Running Storm in a forked child, so that a crash is an error and Ctrl-C and timeouts work."""

import contextlib
import ctypes
import os
import pickle
import select
import signal
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Generic, NoReturn, Self, TypeVar, cast

from verixrl.core.errors import StormError, VerixrlError
from verixrl.core.forking import safe_to_fork
from verixrl.core.progress import listening

Returned = TypeVar("Returned")

_PR_SET_PDEATHSIG = 1
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3

_limit: ContextVar[tuple[float, float] | None] = ContextVar("limit", default=None)
"""The seconds that the user allows, and the time at which they run out."""


class OverBudgetError(StormError):
    """A job used up the processor time that it was given."""


@contextlib.contextmanager
def time_limit(seconds: float | None) -> Iterator[None]:
    """The jobs within share this much time on the clock."""
    token = _limit.set(_limit.get() if seconds is None else (seconds, time.monotonic() + seconds))
    try:
        yield
    finally:
        _limit.reset(token)


def has_time_limit() -> bool:
    return _limit.get() is not None


class Job(Generic[Returned]):
    """Work that starts on entering the context, and cannot outlive it. Its result is pickled."""

    def __init__(self, work: Callable[[], Returned], budget: float = 0) -> None:
        """`budget` limits the job's processor time, in seconds, unless it is 0."""
        self._work = work
        self._budget = budget
        self._child: int | None = None

    def __enter__(self) -> Self:
        self._scratch = tempfile.TemporaryDirectory(prefix="verixrl-")
        self._parent = os.getpid()
        # If another thread's child inherited this pipe, its end would wait for that child's.
        with safe_to_fork():
            self._reader, writer = os.pipe()
            self._child = os.fork()
            if self._child:
                os.close(writer)
        if self._child == 0:
            self._serve(writer)
        return self

    def __exit__(self, *_error: object) -> None:
        if self._child is not None:
            os.kill(self._child, signal.SIGKILL)
            os.waitpid(self._child, 0)
        os.close(self._reader)
        self._scratch.cleanup()

    def result(self, timeout: float | None = None) -> Returned:
        assert self._child is not None, "a job has one result"
        with time_limit(timeout):
            allowed, deadline = _limit.get() or (None, None)
        waiting = select.poll()
        waiting.register(self._reader, select.POLLIN)
        data = bytearray()
        while True:
            left = None if deadline is None else max(deadline - time.monotonic(), 0)
            if not waiting.poll(None if left is None else min(left * 1000, 2**31 - 1)):
                raise StormError(f"the check did not finish within {allowed:g} s. Raise `timeout`.")
            if not (chunk := os.read(self._reader, 1 << 20)):
                break
            data += chunk
        status = os.waitstatus_to_exitcode(os.waitpid(self._child, 0)[1])
        self._child = None
        if status:
            raise self._failure(status)
        result, error = pickle.loads(data)
        if error is not None:
            raise error
        return cast(Returned, result)

    def _failure(self, status: int) -> StormError:
        match -status:
            case signal.SIGFPE:
                return StormError("Storm stopped on a division by zero in the model.")
            case signal.SIGPROF:
                return OverBudgetError(f"Storm needs over {self._budget:g} s of processor time.")
            case signal.SIGKILL:
                return StormError(
                    "Storm was killed, usually for lack of memory. Try a smaller model."
                )
        if status < 0:
            return StormError(f"Storm crashed with {signal.Signals(-status).name}.")
        return StormError(f"Storm ended with exit status {status}.")

    def _serve(self, writer: int) -> NoReturn:
        status = 1
        try:
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            for ending in (signal.SIGPROF, signal.SIGTERM):
                signal.signal(ending, signal.SIG_DFL)
            signal.setitimer(signal.ITIMER_PROF, self._budget)
            _limit.set(None)  # The parent keeps the time.
            if sys.platform == "linux":
                _tune(ctypes.CDLL(None))
            if os.getppid() != self._parent:  # It died before we asked to die with it.
                os._exit(status)
            if faults := sys.modules.get("faulthandler"):
                faults.disable()
            silence = os.open(os.devnull, os.O_WRONLY)
            for stream in (1, 2):  # Storm logs to stdout, where only results belong.
                os.dup2(silence, stream)
            tempfile.tempdir = self._scratch.name
            with listening(None), contextlib.closing(os.fdopen(writer, "wb")) as pipe:
                pickle.dump(self._outcome(), pipe, 5)  # This protocol does not copy arrays.
            status = 0
        finally:
            os._exit(status)

    def _outcome(self) -> tuple[Returned | None, Exception | None]:
        try:
            return self._work(), None
        except (VerixrlError, OSError, MemoryError) as error:
            return None, error
        except Exception as error:
            if isinstance(error, RuntimeError) or type(error).__module__.startswith("stormpy"):
                return None, StormError(f"Storm reports: {' '.join(str(error).split())}")
            return None, RuntimeError(traceback.format_exc())


def _tune(libc: ctypes.CDLL) -> None:
    libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    # Storm starts Z3 to find each program's initial state. Keeping Z3's large tables on the heap
    # saves mapping them anew, which takes half the time of building a small program. Other jobs
    # would only hold more memory.
    if "stormpy" in sys.modules and hasattr(libc, "mallopt"):
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_M_TRIM_THRESHOLD, 128 << 20)


def isolated(
    work: Callable[[], Returned], timeout: float | None = None, budget: float = 0
) -> Returned:
    with Job(work, budget) as job:
        return job.result(timeout)
