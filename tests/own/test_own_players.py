"""Users' own players and networks."""

import pytest

from sparring.envs import InputError
from sparring.league import tournament
from sparring.league.evaluation import evaluate
from sparring.players import load
from sparring.trainers import train
from support import own
from support.positions import after, turns_of
from support.runs import SHORT, untrained

OWN = own.__file__


def test_a_player_gets_its_options_and_the_mask():
    turns = turns_of(after("forest", [15]))
    assert load(f"{OWN}:nth_legal,place=-1", "forest").choose(turns).tolist() == [14]


def test_a_player_that_ignores_the_mask_forfeits():
    figures = evaluate(load(f"{OWN}:constant,action=0", "forest"), games=10)
    assert figures["loss_rate_vs_random"] == 1


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("constant", "missing 1 required positional argument"),
        ("constant,action=16", "returned 16"),
        ("constant,action=left", "returned 'left'"),
        ("nth_legal,place=99", r"IndexError.*own.py, line"),
        ("Hunt", "must return a function"),
    ],
)
def test_a_faulty_player_is_named(spec, message):
    with pytest.raises(InputError, match=message):
        load(f"{OWN}:{spec}", "forest").choose(turns_of(after("forest")))


def test_a_network_trains_and_then_plays_only_where_it_is_named(trained, home):
    network = f"{OWN}:Linear"
    changes = SHORT | {"network": network, "steps": 4000, "workers": 1}
    train("forest", changes, home=home)
    assert train("forest", {"steps": 5000, "workers": 0}, resume=True, home=home).steps >= 5000
    with pytest.raises(InputError, match=f"add ,network={network}"):
        load("forest", "forest", home=home)
    field = [f"forest,network={network}", "random"]
    here, there = (tournament("forest", field, home=home, workers=count) for count in (0, 1))
    assert here.players == there.players  # and so dropout is off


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
        train("forest", {"network": f"{OWN}:{name}"}, home=tmp_path / "home")
    assert not (tmp_path / "home").exists()


def test_a_built_in_network_takes_no_code(tmp_path):
    untrained().write(tmp_path / "net.safetensors")
    with pytest.raises(InputError, match="leave out network"):
        load(f"{tmp_path}/net.safetensors,network={OWN}:Linear", "forest")
