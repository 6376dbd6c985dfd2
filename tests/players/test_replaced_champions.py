"""A champion that is replaced stays, and what began with it goes on with it."""

import json
import shutil
import signal

import pytest

from sparring.core.storage import checksum
from sparring.envs import InputError
from sparring.league import tournament
from sparring.league.store.database import Store
from sparring.players import champions, load
from sparring.trainers import sweep, train
from sparring.trainers.config.files import read_config
from sparring.trainers.run.launch import new_plan
from sparring.trainers.sweeps import launch
from support.runs import SHORT, untrained

RELEASED = {
    ("0.1", "2048"): "d2417abb868b1fec",
    ("0.1", "betting"): "7577c4672c2bd997",
    ("0.1", "chess"): "a4b561e66ea5ebd7",
    ("0.1", "forest"): "6cbed7b14c368119",
    ("0.1", "tetris"): "dcd508a1eec98a93",
}


@pytest.mark.parametrize(("release", "game"), RELEASED)
def test_a_releases_champion_keeps_its_weights(release, game):
    assert load(f"champion@{release}", game).checksum.startswith(RELEASED[release, game])


def test_an_unknown_release_is_explained():
    with pytest.raises(InputError, match=r"no champion@best. Name champion, or .* champion@0.1"):
        load("champion@best", "forest")


@pytest.fixture
def replace(tmp_path, monkeypatch):
    """Ship one champion. Return a function that replaces it, and returns the old one's checksum."""
    monkeypatch.setattr(champions, "FOLDER", tmp_path)
    untrained(seed=1).write(current := tmp_path / "forest.safetensors")

    def replace(**changes):
        old = load("champion", "forest").checksum
        current.rename(tmp_path / "forest@0.1.safetensors")
        untrained(seed=2, **changes).write(current)
        assert load("champion@0.1", "forest").checksum == old != load("champion", "forest").checksum
        return old

    return replace


def champions_in(folder):
    with Store(folder) as store:
        return {entry.checksum for entry in store.players() if "champion" in (entry.spec or "")}


def test_a_run_goes_on_with_its_champion(replace, tmp_path):
    named = {"rating.anchors": ["champion,sims=2"], "self_play.baselines": {"champion": 0.5}}
    settings, home = SHORT | named | {"steps": 1_000}, tmp_path / "home"
    train("forest", settings, home=home)
    old = replace()
    assert train("forest", {"steps": 2_000}, home=home, resume=True).steps == 2_000
    assert champions_in(home / "forest") == {old}
    train("forest", settings, home=home, force=True)
    assert champions_in(home / "forest") == {load("champion", "forest").checksum}


@pytest.mark.parametrize("has_copies", [True, False])
def test_a_tournament_goes_on_with_its_champion_unless_told(replace, has_copies, tmp_path):
    options = {"workers": 0, "home": tmp_path / "home", "out": (out := tmp_path / "cup")}
    tournament("forest", ["champion", "random"], games=2, **options)
    if not has_copies:  # as in release 0.1
        shutil.rmtree(out / "snapshots")
    old = replace()
    result = tournament("forest", ["champion", "random"], games=4, resume=True, **options)
    assert (result["champion"].games, champions_in(out)) == (4, {old})
    result = tournament("forest", ["champion", "table"], add=True, **options)
    assert (len(result.players), champions_in(out)) == (3, {old})
    tournament("forest", ["champion", "random"], resume=True, replace=["champion"], **options)
    assert champions_in(out) == {load("champion", "forest").checksum}


def test_a_player_added_to_a_tournament_is_the_champion_that_it_has(replace, tmp_path, caplog):
    options = {"workers": 0, "home": tmp_path / "home", "out": (out := tmp_path / "cup")}
    tournament("forest", ["champion,name=old", "random"], games=2, **options)
    old = replace()
    result = tournament("forest", ["champion,name=old", "champion,sims=2"], add=True, **options)
    assert (len(result.players), champions_in(out)) == (3, {old})
    assert "the champion that this tournament began with" in caplog.text


def test_a_run_starts_from_the_newest_champion_that_has_its_network(replace, tmp_path, caplog):
    def first_weights(width):
        values = read_config("forest") | {"init_from": "champion", "network.hidden": [width]}
        return checksum(new_plan(values, tmp_path / "run").initial_weights.weights)

    old = replace(hidden=(4,))
    assert (first_weights(4), caplog.text) == (load("champion", "forest").checksum, "")
    assert first_weights(8) == old
    assert "init_from is champion@0.1" in caplog.text
    with pytest.raises(InputError, match=r"set network.hidden=\[4\]"):
        first_weights(5)


@pytest.mark.parametrize("version", [1, 2])
def test_a_sweep_goes_on_with_its_champion(replace, version, tmp_path, monkeypatch, local_ray):
    def stop(coordinator, *_):
        opponents.extend(player.checksum for player in coordinator.yardstick.opponents)
        plan, _ = coordinator._prepare(coordinator.record.trials[0], {}, is_new=True)
        opponents.extend(
            [plan.fixed_players["champion"].checksum, checksum(plan.initial_weights.weights)]
        )
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(launch, "_train", stop)
    opponents, space = [], SHORT | {"ppo.entropy": "grid(0, 0.1)"}
    space |= {"init_from": "champion", "network.hidden": [8], "rating.anchors": ["champion"]}
    options = {"trials": 2, "opponents": ["champion"], "run_id": "s", "home": tmp_path / "home"}
    sweep("forest", space, **options)
    if version == 1:
        fields = json.loads((path := tmp_path / "home/s/sweep.json").read_text())
        del fields["champion"]
        path.write_text(json.dumps(fields | {"version": 1}))
    old = replace()
    sweep("forest", space, resume=True, **options)
    assert opponents == [old] * 6
