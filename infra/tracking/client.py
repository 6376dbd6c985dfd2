"""Connecting to MLflow: its tracking URI, its client, and errors that say what to do."""

import contextlib
import logging
import os
import re
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from sparring.infra.errors import OutageError, ServiceError
from sparring.infra.tracking import database

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.store.artifact.artifact_repo import ArtifactRepository

URI, DATABASE = "MLFLOW_TRACKING_URI", "mlflow.db"
# By default MLflow sends telemetry, and fetches a catalogue of language models.
NO_TELEMETRY = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
TIMEOUT, S3_ENDPOINT = "MLFLOW_HTTP_REQUEST_TIMEOUT", "MLFLOW_S3_ENDPOINT_URL"
# By default, it retries a server or a bucket that is down for minutes, and prints to the terminal.
CLIENT_DEFAULTS = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "AWS_MAX_ATTEMPTS": "2",
    TIMEOUT: "20",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}
# The fix for an S3 store's failure, by a pattern of its text. MLflow keeps no more than that text.
S3_FIXES = {
    r"\bboto(3|core)\b": "Install Sparring's `s3` extra, or boto3, where the command runs.",
    r"locate credentials|Partial credentials|request signature|Access Key Id|Access Denied": (
        "Check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and what they may do in the bucket."
    ),
    r"bucket does not exist": f"Create the bucket, or check {S3_ENDPOINT}.",
    r"endpoint URL|Invalid endpoint": f"Check {S3_ENDPOINT}, and that the store is up.",
}


class ArtifactError(ServiceError):
    """MLflow answers, but its artifact store fails."""


def has_tracking_uri() -> bool:
    """Return whether MLFLOW_TRACKING_URI is set, so that MLflow is not the home's own file."""
    return bool(os.environ.get(URI))


def tracking_uri(home: Path) -> str:
    """Return MLFLOW_TRACKING_URI, or else the URI of the home's SQLite database."""
    return os.environ.get(URI) or database.uri_of(home / DATABASE)


def artifact_root(home: Path) -> str:
    return (home / "mlflow-artifacts").as_uri()


def is_server(uri: str) -> bool:
    """Return whether a tracking URI is that of a server, and not of a database or a folder."""
    return uri.startswith(("http://", "https://", "databricks"))


def without_password(text: str) -> str:
    """Mask the password in any URL in the text."""
    return re.sub(r"(://[^/:@]*):[^/]*@", r"\1:***@", text)


def client_for(home: Path) -> "MlflowClient":
    """Return a client, after making sure that an SQLite database is ready for it."""
    with translate_errors(home):
        from mlflow import MlflowClient

        for library in ("mlflow", "urllib3.connectionpool"):  # whatever they log, they raise too
            logging.getLogger(library).setLevel(logging.CRITICAL)
        uri, root = tracking_uri(home), artifact_root(home)
        path = database.path_of(uri)
        if not has_tracking_uri() and path != (home / DATABASE).absolute():
            raise ServiceError(
                f"This SQLAlchemy cannot open a file in {home}.\n"
                "Run `pip install --upgrade sqlalchemy`, or name a --home without a question mark."
            )
        if path:
            database.prepare(path, root, may_upgrade=not has_tracking_uri())
        if not has_tracking_uri():
            database.relocate_artifacts(home / DATABASE, root)
        return MlflowClient(uri)


def writing_client_for(home: Path) -> "MlflowClient":
    """Return a client, after making the home or refusing one that cannot be written."""
    check_writable(home)
    with translate_errors(home):
        home.mkdir(parents=True, exist_ok=True)
    return client_for(home)


def check_writable(home: Path) -> None:
    """Refuse a home in which MLflow's files cannot be written."""
    for path in (home,) if has_tracking_uri() else (home, home / DATABASE):
        if path.exists() and not os.access(path, os.W_OK):
            raise ServiceError(f"{path} is read-only. Make it writable, or name another --home.")


def artifacts_of(client: "MlflowClient", run_id: str) -> "ArtifactRepository":
    """Return a run's artifact store. The client would remember where it was before a move."""
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

    if (uri := client.get_run(run_id).info.artifact_uri).startswith("s3:"):
        _set_s3_timeouts()
    return get_artifact_repository(uri, client.tracking_uri)


def _set_s3_timeouts() -> None:
    """Give boto3's default session, which MLflow uses, the timeout of MLflow's own requests.

    No variable sets it. A session that the user's code has made is left as it is.
    """
    import boto3
    import botocore.config
    import botocore.session

    if boto3.DEFAULT_SESSION is None:
        seconds = int(os.environ.get(TIMEOUT, CLIENT_DEFAULTS[TIMEOUT]))
        session = botocore.session.get_session()
        config = botocore.config.Config(connect_timeout=seconds, read_timeout=seconds)
        session.set_default_client_config(config)
        boto3.setup_default_session(botocore_session=session)


@contextlib.contextmanager
def suppress_errors(*codes: str) -> Iterator[None]:
    """Suppress the errors of MLflow that have one of these codes."""
    from mlflow import MlflowException

    try:
        yield
    except MlflowException as error:
        if error.error_code not in codes:
            raise


@contextlib.contextmanager
def translate_errors(home: Path, artifacts: bool = False) -> Iterator[None]:
    """Turn a failure of MLflow into a `ServiceError`, or an `OutageError` if it may well pass.

    With `artifacts`, the block moves files, and any other failure is an `ArtifactError`.
    Every use of MLflow begins here, since importing it already starts its telemetry.
    """
    os.environ.update({**CLIENT_DEFAULTS, **os.environ, **NO_TELEMETRY})
    from mlflow import MlflowException
    from sqlalchemy.exc import SQLAlchemyError

    try:
        yield
    except ServiceError:
        raise
    except Exception as error:
        # Each kind of artifact store raises the errors of its own library.
        known = MlflowException | SQLAlchemyError | sqlite3.Error | OSError
        if not (has_tracking_uri() or artifacts or isinstance(error, known)):
            raise
        raise _service_error(error, home, artifacts) from None


def _service_error(error: Exception, home: Path, artifacts: bool) -> ServiceError:
    """Return an error that names the cause on one line, and the fix on the next."""
    cause, path = _cause(error), home / DATABASE
    if "/mlflow-artifacts/" in cause and (failure := _proxy_failure(str(error))):
        return ArtifactError(
            f"Cannot use MLflow's artifact store: {failure}.\n"
            "Check the server's log, and that the server can reach the store and has its keys."
        )
    if is_server(tracking_uri(home)) and cause.startswith("API request to http"):
        return OutageError(f"Cannot use MLflow: {cause}.\nCheck {URI}.")
    if artifacts:
        fix = "Check its address and your credentials."
        fix = "Install that package." if isinstance(error, ImportError) else fix
        fix = next((text for pattern, text in S3_FIXES.items() if re.search(pattern, cause)), fix)
        return ArtifactError(f"Cannot use MLflow's artifact store: {cause}.\n{fix}")
    # The subclasses of this error do not mean damage.
    if not has_tracking_uri() and type(error) is sqlite3.DatabaseError:
        return ServiceError(f"{path} is damaged: {cause}.\nMove it away to start afresh.")
    return ServiceError(
        f"Cannot use MLflow: {cause}.\nCheck {URI if has_tracking_uri() else path}."
    )


def _proxy_failure(text: str) -> str | None:
    """Return how a server that proxies artifacts failed, or None if its store is not to blame."""
    if found := re.search(r'"message": "(Failed to list artifacts in [^"]*?)\.?"', text):
        return found[1]
    # After a 500 the server closes the connection, so that is often all that the retry sees.
    if re.search(r"too many 500 error|Connection aborted|Connection broken|Broken pipe", text):
        return "the server fails to read or write it"
    return "the server takes too long to read or write it" if "Read timed out" in text else None


def _cause(error: Exception) -> str:
    """Return the line of an error's text that says what went wrong, without any password."""
    # MLflow begins a failed download with two lines of headings, and boto3 an upload with paths.
    text = re.sub(r"^The following failures .*\n##### File .* #####\n", "", str(error))
    text = re.sub(r"^(Failed to upload) .* to ([^/]+)/.* operation[^:]*:", r"\1 to s3://\2:", text)
    line = text.partition("\n")[0].partition(" with exception ")[0]
    return without_password(line[:300].rstrip("."))
