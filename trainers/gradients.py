"""An algorithm with a network: the runners gather steps, and a learner group descends on them."""

import math
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np
from ray.rllib.core import COMPONENT_LEARNER, COMPONENT_RL_MODULE, DEFAULT_MODULE_ID
from ray.rllib.core.columns import Columns
from ray.rllib.policy.sample_batch import MultiAgentBatch, SampleBatch

from sparring.envs.arrays import Array
from sparring.league.store import MAIN
from sparring.trainers.algorithm import STEPS, SelfPlay
from sparring.trainers.checkpoint import ADAM, AVERAGE, NETWORK, under, weights_in
from sparring.trainers.learner import MOMENTS, SLOW, BatchLearner
from sparring.trainers.ledger import joined


class GradientDescent(SelfPlay):
    learner_class: ClassVar[type[BatchLearner]]

    learner_group: Any

    def setup(self, config: Any) -> None:
        super().setup(config)
        if config.num_learners > 1:
            (place,) = self._ask_learners(lambda first: first.team.host(), remote_actor_ids=[0])
            self._ask_learners(lambda learner: learner.join_team(place))
            self.load_tensors(self.tensors())  # each has drawn weights of its own

    def learn(self, columns: dict[str, Array]) -> dict[str, float]:
        """Make use of one iteration's samples, by way of `update`, and return figures to log."""
        return self.update(columns)

    def update(self, columns: dict[str, Array]) -> dict[str, float]:
        """Have the learners go through a batch. They share it out in turn, like cards."""
        learners, size = max(self.config.num_learners, 1), len(columns[Columns.OBS])
        dealt = math.ceil(size / learners) * learners  # so the first few may come twice
        shares = [columns]
        if learners > 1:
            hands = (np.arange(dealt) % size).reshape(-1, learners).T
            shares = [{key: column[rows] for key, column in columns.items()} for rows in hands]
        batches = [
            MultiAgentBatch({DEFAULT_MODULE_ID: SampleBatch(share)}, dealt // learners)
            for share in shares
        ]
        data = {"batches": batches} if self.config.num_learners else {"batch": batches[0]}
        clock = {STEPS: self.steps, "progress": self.progress, "is_main": self.learner.role == MAIN}
        return dict(self.learner_group.update(**data, timesteps=clock)[0])

    def training_step(self) -> None:
        samples, totals = zip(*self._sample(), strict=True)
        columns = joined(samples)
        self.steps += len(columns[Columns.OBS])
        self.figures = self.learn(columns) | self.count_games(totals)

    def weights(self) -> dict[str, Array]:
        """A copy of the network's weights, which later training leaves alone."""
        weights = weights_in(self._module_state()[DEFAULT_MODULE_ID])
        return {name: np.array(array) for name, array in weights.items()}

    def tensors(self) -> dict[str, Array]:
        """The weights, any slow copy and the optimiser's state, for a checkpoint."""
        state = self.learner_group.get_state()[COMPONENT_LEARNER]
        tensors = dict(state[COMPONENT_RL_MODULE][DEFAULT_MODULE_ID])
        tensors |= {AVERAGE + name: array for name, array in state.get(SLOW, {}).items()}
        tensors |= {ADAM + name: array for name, array in state[MOMENTS].items()}
        return {name: np.array(array) for name, array in tensors.items()}

    def load_tensors(self, tensors: Mapping[str, Array]) -> None:
        weights = {key: array for key, array in tensors.items() if key.startswith(NETWORK)}
        loaded = {
            COMPONENT_RL_MODULE: {DEFAULT_MODULE_ID: weights},
            SLOW: under(AVERAGE, tensors),
            MOMENTS: under(ADAM, tensors),
        }
        self._ask_learners(lambda learner: learner.set_state(loaded))

    def _ask_learners(self, question: Callable[[Any], Any], **options: Any) -> list[Any]:
        """Unlike the group's own `set_state`, this raises what a learner raises."""
        group = self.learner_group
        return list(group._get_results(group.foreach_learner(question, **options)))

    def _module_state(self) -> Any:
        state = self.learner_group.get_state(f"{COMPONENT_LEARNER}/{COMPONENT_RL_MODULE}")
        return state[COMPONENT_LEARNER][COMPONENT_RL_MODULE]

    def _sample(self) -> list[tuple[dict[str, Array], dict[str, Any]]]:
        return self.gather({COMPONENT_RL_MODULE: self._module_state()})
