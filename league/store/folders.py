"""Locking, listing and clearing the folder of a run, a tournament or a sweep."""

import contextlib
import errno
import shutil
import sqlite3
from collections.abc import Collection, Iterator
from pathlib import Path

import filelock

from sparring.core.errors import InputError
from sparring.core.storage import PARTIAL_NAME

LOCK, SWEEP_FILE = ".lock", "sweep.json"
DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, "SQLITE_FULL", "SQLITE_IOERR_WRITE")


@contextlib.contextmanager
def lock_folder(folder: Path) -> Iterator[None]:
    """Keep other writers out of the folder, with a lock that dies with its process.

    A folder that does not exist is made, and is removed again if nothing gets written to it.
    """
    lock = filelock.FileLock(folder / LOCK, blocking=False)
    try:
        is_new = not folder.exists()
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except filelock.Timeout:
        raise InputError(
            f"Another process is writing to {folder}. Wait for it, or stop it."
        ) from None
    except OSError as error:
        raise unwritable(folder, error.strerror) from None
    try:
        for path in [*folder.glob(".*"), *folder.glob("snapshots/.*")]:
            if PARTIAL_NAME.fullmatch(path.name):
                _delete(path)  # left by a writer that was killed
        with explain_write_errors(folder):
            yield
    finally:
        if is_new and not contents(folder):
            with contextlib.suppress(OSError):
                (folder / LOCK).unlink()
                folder.rmdir()
        lock.release()


def unwritable(path: Path | str, cause: object) -> InputError:
    """Return the error for a file or folder that this user may not write to."""
    return InputError(f"Cannot write to {path}: {cause}. Make it writable, or work on a copy.")


@contextlib.contextmanager
def explain_write_errors(folder: Path) -> Iterator[None]:
    """Turn a full or read-only disk into an InputError. Writes are atomic, so nothing is lost."""
    try:
        yield
    except (OSError, sqlite3.OperationalError) as error:
        code = error.errno if isinstance(error, OSError) else error.sqlite_errorname
        if isinstance(error, OSError) and code in (errno.EACCES, errno.EROFS):
            path = Path(error.filename or folder)
            if PARTIAL_NAME.fullmatch(path.name):
                raise unwritable(path.parent, error.strerror) from None
            raise InputError(f"Cannot use {path}: {error.strerror}.") from None
        if str(code).startswith("SQLITE_READONLY"):
            raise unwritable(folder, "its database is read-only") from None
        if code not in DISK_FULL:
            raise
        raise InputError(
            f"There is no room left to write in {folder}. All that was saved is intact: free some "
            "space, and then resume or repeat the command."
        ) from None


def contents(folder: Path) -> list[Path]:
    """Return what a folder holds besides its lock and half-written files; nothing if absent."""
    return [p for p in folder.glob("*") if p.name != LOCK and not PARTIAL_NAME.fullmatch(p.name)]


def is_sweep(folder: Path) -> bool:
    return (folder / SWEEP_FILE).is_file()


def files_in(folder: Path, but: Collection[str] = ()) -> list[str]:
    """Return the names of the files that a copy of a run or a tournament needs."""
    paths = [*contents(folder), *contents(folder / "snapshots")]
    names = (p.relative_to(folder).as_posix() for p in paths if p.is_file() and not p.is_symlink())
    return sorted(name for name in names if name not in but and not name.endswith("-journal"))


def clear_folder(folder: Path, last: str) -> None:
    """Delete a folder's contents, ending with `last`, which marks what an interruption leaves."""
    for path in sorted(contents(folder), key=lambda path: path.name == last):
        _delete(path)


def _delete(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
