"""PPO's loss and minibatch loop, as an RLlib `TorchLearner`.

RLlib's generic loop slices batch objects, logs and checks gradients at every minibatch, which
doubles the cost of a small network's update. This one keeps to tensors until the batch is done.
"""

from typing import Any

import torch
from ray.rllib.core import DEFAULT_MODULE_ID
from ray.rllib.core.columns import Columns
from ray.rllib.core.learner.torch.torch_learner import TorchLearner
from torch import Tensor

from sparring.envs.seeds import mix
from sparring.trainers.runner import STEPS
from sparring.trainers.settings import PPOSettings

FIGURES = ("policy_loss", "value_loss", "entropy", "kl", "clip_fraction")


class PPOLearner(TorchLearner):
    config: Any

    def configure_optimizers_for_module(self, module_id: str, config: Any = None) -> None:
        parameters = self.get_parameters(self.module[module_id])
        adam = torch.optim.Adam(parameters, self.config.settings.ppo.learning_rate, fused=True)
        self.register_optimizer(module_id=module_id, optimizer=adam, params=parameters)

    def update(self, *args: Any, **kwargs: Any) -> dict[str, float]:
        """Learn from the columns in `training_data`, and return the means of FIGURES."""
        settings: PPOSettings = self.config.settings.ppo
        columns = kwargs["training_data"].batch[DEFAULT_MODULE_ID]
        batch = {key: torch.as_tensor(array, device=self.device) for key, array in columns.items()}
        advantages = batch[Columns.ADVANTAGES]
        spread = advantages.std(correction=0) + 1e-8
        batch[Columns.ADVANTAGES] = (advantages - advantages.mean()) / spread

        module, optimizer = self.module[DEFAULT_MODULE_ID], self.get_optimizer()
        parameters = list(module.parameters())
        shuffler = torch.Generator()
        shuffler.manual_seed(mix(self.config.settings.seed, kwargs["timesteps"][STEPS]))
        parts = max(round(len(advantages) / settings.minibatch_size), 1)
        self._figures: list[Tensor] = []
        for _ in range(settings.epochs):
            order = torch.randperm(len(advantages), generator=shuffler).to(self.device)
            for indices in order.tensor_split(parts):
                minibatch = {key: column.index_select(0, indices) for key, column in batch.items()}
                out = module.forward_train(minibatch)
                optimizer.zero_grad()
                self.compute_loss_for_module(batch=minibatch, fwd_out=out).backward()
                torch.nn.utils.clip_grad_norm_(parameters, settings.max_grad_norm, foreach=True)
                optimizer.step()
        self._weights_seq_no += 1
        return dict(zip(FIGURES, torch.stack(self._figures).mean(dim=0).tolist(), strict=True))

    def compute_loss_for_module(
        self, *, batch: dict[str, Tensor], fwd_out: dict[str, Tensor], **_: Any
    ) -> Tensor:
        """The clipped objective of Schulman et al. (2017), with a value loss and entropy bonus."""
        settings: PPOSettings = self.config.settings.ppo
        logits, values = fwd_out[Columns.ACTION_DIST_INPUTS], fwd_out[Columns.VF_PREDS]
        log_chances = logits.log_softmax(dim=1)
        taken = log_chances.gather(1, batch[Columns.ACTIONS][:, None]).squeeze(1)
        log_ratio = taken - batch[Columns.ACTION_LOGP]
        ratio, advantages = log_ratio.exp(), batch[Columns.ADVANTAGES]
        clipped = ratio.clamp(1 - settings.clip, 1 + settings.clip)
        policy_loss = -torch.minimum(ratio * advantages, clipped * advantages).mean()
        value_loss = torch.nn.functional.mse_loss(values, batch[Columns.VALUE_TARGETS])
        entropy = -(logits.softmax(dim=1) * log_chances).sum() / len(logits)
        with torch.no_grad():
            kl, clip_fraction = (ratio - 1 - log_ratio).mean(), (ratio != clipped).float().mean()
            self._figures.append(torch.stack([policy_loss, value_loss, entropy, kl, clip_fraction]))
        return policy_loss + settings.value_weight * value_loss - settings.entropy * entropy
