"""DQN's learner: one pass over a sample of the replay buffer, and a step of the target network."""

from collections.abc import Iterator
from typing import Any

import torch
from ray.rllib.core.columns import Columns
from torch import Tensor

from sparring.trainers.algorithms.dqn.loss import dueling_q_values, td_loss, td_targets
from sparring.trainers.algorithms.dqn.runner import DISCOUNTS, NEXT_LEGAL
from sparring.trainers.algorithms.dqn.settings import DQNSettings
from sparring.trainers.learning.learner import TargetNetworkLearner, TensorBatch
from sparring.trainers.learning.module import LEGAL

LEAST_DECAY = 1e-3  # stands in for 1 - discount, in a batch with no discounting and no game's end


class DQNLearner(TargetNetworkLearner):
    hyperparameters: DQNSettings

    def minibatches(self, batch: TensorBatch) -> Iterator[TensorBatch]:
        updates = self.num_minibatches(batch)
        for minibatch in self.split(batch):
            targets = self.targets(minibatch) / self.network.value_scale
            yield minibatch | {Columns.VALUE_TARGETS: targets}
        # The scale follows what a stream of such rewards is worth. If it followed the targets,
        # which are made with it, it would feed on itself.
        decay = (1 - batch[DISCOUNTS]).mean().clamp(min=LEAST_DECAY)
        self.update_value_scale(batch[Columns.REWARDS].abs().mean() / decay)
        self.update_target_network(1 - (1 - self.hyperparameters.target_rate) ** updates)

    @torch.no_grad()
    def targets(self, batch: TensorBatch) -> Tensor:
        """Return the TD targets. With `double`, the online network picks the next action."""
        observations, legal = batch[Columns.NEXT_OBS], batch[NEXT_LEGAL]
        next_q = self.q_values(*self.target_network.forward(observations, legal), legal)
        next_q = next_q * self.target_network.value_scale
        selecting_q = (
            self.network(observations, legal)[0] if self.hyperparameters.double else next_q
        )
        return td_targets(batch[Columns.REWARDS], batch[DISCOUNTS], next_q, selecting_q)

    def q_values(self, logits: Tensor, values: Tensor, legal: Tensor) -> Tensor:
        return dueling_q_values(logits, values, legal) if self.hyperparameters.dueling else logits

    def compute_loss_for_module(
        self, *, batch: TensorBatch, fwd_out: TensorBatch, **_: Any
    ) -> Tensor:
        logits, values = fwd_out[Columns.ACTION_DIST_INPUTS], fwd_out[Columns.VF_PREDS]
        q_values = self.q_values(logits, values, batch[LEGAL])
        loss, mean_q = td_loss(q_values, batch[Columns.ACTIONS], batch[Columns.VALUE_TARGETS])
        self.loss_metrics = {"td_loss": loss, "action_value": mean_q * self.network.value_scale}
        return loss
