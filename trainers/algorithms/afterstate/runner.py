"""The env runner for a network of afterstate values: greedy moves, and TD(lambda) targets."""

import numpy as np
from ray.rllib.core.columns import Columns

from sparring.players.afterstates.expectimax import Expectimax
from sparring.players.afterstates.moves import best_moves
from sparring.players.networks.network import no_actions
from sparring.players.player import Turns
from sparring.trainers.algorithms.afterstate.settings import AfterstateSettings
from sparring.trainers.learning.module import LEGAL
from sparring.trainers.rollout.buffer import ColumnBatch, Trajectories, gae
from sparring.trainers.rollout.env_runner import BatchedEnvRunner

POINTS, EXPECTED_ERRORS = "points", "expected_td_errors"


class AfterstateEnvRunner(BatchedEnvRunner):
    hyperparameters: AfterstateSettings

    def act(self, turns: Turns, inputs: ColumnBatch) -> ColumnBatch:
        """Take the best move, since the game's own chance brings exploration enough."""
        expectimax = Expectimax(turns.batch.game, self.evaluator.values, self.hyperparameters.gamma)
        moves, q_values = expectimax.q_values(turns.states, 1)
        best = best_moves(moves.starts, q_values)
        columns = {
            Columns.ACTIONS: (inputs[LEGAL] == moves.actions[best, None]).argmax(axis=1),
            Columns.OBS: moves.features[best],
            Columns.VF_PREDS: q_values[best],
            POINTS: moves.points[best],
        }
        if self.hyperparameters.expected_updates:
            deeper = expectimax.deepen(turns.states, moves, q_values, depth=2, width=1)
            columns[EXPECTED_ERRORS] = deeper[best] - q_values[best]
        return columns

    def postprocess(self, trajectories: Trajectories) -> ColumnBatch:
        """Value an afterstate as its move, less the points that the move itself scored."""
        columns, _, successors, ready = trajectories
        params, q_values, points = self.hyperparameters, columns[Columns.VF_PREDS], columns[POINTS]
        rewards, values = points, q_values
        if params.expected_updates:  # with values of zero, each reward is its own TD error
            rewards, values = columns[EXPECTED_ERRORS], np.zeros_like(q_values)
        advantages = gae(rewards, values, successors, params.gamma, params.td_lambda)
        targets = (q_values + advantages - points)[ready].astype(np.float32)
        return {
            Columns.OBS: columns[Columns.OBS][ready],
            LEGAL: no_actions(len(targets)),
            Columns.VALUE_TARGETS: targets,
        }
