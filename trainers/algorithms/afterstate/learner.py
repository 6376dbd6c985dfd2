"""The learner for a network of afterstate values: regression on the TD(lambda) targets."""

from collections.abc import Iterator
from typing import Any

import torch
from ray.rllib.core.columns import Columns
from torch import Tensor

from sparring.trainers.learning.learner import MinibatchLearner, TensorBatch


class AfterstateLearner(MinibatchLearner):
    def configure_optimizers_for_module(self, module_id: str, config: Any = None) -> None:
        if self.hyperparameters.soap:
            from sparring.trainers.learning.soap import SOAP  # and so torch's compiler

            self.optimizer = SOAP(self.module[module_id])
        else:
            super().configure_optimizers_for_module(module_id, config)

    def minibatches(self, batch: TensorBatch) -> Iterator[TensorBatch]:
        self.normalise_value_targets(batch)
        return self.shuffled_epochs(batch, self.hyperparameters.epochs)

    def compute_loss_for_module(
        self, *, batch: TensorBatch, fwd_out: TensorBatch, **_: Any
    ) -> Tensor:
        values = fwd_out[Columns.VF_PREDS]
        loss = torch.nn.functional.mse_loss(values, batch[Columns.VALUE_TARGETS])
        mean_value = values.mean() * self.network.value_scale
        self.loss_metrics = {"td_loss": loss, "afterstate_value": mean_value}
        return loss
