"""Tests of `train`: a run's files and MLflow records, reproducibility, and resuming."""

import os
import shutil
import signal

import numpy as np
import pytest
from mlflow import MlflowClient

from sparring.envs import InputError
from sparring.envs.registry import find_game
from sparring.infra.errors import ServiceError
from sparring.infra.tracking.client import tracking_uri
from sparring.league.pool.snapshots import SnapshotPool
from sparring.league.store.database import Store
from sparring.league.store.folders import lock_folder
from sparring.players.snapshots.runs import RunIndex, snapshot_path
from sparring.players.snapshots.snapshot import Snapshot
from sparring.trainers import train, train_seeds
from sparring.trainers.algorithms.ppo.learner import PPOLearner
from sparring.trainers.run.checkpoint import Checkpoint
from support.runs import SHORT, stored_games


def resume(home, overrides=(), **options):
    return train("forest", overrides, run_id="short", resume=True, home=home, **options)


def files(folder):
    return {p: p.read_bytes() for p in folder.rglob("*") if p.is_file() and p.name != ".lock"}


def logged_steps(home, result, metric):
    history = MlflowClient(tracking_uri(home)).get_metric_history(result.mlflow_run_id, metric)
    return [point.step for point in history]


def mlflow_runs(home):
    client = MlflowClient(tracking_uri(home))
    runs = client.search_runs([found.experiment_id for found in client.search_experiments()])
    return {run.info.run_id: (run.info.run_name, run.info.status) for run in runs}


def test_mlflow_has_the_config_versions_curves_and_artifacts(trained):
    home = trained.report.parent.parent
    client = MlflowClient(tracking_uri(home))
    run = client.get_run(trained.mlflow_run_id)
    assert (run.info.run_name, run.info.status) == ("short", "FINISHED")
    assert {
        "seed": "0",
        "game": "forest",
        "ppo.batch_size": "1000",
    }.items() <= run.data.params.items()
    assert run.data.params["version.ray"].startswith("2.")
    assert {"train/entropy", "train/value_loss", "train/steps_per_second"} <= set(run.data.metrics)
    assert run.data.metrics["league/elo"] == pytest.approx(trained.elo)
    for metric in ("league/elo", "league/optimal_move_rate"):
        assert logged_steps(home, trained, metric) == RunIndex.read(home / "short").steps
    artifacts = {path.name: content for path, content in files(home / "mlflow-artifacts").items()}
    assert artifacts.keys() == {"report.html", "config.yaml", f"{trained.steps:012}.safetensors"}
    assert artifacts["report.html"] == trained.report.read_bytes()


def test_a_runs_folder_holds_no_pickle(trained):
    suffixes = {path.suffix for path in trained.report.parent.rglob("[!.]*") if path.is_file()}
    assert suffixes == {".safetensors", ".db", ".json", ".yaml", ".html"}


def test_the_same_seed_trains_the_same_run(trained, home):
    again = train("forest", SHORT, run_id="again", home=home)
    other = train("forest", SHORT, run_id="other", home=home, seed=1)
    assert stored_games(home / "again") == stored_games(home / "short")
    assert again.measures == trained.measures != other.measures


def test_a_resume_with_nothing_left_changes_nothing(trained, home):
    before, games = Checkpoint.read(home / "short"), stored_games(home / "short")
    result = resume(home)
    after = Checkpoint.read(home / "short")
    assert (result.steps, result.snapshots) == (trained.steps, trained.snapshots)
    assert result.elo == pytest.approx(trained.elo)
    assert (after.swaps, after.settings) == (before.swaps, before.settings)
    assert all(np.array_equal(after.tensors[name], array) for name, array in before.tensors.items())
    assert stored_games(home / "short") == games


def test_a_resume_continues_everything_and_records_what_changed(trained, home):
    before, games = Checkpoint.read(home / "short"), stored_games(home / "short")
    snapshots = files(home / "short" / "snapshots")
    resume(home, ["steps=16000", "ppo.entropy=0.05"])
    result = resume(home, ["steps=20000"])
    after = Checkpoint.read(home / "short")

    assert 20_000 <= result.steps < 21_200
    assert after.swaps.count > before.swaps.count > 0
    assert after.seconds > before.seconds
    updates = SHORT["ppo.batch_size"] // SHORT["ppo.minibatch_size"] * after.settings["ppo.epochs"]
    assert after.tensors["adam.0.step"] == after.iterations * updates
    assert snapshots.items() < files(home / "short" / "snapshots").items()
    assert set(games) < set(stored_games(home / "short"))

    assert result.mlflow_run_id == trained.mlflow_run_id
    params = MlflowClient(tracking_uri(home)).get_run(result.mlflow_run_id).data.params
    assert {key: value for key, value in params.items() if key.startswith("change")} == {
        "change_1.steps": "16000",
        "change_1.ppo.entropy": "0.05",
        "change_2.steps": "20000",
    }
    steps = logged_steps(home, result, "train/entropy")
    assert steps == sorted(set(steps))


def test_time_on_a_resume_is_time_more(trained, home):
    result = resume(home, time="0.5s")
    assert result.steps > trained.steps
    assert result.seconds >= trained.seconds + 0.5


def test_a_resume_takes_edits_to_the_file_and_keeps_earlier_overrides(local_ray, tmp_path):
    config = tmp_path / "my config.yaml"
    config.write_text("game: forest\nppo: {clip: 0.1, entropy: 0.5, gamma: 0.5}")
    train(config, SHORT | {"steps": 1, "ppo.gamma": 0.9}, home=tmp_path)
    config.write_text("game: forest\nppo: {clip: 0.3, gamma: 0.5}")
    train(config, resume=True, home=tmp_path)
    settings = Checkpoint.read(tmp_path / "my-config").settings
    assert [settings[f"ppo.{key}"] for key in ("clip", "entropy", "gamma")] == [0.3, 0.01, 0.9]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_the_step_that_was_reached(home, number):
    seen, handler = [], signal.getsignal(number)

    def interrupt(progress):
        seen.append(progress)
        os.kill(os.getpid(), number)

    result = resume(home, ["steps=1000000"], on_progress=interrupt)
    assert result.interrupted
    assert [progress.steps for progress in seen] == [result.steps] * 2  # and the final rating
    assert (
        Checkpoint.read(home / "short").steps
        == RunIndex.read(home / "short").latest
        == result.steps
    )
    assert MlflowClient(tracking_uri(home)).get_run(result.mlflow_run_id).info.status == "KILLED"
    assert signal.getsignal(number) is handler


def test_a_crash_between_the_checkpoint_and_the_league_is_made_good(trained, home, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(SnapshotPool, "add", lambda _, new, *role: 1 / (new.step == trained.steps))
        with pytest.raises(ZeroDivisionError):
            resume(home, ["steps=16000"])
    saved = Checkpoint.read(home / "short").steps
    assert saved > RunIndex.read(home / "short").latest == trained.steps
    resume(home)
    assert saved in RunIndex.read(home / "short").steps


def test_a_diverged_loss_keeps_the_last_good_state(trained, home, monkeypatch):
    loss = PPOLearner.compute_loss_for_module
    monkeypatch.setattr(
        PPOLearner, "compute_loss_for_module", lambda *a, **k: loss(*a, **k) * float("nan")
    )
    with pytest.raises(InputError, match="diverged"):
        resume(home, ["steps=16000"])
    state = Checkpoint.read(home / "short")
    assert state.steps == trained.steps
    assert all(np.isfinite(array).all() for array in state.tensors.values())


def test_force_replaces_the_run_and_nothing_else(trained, home):
    (home / "precious").mkdir()
    (home / "precious" / "file").write_text("kept")
    (home / "short" / "link").symlink_to(home / "precious")
    result = train("forest", SHORT | {"steps": 1}, run_id="short", force=True, home=home)
    assert len(files(home / "short" / "snapshots")) == result.snapshots == 2
    assert mlflow_runs(home) == {result.mlflow_run_id: ("short", "FINISHED")}
    with pytest.raises(InputError, match="is not a run"):
        train("forest", run_id="precious", force=True, home=home)
    assert (home / "precious" / "file").read_text() == "kept"


@pytest.mark.parametrize(
    ("overrides", "options", "message"),
    [
        ([], {}, "Add --resume"),
        ([], {"resume": True, "force": True}, "only one"),
        ([], {"auto_resume": True, "force": True}, "only one"),
        (SHORT | {"ppo.entrpy": 1}, {"auto_resume": True}, "Did you mean"),
        (SHORT, {"auto_resume": True, "seed": 4}, "'short' has seed=0 in place of 4"),
        ([], {"resume": True, "run_id": "shrot"}, "Did you mean 'short'"),
        (["network.hidden=[5]"], {"resume": True}, "cannot change"),
        (["ppo.entrpy=1"], {"force": True}, "Did you mean"),
        (["rating.anchors=[tabel]"], {"force": True}, "Did you mean 'table'"),
        (["rating.anchors=[short]"], {"force": True}, "the run itself"),
        (["init_from=short"], {"force": True}, "outside the run itself"),
        (["init_from=short"], {"run_id": "new"}, r"set network.hidden=\[32\]"),
        (
            ["init_from=short", "network.hidden=[32]", "game=betting"],
            {"run_id": "new"},
            "does not fit betting",
        ),
        (["network.kind=conv", "game=betting"], {"force": True}, "needs a board"),
        (["network.kind=conv", "network.kernels=[[5, 1]]"], {"force": True}, "must fit the board"),
        (["algorithm=dqn", "dqn.capacity=1e9"], {"force": True}, "Lower dqn.capacity"),
        (
            {"game": "chess", "algorithm": "dqn", "dqn.capacity": 4e6, "mask_actions": False}
            | {"rating.anchors": ["random"]},
            {"force": True},
            "Lower dqn.capacity",
        ),
        (["game=betting", "phases=[{options: {chips: 5}}]"], {"force": True}, "phase cannot play"),
        (["phases=[{baselines: {tabel: 1}}]"], {"force": True}, "Did you mean 'table'"),
        (
            ["game='chess:fen=7k/6Q1/6K1/8/8/8/8/8 b - -'", "rating.anchors=[random]"],
            {"force": True},
            "over before its first move",
        ),
        (["time=null"], {"run_id": "new"}, "no end"),
        ([], {"run_id": "..", "force": True}, "cannot be a run id"),
        ([], {"run_id": "../short"}, "cannot be a run id"),
        ([], {"run_id": "a@1"}, "cannot be a run id"),
        ([], {"run_id": "table"}, "taken"),
        ([], {"run_id": "mlflow.db", "force": True}, "taken"),
    ],
)
def test_a_mistake_is_explained_and_changes_no_file(home, overrides, options, message):
    before = files(home)
    with pytest.raises(InputError, match=message):
        train("forest", overrides, **{"run_id": "short", "home": home, **options})
    assert files(home) == before


def test_a_run_has_one_writer(home):
    with lock_folder(home / "short"), pytest.raises(InputError, match="Another process"):
        train("forest", run_id="short", force=True, home=home)


@pytest.mark.parametrize("name", ["checkpoint.safetensors", "league.db"])
def test_a_resume_names_a_damaged_file(home, name):
    (home / "short" / name).write_bytes(b"damaged")
    with pytest.raises(InputError, match=name):
        resume(home)


def test_force_deletes_nothing_until_the_new_run_can_start(home, monkeypatch):
    before = files(home / "short")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "nonsense://store")
    with pytest.raises(ServiceError):
        train("forest", SHORT, run_id="short", force=True, home=home)
    assert files(home / "short") == before


def test_an_anchor_that_trains_on_stays_the_snapshot_that_it_was(trained, home):
    changes = SHORT | {"steps": 1, "rating.anchors": ["short"]}
    train("forest", changes, run_id="rival", home=home)
    resume(home, ["steps=14000"])
    train("forest", ["steps=3000"], run_id="rival", resume=True, home=home)
    with Store(home / "rival") as store:
        assert store.players()[0].spec == f"short@{trained.steps}"

    train("forest", SHORT, run_id="short", force=True, seed=1, home=home)
    with pytest.raises(InputError, match=r"other weights|no snapshot at step"):
        train("forest", ["steps=5000"], run_id="rival", resume=True, home=home)


def test_a_copied_run_goes_on_under_its_own_name(trained, home, caplog):
    home = home.rename(home.with_name("my runs, 2"))
    shutil.copytree(home / "short", home / "copy")
    result = train("forest", ["steps=14000"], run_id="copy", resume=True, home=home)
    assert result.mlflow_run_id != trained.mlflow_run_id
    assert logged_steps(home, trained, "league/elo")[-1] == trained.steps
    assert logged_steps(home, result, "league/elo") == RunIndex.read(home / "copy").steps
    assert "copy began as short" in caplog.text
    assert "short@" not in result.report.read_text()


def test_a_renamed_run_keeps_its_mlflow_run(trained, home, caplog):
    (home / "short").rename(home / "better")
    train("forest", run_id="better", resume=True, home=home)
    assert mlflow_runs(home) == {trained.mlflow_run_id: ("better", "FINISHED")}
    assert "short is renamed better" in caplog.text


def test_a_restored_backup_logs_no_step_twice(trained, home, tmp_path, caplog):
    backup = shutil.copytree(home / "short", tmp_path / "backup")
    resume(home, ["steps=14000"])
    first = logged_steps(home, trained, "league/elo")
    shutil.rmtree(home / "short")
    backup.rename(home / "short")
    result = resume(home, ["steps=14000"])
    assert logged_steps(home, trained, "league/elo") == first
    assert logged_steps(home, result, "league/elo") == RunIndex.read(home / "short").steps
    assert "goes on as short-fork" in caplog.text


@pytest.mark.parametrize(("signals", "status"), [(0, "FAILED"), (2, "KILLED")])
def test_a_second_ctrl_c_is_no_failure(trained, home, signals, status):
    def interrupt(_):
        for _ in range(signals):
            signal.raise_signal(signal.SIGINT)
        raise ZeroDivisionError

    with pytest.raises(KeyboardInterrupt if signals else ZeroDivisionError):
        resume(home, ["steps=1000000"], on_progress=interrupt)
    assert mlflow_runs(home) == {trained.mlflow_run_id: ("short", status)}


def test_auto_resume_starts_a_run_and_then_spends_only_the_time_that_is_left(local_ray, tmp_path):
    options = {"auto_resume": True, "time": 0.01, "home": tmp_path}
    first, again = (train("forest", SHORT, **options) for _ in range(2))
    assert (again.steps, again.mlflow_run_id) == (first.steps, first.mlflow_run_id)


def test_the_encoding_of_a_config_can_be_named(tmp_path):
    (config := tmp_path / "config.yaml").write_bytes("game: лес".encode("koi8-r"))
    for start, options in ((train, {}), (train_seeds, {"seeds": 2})):
        with pytest.raises(InputError, match="лес"):
            start(config, home=tmp_path, encoding="koi8-r", **options)


def test_a_refused_start_leaves_no_folder(local_ray, tmp_path):
    with pytest.raises(ServiceError, match="cores"):
        train("forest", workers=200, home=tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_a_run_whose_game_plays_differently_is_not_resumed(home, monkeypatch):
    monkeypatch.setattr(type(find_game("forest")), "rules_differ", lambda *_: True)
    with pytest.raises(InputError, match=r"now plays differently .*\n.*init_from=short"):
        resume(home)


def test_a_run_goes_on_without_snapshots_that_were_deleted(trained, home):
    games = stored_games(home / "short")
    shutil.rmtree(home / "short" / "snapshots")
    result = resume(home, ["steps=16000"])
    assert RunIndex.read(home / "short").steps[0] == trained.steps < result.steps
    assert set(games) < set(stored_games(home / "short"))


def test_init_from_starts_a_new_run_with_a_snapshots_weights(trained, home):
    train("forest", SHORT | {"steps": 1, "init_from": "short"}, run_id="heir", seed=9, home=home)
    first = Snapshot.read(snapshot_path(home / "heir", 0)).weights
    given = Snapshot.read(snapshot_path(home / "short", trained.steps)).weights
    assert all(np.array_equal(first[name], array) for name, array in given.items())
    shutil.rmtree(home / "short")
    assert train("forest", ["steps=2000"], run_id="heir", resume=True, home=home).steps >= 2000


def test_snapshots_are_not_rated_by_two_games_repeated(trained):
    with Store(trained.report.parent) as store:
        snapshot_ids = {entrant.id for entrant in store.snapshots().values()}
        assert any(set(game.players) <= snapshot_ids for game in store.games())
        assert store.tally().without_repeats().games.min() > 2
