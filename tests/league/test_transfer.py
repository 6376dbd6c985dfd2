"""Moving a run's folder between machines."""

import zipfile

import pytest

from sparring.envs import InputError
from sparring.league.store.folders import files_in, lock_folder
from sparring.league.store.transfer import pack, staging_folder, unpack
from support.runs import stored_games


def deliver(archive, folder, force=False):
    with staging_folder(folder, force) as staged:
        unpack(archive, staged)


def test_a_run_arrives_whole_and_replaces_nothing_unasked(home, tmp_path):
    pack(home / "short", archive := tmp_path / "run.zip")
    deliver(archive, copy := tmp_path / "other/short")
    assert (files_in(copy), stored_games(copy)) == (
        files_in(home / "short"),
        stored_games(home / "short"),
    )
    (copy / "mine.txt").touch()
    with pytest.raises(InputError, match="Add --force"):
        deliver(archive, copy)
    with lock_folder(copy), pytest.raises(InputError, match="Another process"):
        deliver(archive, copy, force=True)
    with pytest.raises(InputError, match="is not a run"):
        deliver(archive, home / "mlflow-artifacts", force=True)
    assert (copy / "mine.txt").exists()
    deliver(archive, copy, force=True)
    assert files_in(copy) == files_in(home / "short")


@pytest.mark.parametrize("name", ["../outside", "/outside", "snapshots/../../outside", "league.db"])
def test_a_bad_archive_changes_nothing(home, tmp_path, name):
    with zipfile.ZipFile(archive := tmp_path / "run.zip", "w") as packed:
        packed.writestr(name, "damaged")
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(InputError):
        deliver(archive, home / "short", force=True)
    assert sorted(tmp_path.rglob("*")) == before
