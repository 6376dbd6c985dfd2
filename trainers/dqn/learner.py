"""The temporal-difference loss.

The network's logits serve as action values, or with a dueling head (Wang et al., 2016) as their
distances from its value. Either way the best move has the largest logit, so a snapshot of it plays
like any other.
"""

from collections.abc import Iterator
from typing import Any

import torch
from ray.rllib.core.columns import Columns
from torch import Tensor

from sparring.players.networks.network import MASKED
from sparring.trainers.dqn.runner import DISCOUNTS, NEXT_LEGAL
from sparring.trainers.learner import Tensors, TrailingLearner
from sparring.trainers.module import LEGAL

LEAST_LEAK = 1e-3  # stands in for the discount and the endings, in a batch that has neither


class DQNLearner(TrailingLearner):
    def minibatches(self, batch: Tensors) -> Iterator[Tensors]:
        dqn, parts = self.settings.dqn, self.parts(batch)
        for minibatch in self.in_order(batch):
            yield minibatch | {Columns.VALUE_TARGETS: self.targets(minibatch) / self.network.unit}
        # What a stream of such rewards is worth. Fitted to the targets, which are made with the
        # unit, it would feed on itself.
        leak = (1 - batch[DISCOUNTS]).mean().clamp(min=LEAST_LEAK)
        self.fit_unit(batch[Columns.REWARDS].abs().mean() / leak)
        self.follow(1 - (1 - dqn.target_rate) ** parts)

    @torch.no_grad()
    def targets(self, batch: Tensors) -> Tensor:
        """With `double`, the network picks the next move and the slow copy values it."""
        seen, legal = batch[Columns.NEXT_OBS], batch[NEXT_LEGAL]
        values = self.action_values(*self.slow.forward(seen, legal), legal)
        judge = self.network(seen, legal)[0] if self.settings.dqn.double else values
        best = values.gather(1, judge.argmax(dim=1, keepdim=True)).squeeze(1)
        return torch.addcmul(batch[Columns.REWARDS], batch[DISCOUNTS], best * self.slow.unit)

    def action_values(self, logits: Tensor, values: Tensor, legal: Tensor) -> Tensor:
        """(n, k), and MASKED where `legal` is padding."""
        if not self.settings.dqn.dueling:
            return logits
        allowed = legal >= 0
        level = values - (logits * allowed).sum(dim=1) / allowed.sum(dim=1)
        return torch.where(allowed, logits + level[:, None], MASKED)

    def compute_loss_for_module(self, *, batch: Tensors, fwd_out: Tensors, **_: Any) -> Tensor:
        logits, values = fwd_out[Columns.ACTION_DIST_INPUTS], fwd_out[Columns.VF_PREDS]
        every = self.action_values(logits, values, batch[LEGAL])
        taken = every.gather(1, batch[Columns.ACTIONS][:, None]).squeeze(1)
        # Squared, not Huber's: that would bias the value of a gamble towards its median.
        loss = torch.nn.functional.mse_loss(taken, batch[Columns.VALUE_TARGETS])
        self.figures = {"td_loss": loss, "action_value": taken.mean() * self.network.unit}
        return loss
