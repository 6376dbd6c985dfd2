"""A queue of metrics that have yet to reach MLflow. Until they have, they are in a file too."""

import contextlib
import json
import os
import threading
from pathlib import Path

from sparring.infra.errors import ServiceError

FILE = "mlflow-outbox.json"
FORMAT = {"format": "outbox", "version": 1}

Point = tuple[str, float, int, int]
"""A metric's name, its value, the time in milliseconds, and the step."""


class Outbox:
    """The unsent metrics of one MLflow run."""

    def __init__(self, folder: Path | None, run_id: str | None) -> None:
        """Load the points that were left in `folder` for that run, or for one yet to be created."""
        self.points: list[Point] = []
        self._saving = threading.Lock()
        self._path, self.run_id = folder and folder / FILE, run_id
        if not (self._path and self._path.exists()):
            return
        try:
            fields = json.loads(self._path.read_bytes())
            if not FORMAT.items() <= fields.items():
                raise ValueError("it is of another format, or of a newer version")
            if fields["run_id"] in (run_id, None):
                self.points = [(key, value, at, step) for key, value, at, step in fields["points"]]
        except (AttributeError, KeyError, OSError, TypeError, ValueError) as error:
            raise ServiceError(
                f"Cannot read {self._path}: {error}. Delete it to go on without those metrics."
            ) from None

    def save(self) -> None:
        """Write the points, or delete the file if none is left.

        On a full disk, the points stay in memory only.
        """
        if self._path is None:
            return
        partial = self._path.with_name(f".{FILE}.{os.getpid()}.partial")
        with self._saving, contextlib.suppress(OSError):
            if self.points:
                fields = {**FORMAT, "run_id": self.run_id, "points": self.points}
                partial.write_text(json.dumps(fields))
                partial.replace(self._path)
            else:
                self._path.unlink(missing_ok=True)
