"""A release's runs and tournaments go on where they were recorded, and lose nothing."""

import contextlib
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml

from compat import compare, public
from compat.cases import each_recorded, each_release
from compat.release import workspace
from sparring.league import tournament
from sparring.trainers import train

CHECKPOINT, PREVIOUS = "checkpoint.safetensors", "checkpoint-previous.safetensors"
REPLAY = "replay.safetensors"


@pytest.fixture(scope="module")
def restore():
    """Return a function that puts a release's files back where the release wrote them."""
    with contextlib.ExitStack() as stack:
        present = []

        def restore(release):
            if present != [release]:
                stack.close()
                stack.enter_context(workspace())
                release.unpack(".")
                present[:] = [release]

        yield restore


@pytest.fixture(autouse=True)
def _restored(release, restore, monkeypatch):
    restore(release)
    monkeypatch.setenv("SPARRING_HOME", "home")


@pytest.fixture
def original(release, unpacked):
    """A copy of the recording that no test here changes."""
    return unpacked(release)


def snapshots(folder):
    return {path.name: public.sha256(path) for path in Path(folder, "snapshots").iterdir()}


def assert_restored_whole(before, after, config, overrides, home="home"):
    """Resume with no step left to train, which loads the whole run and saves it again."""
    written = (after / CHECKPOINT).stat().st_mtime_ns if after.exists() else None
    result = train(config, overrides, run_id=after.name, resume=True, home=home)
    assert (after / CHECKPOINT).stat().st_mtime_ns != written, "nothing was saved to compare"
    for file in (CHECKPOINT, REPLAY):
        if (before / file).exists():
            assert compare.missing_tensors(compare.tensors(before / file), after / file) == []
    assert compare.counters(before / CHECKPOINT) - compare.counters(after / CHECKPOINT) == {}
    assert snapshots(after) == snapshots(before)
    return result


@each_recorded("runs")
def test_a_run_resumes_whole(release, name, original, local_ray):
    run, before, after = release.facts["runs"][name], original / "home" / name, Path("home", name)
    result = assert_restored_whole(before, after, run["config"], run["overrides"])
    assert {key: getattr(result, key) for key in run["result"]} == run["result"]

    # At a learning rate of 0, training goes on and must leave the recorded weights as they are.
    steps, settings = result.steps, yaml.safe_load((before / "config.yaml").read_text())
    section = settings["algorithm"]
    rates = {"learning_rate": 0} | ({"step_size": 0} if section == "afterstate" else {})
    changes = {"steps": steps + 1} | {f"{section}.{key}": rate for key, rate in rates.items()}
    result = train(before / "config.yaml", changes, run_id=name, resume=True)

    assert steps < result.steps < 2 * steps
    assert result.games >= run["result"]["games"]
    weights = compare.tensors(compare.snapshot(before, steps))
    weights = {key: w for key, w in weights.items() if w.ndim}  # the scalar value scale moves
    assert compare.missing_tensors(weights, compare.snapshot(after, result.steps)) == []
    assert snapshots(after).items() > snapshots(before).items()
    if (before / REPLAY).exists():
        assert_replay_extended(before / REPLAY, after / REPLAY)
    in_force = compare.only_keys_of(settings, yaml.safe_load((after / "config.yaml").read_text()))
    assert in_force == settings | {"steps": steps + 1, section: settings[section] | rates}

    export = public.exported(after)
    compare.assert_games_kept(export, run["export"]["records"])
    assert len(export["records"]) > len(run["export"]["records"])

    assert result.mlflow_run_id == run["mlflow_run_id"]
    logged = compare.assert_mlflow_continued(
        public.database("home"), run["mlflow_run_id"], run["mlflow"]
    )
    assert result.steps in dict(logged["metrics"]["train/steps_per_second"])


def assert_replay_extended(before, after):
    """Check that each old column begins a longer one, which may also be padded wider."""
    columns = compare.tensors(after).values()
    for name, old in compare.tensors(before).items():
        longer = [new for new in columns if new.ndim == old.ndim and len(new) > len(old)]
        assert any(np.array_equal(new[tuple(map(slice, old.shape))], old) for new in longer), name


@each_release
def test_a_crashed_run_resumes_from_either_checkpoint(release, original, local_ray):
    run, before = release.facts["crashed"], original / "home/crashed"
    overrides = run["overrides"] | {"steps": run["steps"]}
    damaged = Path(shutil.copytree(before, "other/crashed"))
    result = assert_restored_whole(before, Path("home/crashed"), run["config"], overrides)
    assert result.steps == run["steps"]

    # The one before gives the optimiser's state, and the last snapshot the step and weights.
    (damaged / CHECKPOINT).unlink()
    shutil.rmtree("home/crashed")
    result = train(
        run["config"], overrides, run_id=damaged.rename("home/crashed").name, resume=True
    )
    weights = compare.tensors(compare.snapshot(before, run["steps"]))
    previous = compare.tensors(before / PREVIOUS)
    optimiser = {key: value for key, value in previous.items() if not key.endswith(tuple(weights))}
    assert result.steps == run["steps"]
    assert compare.missing_tensors(optimiser, before / CHECKPOINT), "the two are alike"
    assert compare.missing_tensors(weights | optimiser, Path("home/crashed", CHECKPOINT)) == []


@each_release
def test_the_outbox_is_sent_to_the_same_mlflow_run(release, local_ray):
    run = release.facts["outbox"]
    result = train(run["config"], run_id="unsent", resume=True)
    metrics = public.mlflow_run(public.database("home"), run["mlflow_run_id"])["metrics"]
    assert result.mlflow_run_id == run["mlflow_run_id"]
    assert run["points"]
    for key, *point in run["points"]:
        assert metrics[key].count(point) == 1, key
    assert not Path("home/unsent/mlflow-outbox.json").exists()


@each_release
def test_a_mirrored_run_is_fetched_and_resumed_into_empty_homes(release, original, local_ray):
    run, lost = release.facts["mirror"]["run"], original / "lost/mirrored"
    with public.tracking_at(uri := public.database("head")):
        fetched = Path(public.command("fetch", "mirrored", "--home", "fetched")["folder"])
        assert public.sha256(fetched / CHECKPOINT) == public.sha256(lost / CHECKPOINT)
        assert snapshots(fetched) == snapshots(lost)
        compare.assert_same_league(public.exported(fetched), run["export"])

        folder = Path("empty/mirrored")
        result = assert_restored_whole(lost, folder, run["config"], run["overrides"], "empty")
        more = {"steps": result.steps + 1}
        result = train(run["config"], more, run_id="mirrored", resume=True, home="empty")
        assert result.mlflow_run_id == run["mlflow_run_id"]
        compare.assert_games_kept(public.exported(folder), run["export"]["records"])
        compare.assert_mlflow_continued(uri, run["mlflow_run_id"], run["mlflow"])

        # The mirror now has old snapshots and new ones.
        public.command("fetch", run["mlflow_run_id"], "--home", "fetched", "--force")
        assert snapshots(fetched) == snapshots(folder) != snapshots(lost)


@each_release
def test_a_mirrored_tournament_is_fetched(release):
    with public.tracking_at(public.database("head")):
        folder = public.command("fetch", "mirrored-cup", "--home", "fetched")["folder"]
    compare.assert_same_league(public.exported(folder), release.facts["mirror"]["tournament"])


@each_recorded("tournaments")
def test_an_interrupted_tournament_ends_with_the_games_of_a_whole_one(release, name):
    recorded = release.facts["tournaments"][name]
    result = tournament(**recorded["arguments"], out=f"home/{name}-stopped", resume=True, workers=0)
    export, whole = public.exported(result.folder), recorded["export"]["records"]
    compare.assert_games_kept(export, recorded["played_when_stopped"])
    found = compare.games_by_round(export["game"], export["records"], whole)
    expected = compare.games_by_round(export["game"], whole, whole)
    assert found.keys() == expected.keys()
    rounded = [key for key in expected if any(player.startswith("float") for player in key[:-1])]
    compare.assert_mostly_equal([found.pop(k) for k in rounded], [expected.pop(k) for k in rounded])
    assert found == expected


@each_recorded("tournaments")
def test_a_finished_tournament_is_concluded_again_in_its_mlflow_run(release, name):
    recorded = release.facts["tournaments"][name]
    # A resume keeps the way of rating that it is not given again.
    method = "anchors", "prior", "first_mover"
    arguments = {key: value for key, value in recorded["arguments"].items() if key not in method}
    result = tournament(**arguments, out=f"home/{name}", resume=True, workers=0)
    compare.assert_same_league(public.exported(result.folder), recorded["export"])
    assert result.mlflow_run_id == recorded["mlflow_run_id"]
    compare.assert_mlflow_continued(
        public.database("home"), result.mlflow_run_id, recorded["mlflow"]
    )
