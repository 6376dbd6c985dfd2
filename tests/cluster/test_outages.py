"""A run on a cluster loses its driver, its disk, its learner or MLflow."""

import contextlib
import os
import resource
import signal

import numpy as np
import psutil
import pytest
import ray

from sparring.infra.errors import ServiceError
from sparring.infra.ray.cluster import ray_session
from sparring.infra.tracking import outbox, tracker
from sparring.infra.tracking.mirror import find_mirrored_run
from sparring.players.snapshots.runs import RunIndex
from sparring.trainers import train
from sparring.trainers.algorithms.gradient_descent import GradientDescentAlgorithm
from support.failures import endless_driver, kill_and_resume, logged_steps, marked, resume
from support.runs import SHORT, stored_games

KILLS = int(os.environ.get("SPARRING_TEST_KILLS", "3"))


@pytest.fixture
def home(cluster, tmp_path):
    """Provide a home with the run `short`, which has barely begun."""
    changes = SHORT | {"steps": 1}
    train("forest", changes, run_id="short", address=cluster.address, home=tmp_path)
    return tmp_path


def actors(kind):
    """Find the processes of Ray actors, which Ray names after their classes."""
    found = []
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            found += [process] if kind in " ".join(process.cmdline()) else []
    return found


def test_a_driver_killed_at_any_moment_loses_nothing_and_leaves_nothing(cluster, home):
    def processes():
        runners = actors("ray::PPOEnvRunner")
        assert len(runners) == 2
        return marked(str(home)) + runners

    with ray_session(0, cluster.address):
        words = "--address", cluster.address, "--workers", "2", "synchronous=false"
        kill_and_resume(home, KILLS, processes, *words)


def test_a_disk_that_takes_no_more_is_named_and_harms_nothing(cluster, home):
    with endless_driver(home, "--address", cluster.address, "--workers", "2") as driver:
        games, steps = stored_games(home / "short"), RunIndex.read(home / "short").steps
        resource.prlimit(driver.pid, resource.RLIMIT_FSIZE, (0, 0))  # no file can grow
        messages = driver.stderr.read()
        assert (driver.wait(), "Traceback" in messages) == (2, False), messages
    assert "There is no room left to write in" in messages
    assert resume(home, steps[-1] + 3_000, address=cluster.address, workers=0).steps > steps[-1]
    assert set(games) < set(stored_games(home / "short"))


def test_training_starts_and_goes_on_without_mlflow(cluster, server, tmp_path, monkeypatch, caplog):
    def on_progress(_):
        messages = [r.getMessage() for r in caplog.records if r.name.startswith("sparring")]
        assert [text.startswith("Cannot use MLflow") for text in messages[::2]] == [True] * len(
            messages[::2]
        )
        if len(messages) == 4:
            signal.raise_signal(signal.SIGINT)
        elif len(messages) == 2:
            server.stop()
        else:
            server.start()

    server.stop()
    monkeypatch.setattr(tracker, "RETRY_SECONDS", 0)
    changes = SHORT | {"steps": None, "time": "5m", "workers": 2}
    options = {"address": cluster.address, "home": tmp_path, "on_progress": on_progress}
    result = train("forest", changes, run_id="patient", **options)
    assert result.interrupted
    assert logged_steps(tmp_path, result) == RunIndex.read(tmp_path / "patient").steps
    assert not (tmp_path / "patient" / outbox.FILE).exists()
    assert find_mirrored_run(tmp_path, "patient").tag.step == result.steps


def test_learners_on_two_nodes_agree_and_the_loss_of_one_harms_nothing(cluster, home, monkeypatch):
    def look(learner):
        tensors = [
            *learner.network.state_dict().values(),
            *learner.target_network.state_dict().values(),
        ]
        return ray.get_runtime_context().get_node_id(), [tensor.numpy() for tensor in tensors]

    def spy(algorithm, *arguments):
        metrics = update(algorithm, *arguments)
        (here, ours), (there, theirs) = algorithm._on_learners(look)
        assert here != there
        assert all(map(np.array_equal, ours, theirs))
        return metrics

    def on_progress(progress):
        if progress.steps > 8_000:
            learners = actors("ray::_WrappedExecutable")
            ends = [s.laddr.ip for learner in learners for s in learner.net_connections()]
            assert set(ends) <= {"127.0.0.1", "::ffff:127.0.0.1"}
            learners[0].kill()

    update = GradientDescentAlgorithm.update
    monkeypatch.setattr(GradientDescentAlgorithm, "update", spy)
    options = {"run_id": "short", "resume": True, "address": cluster.address, "home": home}
    with pytest.raises(ServiceError, match="A learner failed or was lost"):
        train("forest", {"num_learners": 2, "steps": 10**6}, on_progress=on_progress, **options)
    monkeypatch.undo()
    assert RunIndex.read(home / "short").latest > 6_000
    assert train("forest", {"num_learners": 0, "steps": 9_000}, **options).steps >= 9_000
