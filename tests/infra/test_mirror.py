"""Runs in the artifact store of an MLflow that several homes share."""

import json
import shutil

import pytest
from mlflow.store.artifact.local_artifact_repo import LocalArtifactRepository

from sparring.infra import tracker
from sparring.infra.errors import ServiceError
from sparring.infra.mirror import TAG, find_copy
from sparring.infra.tracker import Tracker
from sparring.infra.tracking import tracking_uri
from sparring.league import tournament
from sparring.league.folders import files_in
from sparring.remote import fetch
from support.failures import resume
from support.runs import stored_games


@pytest.fixture(autouse=True)
def shared(home, monkeypatch):
    Tracker(home, "forest", "first")  # which points the copied database at its own artifacts
    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking_uri(home))
    monkeypatch.setattr(tracker, "RETRY_SECONDS", 0)


def save(logged, folder, step, files):
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "snapshots").mkdir(parents=True)
    for name, text in files.items():
        (folder / name).write_text(text)
    logged.mirror(folder, lambda: files_in(folder), step, at_once=True)


def restored(home, name):
    (folder := home / "restored").mkdir()
    try:
        find_copy(home, name).download(folder)
        return {name: (folder / name).read_text() for name in files_in(folder)}
    finally:
        shutil.rmtree(folder)


def test_a_run_whose_home_is_gone_is_resumed_from_mlflow(trained, home, tmp_path):
    first = resume(home, 14_000)
    later = resume(tmp_path / "another", 17_000)
    assert (later.mlflow_run_id, later.snapshots) == (trained.mlflow_run_id, first.snapshots + 1)
    assert set(stored_games(home / "short")) < set(stored_games(tmp_path / "another/short"))

    # The first home is now behind, and must not replace what MLflow has.
    assert resume(home, 14_000).mlflow_run_id != later.mlflow_run_id
    folder, _ = fetch("short", None, tmp_path / "third", force=False)
    assert stored_games(folder) == stored_games(tmp_path / "another/short")


def test_a_tournament_of_any_name_can_be_fetched(home, tmp_path):
    name = "it's 100% a cup"
    played = tournament("forest", ["table", "random"], workers=0, out=home / name, home=home)
    folder, _ = fetch(name, None, tmp_path / "another", force=False)
    assert (stored_games(folder), files_in(folder)) == (
        stored_games(played.folder),
        files_in(played.folder),
    )


def test_an_upload_that_is_cut_short_leaves_the_one_before(home, monkeypatch):
    logged, sent, upload = Tracker(home, "game", "run"), [], LocalArtifactRepository.log_artifact

    def spy(store, path, place):
        sent.append(path.rpartition("/")[2])
        upload(store, path, place)
        if failing and path.endswith("state"):
            raise OSError("cut")

    monkeypatch.setattr(LocalArtifactRepository, "log_artifact", spy)
    failing, before = False, {"state": "1", "snapshots/a": "a"}
    save(logged, home / "run", 1, before)
    failing, after = True, {"state": "2", "snapshots/b": "b"}
    for _ in range(2):
        save(logged, home / "run", 2, after)
        assert restored(home, "run") == before
    with pytest.raises(ServiceError):
        logged.close("FINISHED")
    failing = False
    save(logged, home / "run", 2, after)
    assert restored(home, "run") == after
    assert sent.count("b") == 1
    assert [p.name for p in home.glob(f"mlflow-artifacts/{logged.run_id}/*/snapshots/*")] == ["b"]


def test_of_two_writers_the_later_keeps_the_mirror(home, caplog):
    first = Tracker(home, "game", "run")
    save(first, home / "one", 1, {"snapshots/a": "a"})
    second = Tracker(home, "game", "run", first.run_id, step=1)
    save(second, home / "two", 2, {"snapshots/a": "another"})
    save(first, home / "one", 3, {"snapshots/a": "a"})
    assert restored(home, "run") == {"snapshots/a": "another"}
    assert restored(home, "run-fork") == {"snapshots/a": "a"}
    assert "this one goes on as run-fork" in caplog.text


def test_a_damaged_stray_or_newer_copy_is_refused(home):
    logged = Tracker(home, "game", "run")
    save(logged, home / "run", 1, {"state": "1"})
    slot = home / "mlflow-artifacts" / logged.run_id / "artifacts/mirror/0"
    (slot / "state").write_text("2")
    with pytest.raises(ServiceError, match=r"state of MLflow's run .* is damaged"):
        restored(home, "run")
    (slot / "manifest.json").write_text(json.dumps({"../outside": ""}))
    with pytest.raises(ServiceError, match=r"manifest\.json"):
        restored(home, "run")
    logged._client.set_tag(logged.run_id, TAG, json.dumps({"format": "mirror", "version": 2}))
    with pytest.raises(ServiceError, match="Upgrade Sparring"):
        restored(home, "run")
