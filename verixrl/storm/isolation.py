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
import warnings
from collections.abc import Callable
from typing import Generic, NoReturn, Self, TypeVar, cast

from verixrl.core.errors import StormError, VerixrlError
from verixrl.core.progress import listening

Result = TypeVar("Result")

_PR_SET_PDEATHSIG = 1
_CAUSES = {
    signal.SIGFPE: "Storm stopped on an arithmetic fault, usually a division by zero in the model.",
    signal.SIGKILL: "Storm was killed, usually for lack of memory. Try a smaller model.",
}


class Job(Generic[Result]):
    """Work that starts on entering the context, and cannot outlive it. Its result is pickled."""

    def __init__(self, work: Callable[[], Result]) -> None:
        self._work = work
        self._child: int | None = None

    def __enter__(self) -> Self:
        self._scratch = tempfile.TemporaryDirectory(prefix="verixrl-")
        self._reader, writer = os.pipe()
        # Python warns about forking beside threads; the child touches none of their state.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            self._child = os.fork()
        if self._child == 0:
            self._serve(writer)
        os.close(writer)
        return self

    def __exit__(self, *_error: object) -> None:
        if self._child is not None:
            os.kill(self._child, signal.SIGKILL)
            os.waitpid(self._child, 0)
        os.close(self._reader)
        self._scratch.cleanup()

    def result(self, timeout: float | None = None) -> Result:
        assert self._child is not None, "a job has one result"
        deadline = None if timeout is None else time.monotonic() + timeout
        waiting = select.poll()
        waiting.register(self._reader, select.POLLIN)
        data = bytearray()
        while True:
            left = None if deadline is None else max(deadline - time.monotonic(), 0)
            if not waiting.poll(None if left is None else min(left * 1000, 2**31 - 1)):
                raise StormError(f"Storm did not finish within {timeout:g} s. Raise --timeout.")
            if not (chunk := os.read(self._reader, 1 << 20)):
                break
            data += chunk
        status = os.waitstatus_to_exitcode(os.waitpid(self._child, 0)[1])
        self._child = None
        if status < 0:
            cause = signal.Signals(-status)
            raise StormError(_CAUSES.get(cause, f"Storm crashed with {cause.name}."))
        if status > 0:
            raise StormError(f"Storm ended with exit status {status}.")
        result, error = pickle.loads(data)
        if error is not None:
            raise error
        return cast(Result, result)

    def _serve(self, writer: int) -> NoReturn:
        status = 1
        try:
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            if sys.platform == "linux":
                ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
            if faults := sys.modules.get("faulthandler"):
                faults.disable()
            silence = os.open(os.devnull, os.O_WRONLY)
            for stream in (1, 2):  # Storm logs to stdout, where only results belong.
                os.dup2(silence, stream)
            tempfile.tempdir = self._scratch.name
            with listening(None), contextlib.closing(os.fdopen(writer, "wb")) as pipe:
                pickle.dump(self._outcome(), pipe)
            status = 0
        finally:
            os._exit(status)

    def _outcome(self) -> tuple[Result | None, Exception | None]:
        try:
            return self._work(), None
        except (VerixrlError, OSError, MemoryError) as error:
            return None, error
        except Exception as error:
            if isinstance(error, RuntimeError) or type(error).__module__.startswith("stormpy"):
                return None, StormError(f"Storm reports: {' '.join(str(error).split())}")
            return None, RuntimeError(traceback.format_exc())


def isolated(work: Callable[[], Result], timeout: float | None = None) -> Result:
    with Job(work) as job:
        return job.result(timeout)
