import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from verixrl.core.errors import InputError, StormError
from verixrl.storm.isolation import Job, OverBudgetError, isolated, time_limit
from verixrl.storm.text import build_exactly, parse

ENDLESS = "dtmc module m x : int init 0; [] true -> (x'=x+1); endmodule"


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """No test leaves a temporary file."""
    (folder := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    yield folder
    assert not list(folder.iterdir())


def is_running(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


def until(condition):
    while not (found := condition()):
        time.sleep(0.02)
    return found


def test_a_large_result_and_an_error_come_back():
    assert isolated(lambda: bytes(3_000_000)) == bytes(3_000_000)

    def refuse():
        raise InputError("no such thing")

    with pytest.raises(InputError, match="no such thing"):
        isolated(refuse)


def test_storms_own_error_is_a_message_and_prints_nothing(capfd):
    with pytest.raises(StormError, match=r"Storm reports.*Parsing error"):
        isolated(lambda: parse("mdp module"))
    assert capfd.readouterr() == ("", "")


def test_a_division_by_zero_does_not_end_the_interpreter():
    text = "dtmc module m x : [0..1]; [] true -> 1/x : true; endmodule"
    with pytest.raises(StormError, match="division by zero"):
        isolated(lambda: build_exactly(parse(text)))


@pytest.mark.parametrize(("cause", "words"), [("SIGSEGV", "SIGSEGV"), ("SIGKILL", "memory")])
def test_a_crash_is_an_error_and_its_files_are_removed(cause, words):
    def crash():
        tempfile.mkstemp()
        os.kill(os.getpid(), getattr(signal, cause))

    with pytest.raises(StormError, match=words):
        isolated(crash)


def test_a_timeout_ends_the_child():
    with pytest.raises(StormError, match=r"within 0\.1 s"), Job(lambda: time.sleep(600)) as job:
        child = job._child
        job.result(0.1)
    with pytest.raises(ChildProcessError):
        os.waitpid(child, os.WNOHANG)


def test_a_time_limit_covers_the_jobs_within_it_and_no_others():
    with pytest.raises(StormError, match="`timeout`"), time_limit(0.1):
        isolated(lambda: build_exactly(parse(ENDLESS)))
    assert isolated(lambda: time.sleep(0.15) or 1) == 1


def test_a_budget_counts_processor_time_alone():
    assert isolated(lambda: time.sleep(0.3) or 1, budget=0.2) == 1
    with pytest.raises(OverBudgetError):
        isolated(lambda: build_exactly(parse(ENDLESS)), budget=0.05)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("cause", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_command_leaves_nothing_running(write, tmp_path, cause):
    (folder := tmp_path / "theirs").mkdir()
    slow = "dtmc module m x : [0..999]; [] true -> 0.1 : (x'=mod(x+1, 999)) + 0.9 : true; endmodule"
    arguments = ["check", write("slow.prism", slow), "P=? [F=10000000 x=0]", "--timeout", "600"]
    with subprocess.Popen(
        [sys.executable, "-m", "verixrl", *arguments],
        env=os.environ | {"TMPDIR": str(folder)},
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as command:
        children = Path(f"/proc/{command.pid}/task/{command.pid}/children")
        child = until(lambda: any(folder.iterdir()) and children.read_text().split())[0]
        command.send_signal(cause)
        assert b"Traceback" not in command.communicate()[1]
    assert until(lambda: not is_running(child))
    assert command.returncode == (-cause if cause == signal.SIGKILL else 128 + cause)
    assert cause == signal.SIGKILL or not list(folder.iterdir())
