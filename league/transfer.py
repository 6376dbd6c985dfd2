"""Moving the folder of a run or a tournament between machines, whole or not at all."""

import contextlib
import shutil
import sqlite3
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

from sparring.envs.errors import InputError
from sparring.infra.mirror import is_plain
from sparring.infra.signals import undisturbed
from sparring.league.folders import contents, empty, files_in, room_in, sole_writer
from sparring.league.store import FILE, Store
from sparring.players.runs import INDEX


def pack(folder: Path, archive: Path) -> None:
    """The run may be going on. So what names a snapshot is read before the snapshots are listed."""
    with zipfile.ZipFile(archive, "w") as packed, tempfile.TemporaryDirectory() as scratch:
        with contextlib.suppress(FileNotFoundError):
            packed.writestr(INDEX, (folder / INDEX).read_bytes())
        with Store(folder) as store, contextlib.closing(sqlite3.connect(f"{scratch}/db")) as copy:
            store.copy_to(copy)
        packed.write(f"{scratch}/db", FILE, zipfile.ZIP_DEFLATED, compresslevel=1)
        for name in files_in(folder, but=(INDEX, FILE)):
            with (
                contextlib.suppress(FileNotFoundError),  # thinned out, or being replaced
                (folder / name).open("rb") as source,
                packed.open(name, "w", force_zip64=True) as target,
            ):
                shutil.copyfileobj(source, target)


def unpack(archive: Path, folder: Path) -> None:
    try:
        with zipfile.ZipFile(archive) as packed:
            if not all(map(is_plain, packed.namelist())):
                raise zipfile.BadZipFile("it has files from outside a run")
            packed.extractall(folder)
    except zipfile.BadZipFile as error:
        raise InputError(f"The run arrived damaged: {error}. Try again.") from None


def check_replaceable(folder: Path, force: bool) -> None:
    if not contents(folder):
        return
    if not (folder / FILE).exists():
        raise InputError(f"{folder} exists, and is not a run. Name another --home.")
    if not force:
        raise InputError(f"{folder} exists. Add --force to replace it, or name another --home.")


@contextlib.contextmanager
def receiving(folder: Path, force: bool = False) -> Iterator[Path]:
    """An empty folder to fill, whose files then take the place of those in `folder`."""
    check_replaceable(folder, force)
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(prefix=".arriving-", dir=folder.parent)
    except OSError as error:
        raise InputError(f"Cannot write to {folder.parent}: {error.strerror}.") from None
    with scratch, room_in(folder.parent):
        staged = Path(scratch.name, "run")  # one level down, where no command takes it for a run
        staged.mkdir()
        yield staged
        Store(staged).close()
        with sole_writer(folder), undisturbed():
            check_replaceable(folder, force)
            empty(folder, FILE)
            for path in sorted(contents(staged), key=lambda path: path.name != FILE):
                shutil.move(path, folder / path.name)
