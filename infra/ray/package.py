"""Copying the running version of Sparring, as a wheel would install it, to upload with a job."""

import importlib.util
import shutil
from importlib import metadata
from pathlib import Path

FOLDERS = ("configs", "core", "envs", "infra", "league", "players", "trainers")


def copy_package(parent: Path) -> list[Path]:
    """Copy the package and its metadata into `parent`, and return the two folders.

    It works alike from a checkout and from an installation.
    """
    package, ignored = parent / "sparring", shutil.ignore_patterns("__pycache__", ".*")
    for name in ("sparring", *(f"sparring.{folder}" for folder in FOLDERS)):
        spec = importlib.util.find_spec(name)
        assert spec is not None
        assert spec.origin is not None
        target = parent.joinpath(*name.split("."))
        if not target.exists():  # an installation has the folders inside the package
            shutil.copytree(Path(spec.origin).parent, target, ignore=ignored)

    installed = metadata.distribution("sparring")
    dist_info = parent / f"sparring-{installed.version}.dist-info"
    dist_info.mkdir()
    text = installed.read_text("METADATA") or installed.read_text("PKG-INFO") or ""
    (dist_info / "METADATA").write_text(text, encoding="utf-8")
    return [package, dist_info]
