"""Running a command as a job on a cluster, following it, and bringing its run back."""

import contextlib
import json
import os
import re
import shlex
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from sparring import protocol
from sparring.envs import shipped
from sparring.envs.errors import InputError, unknown
from sparring.infra import tracking
from sparring.infra.capacity import ADMITTED
from sparring.infra.errors import ServiceError
from sparring.infra.jobs import Cluster, Job, given_address
from sparring.infra.mirror import find_copy

ENTRY = ("-P", "-m", "sparring.job")
MLFLOW_VARIABLES = tuple(
    f"MLFLOW_TRACKING_{name}" for name in ("URI", "USERNAME", "PASSWORD", "TOKEN")
)
LOOPBACK = ("127.0.0.1", "::1", "localhost")
RAYS_OWN = re.compile(r"Running entrypoint for job |\S+ \S+\tINFO job_manager\.py")


@dataclass
class Transcript:
    """What a job's log has told its client so far."""

    setting: dict[str, str] = field(default_factory=dict)
    result: list[str] = field(default_factory=list)
    """What the command printed on stdout."""
    has_begun: bool = False

    def hear(self, line: str) -> str | None:
        """The line as a person should see it, if at all."""
        self.has_begun |= line.startswith(ADMITTED)
        if line.startswith(protocol.SETTING):
            self.setting = json.loads(line.removeprefix(protocol.SETTING))
            return "The head node keeps it in {home}, and logs to {mlflow}".format(**self.setting)
        if line.startswith(protocol.RESULT):
            self.result.append(line.removeprefix(protocol.RESULT))
            return None
        return None if RAYS_OWN.match(line) else line


def submit(
    cluster: Cluster,
    words: Sequence[str],
    names: Sequence[str],
    home: str,
    files: Mapping[str, Path],
) -> str:
    """`names` are those of the folders that the command writes. Returns the job's id."""
    cluster.check()
    label = re.sub(r"[^\w-]", "-", Path(names[0]).name, flags=re.ASCII)[:60]
    notes = {"command": shlex.join(words), "runs": json.dumps(names), "home": home}
    with tempfile.TemporaryDirectory() as scratch:
        try:
            shipped.ship(files, Path(scratch))
        except OSError as error:
            raise InputError(f"Cannot ship {error.filename}: {error.strerror}.") from None
        variables = {protocol.OFFERED + name: os.environ[name] for name in _offered(cluster)}
        return cluster.submit(label, [*ENTRY, home, *words], Path(scratch), notes, variables)


def _offered(cluster: Cluster) -> list[str]:
    """The MLflow variables that would mean the same on the head node."""
    if not tracking.is_shared():
        return []
    uri = os.environ[tracking.URI]
    is_here, cluster_is_here = (
        urlsplit(url).hostname in LOOPBACK for url in (uri, cluster.address)
    )
    if not tracking.is_server(uri) or (is_here and not cluster_is_here):
        print(
            f"{tracking.URI} is no server that the cluster can reach: it is not passed on.",
            file=sys.stderr,
        )
        return []
    names = [name for name in MLFLOW_VARIABLES if name in os.environ]
    print(f"Passing on {', '.join(names)}, in case the cluster has none.", file=sys.stderr)
    return names


def runs_of(job: Job) -> list[str]:
    return list(json.loads(job.notes.get("runs", "[]")))


def find_job(cluster: Cluster, name: str) -> Job:
    """By its id, or by its run: the job that has been at work longest, or else the newest."""
    jobs = cluster.jobs()
    named = [job for job in jobs if job.job_id == name]
    named = named or [job for job in jobs if name in runs_of(job)]
    if named:
        return next((job for job in reversed(named) if job.exit_status is None), named[0])
    raise unknown("job", name, [job.job_id for job in jobs])


def fetch(name: str, address: str | None, home: Path, force: bool) -> tuple[Path, str]:
    """From the head node if a cluster is named, else from MLflow. Returns the folder and source."""
    from sparring.league.transfer import check_replaceable, receiving, unpack

    if tracking.is_shared() and not address and (copy := find_copy(home, name)):
        with receiving(folder := _folder(home, copy.name), force) as staged:
            copy.download(staged)
        return folder, str(copy)
    if tracking.is_shared() and not given_address(address):
        raise InputError(f"MLflow has no copy of {name!r}. To ask a cluster, give its --address.")

    cluster = Cluster(address)
    jobs = cluster.jobs()
    if own := next((job for job in jobs if job.job_id == name), None):
        (name, *more), jobs = runs_of(own), [own]
        if more:
            raise InputError(f"That job made {name}, {', '.join(more)}. Fetch each by its name.")
    check_replaceable(folder := _folder(home, Path(name).name), force)
    jobs.sort(key=lambda job: name not in runs_of(job))
    homes = list(dict.fromkeys(job.notes["home"] for job in jobs))
    with _packed(cluster, name, homes) as (job_id, packed), receiving(folder, force) as staged:
        archive = staged.with_suffix(".zip")
        cluster.download(job_id, packed["archive"], archive)
        unpack(archive, staged)
    return folder, f"{packed['folder']} on the head node"


def _folder(home: Path, name: str) -> Path:
    if name in ("", "..") or Path(name).name != name or name.lower().startswith("mlflow"):
        raise InputError(f"{name!r} cannot be the name of a folder in the home.")
    return home / name


@contextlib.contextmanager
def _packed(cluster: Cluster, name: str, homes: list[str]) -> Iterator[tuple[str, Any]]:
    """A job that holds an archive of the run for the length of the block."""
    cluster.check()
    with tempfile.TemporaryDirectory() as scratch:
        shipped.ship({}, Path(scratch))
        words = [*ENTRY, "", protocol.PACK, name, *homes]
        job_id = cluster.submit("sparring-fetch", words, Path(scratch), {}, {})
    try:
        said = []
        for line in cluster.log(job_id):
            if line.startswith(protocol.PACKED):
                yield job_id, json.loads(line.removeprefix(protocol.PACKED))
                return
            said += [] if RAYS_OWN.match(line) else [line]
        cause = "\n".join(said[-20:]).rpartition("Error: ")[2] or cluster.job(job_id).failure
        raise ServiceError(cause or "The cluster could not pack the run.")
    finally:
        try:
            cluster.forget(job_id)
        except ServiceError:
            print(f"The job {job_id} could not be ended, and will end by itself.", file=sys.stderr)
