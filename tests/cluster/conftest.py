"""Fixtures that start Ray clusters of several nodes and an MLflow server, on this machine."""

import contextlib
import os
import socket
import subprocess
import sys
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from sparring.infra.ray.cluster import environment, loopback_only
from sparring.infra.tracking.client import NO_TELEMETRY
from sparring.infra.tracking.ui import ONLY_TRACKING
from support.s3 import BUCKET, Minio

# Above Ray's workers, and below the ports that the system hands to any new connection.
PORTS = iter(range(20_000 + os.getpid() % 100 * 100, 32_000))


def free_port():
    for port in PORTS:
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    pytest.fail("No port is free.")


class Nodes:
    """A real cluster on this machine: a head without cores, and nodes of one core each."""

    def __init__(self, cluster, starting_nodes, takes_jobs):
        self._cluster, self._starting_nodes, self.workers = cluster, starting_nodes, []
        port = free_port()
        with starting_nodes():
            self.user_home = Path.home()
            cluster.add_node(
                num_cpus=0,
                include_dashboard=takes_jobs,
                dashboard_port=port,
                dashboard_agent_listen_port=free_port(),
            )
        self.address, self.url = cluster.address, f"http://127.0.0.1:{port}"

    def add(self):
        with self._starting_nodes():
            node = self._cluster.add_node(num_cpus=1, dashboard_agent_listen_port=free_port())
        self.workers.append(node)

    def kill(self):
        self._cluster.remove_node(self.workers.pop(0), allow_graceful=False)


@contextlib.contextmanager
def three_nodes(takes_jobs):
    from ray.cluster_utils import Cluster

    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    # A node's own setting would give each worker several threads.
    with loopback_only() as starting_nodes, environment({"PATH": path, "OMP_NUM_THREADS": "2"}):
        cluster = Cluster()
        try:
            nodes = Nodes(cluster, starting_nodes, takes_jobs)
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
    """A cluster of three nodes that takes jobs."""
    with three_nodes(takes_jobs=True) as nodes:
        yield nodes


class Server:
    """A real `mlflow server`, which can be stopped and started again."""

    def __init__(self, folder, artifact_options=(), variables=()):
        self._folder, self._port, self._process = folder, free_port(), None
        self._artifact_options = artifact_options or ["--artifacts-destination", folder / "files"]
        self._variables = dict(variables)
        self.uri = f"http://127.0.0.1:{self._port}"

    def start(self):
        if self._process:
            return
        store = os.environ.get("SPARRING_TEST_DATABASE", f"sqlite:///{self._folder}/server.db")
        words = ["--backend-store-uri", store, *self._artifact_options]
        words += ["--host", "127.0.0.1", "--port", str(self._port), "--workers", "1"]
        with (self._folder / "log").open("a") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-m", "mlflow", "server", *words],
                env=os.environ | NO_TELEMETRY | ONLY_TRACKING | self._variables,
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
                with contextlib.suppress(psutil.NoSuchProcess):  # a child may follow its parent
                    process.kill()
            self._process.wait()
            self._process = None


@pytest.fixture(scope="module")
def _minio(tmp_path_factory):
    minio = Minio(tmp_path_factory.mktemp("minio"), free_port())
    yield minio
    minio.stop()


@pytest.fixture(scope="module")
def _s3_servers(_minio, tmp_path_factory):
    """Provide an MLflow server that proxies a bucket, and one whose clients write to it."""
    root = f"s3://{BUCKET}"
    proxied = ["--artifacts-destination", f"{root}/proxied"]
    direct = ["--default-artifact-root", f"{root}/direct", "--no-serve-artifacts"]
    servers = {
        "proxied": Server(tmp_path_factory.mktemp("proxied"), proxied, _minio.variables),
        "direct": Server(tmp_path_factory.mktemp("direct"), direct),
    }
    try:
        with ThreadPoolExecutor() as pool:
            list(pool.map(Server.start, servers.values()))
        yield servers
    finally:
        for server in servers.values():
            server.stop()


@pytest.fixture(scope="session")
def _server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("mlflow"))
    yield server
    server.stop()


@pytest.fixture
def server(_server):
    """A running MLflow server, which MLFLOW_TRACKING_URI names during the test."""
    _server.start()
    with environment({"MLFLOW_TRACKING_URI": _server.uri}):
        yield _server
