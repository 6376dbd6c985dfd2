"""Runs that are mirrored to a real S3-compatible server, through MLflow's server or directly."""

import json
import os
import signal
import subprocess
import sys

import boto3
import pytest
from mlflow import MlflowClient
from mlflow.store.artifact import s3_artifact_repo

from sparring.infra.errors import ServiceError
from sparring.infra.tracking import tracker
from sparring.infra.tracking.client import ArtifactError, artifacts_of
from sparring.infra.tracking.mirror import find_mirrored_run
from sparring.infra.tracking.tracker import Tracker
from sparring.jobs.client import fetch
from sparring.league.store.folders import files_in
from sparring.trainers import train
from sparring.trainers.run.checkpoint import PREVIOUS
from support.runs import SHORT, SPARRING
from support.s3 import MINIO, NO_OTHER_CREDENTIALS

pytestmark = pytest.mark.skipif(not MINIO, reason="minio is not installed; .ci/run installs it")

ON_TWO_NODES = SHORT | {
    "game": "gymnasium:CartPole-v1",  # a job would first have to compile one of ours
    "games_per_runner": 8,
    "steps": 4_000,
    "workers": 2,
    "self_play.save_steps": 1_000,
    "self_play.window": 2,
    "self_play.keep": 4,
}


@pytest.fixture(scope="module", autouse=True)
def _no_other_credentials():
    """Keep the user's own AWS settings from this process, the servers and the cluster's nodes."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("AWS_", "MLFLOW_S3_"))]:
            patch.delenv(name)
        for name, value in NO_OTHER_CREDENTIALS.items():
            patch.setenv(name, value)
        yield


def forget_credentials():
    """Drop the client and the keys that MLflow and boto3 keep for the life of a process."""
    boto3.DEFAULT_SESSION = None
    s3_artifact_repo._cached_get_s3_client.cache_clear()


@pytest.fixture
def way():
    return "direct"


@pytest.fixture
def minio(_minio, _s3_servers, way, monkeypatch):
    """Provide a running store, and set only the variables that a user needs for that `way`."""
    _minio.start()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", _s3_servers[way].uri)
    for name, value in _minio.variables.items() if way == "direct" else ():
        monkeypatch.setenv(name, value)
    forget_credentials()
    return _minio


def contents(folder, prefix=""):
    """Return the bytes of the files that a mirror should have, by their names after `prefix`."""
    names = files_in(folder, but=[PREVIOUS])
    return {
        n.removeprefix(prefix): (folder / n).read_bytes() for n in names if n.startswith(prefix)
    }


def mirror_one_file(home, name):
    """Mirror a folder as a run of that name, and raise whatever the store refuses."""
    (folder := home / name).mkdir(parents=True)
    (folder / "file.txt").write_text("text")
    writer = Tracker(home, "game", name)
    writer.mirror(folder, lambda: ["file.txt"], 1, force=True)
    writer.close("FINISHED")
    return writer.run_id


def refusal(work, *arguments):
    """Return the message with which the work fails, which must be a cause and a fix."""
    with pytest.raises(ArtifactError) as caught:
        work(*arguments)
    assert len(str(caught.value).splitlines()) == 2
    return str(caught.value)


def check_fetch_and_resume(cluster, minio, way, run_id, first):
    """Check the bucket's copy of the run in the folder `first`, and resume it in an empty home."""
    fetched, resumed = (first.parents[1] / home / first.name for home in ("fetched", "resumed"))
    experiment = MlflowClient().get_run(run_id).info.experiment_id
    snapshots = f"{way}/{experiment}/{run_id}/artifacts/snapshots/"
    assert (before := minio.objects(snapshots)) == contents(first, "snapshots/")
    fetch(first.name, None, fetched.parent, force=False)
    assert contents(fetched) == contents(first)

    options = {"run_id": first.name, "address": cluster.address, "home": resumed.parent}
    later = train("ppo", ON_TWO_NODES | {"steps": 9_000, "workers": 0}, resume=True, **options)
    assert (later.steps >= 9_000, later.mlflow_run_id) == (True, run_id)
    assert (after := minio.objects(snapshots)) == contents(resumed, "snapshots/")
    assert before.keys() - after.keys()  # which the pool has pruned
    assert before.items() & after.items()
    fetch(first.name, None, fetched.parent, force=True)
    assert contents(fetched) == contents(resumed)


@pytest.mark.parametrize("way", ["proxied"])
def test_a_run_on_two_nodes_reaches_the_bucket_without_keys(cluster, minio, way, tmp_path):
    home = tmp_path / "driver"
    result = train("ppo", ON_TWO_NODES, run_id="far", address=cluster.address, home=home)
    check_fetch_and_resume(cluster, minio, way, result.mlflow_run_id, home / "far")


def test_a_job_on_two_nodes_writes_to_the_bucket_with_the_users_keys(cluster, minio, way, tmp_path):
    words = ["submit", "train", "ppo", *(f"{k}={v}" for k, v in ON_TWO_NODES.items()), "--json"]
    words += ["--run-id", "far", "--home", tmp_path / "head", "--address", cluster.url]
    done = subprocess.run([*SPARRING, *words], capture_output=True, text=True, timeout=600)
    assert (done.returncode, "Cannot use" in done.stderr) == (0, False), done.stderr
    assert "AWS_SECRET_ACCESS_KEY" in done.stderr
    assert minio.variables["AWS_SECRET_ACCESS_KEY"] not in done.stdout + done.stderr
    run_id = json.loads(done.stdout)["mlflow_run_id"]
    check_fetch_and_resume(cluster, minio, way, run_id, tmp_path / "head/far")


def test_training_goes_on_while_the_store_is_down(cluster, minio, tmp_path, monkeypatch, caplog):
    def warnings():
        return [r.getMessage() for r in caplog.records if r.name.startswith("sparring")]

    def on_progress(progress):
        if not warnings():
            minio.stop()
        elif len(steps) < 5:
            steps.append(progress.steps)
        elif not minio.process:
            minio.start()
            signal.raise_signal(signal.SIGINT)

    steps = []
    monkeypatch.setattr(tracker, "RETRY_SECONDS", 0)
    monkeypatch.setattr(tracker, "MIRROR_SECONDS", 0)
    options = {"address": cluster.address, "home": tmp_path, "on_progress": on_progress}
    result = train("forest", SHORT | {"steps": None, "time": "5m"}, run_id="patient", **options)
    failure, recovery = warnings()
    assert failure.startswith("Cannot use MLflow's artifact store: ")
    assert (result.interrupted, recovery) == (True, "MLflow is back.")
    assert find_mirrored_run(tmp_path, "patient").tag.step == result.steps > steps[0]


@pytest.mark.parametrize(
    ("variable", "value", "expected"),
    [
        ("AWS_SECRET_ACCESS_KEY", "wrong", ("signature", "Check AWS_ACCESS_KEY_ID and")),
        ("AWS_ACCESS_KEY_ID", "wrong", ("Key Id", "Check AWS_ACCESS_KEY_ID and")),
        ("AWS_ACCESS_KEY_ID", "", ("locate credentials", "Check AWS_ACCESS_KEY_ID and")),
        ("MLFLOW_S3_ENDPOINT_URL", "127.0.0.1:9", ("Invalid", "Check MLFLOW_S3_ENDPOINT_URL")),
    ],
)
def test_a_wrong_variable_is_named(minio, tmp_path, monkeypatch, variable, value, expected):
    run_id = mirror_one_file(tmp_path, "good")
    monkeypatch.setenv(variable, value)
    forget_credentials()
    for message in (
        refusal(mirror_one_file, tmp_path / ("long" * 60), "bad"),
        refusal(fetch, run_id, None, tmp_path / "empty", False),
    ):
        assert all(part in message for part in expected), message
    assert not (tmp_path / "empty/good").exists()


def test_a_missing_bucket_is_named(minio, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_EXPERIMENT_ID", MlflowClient().create_experiment("x", "s3://absent"))
    message = refusal(mirror_one_file, tmp_path, "run")
    assert "s3://absent: The specified bucket does not exist.\nCreate the bucket" in message


@pytest.mark.parametrize("way", ["proxied"])
def test_a_bucket_that_the_server_lacks_is_named(minio, tmp_path):
    run_id = mirror_one_file(tmp_path, "run")
    with minio.without_bucket():
        assert "Check the server's log" in refusal(mirror_one_file, tmp_path, "later")
        message = refusal(fetch, run_id, None, tmp_path / "empty", False)
    assert "bucket does not exist.\nCheck the server's log" in message


def test_a_missing_boto3_is_named(minio, tmp_path, monkeypatch):
    run_id = mirror_one_file(tmp_path, "good")
    monkeypatch.setitem(sys.modules, "boto3", None)
    assert "`s3` extra" in refusal(mirror_one_file, tmp_path, "bad")
    assert "`s3` extra" in refusal(fetch, run_id, None, tmp_path / "empty", False)


def test_a_file_that_the_bucket_has_lost_is_reported(minio, tmp_path):
    run_id = mirror_one_file(tmp_path, "run")
    artifacts_of(MlflowClient(), run_id).delete_artifacts("mirror/0/file.txt")
    assert "Not Found" in refusal(fetch, run_id, None, tmp_path / "empty", False)


@pytest.mark.parametrize(
    ("way", "fix"),
    [("proxied", "Check the server's log"), ("direct", "Check MLFLOW_S3_ENDPOINT_URL")],
)
def test_a_store_that_is_down_is_blamed_and_not_mlflow(minio, tmp_path, fix):
    run_id = mirror_one_file(tmp_path, "run")
    minio.stop()
    assert fix in refusal(mirror_one_file, tmp_path, "later")
    assert fix in refusal(fetch, run_id, None, tmp_path / "empty", False)


def test_a_store_that_never_answers_has_the_timeout_of_mlflows_server(minio, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "1")
        run_id = MlflowClient().create_run("0").info.run_id
        config = artifacts_of(MlflowClient(), run_id)._get_s3_client().meta.config
    assert (config.connect_timeout, config.read_timeout) == (1, 1)
    minio.process.send_signal(signal.SIGSTOP)
    try:
        with pytest.raises(ServiceError, match=r"Read timeout .*\nCheck MLFLOW_S3_ENDPOINT_URL"):
            mirror_one_file(tmp_path, "run")
    finally:
        minio.process.send_signal(signal.SIGCONT)
