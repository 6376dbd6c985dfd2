"""Self-play as an RLlib `Algorithm`, with its league, its schedules and its phases inside it.

One training step gives any exploiters their turns, trains the main policy on one batch against the
opponents that the league has drawn, and lets the league take a snapshot when one is due. In an
asynchronous run, the runners, the checkpoint and the rating go on while it does.
"""

import copy
import logging
import math
import os
import tempfile
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from ray.rllib.core import COMPONENT_METRICS_LOGGER, DEFAULT_MODULE_ID
from ray.rllib.utils import deep_update
from ray.rllib.utils import metrics as keys

from sparring.core.arrays import Array
from sparring.core.errors import InputError
from sparring.core.seeds import derive
from sparring.core.storage import Format
from sparring.core.user_code.failures import FailureLog
from sparring.infra.ray import relay
from sparring.infra.ray.cluster import filter_stderr
from sparring.players.player import Player
from sparring.players.snapshots.loading import SnapshotOptions, player_of
from sparring.players.snapshots.snapshot import Kind, Snapshot
from sparring.trainers.algorithms import startup
from sparring.trainers.algorithms.batched import BatchedAlgorithm
from sparring.trainers.algorithms.results import ResultBuilder
from sparring.trainers.config.algorithm_config import SelfPlayConfig
from sparring.trainers.config.plan import Plan
from sparring.trainers.learning.replay_buffer import ReplayBuffer
from sparring.trainers.rollout import deadline
from sparring.trainers.rollout.buffer import ColumnBatch
from sparring.trainers.rollout.env_runner import SelfPlayEnvRunner
from sparring.trainers.rollout.episodes import EpisodeStats
from sparring.trainers.rollout.request import PolicyId, SampleRequest
from sparring.trainers.rollout.runner_group import ARGUMENTS_ALARM, SelfPlayRunnerGroup
from sparring.trainers.rollout.samplers import sampler_for
from sparring.trainers.self_play.clock import Spent
from sparring.trainers.self_play.evaluation import evaluate_player
from sparring.trainers.self_play.league import League, write_files
from sparring.trainers.self_play.state import (
    NETWORK,
    Tensors,
    TrainingState,
    initial_tensors,
    under,
)

STATE_FORMAT = Format("algorithm state", 1)
TRAINING, REPLAY_BUFFER, LEAGUE = "training", "replay_buffer", "league"  # components of the state
EVALUATION_SALT = -2

log = logging.getLogger(__name__)


class SelfPlayAlgorithm(BatchedAlgorithm):
    """The base of every algorithm. A subclass names its config and runner, and trains a policy."""

    config_class: ClassVar[type[SelfPlayConfig]]
    runner_class: ClassVar[type[SelfPlayEnvRunner]]
    learner_class: ClassVar[type | None] = None

    def __init__(
        self, config: Any = None, env: Any = None, *, plan: Plan | None = None, **kwargs: Any
    ) -> None:
        """Build the algorithm. A run passes the `plan` that it has checked and started Ray for."""
        config = startup.as_config(self.get_default_config(), config, env)
        startup.quieten_rllib(config.log_level)
        self.plan = plan or startup.plan_of(config)
        self.settings = self.plan.settings
        self.hyperparameters: Any = self.settings.hyperparameters
        if not isinstance(self, needed := self.hyperparameters.algorithm_class(self.settings)):
            raise InputError(f"This config is for {needed.__name__}. Take its own algo_class.")
        if plan is None:
            startup.ensure_ray(config)
        config._validate_config = False  # which is done, in the right folder
        super().__init__(config, **kwargs)

    @classmethod
    def get_default_config(cls) -> SelfPlayConfig:
        return cls.config_class(cls)

    def setup(self, config: Any) -> None:
        """Build the runners and the learners."""
        super().setup(config)
        self.state = TrainingState()
        self.steps = self.games = 0  # `state` has them as of the last whole training step
        self.replay_buffer = ReplayBuffer(self.hyperparameters.replay_capacity)
        self.failures = FailureLog("Such games start anew.")
        self.deadline = deadline.NO_DEADLINE
        self._league: League | None = None
        self._main_tensors: Tensors = {}  # set aside while an exploiter has the learner
        self._episodes = EpisodeStats()  # of the last batch
        self._results = ResultBuilder(config.metrics_num_episodes_for_smoothing)
        self._loads, self._seconds = 0, 0.0

        workers = config.for_workers(self.plan.game, self.settings, self.runner_class)
        self.env_runner_group = SelfPlayRunnerGroup(
            on_this_node=bool(self.hyperparameters.shared_bytes(self.settings, self.plan.game)),
            config=workers,
            logdir=self.logdir,
        )
        self.sampler = sampler_for(self.env_runner_group, self.settings)
        self.spaces = self.env_runner.get_spaces()
        # A false alarm about every remote learner: the group does keep those arguments alive.
        with filter_stderr(ARGUMENTS_ALARM):
            self.setup_learning(workers)
        self.env_runner_group.wait_for_runners(for_all=not self.settings.is_asynchronous)
        if self.plan.initial_weights:
            self.set_tensors(initial_tensors(self.plan.initial_weights.weights))
        for note in self.plan.game.notes:
            log.warning("%s", note)
        self._notify("on_algorithm_init", metrics_logger=self.metrics)

    # What a subclass defines

    @abstractmethod
    def setup_learning(self, config: SelfPlayConfig) -> None:
        """Build whatever holds and updates the weights."""

    @abstractmethod
    def train_policy(self, request: SampleRequest) -> dict[str, float]:
        """Sample one batch with `collect`, learn from it, and return metrics."""

    @abstractmethod
    def snapshot_weights(self) -> Tensors:
        """Return a copy of the weights that a snapshot holds."""

    @abstractmethod
    def get_tensors(self) -> Tensors:
        """Return a copy of the weights, under the prefix NETWORK, and of the optimiser's state."""

    @abstractmethod
    def set_tensors(self, tensors: Mapping[str, Array]) -> None:
        """Load what `get_tensors` returned, or only the weights."""

    # Training

    def train(self) -> dict[str, Any]:
        """Run one iteration. Opening the league and waiting between calls is not timed."""
        if self._league is None:
            self.open_league(self._new_folder())
        self._origin = deadline.now() - self._seconds
        try:
            with relay.log_worker_warnings():
                result: dict[str, Any] = super().train()
            return result
        finally:
            self._seconds = deadline.now() - self._origin

    def step(self) -> dict[str, Any]:
        result: dict[str, Any] = deep_update(super().step(), self._results.build(), True)
        return result | {LEAGUE: self.league.metrics(), "done": self.is_done}

    def training_step(self) -> None:
        league, state, phase = self.league, self.state, self.state.clock.phase
        was_done = self.is_done  # and then the caller wants more than the budget
        time = None if was_done else self.settings.time
        self.deadline = deadline.Deadline.of_run(time, deadline.now() - self._origin)
        try:
            metrics = self._train_exploiters()
            request = league.main_request()._replace(policy=PolicyId(generation=self._loads))
            metrics |= self._train_on_one_batch(request)
        finally:
            spent = Spent(self.steps, self.games, deadline.now() - self._origin)
            self.sampler.utilisation.add(iterations=spent.seconds - state.seconds)
            state.clock.advance(spent, self.settings)
        state.iterations += 1
        league.matchmaker.record(self._episodes.scores)
        metrics |= self.sampler.take_metrics()
        metrics |= {"phase": phase} if self.settings.phases else {}
        self._results.add(metrics, self._episodes)
        self._notify("on_policy_trained", metrics=metrics | self._episodes.metrics())

        if is_final := self.is_done and not was_done:
            self.config = self.config.without_iteration_minimums()
        league.update()
        snapshot_is_due = league.snapshot_is_due or state.clock.phase != phase or is_final
        if snapshot_is_due or league.exploiter_is_due:
            league.nominate(main=snapshot_is_due)
            self._notify("on_league_update_start")
            if is_final or not (league.checkpoint and self.settings.is_asynchronous):
                league.admit(is_final)

    def collect(self, request: SampleRequest, runner_state: dict[str, Any]) -> list[Any]:
        """Return the runners' samples for one batch, and count their games.

        Raise `DeadlineError` if there is none, since the time has run out or no runner is left.
        """
        request = request._replace(deadline=self.deadline, salt=self.steps)
        samples, episodes = self.sampler.sample(request, runner_state)
        self._episodes, self.games = episodes, self.games + len(episodes.lengths)
        self.failures.add(episodes.failures)
        if not samples:
            raise deadline.DeadlineError
        return samples

    @property
    def is_done(self) -> bool:
        """Whether the config's budget, if it has one, is spent."""
        return self.state.clock.progress(self.settings) >= 1

    def _train_on_one_batch(self, request: SampleRequest) -> dict[str, float]:
        steps, games, began = self.steps, self.games, deadline.now()
        try:
            metrics = self.train_policy(request)
        except deadline.DeadlineError:
            metrics = {}
        self.sampler.utilisation.add(training=deadline.now() - began)
        self.count_sampled(keys.NUM_ENV_STEPS_SAMPLED, self.steps - steps, self.steps)
        self.count_sampled(keys.NUM_EPISODES, self.games - games, self.games)
        if not all(map(math.isfinite, metrics.values())):
            rate = "step_size" if "step_size" in metrics else "learning_rate"
            raise InputError(
                f"The loss diverged at step {self.steps:,}. The last checkpoint is intact: resume "
                f"with a lower {self.settings.algorithm}.{rate}."
            )
        return metrics

    def _train_exploiters(self) -> dict[str, float]:
        """Give each exploiter the batches that it is owed, and return their scores."""
        scores, game = {}, self.plan.phases[self.state.clock.phase].game
        try:
            for exploiter in self.league.exploiters:
                for _ in exploiter.iterations_owed():
                    self._main_tensors = self._main_tensors or self.get_tensors()
                    before = self.steps
                    self.set_tensors(exploiter.tensors(under(NETWORK, self._main_tensors)))
                    self._train_on_one_batch(exploiter.request(game, self.steps))
                    outcome = self._episodes.scores, self.steps - before, self.steps
                    if (score := exploiter.record(self.get_tensors(), *outcome)) is not None:
                        scores[f"{exploiter.role.replace(' ', '_')}_score"] = score
        finally:
            if self._main_tensors:
                self.set_tensors(self._main_tensors)
                self._main_tensors = {}
        return scores

    # The league

    @property
    def league(self) -> League:
        """The league, which is kept in a temporary folder unless `open_league` has named one."""
        return self._league or self.open_league(self._new_folder())

    def open_league(self, folder: Path, take_snapshot: bool = False) -> League:
        """Go on with the league in that folder, or begin one there."""
        self._league = League(
            *(self.plan, self.state, folder),
            main_weights=lambda: under(NETWORK, self._main_tensors) or self.snapshot_weights(),
            on_rated=lambda step, metrics: self._notify(
                "on_snapshot_rated", step=step, metrics=metrics
            ),
            has_workers=lambda: bool(self.env_runner_group.runners),
        )
        self._league.start(take_snapshot)
        return self._league

    def _new_folder(self) -> Path:
        if not Path(self._scratch.name).exists():
            raise InputError("The algorithm has been stopped. Build or restore another.")
        return Path(tempfile.mkdtemp(dir=self._scratch.name), self.settings.algorithm)

    # Using the policy

    def evaluate(self, parallel_train_future: None = None) -> dict[str, Any]:
        """Play `evaluation_duration` fresh games, against the anchors if the seats compete."""
        self._notify("on_evaluate_start", metrics_logger=self.metrics)
        seed = int(derive(self.settings.seed, EVALUATION_SALT, self.steps)[0])
        explore = (self.config.evaluation_config or {}).get("explore")
        player, episodes = self.get_player(sample=explore), self.config.evaluation_duration
        results = evaluate_player(player, self.plan, episodes, seed)
        self._notify("on_evaluate_end", metrics_logger=self.metrics, evaluation_metrics=results)
        return results

    def get_player(self, sample: bool | None = None) -> Player:
        """Return a copy of the policy that can `act` in an environment, as a snapshot would."""
        snapshot = self._snapshot()
        if sample and snapshot.kind != Kind.POLICY:
            raise InputError(f"{self.settings.algorithm} has no policy to sample from.")
        return player_of(snapshot, snapshot.game, SnapshotOptions(sample=sample))

    def save_snapshot(self, path: str | os.PathLike[str]) -> None:
        """Write the policy to a `.safetensors` file, which any command takes as a player."""
        self._snapshot().write(Path(path))

    def _snapshot(self) -> Snapshot:
        return self.plan.snapshot(self.steps, self.snapshot_weights())

    def set_weights(self, weights: Mapping[str, Tensors]) -> None:
        """Load what `get_weights` returned, into any target network too."""
        names = {key: {*tensors} for key, tensors in self.get_weights().items()}
        if {key: {*tensors} for key, tensors in weights.items() if key in names} != names:
            raise InputError("The weights must have the keys that get_weights() returns.")
        self.set_tensors(
            self.get_tensors() | initial_tensors(under(NETWORK, weights[DEFAULT_MODULE_ID]))
        )

    # State

    def capture(self) -> TrainingState:
        """Return a copy of the training state, with the main policy's tensors."""
        return replace(copy.deepcopy(self.state), tensors=self.get_tensors())

    def resume_from(self, state: TrainingState, replay: ColumnBatch) -> None:
        """Go on from that state, which it takes over. The league must be opened again."""
        self._close_league()
        self.set_tensors(state.tensors)
        state.clock.advance(state.clock.spent, self.settings)  # whose phases may have changed
        kept = state.clock, state.iterations, state.swaps, state.rating, state.exploiters
        self.state, self._iteration = TrainingState(*kept), state.iterations
        self.steps, self.games, self._seconds = state.clock.spent
        self._loads += 1  # so the runners drop the games that they have begun
        self.replay_buffer.load(replay)

    def get_state(self, components: Any = None, **kwargs: Any) -> dict[str, Any]:
        """Return all that training depends on, as arrays, bytes and plain data."""
        league = self.league  # which must be open, and have its first snapshot
        league.settle()
        replay = self.replay_buffer.contents()
        makers = {
            TRAINING: lambda: self.capture().encode(),
            REPLAY_BUFFER: lambda: {name: column.copy() for name, column in replay.items()},
            LEAGUE: league.files,
            COMPONENT_METRICS_LOGGER: self.metrics.get_state,
        }
        unwanted = kwargs.get("not_components")
        names = (name for name in makers if self._check_component(name, components, unwanted))
        fields = {"training_iteration": self._iteration, "time_total_s": self._time_total}
        fields["settings"] = self._fixed_settings()
        return STATE_FORMAT.stamp(fields | {name: makers[name]() for name in names})

    def set_state(self, state: dict[str, Any]) -> None:
        """Load what `get_state` returned. The config's settings stay in force."""
        state = STATE_FORMAT.check(state, Path("The state"))
        if not {TRAINING, LEAGUE} <= state.keys():
            raise InputError(f"A state needs its {TRAINING} and {LEAGUE} components.")
        for key, ours in self._fixed_settings().items():
            if (theirs := state["settings"][key]) != ours:
                raise InputError(f"The checkpoint's {key} is {theirs}, and the config's {ours}.")
        fields, tensors = state[TRAINING]
        replay = {name: column.copy() for name, column in state.get(REPLAY_BUFFER, {}).items()}
        write_files(folder := self._new_folder(), state[LEAGUE], self.plan.game)
        self.resume_from(TrainingState.decode(copy.deepcopy(fields), tensors), replay)
        self.open_league(folder)
        if COMPONENT_METRICS_LOGGER in state:
            self.metrics.set_state(state[COMPONENT_METRICS_LOGGER])
        self._iteration, self._time_total = state["training_iteration"], state["time_total_s"]

    def _fixed_settings(self) -> dict[str, Any]:
        """Return the settings that must be the same for a state to be loaded."""
        network = {f"network.{key}": value for key, value in self.settings.network}
        return {"algorithm": self.settings.algorithm, "game": self.plan.game.spec} | network

    def get_ctor_args_and_kwargs(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """Return a config that means the same in any folder, and needs no `init_from`."""
        config = self.config.get_state() | {"init_from": None, "_validate_config": True}
        config["_model_config"] = self.settings.network.model_dump()
        if isinstance(config["env"], str):
            config |= {"env": self.plan.game.spec, "env_config": {}}
        return (config,), {}

    def cleanup(self) -> None:
        self._close_league()
        super().cleanup()

    def _close_league(self) -> None:
        if self._league:
            self._league.close()
        self._league = None

    def _get_env_id_and_creator(self, *args: Any) -> tuple[str, None]:
        return self.plan.game.spec, None
