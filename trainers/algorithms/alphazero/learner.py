"""AlphaZero's learner: one pass over a shuffled sample of the replay buffer."""

from collections.abc import Iterator
from typing import Any

from ray.rllib.core.columns import Columns
from torch import Tensor

from sparring.trainers.algorithms.alphazero.loss import alphazero_loss
from sparring.trainers.algorithms.alphazero.runner import POLICY_TARGETS
from sparring.trainers.learning.learner import MinibatchLearner, TensorBatch


class AlphaZeroLearner(MinibatchLearner):
    def minibatches(self, batch: TensorBatch) -> Iterator[TensorBatch]:
        self.normalise_value_targets(batch)
        batch[POLICY_TARGETS] = batch[POLICY_TARGETS].clamp(min=0)  # lists are padded with -1
        yield from self.split(batch)

    def compute_loss_for_module(
        self, *, batch: TensorBatch, fwd_out: TensorBatch, **_: Any
    ) -> Tensor:
        logits, values = fwd_out[Columns.ACTION_DIST_INPUTS], fwd_out[Columns.VF_PREDS]
        targets = batch[POLICY_TARGETS], batch[Columns.VALUE_TARGETS]
        weight = self.hyperparameters.value_weight
        loss, self.loss_metrics = alphazero_loss(logits, values, *targets, weight)
        return loss
