import pytest
from mlflow import MlflowClient

from sparring.infra.errors import ServiceError
from sparring.infra.tracking import Tracker, tracking_uri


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
