"""Playing the next batch during learning."""

import numpy as np
import pytest
import torch

from sparring.envs import InputError
from sparring.envs.registry import find_game
from sparring.trainers.runner import Learner
from support.runs import SHORT, SHORT_DQN, trained_for

OVERLAP = {"overlap": True}


def batches_of(algorithm, monkeypatch):
    """A list that gets each batch that it learns from."""
    batches, learn = [], algorithm.learn
    monkeypatch.setattr(algorithm, "learn", lambda own: batches.append(own) or learn(own))
    return batches


def test_a_batch_is_played_by_the_weights_from_one_iteration_before(build, monkeypatch):
    algorithm, threads = build(SHORT | OVERLAP), torch.get_num_threads()
    batches, players = batches_of(algorithm, monkeypatch), []
    for _ in range(4):
        players.append(trained_for(algorithm, 0))
        algorithm.train()
    for batch, player in zip(batches, [players[0], *players], strict=False):
        logits, _ = player._network.judge(batch["obs"], batch["legal_actions"])
        taken = torch.tensor(logits).log_softmax(dim=1)[np.arange(len(logits)), batch["actions"]]
        fresh = slice(2 * 64, None)  # each seat's last move waited in the ledger for its next
        np.testing.assert_allclose(batch["action_logp"][fresh], taken[fresh], atol=1e-5)
    assert algorithm.steps == sum(len(batch["obs"]) for batch in batches)
    assert torch.get_num_threads() == threads


@pytest.mark.parametrize("short", [SHORT, SHORT_DQN], ids=["ppo", "dqn"])
def test_the_same_seed_still_gives_the_same_weights(build, short):
    one, other = (trained_for(build(short | OVERLAP), 5_000) for _ in range(2))
    assert one.checksum == other.checksum


def test_a_waiting_batch_is_only_for_the_role_and_the_game_that_it_came_from(build, monkeypatch):
    algorithm = build(SHORT | OVERLAP, game="betting")
    batches, gather, played = batches_of(algorithm, monkeypatch), algorithm.gather, []

    def stamped(state, orders):
        ((columns, totals),) = gather(state, orders)
        played.append(orders)
        return [(columns | {"number": np.full(len(columns["obs"]), len(played))}, totals)]

    monkeypatch.setattr(algorithm, "gather", stamped)
    for learner in (Learner(), Learner("rival"), Learner(), Learner("rival", life=1)):
        algorithm.learner = learner
        algorithm.train()
    algorithm.learner, algorithm.game = Learner(), find_game("betting:random_starts=0.5")
    algorithm.train()
    assert [batch["number"][0] for batch in batches] == [1, 3, 2, 6, 8]


def test_a_failure_in_the_background_is_raised(build, monkeypatch):
    algorithm = build(SHORT | OVERLAP)
    algorithm.train()

    def refuse(*_):
        raise InputError("the game is broken")

    monkeypatch.setattr(algorithm, "gather", refuse)
    with pytest.raises(InputError, match="the game is broken"):
        algorithm.train()
