"""The cross-entropy with the search's policy, and the squared error from its value."""

from collections.abc import Iterator
from typing import Any

import torch
from ray.rllib.core.columns import Columns
from torch import Tensor

from sparring.trainers.alphazero.runner import POLICY
from sparring.trainers.learner import BatchLearner, Tensors


class AlphaZeroLearner(BatchLearner):
    def minibatches(self, batch: Tensors) -> Iterator[Tensors]:
        self.scale_targets(batch)
        batch[POLICY] = batch[POLICY].clamp(min=0)  # lists of different lengths are padded with -1
        yield from self.in_order(batch)

    def compute_loss_for_module(self, *, batch: Tensors, fwd_out: Tensors, **_: Any) -> Tensor:
        logits, values = fwd_out[Columns.ACTION_DIST_INPUTS], fwd_out[Columns.VF_PREDS]
        targets = batch[POLICY]
        policy_loss = -(targets * logits.log_softmax(dim=1)).sum() / len(logits)
        value_loss = torch.nn.functional.mse_loss(values, batch[Columns.VALUE_TARGETS])
        entropy = torch.special.entr(targets).sum() / len(logits)
        self.figures = {"search_kl": policy_loss - entropy, "search_entropy": entropy}
        self.figures["value_loss"] = value_loss
        return policy_loss + self.settings.alphazero.value_weight * value_loss
