"""An RLlib `EnvRunner` that steps hundreds of games per call and returns plain columns.

RLlib's own runners build a Python object for every episode and pass each step through connectors,
which costs far more than our games do.
"""

from abc import abstractmethod
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from ray.rllib.core import COMPONENT_RL_MODULE, DEFAULT_MODULE_ID
from ray.rllib.core.columns import Columns
from ray.rllib.env import INPUT_ENV_SPACES
from ray.rllib.env.env_runner import EnvRunner
from ray.rllib.utils.checkpoints import Checkpointable
from torch import Tensor

from sparring.envs.arrays import Array, Floats, Ints
from sparring.envs.batch import Batch
from sparring.envs.errors import InputError
from sparring.envs.game import Game
from sparring.envs.seeds import derive
from sparring.infra.workers import keep_to_one_thread
from sparring.league.pool.matchmaking import Opponent
from sparring.league.store import MAIN
from sparring.players.networks.network import Network
from sparring.players.player import Turns
from sparring.trainers.arena import NO_OPENINGS, Arena, Openings
from sparring.trainers.ledger import Chains, Ledger
from sparring.trainers.module import LEGAL
from sparring.trainers.seeding import seed_process
from sparring.trainers.settings import Settings

ORDERS, RESULTS = "orders", "results"
PATIENCE = 20  # decisions for each seat in the batch, within which one must become ready


class Learner(NamedTuple):
    """Which policy is learning. Each has games of its own, which wait while another learns."""

    role: str = MAIN
    life: int = 0


class Orders(NamedTuple):
    """What to play next."""

    game: Game
    lineup: list[Opponent]
    steps: int
    progress: float
    """The share of the run that is done, which schedules go by."""
    learner: Learner = Learner()


class Runner(EnvRunner, Checkpointable):
    """It gets its ORDERS through `set_state`, before each `sample`."""

    config: Any

    def __init__(self, *, config: Any, **kwargs: Any) -> None:
        super().__init__(config=config, **kwargs)
        if self.worker_index:
            keep_to_one_thread()
        self.settings: Settings = config.settings
        seed_process(self.settings.seed + (self.worker_index or 0))
        self.progress = 0.0
        self._game: Game = config.game

    def seed_for(self, orders: Orders) -> int:
        """With the step in its seed, a resumed or restarted runner does not replay old games."""
        return int(derive(self.settings.seed, self.worker_index or 0, orders.steps)[0])

    def get_spaces(self) -> dict[str, tuple[spaces.Space[Any], spaces.Space[Any]]]:
        pair: tuple[Any, Any] = (
            self._game.observation_space,
            spaces.Discrete(self._game.action_count),
        )
        return {INPUT_ENV_SPACES: pair, DEFAULT_MODULE_ID: pair}

    def get_ctor_args_and_kwargs(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return (), {"config": self.config}


class BatchedRunner(Runner):
    """An algorithm's own runner says how to pick moves, and what to make of the chains."""

    def __init__(self, *, config: Any, **kwargs: Any) -> None:
        super().__init__(config=config, **kwargs)
        self.module = config.get_multi_rl_module_spec(spaces=self.get_spaces()).build()
        self.module[DEFAULT_MODULE_ID].eval()
        self._arena: Arena | None = None
        self._by_role: dict[str, tuple[Learner, Arena, Ledger]] = {}

    @property
    def network(self) -> Network:
        network: Network = self.module[DEFAULT_MODULE_ID].network
        return network

    @property
    def horizon(self) -> int:
        """How many later decisions the target of one needs."""
        return 1

    @property
    def openings(self) -> Openings:
        return NO_OPENINGS

    @abstractmethod
    def decide(self, turns: Turns, columns: dict[str, Array]) -> dict[str, Array]:
        """`Columns.ACTIONS`, as places in the column LEGAL, and any other columns to keep."""

    def forward(self, columns: dict[str, Array]) -> tuple[Tensor, Tensor]:
        """The logits and the values."""
        batch = {key: torch.from_numpy(column) for key, column in columns.items()}
        out = self.module[DEFAULT_MODULE_ID].forward_exploration(batch)
        return out[Columns.ACTION_DIST_INPUTS], out[Columns.VF_PREDS]

    def earnings(self, batch: Batch, rewards: Floats) -> Floats:
        """What to learn from, given the rewards of the step that the batch has just taken."""
        return rewards

    @abstractmethod
    def digest(self, chains: Chains) -> dict[str, Array]:
        """What the learner needs of the decisions that are ready."""

    def sample(self, *, num_timesteps: int = 1, **kwargs: Any) -> dict[str, Array]:
        """The `digest` of at least `num_timesteps` of the learning policy's decisions."""
        if self._arena is None:
            raise RuntimeError("A runner needs its orders, through set_state, before it samples.")
        arena, ledger = self._arena, self._ledger
        while (ready := ledger.ready) < num_timesteps:
            if (
                not ready
                and len(ledger) > (PATIENCE + self.horizon) * arena.batch.legal_counts.size
            ):
                raise InputError("A limit ends every game before a seat's second turn: raise it.")
            turns, actions = arena.open_step()
            if turns:
                chosen = actions[turns.rows, turns.seats] = self._record(turns, turns.rows)
                if not self.settings.mask_actions:
                    valid = int(turns.masks[np.arange(len(turns)), chosen].sum())
                    arena.totals.update(moves=len(turns), invalid_moves=len(turns) - valid)
            ledger.pay(self.earnings(arena.batch, arena.step(actions)))
            if len(finished := np.flatnonzero(arena.batch.over)):
                if len(cut := np.flatnonzero(arena.batch.truncated)):
                    self._cut(arena, cut)
                ledger.close(finished)
                arena.replace(finished)
        return self.digest(ledger.drain())

    def get_metrics(self) -> dict[str, Any]:
        """Sums over the games finished since the last call, and under RESULTS, by opponent."""
        if self._arena is None:
            return {}
        totals = {**self._arena.totals, RESULTS: self._arena.results()}
        self._arena.totals.clear()
        return totals

    def get_state(
        self,
        components: str | Collection[str] | None = None,
        *,
        not_components: str | Collection[str] | None = None,
        **kwargs: Any,
    ) -> dict[str, Any]:
        wanted = self._check_component(COMPONENT_RL_MODULE, components, not_components)
        return {COMPONENT_RL_MODULE: self.module.get_state()} if wanted else {}

    def set_state(self, state: dict[str, Any]) -> None:  # RLlib passes `state` by keyword
        if COMPONENT_RL_MODULE in state:
            self.module.set_state(state[COMPONENT_RL_MODULE])
        if ORDERS not in state:
            return
        orders: Orders = state[ORDERS]
        self.progress = orders.progress
        if orders.game != self._game:
            self._game, self._by_role = orders.game, {}
        role = orders.learner.role
        if role in self._by_role and self._by_role[role][0] == orders.learner:
            _, self._arena, self._ledger = self._by_role[role]
            self._arena.set_lineup(orders.lineup)
            return
        size, seed = self.settings.games_per_runner, self.seed_for(orders)
        self._arena = Arena(orders.game, size, seed, orders.lineup, self.openings)
        self._ledger = Ledger(size, orders.game.seats, self.horizon)
        self._by_role[role] = orders.learner, self._arena, self._ledger

    def assert_healthy(self) -> None:
        assert DEFAULT_MODULE_ID in self.module

    @torch.inference_mode()
    def _record(self, turns: Turns, rows: Ints) -> Array:
        """Decide each turn, and enter it in the ledger under `rows`. Returns the actions."""
        if self.settings.mask_actions:
            legal = turns.legal
        else:
            legal = np.tile(np.arange(self._game.action_count, dtype=np.int32), (len(turns), 1))
        columns = {Columns.OBS: turns.observations, LEGAL: legal}
        columns |= self.decide(turns, columns)
        self._ledger.record(rows, turns.seats, columns)
        actions: Array = legal[np.arange(len(legal)), columns[Columns.ACTIONS]]
        return actions

    def _cut(self, arena: Arena, rows: Ints) -> None:
        """Close games that a limit stopped, as if they went on.

        A seat whose turn would have come gets that turn as its last decision, to lend its value.
        The other seat's last decision has no known successor, and so only lends its own.
        """
        if turns := arena.forgone(rows):
            self._record(turns, rows[turns.rows])
        self._ledger.close(rows, cut=~arena.batch.retired(rows))
