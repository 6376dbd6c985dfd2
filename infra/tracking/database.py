"""MLflow's SQLite file: creating it, upgrading it, and fixing its paths after a home has moved.

MLflow migrates a database in place, without a lock and without a transaction. So here it migrates
a scratch copy, under a lock, and one transaction of SQLite's puts the result in place.
"""

import contextlib
import functools
import logging
import sqlite3
import tempfile
from collections.abc import Iterator
from pathlib import Path

import filelock

from sparring.infra.errors import ServiceError

BUSY_SECONDS = 30.0  # for which a connection waits for another's transaction

log = logging.getLogger(__name__)


def uri_of(path: Path) -> str:
    """Return the file's URI. SQLAlchemy 2.1 percent-encodes the path in it, and 2.0 does not."""
    from sqlalchemy import URL

    return URL.create("sqlite", database=str(path)).render_as_string()


def path_of(uri: str) -> Path | None:
    """Return the file that SQLAlchemy would open, or None if the URI is not that of a plain one."""
    from sqlalchemy import make_url

    url = make_url(uri) if uri.startswith("sqlite:///") else None
    if url is None or "uri" in url.query or url.database in (None, "", ":memory:"):
        return None
    return Path(str(url.database)).absolute()


def prepare(path: Path, artifact_root: str, may_upgrade: bool) -> None:
    """Create the database if it is absent, and back up and upgrade one of an older MLflow."""
    if _revision(path) == _revisions()[0]:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(path.with_name(f".{path.name}.lock")):
        if (revision := _revision(path)) == _revisions()[0]:
            return  # another process has done it meanwhile
        if revision is None:
            _create(path, artifact_root)
        elif revision not in _revisions():
            raise ServiceError(
                f"{path} was written by a newer MLflow than this one.\n"
                "Run `pip install --upgrade mlflow`, or move the file away to start afresh."
            )
        elif may_upgrade:
            _upgrade(path, revision)
        else:
            raise ServiceError(
                f"{path} was written by an older MLflow than this one.\n"
                f"Back it up, and run `mlflow db upgrade '{uri_of(path)}'`."
            )


def relocate_artifacts(path: Path, artifact_root: str) -> None:
    """Point a moved or copied home's database at its own artifacts. MLflow has no call for it."""
    stale = "SELECT experiment_id FROM experiments "
    stale += "WHERE artifact_location LIKE '%/mlflow-artifacts' AND artifact_location != ?1"
    with _connected(path) as db, db:
        if db.execute(stale, [artifact_root]).fetchall():
            for change in (
                "UPDATE runs SET artifact_uri = ?1 || '/' || run_uuid || '/artifacts'",
                "UPDATE experiments SET artifact_location = ?1",
            ):
                db.execute(f"{change} WHERE experiment_id IN ({stale})", [artifact_root])


@functools.cache
def _revisions() -> list[str]:
    """Return the schema revisions that the installed MLflow knows, the newest first."""
    from alembic.script import ScriptDirectory
    from mlflow.store.db.utils import _get_alembic_config

    scripts = ScriptDirectory.from_config(_get_alembic_config(""))
    return [script.revision for script in scripts.walk_revisions()]


def _revision(path: Path) -> str | None:
    """Return the schema's revision, or None if the database has never been completed.

    A complete one always holds the default experiment, which MLflow adds last.
    """
    if not path.exists():
        return None
    with _connected(path) as db:
        tables = {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
        if "experiments" not in tables or not db.execute("SELECT 1 FROM experiments").fetchall():
            return None
        return str(db.execute("SELECT max(version_num) FROM alembic_version").fetchone()[0])


def _create(path: Path, artifact_root: str) -> None:
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    if path.exists() and path.stat().st_size:
        _back_up(path, "incomplete")
    with _replacement(path) as scratch:
        SqlAlchemyStore(uri_of(scratch), artifact_root).engine.dispose()


def _upgrade(path: Path, revision: str) -> None:
    from mlflow.store.db import utils

    backup = _back_up(path, revision)
    log.warning("Upgrading %s, which an older MLflow wrote. Its backup is %s.", path, backup.name)
    with _replacement(path) as scratch:
        _copy(path, scratch)
        utils._upgrade_db(engine := utils.create_sqlalchemy_engine(uri_of(scratch)))
        engine.dispose()


def _back_up(path: Path, label: str) -> Path:
    _copy(path, backup := path.with_name(f"{path.name}.{label}.bak"))
    return backup


@contextlib.contextmanager
def _replacement(path: Path) -> Iterator[Path]:
    """Yield the path of a scratch database, whose content replaces that of `path` at the end."""
    with tempfile.TemporaryDirectory() as folder:
        yield (scratch := Path(folder, path.name))
        _copy(scratch, path)


def _copy(source: Path, target: Path) -> None:
    """Copy a database in one transaction, which is safe while others have either one open."""
    with _connected(source) as reader, _connected(target) as writer:
        reader.backup(writer)


def _connected(path: Path) -> contextlib.closing[sqlite3.Connection]:
    return contextlib.closing(sqlite3.connect(path, timeout=BUSY_SECONDS))
