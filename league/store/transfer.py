"""Moving the folder of a run, a tournament or a sweep between machines, whole or not at all."""

import contextlib
import logging
import shutil
import sqlite3
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from sparring.core.errors import InputError
from sparring.core.storage import partial_path
from sparring.infra.signals import defer_signals
from sparring.infra.tracking.client import has_tracking_uri
from sparring.infra.tracking.mirror import find_mirrored_run, is_safe_name
from sparring.league.store.database import FILE, Store
from sparring.league.store.folders import (
    clear_folder,
    contents,
    explain_write_errors,
    files_in,
    is_sweep,
    lock_folder,
    unwritable,
)
from sparring.players.snapshots.runs import INDEX

log = logging.getLogger(__name__)


def is_transferable(folder: Path) -> bool:
    return (folder / FILE).is_file() or is_sweep(folder)


def pack(folder: Path, archive: Path | BinaryIO) -> None:
    """Write a run's folder into a zip archive.

    The run may be training, so the files that name snapshots are read before those are listed.
    """
    with zipfile.ZipFile(archive, "w") as packed, tempfile.TemporaryDirectory() as scratch:
        with contextlib.suppress(FileNotFoundError):
            packed.writestr(INDEX, (folder / INDEX).read_bytes())
        if not is_sweep(folder):
            with Store(folder) as store, contextlib.closing(sqlite3.connect(f"{scratch}/db")) as db:
                store.copy_to(db)
            packed.write(f"{scratch}/db", FILE, zipfile.ZIP_DEFLATED, compresslevel=1)
        for name in files_in(folder, but=(INDEX, FILE)):
            with (
                contextlib.suppress(FileNotFoundError),  # pruned, or being replaced
                (folder / name).open("rb") as source,
                packed.open(name, "w", force_zip64=True) as target,
            ):
                shutil.copyfileobj(source, target)


def copy_for_upload(store: Store, names: Iterable[str]) -> Path:
    """Return a new folder with these files of a run as they are now, which the caller must delete.

    Snapshots never change, so it only links to their folder.
    """
    copy = partial_path(store.folder / "upload")
    copy.mkdir()
    (copy / "snapshots").symlink_to(Path("..", "snapshots"))
    with contextlib.closing(sqlite3.connect(copy / FILE)) as database:
        store.copy_to(database)
    for name in names:
        if name != FILE and not name.startswith("snapshots/"):
            shutil.copyfile(store.folder / name, copy / name)
    return copy


def unpack(archive: Path | BinaryIO, folder: Path) -> None:
    """Extract an archive that `pack` wrote, refusing any file from outside a run."""
    try:
        with zipfile.ZipFile(archive) as packed:
            if not all(map(is_safe_name, packed.namelist())):
                raise zipfile.BadZipFile("it has files from outside a run")
            packed.extractall(folder)
    except zipfile.BadZipFile as error:
        raise InputError(f"The run arrived damaged: {error}. Try again.") from None


def update(archive: BinaryIO, folder: Path, first: str) -> None:
    """Bring a run's folder up to a later archive of that run, so that a crash leaves it whole.

    The files arrive in the order in which a run writes them: `first`, snapshots, league, index.
    """
    with lock_folder(folder):
        staged = partial_path(folder / "arriving")
        unpack(archive, staged)
        (folder / "snapshots").mkdir(exist_ok=True)
        names = sorted(files_in(staged), key=lambda n: (n != first, n == INDEX, n == FILE))
        for name in names:
            (staged / name).replace(folder / name)
        for name in files_in(folder, but=names):
            if name.startswith("snapshots/"):  # which the pool has pruned
                (folder / name).unlink()
        shutil.rmtree(staged)


def check_replaceable(folder: Path, force: bool) -> None:
    """Raise InputError unless the folder is empty, or holds a run and `force` is given."""
    if not contents(folder):
        return
    if not is_transferable(folder):
        raise InputError(f"{folder} exists, and is not a run. Name another --home.")
    if not force:
        raise InputError(f"{folder} exists. Add --force to replace it, or name another --home.")


@contextlib.contextmanager
def staging_folder(folder: Path, force: bool = False) -> Iterator[Path]:
    """Yield an empty folder to fill, whose files then replace those in `folder`."""
    check_replaceable(folder, force)
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(prefix=".arriving-", dir=folder.parent)
    except OSError as error:
        raise unwritable(folder.parent, error.strerror) from None
    with scratch, explain_write_errors(folder.parent):
        staged = Path(scratch.name, "run")  # one level down, where no command takes it for a run
        staged.mkdir()
        yield staged
        if not is_sweep(staged):
            Store(staged).close()
        with lock_folder(folder), defer_signals():
            check_replaceable(folder, force)
            clear_folder(folder, FILE)
            for path in sorted(contents(staged), key=lambda path: path.name != FILE):
                shutil.move(path, folder / path.name)


def restore_from_mirror(folder: Path, check: Callable[[Path], None]) -> None:
    """If the home lacks the folder and a shared MLflow has it, bring it back from there.

    `check` sees the copy first. If it raises, nothing is left behind.
    """
    if not has_tracking_uri() or contents(folder):
        return
    if copy := find_mirrored_run(folder.parent, folder.name):
        with staging_folder(folder) as staged:
            copy.download(staged)
            check(staged)
        log.warning("%s was not in this home, so it is taken from %s.", folder.name, copy)
