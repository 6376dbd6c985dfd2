"""The hyperparameters of afterstate learning, with a network or with n-tuple tables."""

import pkgutil
from typing import Annotated, Any

from pydantic import Field

from sparring.core.errors import InputError
from sparring.envs.game import Game
from sparring.infra.memory import HAS_SHARED_MEMORY
from sparring.players.afterstates.tuples import count_entries
from sparring.players.snapshots.snapshot import Kind
from sparring.trainers.config.hyperparameters import FLOAT_BYTES, Fraction, Hyperparameters
from sparring.trainers.config.schedule import Elapsed, Schedule, between, value_at
from sparring.trainers.config.settings import Settings

TABLES_PATH = "sparring.trainers.algorithms.afterstate.tables:TableTD"

Value = Annotated[float, Field(ge=-1e9, le=1e9)]


class AfterstateSettings(Hyperparameters):
    td_lambda: Fraction = 0.5
    """How far a target rests on how the game went on (1), or on the next value (0)."""
    epochs: int = Field(default=1, ge=1, le=1_000)
    """A network's passes over each batch."""
    soap: bool = False
    """A network: whether its optimizer is SOAP, which fits values in far fewer steps than Adam."""
    expected_updates: bool = False
    """A network: whether a TD error is the mean over every chance outcome, or that of one."""
    step_size: Annotated[Schedule, between(0, 1)] | None = None
    """Tables: the most of an error that one update corrects."""
    coherence: bool = True
    """Tables: whether an entry's steps shrink as its errors cancel out."""
    optimism: Value = 0.0
    """Tables: the value of every afterstate at first. A high one makes new ones worth a try."""
    initial_values: tuple[Value, ...] = ()
    """Tables: what the first tuple's entries start at, for each level of its first feature."""
    restarts: int = Field(default=0, ge=0, le=1_000)
    """Tables: the most times that a game is played again, each from halfway to its last end."""

    algorithm_path = "sparring.trainers.algorithms.afterstate.algorithm:AfterstateTD"
    snapshot_kind = Kind.AFTERSTATE
    exclusive_network = "tuples"
    searches = sampling_is_most_work = True
    reuse_key = "epochs"

    def step_size_at(self, elapsed: Elapsed) -> float:
        usual = 1.0 if self.coherence else 0.1
        return usual if self.step_size is None else value_at(self.step_size, elapsed)

    def algorithm_class(self, settings: Settings) -> Any:
        path = TABLES_PATH if settings.network.is_tables else self.algorithm_path
        return pkgutil.resolve_name(path)

    def check_settings(self, settings: Settings) -> None:
        super().check_settings(settings)
        if not settings.network.is_tables:
            if self.soap and settings.num_learners > 1:  # rounding would part their eigenbases
                raise ValueError("afterstate.soap takes one learner: lower num_learners")
            return
        if settings.num_learners or settings.device == "cuda":
            raise ValueError("Runners update tables themselves: leave out num_learners and device")
        if settings.synchronous is False:
            raise ValueError("Tables are saved while no runner writes: leave out synchronous")
        if settings.gpus_per_runner:
            raise ValueError("Tables are looked up on the CPU: leave out gpus_per_runner")
        if settings.bf16:
            raise ValueError("A tuples network gains nothing from bf16: leave it out")

    def check_game(self, settings: Settings, game: Game) -> None:
        if not game.afterstates:
            raise InputError(
                f"{game.name} describes no afterstates, as 2048 and tetris do. Use PPO."
            )
        if settings.network.is_tables and settings.workers and not HAS_SHARED_MEMORY:
            raise InputError("Workers can share tables only on Linux. Give --workers 0.")
        if settings.network.is_tables and self.initial_values:
            count_entries(settings.network.tuples, game)  # which refuses a feature that it lacks
            feature = settings.network.tuples[0][0]
            if len(self.initial_values) != (levels := game.afterstates.levels[feature]):
                raise InputError(
                    f"afterstate.initial_values has {len(self.initial_values)} values, and feature "
                    f"{feature} of {game.name} has {levels} levels. Give one for each, or []."
                )

    def snapshot_fields(self, settings: Settings, game: Game) -> dict[str, Any]:
        return super().snapshot_fields(settings, game) | {"depth": 1}

    def shared_bytes(self, settings: Settings, game: Game) -> int:
        """Count each entry's weight, and with temporal coherence, its two sums of errors."""
        if not settings.network.is_tables:
            return 0
        floats = 3 if self.coherence else 1
        return FLOAT_BYTES * floats * count_entries(settings.network.tuples, game)

    def step_bytes(self, game: Game, legal_count: int) -> int:
        assert game.afterstates
        return game.afterstates.space.low.nbytes
