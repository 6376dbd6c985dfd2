"""With a network, each batch of afterstates is fitted to its TD(lambda) targets and dropped."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from ray.rllib.core.columns import Columns
from torch import Tensor

from sparring.envs.arrays import Array
from sparring.players.afterstates.expectimax import Expectimax
from sparring.players.afterstates.moves import best_moves
from sparring.players.networks.network import no_actions
from sparring.players.player import Turns
from sparring.trainers.gradients import GradientDescent
from sparring.trainers.learner import BatchLearner, Tensors
from sparring.trainers.ledger import Chains, advantages
from sparring.trainers.module import LEGAL
from sparring.trainers.runner import BatchedRunner

POINTS = "points"


class AfterstateRunner(BatchedRunner):
    def decide(self, turns: Turns, columns: dict[str, Array]) -> dict[str, Array]:
        """The best move. Chance alone brings variety enough."""
        values, gamma = self.network.appraise, self.settings.afterstate.gamma
        moves, merits = Expectimax(turns.batch.game, values, gamma).merits(turns.states, 1)
        best = best_moves(moves.starts, merits)
        return {
            Columns.ACTIONS: (columns[LEGAL] == moves.actions[best, None]).argmax(axis=1),
            Columns.OBS: moves.features[best],
            Columns.VF_PREDS: merits[best],
            POINTS: moves.points[best],
        }

    def digest(self, chains: Chains) -> dict[str, Array]:
        """An afterstate is worth what its move is, less the points that the move itself scored."""
        own, columns = self.settings.afterstate, chains.columns
        merits, points = columns[Columns.VF_PREDS], columns[POINTS]
        gains = advantages(points, merits, chains.successors, own.gamma, own.td_lambda)
        targets = (merits + gains - points)[chains.ready].astype(np.float32)
        return {
            Columns.OBS: columns[Columns.OBS][chains.ready],
            LEGAL: no_actions(len(targets)),
            Columns.VALUE_TARGETS: targets,
        }


class AfterstateLearner(BatchLearner):
    def minibatches(self, batch: Tensors) -> Iterator[Tensors]:
        self.scale_targets(batch)
        return self.shuffled(batch, self.settings.afterstate.epochs)

    def compute_loss_for_module(self, *, batch: Tensors, fwd_out: Tensors, **_: Any) -> Tensor:
        values = fwd_out[Columns.VF_PREDS]
        loss = torch.nn.functional.mse_loss(values, batch[Columns.VALUE_TARGETS])
        self.figures = {"td_loss": loss, "afterstate_value": values.mean() * self.network.unit}
        return loss


class AfterstateTD(GradientDescent):
    runner_class = AfterstateRunner
    learner_class = AfterstateLearner
