"""The base of the algorithms with a network, whose weights live in an RLlib `LearnerGroup`."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from ray.rllib.core import COMPONENT_LEARNER, COMPONENT_RL_MODULE, DEFAULT_MODULE_ID
from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.multi_rl_module import MultiRLModuleSpec
from ray.rllib.policy.sample_batch import MultiAgentBatch, SampleBatch

from sparring.core.arrays import Array
from sparring.league.store.database import MAIN
from sparring.trainers.algorithms.base import SelfPlayAlgorithm
from sparring.trainers.config.algorithm_config import SelfPlayConfig
from sparring.trainers.learning.learner import ADAM_STATE, CONTEXT, TARGET_NETWORK, UpdateContext
from sparring.trainers.learning.process_group import without_rllib_backend
from sparring.trainers.rollout.buffer import ColumnBatch
from sparring.trainers.rollout.deadline import NO_DEADLINE
from sparring.trainers.rollout.request import SampleRequest
from sparring.trainers.self_play.state import ADAM, NETWORK, TARGET, Tensors, under, with_prefix


class GradientDescentAlgorithm(SelfPlayAlgorithm):
    """The base of algorithms with a network. Their `train_policy` calls `sample` and `update`."""

    learner_group: Any

    def setup_learning(self, config: SelfPlayConfig) -> None:
        modules = {DEFAULT_MODULE_ID: config.get_default_rl_module_spec()}
        spec = MultiRLModuleSpec(rl_module_specs=modules)
        with without_rllib_backend():
            self.learner_group = config.build_learner_group(rl_module_spec=spec)
        if config.num_learners > 1:
            (address,) = self._on_learners(lambda first: first.process_group.host(), [0])
            self._on_learners(lambda learner: learner.join_process_group(address))
            self.set_tensors(self.get_tensors())  # each has drawn weights of its own

    def sample(self, request: SampleRequest) -> ColumnBatch:
        """Return one batch of postprocessed steps, and send the runners the present weights."""
        samples = self.collect(request, {COMPONENT_RL_MODULE: self.get_weights()})
        batch: ColumnBatch = self.env_runner.join(samples, self.sampler.request)
        self.steps += len(batch[Columns.OBS])
        return batch

    def update(self, batch: ColumnBatch, request: SampleRequest) -> dict[str, float]:
        """Have the learners go through the batch, each with an equal share, and return metrics."""
        learners, size = max(self.config.num_learners, 1), len(batch[Columns.OBS])
        share_size, shares = math.ceil(size / learners), [batch]
        if learners > 1:  # the first few rows may come twice
            indices = (np.arange(share_size * learners) % size).reshape(-1, learners).T
            shares = [{key: column[rows] for key, column in batch.items()} for rows in indices]
        batches = [MultiAgentBatch({DEFAULT_MODULE_ID: SampleBatch(s)}, share_size) for s in shares]
        data = {"batches": batches} if self.config.num_learners else {"batch": batches[0]}
        deadline = self.deadline if learners == 1 else NO_DEADLINE  # several must keep in step
        context = UpdateContext(self.steps, request.elapsed, request.policy.role == MAIN, deadline)
        self.count_trained(size)
        return dict(self.learner_group.update(**data, timesteps={CONTEXT: context})[0])

    def replay_random(self) -> np.random.Generator:
        """Return the generator with which this training step draws from the replay buffer."""
        return np.random.default_rng([self.settings.seed, self.steps])

    def get_module(self, module_id: str = DEFAULT_MODULE_ID) -> Any:
        """Return a copy of the `RLModule`, with the learner's present weights."""
        with torch.random.fork_rng(devices=[]):
            module = self.env_runner.config.get_default_rl_module_spec().build().eval()
        module.set_state(self.get_weights()[DEFAULT_MODULE_ID])
        return module if module_id == DEFAULT_MODULE_ID else None

    def get_weights(self, policies: Any = None) -> dict[str, Tensors]:
        state = self.learner_group.get_state(f"{COMPONENT_LEARNER}/{COMPONENT_RL_MODULE}")
        weights: dict[str, Tensors] = state[COMPONENT_LEARNER][COMPONENT_RL_MODULE]
        return weights

    def snapshot_weights(self) -> Tensors:
        weights = under(NETWORK, self.get_weights()[DEFAULT_MODULE_ID])
        return {name: np.array(array) for name, array in weights.items()}

    def get_tensors(self) -> Tensors:
        state = self.learner_group.get_state()[COMPONENT_LEARNER]
        tensors = dict(state[COMPONENT_RL_MODULE][DEFAULT_MODULE_ID])
        tensors |= with_prefix(TARGET, state.get(TARGET_NETWORK, {}))
        tensors |= with_prefix(ADAM, state[ADAM_STATE])
        return {name: np.array(array) for name, array in tensors.items()}

    def set_tensors(self, tensors: Mapping[str, Array]) -> None:
        state = {
            COMPONENT_RL_MODULE: {DEFAULT_MODULE_ID: with_prefix(NETWORK, under(NETWORK, tensors))},
            TARGET_NETWORK: under(TARGET, tensors),
            ADAM_STATE: under(ADAM, tensors),
        }
        self._on_learners(lambda learner: learner.set_state(state))

    def _on_learners(self, call: Callable[[Any], Any], ids: list[int] | None = None) -> list[Any]:
        """Return each learner's answer. Unlike the group's `set_state`, raise what one raises."""
        group = self.learner_group
        return list(group._get_results(group.foreach_learner(call, remote_actor_ids=ids)))
