"""Self-play as an RLlib `Algorithm`: what the run loop needs of any trainer."""

import logging
import math
import tempfile
import time
from abc import abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
import ray
import torch
from ray.rllib.algorithms.algorithm import Algorithm
from ray.rllib.algorithms.algorithm_config import AlgorithmConfig
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.tune import Trainable

from sparring.envs.arrays import Array
from sparring.envs.game import Game
from sparring.infra.cluster import muted
from sparring.infra.errors import ServiceError
from sparring.league.pool.matchmaking import Opponent, Record
from sparring.trainers.module import MaskedModule
from sparring.trainers.placement import our_placement
from sparring.trainers.runner import ORDERS, RESULTS, Learner, Orders, Runner
from sparring.trainers.settings import Settings

TRAIN, STEPS = "train", "steps"
"""The keys of our figures, and of the steps so far, in what `train()` returns."""
RUNNER_RESTARTS, RESTART_SECONDS = 10, 20


class SelfPlayConfig(AlgorithmConfig):
    game: Game
    settings: Settings

    def __init__(self, algo_class: type | None = None) -> None:
        super().__init__(algo_class=algo_class)
        self.max_num_env_runner_restarts = RUNNER_RESTARTS
        # There are no connectors, and so no state of theirs to merge or to send round.
        self.merge_env_runner_states = self.broadcast_env_runner_states = False
        self._dont_auto_sync_env_runner_states = True
        self.log_sys_usage = False

    def build_learner_connector(self, *args: Any, **kwargs: Any) -> None:
        """Batches arrive ready. RLlib's pipeline would go unused, and takes a second to build."""

    def get_default_learner_class(self) -> Any:
        return self.algo_class.learner_class

    def get_default_rl_module_spec(self) -> RLModuleSpec:
        model = {"game": self.game, "settings": self.settings}
        return RLModuleSpec(module_class=MaskedModule, model_config=model)


class SelfPlay(Algorithm):
    """`game`, `lineup`, `learner` and `progress` may be set before each `train()`.

    It leaves `figures` to log, and the `results` of its games by the opponent's name.
    """

    runner_class: ClassVar[type[Runner]]

    config: Any
    env_runner_group: Any
    figures: dict[str, float]

    @classmethod
    def build(cls, game: Game, settings: Settings, runners: int, gpus: int = 0) -> Self:
        """Ray must be running already: otherwise RLlib starts one, with Ray's defaults.

        `gpus` are for remote learners. The driver's own takes the GPU of its machine.
        """
        if not ray.is_initialized():
            raise RuntimeError("Build the algorithm inside ray_session().")
        # RLlib warns about its own deprecated internals whenever a module is built.
        for name in ("ray.rllib", "ray._common.deprecation"):
            logging.getLogger(name).setLevel(logging.ERROR)
        config = cls.get_default_config()
        config.game, config.settings = game, settings
        config.env_runners(num_env_runners=runners, env_runner_cls=cls.runner_class)
        learners = settings.num_learners
        on_gpu = bool(gpus) if learners else settings.may_use_gpu and torch.cuda.is_available()
        # With a GPU it asks for no core, since the runners may have taken all those beside it.
        shares = {"num_cpus_per_learner": int(not on_gpu), "num_gpus_per_learner": int(on_gpu)}
        config.learners(num_learners=learners, **shares)
        config.debugging(log_level="ERROR")  # and no seed: see `seed_process`
        # A false alarm about every remote runner: the group does keep those arguments alive.
        with muted(b"has constructor arguments in the object store"), our_placement():
            return cls(config)

    @classmethod
    def get_default_config(cls) -> SelfPlayConfig:
        return SelfPlayConfig(cls)

    def setup(self, config: AlgorithmConfig) -> None:
        self.assemble(config)
        self.steps = self.games = 0
        self.game: Game = config.game
        self.lineup = [Opponent(1.0, None)]
        self.learner, self.progress = Learner(), 0.0

    def assemble(self, config: AlgorithmConfig) -> None:
        """Make the runners and the learners."""
        super().setup(config)

    @abstractmethod
    def training_step(self) -> None: ...

    def gather(self, state: dict[str, Any]) -> list[tuple[Any, dict[str, Any]]]:
        """Each runner's sample, and its totals, once it has been given `state` and its orders.

        Those travel with the request. So no runner can sample with stale ones, even straight after
        a restore or a restart.
        """
        group, remote = self.env_runner_group, self.config.num_env_runners > 0
        state[ORDERS] = Orders(self.game, self.lineup, self.steps, self.progress, self.learner)
        parcel: Any = ray.put(state) if remote else state
        runners = max(group.num_healthy_remote_workers(), 1)
        quota = math.ceil(self.config.settings.learning.batch_size / runners)

        def work(runner: Runner) -> tuple[Any, dict[str, Any]]:
            runner.set_state(ray.get(parcel) if remote else parcel)
            return runner.sample(num_timesteps=quota), runner.get_metrics()

        for _ in range(RUNNER_RESTARTS):
            if answers := group.foreach_env_runner(work, local_env_runner=not remote):
                return list(answers)
            # Ray turns a ping away at once while a runner is starting again.
            patience = time.monotonic() + RESTART_SECONDS
            while not self.restore_env_runners(group) and time.monotonic() < patience:
                time.sleep(0.5)
        raise ServiceError("Every remote runner keeps failing. Run with --workers 0 to see why.")

    def count_games(self, by_runner: Sequence[dict[str, Any]]) -> dict[str, float]:
        """Add up the runners' totals into `games` and `results`, and return figures to log."""
        totals: Counter[str] = Counter()
        self.results: dict[str, Record] = {}
        for games in by_runner:
            for name, record in games.get(RESULTS, {}).items():
                self.results[name] = np.add(self.results.get(name, 0.0), record).tolist()
            totals.update({key: total for key, total in games.items() if key != RESULTS})
        self.games += totals["games"]
        figures = {}
        if totals["games"]:
            figures["episode_length"] = totals["steps"] / totals["games"]
            figures["episode_return"] = totals["returns"] / totals["seats"]
        if totals["moves"]:
            figures["invalid_move_rate"] = totals["invalid_moves"] / totals["moves"]
        return figures

    def step(self) -> dict[str, Any]:
        return {**super().step(), TRAIN: self.figures, STEPS: self.steps}

    def get_auto_filled_metrics(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """RLlib's own would put a deep copy of the config, game and all, in every result."""
        return dict(Trainable.get_auto_filled_metrics(self, *args, **kwargs))

    @abstractmethod
    def weights(self) -> dict[str, Array]:
        """Those of a snapshot: a copy, which later training leaves alone."""

    @abstractmethod
    def tensors(self) -> dict[str, Array]:
        """For a checkpoint: the weights, under the prefix NETWORK, and what else learning needs."""

    @abstractmethod
    def load_tensors(self, tensors: Mapping[str, Array]) -> None:
        """The reverse of `tensors`. It may be given only the weights."""

    def memory(self) -> dict[str, Array]:
        """What is too large for every checkpoint, and can be done without, such as a replay."""
        return {}

    def load_memory(self, memory: Mapping[str, Array]) -> None:
        """The reverse of `memory`."""

    def cleanup(self) -> None:
        super().cleanup()
        self._scratch.cleanup()

    def _setup_logdir(self) -> None:
        """Tune would make an empty folder under ~/ray_results for every algorithm."""
        self._scratch = tempfile.TemporaryDirectory(prefix="sparring-rllib-")
        self._logdir = self._scratch.name
