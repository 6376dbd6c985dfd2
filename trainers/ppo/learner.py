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

from sparring.trainers.learner import BatchLearner, Tensors
from sparring.trainers.module import LEGAL
from sparring.trainers.schedule import value_at

MAGNET = "magnet_log_chances"


class PPOLearner(BatchLearner):
    def minibatches(self, batch: Tensors) -> Iterator[Tensors]:
        ppo, advantages = self.settings.ppo, batch[Columns.ADVANTAGES]
        spread = advantages.std(correction=0) + 1e-8
        batch[Columns.ADVANTAGES] = (advantages - advantages.mean()) / spread
        self.scale_targets(batch)
        parts = self.parts(batch)
        self.follow(ppo.magnet_rate)
        if self.is_main and value_at(ppo.magnet, self.progress):  # an exploiter need not mix
            pieces = zip(*(batch[k].tensor_split(parts) for k in (Columns.OBS, LEGAL)), strict=True)
            batch[MAGNET] = torch.cat([self.slow(*piece)[0] for piece in pieces]).log_softmax(dim=1)
        yield from self.shuffled(batch, ppo.epochs)

    def compute_loss_for_module(self, *, batch: Tensors, fwd_out: Tensors, **_: Any) -> Tensor:
        ppo = self.settings.ppo
        logits, values = fwd_out[Columns.ACTION_DIST_INPUTS], fwd_out[Columns.VF_PREDS]
        chances, log_chances = logits.softmax(dim=1), logits.log_softmax(dim=1)
        taken = log_chances.gather(1, batch[Columns.ACTIONS][:, None]).squeeze(1)
        log_ratio = taken - batch[Columns.ACTION_LOGP]
        ratio, advantages = log_ratio.exp(), batch[Columns.ADVANTAGES]
        clipped = ratio.clamp(1 - ppo.clip, 1 + ppo.clip)
        policy_loss = -torch.minimum(ratio * advantages, clipped * advantages).mean()
        value_loss = torch.nn.functional.mse_loss(values, batch[Columns.VALUE_TARGETS])
        entropy = -(chances * log_chances).sum() / len(logits)
        loss = policy_loss + ppo.value_weight * value_loss
        loss = loss - value_at(ppo.entropy, self.progress) * entropy

        figures = {"policy_loss": policy_loss, "value_loss": value_loss, "entropy": entropy}
        with torch.no_grad():
            figures["kl"] = (ratio - 1 - log_ratio).mean()
            figures["clip_fraction"] = (ratio != clipped).float().mean()
        if MAGNET in batch:
            figures["magnet_kl"] = (chances * (log_chances - batch[MAGNET])).sum() / len(logits)
            loss = loss + value_at(ppo.magnet, self.progress) * figures["magnet_kl"]
        self.figures = figures
        return loss
