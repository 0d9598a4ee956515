"""A child that is forked beside a busy thread must not wait for that thread's locks."""

import importlib
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial

import pytest
from numba.core.compiler_lock import global_compiler_lock

import verixrl
from verixrl.core.parallel import Workers
from verixrl.storm.isolation import isolated

pytestmark = pytest.mark.timeout(60)
BUSY = threading.Event()


def stay_busy():
    BUSY.set()
    time.sleep(0.3)
    return 7


class Slow:
    value = cached_property(lambda self: stay_busy())


def compile_slowly():
    with global_compiler_lock:
        return stay_busy()


def import_slowly():
    return importlib.import_module("slow_module").VALUE


def compute_slowly():
    return Slow().value


def call(work, _item):
    return work()


@pytest.mark.parametrize("work", [compile_slowly, import_slowly, compute_slowly])
@pytest.mark.parametrize("pool", [False, True])
def test_a_child_does_what_another_thread_is_doing(work, pool, write, tmp_path, monkeypatch):
    write("slow_module.py", "import verixrl.core.errors as e\nVALUE = e.stay_busy()\n")
    monkeypatch.syspath_prepend(tmp_path)
    for each in (stay_busy, Slow):
        monkeypatch.setattr(f"verixrl.core.errors.{each.__name__}", each, raising=False)
    sys.modules.pop("slow_module", None)
    BUSY.clear()
    with ThreadPoolExecutor(1) as thread:
        thread.submit(work)
        BUSY.wait()
        if pool:
            assert Workers(2).map(call, work, [0, 1], "", holds_the_gil=True) == [7, 7]
        else:
            assert isolated(work, timeout=20) == 7


def test_threads_check_side_by_side(write):
    lanes = [write(f"{n}.txt", f"S{'.' * (n - 1)}G") for n in range(1, 13)]

    def chance(n):
        ask = partial(verixrl.check, slip="1/2", timeout=30)
        return ask(lanes[n - 1], f'Pmax=? [F<={n} "goal"]').value.lower

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(chance, range(1, 13))) == [0.5**n for n in range(1, 13)]
