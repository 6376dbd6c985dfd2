"""Tests of the network architectures, their input encodings, and bf16."""

import numpy as np
import pytest
import torch

from sparring.envs.registry import find_game
from sparring.players import load
from sparring.players.networks.network import Network
from sparring.players.snapshots.architecture import Architecture
from sparring.players.snapshots.network_player import load_evaluator
from support.positions import batch_after, random_positions, turns_of
from support.runs import untrained

NETWORKS = [
    ("betting", {"one_hot": True}),
    ("tetris", {"one_hot": True}),
    ("2048", {"kind": "conv", "kernels": [(1, 4), (3, 2)]}),
    ("forest", {"kind": "residual"}),
    ("chess", {"kind": "residual"}),
    ("chess", {"kind": "conv"}),
]


@pytest.mark.parametrize(("game", "network"), NETWORKS)
def test_every_kind_is_stored_and_plays_legal_moves_whatever_its_batch(game, network, tmp_path):
    untrained(game, sample=True, **network).write(tmp_path / "net.safetensors")
    player, turns = (
        load(tmp_path / "net.safetensors", game),
        turns_of(random_positions(game, 3, count=20)),
    )
    policy = player.policy(turns)
    assert ((policy > 0) == turns.masks).all()
    assert turns.masks[np.arange(len(turns)), player.choose(turns)].all()
    np.testing.assert_allclose(player.policy(turns[3:4])[0], policy[3], atol=1e-6)


@pytest.mark.parametrize(("game", "network"), NETWORKS)
def test_bf16_changes_outputs_and_gradients_only_by_rounding(game, network):
    exact, rounded = (
        load_evaluator(find_game(game), untrained(game, **network)).network for _ in range(2)
    )
    rounded.autocast_to_bf16()
    turns, found = turns_of(random_positions(game, 3, count=64)), []
    legal = torch.from_numpy(turns.legal)
    for model in (exact, rounded):
        logits, values = model(torch.from_numpy(turns.observations), legal)
        (values.square().mean() - logits.log_softmax(dim=1)[:, 0].mean()).backward()
        gradient = torch.cat([weights.grad.flatten() for weights in model.parameters()])
        found.append((logits[legal >= 0], values, gradient))
    for precise, rough in zip(*found, strict=True):
        assert rough.dtype == torch.float32
        assert 0 < (rough - precise).norm() < 0.1 * precise.norm()
    for outputs in found[1][:2]:  # the heads keep their precision
        assert (outputs != outputs.bfloat16()).any()


def test_the_quick_convolution_is_a_convolution():
    architecture = Architecture(kind="conv", kernels=[(2, 3)], channels=5)
    body = Network.for_game(find_game("2048"), architecture).policies[0].body
    boards, actions, (layer,) = torch.rand(3, 4, 4, 16), torch.arange(4).repeat(3, 1), body.filters
    kernel = layer.weight.view(5, 2, 3, 16).movedim(3, 1)
    features = torch.nn.functional.conv2d(boards.movedim(3, 1), kernel, layer.bias).relu()
    expected = body.dense(features.movedim(1, 3).flatten(1), actions)
    torch.testing.assert_close(body(boards, actions), expected)


@pytest.mark.parametrize("opening", [0, 1], ids=["white", "black"])
def test_a_chess_actions_cells_are_those_of_the_observed_board(opening):
    turns = turns_of(random_positions("chess", 30 + opening, count=20))
    rows, actions = np.nonzero(turns.masks)
    mover_pieces = turns.observations[..., :6].any(axis=-1).reshape(len(turns), 64)
    sources, targets = turns.batch.game.action_cells[actions].T
    assert mover_pieces[rows, sources].all()
    assert not mover_pieces[rows, targets].any()


def test_random_betting_starts_cover_the_states_that_play_can_reach():
    states = turns_of(
        batch_after("betting:random_starts=0.5,chips=3,matches=3", copies=4000)
    ).observations
    *_, won, lost, played = states.T
    assert np.mean(played == 0) == pytest.approx(0.5 + 0.5 / 3, abs=0.03)
    assert (won + lost <= played).all()
    assert len(np.unique(states, axis=0)) == 1 + 16 * (3 + 6)


def test_one_hot_flags_exactly_one_value_of_each_number():
    game = find_game("betting:chips=49,matches=7")
    network, fed = Network.for_game(game, Architecture(one_hot=True)), []
    network.policies[0].body.dense.layers[0].register_forward_pre_hook(lambda _, x: fed.extend(x))
    seen = torch.arange(50, dtype=torch.int32)[:, None] % torch.tensor([50, 50, 8, 8, 8]).int()
    network(seen, torch.zeros(50, 1, dtype=torch.int32))
    assert torch.equal(fed[0][:, 5:55], torch.eye(50))
    assert (fed[0][:, 5:].sum(dim=1) == 5).all()
