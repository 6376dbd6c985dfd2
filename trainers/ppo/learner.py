"""PPO's clipped objective, with a value loss, an entropy bonus and an optional magnet.

Where good play is mixed, self-play circles round the equilibrium and ends up exploitable. A penalty
on the distance from a slow average of the policy damps that, and vanishes once play has settled.
It follows magnetic mirror descent (Sokota et al., 2023).
"""

from collections.abc import Iterator
from typing import Any

import torch
from ray.rllib.core.columns import Columns
from torch import Tensor
from torch.nn.functional import mse_loss

from sparring.trainers.learner import Tensors, TrailingLearner
from sparring.trainers.module import LEGAL
from sparring.trainers.schedule import value_at

MAGNET = "magnet_log_chances"
CEILING = "ceiling"
"""The most that a step may gain. Capping that is the same as clipping the ratio."""


class PPOLearner(TrailingLearner):
    def minibatches(self, batch: Tensors) -> Iterator[Tensors]:
        ppo, advantages = self.settings.ppo, batch[Columns.ADVANTAGES]
        spread = advantages.std(correction=0) + 1e-8
        batch[Columns.ADVANTAGES] = advantages = (advantages - advantages.mean()) / spread
        batch[CEILING] = advantages + ppo.clip * advantages.abs()
        self.scale_targets(batch)
        parts = self.parts(batch)
        self.follow(ppo.magnet_rate)
        if self.is_main and value_at(ppo.magnet, self.progress):  # an exploiter need not mix
            pieces = zip(*(batch[k].tensor_split(parts) for k in (Columns.OBS, LEGAL)), strict=True)
            batch[MAGNET] = torch.cat([self.slow(*piece)[0] for piece in pieces]).log_softmax(dim=1)
        yield from self.shuffled(batch, ppo.epochs)

    def compute_loss_for_module(self, *, batch: Tensors, fwd_out: Tensors, **_: Any) -> Tensor:
        """With a small network every operation counts, however few numbers it touches."""
        ppo = self.settings.ppo
        logits, values = fwd_out[Columns.ACTION_DIST_INPUTS], fwd_out[Columns.VF_PREDS]
        chances, log_chances = logits.softmax(dim=1), logits.log_softmax(dim=1)
        taken = log_chances.gather(1, batch[Columns.ACTIONS][:, None]).squeeze(1)
        log_ratio = taken - batch[Columns.ACTION_LOGP]
        gains = log_ratio.exp() * batch[Columns.ADVANTAGES]
        policy_loss = -gains.clamp(max=batch[CEILING]).mean()
        value_loss = mse_loss(values, batch[Columns.VALUE_TARGETS])
        entropy = chances.flatten() @ log_chances.flatten() / -len(logits)
        loss = policy_loss.add(value_loss, alpha=ppo.value_weight)
        loss = loss.sub(entropy, alpha=value_at(ppo.entropy, self.progress))

        figures = {"policy_loss": policy_loss, "value_loss": value_loss, "entropy": entropy}
        with torch.no_grad():
            change = log_ratio.expm1()
            figures["kl"] = (change - log_ratio).mean()
            figures["clip_fraction"] = change.abs_().gt_(ppo.clip).mean()
        if MAGNET in batch:
            figures["magnet_kl"] = (chances * (log_chances - batch[MAGNET])).sum() / len(logits)
            loss = loss.add(figures["magnet_kl"], alpha=value_at(ppo.magnet, self.progress))
        self.figures = figures
        return loss
