"""MLflow: where a home's experiments are, and recording a run there."""

import contextlib
import itertools
import logging
import os
import re
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote

from sparring.infra.errors import ServiceError
from sparring.infra.outbox import Outbox, Point

# By default MLflow sends telemetry, and fetches a catalogue of language models.
NO_CALLS_HOME = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
# By default, it tries a server that is down for minutes.
IMPATIENT = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1", "MLFLOW_HTTP_REQUEST_TIMEOUT": "20"}
RETRY_SECONDS = 15.0  # at least. Trying never takes more than a tenth of the time
MOST_METRICS, MOST_PARAMS = 1000, 100  # in one request

Item = TypeVar("Item")

log = logging.getLogger(__name__)


def tracking_uri(home: Path) -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{quote(str(home / 'mlflow.db'))}"


def artifact_root(home: Path) -> str:
    return (home / "mlflow-artifacts").as_uri()


def is_server(uri: str) -> bool:
    return uri.startswith(("http://", "https://", "databricks"))


def without_password(text: str) -> str:
    return re.sub(r"(://[^/:@]*):[^/]*@", r"\1:***@", text)


def follow_move(home: Path) -> None:
    """Point a moved or copied home's database at its own artifacts. MLflow has no call for it."""
    if os.environ.get("MLFLOW_TRACKING_URI") or not (home / "mlflow.db").is_file():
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


class Tracker:
    """One MLflow run. Metrics wait in memory until `flush`, since a call costs milliseconds.

    MLflow must answer at the start. If it fails later, whatever it misses is sent when it is back.
    """

    def __init__(
        self,
        home: Path,
        experiment: str,
        name: str,
        run_id: str | None = None,
        folder: Path | None = None,
    ) -> None:
        """Continue the run `run_id` if MLflow still has it, or else start one.

        Metrics that cannot be sent outlive this process in `folder`.
        """
        os.environ.update({**IMPATIENT, **os.environ, **NO_CALLS_HOME})
        from mlflow import MlflowClient

        follow_move(home)
        for library in ("mlflow", "urllib3.connectionpool"):
            logging.getLogger(library).setLevel(logging.ERROR)
        self._home, self._retry_at, earlier_id = home, 0.0, run_id
        self._fresh: list[Point] = []
        self._files: dict[Path, str | None] = {}
        with self._blamed():
            home.mkdir(parents=True, exist_ok=True)
            self._client = MlflowClient(tracking_uri(home))
            if run_id is None or not self._reopen(run_id):
                experiment_id = self._experiment(home, experiment)
                run_id = self._client.create_run(experiment_id, run_name=name).info.run_id
        self.run_id: str = run_id
        self._outbox = Outbox(folder, run_id, earlier_id)

    def log_params(self, params: Mapping[str, object]) -> None:
        """MLflow never changes a param, so a later value of KEY is stored as `change_N.KEY`."""
        from mlflow.entities import Param

        with self._blamed():
            stored = self._client.get_run(self.run_id).data.params
        current, changes = dict(stored), 0
        while changed := _with_prefix(stored, f"change_{changes + 1}."):
            current |= changed
            changes += 1
        fresh = [
            Param(f"change_{changes + 1}.{key}" if key in stored else key, str(value))
            for key, value in params.items()
            if current.get(key) != str(value)
        ]
        with self._blamed():
            for batch in _batches(fresh, MOST_PARAMS):
                self._client.log_batch(self.run_id, params=batch)

    def log_metrics(self, metrics: Mapping[str, float], step: int) -> None:
        now = int(time.time() * 1000)
        self._fresh += [(_metric_name(key), float(v), now, step) for key, v in metrics.items()]

    def log_artifact(self, path: Path, folder: str | None = None) -> None:
        self._files[path] = folder
        self._deliver()

    def flush(self) -> None:
        self._outbox.points += self._fresh
        self._fresh = []
        self._deliver()

    def close(self, status: str) -> None:
        """`status` is FINISHED, KILLED or FAILED. Metrics that were not flushed are dropped.

        Raises `ServiceError` if MLflow is left without something.
        """
        try:
            self._send()
        finally:
            self._outbox.save()
        with self._blamed():
            self._client.set_terminated(self.run_id, status)

    def _deliver(self) -> None:
        if (began := time.monotonic()) >= self._retry_at:
            try:
                self._send()
            except ServiceError as error:
                if not self._retry_at:
                    log.warning(
                        "%s\nWhat it misses is kept, to be sent later.",
                        str(error).partition("\n")[0],
                    )
                now = time.monotonic()
                self._retry_at = now + max(RETRY_SECONDS, 10 * (now - began))
            else:
                if self._retry_at:
                    log.warning("MLflow is back, and up to date.")
                self._retry_at = 0.0
        self._outbox.save()

    def _send(self) -> None:
        """MLflow ignores a point that it already has, so a lost answer does no harm."""
        from mlflow.entities import Metric
        from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

        points = self._outbox.points
        with self._blamed():
            while batch := points[:MOST_METRICS]:
                self._client.log_batch(self.run_id, metrics=[Metric(*point) for point in batch])
                del points[:MOST_METRICS]
            for path, folder in list(self._files.items()):
                # Not through the client, which remembers where a run's files went before a move.
                place = self._client.get_run(self.run_id).info.artifact_uri
                store = get_artifact_repository(place, self._client.tracking_uri)
                store.log_artifact(str(path), folder)
                del self._files[path]

    @contextlib.contextmanager
    def _blamed(self) -> Iterator[None]:
        from mlflow import MlflowException
        from sqlalchemy.exc import SQLAlchemyError

        try:
            yield
        except (MlflowException, SQLAlchemyError, OSError) as error:
            cause = str(error).partition("\n")[0].partition(" with exception ")[0][:300].rstrip(".")
            given = os.environ.get("MLFLOW_TRACKING_URI")
            where = "MLFLOW_TRACKING_URI" if given else self._home / "mlflow.db"
            raise ServiceError(
                f"Cannot use MLflow: {without_password(cause)}.\nCheck {where}."
            ) from None

    def _reopen(self, run_id: str) -> bool:
        from mlflow import MlflowException

        try:
            if self._client.get_run(run_id).info.lifecycle_stage != "active":
                return False
        except MlflowException as error:
            if error.error_code == "RESOURCE_DOES_NOT_EXIST":
                return False
            raise
        self._client.update_run(run_id, status="RUNNING")
        return True

    def _experiment(self, home: Path, name: str) -> str:
        found = self._client.get_experiment_by_name(name)
        if found is None:
            # Without a server, MLflow would put artifacts under the current folder.
            local = None if is_server(tracking_uri(home)) else artifact_root(home)
            # Without the tag, the UI has to guess whether this is about language models.
            tags = {"mlflow.experimentKind": "custom_model_development"}
            return self._client.create_experiment(name, local, tags)
        if found.lifecycle_stage != "active":  # a deleted experiment keeps its name
            return self._experiment(home, f"{name} (new)")
        return str(found.experiment_id)


def _metric_name(key: str) -> str:
    """`group/name`, where the name may hold a player's. MLflow wants a plain, short path."""
    group, slash, name = key.partition("/")
    return (group + slash + re.sub(r"[^\w .:-]", "_", name, flags=re.ASCII))[:250]


def _with_prefix(values: Mapping[str, str], prefix: str) -> dict[str, str]:
    return {key.removeprefix(prefix): v for key, v in values.items() if key.startswith(prefix)}


def _batches(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    rest = iter(items)
    while batch := list(itertools.islice(rest, size)):
        yield batch
