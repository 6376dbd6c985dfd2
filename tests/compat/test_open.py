"""A release's home, moved to another folder, opens and shows what it showed then."""

import dataclasses
from pathlib import Path

import pytest
import yaml

from compat import compare, public
from compat.cases import each_recorded, each_release
from sparring.league import rate
from sparring.players import load
from sparring.trainers import train


@pytest.fixture(autouse=True)
def _moved(release, unpacked, monkeypatch):
    monkeypatch.chdir(unpacked(release))
    monkeypatch.setenv("SPARRING_HOME", "home")


@each_recorded("runs")
def test_a_snapshot_makes_the_moves_that_it_made(release, name):
    run = release.facts["runs"][name]
    for spec, expected in run["choices"].items():
        compare.assert_mostly_equal(public.choices(spec, run["game"]), expected)


@each_release
def test_a_champion_makes_the_moves_that_it_made(release):
    champion = release.facts["champion"]
    found = public.choices("champion.safetensors", champion["game"])
    compare.assert_mostly_equal(found, champion["choices"])


@each_recorded("runs")
def test_the_index_gives_the_latest_and_the_best_snapshot(release, name):
    run = release.facts["runs"][name]
    _, comma, options = next(iter(run["choices"])).partition(",")
    for spec, expected in {name: run["latest"], f"{name}@best": run["best"]}.items():
        assert load(spec + comma + options, run["game"]).spec.partition(",")[0] == expected
    assert f"{run['result']['steps']:,}" in public.command("list")["runs"][name]


@each_recorded("runs", "tournaments")
def test_a_league_has_its_games_and_ratings(release, name):
    recorded = (release.facts["runs"] | release.facts["tournaments"])[name]["export"]
    compare.assert_same_league(public.exported(f"home/{name}"), recorded)


@each_release
@pytest.mark.parametrize("names", ["ppo", "league", "tables", "nim", "cup", "epd", "ppo zero"])
def test_a_report_is_written_again(release, names):
    for name in names.split():
        Path("home", name, "report.html").unlink(missing_ok=True)
    page = Path(public.command("report", *names.split(), "--games", 2)["report"])
    assert all(name in page.read_text(encoding="utf-8") for name in names.split())


@each_release
@pytest.mark.parametrize(
    "file", ["sprt/games.csv", "long/games.csv", "epd/games.pgn", "pgn/games.pgn"]
)
def test_an_export_is_rated_as_its_tournament_was(release, file, tmp_path):
    release.unpack(tmp_path)  # other tests write the exports anew
    recorded = release.facts["tournaments"][Path(file).parent.name]
    method = {key: v for key, v in recorded["arguments"].items() if key in ("anchors", "prior")}
    standings = dataclasses.asdict(rate(tmp_path / "home" / file, **method))
    compare.assert_same_standings(standings["players"], recorded["export"]["players"])


@each_release
def test_a_run_resumes_with_its_moved_code_and_artifacts(release, local_ray, tmp_path, monkeypatch):
    release.unpack(tmp_path)
    monkeypatch.chdir(tmp_path)
    run = release.facts["runs"]["nim"]
    moved = {"game": "nim.py:Nim", "network": "net.py:Net", "steps": run["result"]["steps"] + 1}
    result = train(run["config"], moved, run_id="nim", resume=True)
    assert result.steps > run["result"]["steps"]
    compare.assert_mlflow_continued(public.database("home"), run["mlflow_run_id"], run["mlflow"])


@each_release
def test_a_stored_config_trains_a_new_run_from_a_stored_snapshot(release, local_ray):
    changes = {"init_from": "dqn@best", "steps": 1}
    train("home/dqn/config.yaml", changes, run_id="again")
    old, new = (yaml.safe_load(Path(f"home/{n}/config.yaml").read_text()) for n in ("dqn", "again"))
    assert compare.only_keys_of(old, new) == old | changes
    best = release.facts["runs"]["dqn"]["best"].partition("@")[2]
    weights = compare.tensors(compare.snapshot("home/dqn", best))
    assert compare.missing_tensors(weights, compare.snapshot("home/again", 0)) == []
