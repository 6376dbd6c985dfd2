"""Serving MLflow's UI on loopback, for `sparring ui`."""

import contextlib
import http.client
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from sparring.infra.errors import ServiceError
from sparring.infra.tracking import leases
from sparring.infra.tracking.client import (
    DATABASE,
    NO_TELEMETRY,
    artifact_root,
    check_writable,
    client_for,
    has_tracking_uri,
    tracking_uri,
    translate_errors,
)
from sparring.infra.tracking.experiments import TOURNAMENTS

if TYPE_CHECKING:
    from mlflow.entities import Experiment

HOST = "127.0.0.1"
ONLY_TRACKING = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_ENABLE_AI_GATEWAY": "false"}


def serve(home: Path, port: int, on_ready: Callable[[str], None]) -> None:
    """Run MLflow's server until a signal ends it. `on_ready` gets the address to open."""
    if not has_tracking_uri() and not (home / DATABASE).is_file():
        raise ServiceError(f"{home} has no experiments yet. Train first, or name another --home.")
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise ServiceError(f"Cannot listen on port {port}: {cause}. Try another --port.") from None

    print("Starting MLflow's server.", file=sys.stderr)
    check_writable(home)
    client = client_for(home)
    with translate_errors(home):
        leases.end_abandoned_runs(client, home)
        first = min(client.search_experiments(), key=_sort_key).experiment_id
    # MLflow's front page is for chatbots.
    page = f"http://{HOST}:{port}/#/experiments/{first}/runs?workflowType=machine_learning"

    # -P keeps the current folder's modules from shadowing MLflow's.
    command = [sys.executable, "-P", "-m", "mlflow", "server", "--host", HOST, "--port", str(port)]
    command += ["--workers", "1", "--backend-store-uri", tracking_uri(home)]
    command += ["--no-serve-artifacts", "--default-artifact-root", artifact_root(home)]
    environment = {**os.environ, **NO_TELEMETRY, **ONLY_TRACKING}
    home.mkdir(parents=True, exist_ok=True)
    log = home / "mlflow-ui.log"
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        log.open("w") as output,
        subprocess.Popen(command, env=environment, stdout=output, stderr=output) as server,
    ):
        try:
            while server.poll() is None:
                if _is_healthy(port):
                    on_ready(page)
                    break
                time.sleep(0.2)
            if server.wait():
                raise ServiceError(f"MLflow's server stopped. {log} says why.")
        finally:
            server.terminate()
            server.wait()


def _sort_key(experiment: "Experiment") -> tuple[bool, bool, int]:
    """Sort experiments of training before those of tournaments, and the newest first."""
    is_default = experiment.name == experiment.DEFAULT_EXPERIMENT_NAME
    return is_default, experiment.name.endswith(TOURNAMENTS), -(experiment.creation_time or 0)


def _is_healthy(port: int) -> bool:
    with contextlib.closing(http.client.HTTPConnection(HOST, port)) as connection:
        try:
            connection.request("GET", "/health")
            return connection.getresponse().status == http.HTTPStatus.OK
        except OSError:
            return False
