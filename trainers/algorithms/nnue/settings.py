"""The hyperparameters of NNUE training."""

from typing import Any

from pydantic import Field

from sparring.core.errors import InputError
from sparring.envs.game import Game
from sparring.envs.games.chess.notation import is_standard
from sparring.players.snapshots.snapshot import MAX_NODES, Kind
from sparring.trainers.config.hyperparameters import SearchHyperparameters
from sparring.trainers.config.settings import Settings

STEP_BYTES = 100  # a packed board and its target


class NNUESettings(SearchHyperparameters):
    nodes: int = Field(default=500, ge=1, le=MAX_NODES)
    """The nodes searched for each move, in training and as its snapshots' default."""
    soft_limit: bool = False
    """Whether a search in training finishes its last depth, with up to four times `nodes`."""
    weight_decay: float = Field(default=0.0, ge=0, le=10)
    """Times the learning rate, the share of each square's own weights that an update takes away."""

    algorithm_path = "sparring.trainers.algorithms.nnue.algorithm:NNUETraining"
    snapshot_kind = Kind.NNUE
    exclusive_network = "nnue"
    sampling_is_most_work = True
    kept_share = 0.5  # the quiet positions

    def check_settings(self, settings: Settings) -> None:
        super().check_settings(settings)
        if settings.network.kind != self.exclusive_network:
            raise ValueError("algorithm and network.kind must both be nnue, or neither")
        if settings.gpus_per_runner:
            raise ValueError("The engine searches on the CPU: leave out gpus_per_runner")
        if settings.bf16:
            raise ValueError("A nnue network gains nothing from bf16: leave it out")

    def check_game(self, settings: Settings, game: Game) -> None:
        if not is_standard(game):
            raise InputError(f"nnue is for standard chess, and not for {game.spec}. Use PPO.")

    def snapshot_fields(self, settings: Settings, game: Game) -> dict[str, Any]:
        return super().snapshot_fields(settings, game) | {"nodes": self.nodes}

    def step_bytes(self, game: Game, legal_count: int) -> int:
        return STEP_BYTES
