"""PPO's env runner: actions drawn from the policy, and their advantages."""

import secrets
from collections.abc import Sequence
from typing import Any

import numpy as np
from ray.rllib.core.columns import Columns

from sparring.players.player import Turns
from sparring.players.sampling import draw
from sparring.trainers.algorithms.ppo.fragments import (
    ID,
    SUCCESSOR_ID,
    join_trajectories,
    successor_ids,
)
from sparring.trainers.algorithms.ppo.settings import PPOSettings
from sparring.trainers.learning.module import LEGAL
from sparring.trainers.rollout.buffer import ColumnBatch, Trajectories, concat_columns, gae
from sparring.trainers.rollout.env_runner import BatchedEnvRunner
from sparring.trainers.rollout.request import SampleRequest


class PPOEnvRunner(BatchedEnvRunner):
    hyperparameters: PPOSettings

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._sends_fragments = bool(self.worker_index) and self.settings.is_asynchronous
        self._next_id = secrets.randbits(62)  # far from those of any other runner

    def act(self, turns: Turns, inputs: ColumnBatch) -> ColumnBatch:
        probs, values = self.evaluator.probs_and_values(inputs[Columns.OBS], inputs[LEGAL])
        actions = draw(probs, turns.move_seeds)
        log_probs = np.log(probs[np.arange(len(actions)), actions])
        columns = {Columns.ACTIONS: actions, Columns.ACTION_LOGP: log_probs}
        if self._sends_fragments:
            columns[ID] = self._next_id + np.arange(len(actions))
            self._next_id += len(actions)
        return columns | {Columns.VF_PREDS: values}

    def postprocess(self, trajectories: Trajectories) -> ColumnBatch:
        columns, rewards, successors, ready = trajectories
        params, values = self.hyperparameters, columns.pop(Columns.VF_PREDS)
        lambda_ = params.gae_lambda
        if self._sends_fragments:  # `join` applies lambda
            columns[SUCCESSOR_ID], lambda_ = successor_ids(columns[ID], successors), 0.0
        advantages = gae(rewards, values, successors, params.gamma, lambda_)
        columns |= {Columns.ADVANTAGES: advantages, Columns.VALUE_TARGETS: advantages + values}
        return {key: column[ready] for key, column in columns.items()}

    def join(self, samples: Sequence[ColumnBatch], request: SampleRequest) -> ColumnBatch:
        if ID not in samples[0]:
            return super().join(samples, request)
        batch, params = concat_columns(samples), self.hyperparameters
        return join_trajectories(batch, params.gamma * params.gae_lambda, request.weights_seq_no)
