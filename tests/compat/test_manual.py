"""The programs in a release's manual run as they were printed, and its command lines parse."""

import shlex
import shutil
from pathlib import Path

import pytest
import yaml

from compat import compare, public
from compat.cases import each_block, each_release
from sparring.envs import make
from sparring.players import load
from sparring.trainers import train


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@each_block("python")
def test_a_program_runs(release, code, unpacked, local_ray):
    # Some programs go on from the text before them, which has these files and names.
    recording = unpacked(release)
    shutil.copytree(recording / "home/plain", "runs/nim")
    shutil.copy(recording / "home/epd/games.pgn", "match.pgn")
    release.write_modules(".")
    (env := make("nim.py:Nim")).reset()
    exec(compile(code, "<manual>", "exec"), {"__name__": "__main__", "load": load, "env": env})


@each_block("yaml")
def test_a_config_trains(release, code, local_ray):
    Path("given.yaml").write_text(code)
    small = {"steps": 1, "network.hidden": [8], "games_per_runner": 4, "rating.games": 2}
    result = train("given.yaml", small | {"ppo.batch_size": 64, "ppo.minibatch_size": 64})
    given = yaml.safe_load(code)
    in_force = yaml.safe_load(result.report.with_name("config.yaml").read_text())
    for phase in given.get("phases", []):
        phase.pop("time", None)  # it is stored in seconds
    assert compare.only_keys_of(given, in_force) == given


@each_release
def test_the_command_lines_parse(release):
    script = "".join(code for _, code in release.blocks("sh")).replace("\\\n", "")
    lines = [line for line in script.splitlines() if line.startswith("sparring ")]
    examples = [line for line in lines if " [--" not in line]  # and not synopses
    assert len(examples) > 30
    for line in examples:
        parse(public.parser(), shlex.split(line, comments=True)[1:])


def parse(group, words):
    """Parse a command's words without running it. A word that it does not take raises."""
    name, *rest = words
    command = group.commands[name]
    if hasattr(command, "commands"):
        return parse(command, rest)
    values = command.make_context(name, rest).params
    if name == "submit":
        (submitted,) = (v for v in values.values() if v and isinstance(v, list | tuple))
        return parse(group, submitted)
    return values
