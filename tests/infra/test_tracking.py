"""Logging to MLflow: experiments, leases, outages and errors."""

import os
import shutil
import sys

import pytest
from mlflow import MlflowClient

from sparring.infra.errors import ServiceError
from sparring.infra.tracking import experiments, leases
from sparring.infra.tracking.client import NO_TELEMETRY, ArtifactError, client_for, tracking_uri
from sparring.infra.tracking.tracker import Tracker
from sparring.league import tournament
from support.runs import python


def test_a_home_may_have_any_name_and_a_flush_any_size(tmp_path):
    home = tmp_path / "100% my runs? #1"
    home.mkdir()
    tracker = Tracker(home, "game", "run")
    for step in range(1200):
        tracker.log_metrics({"curve": step}, step)
    tracker.flush()
    (home / "file.txt").write_text("text")
    tracker.log_artifact(home / "file.txt")
    assert len(MlflowClient(tracking_uri(home)).get_metric_history(tracker.run_id, "curve")) == 1200
    assert (home / "mlflow.db").is_file()
    assert list(home.glob("mlflow-artifacts/*/artifacts/file.txt"))
    assert list(tmp_path.iterdir()) == [home]


def test_what_was_deleted_in_mlflow_does_not_stop_a_resume(trained, home):
    client = MlflowClient(tracking_uri(home))
    client.delete_experiment(client.get_experiment_by_name("forest").experiment_id)
    for gone in (trained.mlflow_run_id, "0" * 32):
        run_id = Tracker(home, "forest", "short", gone).run_id
        assert run_id != gone
        assert client.get_run(run_id).info.status == "RUNNING"


def test_the_tracking_uri_comes_from_the_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "nonsense://store")
    with pytest.raises(ServiceError, match="Check MLFLOW_TRACKING_URI"):
        Tracker(tmp_path, "game", "run")


def test_a_moved_home_keeps_its_artifacts_with_it(trained, home):
    (home / "file.txt").write_text("text")
    for run_id in (trained.mlflow_run_id, None):
        tracker = Tracker(home, "forest", "short", run_id)
        tracker.log_artifact(home / "file.txt")
        assert (home / "mlflow-artifacts" / tracker.run_id / "artifacts" / "file.txt").exists()


def test_a_damaged_database_is_named(tmp_path):
    (tmp_path / "mlflow.db").write_text("not a database" * 100)
    with pytest.raises(ServiceError, match=r"mlflow\.db is damaged"):
        Tracker(tmp_path, "game", "run")


def test_a_players_name_cannot_spoil_a_metric(trained, home):
    tracker = Tracker(home, "forest", "short")
    tracker.log_metrics({"eval/win_rate_vs_../a@1,é" + "x" * 300: 0.5}, 0)
    tracker.flush()
    ((name, value),) = MlflowClient(tracking_uri(home)).get_run(tracker.run_id).data.metrics.items()
    assert (name[:27], value) == ("eval/win_rate_vs_.._a_1__xx", 0.5)


def test_telemetry_is_off_before_mlflow_is_imported(tmp_path):
    """The program ends at the import's first moment, so MLflow itself never loads."""
    code = """
import os, pathlib, sys
from sparring.infra.tracking.tracker import Tracker

def look(event, arguments):
    if event == "import" and arguments[0].startswith("mlflow"):
        print(os.environ.get("MLFLOW_DISABLE_TELEMETRY"), flush=True)
        os._exit(0)

sys.addaudithook(look)
Tracker(pathlib.Path(sys.argv[1]), "game", "run")
"""
    environment = {name: value for name, value in os.environ.items() if name not in NO_TELEMETRY}
    assert python(code, str(tmp_path), env=environment) == "true"


def die(tracker):
    """Let go of the lease, as the system does for a process that is killed."""
    tracker._lease._file.close()


def status(home, tracker):
    return client_for(home).get_run(tracker.run_id).info.status


def test_the_next_command_marks_a_killed_run_and_not_a_living_one(tmp_path):
    killed, living = (Tracker(tmp_path, "game", name) for name in ("killed", "living"))
    die(killed)
    os.utime(tmp_path / leases.FOLDER / killed.run_id, (5, 5))
    Tracker(tmp_path, "game", "next").close("FINISHED")
    info = client_for(tmp_path).get_run(killed.run_id).info
    assert (info.status, info.end_time, status(tmp_path, living)) == ("KILLED", 5000, "RUNNING")
    living.close("FINISHED")
    assert list((tmp_path / leases.FOLDER).iterdir()) == []


def test_a_run_that_another_home_writes_to_is_neither_marked_nor_deleted(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking_uri(tmp_path))
    here, there = tmp_path / "here", tmp_path / "there"
    die(killed := Tracker(here, "game", "run"))
    resumed = Tracker(there, "game", "run", killed.run_id)
    for home in (here, shutil.copytree(there, tmp_path / "copy")):
        Tracker(home, "game", "next").replace(resumed.run_id)
        info = client_for(home).get_run(resumed.run_id).info
        assert (info.status, info.lifecycle_stage) == ("RUNNING", "active")


def test_a_run_that_ends_during_an_outage_gets_its_status_later(tmp_path, monkeypatch):
    def down(*_, **__):
        raise OSError("down")

    tracker = Tracker(tmp_path, "game", "run")
    with monkeypatch.context() as patch:
        patch.setattr(MlflowClient, "set_terminated", down)
        with pytest.raises(ServiceError):
            tracker.close("FINISHED")
    assert status(tmp_path, tracker) == "RUNNING"
    Tracker(tmp_path, "game", "next")
    assert status(tmp_path, tracker) == "FINISHED"


def test_a_lasting_artifact_failure_is_named_and_the_run_still_ends(tmp_path, monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "boto3", None)  # so that no request can be made
    client_for(tmp_path).create_experiment("game", "s3://bucket/runs")
    (tmp_path / "file.txt").write_text("text")
    tracker = Tracker(tmp_path, "game", "run")
    tracker.log_artifact(tmp_path / "file.txt")
    with pytest.raises(ArtifactError, match=r"artifact store: .*boto3.*\nInstall"):
        tracker.close("FINISHED")
    assert (status(tmp_path, tracker), "Install" in caplog.text) == ("FINISHED", True)


def test_mlflows_variables_choose_the_experiment(tmp_path, monkeypatch):
    def experiment():
        return client.get_run(Tracker(tmp_path, "game", "run").run_id).info.experiment_id

    client = client_for(tmp_path)
    monkeypatch.setenv(experiments.NAME, "/Users/me/games")
    assert client.get_experiment(named := experiment()).name == "/Users/me/games"
    monkeypatch.setenv(experiments.ID, other := client.create_experiment("other"))
    with pytest.raises(ServiceError, match="Unset one"):
        experiment()
    monkeypatch.delenv(experiments.NAME)
    assert experiment() == other != named
    client.delete_experiment(other)
    with pytest.raises(ServiceError, match="'other' is deleted"):
        experiment()
    monkeypatch.setenv(experiments.ID, "77")
    with pytest.raises(ServiceError, match="no experiment with the id '77'"):
        experiment()


def test_a_run_that_loses_the_race_to_create_an_experiment_joins_it(tmp_path, monkeypatch):
    def second(client, *arguments):
        winners.append(create(client, *arguments))
        return create(client, *arguments)

    winners, create = [], MlflowClient.create_experiment
    monkeypatch.setattr(MlflowClient, "create_experiment", second)
    run_id = Tracker(tmp_path, "game", "run").run_id
    assert [client_for(tmp_path).get_run(run_id).info.experiment_id] == winners


def test_a_tournament_shows_whole_names_and_ranks_in_an_experiment_of_its_own(tmp_path):
    players, options = ["random,name=a/x", "table,name=b/x"], {"workers": 0, "home": tmp_path}
    result = tournament("forest", players, games=10, out=tmp_path / "cup", **options)
    client = client_for(tmp_path)
    run = client.get_run(result.mlflow_run_id)
    assert client.get_experiment(run.info.experiment_id).name == "forest tournaments"
    assert run.data.metrics["by_name/b_x"] == run.data.metrics["elo/2 x"] == result["b/x"].elo
    description = run.data.tags["mlflow.note.content"].replace("&emsp;", "")
    assert f"|1|b/x|{result['b/x'].elo:.1f}|" in description

    tournament("forest", players, games=10, out=tmp_path / "cup", resume=True, **options)
    assert len(client.get_metric_history(run.info.run_id, "elo/2 x")) == 1
    copy = shutil.copytree(tmp_path / "cup", tmp_path / "copy")
    more = tournament("forest", players, games=20, out=copy, resume=True, **options)
    assert client.get_run(run.info.run_id).data.metrics["games"] == 10
    assert client.get_run(more.mlflow_run_id).data.metrics["games"] == 20
