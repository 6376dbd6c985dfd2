"""Whole sweeps on Ray Tune, with each scheduler."""

import json
import shutil
import signal
from pathlib import Path

import pytest
from mlflow import MlflowClient

from sparring.envs import InputError
from sparring.infra.tracking.client import tracking_uri
from sparring.jobs.client import fetch
from sparring.league.sweeps.record import SweepRecord
from sparring.players import load
from sparring.players.snapshots.runs import snapshot_path
from sparring.players.snapshots.snapshot import Snapshot
from sparring.players.solvers import grade
from sparring.trainers import sweep, train
from sparring.trainers.run.checkpoint import Checkpoint
from sparring.trainers.sweeps import coordinator
from support.runs import same_arrays

pytestmark = pytest.mark.usefixtures("local_ray")

FLAKY = Path(__file__).parents[2] / "support/flaky.py"
TINY = {"steps": 2_048, "time": None, "games_per_runner": 16, "network.hidden": [16]}
TINY |= {"ppo.batch_size": 256, "ppo.minibatch_size": 128, "rating.games": 4, "rating.peers": 0}
TINY |= {"rating.time_share": 1}
RATE = "ppo.learning_rate"


@pytest.mark.slow
def test_a_grid_on_a_users_game_is_stopped_and_resumed_and_finds_the_better_rate(
    tmp_path, monkeypatch
):
    def stop_after_a_trial(progress):
        if progress.ended and not stops:
            stops.append(signal.raise_signal(signal.SIGINT))

    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/shared.db")
    home, stops, game = tmp_path / "first", [], "pettingzoo:classic/tictactoe-v3"
    overrides = TINY | {"game": game, RATE: "grid(0, 0.01)", "steps": 4_096}
    options = {"trials": 4, "controls": 1, "games": 30, "run_id": "s"}
    stopped = sweep("ppo", overrides, home=home, on_progress=stop_after_a_trial, **options)
    assert (stopped.interrupted, stopped.config) == (True, None)
    assert stopped.verdict.startswith("This sweep is unfinished")
    with pytest.raises(InputError, match="began with trials=4, not 5"):
        sweep("ppo", overrides, home=home, resume=True, **options | {"trials": 5})
    with pytest.raises(InputError, match="Add --resume"):
        sweep("ppo", overrides, home=home, **options)

    home = tmp_path / "second"  # as on a new head node, which has only MLflow to go by
    result = sweep("ppo", overrides, home=home, resume=True, **options)
    assert [trial["overrides"][RATE] for trial in result.trials] == [0.01, 0.01, 0, 0]
    assert stopped.trials[0] in result.trials
    assert result.verdict.startswith(f"{result.trials[0]['run_id']} is the best of 4 trials.")
    assert "against each of random, s-control1, on the same seeds" in result.report.read_text()
    assert set(result.games_frame().player) == {*result.curves_frame().run_id}
    assert list(result.standings_frame()[RATE]) == [0.01, 0.01, 0, 0]

    client = MlflowClient()
    parent = client.get_run(result.mlflow_run_id)
    query = f"tags.mlflow.parentRunId = '{stopped.mlflow_run_id}'"
    nested = client.search_runs([parent.info.experiment_id], query)
    assert {r.info.run_name: (r.info.status, r.data.metrics["sweep/score"]) for r in nested} == {
        run["run_id"]: ("FINISHED", run["score"]) for run in result.trials + result.controls
    }
    assert parent.info.status == "FINISHED"
    fetch("s", None, tmp_path / "third", force=False)
    assert SweepRecord.read(tmp_path / "third/s") == SweepRecord.read(home / "s")
    assert load(result.trials[0]["run_id"], game, home=tmp_path / "third").checksum

    again = train(result.config, {"steps": 256, "workers": 0}, home=home)
    assert Checkpoint.read(again.report.parent).settings[RATE] == 0.01


@pytest.mark.slow
def test_asha_stops_poor_trials_and_outlives_those_that_fail_or_crash(tmp_path, monkeypatch):
    monkeypatch.setattr(coordinator, "ATTEMPTS", 1)
    faulty = [[{"options": {"fault": fault, "odds": 1}}] for fault in ("raise", "crash")]
    overrides = TINY | {"game": f"{FLAKY}:Echo,odds=1000000007", RATE: "grid(0, 0.03)"}
    options = {"scheduler": "asha", "stages": 2, "controls": 0, "games": 50, "home": tmp_path}
    first = sweep("ppo", overrides, trials=4, workers=1, **options)
    by_status = {(trial["status"], trial["overrides"][RATE]) for trial in first.trials}
    assert {("finished", 0.03), ("stopped", 0)} <= by_status
    assert first.trials[0]["score"] == 5
    stopped = first.trials[-1]
    assert (stopped["status"], stopped["steps"] < 1_500) == ("stopped", True)
    resumed = train("ppo", run_id=stopped["run_id"], resume=True, home=tmp_path)
    assert resumed.steps >= 2_048
    steps = resumed.metrics_frame().dropna(subset="league/mean_score").step
    assert list(steps) == list(resumed.curves_frame().step)

    overrides |= {RATE: 0.03, "phases": f"grid([], {json.dumps(faulty)[1:-1]})"}
    result = sweep("ppo", overrides, force=True, **options)
    assert [trial["status"] for trial in result.trials] == ["finished", "failed", "failed"]
    assert all(cause in " ".join(result.notes) for cause in ("RuntimeError: glitch", "worker died"))
    assert not list((tmp_path / "ppo-sweep-04").glob("[!.]*"))
    client = MlflowClient(tracking_uri(tmp_path))
    assert client.get_run(first.mlflow_run_id).info.lifecycle_stage == "deleted"


@pytest.mark.slow
def test_pbt_copies_the_best_weights_into_the_worst_trial_and_goes_on_after_a_kill(tmp_path):
    class KilledError(Exception):
        pass

    def die_in_the_second_stage(_):
        if SweepRecord.read(tmp_path / "p").step == 5:
            shutil.copytree(tmp_path, killed)  # as a kill would leave it
            raise KilledError

    killed = tmp_path.with_name(f"{tmp_path.name}-killed")
    overrides = TINY | {"game": "openspiel:kuhn_poker", RATE: "loguniform(1e-4, 1e-2)"}
    options = {"scheduler": "pbt", "stages": 4, "trials": 4, "controls": 0, "run_id": "p"}
    with pytest.raises(KilledError):
        sweep("ppo", overrides, home=tmp_path, on_progress=die_in_the_second_stage, **options)
    result = sweep("ppo", overrides, home=killed, resume=True, games=200, **options)

    record, copies = SweepRecord.read(killed / "p"), 0
    assert (result.yardstick, record.step) == ("NashConv", 16)
    for trial in record.trials:
        player = load(trial.run_id, "openspiel:kuhn_poker", home=killed)
        assert grade(player)["nash_conv"] == pytest.approx(trial.score)
        for number, stage in enumerate(trial.stages):
            assert 1e-4 <= stage.overrides[RATE] <= 1e-2
            if stage.donor:
                scores = [each.stages[number - 1].score for each in record.trials]
                theirs, ours = (each.stages[number - 1] for each in (record[stage.donor], trial))
                assert (theirs.score, ours.score) == (min(scores), max(scores))
                given = snapshot_path(killed / stage.donor, theirs.step)
                taken = snapshot_path(killed / trial.run_id, ours.step + 1)
                assert same_arrays(Snapshot.read(given).weights, Snapshot.read(taken).weights)
                copies += 1
    assert copies >= 2
    assert result.trials[0]["score"] == min(trial.score for trial in record.trials)
