"""A few shuffled passes over a batch, with advantages and targets brought to a common scale."""

from collections.abc import Iterator
from typing import Any

import torch
from ray.rllib.core.columns import Columns
from torch import Tensor

from sparring.trainers.learner import Tensors, TrailingLearner
from sparring.trainers.module import LEGAL
from sparring.trainers.ppo.objective import Decisions, Weights, objective
from sparring.trainers.schedule import value_at

MAGNET = "magnet_log_chances"
DECISIONS = Columns.ACTIONS, Columns.ACTION_LOGP, Columns.ADVANTAGES, Columns.VALUE_TARGETS, MAGNET


class PPOLearner(TrailingLearner):
    def minibatches(self, batch: Tensors) -> Iterator[Tensors]:
        ppo, advantages = self.settings.ppo, batch[Columns.ADVANTAGES]
        spread = advantages.std(correction=0) + 1e-8
        batch[Columns.ADVANTAGES] = (advantages - advantages.mean()) / spread
        self.scale_targets(batch)
        self.follow(ppo.magnet_rate)
        magnet = value_at(ppo.magnet, self.progress) * self.is_main  # an exploiter need not mix
        weights = ppo.clip, ppo.value_weight, value_at(ppo.entropy, self.progress), magnet
        self._weights = Weights(*map(float, weights))
        batch[MAGNET] = self._magnet(batch) if magnet else advantages.new_empty(len(advantages), 0)
        yield from self.shuffled(batch, ppo.epochs)

    def compute_loss_for_module(self, *, batch: Tensors, fwd_out: Tensors, **_: Any) -> Tensor:
        logits, values = fwd_out[Columns.ACTION_DIST_INPUTS], fwd_out[Columns.VF_PREDS]
        decisions = Decisions(*(batch[key].numpy(force=True) for key in DECISIONS))
        loss, self.figures = objective(logits, values, decisions, self._weights)
        return loss

    def _magnet(self, batch: Tensors) -> Tensor:
        logits = [self.slow(part[Columns.OBS], part[LEGAL])[0] for part in self.in_order(batch)]
        return torch.cat(logits).log_softmax(dim=1)
