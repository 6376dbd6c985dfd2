"""A user's files in a cluster's job, where they keep the names that they have at the user's end.

So what a job stores means the same in the next job, and once the run is fetched. The files lie in
a folder on every node's import path. Outside a job there is none, and a path is only a path.
"""

import functools
import importlib.util
import json
import os
import shutil
from collections.abc import Mapping
from pathlib import Path

FOLDER, NAMES = "sparring_shipped", "names.json"


def ship(files: Mapping[str, Path], parent: Path) -> None:
    """Make that folder in `parent`. `files` has the full path for each way of writing one."""
    root = parent / FOLDER
    root.mkdir()
    for path in set(files.values()):
        _inside(root, path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, _inside(root, path))
    names = {written: str(path) for written, path in files.items()}
    (root / NAMES).write_text(json.dumps(names | {path: path for path in names.values()}))


def full_name(path: str | os.PathLike[str]) -> Path | None:
    """The full path at the user's end, if the file was shipped."""
    name = _cargo()[1].get(str(path))
    return None if name is None else Path(name)


def located(path: str | os.PathLike[str]) -> Path:
    """Where to read it here."""
    name = full_name(path)
    return Path(path) if name is None else _inside(_cargo()[0], name)


def in_job() -> bool:
    return _cargo()[0].name == FOLDER


def _inside(root: Path, path: Path) -> Path:
    return root.joinpath("files", *path.parts[1:])


@functools.cache
def _cargo() -> tuple[Path, dict[str, str]]:
    spec = importlib.util.find_spec(FOLDER)
    if spec is None or not spec.submodule_search_locations:
        return Path(), {}
    root = Path(next(iter(spec.submodule_search_locations)))
    return root, json.loads((root / NAMES).read_text())
