"""This very version of Sparring, laid out as a wheel would install it, for a job to take along."""

import importlib.util
import shutil
from importlib import metadata
from pathlib import Path

FOLDERS = ("configs", "envs", "infra", "league", "players", "trainers")


def lay_out(parent: Path) -> list[Path]:
    """Copy the package and its metadata into `parent`, from a checkout or an installation."""
    package, unwanted = parent / "sparring", shutil.ignore_patterns("__pycache__", ".*")
    for name in ("sparring", *(f"sparring.{folder}" for folder in FOLDERS)):
        spec = importlib.util.find_spec(name)
        assert spec is not None
        assert spec.origin is not None
        target = parent.joinpath(*name.split("."))
        if not target.exists():  # an installation has the folders inside the package
            shutil.copytree(Path(spec.origin).parent, target, ignore=unwanted)

    installed = metadata.distribution("sparring")
    record = parent / f"sparring-{installed.version}.dist-info"
    record.mkdir()
    text = installed.read_text("METADATA") or installed.read_text("PKG-INFO") or ""
    (record / "METADATA").write_text(text, encoding="utf-8")
    return [package, record]
