import contextlib
import os
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import psutil
import pytest

from sparring.infra.cluster import environment, kept_local
from sparring.infra.tracking import NO_CALLS_HOME
from sparring.infra.ui import ONLY_TRACKING

# Above Ray's workers, and below the ports that the system hands to any new connection.
PORTS = iter(range(20_000 + os.getpid() % 100 * 100, 32_000))


def free_port():
    for port in PORTS:
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    pytest.fail("No port is free.")


class Nodes:
    """A real cluster on this machine: a head without cores, and nodes of one core each."""

    def __init__(self, cluster, starting, takes_jobs):
        self._cluster, self._starting, self.workers = cluster, starting, []
        port = free_port()
        with starting():
            self.user_home = Path.home()
            cluster.add_node(
                num_cpus=0,
                include_dashboard=takes_jobs,
                dashboard_port=port,
                dashboard_agent_listen_port=free_port(),
            )
        self.address, self.url = cluster.address, f"http://127.0.0.1:{port}"

    def add(self):
        with self._starting():
            node = self._cluster.add_node(num_cpus=1, dashboard_agent_listen_port=free_port())
        self.workers.append(node)

    def kill(self):
        self._cluster.remove_node(self.workers.pop(0), allow_graceful=False)


@contextlib.contextmanager
def three_nodes(takes_jobs):
    from ray.cluster_utils import Cluster

    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    # A node's own setting would give each worker several threads.
    with kept_local() as starting, environment({"PATH": path, "OMP_NUM_THREADS": "2"}):
        cluster = Cluster()
        try:
            nodes = Nodes(cluster, starting, takes_jobs)
            nodes.add()
            nodes.add()
            yield nodes
        finally:
            cluster.shutdown()


@pytest.fixture
def nodes():
    with three_nodes(takes_jobs=False) as nodes:
        yield nodes


@pytest.fixture(scope="module")
def cluster():
    """One that takes jobs."""
    with three_nodes(takes_jobs=True) as nodes:
        yield nodes


class Server:
    """A real `mlflow server`, which can be stopped and started again."""

    def __init__(self, folder):
        self._folder, self._port, self._process = folder, free_port(), None
        self.uri = f"http://127.0.0.1:{self._port}"

    def start(self):
        if self._process:
            return
        store = os.environ.get("SPARRING_TEST_DATABASE", f"sqlite:///{self._folder}/server.db")
        words = ["--backend-store-uri", store, "--artifacts-destination", self._folder / "files"]
        words += ["--host", "127.0.0.1", "--port", str(self._port), "--workers", "1"]
        with (self._folder / "log").open("a") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-m", "mlflow", "server", *words],
                env=os.environ | NO_CALLS_HOME | ONLY_TRACKING,
                stdout=log,
                stderr=log,
            )
        while self._process.poll() is None:
            with contextlib.suppress(OSError), urllib.request.urlopen(f"{self.uri}/health"):
                return
            time.sleep(0.2)
        self._process = None
        pytest.fail((self._folder / "log").read_text())

    def stop(self):
        if self._process:
            children = psutil.Process(self._process.pid).children(recursive=True)
            for process in (self._process, *children):
                process.kill()
            self._process.wait()
            self._process = None


@pytest.fixture(scope="session")
def _server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("mlflow"))
    yield server
    server.stop()


@pytest.fixture
def server(_server):
    """The clients of a test that asks for it log there."""
    _server.start()
    with environment({"MLFLOW_TRACKING_URI": _server.uri}):
        yield _server
