"""The algorithm for n-tuple tables. It has no learner: every runner updates the one shared copy.

The tables take hundreds of megabytes and change a million times a second, so they cannot travel.
The driver owns them, and its runners map the same memory. They write without locks, as in Hogwild
(Niu et al., 2011): two seldom meet at an entry, and then one small correction is lost. Between
iterations none writes, and that is when the driver saves.
"""

import contextlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from ray.rllib.core import DEFAULT_MODULE_ID
from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.torch import TorchRLModule

from sparring.core.arrays import Array, Floats
from sparring.core.errors import InputError
from sparring.infra.memory import SharedBlock, shared_zeros
from sparring.players.afterstates.player import OFFSET, values_of
from sparring.players.afterstates.sparse import huge_page_zeros, pack, unpack
from sparring.players.afterstates.tuples import count_entries, fill_first_table
from sparring.trainers.algorithms.afterstate import table_td
from sparring.trainers.algorithms.afterstate.algorithm import AfterstateConfig
from sparring.trainers.algorithms.afterstate.settings import AfterstateSettings
from sparring.trainers.algorithms.afterstate.table_runner import (
    MEMORY,
    TableEnvRunner,
    weights_and_errors,
)
from sparring.trainers.algorithms.base import SelfPlayAlgorithm
from sparring.trainers.config.algorithm_config import SelfPlayConfig
from sparring.trainers.config.hyperparameters import FLOAT_BYTES
from sparring.trainers.rollout.request import SampleRequest
from sparring.trainers.self_play.state import NETWORK, Tensors, under, with_prefix

ERRORS = "errors."
SETTLED_ERRORS, SETTLED_STEP = 1_000, 0.01  # times an entry's size, and a share of the step size


class TableModule(TorchRLModule):
    """A copy of the tables as an `RLModule`, whose observations are the features of afterstates."""

    model_config: Any

    def _forward(self, batch: dict[str, Any], **kwargs: Any) -> dict[str, Any]:
        levels = self.model_config["levels"]
        features = np.asarray(batch[Columns.OBS]).reshape(-1, len(levels))
        if ((features < 0) | (features >= levels)).any():  # compiled code checks no bounds
            raise InputError("A feature is outside the levels of the game's afterstates.")
        values = self.model_config["values"](np.ascontiguousarray(features, np.uint8))
        return {Columns.VF_PREDS: torch.from_numpy(values)}


class TableTD(SelfPlayAlgorithm):
    config_class = AfterstateConfig
    runner_class = TableEnvRunner

    hyperparameters: AfterstateSettings

    @classmethod
    def default_resource_request(cls, config: Any) -> Any:
        """Ask Tune for one node, since the runners share the trial's memory."""
        return super().default_resource_request({**config, "placement_strategy": "STRICT_PACK"})

    def setup_learning(self, config: SelfPlayConfig) -> None:
        params, game, self._held = self.hyperparameters, self.plan.game, contextlib.ExitStack()
        size = params.shared_bytes(self.settings, game)
        self._memory: SharedBlock | Floats
        if config.num_env_runners:
            self._memory = self._held.enter_context(shared_zeros(size))
            memory = np.frombuffer(self._memory.mapped(), np.float32)
        else:
            self._memory = memory = huge_page_zeros(size // FLOAT_BYTES)
        entries = count_entries(self.settings.network.tuples, game)
        self._weights, self._errors = weights_and_errors(memory, entries, params.coherence)
        self._offset = float(params.optimism)
        self._write_initial_values(self._weights)

    def _write_initial_values(self, entries: Floats) -> None:
        if values := self.hyperparameters.initial_values:
            afterstates = self.plan.game.afterstates
            assert afterstates
            fill_first_table(entries, self.settings.network.tuples[0], afterstates, values)

    def train_policy(self, request: SampleRequest) -> dict[str, float]:
        totals = np.sum(self.collect(request, {MEMORY: self._memory, OFFSET: self._offset}), axis=0)
        moves, errors = totals[[table_td.MOVES, table_td.ERRORS]].tolist()
        self.steps += int(moves)
        self.count_trained(int(moves))
        step_size = self.hyperparameters.step_size_at(request.elapsed)
        return {"td_error": errors / moves, "step_size": step_size}

    def get_module(self, module_id: str = DEFAULT_MODULE_ID) -> TableModule | None:
        game, snapshot = self.plan.game, self._snapshot()
        assert game.afterstates
        model = {"values": values_of(game, snapshot), "levels": game.afterstates.levels}
        module = TableModule(observation_space=game.afterstates.space, model_config=model)
        return module if module_id == DEFAULT_MODULE_ID else None

    def get_weights(self, policies: Any = None) -> dict[str, Tensors]:
        return {DEFAULT_MODULE_ID: with_prefix(NETWORK, self.snapshot_weights())}

    def snapshot_weights(self) -> Tensors:
        return pack(self._weights) | {OFFSET: np.array(self._offset, np.float32)}

    def get_tensors(self) -> Tensors:
        errors = pack(self._errors) if len(self._errors) else {}
        return with_prefix(NETWORK, self.snapshot_weights()) | with_prefix(ERRORS, errors)

    def set_tensors(self, tensors: Mapping[str, Array]) -> None:
        """Load the tables. A resume may have turned temporal coherence on or off."""
        for table in (self._weights, self._errors):
            if table.any():  # `unpack` needs zeros, and writing them would touch every page
                table.fill(0)
        unpack(under(NETWORK, tensors), self._weights)
        self._offset = float(tensors[NETWORK + OFFSET])
        if not len(self._errors):
            return
        if errors := under(ERRORS, tensors):
            unpack(errors, self._errors)
            return
        # With no record of its errors, a learned entry would take full steps, and so forget.
        sizes = self._errors[table_td.ABSOLUTE_SUM :: 2]
        self._write_initial_values(sizes)  # so that only what was learned is left of each weight
        sizes -= self._weights
        np.multiply(np.abs(sizes), SETTLED_ERRORS, out=sizes)
        np.multiply(sizes, SETTLED_STEP, out=self._errors[table_td.SUM :: 2])

    def cleanup(self) -> None:
        super().cleanup()
        self._held.close()
