"""The env runner for n-tuple tables, which plays and updates the one shared copy of them."""

from typing import Any

import numpy as np

from sparring.core.arrays import Floats, Ints
from sparring.core.seeds import MAX_SEED
from sparring.envs.compiled.game import CompiledGame, initial_states
from sparring.envs.state import MOVERS, NOBODY
from sparring.infra.memory import SharedBlock
from sparring.players.afterstates.player import OFFSET
from sparring.players.afterstates.tuples import Lookups, Tables, count_entries
from sparring.trainers.algorithms.afterstate import table_td
from sparring.trainers.algorithms.afterstate.settings import AfterstateSettings
from sparring.trainers.algorithms.afterstate.table_td import TDConfig, Workspace, play_and_learn
from sparring.trainers.rollout.env_runner import REQUEST, SelfPlayEnvRunner
from sparring.trainers.rollout.episodes import EpisodeStats
from sparring.trainers.rollout.request import SampleRequest

MEMORY = "memory"
STARTS = 256  # new games that are dealt at a time


class TableEnvRunner(SelfPlayEnvRunner):
    hyperparameters: AfterstateSettings
    _tables: Tables

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._stats = EpisodeStats()

    def set_state(self, state: dict[str, Any]) -> None:  # RLlib passes `state` by keyword
        earlier: SampleRequest | None = getattr(self, "request", None)
        self.request = request = state[REQUEST]
        if earlier is None:
            self._open(state[MEMORY])
        self._tables = self._tables._replace(offset=state[OFFSET])
        if earlier is None or (earlier.game, earlier.policy) != (request.game, request.policy):
            self._random = np.random.default_rng(self.seed)
            self._workspace = Workspace.of(request.game, self._deal(1)[0], self._tables)

    def sample(self, *, num_timesteps: int = 1, **kwargs: Any) -> Floats:
        """Play and learn from `num_timesteps` moves, and return `play_and_learn`'s totals."""
        game, params = self.request.game, self.hyperparameters
        assert isinstance(game, CompiledGame)
        assert game.afterstates
        step_size = params.step_size_at(self.request.elapsed)
        config = TDConfig(self._errors, step_size, params.gamma, params.td_lambda, params.restarts)
        totals, outcomes = np.zeros(table_td.TOTALS), np.empty((STARTS, 2), np.int64)
        model = game.logic, game.afterstates.halves, self._tables, config, self._workspace
        while totals[table_td.MOVES] < num_timesteps:
            games = play_and_learn(*model, self._deal(STARTS), num_timesteps, totals, outcomes)
            self._stats.returns += outcomes[:games, 0].tolist()
            self._stats.lengths += outcomes[:games, 1].tolist()
        return totals

    def get_metrics(self) -> EpisodeStats:
        stats, self._stats = self._stats, EpisodeStats()
        return stats

    def _open(self, memory: SharedBlock | Floats) -> None:
        if isinstance(memory, SharedBlock):
            memory = np.frombuffer(memory.mapped(), np.float32)
        game, tuples = self.request.game, self.settings.network.tuples
        assert game.afterstates
        coherence = self.hyperparameters.coherence
        weights, errors = weights_and_errors(memory, count_entries(tuples, game), coherence)
        self._errors = errors.reshape(-1, 2)
        self._tables = Tables(Lookups.of(tuples, game.afterstates), weights, 0.0)

    def _deal(self, count: int) -> Ints:
        """Return initial states. Compiled code must never be asked to move in a finished game."""
        assert isinstance(self.request.game, CompiledGame)
        while True:
            states = initial_states(self.request.game, self._random.integers(MAX_SEED, size=count))
            live: Ints = states[states[:, MOVERS] != NOBODY]
            if len(live):
                return live


def weights_and_errors(memory: Floats, entries: int, coherence: bool) -> tuple[Floats, Floats]:
    """Return views of the weights, and of the two sums of each one's errors that follow them."""
    return memory[:entries], memory[entries : entries + 2 * entries * coherence]
