"""Self-play as an RLlib `Algorithm`: batched runners gather, and a learner group learns."""

import logging
import math
import tempfile
from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

import numpy as np
import ray
import torch
from ray.rllib.algorithms.algorithm import Algorithm
from ray.rllib.algorithms.algorithm_config import AlgorithmConfig
from ray.rllib.core import COMPONENT_LEARNER, COMPONENT_RL_MODULE, DEFAULT_MODULE_ID
from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.policy.sample_batch import MultiAgentBatch, SampleBatch

from sparring.envs.arrays import Array
from sparring.envs.game import Game
from sparring.infra.cluster import muted
from sparring.infra.errors import ServiceError
from sparring.league.pool.matchmaking import Opponent, Record
from sparring.league.store import MAIN
from sparring.trainers.checkpoint import ADAM, AVERAGE, weights_in
from sparring.trainers.learner import SLOW, BatchLearner
from sparring.trainers.ledger import joined
from sparring.trainers.module import MaskedModule
from sparring.trainers.placement import our_placement
from sparring.trainers.runner import ORDERS, RESULTS, BatchedRunner, Learner, Orders
from sparring.trainers.settings import Settings

TRAIN, STEPS = "train", "steps"
"""The keys of our figures, and of the steps so far, in what `train()` returns."""
RUNNER_RESTARTS = 10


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

    def get_default_learner_class(self) -> Any:
        return self.algo_class.learner_class

    def get_default_rl_module_spec(self) -> RLModuleSpec:
        model = {"game": self.game, "architecture": self.settings.network}
        return RLModuleSpec(module_class=MaskedModule, model_config=model)


class SelfPlay(Algorithm):
    """`game`, `lineup`, `learner` and `progress` may be set before each `train()`.

    It leaves `figures` to log, and the `results` of its games by the opponent's name.
    """

    runner_class: ClassVar[type[BatchedRunner]]
    learner_class: ClassVar[type[BatchLearner]]

    config: Any
    env_runner_group: Any
    learner_group: Any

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
        on_gpu = bool(gpus) if learners else settings.device != "cpu" and torch.cuda.is_available()
        # With a GPU it asks for no core, since the runners may have taken all those beside it.
        shares = {"num_cpus_per_learner": int(not on_gpu), "num_gpus_per_learner": int(on_gpu)}
        config.learners(num_learners=learners, **shares)
        config.debugging(seed=settings.seed % 2**31, log_level="ERROR")
        # A false alarm about every remote runner: the group does keep those arguments alive.
        with muted(b"has constructor arguments in the object store"), our_placement():
            return cls(config)

    @classmethod
    def get_default_config(cls) -> SelfPlayConfig:
        return SelfPlayConfig(cls)

    def setup(self, config: AlgorithmConfig) -> None:
        super().setup(config)
        self.steps = self.games = 0
        self.game: Game = config.game
        self.lineup = [Opponent(1.0, None)]
        self.learner, self.progress = Learner(), 0.0
        if config.num_learners > 1:
            (place,) = self._ask_learners(lambda first: first.team.host(), remote_actor_ids=[0])
            self._ask_learners(lambda learner: learner.join_team(place))
            self.load_tensors(self.tensors())  # each has drawn weights of its own

    @abstractmethod
    def learn(self, columns: dict[str, Array]) -> dict[str, float]:
        """Make use of one iteration's samples, by way of `update`, and return figures to log."""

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
        samples = self._sample()
        columns = joined([columns for columns, _ in samples])
        self.steps += len(columns[Columns.OBS])
        self.figures = figures = self.learn(columns)

        totals: Counter[str] = Counter()
        self.results: dict[str, Record] = {}
        for _, games in samples:
            for name, record in games.get(RESULTS, {}).items():
                self.results[name] = np.add(self.results.get(name, 0.0), record).tolist()
            totals.update({key: total for key, total in games.items() if key != RESULTS})
        self.games += totals["games"]
        if totals["games"]:
            figures["episode_length"] = totals["steps"] / totals["games"]
            figures["episode_return"] = totals["returns"] / totals["seats"]
        if totals["moves"]:
            figures["invalid_move_rate"] = totals["invalid_moves"] / totals["moves"]

    def step(self) -> dict[str, Any]:
        return {**super().step(), TRAIN: self.figures, STEPS: self.steps}

    def weights(self) -> dict[str, Array]:
        """A copy of the network's weights, which later training leaves alone."""
        weights = weights_in(self._module_state()[DEFAULT_MODULE_ID])
        return {name: np.array(array) for name, array in weights.items()}

    def tensors(self) -> dict[str, Array]:
        """The weights, their slow copy and the optimiser's state, for a checkpoint."""
        state = self.learner_group.get_state()[COMPONENT_LEARNER]
        (optimizer,) = state["optimizer"].values()
        tensors = dict(state[COMPONENT_RL_MODULE][DEFAULT_MODULE_ID])
        tensors |= {AVERAGE + name: array for name, array in state[SLOW].items()}
        for index, moments in optimizer["state"]["state"].items():
            tensors |= {f"{ADAM}{index}.{name}": array for name, array in moments.items()}
        return {name: np.array(array) for name, array in tensors.items()}

    def load_tensors(self, tensors: Mapping[str, Array]) -> None:
        """The reverse of `tensors`. The learning rate stays that of the present settings."""
        state = self.learner_group.get_state()[COMPONENT_LEARNER]
        (optimizer,) = state["optimizer"].values()
        weights, slow, moments = {}, {}, optimizer["state"]["state"]
        moments.clear()
        for key, array in tensors.items():
            if key.startswith(ADAM):
                index, name = key.removeprefix(ADAM).split(".")
                moments.setdefault(int(index), {})[name] = np.array(array)
            elif key.startswith(AVERAGE):
                slow[key.removeprefix(AVERAGE)] = array
            else:
                weights[key] = array
        loaded = {
            COMPONENT_RL_MODULE: {DEFAULT_MODULE_ID: weights},
            "optimizer": state["optimizer"],
            SLOW: slow,
        }
        self._ask_learners(lambda learner: learner.set_state(loaded))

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

    def _ask_learners(self, question: Callable[[Any], Any], **options: Any) -> list[Any]:
        """Unlike the group's own `set_state`, this raises what a learner raises."""
        group = self.learner_group
        return list(group._get_results(group.foreach_learner(question, **options)))

    def _module_state(self) -> Any:
        state = self.learner_group.get_state(f"{COMPONENT_LEARNER}/{COMPONENT_RL_MODULE}")
        return state[COMPONENT_LEARNER][COMPONENT_RL_MODULE]

    def _sample(self) -> list[tuple[dict[str, Array], dict[str, Any]]]:
        """Each runner's columns and totals.

        The weights and the orders travel with the request. So no runner can sample with stale
        ones, even straight after a restore or a restart.
        """
        group, remote = self.env_runner_group, self.config.num_env_runners > 0
        orders = Orders(self.game, self.lineup, self.steps, self.progress, self.learner)
        state = {COMPONENT_RL_MODULE: self._module_state(), ORDERS: orders}
        parcel: Any = ray.put(state) if remote else state
        runners = max(group.num_healthy_remote_workers(), 1)
        quota = math.ceil(self.config.settings.learning.batch_size / runners)

        def gather(runner: BatchedRunner) -> tuple[dict[str, Array], dict[str, Any]]:
            runner.set_state(ray.get(parcel) if remote else parcel)
            return runner.sample(num_timesteps=quota), runner.get_metrics()

        for _ in range(RUNNER_RESTARTS):
            if samples := group.foreach_env_runner(gather, local_env_runner=not remote):
                return list(samples)
            self.restore_env_runners(group)
        raise ServiceError("Every remote runner keeps failing. Run with --workers 0 to see why.")
