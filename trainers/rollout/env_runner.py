"""RLlib `EnvRunner`s that step hundreds of games in each call, and return plain columns.

RLlib's own runners build a Python object for every episode and pass each step through connectors,
which costs far more than our games do.
"""

import copy
import functools
import weakref
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import ray
import torch
from gymnasium.spaces import Space
from ray.rllib.core import COMPONENT_RL_MODULE, DEFAULT_MODULE_ID
from ray.rllib.core.columns import Columns
from ray.rllib.env import INPUT_ENV_SPACES
from ray.rllib.env.env_runner import EnvRunner

from sparring.core.arrays import Array, Floats, Ints
from sparring.core.errors import InputError
from sparring.core.seeds import derive
from sparring.core.user_code.watchdog import time_limit
from sparring.envs.game import Batch
from sparring.infra.ray import relay
from sparring.infra.ray.workers import limit_to_one_thread
from sparring.players.networks.evaluator import Evaluator
from sparring.players.networks.network import Network, has_bf16
from sparring.players.player import Player, Turns
from sparring.players.snapshots.network_player import NetworkPlayer
from sparring.trainers.config.settings import Settings
from sparring.trainers.learning.module import LEGAL, MaskedModule
from sparring.trainers.learning.seeding import seed_process
from sparring.trainers.rollout import deadline
from sparring.trainers.rollout.broadcast import Broadcast, OpponentCache
from sparring.trainers.rollout.buffer import (
    ColumnBatch,
    RolloutBuffer,
    Trajectories,
    concat_columns,
)
from sparring.trainers.rollout.episodes import EpisodeStats
from sparring.trainers.rollout.games import NO_OPENINGS, RandomOpenings, TrainingGames
from sparring.trainers.rollout.request import Fragment, PolicyId, SampleRequest

REQUEST = "sample_request"
WEIGHTS_SEQ_NO = "weights_seq_no"
"""A column of a runner's sample: the version of the weights that chose each action."""
LEAST_STEPS = 32  # in a sample that the deadline has cut short. Fewer are not worth an update
PATIENCE = 20  # decisions for each seat in the batch, within which one must become ready


class SelfPlayEnvRunner(EnvRunner):
    """A runner that gets a `SampleRequest` through `set_state`, before each `sample`.

    It runs none of a user's code until then, so a failure there is reported like any other.
    """

    config: Any
    request: SampleRequest

    def __init__(self, *, config: Any, **kwargs: Any) -> None:
        super().__init__(config=config, **kwargs)
        if self.worker_index:
            limit_to_one_thread()
            relay.forward_warnings()
        self.settings: Settings = config.settings
        seed_process(self.settings.seed + (self.worker_index or 0))
        self._opponents, self._serial = OpponentCache(), 0
        self._idle_since: float | None = None

    def sample_fragment(self, broadcast: Broadcast, steps: int, salt: int) -> Fragment:
        """Answer the driver's call for so many steps. `salt` is added to the request's."""
        began, compiled = deadline.now(), deadline.compile_seconds()
        idle = began - (self._idle_since or began)
        with time_limit(self.settings.timeout):
            if broadcast.serial != self._serial:
                request, lineup = broadcast.request, self._opponents.lineup_of(broadcast)
                request = request._replace(lineup=lineup, salt=request.salt + salt)
                self.set_state(broadcast.state | {REQUEST: request})
                self._serial = broadcast.serial
            sample = self.sample(num_timesteps=steps)
        self._idle_since, compiling = deadline.now(), deadline.compile_seconds() - compiled
        return Fragment(sample, self.get_metrics(), self._idle_since - began, idle, compiling)

    def node_id(self) -> str:
        """Answer the driver's ping with the id of this runner's node."""
        return str(ray.get_runtime_context().get_node_id())

    @property
    def hyperparameters(self) -> Any:
        return self.settings.hyperparameters

    @property
    def seed(self) -> int:
        """The seed for games that start afresh under the present request."""
        return int(derive(self.settings.seed, self.worker_index or 0, self.request.salt)[0])

    @abstractmethod
    def get_metrics(self) -> EpisodeStats:
        """Return what has happened in the games since the last call."""

    def get_spaces(self) -> dict[str, tuple[Space[Any], Space[Any]]]:
        spaces = self.config.observation_space, self.config.action_space
        return {INPUT_ENV_SPACES: spaces, DEFAULT_MODULE_ID: spaces}

    def assert_healthy(self) -> None:
        """Do nothing: a runner that answers is healthy, since each call brings its state."""


class BatchedEnvRunner(SelfPlayEnvRunner):
    """A runner with an `RLModule`. An algorithm's subclass defines `act` and `postprocess`."""

    horizon = 1
    """How many of its seat's later decisions the target of one needs."""
    openings: RandomOpenings = NO_OPENINGS

    def __init__(self, *, config: Any, **kwargs: Any) -> None:
        super().__init__(config=config, **kwargs)
        # With remote runners, the driver's own plays nothing.
        plays = self.worker_index or not config.num_env_runners
        self.device = torch.device("cuda" if self.settings.gpus_per_runner and plays else "cpu")
        self._by_role: dict[str, tuple[PolicyId, TrainingGames, RolloutBuffer]] = {}
        self._placed: weakref.WeakKeyDictionary[Player, Player] = weakref.WeakKeyDictionary()

    @functools.cached_property
    def module(self) -> MaskedModule:
        module: MaskedModule = self.config.get_default_rl_module_spec().build().eval()
        self._place(module.network)
        return module

    @functools.cached_property
    def evaluator(self) -> Evaluator:
        return Evaluator(self.module.network)

    @abstractmethod
    def act(self, turns: Turns, inputs: ColumnBatch) -> ColumnBatch:
        """Return `Columns.ACTIONS`, as indices into `inputs[LEGAL]`, and other columns to keep."""

    @abstractmethod
    def postprocess(self, trajectories: Trajectories) -> ColumnBatch:
        """Return what the learner needs of the decisions that are ready."""

    def join(self, samples: Sequence[ColumnBatch], request: SampleRequest) -> ColumnBatch:
        """Return the samples of any runners as one batch. The driver's runner is asked for this."""
        batch = concat_columns(samples)
        del batch[WEIGHTS_SEQ_NO]
        return batch

    def shape_rewards(self, batch: Batch, rewards: Floats) -> Floats:
        """Return the rewards to learn from, given those of the step that the batch has taken."""
        return rewards

    def sample(self, *, num_timesteps: int = 1, **kwargs: Any) -> ColumnBatch:
        """Return the postprocessed columns of `num_timesteps` of the learning policy's decisions.

        Once the deadline has passed there may be fewer, or no columns at all.
        """
        try:
            while self.buffer.ready < num_timesteps:
                self.request.deadline.check()
                self._step()
        except deadline.DeadlineError:
            if self.buffer.ready < LEAST_STEPS:
                return {}
        trajectories = self.buffer.take(num_timesteps)
        versions = trajectories.columns.pop(WEIGHTS_SEQ_NO)[trajectories.ready]
        return self.postprocess(trajectories) | {WEIGHTS_SEQ_NO: versions}

    def get_metrics(self) -> EpisodeStats:
        return self.games.take_stats()

    def get_state(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        return {COMPONENT_RL_MODULE: {DEFAULT_MODULE_ID: self.module.get_state()}}

    def set_state(self, state: dict[str, Any]) -> None:  # RLlib passes `state` by keyword
        if COMPONENT_RL_MODULE in state:
            self.module.set_state(state[COMPONENT_RL_MODULE][DEFAULT_MODULE_ID])
        if REQUEST in state:
            self._take_up(state[REQUEST])

    def _place(self, network: Network) -> None:
        """Move a network to this runner's GPU, if it has one."""
        if self.device.type != "cpu":
            network.to(self.device)
            if self.settings.bf16 and has_bf16(self.device):
                network.autocast_to_bf16()

    def _on_device(self, player: Player | None) -> Player | None:
        """Return the opponent, or on a GPU a copy: the driver also plays rated games with it."""
        if self.device.type == "cpu" or not isinstance(player, NetworkPlayer):
            return player
        if player not in self._placed:
            self._placed[player] = placed = copy.copy(player)  # which builds another network
            self._place(placed.network)
        return self._placed[player]

    def _take_up(self, request: SampleRequest) -> None:
        """Switch to the games of the request's policy, and start some if it has none."""
        lineup = [o._replace(player=self._on_device(o.player)) for o in request.lineup]
        if self._by_role and request.game != self.request.game:
            self._by_role.clear()
        self.request, role = request, request.policy.role
        if role in self._by_role and self._by_role[role][0] == request.policy:
            _, self.games, self.buffer = self._by_role[role]
            self.games.set_lineup(lineup)
            return
        size = self.settings.games_per_runner
        self.games = TrainingGames(request.game, size, self.seed, lineup, self.openings)
        self.buffer = RolloutBuffer(size, request.game.seats, self.horizon)
        self._by_role[role] = request.policy, self.games, self.buffer

    def _step(self) -> None:
        """Take one step in every game, and start new ones in place of those that end."""
        games, buffer, batch = self.games, self.buffer, self.games.batch
        turns, actions = games.opponents_act()
        if turns:
            chosen = actions[turns.rows, turns.seats] = self._act_and_record(turns, turns.rows)
            if not self.settings.mask_actions:
                legal = int(turns.masks[np.arange(len(turns)), chosen].sum())
                games.stats.moves.update({True: legal, False: len(turns) - legal})
        buffer.add_rewards(self.shape_rewards(batch, games.step(actions)))
        if len(finished := np.flatnonzero(batch.over)):
            if len(truncated := np.flatnonzero(batch.truncated)):
                self._bootstrap(truncated)
            if batch.failures:  # which is no end that the policy should learn to expect
                buffer.end(np.array(list(batch.failures)), truncated=True)
            buffer.end(finished)
            games.restart(finished)
        patience = (PATIENCE + self.horizon) * batch.legal_counts.size
        if len(buffer) > patience and not (buffer.ready or games.stats.failures):
            raise InputError("A limit ends every game before a seat's second turn: raise it.")

    def _act_and_record(self, turns: Turns, rows: Ints) -> Array:
        """Return an action for each turn, and add the decisions to the buffer under `rows`."""
        if self.settings.mask_actions:
            legal = turns.legal
        else:
            every = np.arange(self.request.game.action_count, dtype=np.int32)
            legal = np.tile(every, (len(turns), 1))
        columns = {Columns.OBS: turns.observations, LEGAL: legal}
        columns |= self.act(turns, columns)
        columns[WEIGHTS_SEQ_NO] = np.full(len(rows), self.request.weights_seq_no)
        self.buffer.add(rows, turns.seats, columns)
        actions: Array = legal[np.arange(len(legal)), columns[Columns.ACTIONS]]
        return actions

    def _bootstrap(self, rows: Ints) -> None:
        """End the trajectories of truncated games with a value to bootstrap from.

        A seat whose turn would have come gets that turn as its last decision. Any other seat's last
        decision has no known successor, and so is itself the one to bootstrap from.
        """
        if turns := self.games.turns_after_truncation(rows):
            self._act_and_record(turns, rows[turns.rows])
        self.buffer.end(rows, truncated=~self.games.batch.terminated_seats(rows))
