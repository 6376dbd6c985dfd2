"""An RLlib `EnvRunner` that steps hundreds of games per call and returns plain columns.

RLlib's own runners build a Python object for every episode and pass each step through connectors,
which costs far more than our games do.
"""

from collections.abc import Collection
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from ray.rllib.core import COMPONENT_RL_MODULE, DEFAULT_MODULE_ID
from ray.rllib.core.columns import Columns
from ray.rllib.env import INPUT_ENV_SPACES
from ray.rllib.env.env_runner import EnvRunner
from ray.rllib.utils.checkpoints import Checkpointable

from sparring.envs.arrays import Array, Bools, Floats, Ints
from sparring.envs.seeds import derive
from sparring.players.sampling import draw
from sparring.trainers.arena import Arena
from sparring.trainers.ledger import Ledger
from sparring.trainers.module import MASKS

LINEUP = "lineup"
STEPS = "steps"


class BatchedRunner(EnvRunner, Checkpointable):
    config: Any

    def __init__(self, *, config: Any, **kwargs: Any) -> None:
        super().__init__(config=config, **kwargs)
        self._game = config.game
        self.module = config.get_multi_rl_module_spec(spaces=self.get_spaces()).build()
        ppo = config.settings.ppo
        self._size = config.settings.games_per_runner
        self._ledger = Ledger(self._size, self._game.seats, ppo.gamma, ppo.gae_lambda)
        self._arena: Arena | None = None

    def sample(self, *, num_timesteps: int = 1, **kwargs: Any) -> dict[str, Array]:
        """At least `num_timesteps` of the learning policy's decisions, with their advantages."""
        arena, ledger = self._arena, self._ledger
        if arena is None:
            raise RuntimeError("A runner needs a line-up, through set_state, before it samples.")
        while ledger.ready < num_timesteps:
            turns, actions = arena.open_step()
            if turns:
                observations, masks = turns.observations, turns.masks
                chances, values = self._evaluate(observations, masks)
                actions[turns.rows, turns.seats] = chosen = draw(chances, turns.move_seeds)
                columns = {
                    Columns.OBS: observations,
                    MASKS: masks,
                    Columns.ACTIONS: chosen,
                    Columns.ACTION_LOGP: np.log(chances[np.arange(len(chosen)), chosen]),
                    Columns.VF_PREDS: values,
                }
                ledger.record(turns.rows, turns.seats, columns)
            ledger.pay(arena.step(actions))
            if len(finished := np.flatnonzero(arena.batch.over)):
                ledger.close(finished, self._final_values(arena, finished))
                arena.replace(finished)
        return ledger.drain()

    def get_metrics(self) -> dict[str, float]:
        """Sums over the games finished since the last call."""
        if self._arena is None:
            return {}
        totals: dict[str, float] = dict(self._arena.totals)
        self._arena.totals.clear()
        return totals

    def get_spaces(self) -> dict[str, tuple[spaces.Space[Any], spaces.Space[Any]]]:
        pair: tuple[Any, Any] = (
            self._game.observation_space,
            spaces.Discrete(self._game.action_count),
        )
        return {INPUT_ENV_SPACES: pair, DEFAULT_MODULE_ID: pair}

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
        if LINEUP not in state:
            return
        if self._arena is None:
            # With the step in its seed, a resumed or restarted runner does not replay old games.
            seed = derive(self.config.settings.seed, self.worker_index or 0, state[STEPS])
            self._arena = Arena(self._game, self._size, int(seed[0]), state[LINEUP])
        else:
            self._arena.set_lineup(state[LINEUP])

    def assert_healthy(self) -> None:
        assert DEFAULT_MODULE_ID in self.module

    def get_ctor_args_and_kwargs(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return (), {"config": self.config}

    @torch.inference_mode()
    def _evaluate(self, observations: Array, masks: Bools) -> tuple[Floats, Floats]:
        """The chance of each action, (n, actions), and the values, (n,)."""
        batch = {Columns.OBS: torch.from_numpy(observations), MASKS: torch.from_numpy(masks)}
        out = self.module[DEFAULT_MODULE_ID].forward_exploration(batch)
        return out[Columns.ACTION_DIST_INPUTS].softmax(dim=1).numpy(), out[Columns.VF_PREDS].numpy()

    def _final_values(self, arena: Arena, rows: Ints) -> Floats:
        """What each seat could still have expected, where a limit cut its game short."""
        values = np.zeros((len(rows), self._game.seats))
        cut = arena.batch.truncated[rows]
        if cut.any():
            for seat in range(self._game.seats):
                where = rows[cut], np.full(cut.sum(), seat)
                _, values[cut, seat] = self._evaluate(
                    arena.batch.observe(*where), arena.batch.masks(*where)
                )
        return values
