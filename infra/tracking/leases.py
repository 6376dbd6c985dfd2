"""Ending the MLflow runs that their own processes could not end.

A process that writes to a run holds a lease: a shared lock on a file in the home, named after the
run's id. The lock dies with the process, so a file that nobody locks is that of an abandoned run.
The file holds the status that the run should get, and its mtime is the last heartbeat.
"""

import contextlib
import fcntl
import os
import socket
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from sparring.infra.tracking import client as tracking

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run

FOLDER, TAG = "mlflow-leases", "sparring.home"
DELETED = "DELETED"
"""Marker, in place of a status, of a run that is to be deleted."""


class Lease:
    """A lock that shows that this process is writing to an MLflow run."""

    def __init__(self, home: Path, run_id: str) -> None:
        self._path = home / FOLDER / run_id
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._file = _open_locked(self._path)
        self.renew()

    def renew(self, status: str = "KILLED") -> None:
        """Record a heartbeat, and the status that the run gets if this is the last one."""
        with contextlib.suppress(OSError):  # on a full disk, the run still counts as killed
            self._file.truncate(0)
            self._file.write(status.encode())

    def release(self, ended: bool) -> None:
        """Unlock the lease. Unless the run has `ended`, `end_abandoned_runs` ends it later."""
        if ended:
            self._path.unlink(missing_ok=True)
        self._file.close()


def writer_tag(home: Path) -> str:
    """Return the value of the tag that names the machine and home that last wrote to a run."""
    return f"{socket.gethostname()}:{home.resolve()}"


def is_ours(run: "Run", home: Path) -> bool:
    """Return whether no process outside this home can be writing to the run."""
    return not tracking.has_tracking_uri() or run.data.tags.get(TAG) == writer_tag(home)


def discard(home: Path, run_id: str) -> None:
    """Mark a run for `end_abandoned_runs` to delete. MLflow can restore it until `mlflow gc`."""
    lease = Lease(home, run_id)
    lease.renew(DELETED)
    lease.release(ended=False)


def end_abandoned_runs(client: "MlflowClient", home: Path) -> None:
    """End each abandoned run of this home, unless it has since been resumed from another."""
    from mlflow import MlflowException

    for path in (home / FOLDER).glob("*"):
        # A lease that is held, or whose run this MLflow cannot change now, is left as it is.
        with contextlib.suppress(OSError, MlflowException), path.open("r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if _is_unlinked(file):
                continue
            run, status = client.get_run(path.name), file.read().decode() or "KILLED"
            if run.info.lifecycle_stage == "active" and is_ours(run, home):
                if run.info.status == "RUNNING":
                    end_time = path.stat().st_mtime_ns // 10**6
                    client.set_terminated(path.name, status.replace(DELETED, "KILLED"), end_time)
                if status == DELETED:
                    client.delete_run(path.name)
            path.unlink()


def _open_locked(path: Path) -> BinaryIO:
    """Open a lease with a shared lock, and again if `end_abandoned_runs` has just deleted it."""
    while True:
        fcntl.flock(file := path.open("ab", buffering=0), fcntl.LOCK_SH)
        if not _is_unlinked(file):
            return file
        file.close()


def _is_unlinked(file: BinaryIO) -> bool:
    return os.fstat(file.fileno()).st_nlink == 0
