"""A copy of a run's folder in MLflow's artifact store, which outlives the machine that made it.

An upload is not atomic. So the files that change go to two slots in turn, each with a manifest, and
a tag on the MLflow run names the complete slot. Snapshots never change, and are uploaded once.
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

from sparring.infra.errors import ServiceError
from sparring.infra.tracking import client as tracking

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run
    from mlflow.store.artifact.artifact_repo import ArtifactRepository

TAG, MANIFEST = "sparring.mirror", "manifest.json"
FORMAT = {"format": "mirror", "version": 1}
IMMUTABLE_PREFIX = "snapshots/"


class MirrorTag(NamedTuple):
    """The value of the run's tag: the complete slot, its training step, and who wrote it."""

    slot: int
    step: int
    writer: str

    @classmethod
    def of(cls, run: "Run") -> Self | None:
        """Parse a run's tag, or return None if the run has no mirror."""
        if (text := run.data.tags.get(TAG)) is None:
            return None
        try:
            fields = json.loads(text)
            if not FORMAT.items() <= fields.items():
                raise ValueError
            return cls(int(fields["slot"]), int(fields["step"]), str(fields["writer"]))
        except (AttributeError, KeyError, TypeError, ValueError):
            raise ServiceError(
                f"The tag {TAG} of MLflow's run {run.info.run_id} is damaged, or of a newer "
                "version. Upgrade Sparring to open it."
            ) from None

    def path_of(self, name: str) -> str:
        """Return the path in the artifact store of a file of the run's folder."""
        return name if name.startswith(IMMUTABLE_PREFIX) else f"mirror/{self.slot}/{name}"


class Mirror:
    """The writer of one MLflow run's mirror."""

    def __init__(self, client: "MlflowClient", run_id: str) -> None:
        self._client, self._run_id = client, run_id
        self._writer, self._initial_tag = secrets.token_hex(8), MirrorTag.of(client.get_run(run_id))
        self._uploaded: dict[str, str] = {}
        """The hash of each snapshot that the store is known to have."""
        self._hashes: dict[str, str] = {}

    def update(self, folder: Path, names: Iterable[str], step: int) -> bool:
        """Upload these files of the folder, and then point the tag at them.

        Return False, and upload nothing, if another copy of the run has taken the mirror over.
        """
        last = MirrorTag.of(self._client.get_run(self._run_id))
        if last and last != self._initial_tag and last.writer != self._writer:
            return False
        store = tracking.artifacts_of(self._client, self._run_id)
        if last and last.writer != self._writer and not self._uploaded:
            with contextlib.suppress(ServiceError):  # then all of it is sent again
                self._uploaded = _manifest(store, last)

        tag, files = MirrorTag(1 - last.slot if last else 0, step, self._writer), {}
        for name in names:
            is_immutable = name.startswith(IMMUTABLE_PREFIX)
            try:
                digest = self._hashes.get(name) or _hash(folder / name)
                if not (is_immutable and self._uploaded.get(name) == digest):
                    target = PurePosixPath(tag.path_of(name)).parent
                    store.log_artifact(str(folder / name), str(target))
            except FileNotFoundError:
                if is_immutable and not (folder / name).exists():
                    continue  # the pool has thinned it out in the meantime
                raise
            files[name] = digest
            if is_immutable:
                self._uploaded[name] = self._hashes[name] = files[name]
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, MANIFEST).write_text(json.dumps(files, indent=1))
            store.log_artifact(str(Path(scratch, MANIFEST)), f"mirror/{tag.slot}")
        self._client.set_tag(self._run_id, TAG, json.dumps(FORMAT | tag._asdict()))

        for name in self._uploaded.keys() - files.keys():  # what the pool has thinned out
            del self._uploaded[name]
            if name.startswith(IMMUTABLE_PREFIX):
                with contextlib.suppress(Exception):  # not every store lets a client delete
                    store.delete_artifacts(name)
        return True


@dataclass(frozen=True)
class MirroredRun:
    """A run whose folder can be restored from its mirror in MLflow."""

    home: Path
    client: "MlflowClient"
    run_id: str
    name: str
    tag: MirrorTag

    def __str__(self) -> str:
        return f"MLflow's run {self.run_id}, at step {self.tag.step:,}"

    def download(self, folder: Path) -> None:
        """Download the run's files into `folder`, and check each against its hash."""
        with (
            tracking.translate_errors(self.home, artifacts=True),
            tempfile.TemporaryDirectory(dir=folder) as scratch,
        ):
            store = tracking.artifacts_of(self.client, self.run_id)
            for name, expected in _manifest(store, self.tag).items():
                path = Path(store.download_artifacts(self.tag.path_of(name), scratch))
                if _hash(path) != expected:
                    raise ServiceError(
                        f"{name} of {self} is damaged, or was being replaced. Try again."
                    )
                (folder / name).parent.mkdir(exist_ok=True)
                shutil.move(path, folder / name)


def find_mirrored_run(home: Path, name: str) -> MirroredRun | None:
    """Return the newest mirrored run of that name, or the one with that MLflow id, or None."""
    client = tracking.client_for(home)
    if not name.isprintable() or ("'" in name and '"' in name):
        return None  # MLflow's search has no way to write it
    quoted = f'"{name}"' if "'" in name else f"'{name}'"
    with tracking.translate_errors(home):
        page = client.search_experiments()
        experiments = list(page)
        while page.token:
            experiments += (page := client.search_experiments(page_token=page.token))
        ids = [experiment.experiment_id for experiment in experiments]
        for key in ("run_name", "run_id"):
            query = f"attributes.{key} = {quoted} AND tags.`{TAG}` != ''"
            for run in client.search_runs(ids, query, max_results=1, order_by=["start_time DESC"]):
                if tag := MirrorTag.of(run):
                    return MirroredRun(home, client, run.info.run_id, run.info.run_name, tag)
    return None


def is_safe_name(name: str) -> bool:
    """Return whether a file of this name stays inside a run's folder."""
    rest = name.removeprefix(IMMUTABLE_PREFIX)
    return rest not in ("", ".", "..") and not set(rest) & {"/", "\\", "\0"}


def _manifest(store: "ArtifactRepository", tag: MirrorTag) -> dict[str, str]:
    """Download the manifest, which has the hash of each file by its name in the folder."""
    with tempfile.TemporaryDirectory() as scratch:
        content = Path(store.download_artifacts(tag.path_of(MANIFEST), scratch)).read_bytes()
    files: Any = None
    with contextlib.suppress(ValueError):
        files = json.loads(content)
    if not (isinstance(files, dict) and all(map(is_safe_name, files))):
        raise ServiceError(f"Cannot read {tag.path_of(MANIFEST)} in MLflow: it is damaged.")
    return files


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
