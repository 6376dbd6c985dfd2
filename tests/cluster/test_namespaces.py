"""A job on nodes with addresses of their own, one of which loses its network for a while."""

import importlib
import subprocess
import sys
import time
from pathlib import Path

import pytest

from support.failures import marked

CHECKOUT = Path(__file__).parents[2]
NETWORK_WITH_AN_ORPHAN = """
import os, pathlib, sys
from benchmarks.network import private_network

os.environ["MARK"] = sys.argv[1]
with private_network("one") as (host,):
    orphan = ["sh", "-c", "(setsid sleep 600 &); sleep 600"]
    host.start(orphan, os.environ, pathlib.Path(sys.argv[1], "log"))
    sys.stdin.read()
"""


@pytest.fixture(scope="module")
def namespaces():
    """Provide the benchmark, which is not installed, or skip if this machine cannot run it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(CHECKOUT)
        benchmark = importlib.import_module("benchmarks.namespaces")
    try:
        with benchmark.private_network("one"):
            return benchmark
    except benchmark.UnavailableError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="module")
def outcome(namespaces):
    return namespaces.measure()


@pytest.mark.parametrize(
    "check",
    [
        "no route out",
        "steps grow during the cut",
        "the worker is used again",
        "the job ends cleanly",
        "each snapshot is kept once",
        "each rated game is kept once",
        "each MLflow step is kept once",
    ],
)
def test_a_job_outlasts_a_worker_that_is_cut_off(outcome, check):
    assert not outcome.faults[check], "\n".join([*outcome.faults[check], outcome.log])


@pytest.mark.usefixtures("namespaces")
def test_a_network_and_its_processes_end_when_its_owner_is_killed(tmp_path):
    def soon(condition):
        deadline = time.monotonic() + 30
        while not condition() and time.monotonic() < deadline:
            time.sleep(0.1)
        return condition()

    command = [sys.executable, "-c", NETWORK_WITH_AN_ORPHAN, tmp_path]
    with subprocess.Popen(command, cwd=CHECKOUT, stdin=subprocess.PIPE) as owner:
        assert soon(lambda: len(marked(str(tmp_path), "sleep")) == 2)
        owner.kill()
    assert soon(lambda: not marked(str(tmp_path)))
