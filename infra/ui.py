"""MLflow's UI, served on loopback."""

import contextlib
import http.client
import json
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from sparring.infra.errors import ServiceError
from sparring.infra.tracking import (
    NO_CALLS_HOME,
    artifact_root,
    follow_move,
    is_shared,
    tracking_uri,
)

HOST = "127.0.0.1"
ONLY_TRACKING = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_ENABLE_AI_GATEWAY": "false"}


def serve(home: Path, port: int, on_ready: Callable[[str], None]) -> None:
    """Run MLflow's server until a signal ends it. `on_ready` gets the address to open."""
    if not is_shared() and not (home / "mlflow.db").is_file():
        raise ServiceError(f"{home} has no experiments yet. Train first, or name another --home.")
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise ServiceError(f"Cannot listen on port {port}: {cause}. Try another --port.") from None

    follow_move(home)
    # -P keeps the current folder's modules from shadowing MLflow's.
    command = [sys.executable, "-P", "-m", "mlflow", "server", "--host", HOST, "--port", str(port)]
    command += ["--workers", "1", "--backend-store-uri", tracking_uri(home)]
    command += ["--no-serve-artifacts", "--default-artifact-root", artifact_root(home)]
    environment = {**os.environ, **NO_CALLS_HOME, **ONLY_TRACKING}
    home.mkdir(parents=True, exist_ok=True)
    log = home / "mlflow-ui.log"
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        log.open("w") as output,
        subprocess.Popen(command, env=environment, stdout=output, stderr=output) as server,
    ):
        try:
            print("Starting MLflow's server.", file=sys.stderr)
            while server.poll() is None:
                if page := _runs_page(port):
                    on_ready(page)
                    break
                time.sleep(0.2)
            if server.wait():
                raise ServiceError(f"MLflow's server stopped. {log} says why.")
        finally:
            server.terminate()
            server.wait()


def _runs_page(port: int) -> str | None:
    """The newest experiment's runs, once the server answers. Its front page is for chatbots."""
    with contextlib.closing(http.client.HTTPConnection(HOST, port)) as connection:
        try:
            connection.request("GET", "/api/2.0/mlflow/experiments/search?max_results=1")
            found = json.load(connection.getresponse()).get("experiments")
        except (OSError, ValueError):
            return None
    newest = found[0]["experiment_id"] if found else 0
    return f"http://{HOST}:{port}/#/experiments/{newest}/runs?workflowType=machine_learning"
