"""Shipping a user's files with a cluster job, which refers to them by their original paths.

A path that a job stores therefore means the same in the next job, and after the run is fetched. The
files lie in a folder on every node's import path. Outside a job that folder does not exist, and
paths are used unchanged.
"""

import functools
import importlib.util
import json
import os
import shutil
from collections.abc import Mapping
from pathlib import Path

FOLDER, MANIFEST = "sparring_shipped", "names.json"


def ship(files: Mapping[str, Path], parent: Path) -> None:
    """Copy `files` into a new folder in `parent`. It maps each path as written to its full path."""
    root = parent / FOLDER
    root.mkdir()
    for path in filter(Path.is_file, set(files.values())):  # a folder only gets its name
        _shipped_path(root, path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, _shipped_path(root, path))
    names = {written: str(path) for written, path in files.items()}
    (root / MANIFEST).write_text(json.dumps(names | {path: path for path in names.values()}))


def original_path(path: str | os.PathLike[str]) -> Path | None:
    """Return the file's absolute path on the user's machine, or None if it was not shipped."""
    name = _manifest()[1].get(str(path))
    return None if name is None else Path(name)


def local_path(path: str | os.PathLike[str]) -> Path:
    """Return the path at which this process can read the file: the shipped copy, if any."""
    name = original_path(path)
    return Path(path) if name is None else _shipped_path(_manifest()[0], name)


def in_job() -> bool:
    """Return whether this process belongs to a cluster job."""
    return _manifest()[0].name == FOLDER


def _shipped_path(root: Path, path: Path) -> Path:
    return root.joinpath("files", *path.parts[1:])


@functools.cache
def _manifest() -> tuple[Path, dict[str, str]]:
    """Return the folder of shipped files and its map of paths, which are empty outside a job."""
    spec = importlib.util.find_spec(FOLDER)
    if spec is None or not spec.submodule_search_locations:
        return Path(), {}
    root = Path(next(iter(spec.submodule_search_locations)))
    return root, json.loads((root / MANIFEST).read_text())
