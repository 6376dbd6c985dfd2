"""Claiming the folder of a run or a tournament."""

import contextlib
import errno
import shutil
import sqlite3
from collections.abc import Collection, Iterator
from pathlib import Path

import filelock

from sparring.envs.errors import InputError
from sparring.players.storage import PARTIAL

LOCK = ".lock"
FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, "SQLITE_FULL", "SQLITE_IOERR_WRITE")


@contextlib.contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Make the folder if need be, and keep other writers out. The lock dies with its process."""
    lock = filelock.FileLock(folder / LOCK, blocking=False)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except filelock.Timeout:
        raise InputError(
            f"Another process is writing to {folder}. Wait for it, or stop it."
        ) from None
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from None
    try:
        for path in [*folder.glob(".*"), *folder.glob("snapshots/.*")]:
            if PARTIAL.fullmatch(path.name):
                path.unlink(missing_ok=True)  # left by a writer that was killed
        with room_in(folder):
            yield
    finally:
        lock.release()


@contextlib.contextmanager
def room_in(folder: Path) -> Iterator[None]:
    """Say so if the disk is full or refuses. A write is whole or absent, so nothing is harmed."""
    try:
        yield
    except (OSError, sqlite3.OperationalError) as error:
        code = error.errno if isinstance(error, OSError) else error.sqlite_errorname
        if isinstance(error, OSError) and code in (errno.EACCES, errno.EROFS):
            raise InputError(f"Cannot use {error.filename or folder}: {error.strerror}.") from None
        if code not in FULL:
            raise
        raise InputError(
            f"There is no room left to write in {folder}. All that was saved is intact: free some "
            "space, and then resume or repeat the command."
        ) from None


def contents(folder: Path) -> list[Path]:
    """What a folder holds besides its lock and half-written files. Nothing, if it is absent."""
    return [p for p in folder.glob("*") if p.name != LOCK and not PARTIAL.fullmatch(p.name)]


def files_in(folder: Path, but: Collection[str] = ()) -> list[str]:
    """The names of the files that a copy of a run or a tournament needs."""
    paths = [*contents(folder), *contents(folder / "snapshots")]
    names = (p.relative_to(folder).as_posix() for p in paths if p.is_file() and not p.is_symlink())
    return sorted(name for name in names if name not in but and not name.endswith("-journal"))


def empty(folder: Path, last: str) -> None:
    """Delete the contents. `last` goes last, so it still marks what an interruption leaves."""
    for path in sorted(contents(folder), key=lambda path: path.name == last):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()
