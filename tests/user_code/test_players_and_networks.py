"""Users' players and networks."""

import shutil

import pytest

from sparring.core.storage import checksum
from sparring.core.user_code.loading import _module
from sparring.envs import InputError
from sparring.league import tournament
from sparring.league.evaluation import evaluate
from sparring.players import load
from sparring.players.snapshots.runs import snapshot_path
from sparring.players.snapshots.snapshot import Snapshot
from sparring.trainers import train
from support import user_file
from support.positions import batch_after, turns_of
from support.runs import SHORT, untrained

FILE = user_file.__file__


def test_a_player_gets_its_options_and_the_mask():
    turns = turns_of(batch_after("forest", [15]))
    assert load(f"{FILE}:nth_legal,index=-1", "forest").choose(turns).tolist() == [14]


def test_a_player_that_ignores_the_mask_forfeits():
    metrics = evaluate(load(f"{FILE}:constant,action=0", "forest"), games=10)
    assert metrics["loss_rate_vs_random"] == 1
    game = f"{FILE}:Twice,sparring_utility=win_loss"
    (note,) = evaluate(load(f"{FILE}:constant,action=2", game), games=2)["notes"]
    assert note.startswith("Games forfeited: 1.")
    assert note.endswith("returned 2, which is masked.")


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("constant", "missing 1 required positional argument"),
        ("constant,action=16", "returned 16"),
        ("constant,action=left", "returned 'left'"),
        ("nth_legal,index=99", r"IndexError.*user_file.py, line"),
        ("Hunt", "must return a function"),
    ],
)
def test_a_faulty_player_is_named(spec, message):
    with pytest.raises(InputError, match=message):
        load(f"{FILE}:{spec}", "forest").choose(turns_of(batch_after("forest")))


@pytest.mark.slow
def test_a_network_trains_and_then_plays_only_where_it_is_named(trained, home):
    network = f"{FILE}:Linear"
    changes = SHORT | {"network": network, "steps": 4000, "workers": 1}
    train("forest", changes, home=home)
    assert train("forest", {"steps": 5000, "workers": 0}, resume=True, home=home).steps >= 5000
    with pytest.raises(InputError, match=f"add ,network={network}"):
        load("forest", "forest", home=home)
    players = [f"forest,network={network}", "random"]
    local, remote = (tournament("forest", players, home=home, workers=count) for count in (0, 1))
    assert local.players == remote.players  # and so dropout is off


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("NoValue", "must return logits"),
        ("Corridor", "TypeError|Assertion"),
        ("constant", "Module"),
    ],
)
def test_a_faulty_network_is_refused_before_training(name, message, tmp_path):
    with pytest.raises(InputError, match=message):
        train("forest", {"network": f"{FILE}:{name}"}, home=tmp_path / "home")
    assert not (tmp_path / "home").exists()


def test_only_the_files_that_are_named_run_so_they_may_move(trained, home, tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    old.mkdir()
    shutil.copy(FILE, old)

    def files(folder):
        return {
            "game": f"{folder}/user_file.py:Corridor,step_limit=20",
            "network": f"{folder}/user_file.py:Linear",
        }

    train("ppo", SHORT | files(old) | {"steps": 1}, home=home)
    old.rename(new)
    _module.cache_clear()  # as in a new process
    assert train("ppo", files(new) | {"steps": 1500}, resume=True, home=home).steps >= 1500
    changes = SHORT | files(new) | {"steps": 1, "init_from": "ppo@0"}
    train("ppo", changes, run_id="child", home=home)
    first, second = (Snapshot.read(snapshot_path(home / run, 0)) for run in ("ppo", "child"))
    assert checksum(first.weights) == checksum(second.weights)


def test_a_built_in_network_takes_no_code(tmp_path):
    untrained().write(tmp_path / "net.safetensors")
    with pytest.raises(InputError, match="leave out network"):
        load(f"{tmp_path}/net.safetensors,network={FILE}:Linear", "forest")
