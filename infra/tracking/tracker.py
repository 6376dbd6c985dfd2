"""Recording a run in MLflow, whether or not MLflow is up at the time."""

import logging
import math
import re
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from sparring.infra.errors import OutageError, ServiceError
from sparring.infra.tracking import client as tracking
from sparring.infra.tracking import leases
from sparring.infra.tracking.experiments import experiment_id
from sparring.infra.tracking.mirror import Mirror, MirrorTag
from sparring.infra.tracking.outbox import Outbox, Point

if TYPE_CHECKING:
    from mlflow.entities import Run

RETRY_SECONDS = 15.0  # the least wait to retry. Retries never take over a tenth of the time
MIRROR_SECONDS = 30.0  # the least wait between uploads, which never take over a twentieth
MAX_METRICS, MAX_PARAMS = 1000, 100  # in one request

log = logging.getLogger(__name__)


class PreviousRun(NamedTuple):
    """The MLflow run to which a folder was logged when it had another name."""

    run_id: str
    name: str
    is_copy: bool
    """True if the folder of that name still exists, so that it was copied and not renamed."""


class Tracker:
    """The writer of one MLflow run.

    Metrics wait in memory until `flush`, or `commit` and `send`, since a call costs milliseconds.

    Whatever MLflow misses while it is down is sent when it is back.

    Any thread may call `log_metrics` and `commit`. Only one at a time may call the rest.
    """

    def __init__(
        self,
        home: Path,
        experiment: str,
        name: str,
        run_id: str | None = None,
        folder: Path | None = None,
        step: int = 0,
        origin: PreviousRun | None = None,
    ) -> None:
        """Continue the run `run_id` from `step` if MLflow still has it, or else start one.

        Metrics that cannot be sent outlive this process in `folder`. A folder that was renamed or
        copied gives its `origin` in place of a `run_id`.
        """
        self.run_id = run_id
        """Id of the MLflow run. Until MLflow has answered, it is the one that was given."""
        self._home, self._experiment, self._name = home, experiment, name
        self._first_step, self._origin = step, origin
        self._retry_at = self._mirror_at = 0.0
        self._unflushed: list[Point] = []
        self._maybe_missing: list[Point] = []
        self._lock = threading.Lock()
        self._latest: dict[str, tuple[int, float]] = {}
        """The last step and value that MLflow had of each metric when the run was reopened."""
        self._params: dict[str, object] = {}
        self._params_sent = False
        self._tags: dict[str, str] = {}
        self._files: dict[Path, str | None] = {}
        self._mirror: Mirror | None = None
        self._mirror_error: ServiceError | None = None
        """The error of the last upload to the mirror, if it failed."""
        self._lease: leases.Lease | None = None
        self._outbox = Outbox(folder, origin.run_id if origin else run_id)
        self._outbox.run_id = run_id
        if not (run_id or step):
            self._outbox.points.clear()  # those of a run that this one replaces
        self._start()

    def connect(self, force: bool = False) -> str | None:
        """Return the run's id. If MLflow has never answered, it is asked again now and then."""
        if self._mirror is None:
            self._attempt(self._open, force=force)
        return self.run_id

    def log_params(self, params: Mapping[str, object]) -> None:
        """Log params. MLflow never changes one, so a later value of KEY is `change_N.KEY`."""
        self._params, self._params_sent = {**self._params, **params}, False
        self.send()

    def log_metrics(self, metrics: Mapping[str, float], step: int) -> None:
        """Queue metrics for the next `flush` or `commit`."""
        with self._lock:
            self._unflushed += _points(metrics, step)

    def log_if_missing(self, metrics: Mapping[str, float], step: int) -> None:
        """Queue metrics for the next `send`, which skips any that MLflow has or had passed."""
        self._maybe_missing += _points(metrics, step)

    def describe(self, markdown: str) -> None:
        """Set the description, which MLflow's UI shows on the run's page."""
        self.set_tag("mlflow.note.content", markdown)

    def set_tag(self, key: str, value: str) -> None:
        """Queue a tag for the next `send`."""
        self._tags[key] = value

    def reload_outbox(self, folder: Path, run_id: str | None) -> None:
        """Take over the outbox that an `OfflineTracker` of that run has left in the folder."""
        self._outbox = Outbox(folder, run_id)
        self._outbox.run_id = self.run_id

    def log_artifact(self, path: Path, folder: str | None = None) -> None:
        """Upload a file into `folder` of the run's artifacts, now or when MLflow is back."""
        self._files[path] = folder
        self.send()

    def replace(self, run_id: str) -> None:
        """Delete the MLflow run whose place this one takes, unless another home wrote it last."""

        def delete() -> None:
            if (run := self._find(run_id)) and not leases.is_ours(run, self._home):
                log.warning("MLflow keeps the old run %s, which another home wrote last.", run_id)
            leases.end_abandoned_runs(self._client, self._home)

        leases.discard(self._home, run_id)
        self._attempt(delete)

    def flush(self) -> None:
        """Send the queued metrics, or keep them in the outbox if MLflow is down."""
        self.commit()
        self.send()

    def commit(self, step: float = math.inf) -> None:
        """Move the queued metrics up to that step to the outbox, where they outlive the process."""
        with self._lock:
            self._outbox.points += [point for point in self._unflushed if point[-1] <= step]
            self._unflushed = [point for point in self._unflushed if point[-1] > step]
        self._outbox.save()

    def send(self) -> None:
        """Send all that is committed if MLflow is up, and save what remains in the outbox."""
        if self._lease:
            self._lease.renew()
            self._attempt(self._send)
        self._outbox.save()

    @property
    def mirror_is_due(self) -> bool:
        return self._has_mirror and time.monotonic() >= self._mirror_at

    def mirror(
        self, folder: Path, names: Callable[[], Iterable[str]], step: int, force: bool = False
    ) -> None:
        """Update the mirror of the run's folder, if that is due and MLFLOW_TRACKING_URI is set.

        `names` returns the files to upload. Nothing may write to them during this call.
        """

        def update() -> None:
            try:
                while not self._update_mirror(folder, names(), step):
                    self._fork(str(self.run_id), "has been taken over by another copy")
                    self._open()
                    self._send()
            except ServiceError as error:
                self._mirror_error = error
                raise
            self._mirror_error = None

        began = time.monotonic()
        if self.mirror_is_due or (force and self._has_mirror):
            self._attempt(update, force=force)
            self._mirror_at = began + max(MIRROR_SECONDS, 20 * (time.monotonic() - began))

    def close(self, status: str) -> None:
        """End the run as FINISHED, KILLED or FAILED. Metrics that were not flushed are dropped.

        Raises `ServiceError` if MLflow is left without something. The run gets its status all the
        same, or if MLflow is down, from the next command in this home.
        """
        lease, ended = self._lease, False
        try:
            if lease is None:
                raise OutageError(f"MLflow has not answered.\nCheck {tracking.URI}.")
            lease.renew(status)
            with tracking.translate_errors(self._home):
                try:
                    self._send()
                finally:
                    self._client.set_terminated(str(self.run_id), status)
                    ended = True
            if self._mirror_error:
                raise self._mirror_error
        finally:
            self._outbox.save()
            if lease:
                lease.release(ended)

    def _start(self) -> None:
        self._client = tracking.writing_client_for(self._home)
        self._attempt(self._open, tolerated=OutageError)

    @property
    def _has_mirror(self) -> bool:
        return bool(self._mirror) and tracking.has_tracking_uri()

    def _update_mirror(self, folder: Path, names: Iterable[str], step: int) -> bool:
        with tracking.translate_errors(self._home, artifacts=True):
            return self._mirror is None or self._mirror.update(folder, names, step)

    def _attempt(
        self,
        work: Callable[[], None],
        tolerated: type[ServiceError] = ServiceError,
        force: bool = False,
    ) -> None:
        """Do the work, unless MLflow has failed a short while ago. A failure gets one warning."""
        if (began := time.monotonic()) < self._retry_at and not force:
            return
        try:
            with tracking.translate_errors(self._home):
                work()
        except tolerated as error:
            if not self._retry_at:
                log.warning("%s What MLflow misses is kept, and tried again.", error)
            now = time.monotonic()
            self._retry_at = now + max(RETRY_SECONDS, 10 * (now - began))
        else:
            if self._retry_at and not self._mirror_error:
                log.warning("MLflow is back.")
                self._retry_at = 0.0

    def _open(self) -> None:
        """Reopen or create the MLflow run, and end those that earlier processes have abandoned."""
        client, home = self._client, self._home
        if self._origin:
            self._rename_or_branch(self._origin)
            self._origin = None
        if self.run_id is None or not self._reopen(self.run_id):
            run = client.create_run(
                experiment_id(client, home, self._experiment), run_name=self._name
            )
            self.run_id = run.info.run_id
        run_id = self._outbox.run_id = str(self.run_id)
        lease = leases.Lease(
            home, run_id
        )  # first, so that no `end_abandoned_runs` can undo the new status
        client.set_tag(run_id, leases.TAG, leases.writer_tag(home))
        client.update_run(run_id, status="RUNNING")
        self._mirror, self._lease = Mirror(client, run_id), lease
        leases.end_abandoned_runs(client, home)

    def _find(self, run_id: str) -> "Run | None":
        """Return the run, or None if it does not exist or is deleted."""
        with tracking.suppress_errors("RESOURCE_DOES_NOT_EXIST"):
            run = self._client.get_run(run_id)
            return run if run.info.lifecycle_stage == "active" else None
        return None

    def _reopen(self, run_id: str) -> bool:
        """Return whether this process may continue that run: not if it is gone, or further on."""
        if (run := self._find(run_id)) is None:
            log.warning("MLflow has no run %s, so %s goes on in a new one.", run_id, self._name)
            self.run_id = None
            return False
        latest = {point.key: (point.step, point.value) for point in run.data.to_proto().metrics}
        # Metrics run ahead of a mirror, and a run that was taken from its mirror must continue.
        steps = [tag.step] if (tag := MirrorTag.of(run)) else [step for step, _ in latest.values()]
        if (reached := max(steps, default=0)) > self._first_step:
            self._fork(run_id, f"has reached step {reached:,}, beyond {self._first_step:,}")
            return False
        self._latest = latest
        return True

    def _rename_or_branch(self, origin: PreviousRun) -> None:
        """Rename the MLflow run after its folder, or start another if the original may need it."""
        run, name = self._find(origin.run_id), self._name
        may_rename = run and not origin.is_copy and leases.is_ours(run, self._home)
        if run and may_rename and run.info.run_name == origin.name:
            self._client.update_run(origin.run_id, name=name)
            self.run_id = origin.run_id
            log.warning("MLflow's run %s is renamed %s, like its folder.", origin.name, name)
            return
        if run:
            self._copy_history(origin.run_id)
        log.warning("%s began as %s, and goes on in an MLflow run of its own.", name, origin.name)

    def _fork(self, run_id: str, reason: str) -> None:
        """Leave the MLflow run to the other copy, and continue in a new one named NAME-fork."""
        self._copy_history(run_id)
        log.warning(
            "MLflow's run %s %s, so this one goes on as %s-fork.", self._name, reason, self._name
        )
        if self._lease:
            self._lease.release(ended=True)
        self._name, self._params_sent, self._latest = f"{self._name}-fork", False, {}
        self.run_id = self._mirror = self._lease = None

    def _copy_history(self, run_id: str) -> None:
        """Queue that run's metrics up to the first step, which are this run's past too."""
        self._outbox.points[:0] = [
            (key, point.value, point.timestamp, point.step)
            for key in self._client.get_run(run_id).data.metrics
            for point in self._client.get_metric_history(run_id, key)
            if point.step <= self._first_step
        ]

    def _is_duplicate(self, point: Point) -> bool:
        """Return whether MLflow has this point, or has its step from before the run resumed."""
        key, value, _, step = point
        latest = self._latest.get(key)
        return bool(latest and (latest == (step, value) or self._first_step < step <= latest[0]))

    def _is_missing(self, point: Point) -> bool:
        """Return whether the curve had not reached this step on reopening, and still lacks it."""
        key, _, _, step = point
        if key in self._latest and self._latest[key][0] >= step:
            return False
        history = self._client.get_metric_history(str(self.run_id), key)
        return all(logged.step != step for logged in history)

    def _send(self) -> None:
        """Send all that is queued. MLflow ignores a point that it has, so resending is safe."""
        from mlflow.entities import Metric

        run_id, points = str(self.run_id), self._outbox.points
        if not self._params_sent:
            self._send_params(run_id)
            self._params_sent = True
        while batch := points[:MAX_METRICS]:
            metrics = [Metric(*point) for point in batch if not self._is_duplicate(point)]
            self._client.log_batch(run_id, metrics=metrics)
            del points[: len(batch)]
        while self._maybe_missing:
            if self._is_missing(point := self._maybe_missing[-1]):
                self._client.log_batch(run_id, metrics=[Metric(*point)])
            self._maybe_missing.pop()
        for key, value in list(self._tags.items()):
            self._client.set_tag(run_id, key, value)
            del self._tags[key]
        for path, folder in list(self._files.items()):
            with tracking.translate_errors(self._home, artifacts=True):
                tracking.artifacts_of(self._client, run_id).log_artifact(str(path), folder)
            del self._files[path]

    def _send_params(self, run_id: str) -> None:
        """Log the params that are new, and those that have changed as `change_N.KEY`."""
        from mlflow.entities import Param

        stored = self._client.get_run(run_id).data.params
        current, changes = dict(stored), 0
        while changed := _with_prefix(stored, f"change_{changes + 1}."):
            current |= changed
            changes += 1
        new_params = [
            Param(f"change_{changes + 1}.{key}" if key in stored else key, str(value))
            for key, value in self._params.items()
            if current.get(key) != str(value)
        ]
        for start in range(0, len(new_params), MAX_PARAMS):
            self._client.log_batch(run_id, params=new_params[start : start + MAX_PARAMS])


class OfflineTracker(Tracker):
    """A tracker on a node that may not reach MLflow. It leaves its metrics in the outbox."""

    def __init__(self, folder: Path, run_id: str | None, step: int) -> None:
        super().__init__(folder.parent, "", folder.name, run_id, folder, step)

    def close(self, status: str) -> None:
        self._outbox.save()

    def _start(self) -> None:
        return

    def _attempt(self, *_: Any, **__: Any) -> None:
        return


def metric_name(key: str) -> str:
    """Return `group/name` as the plain, short path that MLflow wants. A name may be a player's."""
    group, slash, name = key.partition("/")
    return (group + slash + re.sub(r"[^\w .:-]", "_", name, flags=re.ASCII))[:250]


def _points(metrics: Mapping[str, float], step: int) -> list[Point]:
    now = int(time.time() * 1000)
    return [(metric_name(key), float(value), now, step) for key, value in metrics.items()]


def _with_prefix(values: Mapping[str, str], prefix: str) -> dict[str, str]:
    return {key.removeprefix(prefix): v for key, v in values.items() if key.startswith(prefix)}
