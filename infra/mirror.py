"""A copy of a run's folder in MLflow's artifact store, which outlives the machine that made it.

An upload is not atomic. So the files that change go to two slots in turn, each with a manifest, and
a tag on the MLflow run names the slot that is whole. Snapshots never change, and go up once.
"""

import contextlib
import hashlib
import json
import secrets
import shutil
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from sparring.infra import tracking
from sparring.infra.errors import ServiceError

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run
    from mlflow.store.artifact.artifact_repo import ArtifactRepository

TAG, MANIFEST = "sparring.mirror", "manifest.json"
STAMP = {"format": "mirror", "version": 1}
LASTING = "snapshots/"


class Mark(NamedTuple):
    """The tag's value."""

    slot: int
    step: int
    writer: str

    @classmethod
    def of(cls, run: "Run") -> Self | None:
        if (text := run.data.tags.get(TAG)) is None:
            return None
        try:
            fields = json.loads(text)
            if not STAMP.items() <= fields.items():
                raise ValueError
            return cls(int(fields["slot"]), int(fields["step"]), str(fields["writer"]))
        except (AttributeError, KeyError, TypeError, ValueError):
            raise ServiceError(
                f"The tag {TAG} of MLflow's run {run.info.run_id} is damaged, or of a newer "
                "version. Upgrade Sparring to open it."
            ) from None

    def place(self, name: str) -> str:
        return name if name.startswith(LASTING) else f"mirror/{self.slot}/{name}"


class Mirror:
    def __init__(self, client: "MlflowClient", run_id: str) -> None:
        self._client, self._run_id = client, run_id
        self._writer, self._found = secrets.token_hex(8), Mark.of(client.get_run(run_id))
        self._sent: dict[str, str] = {}
        """The hash of each snapshot that the store is known to have."""
        self._hashes: dict[str, str] = {}

    def update(self, folder: Path, names: Iterable[str], step: int) -> bool:
        """False, and nothing is sent, if another copy of the run has taken the mirror over."""
        last = Mark.of(self._client.get_run(self._run_id))
        if last and last != self._found and last.writer != self._writer:
            return False
        store = tracking.artifacts_of(self._client, self._run_id)
        if last and last.writer != self._writer and not self._sent:
            with contextlib.suppress(ServiceError):  # then all of it is sent again
                self._sent = _manifest(store, last)

        mark, files = Mark(1 - last.slot if last else 0, step, self._writer), {}
        for name in names:
            lasts = name.startswith(LASTING)
            files[name] = self._hashes.get(name) or _hash(folder / name)
            if not (lasts and self._sent.get(name) == files[name]):
                store.log_artifact(str(folder / name), str(PurePosixPath(mark.place(name)).parent))
            if lasts:
                self._sent[name] = self._hashes[name] = files[name]
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, MANIFEST).write_text(json.dumps(files, indent=1))
            store.log_artifact(str(Path(scratch, MANIFEST)), f"mirror/{mark.slot}")
        self._client.set_tag(self._run_id, TAG, json.dumps(STAMP | mark._asdict()))

        for name in self._sent.keys() - files.keys():  # what the pool has thinned out
            del self._sent[name]
            if name.startswith(LASTING):
                with contextlib.suppress(Exception):  # not every store lets a client delete
                    store.delete_artifacts(name)
        return True


@dataclass(frozen=True)
class Copy:
    """A run, as MLflow has it."""

    home: Path
    client: "MlflowClient"
    run_id: str
    name: str
    mark: Mark

    def __str__(self) -> str:
        return f"MLflow's run {self.run_id}, at step {self.mark.step:,}"

    def download(self, folder: Path) -> None:
        with tracking.blamed(self.home), tempfile.TemporaryDirectory(dir=folder) as scratch:
            store = tracking.artifacts_of(self.client, self.run_id)
            for name, expected in _manifest(store, self.mark).items():
                path = Path(store.download_artifacts(self.mark.place(name), scratch))
                if _hash(path) != expected:
                    raise ServiceError(
                        f"{name} of {self} is damaged, or was being replaced. Try again."
                    )
                (folder / name).parent.mkdir(exist_ok=True)
                shutil.move(path, folder / name)


def find_copy(home: Path, name: str) -> Copy | None:
    """The newest run of that name that has a mirror, or the one with that MLflow id."""
    client = tracking.client_for(home)
    if not name.isprintable() or ("'" in name and '"' in name):
        return None  # MLflow's search has no way to write it
    quoted = f'"{name}"' if "'" in name else f"'{name}'"
    with tracking.blamed(home):
        page = client.search_experiments()
        experiments = list(page)
        while page.token:
            experiments += (page := client.search_experiments(page_token=page.token))
        ids = [experiment.experiment_id for experiment in experiments]
        for key in ("run_name", "run_id"):
            query = f"attributes.{key} = {quoted} AND tags.`{TAG}` != ''"
            for run in client.search_runs(ids, query, max_results=1, order_by=["start_time DESC"]):
                if mark := Mark.of(run):
                    return Copy(home, client, run.info.run_id, run.info.run_name, mark)
    return None


def is_plain(name: str) -> bool:
    """Whether a file of this name stays inside a run's folder."""
    rest = name.removeprefix(LASTING)
    return rest not in ("", ".", "..") and not set(rest) & {"/", "\\", "\0"}


def _manifest(store: "ArtifactRepository", mark: Mark) -> dict[str, str]:
    """The hash of each file, by its name in the folder."""
    with tempfile.TemporaryDirectory() as scratch:
        content = Path(store.download_artifacts(mark.place(MANIFEST), scratch)).read_bytes()
    files: Any = None
    with contextlib.suppress(ValueError):
        files = json.loads(content)
    if not (isinstance(files, dict) and all(map(is_plain, files))):
        raise ServiceError(f"Cannot read {mark.place(MANIFEST)} in MLflow: it is damaged.")
    return files


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
