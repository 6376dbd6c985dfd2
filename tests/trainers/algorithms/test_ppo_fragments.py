"""Tests of what asynchronous PPO does to fragments: joining them, and correcting stale steps."""

import numpy as np
import pytest
import torch

from sparring.trainers.algorithms.ppo.fragments import STALE
from sparring.trainers.algorithms.ppo.runner import PPOEnvRunner
from sparring.trainers.rollout.env_runner import REQUEST
from support.runs import SHORT, sample_batch


def runner_of(algorithm, sends_fragments):
    runner = PPOEnvRunner(config=algorithm.env_runner.config)
    runner._sends_fragments = sends_fragments
    runner.set_state(
        {"rl_module": algorithm.get_weights(), REQUEST: algorithm.league.main_request()}
    )
    return runner


@pytest.mark.parametrize("game", ["forest", "betting", "2048", "chess:max_plies=7"])
def test_joined_fragments_have_the_advantages_of_one_long_sample(build, game):
    algorithm = build(SHORT | {"games_per_runner": 8, "ppo.gamma": 0.9}, game=game)
    whole = runner_of(algorithm, False).sample(num_timesteps=3_000)
    runner = runner_of(algorithm, True)
    fragments = [runner.sample(num_timesteps=20) for _ in range(150)]
    joined = runner.join(fragments, runner.request)
    assert joined.keys() == whole.keys() - {"weights_seq_no"} | {STALE}
    assert not joined[STALE].any()
    # Decisions become ready in another order, and the newest few depend on where sampling stopped.
    for key in ("advantages", "value_targets"):
        nearest = np.abs(joined[key][:2_000, None] - whole[key]).min(axis=1)
        assert nearest.max() <= 1e-5 * max(np.abs(whole[key]).max(), 1)
    one_step = np.concatenate([fragment["advantages"] for fragment in fragments])
    assert not np.allclose(one_step, joined["advantages"], atol=0.01)


def test_a_step_is_stale_if_older_weights_chose_it(build):
    runner = runner_of(build(game="2048"), True)
    runner.sample(num_timesteps=640)
    runner.set_state({REQUEST: runner.request._replace(weights_seq_no=1)})
    stale = runner.join([runner.sample(num_timesteps=640)], runner.request)[STALE]
    assert stale.tolist() == [True] * 64 + [False] * 576  # each game had one decision waiting


def test_a_stale_step_is_weighed_by_its_truncated_ratio_and_clipped_afresh(build):
    algorithm = build()
    batch = {key: torch.tensor(column) for key, column in sample_batch(algorithm).items()}
    present, advantages = batch["action_logp"].clone(), batch["advantages"].clone()
    batch["action_logp"][:300] += np.log(2)  # the older policy liked these twice as much
    batch["action_logp"][300:600] -= np.log(2)
    batch["action_logp"][900:] += 1  # not marked as stale, and so left alone
    algorithm.learner_group._learner._correct_stale_steps(batch, torch.arange(600))
    torch.testing.assert_close(
        batch["advantages"], torch.cat([advantages[:300] / 2, advantages[300:]])
    )
    torch.testing.assert_close(batch["action_logp"], torch.cat([present[:900], present[900:] + 1]))
