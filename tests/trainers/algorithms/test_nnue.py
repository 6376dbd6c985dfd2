"""Tests of training a chess NNUE by self-play."""

import numpy as np
import pytest
import torch

from sparring.envs import InputError
from sparring.league import tournament
from sparring.players.engines.nnue.evaluation import BODY, packed_views
from sparring.players.networks.nnue_layout import feature_weights
from sparring.players.snapshots.runs import snapshot_path
from sparring.players.snapshots.snapshot import Snapshot
from sparring.trainers import train
from sparring.trainers.run.checkpoint import read_replay
from sparring.trainers.self_play.state import under
from support.runs import metrics

SHORT = {"steps": 80_000, "nnue.nodes": 100, "nnue.batch_size": 2_000, "nnue.minibatch_size": 250}
SHORT |= {"network.hidden": [16], "rating.games": 4, "workers": 0}


@pytest.mark.slow
def test_from_random_weights_it_learns_what_pieces_are_worth_and_resumes_on_a_worker(trained, home):
    first = train("chess-nnue", SHORT, run_id="own", home=home)
    weights = Snapshot.read(snapshot_path(home / "own", first.steps)).weights
    mine, theirs = feature_weights(under(BODY, weights)).reshape(2, 6, 64, -1)[:, :, 8:56, :2]
    pawn, knight, _, rook, queen, _ = (mine - theirs).mean(axis=(1, 2))
    assert queen > max(rook, knight, pawn) > min(rook, knight, pawn) > 0
    result = tournament("chess", ["own", "own@0"], games=20, workers=0, home=home)
    assert (result.players[0].name, result.players[0].wins >= 15) == ("own", True)

    kept = len(read_replay(home / "own")["obs"])
    assert 0.4 * first.steps < kept < 0.95 * first.steps  # the quiet positions
    changes = {
        "steps": first.steps + 1,
        "workers": 1,
        "self_play.play_against_latest_model_ratio": 0.5,
    }
    second = train("chess-nnue", changes, run_id="own", resume=True, home=home)
    assert metrics(second)["train/replay_size"] > kept


def test_weight_decay_shrinks_only_what_single_squares_have(local_ray, tmp_path):
    sizes = []
    for decay in (0, 10):
        changes = SHORT | {"steps": 6_000, "nnue.weight_decay": decay, "nnue.learning_rate": 0.01}
        result = train("chess-nnue", changes, force=True, home=tmp_path)
        weights = Snapshot.read(snapshot_path(result.report.parent, result.steps)).weights
        sizes.append([np.std(weights[BODY + name]) for name in ("squares", "kinds")])
    squares, kinds = np.divide(*sizes[::-1])
    assert squares < 0.5 < kinds


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"game": "chess:rules=king-capture"}, "standard chess"),
        ({"algorithm": "ppo"}, "needs algorithm set to nnue"),
        ({"network.kind": "mlp"}, "both be nnue"),
        ({"network.hidden": [64, 32]}, "one hidden layer"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(changes, message, tmp_path):
    with pytest.raises(InputError, match=message):
        train("chess-nnue", changes, home=tmp_path)
    assert not list(tmp_path.iterdir())


def test_the_sparse_first_layer_has_the_values_and_gradients_of_the_dense_one(build):
    changes = {"nnue.nodes": 10, "nnue.batch_size": 300, "games_per_runner": 8}
    algorithm = build(changes, config="chess-nnue")
    algorithm.train()
    learner, found = algorithm.learner_group._learner, []
    views = torch.from_numpy(packed_views(algorithm.replay_buffer.contents()["obs"]))
    minibatch = {"obs": views[1:], "legal_actions": torch.zeros(len(views) - 1, 0)}
    for forward in (learner.forward, learner.dense_forward):
        values = forward(minibatch)["vf_preds"]
        loss = (values - torch.linspace(-1, 1, len(values))).square().mean()
        found.append((values, *torch.autograd.grad(loss, list(learner.network.parameters()))))
    assert all(tensor.any() for tensor in found[0])
    torch.testing.assert_close(*found, atol=1e-5, rtol=1e-4)
