"""The env runner of NNUE training: the engine plays itself, at a fixed number of nodes a move."""

from typing import Any

import numpy as np
from ray.rllib.core import COMPONENT_RL_MODULE, DEFAULT_MODULE_ID
from ray.rllib.core.columns import Columns

from sparring.core.arrays import chunk_slices
from sparring.players.engines.nnue.evaluation import NNUEWeights, packed_boards
from sparring.players.engines.nnue.player import allocate_search, expected_result, search_positions
from sparring.players.engines.nnue.search import ACTION, IS_QUIET, VALUE
from sparring.players.player import Turns
from sparring.trainers.algorithms.nnue.settings import NNUESettings
from sparring.trainers.learning.module import LEGAL
from sparring.trainers.rollout.buffer import ColumnBatch
from sparring.trainers.rollout.search_runner import SearchEnvRunner
from sparring.trainers.self_play.state import NETWORK, under

QUIET = "quiet"
NODES_AT_A_TIME = 10**6  # about a second's worth, after which the deadline is checked


class NNUEEnvRunner(SearchEnvRunner):
    hyperparameters: NNUESettings

    def set_state(self, state: dict[str, Any]) -> None:
        super().set_state(state)
        if COMPONENT_RL_MODULE in state:
            weights = under(NETWORK, state[COMPONENT_RL_MODULE][DEFAULT_MODULE_ID])
            net = NNUEWeights.of(weights, self.settings.network.hidden[0])
            params = self.hyperparameters
            self._search = allocate_search(net, params.nodes, params.soft_limit)

    def act(self, turns: Turns, inputs: ColumnBatch) -> ColumnBatch:
        states, parts = turns.states, []
        for rows in chunk_slices(len(turns), NODES_AT_A_TIME // self.hyperparameters.nodes):
            self.request.deadline.check()
            parts.append(search_positions(self._search, states[rows]))
        results = np.concatenate(parts)
        best = (inputs[LEGAL] == results[:, [ACTION]]).argmax(axis=1)
        return {
            Columns.ACTIONS: self.explore(best, turns, inputs[LEGAL]),
            Columns.OBS: packed_boards(states),
            Columns.VF_PREDS: expected_result(results[:, VALUE]).astype(np.float32),
            QUIET: results[:, IS_QUIET] != 0,
        }
