"""A wheel of this checkout, unpacked as pip would, and put ahead of the checkout on the path."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from sparring.infra.ray.package import FOLDERS

ROOT = Path(__file__).parents[2]
SOURCES = ("app", *FOLDERS)


class Installation:
    def __init__(self, wheel, folder):
        self.site, self.work = folder / "site", folder / "work"
        self.work.mkdir()
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(self.site)
        self._environment = os.environ | {"PYTHONPATH": str(self.site)}

    def start(self, *words):
        command = [sys.executable, "-P", *map(str, words)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(command, cwd=self.work, env=self._environment, **pipes)

    def python(self, *words):
        with self.start(*words) as process:
            out, err = process.communicate(timeout=300)
        assert process.returncode == 0, out + err
        return out

    def sparring(self, *words):
        return self.python("-m", "sparring", *words)


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    """Build the wheel from a copy: a build leaves files behind, and would pack earlier ones."""
    copy = tmp_path_factory.mktemp("source")
    for folder in SOURCES:
        shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, copy)
    build = ["wheel", "--quiet", "--no-deps", "--no-index", "--no-build-isolation", "."]
    subprocess.run([sys.executable, "-m", "pip", *build], cwd=copy, check=True)
    (built,) = copy.glob("*.whl")
    return built


@pytest.fixture
def installed(wheel, tmp_path):
    return Installation(wheel, tmp_path)
