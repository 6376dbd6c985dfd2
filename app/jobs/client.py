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

from sparring.core.errors import InputError, unknown_name
from sparring.core.user_code import job_files
from sparring.infra.errors import ServiceError
from sparring.infra.ray.capacity import STARTED_PREFIX
from sparring.infra.ray.jobs import Job, JobsClient, given_address
from sparring.infra.tracking import client as tracking
from sparring.infra.tracking import experiments
from sparring.infra.tracking.mirror import find_mirrored_run
from sparring.jobs import protocol

ENTRYPOINT = ("-P", "-m", "sparring.jobs.entrypoint")
SERVER_VARIABLES = (
    *(f"MLFLOW_TRACKING_{name}" for name in ("URI", "USERNAME", "PASSWORD", "TOKEN", "AUTH")),
    *("MLFLOW_TRACKING_AWS_SIGV4", "MLFLOW_TRACKING_INSECURE_TLS", *protocol.CERTIFICATE_VARIABLES),
    *("MLFLOW_WORKSPACE", experiments.ID),
)
DATABRICKS_VARIABLES = tuple(
    f"DATABRICKS_{name}" for name in ("HOST", "TOKEN", "CLIENT_ID", "CLIENT_SECRET")
)
LOOPBACK = ("127.0.0.1", "::1", "localhost")
RAY_LOG_LINE = re.compile(r"Running entrypoint for job |\S+ \S+\tINFO job_manager\.py")


@dataclass
class JobLog:
    """A parser of a job's log, which keeps what the log has told the client so far."""

    locations: dict[str, str] = field(default_factory=dict)
    """The job's "home" on the head node, and its "mlflow" tracking URI."""
    result: list[str] = field(default_factory=list)
    """Lines that the command printed on stdout."""
    has_begun: bool = False
    """True once the job has passed its checks."""

    def parse_line(self, line: str) -> str | None:
        """Take in a line, and return the text to show for it, or None to show nothing."""
        self.has_begun |= line.startswith(STARTED_PREFIX)
        if line.startswith(protocol.LOCATIONS_PREFIX):
            self.locations = json.loads(line.removeprefix(protocol.LOCATIONS_PREFIX))
            return "The head node keeps it in {home}, and logs to {mlflow}".format(**self.locations)
        if line.startswith(protocol.RESULT_PREFIX):
            self.result.append(line.removeprefix(protocol.RESULT_PREFIX))
            return None
        return None if RAY_LOG_LINE.match(line) else line


def submit(
    cluster: JobsClient,
    words: Sequence[str],
    names: Sequence[str],
    home: str,
    files: Mapping[str, Path],
) -> str:
    """Submit `sparring WORDS` with the user's `files`, and return the job's id.

    `names` are those of the folders that the command writes in `home` on the head node.
    """
    cluster.check()
    label = re.sub(r"[^\w-]", "-", Path(names[0]).name, flags=re.ASCII)[:60]
    notes = {"command": shlex.join(words), "runs": json.dumps(names), "home": home}
    forwarded = {name: os.environ[name] for name in _forwarded_variables(cluster)}
    paths = [forwarded[name] for name in protocol.FILE_VARIABLES if name in forwarded]
    certificates = {path: Path(path).resolve() for path in paths if Path(path).is_file()}
    variables = {protocol.FORWARD_PREFIX + name: value for name, value in forwarded.items()}
    if experiment := os.environ.get(experiments.NAME):  # which means the same in any MLflow
        variables[experiments.NAME] = experiment
    with tempfile.TemporaryDirectory() as scratch:
        try:
            job_files.ship({**files, **certificates}, Path(scratch))
        except OSError as error:
            raise InputError(f"Cannot ship {error.filename}: {error.strerror}.") from None
        return cluster.submit(label, [*ENTRYPOINT, home, *words], Path(scratch), notes, variables)


def _forwarded_variables(cluster: JobsClient) -> list[str]:
    """Return the names of the MLflow variables that would mean the same on the head node."""
    if not tracking.has_tracking_uri():
        return []
    uri = os.environ[tracking.URI]
    if not _check_reachable(tracking.URI, cluster):
        return []
    wanted = SERVER_VARIABLES + DATABRICKS_VARIABLES * uri.startswith("databricks")
    # Without an endpoint, nothing says that the user's AWS keys are meant for MLflow.
    if os.environ.get(tracking.S3_ENDPOINT) and _check_reachable(tracking.S3_ENDPOINT, cluster):
        wanted += protocol.S3_VARIABLES
    names = [name for name in wanted if name in os.environ]
    print(f"Passing on {', '.join(names)}, in case the cluster has none.", file=sys.stderr)
    return names


def _check_reachable(variable: str, cluster: JobsClient) -> bool:
    """Return whether a variable names a server that the cluster may reach, and say so if not."""
    uri = os.environ[variable]
    is_here, cluster_is_here = (
        urlsplit(url).hostname in LOOPBACK for url in (uri, cluster.address)
    )
    if tracking.is_server(uri) and (cluster_is_here or not is_here):
        return True
    print(
        f"{variable} is no server that the cluster can reach: it is not passed on.", file=sys.stderr
    )
    return False


def runs_of(job: Job) -> list[str]:
    """Return the names of the runs or the tournament that a job writes."""
    return list(json.loads(job.notes.get("runs", "[]")))


def find_job(cluster: JobsClient, name: str) -> Job:
    """Return the job with this id, or a job of the run of this name.

    Of several, that is the one that has been running longest, or else the newest.
    """
    jobs = cluster.jobs()
    named = [job for job in jobs if job.job_id == name]
    named = named or [job for job in jobs if name in runs_of(job)]
    if named:
        return next((job for job in reversed(named) if job.exit_status is None), named[0])
    raise unknown_name("job", name, [job.job_id for job in jobs])


def fetch(name: str, address: str | None, home: Path, force: bool) -> tuple[Path, str]:
    """Download a run into `home`, and return its folder and a description of its source.

    It comes from the head node if a cluster is named, and otherwise from MLflow.
    """
    from sparring.league.store.transfer import check_replaceable, staging_folder, unpack
    from sparring.league.sweeps.record import members_of

    if tracking.has_tracking_uri() and not address and (mirrored := find_mirrored_run(home, name)):
        with staging_folder(folder := _folder(home, mirrored.name), force) as staged:
            mirrored.download(staged)
            for member in _replaceable(home, members_of(staged), force):
                if copy := find_mirrored_run(home, member):
                    with staging_folder(home / member, force) as staged_member:
                        copy.download(staged_member)
        return folder, str(mirrored)
    if tracking.has_tracking_uri() and not given_address(address):
        raise InputError(f"MLflow has no copy of {name!r}. To ask a cluster, give its --address.")

    cluster = JobsClient(address)
    jobs = cluster.jobs()
    if named_job := next((job for job in jobs if job.job_id == name), None):
        (name, *more), jobs = runs_of(named_job), [named_job]
        if more:
            raise InputError(f"That job made {name}, {', '.join(more)}. Fetch each by its name.")
    check_replaceable(folder := _folder(home, Path(name).name), force)
    jobs.sort(key=lambda job: name not in runs_of(job))
    homes = list(dict.fromkeys(job.notes["home"] for job in jobs))
    with _archive_job(cluster, name, homes) as (job_id, info):
        members = info.get("members", {})
        _replaceable(home, list(members), force)
        for each, archive in (members | {folder.name: info["archive"]}).items():
            with staging_folder(home / each, force) as staged:
                cluster.download(job_id, archive, staged.with_suffix(".zip"))
                unpack(staged.with_suffix(".zip"), staged)
    return folder, f"{info['folder']} on the head node"


def _replaceable(home: Path, names: list[str], force: bool) -> list[str]:
    """Return the names of a sweep's runs, once none of them is seen to have another in its way."""
    from sparring.league.store.transfer import check_replaceable

    for name in names:
        check_replaceable(_folder(home, name), force)
    return names


def _folder(home: Path, name: str) -> Path:
    if name in ("", "..") or Path(name).name != name or name.lower().startswith("mlflow"):
        raise InputError(f"{name!r} cannot be the name of a folder in the home.")
    return home / name


@contextlib.contextmanager
def _archive_job(cluster: JobsClient, name: str, homes: list[str]) -> Iterator[tuple[str, Any]]:
    """Run a job that packs the run and keeps the archive for the length of the block.

    Yield the job's id, and the names of its "archive", of the run's "folder", and for a sweep
    of the archives of its "members".
    """
    cluster.check()
    with tempfile.TemporaryDirectory() as scratch:
        job_files.ship({}, Path(scratch))
        words = [*ENTRYPOINT, "", protocol.PACK_COMMAND, name, *homes]
        job_id = cluster.submit("sparring-fetch", words, Path(scratch), {}, {})
    try:
        lines = []
        for line in cluster.log(job_id):
            if line.startswith(protocol.PACKED_PREFIX):
                yield job_id, json.loads(line.removeprefix(protocol.PACKED_PREFIX))
                return
            lines += [] if RAY_LOG_LINE.match(line) else [line]
        cause = "\n".join(lines[-20:]).rpartition("Error: ")[2] or cluster.job(job_id).failure
        raise ServiceError(cause or "The cluster could not pack the run.")
    finally:
        try:
            cluster.delete(job_id)
        except ServiceError:
            print(f"The job {job_id} could not be ended, and will end by itself.", file=sys.stderr)
