"""An RLlib `TorchLearner` that owns its minibatch loop.

RLlib's generic loop slices batch objects, logs and checks gradients at every minibatch, which
doubles the cost of a small network's update. This one keeps to tensors until the batch is done.

Several learners each get an equal share of the batch and of every minibatch, and average their
gradients. So they take the steps that one would, and their weights stay the same.
"""

import copy
from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

import torch
from ray.rllib.core import DEFAULT_MODULE_ID
from ray.rllib.core.columns import Columns
from ray.rllib.core.learner.torch.torch_learner import TorchLearner
from torch import Tensor

from sparring.envs.seeds import mix
from sparring.infra.workers import keep_to_one_thread
from sparring.players.networks.network import Network
from sparring.trainers.adam import Adam
from sparring.trainers.schedule import value_at
from sparring.trainers.seeding import seed_process
from sparring.trainers.settings import Settings
from sparring.trainers.team import Team

SLOW, MOMENTS = "slow_network", "moments"
UNIT_RATE = 0.05  # how far an iteration moves the unit of value towards the size of the returns

Tensors = dict[str, Tensor]


def has_bf16() -> bool:
    """Without these instructions torch emulates bfloat16, which is slower than float32."""
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


class BatchLearner(TorchLearner):
    """An algorithm's own learner cuts a batch into minibatches, and gives the loss of each."""

    config: Any

    def build(self) -> None:
        if self.config.num_learners:
            keep_to_one_thread()
        self.settings: Settings = self.config.settings
        seed_process(self.settings.seed)
        super().build()
        self.team = Team(max(self.config.num_learners, 1))
        self.network: Network = self.module[DEFAULT_MODULE_ID].network
        if self.settings.bf16 and has_bf16():
            self.network.multiply_in_bf16()
        self.steps, self.progress, self.is_main = 0, 0.0, True
        self.figures: Tensors = {}
        """What to log about the last minibatch."""

    def join_team(self, place: tuple[str, int]) -> None:
        self.team.join(place, self._learner_index, self.device)

    def configure_optimizers_for_module(self, module_id: str, config: Any = None) -> None:
        self.adam = Adam(self.module[module_id].parameters())

    @abstractmethod
    def minibatches(self, batch: Tensors) -> Iterator[Tensors]: ...

    @abstractmethod
    def compute_loss_for_module(self, *, batch: Tensors, fwd_out: Tensors, **_: Any) -> Tensor:
        """Of one minibatch. It also sets `figures`."""

    def update(self, *args: Any, **kwargs: Any) -> dict[str, float]:
        """Learn from the columns in `training_data`, and return the means of the figures."""
        with self.team.together():
            return self._learn(
                kwargs["training_data"].batch[DEFAULT_MODULE_ID], kwargs["timesteps"]
            )

    def _learn(self, columns: Any, clock: dict[str, Any]) -> dict[str, float]:
        self.steps, self.progress, self.is_main = (
            clock["steps"],
            clock["progress"],
            clock["is_main"],
        )
        batch = {key: torch.as_tensor(array, device=self.device) for key, array in columns.items()}
        settings, module = self.settings.learning, self.module[DEFAULT_MODULE_ID]
        rate = value_at(settings.learning_rate, self.progress)

        history = []
        for minibatch in self.minibatches(batch):
            out = module.forward_train(minibatch)
            self._descend(self.compute_loss_for_module(batch=minibatch, fwd_out=out), rate)
            history.append(torch.stack(list(self.figures.values())).detach())
        self._weights_seq_no += 1
        means = torch.stack(history).mean(dim=0)
        buffers = (buffer for buffer in module.buffers() if buffer.is_floating_point())
        self.team.average([means, *buffers], exactly=True)  # most buffers are constants
        return dict(zip(self.figures, means.tolist(), strict=True), learning_rate=rate)

    def _descend(self, loss: Tensor, rate: float) -> None:
        self.adam.forget_gradients()
        loss.backward()
        if self.team.size > 1:
            self.team.average([_gradient(parameter) for parameter in self.adam.parameters])
        self.adam.step(rate, self.settings.learning.max_grad_norm)

    def parts(self, batch: Tensors) -> int:
        """The number of minibatches in one pass."""
        share = len(batch[Columns.OBS])
        parts = round(share * self.team.size / self.settings.learning.minibatch_size)
        return min(max(parts, 1), share)

    def in_order(self, batch: Tensors) -> Iterator[Tensors]:
        """The minibatches of a batch that is shuffled already."""
        pieces = (column.tensor_split(self.parts(batch)) for column in batch.values())
        return (dict(zip(batch, columns, strict=True)) for columns in zip(*pieces, strict=True))

    def shuffled(self, batch: Tensors, epochs: int) -> Iterator[Tensors]:
        """The minibatches of so many passes, each in another order."""
        shuffler = torch.Generator().manual_seed(mix(self.settings.seed, self.steps))
        for _ in range(epochs):
            order = torch.randperm(len(batch[Columns.OBS]), generator=shuffler).to(self.device)
            yield from self.in_order({k: own.index_select(0, order) for k, own in batch.items()})

    def fit_unit(self, size: Tensor) -> None:
        """Keep values near 1 or below, so that no game needs a reward scale to be set for it."""
        self.team.average([size])
        self.network.unit.lerp_(size.clamp(min=1), UNIT_RATE)

    def scale_targets(self, batch: Tensors) -> None:
        """Fit the unit to the batch's value targets, and put them in that unit."""
        self.fit_unit(batch[Columns.VALUE_TARGETS].square().mean().sqrt())
        batch[Columns.VALUE_TARGETS] = batch[Columns.VALUE_TARGETS] / self.network.unit

    def get_state(self, components: Any = None, **kwargs: Any) -> dict[str, Any]:
        state: dict[str, Any] = super().get_state(components, **kwargs)
        if self._check_component(MOMENTS, components, kwargs.get("not_components")):
            state[MOMENTS] = self.adam.state()
        return state

    def set_state(self, state: dict[str, Any]) -> None:
        super().set_state(state)
        if MOMENTS in state:
            self.adam.load(state[MOMENTS])

    def _make_modules_ddp_if_necessary(self) -> None:
        """The `team` does its work. DDP would stall where a share has no turn of some seat."""


class TrailingLearner(BatchLearner):
    """It also keeps `slow`, a running average of the weights: DQN's target, and PPO's magnet."""

    def build(self) -> None:
        super().build()
        self.slow: Network = copy.deepcopy(self.network).requires_grad_(False).eval()

    def follow(self, rate: float) -> None:
        """Move the slow copy this share of the way to the network."""
        current = self.network.state_dict()
        for name, tensor in self.slow.state_dict().items():
            if tensor.is_floating_point():
                tensor.lerp_(current[name], rate)

    def get_state(self, components: Any = None, **kwargs: Any) -> dict[str, Any]:
        state = super().get_state(components, **kwargs)
        if self._check_component(SLOW, components, kwargs.get("not_components")):
            state[SLOW] = {name: t.cpu().numpy() for name, t in self.slow.state_dict().items()}
        return state

    def set_state(self, state: dict[str, Any]) -> None:
        super().set_state(state)
        if SLOW in state:
            self.slow.load_state_dict({name: torch.tensor(a) for name, a in state[SLOW].items()})


def _gradient(parameter: Tensor) -> Tensor:
    if parameter.grad is None:
        parameter.grad = torch.zeros_like(parameter)
    return parameter.grad
