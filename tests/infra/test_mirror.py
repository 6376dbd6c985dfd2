"""Runs in the artifact store of an MLflow that several homes share."""

import json
import shutil

import pytest
from mlflow.store.artifact.local_artifact_repo import LocalArtifactRepository

from sparring.envs import InputError
from sparring.infra.errors import ServiceError
from sparring.infra.tracking import tracker
from sparring.infra.tracking.client import tracking_uri
from sparring.infra.tracking.mirror import TAG, find_mirrored_run
from sparring.infra.tracking.tracker import Tracker
from sparring.jobs.client import fetch
from sparring.league import tournament
from sparring.league.store.folders import files_in
from sparring.trainers import train
from support.failures import resume
from support.runs import SHORT, stored_games


@pytest.fixture(autouse=True)
def shared(home, monkeypatch):
    Tracker(home, "forest", "first")  # which points the copied database at its own artifacts
    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking_uri(home))
    monkeypatch.setattr(tracker, "RETRY_SECONDS", 0)


def save(writer, folder, step, files):
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "snapshots").mkdir(parents=True)
    for name, text in files.items():
        (folder / name).write_text(text)
    writer.mirror(folder, lambda: files_in(folder), step, force=True)


def restored(home, name):
    (folder := home / "restored").mkdir()
    try:
        find_mirrored_run(home, name).download(folder)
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


def test_auto_resume_takes_only_its_own_run_from_mlflow(trained, home, tmp_path):
    resume(home, 1)  # which mirrors it
    options = {"run_id": "short", "auto_resume": True, "home": tmp_path / "another"}
    with pytest.raises(InputError, match="Did you mean"):
        train("forest", SHORT | {"ppo.entrpy": 0.5}, **options)
    with pytest.raises(InputError, match=r"MLflow's run 'short' has ppo.clip=.* in place of 0.45"):
        train("forest", SHORT | {"ppo.clip": 0.45}, **options)
    assert list(options["home"].iterdir()) == []
    assert train("forest", SHORT, **options).mlflow_run_id == trained.mlflow_run_id


def test_a_run_taken_from_its_mirror_logs_no_step_twice(home):
    def log(writer, steps):
        for step in steps:
            writer.log_metrics({"curve": len(steps)}, step)
        writer.flush()

    lost = Tracker(home, "game", "run")
    save(lost, home / "run", 1, {"state": "1"})
    log(lost, [1, 2])
    log(Tracker(home, "game", "run", lost.run_id, step=1), [2, 3, 4])
    history = lost._client.get_metric_history(lost.run_id, "curve")
    assert [point.step for point in history] == [1, 2, 3, 4]


def test_a_tournament_of_any_name_can_be_fetched(home, tmp_path):
    name = "it's 100% a cup"
    played = tournament("forest", ["table", "random"], workers=0, out=home / name, home=home)
    folder, _ = fetch(name, None, tmp_path / "another", force=False)
    assert (stored_games(folder), files_in(folder)) == (
        stored_games(played.folder),
        files_in(played.folder),
    )


def test_an_upload_that_is_cut_short_leaves_the_one_before(home, monkeypatch):
    writer, sent, upload = Tracker(home, "game", "run"), [], LocalArtifactRepository.log_artifact

    def spy(store, path, artifact_path):
        sent.append(path.rpartition("/")[2])
        upload(store, path, artifact_path)
        if failing and path.endswith("state"):
            raise OSError("cut")

    monkeypatch.setattr(LocalArtifactRepository, "log_artifact", spy)
    failing, before = False, {"state": "1", "snapshots/a": "a"}
    save(writer, home / "run", 1, before)
    failing, after = True, {"state": "2", "snapshots/b": "b"}
    for _ in range(2):
        save(writer, home / "run", 2, after)
        assert restored(home, "run") == before
    with pytest.raises(ServiceError):
        writer.close("FINISHED")
    failing = False
    save(writer, home / "run", 2, after)
    assert restored(home, "run") == after
    assert sent.count("b") == 1
    assert [p.name for p in home.glob(f"mlflow-artifacts/{writer.run_id}/*/snapshots/*")] == ["b"]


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
    writer = Tracker(home, "game", "run")
    save(writer, home / "run", 1, {"state": "1"})
    slot = home / "mlflow-artifacts" / writer.run_id / "artifacts/mirror/0"
    (slot / "state").write_text("2")
    with pytest.raises(ServiceError, match=r"state of MLflow's run .* is damaged"):
        restored(home, "run")
    (slot / "manifest.json").write_text(json.dumps({"../outside": ""}))
    with pytest.raises(ServiceError, match=r"manifest\.json"):
        restored(home, "run")
    writer._client.set_tag(writer.run_id, TAG, json.dumps({"format": "mirror", "version": 2}))
    with pytest.raises(ServiceError, match="Upgrade Sparring"):
        restored(home, "run")
