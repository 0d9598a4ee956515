"""Timing, memory and fresh maps, for the other benchmark scripts."""

import json
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import psutil

SHARED = Path(os.environ.get("VERIXRL_SHARED", Path(__file__).parent.parent.parent / "shared"))


def line(job, ours, theirs=None, target="", megabytes=None):
    """Report one line of the table, from the process that measured it."""
    print(json.dumps([job, ours, theirs, target, megabytes]))


def timed(work, repeats=1):
    """The least wall time of some runs, and the last result."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - began)
    return min(times), result


def process(*command, interval=None, **settings):
    """Wall time, peak memory in MB of the process and its children together, and the output.

    Memory is sampled only with an `interval`. That takes much of a core, so time another run.
    """
    began, peak = time.perf_counter(), [0]
    child = subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True, **settings)
    done = threading.Event()

    def watch():
        while not done.wait(interval):
            try:
                root = psutil.Process(child.pid)
                # Proportional size counts the pages that a fork shares only once.
                sizes = [each.memory_full_info() for each in (root, *root.children(True))]
                peak[0] = max(peak[0], sum(getattr(size, "pss", size.rss) for size in sizes))
            except psutil.Error:
                pass

    threading.Thread(target=watch, daemon=True).start()
    output = child.communicate()[0]
    done.set()
    if child.returncode:
        raise SystemExit(f"{command} ended with status {child.returncode}")
    return time.perf_counter() - began, peak[0] / 2**20, output


def command_line(*arguments, **settings):
    return process(sys.executable, "-m", "verixrl", *arguments, **settings)


def lake(folder, side, holes, seed):
    """A square map from corner to corner, with room round the start and the goal."""
    tiles = np.where(np.random.default_rng(seed).random((side, side)) < holes, "H", "F")
    tiles[:3, :3] = tiles[-3:, -3:] = "F"
    tiles[0, 0], tiles[-1, -1] = "S", "G"
    path = Path(folder, f"lake-{side}.txt")
    path.write_text("".join("".join(row) + "\n" for row in tiles))
    return path
