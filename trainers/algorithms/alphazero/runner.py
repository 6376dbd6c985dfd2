"""AlphaZero's env runner: moves found by search, whose policy and values become the targets."""

import functools
from typing import Any

from ray.rllib.core.columns import Columns

from sparring.core.arrays import Array, Floats
from sparring.players.player import Turns
from sparring.players.search import EvaluationCache, SearchConfig, search
from sparring.trainers.algorithms.alphazero.settings import AlphaZeroSettings
from sparring.trainers.learning.module import LEGAL
from sparring.trainers.rollout.buffer import ColumnBatch
from sparring.trainers.rollout.search_runner import SearchEnvRunner

POLICY_TARGETS = "policy_targets"


class AlphaZeroEnvRunner(SearchEnvRunner):
    hyperparameters: AlphaZeroSettings

    @functools.cached_property
    def _cache(self) -> EvaluationCache:
        return EvaluationCache(self.evaluator, self.request.game.most_legal)

    def set_state(self, state: dict[str, Any]) -> None:
        super().set_state(state)
        self.__dict__.pop("_cache", None)  # the weights may have changed

    def act(self, turns: Turns, inputs: ColumnBatch) -> ColumnBatch:
        params, game = self.hyperparameters, turns.batch.game
        simulations = params.matching_rounds if game.simultaneous else params.simulations
        discount, c_scale = params.step_discount(game), params.trust
        config = SearchConfig(
            simulations, discount, params.candidates, True, c_scale, params.smoothing
        )
        output = search(turns, self._evaluate, config)
        return {
            Columns.ACTIONS: self.explore(output.action_indices, turns, inputs[LEGAL]),
            POLICY_TARGETS: output.action_weights,
            Columns.VF_PREDS: output.values,
        }

    def _evaluate(self, observations: Array, legal: Array) -> tuple[Floats, Floats]:
        self.request.deadline.check()  # since a single search can outlast the run
        return self._cache(observations, legal)
