"""A run or a sweep goes on with the shipped config that it began with, though that is retuned."""

import signal

import pytest

from sparring.trainers import sweep, train
from sparring.trainers.config import files
from sparring.trainers.run.checkpoint import Checkpoint
from sparring.trainers.sweeps import launch
from support.runs import SHORT

OLD, NEW = "game: forest\nppo: {entropy: 0.25}", "game: forest\nppo: {entropy: 0.5, clip: 0.3}"


@pytest.fixture
def upgrade(monkeypatch):
    """Ship one config, and return a function that retunes it."""
    packaged = {"tuned": OLD}
    monkeypatch.setattr(files, "_packaged", lambda: packaged)
    return lambda: packaged.update({"tuned": NEW, "tuned@0.1": OLD})


def test_earlier_versions_are_found_and_are_no_configs_to_name():
    now, before = files.versions_of(files.read_config("betting-search"))
    assert (now["time"], before["time"]) == ("4m", "8m")
    assert not [name for name in files.shipped() if "@" in name]


@pytest.mark.parametrize("mode", ["resume", "auto_resume"])
def test_a_run_keeps_its_settings(upgrade, mode, tmp_path):
    def entropy(steps, **options):
        train("tuned", SHORT | {"steps": steps}, home=tmp_path, **options)
        return Checkpoint.read(tmp_path / "tuned").settings["ppo.entropy"]

    entropy(1_000)
    upgrade()
    assert (entropy(2_000, **{mode: True}), entropy(1_000, force=True)) == (0.25, 0.5)


def test_a_sweep_keeps_its_settings(upgrade, tmp_path, monkeypatch, local_ray):
    def stop(coordinator, *_):
        seen.append(coordinator.design.config["ppo.entropy"])
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(launch, "_train", stop)
    seen, space = [], SHORT | {"ppo.gamma": "grid(0.9, 1)"}
    sweep("tuned", space, home=tmp_path)
    upgrade()
    sweep("tuned", space, home=tmp_path, resume=True)
    assert seen == [0.25, 0.25]
