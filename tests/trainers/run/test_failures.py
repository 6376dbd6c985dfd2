"""Tests of runs that meet a killed driver, a damaged checkpoint, a full disk or no MLflow."""

import errno
import os

import pytest
from mlflow import MlflowClient, MlflowException
from ray.exceptions import RayActorError

from sparring.core.storage import checksum
from sparring.envs import InputError
from sparring.infra.errors import ServiceError
from sparring.infra.tracking import outbox, tracker
from sparring.league import tournament
from sparring.league.store.database import Store
from sparring.players import load
from sparring.players.snapshots.runs import RunIndex
from sparring.trainers.config.plan import Plan
from sparring.trainers.config.schema import resolve
from sparring.trainers.run import checkpoint
from sparring.trainers.run.callbacks import CheckpointCallback, MLflowCallback
from sparring.trainers.run.checkpoint import Checkpoint
from sparring.trainers.run.resources import allocate
from sparring.trainers.self_play.state import NETWORK, under
from support.failures import check_whole, kill_and_resume, logged_steps, marked, resume
from support.runs import stored_games


@pytest.mark.slow
def test_a_killed_driver_loses_nothing_and_takes_its_own_ray_with_it(home):
    kill_and_resume(home, 1, lambda: marked(str(home)), "--workers", "1")


@pytest.mark.parametrize("next_is_saved", [False, True])
def test_a_rating_that_was_stored_just_before_a_crash_reaches_mlflow_once(
    home, monkeypatch, next_is_saved
):
    def crash(_, *, algorithm, **__):
        if next_is_saved:  # as when training goes on during the rating
            algorithm.state.clock.spent = algorithm.state.clock.spent._replace(steps=16_000)
            (saver,) = (c for c in algorithm.callbacks if isinstance(c, CheckpointCallback))
            saver.save(algorithm)
        raise ZeroDivisionError

    with monkeypatch.context() as patch:
        patch.setattr(MLflowCallback, "on_snapshot_rated", crash)
        with pytest.raises(ZeroDivisionError):
            resume(home, 16_000)
    for steps in (18_000, 21_000):
        check_whole(home, resume(home, steps))


@pytest.mark.parametrize(("run_id", "advice"), [("short", "--resume"), ("new", "num_learners=0")])
def test_a_lost_learner_advises_resuming_only_a_run_that_exists(home, run_id, advice):
    settings = resolve({"game": "forest", "num_learners": 1, "workers": 0, "steps": 1})
    plan = Plan.of(settings, home / run_id, {})
    with pytest.raises(ServiceError, match=advice), allocate(plan, None):
        raise RayActorError


def test_a_damaged_checkpoint_can_be_given_up_for_the_one_before(trained, home):
    folder, old = home / "short", (home / "short" / checkpoint.FILE).read_bytes()
    later = resume(home, 16_000)
    assert Checkpoint._read(folder / checkpoint.PREVIOUS).steps > trained.steps
    (folder / checkpoint.PREVIOUS).write_bytes(old)  # which is behind the league
    (folder / checkpoint.FILE).write_bytes(old[:-100])
    with pytest.raises(InputError, match=r"checkpoint\.safetensors: .*\nDelete it"):
        resume(home, 20_000)
    (folder / checkpoint.FILE).unlink()
    unchanged = resume(home, 16_000)
    assert (unchanged.steps, unchanged.snapshots) == (later.steps, later.snapshots)
    weights = under(NETWORK, Checkpoint.read(folder).tensors)
    assert checksum(weights) == load("short", "forest", home=home).checksum
    games, result = stored_games(folder), resume(home, 20_000)
    assert set(games) < set(stored_games(folder))
    assert logged_steps(home, result) == sorted(set(logged_steps(home, result)))


@pytest.mark.parametrize("writes", range(1, 5))
def test_a_full_disk_is_named_and_harms_nothing(trained, home, monkeypatch, writes):
    left, fsync = iter(range(writes)), os.fsync

    def until_full(file):
        if next(left, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        fsync(file)

    games = stored_games(home / "short")
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", until_full)
        with pytest.raises(InputError, match=r"no room left to write in .*short"):
            resume(home, 16_000)
    assert resume(home, 16_000).steps >= 16_000
    assert set(games) < set(stored_games(home / "short"))


def test_a_tournament_that_fills_its_database_can_be_finished(tmp_path, monkeypatch):
    def play(out, **options):
        return tournament("forest", ["table", "random"], games=2000, workers=0, out=out, **options)

    def cramped(store, *arguments):
        store._db.execute("PRAGMA max_page_count = 20")
        return add_games(store, *arguments)

    add_games = Store.add_games
    with monkeypatch.context() as patch:
        patch.setattr(Store, "add_games", cramped)
        with pytest.raises(InputError, match="no room left"):
            play(tmp_path / "cut")
    assert 0 < len(stored_games(tmp_path / "cut")) < 2000
    assert play(tmp_path / "cut", resume=True).players == play(tmp_path / "whole").players


@pytest.mark.parametrize("back_at", [17_000, None])
def test_training_goes_on_without_mlflow_and_its_metrics_arrive_later(
    home, monkeypatch, caplog, back_at
):
    def down(*_, **__):
        raise MlflowException("API request to http://user:secret@127.0.0.1 failed")

    with monkeypatch.context() as patch:

        def on_progress(progress):
            patch.setattr(MlflowClient, "log_batch", down)
            if back_at and progress.steps > back_at:
                patch.undo()

        monkeypatch.setattr(tracker, "RETRY_SECONDS", 0)
        result = resume(home, 22_000, on_progress=on_progress)
    said = [r.getMessage() for r in caplog.records if r.name.startswith("sparring")]
    assert (len(said), "user:***@" in said[0]) == (2, True)
    assert ("is back" if back_at else "--resume sends it the rest") in said[1]
    if not back_at:
        assert logged_steps(home, result)[-1] < 14_000
        resume(home, 22_000)
    assert logged_steps(home, result) == RunIndex.read(home / "short").steps
    assert not (home / "short" / outbox.FILE).exists()


def test_waiting_metrics_follow_a_run_to_another_mlflow_but_not_into_a_copy(tmp_path):
    waiting = outbox.Outbox(tmp_path, "old")
    waiting.points.append(("curve", 1.0, 0, 5))
    waiting.save()
    assert outbox.Outbox(tmp_path, None).points == []
    assert outbox.Outbox(tmp_path, "old").points == waiting.points
