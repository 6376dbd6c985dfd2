"""The learner of NNUE training: it fits the values of packed boards, as log-odds."""

from collections.abc import Iterator
from typing import Any

import torch
from ray.rllib.core.columns import Columns
from torch import Tensor

from sparring.players.engines.nnue.evaluation import BITS, BODY
from sparring.players.networks.nnue import NNUE
from sparring.trainers.algorithms.nnue.settings import NNUESettings
from sparring.trainers.algorithms.nnue.sparse_forward import sparse_values
from sparring.trainers.config.schedule import value_at
from sparring.trainers.learning.learner import MinibatchLearner, TensorBatch


class NNUELearner(MinibatchLearner):
    hyperparameters: NNUESettings

    def build(self) -> None:
        super().build()
        body = self.network.get_submodule(BODY.rstrip("."))
        assert isinstance(body, NNUE)
        self._body = body

    def minibatches(self, batch: TensorBatch) -> Iterator[TensorBatch]:
        params = self.hyperparameters
        decay = min(params.weight_decay * value_at(params.learning_rate, self.context.elapsed), 1)
        for minibatch in self.split(batch):
            self._body.decay_weights(decay)
            yield minibatch

    def forward(self, minibatch: TensorBatch) -> TensorBatch:
        if not (views := minibatch[Columns.OBS]).is_cpu:
            return self.dense_forward(minibatch)
        return {Columns.VF_PREDS: sparse_values(self._body, views)}

    def dense_forward(self, minibatch: TensorBatch) -> TensorBatch:
        """Unpack the inputs, and pass them through the module."""
        views = minibatch[Columns.OBS]
        bits = torch.tensor(BITS, dtype=torch.float32, device=self.device)
        inputs = bits.index_select(0, views.flatten().int()).view(len(views), 2, -1)
        return super().forward(minibatch | {Columns.OBS: inputs})

    def compute_loss_for_module(
        self, *, batch: TensorBatch, fwd_out: TensorBatch, **_: Any
    ) -> Tensor:
        """Return the cross-entropy, which unlike a squared error tells won positions apart."""
        log_odds, targets = fwd_out[Columns.VF_PREDS], batch[Columns.VALUE_TARGETS]
        errors = (log_odds.detach() / 2).tanh() - targets
        self.loss_metrics = {"value_loss": errors.square().mean()}
        return torch.nn.functional.binary_cross_entropy_with_logits(log_odds, (1 + targets) / 2)
