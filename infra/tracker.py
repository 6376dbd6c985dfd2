"""Recording a run in MLflow, whether or not MLflow is up at the time."""

import logging
import re
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from sparring.infra import tracking
from sparring.infra.errors import OutageError, ServiceError
from sparring.infra.mirror import Mark, Mirror
from sparring.infra.outbox import Outbox, Point

RETRY_SECONDS = 15.0  # at least. Trying never takes more than a tenth of the time
MIRROR_SECONDS = 30.0  # at least. Copying never takes more than a twentieth
MOST_METRICS, MOST_PARAMS = 1000, 100  # in one request

log = logging.getLogger(__name__)


class Tracker:
    """One MLflow run. Metrics wait in memory until `flush`, since a call costs milliseconds.

    Whatever MLflow misses while it is down is sent when it is back.
    """

    def __init__(
        self,
        home: Path,
        experiment: str,
        name: str,
        run_id: str | None = None,
        folder: Path | None = None,
        step: int = 0,
    ) -> None:
        """Continue the run `run_id` from `step` if MLflow still has it, or else start one.

        Metrics that cannot be sent outlive this process in `folder`.
        """
        self.run_id = run_id
        """Until MLflow has answered, the one that was given."""
        self._home, self._names, self._first_step = home, (experiment, name), step
        self._retry_at = self._mirror_at = 0.0
        self._fresh: list[Point] = []
        self._params: dict[str, object] = {}
        self._has_params = self._is_behind = False
        self._files: dict[Path, str | None] = {}
        self._mirror: Mirror | None = None
        self._outbox = Outbox(folder, run_id)
        if not (run_id or step):
            self._outbox.points.clear()  # those of a run that this one replaces
        with tracking.blamed(home):
            home.mkdir(parents=True, exist_ok=True)
        self._client = tracking.client_for(home)
        self._attempt(self._open, bearable=OutageError)

    def connect(self, at_once: bool = False) -> str | None:
        """The run's id. If MLflow has never answered, it is asked again from time to time."""
        if self._mirror is None:
            self._attempt(self._open, at_once=at_once)
        return self.run_id

    def log_params(self, params: Mapping[str, object]) -> None:
        """MLflow never changes a param, so a later value of KEY is stored as `change_N.KEY`."""
        self._params, self._has_params = {**self._params, **params}, False
        self._deliver()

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

    def mirror(
        self, folder: Path, names: Callable[[], Iterable[str]], step: int, at_once: bool = False
    ) -> None:
        """From time to time, copy these files of a folder that is at rest to a shared MLflow."""

        def update() -> None:
            while self._mirror and not self._mirror.update(folder, names(), step):
                self._fork()
                self._open()
                self._send()
            self._is_behind = False

        began = time.monotonic()
        if self._mirror and tracking.is_shared() and (at_once or began >= self._mirror_at):
            self._is_behind = True
            self._attempt(update, at_once=at_once)
            self._mirror_at = began + max(MIRROR_SECONDS, 20 * (time.monotonic() - began))

    def close(self, status: str) -> None:
        """`status` is FINISHED, KILLED or FAILED. Metrics that were not flushed are dropped.

        Raises `ServiceError` if MLflow is left without something.
        """
        try:
            if self._mirror is None:
                raise OutageError("MLflow has not answered.")
            with tracking.blamed(self._home):
                self._send()
                self._client.set_terminated(str(self.run_id), status)
            if self._is_behind:
                raise ServiceError("MLflow's artifact store did not take the files.")
        finally:
            self._outbox.save()

    def _deliver(self) -> None:
        if self._mirror:
            self._attempt(self._send)
        self._outbox.save()

    def _attempt(
        self,
        work: Callable[[], None],
        bearable: type[ServiceError] = ServiceError,
        at_once: bool = False,
    ) -> None:
        """Unless MLflow has failed a short while ago. An outage gets one warning."""
        if (began := time.monotonic()) < self._retry_at and not at_once:
            return
        try:
            with tracking.blamed(self._home):
                work()
        except bearable as error:
            if not self._retry_at:
                cause = str(error).partition("\n")[0]
                log.warning("%s\nWhat it misses is kept, to be sent later.", cause)
            now = time.monotonic()
            self._retry_at = now + max(RETRY_SECONDS, 10 * (now - began))
        else:
            if self._retry_at and not self._is_behind:
                log.warning("MLflow is back.")
                self._retry_at = 0.0

    def _open(self) -> None:
        if self.run_id is None or not self._reopen(self.run_id):
            experiment, name = self._names
            run = self._client.create_run(self._experiment(experiment), run_name=name)
            self.run_id = self._outbox.run_id = run.info.run_id
        self._mirror = Mirror(self._client, str(self.run_id))

    def _fork(self) -> None:
        """Leave the MLflow run to the other copy, and do not hide that under the same name."""
        experiment, name = self._names
        log.warning("MLflow has another copy of %s, so this one goes on as %s-fork.", name, name)
        self._names, self._has_params = (experiment, f"{name}-fork"), False
        self.run_id = self._mirror = None

    def _send(self) -> None:
        """MLflow ignores a point that it already has, so a lost answer does no harm."""
        from mlflow.entities import Metric

        run_id, points = str(self.run_id), self._outbox.points
        if not self._has_params:
            self._send_params(run_id)
            self._has_params = True
        while batch := points[:MOST_METRICS]:
            self._client.log_batch(run_id, metrics=[Metric(*point) for point in batch])
            del points[:MOST_METRICS]
        for path, folder in list(self._files.items()):
            tracking.artifacts_of(self._client, run_id).log_artifact(str(path), folder)
            del self._files[path]

    def _send_params(self, run_id: str) -> None:
        from mlflow.entities import Param

        stored = self._client.get_run(run_id).data.params
        current, changes = dict(stored), 0
        while changed := _with_prefix(stored, f"change_{changes + 1}."):
            current |= changed
            changes += 1
        fresh = [
            Param(f"change_{changes + 1}.{key}" if key in stored else key, str(value))
            for key, value in self._params.items()
            if current.get(key) != str(value)
        ]
        for start in range(0, len(fresh), MOST_PARAMS):
            self._client.log_batch(run_id, params=fresh[start : start + MOST_PARAMS])

    def _reopen(self, run_id: str) -> bool:
        """Not if another copy of the run has got further: its files must not be replaced."""
        from mlflow import MlflowException

        try:
            run = self._client.get_run(run_id)
        except MlflowException as error:
            if error.error_code == "RESOURCE_DOES_NOT_EXIST":
                return False
            raise
        if run.info.lifecycle_stage != "active":
            return False
        if (mark := Mark.of(run)) and mark.step > self._first_step:
            self._fork()
            return False
        self._client.update_run(run_id, status="RUNNING")
        return True

    def _experiment(self, name: str) -> str:
        home, found = self._home, self._client.get_experiment_by_name(name)
        if found is None:
            # Without a server, MLflow would put artifacts under the current folder.
            local = (
                None
                if tracking.is_server(tracking.tracking_uri(home))
                else tracking.artifact_root(home)
            )
            # Without the tag, the UI has to guess whether this is about language models.
            tags = {"mlflow.experimentKind": "custom_model_development"}
            return self._client.create_experiment(name, local, tags)
        if found.lifecycle_stage != "active":  # a deleted experiment keeps its name
            return self._experiment(f"{name} (new)")
        return str(found.experiment_id)


def _metric_name(key: str) -> str:
    """`group/name`, where the name may hold a player's. MLflow wants a plain, short path."""
    group, slash, name = key.partition("/")
    return (group + slash + re.sub(r"[^\w .:-]", "_", name, flags=re.ASCII))[:250]


def _with_prefix(values: Mapping[str, str], prefix: str) -> dict[str, str]:
    return {key.removeprefix(prefix): v for key, v in values.items() if key.startswith(prefix)}
