"""Runners play themselves with a shallow search, and the learner fits the quiet positions.

Where a capture or a check is pending, the score comes from the search and not from the position as
it stands, so there is nothing for an evaluation to learn.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from ray.rllib.core import COMPONENT_RL_MODULE, DEFAULT_MODULE_ID
from ray.rllib.core.columns import Columns
from torch import Tensor

from sparring.envs.arrays import Array
from sparring.players.networks.network import no_actions
from sparring.players.networks.nnue import NNUE
from sparring.players.nnue.evaluation import BITS, BODY, Evaluator, packed_boards, packed_views
from sparring.players.nnue.player import expected_result, findings, room_for
from sparring.players.nnue.search import ACTION, IS_QUIET, VALUE
from sparring.players.player import Turns
from sparring.trainers.checkpoint import weights_in
from sparring.trainers.learner import BatchLearner, Tensors
from sparring.trainers.module import LEGAL
from sparring.trainers.replay import Replaying
from sparring.trainers.schedule import value_at
from sparring.trainers.searching import SearchingRunner

QUIET = "quiet"


class NNUERunner(SearchingRunner):
    def set_state(self, state: dict[str, Any]) -> None:
        super().set_state(state)
        if COMPONENT_RL_MODULE in state:
            weights = weights_in(self.module[DEFAULT_MODULE_ID].get_state())
            net = Evaluator.of(weights, self.settings.network.hidden[0])
            self._search = room_for(net, self.settings.nnue.nodes)

    def decide(self, turns: Turns, columns: dict[str, Array]) -> dict[str, Array]:
        found = findings(self._search, states := turns.states)
        places = (columns[LEGAL] == found[:, [ACTION]]).argmax(axis=1)
        return {
            Columns.ACTIONS: self.explored(places, turns, columns),
            Columns.OBS: packed_boards(states),
            Columns.VF_PREDS: expected_result(found[:, VALUE]).astype(np.float32),
            QUIET: found[:, IS_QUIET] != 0,
        }


class NNUELearner(BatchLearner):
    def minibatches(self, batch: Tensors) -> Iterator[Tensors]:
        bits = torch.tensor(BITS, dtype=torch.float32, device=self.device)
        own, body = self.settings.nnue, self.network.get_submodule(BODY.rstrip("."))
        assert isinstance(body, NNUE)
        for minibatch in self.in_order(batch):
            body.shrink(min(own.weight_decay * value_at(own.learning_rate, self.progress), 1))
            inputs = bits.index_select(0, minibatch[Columns.OBS].flatten().int())
            yield minibatch | {Columns.OBS: inputs.view(len(minibatch[LEGAL]), 2, -1)}

    def compute_loss_for_module(self, *, batch: Tensors, fwd_out: Tensors, **_: Any) -> Tensor:
        """The cross-entropy, which unlike a squared error still tells won positions apart."""
        log_odds, targets = fwd_out[Columns.VF_PREDS], batch[Columns.VALUE_TARGETS]
        self.figures = {"value_loss": ((log_odds.detach() / 2).tanh() - targets).square().mean()}
        return torch.nn.functional.binary_cross_entropy_with_logits(log_odds, (1 + targets) / 2)


class NNUETraining(Replaying):
    runner_class = NNUERunner
    learner_class = NNUELearner

    def learn(self, columns: dict[str, Array]) -> dict[str, float]:
        quiet = columns[QUIET]
        if not quiet.any():
            return {}
        fresh = {key: columns[key][quiet] for key in (Columns.OBS, Columns.VALUE_TARGETS)}
        batch, figures, _ = self.revisit(fresh, self.config.settings.nnue.reuse)
        views = packed_views(batch[Columns.OBS])
        return figures | self.update(batch | {Columns.OBS: views, LEGAL: no_actions(len(views))})
