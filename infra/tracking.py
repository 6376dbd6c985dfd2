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
from typing import Any, TypeVar
from urllib.parse import quote

from sparring.infra.errors import ServiceError

# By default MLflow sends telemetry, and fetches a catalogue of language models.
NO_CALLS_HOME = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
MOST_METRICS, MOST_PARAMS = 1000, 100  # in one request

Item = TypeVar("Item")


def tracking_uri(home: Path) -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{quote(str(home / 'mlflow.db'))}"


def artifact_root(home: Path) -> str:
    return (home / "mlflow-artifacts").as_uri()


def is_server(uri: str) -> bool:
    return uri.startswith(("http://", "https://", "databricks"))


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
    """One MLflow run. Metrics wait in memory until `flush`, since a call costs milliseconds."""

    def __init__(self, home: Path, experiment: str, name: str, run_id: str | None = None) -> None:
        """Continue the run `run_id` if MLflow still has it, or else start one."""
        os.environ.update(NO_CALLS_HOME)
        from mlflow import MlflowClient, MlflowException
        from sqlalchemy.exc import SQLAlchemyError

        follow_move(home)
        logging.getLogger("mlflow").setLevel(logging.ERROR)
        self._metrics: list[Any] = []
        try:
            home.mkdir(parents=True, exist_ok=True)
            self._client = MlflowClient(tracking_uri(home))
            if run_id is None or not self._reopen(run_id):
                experiment_id = self._experiment(home, experiment)
                run_id = self._client.create_run(experiment_id, run_name=name).info.run_id
        except (MlflowException, SQLAlchemyError, OSError) as error:
            cause = str(error).partition("\n")[0][:300].rstrip(".")
            where = (
                "MLFLOW_TRACKING_URI"
                if os.environ.get("MLFLOW_TRACKING_URI")
                else home / "mlflow.db"
            )
            raise ServiceError(f"Cannot use MLflow: {cause}.\nCheck {where}.") from None
        self.run_id: str = run_id

    def log_params(self, params: Mapping[str, object]) -> None:
        """MLflow never changes a param, so a later value of KEY is stored as `change_N.KEY`."""
        from mlflow.entities import Param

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
        for batch in _batches(fresh, MOST_PARAMS):
            self._client.log_batch(self.run_id, params=batch)

    def log_metrics(self, metrics: Mapping[str, float], step: int) -> None:
        from mlflow.entities import Metric

        now = int(time.time() * 1000)
        for key, value in metrics.items():
            self._metrics.append(Metric(_metric_name(key), float(value), now, step))

    def flush(self) -> None:
        for batch in _batches(self._metrics, MOST_METRICS):
            self._client.log_batch(self.run_id, metrics=batch)
        self._metrics.clear()

    def log_artifact(self, path: Path, folder: str | None = None) -> None:
        """Not through the client, which remembers where a run's files went before a move."""
        from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

        place = self._client.get_run(self.run_id).info.artifact_uri
        get_artifact_repository(place, self._client.tracking_uri).log_artifact(str(path), folder)

    def close(self, status: str) -> None:
        """`status` is FINISHED, KILLED or FAILED. Metrics that were not flushed are dropped."""
        self._client.set_terminated(self.run_id, status)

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
