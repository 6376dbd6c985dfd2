"""The base class of each algorithm's settings, with the hooks that are needed before it runs.

An algorithm's subclass imports neither torch nor RLlib, so that a mistake is refused at once.
"""

import pkgutil
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import Field

from sparring.core.errors import InputError
from sparring.core.options import Options
from sparring.envs.game import Game
from sparring.envs.openspiel.game import PREFIX
from sparring.players.snapshots.snapshot import Kind
from sparring.trainers.config.schedule import Schedule, between

if TYPE_CHECKING:
    from sparring.trainers.config.settings import Settings

Fraction = Annotated[float, Field(ge=0, le=1)]
FLOAT_BYTES = 4


class Hyperparameters(Options):
    """The settings that all algorithms have. A `Schedule` may change over the run."""

    batch_size: int = Field(default=16_384, ge=1, le=2**22)
    """The steps gathered for each iteration, over all runners."""
    minibatch_size: int = Field(default=2_048, ge=1)
    """The steps in each gradient update."""
    learning_rate: Annotated[Schedule, between(0, 1)] = 1e-3
    """Adam's step size."""
    gamma: Fraction = 1.0
    """The discount from one of a seat's moves to its next."""
    max_grad_norm: float | None = Field(default=1.0, gt=0)
    """Gradients are scaled down to at most this length."""

    algorithm_path: ClassVar[str]
    """The subclass of `SelfPlayAlgorithm`, as `module:name`."""
    snapshot_kind: ClassVar[Kind] = Kind.POLICY
    exclusive_network: ClassVar[str | None] = None
    """A `network.kind` that no other algorithm can train."""
    searches: ClassVar[bool] = False
    """Whether its moves come from a search, which makes only legal ones."""
    on_policy: ClassVar[bool] = False
    """Whether it learns only from moves drawn from its policy, as exploiters must."""
    has_target_network: ClassVar[bool] = False
    sampling_is_most_work: ClassVar[bool] = False
    """Whether a runner for each core pays even if the learner then waits for them."""
    reuse_key: ClassVar[str | None] = None
    """The setting that says how often a step is learned from."""

    def algorithm_class(self, settings: "Settings") -> Any:
        """Import and return the RLlib `Algorithm` that trains these settings."""
        return pkgutil.resolve_name(self.algorithm_path)

    def check_settings(self, settings: "Settings") -> None:
        """Raise `ValueError` if the config's other settings do not suit the algorithm."""
        if settings.sample and self.snapshot_kind != Kind.POLICY:
            raise ValueError(
                f"{settings.algorithm} learns values, not probabilities: leave out sample"
            )
        if any(settings.exploiters.by_role.values()) and not self.on_policy:
            raise ValueError("Exploiters would have to share the replay: use PPO for them")
        if self.searches and not settings.mask_actions:
            raise ValueError("A search makes only legal moves: leave mask_actions on")

    def check_game(self, settings: "Settings", game: Game) -> None:
        """Raise `InputError` if the algorithm cannot learn that game."""
        if game.seat_spaces and not settings.mask_actions:
            raise InputError("Each seat of this game has its own network: leave mask_actions on.")
        if game.name.startswith(PREFIX) and not settings.mask_actions:
            raise InputError("OpenSpiel takes only legal actions: leave mask_actions on.")

    def snapshot_fields(self, settings: "Settings", game: Game) -> dict[str, Any]:
        """Return what a `Snapshot` says about how its weights are to be played."""
        discount = self.step_discount(game)
        mixes = game.needs_mixed_strategy and self.snapshot_kind == Kind.POLICY
        mixes &= settings.exploit is None  # a frozen player learns nothing from being met alike
        return {
            "kind": self.snapshot_kind,
            "sample": settings.sample or mixes,
            "discount": discount,
        }

    def step_discount(self, game: Game) -> float:
        """Return the discount from one step to the next. A turn for each seat makes `gamma`."""
        return float(self.gamma ** (1 if game.simultaneous else 1 / game.seats))

    def shared_bytes(self, settings: "Settings", game: Game) -> int:
        """Return the size of weights that the runners update in place, or 0 if a learner does."""
        return 0

    def step_bytes(self, game: Game, legal_count: int) -> int:
        """Return the size of one step in a batch, given the length of its list of actions."""
        return game.observation_space.low.nbytes + FLOAT_BYTES * (legal_count + 4)

    def trained_steps(self, settings: "Settings") -> int:
        """Return the steps in the learner's batch, once any replay buffer is full."""
        return self.batch_size

    @property
    def replay_capacity(self) -> int:
        return 0


class SearchHyperparameters(Hyperparameters):
    """The settings of the algorithms that learn from their own search, through a replay buffer."""

    batch_size: int = Field(default=4_096, ge=1, le=2**20)
    minibatch_size: int = Field(default=512, ge=1)
    epsilon: Fraction = 0.0
    """The probability of playing a random move in place of the search's. Its targets stay."""
    random_openings: Fraction = 0.5
    """The share of games that start with random moves."""
    opening_steps: int = Field(default=8, ge=1, le=10_000)
    """The most random moves in such an opening. Their number is drawn from 1 up."""
    td_lambda: Fraction = 0.5
    """How far a value's target rests on how the game went on (1), or on the search's value (0)."""
    n_step: int = Field(default=4, ge=1, le=1_000)
    """The least number of its seat's later moves that a step waits for."""
    capacity: int = Field(default=100_000, ge=1, le=10**9)
    """The steps that the replay holds, and so the greatest age of one."""
    reuse: int = Field(default=4, ge=1, le=256)
    """The times that a step is learned from, at ages spread over the replay."""

    searches, reuse_key = True, "reuse"
    kept_share: ClassVar[float] = 1.0
    """The share of the steps played that enter the replay buffer, at least."""

    def trained_steps(self, settings: "Settings") -> int:
        replayed = int(self.batch_size * self.kept_share) * self.reuse
        return min(replayed, self.capacity, settings.steps or self.capacity)

    @property
    def replay_capacity(self) -> int:
        return self.capacity
