import json
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import verixrl
from verixrl.core.parallel import Workers

ALL_ROUTES = ("options", "two-ways", "--all", "--cells", "5", "--json")


@pytest.mark.parametrize("holds_the_gil", [False, True])
@pytest.mark.parametrize("jobs", [1, 3])
def test_results_keep_their_order(jobs, holds_the_gil):
    found = Workers(jobs).map(pow, 2, range(200), "powers", holds_the_gil=holds_the_gil)
    assert found == [2**exponent for exponent in range(200)]


def test_shared_data_is_offered_to_the_executor_once():
    class Sharing(ThreadPoolExecutor):
        def share(self, data):
            shared.append(data)
            return data

    shared = []
    with Sharing(2) as executor:
        assert Workers(executor=executor).map(pow, 3, range(100), "powers")[4] == 81
    assert shared == [3]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    pytest.importorskip("distributed")
    from distributed import Client

    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    dask, address = Path(sys.executable).with_name("dask"), f"tcp://127.0.0.1:{port}"
    quiet = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    processes = [
        subprocess.Popen(command, stderr=subprocess.DEVNULL, cwd=tmp_path_factory.mktemp("dask"))
        for command in (
            [dask, "scheduler", "--port", str(port), *quiet],
            [dask, "worker", address, "--nthreads", "2", "--no-nanny", *quiet],
        )
    ]
    try:
        with Client(address, timeout=120) as client:
            client.wait_for_workers(1, timeout=120)
        yield address
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_results_are_identical_however_the_work_is_split(cli, cluster, tmp_path):
    verixrl.train("two-ways", tmp_path / "agent.csv")
    for command in (
        ALL_ROUTES,
        ("explain", "two-ways", "--policy", tmp_path / "agent.csv", "--json"),
    ):
        alone = json.loads(cli(*command, "--jobs", 1).stdout)
        assert json.loads(cli(*command, "--jobs", 2).stdout) == alone
        assert json.loads(cli(*command, "--dask", cluster).stdout) == alone


def test_a_malformed_scheduler_address_is_bad_input(cli):
    pytest.importorskip("distributed")
    result = cli(*ALL_ROUTES, "--dask", "nonsense://127.0.0.1:1")
    assert result.exit_code == 2 and "no Dask scheduler answers" in result.stderr
