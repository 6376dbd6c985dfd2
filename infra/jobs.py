"""A Ray cluster's Jobs API, with errors that say what to do."""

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

from sparring.infra import fit, parcel
from sparring.infra.cluster import environment
from sparring.infra.errors import OutageError, ServiceError
from sparring.infra.tracking import without_password

USUAL_ADDRESS = "http://127.0.0.1:8265"
ADDRESS_VARIABLES = ("RAY_API_SERVER_ADDRESS", "RAY_ADDRESS")
PREFIX = "sparring."  # of our keys in a job's metadata
TIMEOUT = 10, 120  # seconds to connect, and to wait for an answer
STOP_SECONDS = 300  # for a stopped job to save. Ray's own 3 are too few
PATIENCE_SECONDS = 60  # with a cluster that goes silent while its log is followed
EXIT_STATUSES = {"succeeded": 0, "failed": 1, "stopped": 130}


@dataclass(frozen=True)
class Job:
    job_id: str
    status: str
    """pending, running, succeeded, failed or stopped."""
    exit_status: int | None
    """As the command's would be, once the job has ended."""
    started: float
    notes: dict[str, str]
    """What was said about it at submission."""
    failure: str | None
    """Ray's word on a job that failed for another reason than its command."""
    node: str | None

    @classmethod
    def of(cls, details: Any) -> "Job":
        status, code = str(details.status).lower(), details.driver_exit_code
        fields = (details.metadata or {}).items()
        own = code if code is None or code >= 0 else 128 - code
        return cls(
            details.submission_id,
            status,
            own if status == "failed" and own else EXIT_STATUSES.get(status),
            (details.start_time or 0) / 1000,
            {key.removeprefix(PREFIX): text for key, text in fields if key.startswith(PREFIX)},
            details.message if status == "failed" and code is None else None,
            details.driver_node_id,
        )


def given_address(address: str | None) -> str | None:
    """The option's, or else a URL in the variables that Ray's own tools read."""
    inherited = (os.environ.get(name, "") for name in ADDRESS_VARIABLES)
    return address or next((url for url in inherited if url.startswith("http")), None)


class Cluster:
    def __init__(self, address: str | None) -> None:
        self.address = _url(given_address(address) or USUAL_ADDRESS)
        with self._blamed(), environment(dict.fromkeys(ADDRESS_VARIABLES, "")):  # or they would win
            self._client = _client(self.address)

    def check(self) -> None:
        with self._blamed():
            versions = self._get("/api/v0/cluster_metadata").json()["data"]
        fit.check_versions(versions["pythonVersion"], versions["rayVersion"])

    def submit(
        self,
        name: str,
        words: Sequence[str],
        files: Path,
        notes: Mapping[str, str],
        variables: Mapping[str, str],
    ) -> str:
        """Run `python words` on the head node, with this Sparring and with `files` to import."""
        whole = {"RAY_OVERRIDE_RUNTIME_ENV_DEFAULT_EXCLUDES": ""}  # even what is under a `venv`
        with tempfile.TemporaryDirectory() as scratch, environment(whole), self._blamed():
            runtime = {
                "working_dir": str(files),
                # Apart from the user's files, so that compiled code lasts from job to job.
                "py_modules": list(map(str, parcel.lay_out(Path(scratch)))),
                "env_vars": {"RAY_JOB_STOP_WAIT_TIME_S": str(STOP_SECONDS), **variables},
            }
            return str(
                self._client.submit_job(
                    entrypoint=shlex.join(["exec", "python", *words]),
                    submission_id=f"{name}-{secrets.token_hex(3)}",
                    runtime_env=runtime,
                    metadata={PREFIX + key: text for key, text in notes.items()},
                )
            )

    def jobs(self) -> list[Job]:
        """Those with notes of ours, newest first."""
        with self._blamed():
            jobs = [Job.of(details) for details in self._client.list_jobs()]
        return sorted((job for job in jobs if job.notes), key=lambda job: -job.started)

    def job(self, job_id: str) -> Job:
        with self._blamed():
            return Job.of(self._client.get_job_info(job_id))

    def log(self, job_id: str, follow: bool = True) -> Iterator[str]:
        """Its lines. With `follow`, as they come, until the job ends."""
        seen, heard = 0, time.monotonic()
        while True:
            try:
                is_last = not follow or self.job(job_id).exit_status is not None
                with self._blamed():
                    text = self._client.get_job_logs(job_id)
            except OutageError:
                if not follow or time.monotonic() - heard > PATIENCE_SECONDS:
                    raise
                time.sleep(1)
                continue
            end = len(text) if is_last else text.rfind("\n") + 1
            yield from text[seen:end].removesuffix("\n").split("\n") if end > seen else ()
            if is_last:
                return
            seen, heard = max(seen, end), time.monotonic()
            time.sleep(0.5 + len(text) / 100_000)  # each answer holds the whole log

    def stop(self, job_id: str) -> Job:
        """Ask it to save and stop, and wait until it has."""
        with self._blamed():
            self._client.stop_job(job_id)
        deadline = time.monotonic() + STOP_SECONDS + PATIENCE_SECONDS
        while (job := self.job(job_id)).exit_status is None and time.monotonic() < deadline:
            time.sleep(0.25)
        return job

    def forget(self, job_id: str) -> None:
        self.stop(job_id)
        with self._blamed():
            self._client.delete_job(job_id)

    def download(self, job_id: str, name: str, target: Path) -> None:
        """A file in the log folder of the job's node, which is all that Ray's server hands out."""
        query = f"node_id={self.job(job_id).node}&filename={quote(name)}&lines=-1&timeout=86400"
        with target.open("wb") as file, self._blamed():
            for chunk in self._get(f"/api/v0/logs/file?{query}", stream=True).iter_content(2**20):
                file.write(chunk)

    def _get(self, path: str, **options: Any) -> Any:
        response = self._client._do_request("GET", path, **options)
        response.raise_for_status()
        return response

    @contextlib.contextmanager
    def _blamed(self) -> Iterator[None]:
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
    url = address if "://" in address else f"http://{address}"
    with contextlib.suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url.rstrip("/")
    raise ServiceError(f"{address!r} is not a dashboard's address, such as http://HOST:8265.")


def _client(address: str) -> Any:
    import requests

    requests.head(address, timeout=TIMEOUT)  # Ray would ask for a token even if nobody is there
    from ray.job_submission import JobSubmissionClient

    class Impatient(JobSubmissionClient):
        def _do_request(self, *arguments: Any, **options: Any) -> Any:
            return super()._do_request(*arguments, timeout=TIMEOUT, **options)

    for name in ("dashboard.modules.dashboard_sdk", "_private.runtime_env.packaging"):
        logging.getLogger(f"ray.{name}").setLevel(logging.ERROR)
    return Impatient(address)
