"""An RLlib `TorchLearner` with its own minibatch loop.

RLlib's generic loop slices batch objects, logs and checks gradients at every minibatch, which
doubles the cost of a small network's update. This one keeps to tensors until the batch is done.

Several learners each get an equal share of the batch and of every minibatch, and average their
gradients. So they take the steps that one would, and their weights stay the same.
"""

import copy
from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from ray.rllib.core import DEFAULT_MODULE_ID
from ray.rllib.core.columns import Columns
from ray.rllib.core.learner.torch.torch_learner import TorchLearner
from torch import Tensor

from sparring.core.seeds import mix
from sparring.infra.ray.workers import limit_to_one_thread
from sparring.players.networks.network import Network, has_bf16
from sparring.trainers.config.schedule import Elapsed, value_at
from sparring.trainers.config.settings import Settings
from sparring.trainers.learning.adam import Adam
from sparring.trainers.learning.optimizer import Optimizer
from sparring.trainers.learning.process_group import ProcessGroup
from sparring.trainers.learning.seeding import seed_process
from sparring.trainers.rollout.deadline import Deadline

TARGET_NETWORK, ADAM_STATE = "target_network", "adam_state"
"""The keys that our learners add to RLlib's state."""
CONTEXT = "update_context"
VALUE_SCALE_RATE = 0.05  # how far an iteration moves the value scale towards the returns' size
DEADLINE_UPDATES = 16  # between looks at the deadline

TensorBatch = dict[str, Tensor]


class UpdateContext(NamedTuple):
    """What a learner is told with each batch, under CONTEXT in RLlib's `timesteps`."""

    steps: int
    """The steps sampled so far by all policies, which seed the shuffling."""
    elapsed: Elapsed
    is_main: bool
    """Whether the main policy is learning, and not an exploiter."""
    deadline: Deadline


class MinibatchLearner(TorchLearner):
    """An algorithm's subclass defines `minibatches`, and the loss of each."""

    config: Any
    context: UpdateContext

    def build(self) -> None:
        if self.config.num_learners:
            limit_to_one_thread()
        self.settings: Settings = self.config.settings
        self.hyperparameters: Any = self.settings.hyperparameters
        seed_process(self.settings.seed)
        super().build()
        self.process_group = ProcessGroup(max(self.config.num_learners, 1))
        self.network: Network = self.module[DEFAULT_MODULE_ID].network
        if self.settings.bf16 and has_bf16(self.network.device):
            self.network.autocast_to_bf16()
        self.loss_metrics: TensorBatch = {}
        """The scalars to log about the last minibatch."""

    def join_process_group(self, address: tuple[str, int]) -> None:
        self.process_group.join(address, self._learner_index, self.device)

    def configure_optimizers_for_module(self, module_id: str, config: Any = None) -> None:
        self.optimizer: Optimizer = Adam(self.module[module_id].parameters())

    @abstractmethod
    def minibatches(self, batch: TensorBatch) -> Iterator[TensorBatch]:
        """Yield the minibatches of one update, each of which gets a gradient step."""

    @abstractmethod
    def compute_loss_for_module(
        self, *, batch: TensorBatch, fwd_out: TensorBatch, **_: Any
    ) -> Tensor:
        """Return the loss of one minibatch, and set `loss_metrics`."""

    def forward(self, minibatch: TensorBatch) -> TensorBatch:
        """Return the module's outputs for a minibatch."""
        fwd_out: TensorBatch = self.module[DEFAULT_MODULE_ID].forward_train(minibatch)
        return fwd_out

    def update(self, *args: Any, **kwargs: Any) -> dict[str, float]:
        """Learn from the columns in `training_data`, and return the means of the metrics."""
        self.context = kwargs["timesteps"][CONTEXT]
        columns = kwargs["training_data"].batch[DEFAULT_MODULE_ID]
        batch = {key: torch.as_tensor(array, device=self.device) for key, array in columns.items()}
        with self.process_group.leaving_on_failure():
            return self._update_on(batch)

    def _update_on(self, batch: TensorBatch) -> dict[str, float]:
        module, history = self.module[DEFAULT_MODULE_ID], []
        lr = value_at(self.hyperparameters.learning_rate, self.context.elapsed)
        for minibatch in self.minibatches(batch):
            fwd_out = self.forward(minibatch)
            loss = self.compute_loss_for_module(batch=minibatch, fwd_out=fwd_out)
            self._gradient_step(loss, lr)
            history.append(torch.stack([*self.loss_metrics.values(), loss]).detach())
            if len(history) % DEADLINE_UPDATES == 0 and self.context.deadline.has_passed:
                break
        self._weights_seq_no += 1
        means = torch.stack(history).mean(dim=0)
        buffers = (buffer for buffer in module.buffers() if buffer.is_floating_point())
        self.process_group.average([means, *buffers], exactly=True)  # most buffers are constants
        names = *self.loss_metrics, "total_loss"
        return dict(zip(names, means.tolist(), strict=True), learning_rate=lr)

    def _gradient_step(self, loss: Tensor, lr: float) -> None:
        self.optimizer.zero_grad()
        loss.backward()
        if self.process_group.size > 1:
            self.process_group.average([_gradient(each) for each in self.optimizer.parameters])
        self.optimizer.step(lr, self.hyperparameters.max_grad_norm)

    def num_minibatches(self, batch: TensorBatch) -> int:
        """Return the number of minibatches in one pass over the batch."""
        share = len(batch[Columns.OBS])
        count: int = round(share * self.process_group.size / self.hyperparameters.minibatch_size)
        return min(max(count, 1), share)

    def split(self, batch: TensorBatch) -> Iterator[TensorBatch]:
        """Yield the minibatches of a batch that is shuffled already."""
        pieces = (column.tensor_split(self.num_minibatches(batch)) for column in batch.values())
        return (dict(zip(batch, columns, strict=True)) for columns in zip(*pieces, strict=True))

    def shuffled_epochs(self, batch: TensorBatch, epochs: int) -> Iterator[TensorBatch]:
        """Yield the minibatches of so many passes, each in another order."""
        generator = torch.Generator().manual_seed(mix(self.settings.seed, self.context.steps))
        for _ in range(epochs):
            order = torch.randperm(len(batch[Columns.OBS]), generator=generator).to(self.device)
            yield from self.split({key: rows.index_select(0, order) for key, rows in batch.items()})

    def update_value_scale(self, size: Tensor) -> None:
        """Move the value scale towards `size`, so that no game needs its rewards scaled by hand."""
        self.process_group.average([size])
        self.network.value_scale.lerp_(size.clamp(min=1), VALUE_SCALE_RATE)

    def normalise_value_targets(self, batch: TensorBatch) -> None:
        """Update the value scale from the batch's value targets, and divide them by it."""
        self.update_value_scale(batch[Columns.VALUE_TARGETS].square().mean().sqrt())
        batch[Columns.VALUE_TARGETS] = batch[Columns.VALUE_TARGETS] / self.network.value_scale

    def get_state(self, components: Any = None, **kwargs: Any) -> dict[str, Any]:
        state: dict[str, Any] = super().get_state(components, **kwargs)
        if self._check_component(ADAM_STATE, components, kwargs.get("not_components")):
            state[ADAM_STATE] = self.optimizer.get_state()
        return state

    def set_state(self, state: dict[str, Any]) -> None:
        super().set_state(state)
        if ADAM_STATE in state:
            self.optimizer.set_state(state[ADAM_STATE])

    def _make_modules_ddp_if_necessary(self) -> None:
        """Do without DDP, which would stall where a learner's share has no turn of some seat."""


class TargetNetworkLearner(MinibatchLearner):
    """A learner that keeps a Polyak average of the weights: DQN's target, and PPO's magnet."""

    def build(self) -> None:
        super().build()
        self.target_network: Network = copy.deepcopy(self.network).requires_grad_(False).eval()

    def update_target_network(self, tau: float) -> None:
        """Move the target network this share of the way to the network."""
        current = self.network.state_dict()
        for name, tensor in self.target_network.state_dict().items():
            if tensor.is_floating_point():
                tensor.lerp_(current[name], tau)

    def get_state(self, components: Any = None, **kwargs: Any) -> dict[str, Any]:
        state = super().get_state(components, **kwargs)
        if self._check_component(TARGET_NETWORK, components, kwargs.get("not_components")):
            weights = self.target_network.state_dict()
            state[TARGET_NETWORK] = {name: t.cpu().numpy() for name, t in weights.items()}
        return state

    def set_state(self, state: dict[str, Any]) -> None:
        super().set_state(state)
        if TARGET_NETWORK in state:
            weights = {name: torch.tensor(array) for name, array in state[TARGET_NETWORK].items()}
            self.target_network.load_state_dict(weights)


def _gradient(parameter: Tensor) -> Tensor:
    if parameter.grad is None:
        parameter.grad = torch.zeros_like(parameter)
    return parameter.grad
