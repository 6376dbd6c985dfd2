"""DQN's hyperparameters."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from sparring.envs.game import Game
from sparring.players.snapshots.snapshot import Kind
from sparring.trainers.config.hyperparameters import FLOAT_BYTES, Fraction, Hyperparameters
from sparring.trainers.config.schedule import Schedule, between
from sparring.trainers.config.settings import Settings


class DQNSettings(Hyperparameters):
    batch_size: int = Field(default=2_048, ge=1, le=2**20)
    minibatch_size: int = Field(default=256, ge=1)
    gamma: Fraction = 0.99
    epsilon: Annotated[Schedule, between(0, 1)] = Field(default={0.0: 1.0, 0.2: 0.02})
    """The probability of a random legal move."""
    n_step: int = Field(default=3, ge=1, le=100)
    """How many real rewards a target holds, before it rests on an estimate."""
    double: bool = True
    """Whether the network picks the next move that the target network values."""
    dueling: bool = True
    """Whether an action's value is the position's value plus an advantage."""
    target_rate: float = Field(default=0.01, gt=0, le=1)
    """The share of the way to the network that the target network moves for each update."""
    capacity: int = Field(default=200_000, ge=1, le=10**9)
    """The steps that the replay holds, and so the greatest age of one."""
    warmup_steps: int = Field(default=2_048, ge=0)
    """Learning waits until the replay holds this many steps."""
    reuse: float = Field(default=4.0, gt=0, le=256)
    """The steps learned from for each that is played."""

    algorithm_path = "sparring.trainers.algorithms.dqn.algorithm:SelfPlayDQN"
    snapshot_kind = Kind.Q_VALUES
    has_target_network, reuse_key = True, "reuse"

    @model_validator(mode="after")
    def _warmup_fits(self) -> Self:
        if self.warmup_steps > self.capacity:
            raise ValueError("warmup_steps must be at most capacity")
        return self

    def snapshot_fields(self, settings: Settings, game: Game) -> dict[str, Any]:
        fields = super().snapshot_fields(settings, game)
        return fields if self.dueling else fields | {"discount": None}  # it has no state value

    def step_bytes(self, game: Game, legal_count: int) -> int:
        """Count the observation and legal actions twice, and the action, reward and discount."""
        return 2 * game.observation_space.low.nbytes + FLOAT_BYTES * (2 * legal_count + 3)

    def trained_steps(self, settings: Settings) -> int:
        return int(self.batch_size * self.reuse)

    @property
    def replay_capacity(self) -> int:
        return self.capacity
