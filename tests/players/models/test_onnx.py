"""Each kind of network as an ONNX file, and such files as players."""

import re
import sys
from dataclasses import replace
from pathlib import Path

import mlflow
import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from onnx import TensorProto, helper, numpy_helper

from sparring.envs import InputError, make
from sparring.infra.tracking.client import tracking_uri
from sparring.league import tournament
from sparring.players import load
from sparring.players.models.onnx_export import _random_turns
from sparring.players.snapshots.snapshot import Kind
from sparring.trainers import export_onnx
from support.runs import python, stored_games, untrained

CHECKOUT = Path(__file__).parents[3]
USER = CHECKOUT / "tests/support/user_file.py"
NOISY = """
import torch

class Net(torch.nn.Linear):
    def __init__(self, space, actions):
        super().__init__(space.low.size, actions)

    def forward(self, observations):
        logits = super().forward(observations.flatten(1))
        return logits + torch.rand_like(logits), logits[:, 0]
"""


def saved(folder, game="forest", fields=None, **network):
    """Write a snapshot whose weights are far from those that it started with."""
    snapshot, rng = untrained(game, **network), np.random.default_rng(0)
    weights = {
        name: array
        if name.endswith("scale")
        else array + np.float32(rng.normal(0, 0.2, array.shape))
        for name, array in snapshot.weights.items()
    }
    replace(snapshot, weights=weights, **fields or {}).write(path := folder / "net.safetensors")
    return str(path)


def some_turns(game, positions=1_000):
    for turns in _random_turns(game, None):
        yield turns
        if (positions := positions - len(turns)) <= 0:
            return


def linear_model(path, weights, shape=("n", 4, 4, 2), name="board"):
    """Write a model as another program might: with its own names, and no mask."""
    nodes = [
        helper.make_node("Flatten", [name], ["flat"]),
        helper.make_node("MatMul", ["flat", "weights"], ["scores"]),
    ]
    given = helper.make_tensor_value_info(name, TensorProto.DOUBLE, shape)
    scores = helper.make_tensor_value_info("scores", TensorProto.DOUBLE, None)
    graph = helper.make_graph(
        nodes, "g", [given], [scores], [numpy_helper.from_array(weights, "weights")]
    )
    onnx.save(
        helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 18)]), path
    )
    return f"onnx:{path}"


@pytest.mark.parametrize(
    ("game", "network", "fields"),
    [
        ("betting", {"one_hot": True}, {"sample": True}),
        ("2048", {"kind": "conv", "channels": 4}, {"kind": Kind.Q_VALUES}),
        ("chess", {"kind": "residual", "channels": 4, "blocks": 1}, {"sample": True}),
        ("openspiel:connect_four", {"kind": "residual", "channels": 4, "blocks": 0}, {}),
        ("forest", {"kind": f"{USER}:Linear"}, {"kind": Kind.Q_VALUES, "discount": None}),
    ],
)
def test_a_model_plays_as_its_snapshot_on_1000_positions(tmp_path, game, network, fields):
    spec = saved(tmp_path, game, fields, **network)
    spec += f",network={network['kind']}" if ".py" in network.get("kind", "") else ""
    result = export_onnx(spec, path := tmp_path / "net.onnx")
    assert (result["positions"], result["outputs"]) == (1_000, ["logits", "value"])
    assert str(CHECKOUT).encode() not in path.read_bytes().replace(str(USER).encode(), b"")

    snapshot, model = load(spec, game), load(f"onnx:{path}", game)
    for turns in some_turns(snapshot.game):
        exported, original = model.policy(turns), snapshot.policy(turns)
        np.testing.assert_allclose(exported, original, rtol=0, atol=1e-4, equal_nan=False)
    feeds = {
        "observation": turns.observations[:1].astype(np.float32),
        "action_mask": turns.masks[:1],
    }
    (logits,), (value,) = onnxruntime.InferenceSession(path).run(None, feeds)
    assert value == pytest.approx(snapshot.think(turns[:1]).value, rel=1e-3, abs=1e-4)
    assert (logits[~turns.masks[0]] == -1e9).all()


@pytest.mark.parametrize(
    ("game", "inputs"),
    [("tetris", "afterstate"), ("chess", "observation")],
    ids=["afterstate", "nnue"],
)
def test_a_network_of_values_agrees_with_its_player_and_is_no_player_itself(tmp_path, game, inputs):
    result = export_onnx(load("champion", game), path := tmp_path / "net.onnx")
    assert (list(result["inputs"]), result["outputs"]) == ([inputs], ["value"])
    assert (result["positions"], result["largest_difference"] < 0.003) == (1_000, True)
    with pytest.raises(InputError, match="only values"):
        load(f"onnx:{path}", game)


def test_each_seat_of_a_users_game_has_its_model_which_reads_the_envs_own_observation(tmp_path):
    game = "pettingzoo:classic/tictactoe-v3,per_seat=true"
    spec, path = saved(tmp_path, game, {"sample": True}), tmp_path / "net.onnx"
    with pytest.raises(InputError, match=re.escape(f"add --game {game}")):
        export_onnx(spec, path)
    with pytest.raises(InputError, match="Add --seat, from 1 to 2"):
        export_onnx(spec, path, game=game)
    export_onnx(spec, path, game=game, seat=2)
    (env := make(game)).reset()
    env.step(4)
    seen = env.last()[0]
    feeds = {
        "observation": np.float32([seen["observation"]]),
        "action_mask": [seen["action_mask"] > 0],
    }
    (logits,), _ = onnxruntime.InferenceSession(path).run(None, feeds)
    probs = torch.tensor(logits).softmax(0).numpy()
    assert probs == pytest.approx(load(spec, game).probabilities(env), abs=1e-5)


def test_a_run_becomes_an_mlflow_model_and_the_manuals_program_plays_it(
    home, trained, tmp_path, monkeypatch
):
    result = export_onnx("short@best", tmp_path / "forest.onnx", mlflow=True, home=home)
    client = mlflow.MlflowClient(tracking_uri(home))
    model = client.get_logged_model(result["model_uri"].removeprefix("models:/"))
    assert (model.source_run_id, model.status) == (trained.mlflow_run_id, "READY")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking_uri(home))
    mlflow.register_model(result["model_uri"], "forest")
    feeds = {
        "observation": np.zeros((3, 4, 4, 2), np.float32),
        "action_mask": np.ones((3, 16), bool),
    }
    assert mlflow.pyfunc.load_model("models:/forest/1").predict(feeds)["logits"].shape == (
        3,
        16,
    )

    code = re.search(r"```python\n(.*?)```", (CHECKOUT / "docs/models.md").read_text(), re.DOTALL)[
        1
    ]
    without = "import sys; sys.modules.update(dict.fromkeys(['sparring', 'torch', 'onnx']))\n"
    (env := make("forest")).reset()
    first = load("short@best", "forest", home=home).act(env)
    assert python(without + code, cwd=tmp_path).split()[0] == str(first)


def test_a_network_that_disagrees_with_its_model_is_not_written(tmp_path):
    (tmp_path / "noisy.py").write_text(NOISY)
    kind = f"{tmp_path}/noisy.py:Net"
    with pytest.raises(InputError, match="differs from the player"):
        export_onnx(f"{saved(tmp_path, kind=kind)},network={kind}", tmp_path / "net.onnx")
    assert not (tmp_path / "net.onnx").exists()


@pytest.mark.parametrize(
    ("player", "options", "message"),
    [
        ("champion", {}, "--game forest"),
        ("mcts:5", {}, "no network"),
        ("champion,sims=8", {"game": "forest"}, "leave out sims"),
        ("champion", {"game": "2048"}, "N-tuple tables"),
        ("champion", {"game": "forest", "seat": 1}, "share one network"),
        ("absent", {}, "Unknown player"),
    ],
)
def test_what_cannot_be_exported_is_refused(tmp_path, player, options, message):
    with pytest.raises(InputError, match=message):
        export_onnx(player, tmp_path / "net.onnx", **options)


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(InputError, match=r"pip install '\.\[onnx\]'") as refusal:
        export_onnx("champion", tmp_path / "net.onnx", game="forest")
    packages = re.search(r"Run: pip install (.*)", str(refusal.value))[1]  # for those with no clone
    assert re.findall(r"'([a-z]+)>=", packages) == ["onnx", "onnxruntime", "onnxscript"]


@pytest.mark.parametrize("shape", [("n", 4, 4, 2), (1, 32)])
def test_a_model_from_elsewhere_is_masked_and_can_sample(tmp_path, shape):
    weights = np.random.default_rng(0).normal(size=(32, 16))
    spec = linear_model(tmp_path / "a.onnx", weights, shape)
    greedy, sampling = load(spec, "forest"), load(f"{spec},sample=true", "forest")
    for turns in some_turns(greedy.game, 100):
        odds = np.exp(turns.observations.reshape(-1, 32) @ weights) * turns.masks
        assert (greedy.choose(turns) == odds.argmax(axis=1)).all()
        assert sampling.policy(turns) == pytest.approx(odds / odds.sum(axis=1, keepdims=True))


def test_a_tournament_plays_a_model_on_workers_and_keeps_it(local_ray, tmp_path):
    spec = linear_model(tmp_path / "a.onnx", np.random.default_rng(0).normal(size=(32, 16)))
    options = {"games": 20, "home": tmp_path}
    here = tournament("forest", [spec, "random"], workers=0, **options)
    there = tournament("forest", [spec, "random"], workers=1, **options)
    assert stored_games(here.folder) == stored_games(there.folder)
    (tmp_path / "a.onnx").unlink()
    assert (
        tournament("forest", ["mcts:2"], out=here.folder, add=True, workers=0, **options).games
        == 60
    )


def test_a_model_that_does_not_fit_is_refused(tmp_path):
    path, weights = tmp_path / "a.onnx", np.zeros((32, 16))
    for arguments, message in [
        ((weights, ("n", 2, 4, 4)), r"the shape \(2, 4, 4\), and those of forest"),
        ((weights[:, :9],), "a logit for each of its 16 actions"),
        ((weights + np.nan,), "not a finite number"),
    ]:
        with pytest.raises(InputError, match=message):
            load(linear_model(path, *arguments), "forest")
    path.write_bytes(b"version https://git-lfs")
    with pytest.raises(InputError, match="cannot be loaded"):
        load(f"onnx:{path}", "forest")
    with pytest.raises(InputError, match="No such file"):
        load("onnx:absent.onnx", "forest")
