"""Claiming the folder of a run or a tournament."""

import contextlib
import shutil
from collections.abc import Iterator
from pathlib import Path

import filelock

from sparring.envs.errors import InputError

LOCK = ".lock"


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
        yield
    finally:
        lock.release()


def contents(folder: Path) -> list[Path]:
    """What a folder holds besides its lock. Nothing, if there is no such folder."""
    return [path for path in folder.glob("*") if path.name != LOCK]


def empty(folder: Path, last: str) -> None:
    """Delete the contents. `last` goes last, so it still marks what an interruption leaves."""
    for path in sorted(contents(folder), key=lambda path: path.name == last):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()
