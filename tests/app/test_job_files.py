"""The files that are uploaded with a job. tests/cluster has the jobs themselves."""

import os
import subprocess
import sys

import pytest

from sparring.envs import InputError
from sparring.infra.ray import package
from sparring.jobs import files
from support.runs import python

CONFIG = """
game: code/game.py:make,size=3
network: {kind: net.py:Net}
rating: {anchors: [random, "old.safetensors,network=old.py:Net", /on/the/cluster.safetensors]}
phases: [{baselines: {"bot.py:make": 0.5}}]
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    texts = {
        "config.yaml": CONFIG,
        "code/game.py": "import numpy\ndef make():\n    from rules.core import step",
        "code/rules/core.py": "import tables",
        "data/.secret": "",
    }
    empty = "code/tables.py code/unused.py net.py old.py old.safetensors bot.py data/a.txt other.py"
    for name, text in (dict.fromkeys(empty.split(), "") | texts).items():
        (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
        (tmp_path / name).write_text(text)
    return tmp_path


def files_for(*overrides, extra=()):
    return files.files_for(
        {"config": "config.yaml", "overrides": overrides, "resume": False}, extra
    )


def test_a_job_takes_what_its_config_names_and_nothing_else(project):
    taken = {str(path.relative_to(project)) for path in files_for(extra=["data"]).values()}
    every = {str(path.relative_to(project)) for path in project.rglob("*") if path.is_file()}
    assert every - taken == {"code/unused.py", "other.py", "data/.secret"}


def test_a_missing_or_huge_file_is_refused(project):
    with pytest.raises(InputError, match=r"There is no file .*gone\.py"):
        files_for("game=gone.py:make")
    os.truncate(project / "old.safetensors", files.MAX_BYTES + 1)
    with pytest.raises(InputError, match="90 MB"):
        files_for()


def test_the_package_is_copied_alike_from_a_checkout_and_an_installation(tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    package.copy_package(first)
    code = """
import pathlib, sys
from sparring.infra.ray import package
package.copy_package(pathlib.Path(sys.argv[1]))
print(package.__file__)
"""
    installed = os.environ | {"PYTHONPATH": str(first), "PYTHONDONTWRITEBYTECODE": "1"}
    assert python(code, second, env=installed).startswith(str(first))
    names = [sorted(path.relative_to(root) for path in root.rglob("*")) for root in (first, second)]
    assert names[0] == names[1]
    listed = subprocess.check_output([sys.executable, "-m", "sparring", "list"], env=installed)
    assert b"betting-league" in listed
