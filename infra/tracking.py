"""MLflow: where a home's experiments are, and how to reach them."""

import contextlib
import logging
import os
import re
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from sparring.infra.errors import OutageError, ServiceError

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.store.artifact.artifact_repo import ArtifactRepository

URI = "MLFLOW_TRACKING_URI"
# By default MLflow sends telemetry, and fetches a catalogue of language models.
NO_CALLS_HOME = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
# By default, it tries a server that is down for minutes, and draws progress bars.
IMPATIENT = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "20",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
}


def is_shared() -> bool:
    """Whether MLflow is the user's own, and not a file in the home."""
    return bool(os.environ.get(URI))


def tracking_uri(home: Path) -> str:
    return os.environ.get(URI) or f"sqlite:///{quote(str(home / 'mlflow.db'))}"


def artifact_root(home: Path) -> str:
    return (home / "mlflow-artifacts").as_uri()


def is_server(uri: str) -> bool:
    return uri.startswith(("http://", "https://", "databricks"))


def without_password(text: str) -> str:
    return re.sub(r"(://[^/:@]*):[^/]*@", r"\1:***@", text)


def follow_move(home: Path) -> None:
    """Point a moved or copied home's database at its own artifacts. MLflow has no call for it."""
    if is_shared() or not (home / "mlflow.db").is_file():
        return
    stale = "FROM experiments WHERE artifact_location LIKE '%/mlflow-artifacts' AND "
    stale += "artifact_location != ?1"
    try:
        with contextlib.closing(sqlite3.connect(home / "mlflow.db", timeout=30)) as db, db:
            if not db.execute("SELECT 1 FROM sqlite_master WHERE name = 'runs'").fetchone():
                return
            for change in (
                "UPDATE runs SET artifact_uri = ?1 || '/' || run_uuid || '/artifacts'",
                "UPDATE experiments SET artifact_location = ?1",
            ):
                where = f"WHERE experiment_id IN (SELECT experiment_id {stale})"
                db.execute(f"{change} {where}", [artifact_root(home)])
    except sqlite3.DatabaseError as error:
        raise ServiceError(
            f"Cannot use {home / 'mlflow.db'}: {error}.\nMend it, or move it away to start afresh."
        ) from None


def client_for(home: Path) -> "MlflowClient":
    os.environ.update({**IMPATIENT, **os.environ, **NO_CALLS_HOME})
    from mlflow import MlflowClient

    follow_move(home)
    for library in ("mlflow", "urllib3.connectionpool"):  # whatever they log, they raise too
        logging.getLogger(library).setLevel(logging.CRITICAL)
    with blamed(home):
        return MlflowClient(tracking_uri(home))


def artifacts_of(client: "MlflowClient", run_id: str) -> "ArtifactRepository":
    """Not through the client, which remembers where a run's files went before a move."""
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

    return get_artifact_repository(client.get_run(run_id).info.artifact_uri, client.tracking_uri)


@contextlib.contextmanager
def blamed(home: Path) -> Iterator[None]:
    """Turn a failure of MLflow into a `ServiceError`: an `OutageError`, if it may well pass."""
    from mlflow import MlflowException
    from sqlalchemy.exc import SQLAlchemyError

    try:
        yield
    except ServiceError:
        raise
    except Exception as error:
        # Each kind of artifact store raises the errors of its own library.
        if not (is_shared() or isinstance(error, MlflowException | SQLAlchemyError | OSError)):
            raise
        cause = str(error).partition("\n")[0].partition(" with exception ")[0][:300].rstrip(".")
        message = f"Cannot use MLflow: {without_password(cause)}.\n"
        message += f"Check {URI if is_shared() else home / 'mlflow.db'}."
        unanswered = is_server(tracking_uri(home)) and cause.startswith("API request to http")
        raise (OutageError if unanswered else ServiceError)(message) from None
