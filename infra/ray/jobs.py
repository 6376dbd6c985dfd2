"""A client for a Ray cluster's Jobs API, with errors that say what to do."""

import contextlib
import logging
import os
import secrets
import shlex
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from sparring.infra.errors import OutageError, ServiceError
from sparring.infra.ray import package, requirements
from sparring.infra.ray.cluster import environment
from sparring.infra.tracking.client import without_password

DEFAULT_ADDRESS = "http://127.0.0.1:8265"
ADDRESS_VARIABLES = ("RAY_API_SERVER_ADDRESS", "RAY_ADDRESS")
METADATA_PREFIX = "sparring."  # of Sparring's keys in a job's metadata
TIMEOUT = 10, 120  # seconds to connect, and to wait for an answer
STOP_SECONDS = 300  # for a stopped job to save. Ray's own 3 are too few
OUTAGE_SECONDS = 60  # for which a silent cluster is retried while a log is followed
EXIT_STATUSES = {"succeeded": 0, "failed": 1, "stopped": 130}


@dataclass(frozen=True)
class Job:
    """The state of a submitted job."""

    job_id: str
    status: str
    """One of pending, running, succeeded, failed and stopped."""
    exit_status: int | None
    """Exit status that the command would have had locally, or None until the job ends."""
    started: float
    """Start time, in seconds since the epoch."""
    notes: dict[str, str]
    """Sparring's part of the job's metadata, without the prefix of its keys."""
    failure: str | None
    """Ray's message, if the job failed for another reason than its command."""
    node: str | None
    """Id of the node on which the job's driver runs."""

    @classmethod
    def of(cls, details: Any) -> "Job":
        """Convert Ray's `JobDetails`."""
        status, code = str(details.status).lower(), details.driver_exit_code
        fields = (details.metadata or {}).items()
        exit_code = code if code is None or code >= 0 else 128 - code
        return cls(
            details.submission_id,
            status,
            exit_code if status == "failed" and exit_code else EXIT_STATUSES.get(status),
            (details.start_time or 0) / 1000,
            {
                key.removeprefix(METADATA_PREFIX): text
                for key, text in fields
                if key.startswith(METADATA_PREFIX)
            },
            details.message if status == "failed" and code is None else None,
            details.driver_node_id,
        )


def given_address(address: str | None) -> str | None:
    """Return `address`, or else a URL from the variables that Ray's own tools read, or None."""
    inherited = (os.environ.get(name, "") for name in ADDRESS_VARIABLES)
    return address or next((url for url in inherited if url.startswith("http")), None)


class JobsClient:
    """A connection to the Jobs API at a cluster's dashboard address."""

    def __init__(self, address: str | None) -> None:
        self.address = _url(given_address(address) or DEFAULT_ADDRESS)
        # Ray prefers these variables to the address that it is given.
        with self._translate_errors(), environment(dict.fromkeys(ADDRESS_VARIABLES, "")):
            self._client = _client(self.address)

    def check(self) -> None:
        """Raise if the cluster's version of Python or Ray cannot run Sparring."""
        with self._translate_errors():
            versions = self._get("/api/v0/cluster_metadata").json()["data"]
        requirements.check_versions(versions["pythonVersion"], versions["rayVersion"])

    def submit(
        self,
        name: str,
        arguments: Sequence[str],
        files: Path,
        notes: Mapping[str, str],
        variables: Mapping[str, str],
    ) -> str:
        """Run `python ARGUMENTS` on the head node, and return the job's id.

        This version of Sparring goes with it, and the folder `files` is its working directory.
        """
        # By default, Ray would leave out a user's file that lies under a folder such as `venv`.
        no_excludes = {"RAY_OVERRIDE_RUNTIME_ENV_DEFAULT_EXCLUDES": ""}
        with (
            tempfile.TemporaryDirectory() as scratch,
            environment(no_excludes),
            self._translate_errors(),
        ):
            runtime = {
                "working_dir": str(files),
                # Apart from the user's files, so that compiled code lasts from job to job.
                "py_modules": list(map(str, package.copy_package(Path(scratch)))),
                "env_vars": {"RAY_JOB_STOP_WAIT_TIME_S": str(STOP_SECONDS), **variables},
            }
            return str(
                self._client.submit_job(
                    entrypoint=shlex.join(["exec", "python", *arguments]),
                    submission_id=f"{name}-{secrets.token_hex(3)}",
                    runtime_env=runtime,
                    metadata={METADATA_PREFIX + key: text for key, text in notes.items()},
                )
            )

    def jobs(self) -> list[Job]:
        """Return the jobs that have Sparring's metadata, newest first."""
        with self._translate_errors():
            jobs = [Job.of(details) for details in self._client.list_jobs()]
        return sorted((job for job in jobs if job.notes), key=lambda job: -job.started)

    def job(self, job_id: str) -> Job:
        with self._translate_errors():
            return Job.of(self._client.get_job_info(job_id))

    def log(self, job_id: str, follow: bool = True) -> Iterator[str]:
        """Yield the lines of a job's log. With `follow`, go on until the job ends."""
        offset, last_answer = 0, time.monotonic()
        while True:
            try:
                is_last = not follow or self.job(job_id).exit_status is not None
                with self._translate_errors():
                    text = self._client.get_job_logs(job_id)
            except OutageError:
                if not follow or time.monotonic() - last_answer > OUTAGE_SECONDS:
                    raise
                time.sleep(1)
                continue
            end = len(text) if is_last else text.rfind("\n") + 1
            yield from text[offset:end].removesuffix("\n").split("\n") if end > offset else ()
            if is_last:
                return
            offset, last_answer = max(offset, end), time.monotonic()
            time.sleep(0.5 + len(text) / 100_000)  # each answer holds the whole log

    def stop(self, job_id: str) -> Job:
        """Ask a job to save and stop, and wait until it has."""
        with self._translate_errors():
            self._client.stop_job(job_id)
        deadline = time.monotonic() + STOP_SECONDS + OUTAGE_SECONDS
        while (job := self.job(job_id)).exit_status is None and time.monotonic() < deadline:
            time.sleep(0.25)
        return job

    def delete(self, job_id: str) -> None:
        """Stop a job, and delete Ray's record of it."""
        self.stop(job_id)
        with self._translate_errors():
            self._client.delete_job(job_id)

    def download(self, job_id: str, name: str, target: Path) -> None:
        """Download a file from the log folder of the job's node. Ray serves no other folder."""
        query = f"node_id={self.job(job_id).node}&filename={quote(name)}&lines=-1&timeout=86400"
        with target.open("wb") as file, self._translate_errors():
            for chunk in self._get(f"/api/v0/logs/file?{query}", stream=True).iter_content(2**20):
                file.write(chunk)

    def _get(self, path: str, **options: Any) -> Any:
        """Send a GET to an endpoint that Ray's client has no method for.

        The client's private method is used for safety, so that Ray alone handles the token.
        """
        response = self._client._do_request("GET", path, **options)
        response.raise_for_status()
        return response

    @contextlib.contextmanager
    def _translate_errors(self) -> Iterator[None]:
        """Turn a failure of Ray's client into a `ServiceError` that names the cause and the fix."""
        import requests
        from ray.exceptions import AuthenticationError

        where = without_password(self.address)
        try:
            yield
        except AuthenticationError:
            raise ServiceError(
                f"The cluster at {where} needs its token. Put it in RAY_AUTH_TOKEN or "
                "~/.ray/auth_token, or set RAY_AUTH_MODE=disabled if the cluster has none."
            ) from None
        except (ConnectionError, requests.ConnectionError, requests.Timeout):
            raise OutageError(
                f"No Ray cluster answers at {where}.\nGive its dashboard as --address "
                "http://HOST:8265. Its nodes need Sparring with the extra `cluster`."
            ) from None
        except (KeyError, RuntimeError, ValueError, requests.RequestException) as error:
            cause = without_password(str(error)).strip(" .\n").rpartition("\n")[2][:300]
            raise ServiceError(f"Cannot use Ray's Jobs API at {where}: {cause}.") from None


def _url(address: str) -> str:
    """Return a dashboard's address as a URL, or raise if it cannot be one."""
    url = address if "://" in address else f"http://{address}"
    with contextlib.suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url.rstrip("/")
    raise ServiceError(f"{address!r} is not a dashboard's address, such as http://HOST:8265.")


def _client(address: str) -> Any:
    """Return Ray's `JobSubmissionClient`, with timeouts and without its progress messages.

    It has no setting for a timeout, so a private method is overridden. This is for safety: a head
    node that stops answering would hang the command for ever.
    """
    import requests

    requests.head(address, timeout=TIMEOUT)  # Ray would ask for a token even if nobody is there
    from ray.job_submission import JobSubmissionClient

    class ClientWithTimeout(JobSubmissionClient):
        def _do_request(self, *arguments: Any, **options: Any) -> Any:
            return super()._do_request(*arguments, timeout=TIMEOUT, **options)

    for name in ("dashboard.modules.dashboard_sdk", "_private.runtime_env.packaging"):
        logging.getLogger(f"ray.{name}").setLevel(logging.ERROR)
    return ClientWithTimeout(address)
