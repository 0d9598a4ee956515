"""Ctrl-C, a full disk and a closed pipe leave nothing half-written and no process behind."""

import contextlib
import os
import pty
import random
import resource
import signal
import subprocess
import sys
import tempfile
import time

import psutil
import pytest

from tests.generate import random_rows
from verixrl import DisagreementError

VERIXRL = [sys.executable, "-m", "verixrl"]


def test_a_full_disk_keeps_the_old_files(tmp_path):
    old = tmp_path / "m.prism"
    old.write_text("old")
    subprocess.run([*VERIXRL, "export", "two-ways", "-o", tmp_path / "warm.prism"], check=True)
    before = set(tmp_path.iterdir())
    room = (tmp_path / "warm.prism").stat().st_size + 10  # The discounted file is longer.
    result = subprocess.run(
        [*VERIXRL, "export", "two-ways", "-o", old],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
        capture_output=True,
        text=True,
    )
    assert result.returncode == 2 and "m.discounted.prism: cannot be written" in result.stderr
    assert (old.read_text(), set(tmp_path.iterdir())) == ("old", before)


@pytest.mark.parametrize(
    "arguments", [["options", "two-ways"], ["models"], ["--help"], ["--version"]]
)
def test_a_closed_pipe_is_quiet(arguments):
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run([*VERIXRL, *arguments], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (result.returncode, result.stderr) == (141, b"")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_while_storm_runs_leaves_nothing(tmp_path, write, stop):
    lake = write("lake.txt", "\n".join(random_rows(random.Random(1), 400, 400, 0.03, 0)))
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    process = psutil.Popen(
        [*VERIXRL, "options", lake, "--gamma", "0.999", "--certificate", scratch / "c.json"],
        env=os.environ | {"TMPDIR": str(scratch)},
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    while not (list(scratch.glob("verixrl-*")) and (children := process.children())):
        assert process.poll() is None
        time.sleep(0.01)
    time.sleep(0.05)
    process.send_signal(stop)
    assert (process.communicate()[1].strip(), process.returncode) == (b"", 128 + stop)
    assert (psutil.wait_procs(children, timeout=10)[1], list(scratch.iterdir())) == ([], [])


def test_progress_goes_to_a_terminal_only():
    screen, terminal = pty.openpty()
    command = [*VERIXRL, "options", "two-ways", "--all", "--json"]
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(
        command, stderr=terminal, stdout=subprocess.DEVNULL, env=environment
    ) as run:
        os.close(terminal)
        shown = b""
        with contextlib.suppress(OSError), os.fdopen(screen, "rb", 0) as file:
            while chunk := file.read(4096):
                shown += chunk
    assert run.returncode == 0 and b"Checking with Storm" in shown
    assert subprocess.run(command, capture_output=True).stderr == b""


def test_it_runs_where_no_folder_can_hold_compiled_code():
    # The one locator left is for notebook cells, so Numba finds nowhere to cache.
    environment = os.environ | {"NUMBA_CACHE_LOCATOR_CLASSES": "IPythonCacheLocator"}
    script = "import verixrl; print(verixrl.load('two-ways').n_states)"
    output = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert output == "100\n"


def test_an_older_versions_compiled_code_is_replaced(tmp_path):
    source = """
from collections import namedtuple
from verixrl.core.arrays import kernel
{0} = namedtuple("{0}", "x")
@kernel
def first(pair):
    return pair.x
print(first({0}(7)))
"""
    for name in ("Before", "After"):
        (tmp_path / "script.py").write_text(source.format(name))
        assert subprocess.check_output([sys.executable, tmp_path / "script.py"]) == b"7\n"


@pytest.mark.parametrize(
    "fault", [KeyError("x"), EOFError(), DisagreementError("They differ.", "m")]
)
def test_a_bug_is_one_line_and_status_3(cli, monkeypatch, tmp_path, fault):
    def fail(*_arguments):
        raise fault

    monkeypatch.setattr("verixrl.checks.api.open_model", fail)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    result = cli("check", "two-ways", 'Pmax=? [F "goal"]')
    (log,) = tmp_path.iterdir()
    assert (result.exit_code, result.stderr.count("\n")) == (3, 1)
    assert str(log) in result.stderr and "in fail" in log.read_text()


def test_a_full_standard_output_is_no_verdict():
    with open("/dev/full", "w") as full:  # noqa: PTH123
        assert subprocess.run([*VERIXRL, "models"], stdout=full).returncode == 2


def test_outputs_are_written_together_or_not_at_all(cli, write, tmp_path):
    lane, page = write("lane.txt", "S....G\n"), tmp_path / "page.html"
    (alias := tmp_path / "alias.json").symlink_to(page)
    for same in (page, alias):
        result = cli("options", lane, "--report", page, "--certificate", same)
        assert result.exit_code == 2 and "two outputs have this name" in result.stderr
    page.symlink_to(lane)
    for arguments in (
        ["options", lane, "--certificate", tmp_path / "c.json"],
        ["check", lane, 'Pmax=? [F "goal"]', "--save-policy", tmp_path / "p.csv"],
    ):
        result = cli(*arguments, "--report", page)
        assert result.exit_code == 2 and "this is an input" in result.stderr
    assert set(tmp_path.iterdir()) == {lane, page, alias}


def test_a_table_beside_a_sampled_model_is_replaced_only_if_it_is_the_models(tmp_path):
    from verixrl import InputError, sample

    def run():
        sample(
            "gym:MountainCar-v0",
            tmp_path / "m.json",
            bins="2,2",
            policy=lambda _: 0,
            steps=50,
            runs=2,
        )

    run()
    run()
    (table := tmp_path / "m.policy.csv").write_text("mine")
    with pytest.raises(InputError, match="this file would be replaced"):
        run()
    assert table.read_text() == "mine"
