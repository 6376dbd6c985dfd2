import pytest
from mlflow import MlflowClient

from sparring.infra.errors import ServiceError
from sparring.infra.tracker import Tracker
from sparring.infra.tracking import tracking_uri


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
    with pytest.raises(ServiceError, match=r"mlflow\.db"):
        Tracker(tmp_path, "game", "run")


def test_a_players_name_cannot_spoil_a_metric(trained, home):
    tracker = Tracker(home, "forest", "short")
    tracker.log_metrics({"eval/win_rate_vs_../a@1,é" + "x" * 300: 0.5}, 0)
    tracker.flush()
    ((name, value),) = MlflowClient(tracking_uri(home)).get_run(tracker.run_id).data.metrics.items()
    assert (name[:27], value) == ("eval/win_rate_vs_.._a_1__xx", 0.5)
