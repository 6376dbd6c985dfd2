"""PPO's learner: a few shuffled epochs over a batch, with normalised advantages and targets."""

from collections.abc import Iterator
from typing import Any

import torch
from ray.rllib.core.columns import Columns
from torch import Tensor

from sparring.trainers.algorithms.ppo.fragments import STALE
from sparring.trainers.algorithms.ppo.fused_loss import fused_ppo_loss
from sparring.trainers.algorithms.ppo.loss import Coefficients, Rollout, ppo_loss
from sparring.trainers.algorithms.ppo.settings import PPOSettings
from sparring.trainers.config.schedule import value_at
from sparring.trainers.learning.learner import TargetNetworkLearner, TensorBatch
from sparring.trainers.learning.module import LEGAL

MAGNET_LOGP = "magnet_log_probs"
ROLLOUT = Columns.ACTIONS, Columns.ACTION_LOGP, Columns.ADVANTAGES, Columns.VALUE_TARGETS
EPSILON = 1e-8


class PPOLearner(TargetNetworkLearner):
    """PPO's learner. Its target network is the magnet, which the policy is drawn towards."""

    hyperparameters: PPOSettings

    def minibatches(self, batch: TensorBatch) -> Iterator[TensorBatch]:
        params, advantages = self.hyperparameters, batch[Columns.ADVANTAGES]
        variance = advantages.var(correction=0)
        # A target less its advantage is the value that was predicted for it.
        unexplained = variance / (batch[Columns.VALUE_TARGETS].var(correction=0) + EPSILON)
        self._explained_variance = (1 - unexplained).clamp(min=-1)
        batch[Columns.ADVANTAGES] = (advantages - advantages.mean()) / (variance.sqrt() + EPSILON)
        self.normalise_value_targets(batch)
        if STALE in batch:
            self._correct_stale_steps(batch, batch.pop(STALE).nonzero().squeeze(1))

        self.update_target_network(params.magnet_rate)
        elapsed = self.context.elapsed
        magnet = value_at(params.magnet, elapsed) * self.context.is_main  # exploiters need no mix
        coefficients = params.clip, params.value_weight, value_at(params.entropy, elapsed), magnet
        self._coefficients = Coefficients(*map(float, coefficients))
        no_columns = advantages.new_empty(len(advantages), 0)
        batch[MAGNET_LOGP] = self._magnet_log_probs(batch) if magnet else no_columns
        yield from self.shuffled_epochs(batch, params.epochs)

    def compute_loss_for_module(
        self, *, batch: TensorBatch, fwd_out: TensorBatch, **_: Any
    ) -> Tensor:
        logits, values = fwd_out[Columns.ACTION_DIST_INPUTS], fwd_out[Columns.VF_PREDS]
        rollout = Rollout(*(batch[key] for key in (*ROLLOUT, MAGNET_LOGP)))
        compute = fused_ppo_loss if logits.is_cpu else ppo_loss
        loss, self.loss_metrics = compute(logits, values, rollout, self._coefficients)
        self.loss_metrics["explained_variance"] = self._explained_variance
        return loss

    @torch.no_grad()
    def _correct_stale_steps(self, batch: TensorBatch, rows: Tensor) -> None:
        """Apply the decoupled objective (Hilton et al., 2022) to steps that older weights played.

        The ratio is clipped around the present policy, as for a fresh step. The advantage is
        weighed by the present probability over the old one, truncated at 1 as in V-trace.
        """
        log_probs = batch[Columns.ACTION_LOGP] = batch[Columns.ACTION_LOGP].clone()
        for part in rows.split(self.hyperparameters.minibatch_size) if len(rows) else ():
            logits, _ = self.network(batch[Columns.OBS][part], batch[LEGAL][part])
            actions = batch[Columns.ACTIONS][part, None]
            present = logits.log_softmax(dim=1).gather(1, actions).squeeze(1)
            batch[Columns.ADVANTAGES][part] *= (present - log_probs[part]).exp().clamp(max=1)
            log_probs[part] = present

    def _magnet_log_probs(self, batch: TensorBatch) -> Tensor:
        parts = self.split(batch)
        logits = [self.target_network(part[Columns.OBS], part[LEGAL])[0] for part in parts]
        return torch.cat(logits).log_softmax(dim=1)
