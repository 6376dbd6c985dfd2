"""Tests that checkpoints, uploads and rating hold no training up, and keep their order."""

import os
import signal
import threading
import time

import numpy as np
import pytest
import ray
from mlflow import MlflowClient

from sparring.core.background import Background
from sparring.infra.tracking import outbox
from sparring.infra.tracking.mirror import Mirror, find_mirrored_run
from sparring.league.pool.snapshots import SnapshotPool
from sparring.league.store.database import Store
from sparring.players.snapshots.runs import RunIndex
from sparring.trainers import train
from sparring.trainers.learning.replay_buffer import ReplayBuffer
from sparring.trainers.run.checkpoint import Checkpoint
from support.failures import check_whole, logged_steps, resume
from support.runs import SHORT

ASYNCHRONOUS = SHORT | {"synchronous": False, "steps": 30_000}


def held_until(event, function, began=None):
    """Return a function that waits for the event first, unless the main thread calls it."""

    def held(*arguments, **options):
        if threading.current_thread() is not threading.main_thread():
            began and began.set()
            assert event.wait(60)
        return function(*arguments, **options)

    return held


def test_an_error_in_the_background_reaches_the_caller_once():
    background, done = Background(), []
    background.start(lambda: 1 / 0).exception()
    with pytest.raises(ZeroDivisionError):
        background.start(lambda: done.append(1))
    background.start(lambda: done.append(2))
    background.wait()
    assert (done, background.is_busy) == ([2], False)


def test_training_goes_on_during_a_checkpoint_and_the_league_waits_for_it(
    local_ray, tmp_path, monkeypatch
):
    free, seen, folder = threading.Event(), [], tmp_path / "short"

    def on_progress(progress):
        if progress.steps == 1_000:
            monkeypatch.setattr(Checkpoint, "write", held_until(free, Checkpoint.write))
        if not free.is_set():
            seen.append(
                (progress.steps, Checkpoint.read(folder).steps, RunIndex.read(folder).latest)
            )
        if progress.steps == 5_000:
            free.set()

    result = train("forest", ASYNCHRONOUS, run_id="short", home=tmp_path, on_progress=on_progress)
    assert seen == [(steps, 0, 0) for steps in range(1_000, 6_000, 1_000)]
    assert RunIndex.read(folder).steps == list(range(0, 30_001, 3_000))
    check_whole(tmp_path, result)


def test_metrics_wait_in_the_folder_while_mlflow_is_slow(local_ray, tmp_path, monkeypatch):
    free, folder = threading.Event(), tmp_path / "short"

    def on_progress(progress):
        if progress.steps == 20_000:
            run_id = (saved := Checkpoint.read(folder)).mlflow_run_id
            points = outbox.Outbox(folder, run_id).points
            assert 15_000 in [step for key, *_, step in points if key == "league/elo"]
            assert max(step for *_, step in points) <= max(saved.steps, 18_000)
            free.set()

    monkeypatch.setattr(MlflowClient, "log_batch", held_until(free, MlflowClient.log_batch))
    result = train("forest", ASYNCHRONOUS, run_id="short", home=tmp_path, on_progress=on_progress)
    assert free.is_set()
    check_whole(tmp_path, result)


def test_a_slow_upload_mirrors_the_run_as_it_was_when_it_began(local_ray, tmp_path, monkeypatch):
    free, began, mirrored = threading.Event(), threading.Event(), tmp_path / "mirrored"
    home, update = tmp_path / "home", Mirror.update

    def update_and_fetch(mirror, *arguments):
        updated = update(mirror, *arguments)
        if not mirrored.exists():
            mirrored.mkdir()
            find_mirrored_run(home, "short").download(mirrored)
        return updated

    def on_progress(progress):
        if progress.steps == 27_000:
            assert began.is_set()
            free.set()

    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/shared.db")
    monkeypatch.setattr(Mirror, "update", held_until(free, update_and_fetch, began))
    thinned = ASYNCHRONOUS | {"self_play.window": 1, "self_play.keep": 3}
    result = train("forest", thinned, run_id="short", home=home, on_progress=on_progress)
    with Store(mirrored) as store:
        assert max(store.snapshots()) <= Checkpoint.read(mirrored).steps < 27_000
    assert find_mirrored_run(home, "short").tag.step == result.steps
    assert not list((home / "short").glob("*.partial"))


@pytest.mark.parametrize("save_steps", [1, 10**9])
def test_a_run_that_saves_at_every_iteration_is_mirrored_too(
    local_ray, tmp_path, monkeypatch, save_steps
):
    steps, update = [], Mirror.update
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/shared.db")
    monkeypatch.setattr("sparring.trainers.run.callbacks.SAVE_SECONDS", 0)
    monkeypatch.setattr(Mirror, "update", lambda *args: steps.append(args[-1]) or update(*args))
    changes = ASYNCHRONOUS | {"self_play.save_steps": save_steps}
    train("forest", changes, home=tmp_path, on_progress=lambda _: time.sleep(0.05))
    assert steps[0] < steps[-1] == ASYNCHRONOUS["steps"]


@pytest.mark.slow
def test_an_actor_rates_as_the_driver_would_while_training_goes_on(build, caplog):
    algorithm = build(runners=1, synchronous=False, **{"rating.games": 20, "rating.time_share": 1})
    league = algorithm.league

    def take_snapshot():
        algorithm.train()
        league.nominate(main=True)
        league.admit()
        assert league.pool.strength(algorithm.steps) is None
        return algorithm.steps, league.pool.rating_games.play(
            league.pool.rating_job(algorithm.steps)
        )

    def scores(result):
        games = (game for match in result.played for game in league.store.games(match))
        return sorted((game.seed, len(game.moves)) for game in games)

    first, expected = take_snapshot()
    pid = ray.get(league._rating._actor.__ray_call__.remote(lambda _: os.getpid()))
    assert algorithm.train()["league"]["rated_step"] == first
    records = (record for games in expected.played.values() for record in games)
    assert scores(expected) == sorted((record.seed, record.steps) for record in records)

    os.kill(pid, signal.SIGSTOP)
    second, _ = take_snapshot()
    assert [algorithm.train()["league"]["rated_step"] for _ in range(3)] == [first] * 3
    os.kill(pid, signal.SIGKILL)
    league.settle()
    assert league.metrics()["rated_step"] == second
    assert "Its games are played again" in caplog.text


def test_a_resume_rates_the_snapshots_that_a_crash_left_unrated(home, monkeypatch):
    def on_progress(progress):
        if progress.steps > 19_000:
            raise SystemExit

    with monkeypatch.context() as patch:
        patch.setattr(SnapshotPool, "strength", lambda *_: 0.0)  # so that none is rated
        with pytest.raises(SystemExit):
            resume(home, 30_000, on_progress=on_progress)
    result = resume(home, 1)
    assert (
        logged_steps(home, result)
        == RunIndex.read(home / "short").steps
        == list(range(0, 18_001, 3_000))
    )


@pytest.mark.parametrize(("added", "first_saved"), [(40, 0), (76, 6), (200, 130)])
def test_a_replay_takes_more_while_it_is_saved_but_never_over_what_is_being_saved(
    added, first_saved
):
    replay, free, saved = ReplayBuffer(80), threading.Event(), {}
    for step in range(added):
        replay.add({"step": np.array([step])})
    replay.save_in_background(
        held_until(free, lambda columns: saved.update(step=columns["step"].copy()))
    )
    replay.add({"step": np.full(10, -1)})
    assert not saved
    threading.Timer(0.05, free.set).start()
    replay.add({"step": np.full(70, -1)})
    assert saved["step"].tolist() == list(range(first_saved, added))
