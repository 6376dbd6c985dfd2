"""PPO self-play as an RLlib `Algorithm`: batched runners gather, and a learner group learns."""

import logging
import math
import tempfile
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import ray
from ray.rllib.algorithms.algorithm import Algorithm
from ray.rllib.algorithms.algorithm_config import AlgorithmConfig
from ray.rllib.core import COMPONENT_LEARNER, COMPONENT_RL_MODULE, DEFAULT_MODULE_ID
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.policy.sample_batch import MultiAgentBatch, SampleBatch

from sparring.envs.arrays import Array
from sparring.envs.game import Game
from sparring.infra.cluster import muted
from sparring.infra.errors import ServiceError
from sparring.league.matchmaking import Opponent
from sparring.trainers.learner import PPOLearner
from sparring.trainers.module import MaskedModule
from sparring.trainers.runner import LINEUP, STEPS, BatchedRunner
from sparring.trainers.settings import Settings

TRAIN = "train"
"""The key of our figures in what `train()` returns."""
RUNNER_RESTARTS = 10
NETWORK, ADAM = "network.", "adam."  # prefixes in a checkpoint


class SelfPlayPPOConfig(AlgorithmConfig):
    game: Game
    settings: Settings

    def __init__(self, algo_class: type | None = None) -> None:
        super().__init__(algo_class=algo_class or SelfPlayPPO)
        self.env_runner_cls = BatchedRunner
        self.max_num_env_runner_restarts = RUNNER_RESTARTS
        # There are no connectors, and so no state of theirs to merge or to send round.
        self.merge_env_runner_states = self.broadcast_env_runner_states = False
        self._dont_auto_sync_env_runner_states = True
        self.log_sys_usage = False

    def get_default_learner_class(self) -> type[PPOLearner]:
        return PPOLearner

    def get_default_rl_module_spec(self) -> RLModuleSpec:
        model = {"game": self.game, "architecture": self.settings.network}
        return RLModuleSpec(module_class=MaskedModule, model_config=model)


class SelfPlayPPO(Algorithm):
    """Set `lineup` to choose the opponents of the games that the next `train()` starts."""

    config: Any
    env_runner_group: Any
    learner_group: Any

    @classmethod
    def build(cls, game: Game, settings: Settings, runners: int) -> "SelfPlayPPO":
        """Ray must be running already: otherwise RLlib starts one, with Ray's defaults."""
        if not ray.is_initialized():
            raise RuntimeError("Build the algorithm inside ray_session().")
        # RLlib warns about its own deprecated internals whenever a module is built.
        for name in ("ray.rllib", "ray._common.deprecation"):
            logging.getLogger(name).setLevel(logging.ERROR)
        config = SelfPlayPPOConfig()
        config.game, config.settings = game, settings
        config.env_runners(num_env_runners=runners)
        config.debugging(seed=settings.seed % 2**31, log_level="ERROR")
        # A false alarm about every remote runner: the group does keep those arguments alive.
        with muted(b"has constructor arguments in the object store"):
            return cls(config)

    @classmethod
    def get_default_config(cls) -> SelfPlayPPOConfig:
        return SelfPlayPPOConfig()

    def setup(self, config: AlgorithmConfig) -> None:
        super().setup(config)
        self.steps = 0
        self.lineup = [Opponent(1.0, None)]

    def training_step(self) -> None:
        samples = self._sample()
        parts = [columns for columns, _ in samples]
        columns = {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
        batch = SampleBatch(columns)
        self.steps += len(batch)
        (figures,) = self.learner_group.update(
            batch=MultiAgentBatch({DEFAULT_MODULE_ID: batch}, len(batch)),
            timesteps={STEPS: self.steps},
        )

        totals: Counter[str] = Counter()
        for _, games in samples:
            totals.update(games)
        if totals["games"]:
            figures["episode_length"] = totals["steps"] / totals["games"]
            figures["episode_return"] = totals["returns"] / totals["seats"]
        self.figures: dict[str, float] = figures

    def step(self) -> dict[str, Any]:
        return {**super().step(), TRAIN: self.figures, STEPS: self.steps}

    def weights(self) -> dict[str, Array]:
        """A copy of the network's weights, which later training leaves alone."""
        state = self._module_state()[DEFAULT_MODULE_ID]
        return {name.removeprefix(NETWORK): np.array(array) for name, array in state.items()}

    def tensors(self) -> dict[str, Array]:
        """The weights and the optimiser's state, as flat arrays for a checkpoint."""
        state = self.learner_group.get_state()[COMPONENT_LEARNER]
        (optimizer,) = state["optimizer"].values()
        tensors = dict(state[COMPONENT_RL_MODULE][DEFAULT_MODULE_ID])
        for index, moments in optimizer["state"]["state"].items():
            tensors |= {f"{ADAM}{index}.{name}": array for name, array in moments.items()}
        return {name: np.array(array) for name, array in tensors.items()}

    def load_tensors(self, tensors: Mapping[str, Array]) -> None:
        """The reverse of `tensors`. The learning rate stays that of the present settings."""
        state = self.learner_group.get_state()[COMPONENT_LEARNER]
        (optimizer,) = state["optimizer"].values()
        weights, moments = {}, optimizer["state"]["state"]
        for key, array in tensors.items():
            if key.startswith(ADAM):
                index, name = key.removeprefix(ADAM).split(".")
                moments.setdefault(int(index), {})[name] = np.array(array)
            else:
                weights[key] = array
        loaded = {
            COMPONENT_RL_MODULE: {DEFAULT_MODULE_ID: weights},
            "optimizer": state["optimizer"],
        }
        self.learner_group.set_state({COMPONENT_LEARNER: loaded})

    def cleanup(self) -> None:
        super().cleanup()
        self._scratch.cleanup()

    def _setup_logdir(self) -> None:
        """Tune would make an empty folder under ~/ray_results for every algorithm."""
        self._scratch = tempfile.TemporaryDirectory(prefix="sparring-rllib-")
        self._logdir = self._scratch.name

    def _module_state(self) -> Any:
        state = self.learner_group.get_state(f"{COMPONENT_LEARNER}/{COMPONENT_RL_MODULE}")
        return state[COMPONENT_LEARNER][COMPONENT_RL_MODULE]

    def _sample(self) -> list[tuple[dict[str, Array], dict[str, float]]]:
        """Each runner's columns and totals.

        The weights and the line-up travel with the request. So no runner can sample with stale
        ones, even straight after a restore or a restart.
        """
        group, remote = self.env_runner_group, self.config.num_env_runners > 0
        state = {COMPONENT_RL_MODULE: self._module_state(), LINEUP: self.lineup, STEPS: self.steps}
        parcel: Any = ray.put(state) if remote else state
        runners = max(group.num_healthy_remote_workers(), 1)
        quota = math.ceil(self.config.settings.ppo.batch_size / runners)

        def gather(runner: BatchedRunner) -> tuple[dict[str, Array], dict[str, float]]:
            runner.set_state(ray.get(parcel) if remote else parcel)
            return runner.sample(num_timesteps=quota), runner.get_metrics()

        for _ in range(RUNNER_RESTARTS):
            if samples := group.foreach_env_runner(gather, local_env_runner=not remote):
                return list(samples)
            self.restore_env_runners(group)
        raise ServiceError("Every remote runner keeps failing. Run with --workers 0 to see why.")
