"""Tests of DQN: its replay buffer, exploration, TD targets and resuming."""

import numpy as np
import pytest
import torch

from sparring.trainers import train
from sparring.trainers.learning.replay_buffer import ReplayBuffer
from sparring.trainers.rollout.buffer import concat_columns
from sparring.trainers.run.checkpoint import Checkpoint, read_replay
from support.runs import SHORT_DQN, metrics, sample_batch


def test_the_replay_keeps_the_newest_and_widens_its_lists():
    replay = ReplayBuffer(4)
    replay.add({"n": np.arange(3), "legal": np.full((3, 1), 7)})
    replay.add({"n": np.arange(3, 5), "legal": np.full((2, 2), 8)})
    replay.add({"n": np.array([5]), "legal": np.full((1, 1), 9)})
    assert replay.contents()["n"].tolist() == [2, 3, 4, 5]
    assert replay.contents()["legal"].tolist() == [[7, -1], [8, 8], [8, 8], [9, -1]]
    smaller = ReplayBuffer(2)
    smaller.add(replay.contents())
    assert smaller.take(np.array([0, 1]))["n"].tolist() == [5, 4]


@pytest.mark.parametrize("epsilon", [0, 0.4, 1])
def test_exploration_is_among_the_legal_moves_and_at_its_rate(build, epsilon):
    algorithm = build(SHORT_DQN | {"dqn.epsilon": epsilon, "dqn.batch_size": 4000})
    columns = sample_batch(algorithm)
    legal, indices = columns["legal_actions"], columns["actions"]
    rows, marks = np.arange(len(indices)), columns["obs"].reshape(-1, 16, 2)
    cells = legal[rows, indices]
    assert (cells >= 0).all()
    assert not marks[rows, cells].any()
    logits, _ = algorithm.get_module().network(torch.tensor(columns["obs"]), torch.tensor(legal))
    strayed = np.mean(indices != logits.argmax(dim=1).numpy())
    assert strayed == pytest.approx(epsilon * np.mean(1 - 1 / (legal >= 0).sum(axis=1)), abs=0.03)


@pytest.mark.parametrize("dueling", [False, True])
@pytest.mark.parametrize("double", [False, True])
def test_the_target_takes_the_best_legal_move(build, double, dueling):
    algorithm = build(SHORT_DQN | {"dqn.double": double, "dqn.dueling": dueling})
    learner = algorithm.learner_group._learner
    # Action 0 looks best to both networks, but is not legal. The value comes last.
    for network, biases in (
        (learner.network, [50, 9, 1, 0]),
        (learner.target_network, [50, 2, 4, 10]),
    ):
        heads = network.policies[0].body.dense.heads
        heads.weight.data.zero_()
        heads.bias.data[[0, 1, 2, -1]] = torch.tensor(biases, dtype=torch.float32)
    batch = {
        "new_obs": torch.zeros(1, 4, 4, 2),
        "next_legal_actions": torch.tensor([[1, 2, -1]]),
        "rewards": torch.tensor([1.0]),
        "discounts": torch.tensor([0.5]),
    }
    best = (2 if double else 4) + dueling * (10 - 3)
    assert learner.targets(batch).item() == 1 + 0.5 * best


def test_a_resume_keeps_the_replay_and_its_reuse_and_age_are_capped(local_ray, tmp_path):
    first = train("forest", SHORT_DQN | {"steps": 3000}, home=tmp_path)
    kept = read_replay(tmp_path / "forest")["obs"]
    assert len(kept) == first.steps
    second = train("forest", {"steps": first.steps + 1}, resume=True, home=tmp_path)
    assert (read_replay(tmp_path / "forest")["obs"][: len(kept)] == kept).all()
    assert metrics(second)["train/replay_size"] == second.steps

    logged = metrics(train("forest", {"steps": 15_000}, resume=True, home=tmp_path))
    assert logged["train/replay_age"] < logged["train/replay_size"] <= 5000
    assert logged["train/replay_reuse"] == 4
    assert logged["train/epsilon"] == pytest.approx(0.02)
    assert any(name.startswith("slow.") for name in Checkpoint.read(tmp_path / "forest").tensors)


def test_a_runner_pays_the_loser_in_either_seat(build):
    algorithm = build(SHORT_DQN | {"dqn.n_step": 1, "dqn.epsilon": 1, "dqn.batch_size": 4000})
    batch, runner = sample_batch(algorithm), algorithm.env_runner
    columns = concat_columns([batch, runner.postprocess(runner.buffer.take(runner.buffer.ready))])
    rewards, last = columns["rewards"], columns["discounts"] == 0
    seats = np.count_nonzero(columns["obs"].reshape(len(rewards), -1), axis=1) % 2
    assert all({-1, 1} <= set(rewards[last & (seats == seat)]) for seat in (0, 1))
    assert rewards[last].sum() == 0


def test_the_logged_age_is_that_of_the_steps_learned_from(build, monkeypatch):
    algorithm, batches = build(SHORT_DQN), []
    monkeypatch.setattr(algorithm, "update", lambda batch, _: batches.append(batch["obs"]) or {})
    for played in range(500, 8_001, 500):
        steps = {"obs": np.arange(played - 500, played)}
        monkeypatch.setattr(algorithm, "sample", lambda _, steps=steps: steps)
        logged = algorithm.train_policy(algorithm.league.main_request())
    ages = played - 1 - batches[-1]
    assert ages.max() < 5_000
    assert logged["replay_age"] == pytest.approx(ages.mean())
    assert logged["replay_reuse"] == len(ages) / 500 == 4
