"""With n-tuple tables there is no learner: every runner plays, and corrects the one shared copy.

The tables take hundreds of megabytes and change a million times a second, so they cannot travel.
The driver owns them, and its runners map the same memory. They write without locks, as in Hogwild
(Niu et al., 2011): two seldom meet at an entry, and then one small correction is lost. Between
iterations none writes, and that is when the driver saves.
"""

import contextlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from sparring.envs.arrays import Array, Floats, Ints
from sparring.envs.compiled_batch import dealt
from sparring.envs.compiled_game import CompiledGame
from sparring.envs.seeds import MAX_SEED
from sparring.envs.state import MOVERS, NOBODY
from sparring.infra.memory import Shared, shared_zeros
from sparring.players.afterstates.player import OFFSET
from sparring.players.afterstates.sparse import in_huge_pages, pack, unpack
from sparring.players.afterstates.tuples import Lookups, Tables, count_entries
from sparring.trainers.afterstate import sweeps
from sparring.trainers.afterstate.sweeps import Desk, Lesson, sweep
from sparring.trainers.algorithm import SelfPlay
from sparring.trainers.checkpoint import NETWORK, under
from sparring.trainers.placement import RunnersBeside
from sparring.trainers.runner import ORDERS, Orders, Runner

MEMORY, ERRORS = "memory", "errors."
SETTLED_ERRORS, SETTLED_STEP = 1_000, 0.01  # times an entry's size, and a share of the step size
STARTS = 256  # new games that are dealt at a time


def _parts(memory: Floats, entries: int, coherence: bool) -> tuple[Floats, Floats]:
    """The weights, and after them the two sums of each one's errors."""
    return memory[:entries], memory[entries : entries + 2 * entries * coherence]


class TableRunner(Runner):
    def __init__(self, *, config: Any, **kwargs: Any) -> None:
        super().__init__(config=config, **kwargs)
        self._tables: Tables | None = None
        self._desk: Desk | None = None
        self._totals = np.zeros(sweeps.TOTALS)

    def set_state(self, state: dict[str, Any]) -> None:  # RLlib passes `state` by keyword
        if ORDERS not in state:
            return
        orders: Orders = state[ORDERS]
        self.progress = orders.progress
        if self._tables is None:
            self._tables = self._open(state[MEMORY], state[OFFSET])
        if self._desk is None or orders.game != self._game:
            self._game, self._random = orders.game, np.random.default_rng(self.seed_for(orders))
            self._desk = Desk.of(self._game, self._deal(1)[0], self._tables)

    def sample(self, *, num_timesteps: int = 1, **kwargs: Any) -> Floats:
        """Play and learn from so many moves. Returns the totals of `sweep`."""
        game, own, tables, desk = self._game, self.settings.afterstate, self._tables, self._desk
        if tables is None or desk is None:
            raise RuntimeError("A runner needs its orders, through set_state, before it samples.")
        assert isinstance(game, CompiledGame)
        assert game.afterstates
        step_size, halves = own.step_size_at(self.progress), game.afterstates.halves
        lesson = Lesson(self._errors, step_size, own.gamma, own.td_lambda)
        totals = self._totals = np.zeros(sweeps.TOTALS)
        while totals[sweeps.MOVES] < num_timesteps:
            starts = self._deal(STARTS)
            sweep(game.logic, halves, tables, lesson, desk, starts, num_timesteps, totals)
        return totals

    def get_metrics(self) -> dict[str, Any]:
        games, scores, steps = self._totals[[sweeps.GAMES, sweeps.SCORES, sweeps.LENGTHS]].tolist()
        return {"games": int(games), "seats": int(games), "returns": scores, "steps": steps}

    def get_state(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        return {}

    def assert_healthy(self) -> None:
        assert self._game.afterstates

    def _open(self, memory: Shared | Floats, offset: float) -> Tables:
        if isinstance(memory, Shared):
            memory = np.frombuffer(memory.mapped(), np.float32)
        game, tuples = self._game, self.settings.network.tuples
        assert game.afterstates
        coherence = self.settings.afterstate.coherence
        weights, errors = _parts(memory, count_entries(tuples, game), coherence)
        self._errors = errors.reshape(-1, 2)
        return Tables(Lookups.of(tuples, game.afterstates), weights, offset)

    def _deal(self, count: int) -> Ints:
        """First states. Compiled code must never be asked for a move in a game that is over."""
        assert isinstance(self._game, CompiledGame)
        while True:
            states = dealt(self._game, self._random.integers(MAX_SEED, size=count))
            live: Ints = states[states[:, MOVERS] != NOBODY]
            if len(live):
                return live


class TableTD(SelfPlay):
    runner_class = TableRunner

    def assemble(self, config: Any) -> None:
        """The part of RLlib's `setup` that does not need a learner."""
        own, self._held = config.settings.afterstate, contextlib.ExitStack()
        entries = count_entries(config.settings.network.tuples, config.game)
        count = entries * (3 if own.coherence else 1)
        self._memory: Shared | Floats
        if config.num_env_runners:
            self._memory = self._held.enter_context(shared_zeros(4 * count))
            memory = np.frombuffer(self._memory.mapped(), np.float32)
        else:
            self._memory = memory = in_huge_pages(count)
        self._weights, self._errors = _parts(memory, entries, own.coherence)
        self._offset = float(own.optimism)

        self.callbacks: list[Any] = []
        self.evaluation_config = config.get_evaluation_config_object()
        self.env_to_module_connector = self.module_to_env_connector = None
        self._aggregator_actor_manager = self.offline_data = None
        self.env_runner_group = RunnersBeside(config=config, logdir=self.logdir)
        self._set_up_metrics()

    def training_step(self) -> None:
        samples, totals = zip(
            *self.gather({MEMORY: self._memory, OFFSET: self._offset}), strict=True
        )
        moves, errors = np.sum(samples, axis=0)[[sweeps.MOVES, sweeps.ERRORS]].tolist()
        self.steps += int(moves)
        step_size = self.config.settings.afterstate.step_size_at(self.progress)
        self.figures = {"td_error": errors / moves, "step_size": step_size}
        self.figures |= self.count_games(totals)

    def weights(self) -> dict[str, Array]:
        return pack(self._weights) | {OFFSET: np.array(self._offset, np.float32)}

    def tensors(self) -> dict[str, Array]:
        parts = {NETWORK: self.weights(), ERRORS: pack(self._errors) if len(self._errors) else {}}
        return {prefix + key: own for prefix, part in parts.items() for key, own in part.items()}

    def load_tensors(self, tensors: Mapping[str, Array]) -> None:
        """Only before training. A resume may have turned coherence on or off."""
        unpack(under(NETWORK, tensors), self._weights)
        self._offset = float(tensors[NETWORK + OFFSET])
        if not len(self._errors):
            return
        if errors := under(ERRORS, tensors):
            unpack(errors, self._errors)
            return
        # With no record of its errors, a learned entry would take full steps, and so forget.
        sizes = self._errors[sweeps.SIZE :: 2]
        np.multiply(np.abs(self._weights), SETTLED_ERRORS, out=sizes)
        np.multiply(sizes, SETTLED_STEP, out=self._errors[sweeps.SUM :: 2])

    def cleanup(self) -> None:
        super().cleanup()
        self._held.close()
