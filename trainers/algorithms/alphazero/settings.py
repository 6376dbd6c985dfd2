"""AlphaZero's hyperparameters."""

from typing import Any

from pydantic import Field

from sparring.core.errors import InputError
from sparring.envs.game import Game
from sparring.players.search import why_no_guided_search
from sparring.players.search.base import MAX_SIMULATIONS
from sparring.trainers.config.hyperparameters import FLOAT_BYTES, Fraction, SearchHyperparameters
from sparring.trainers.config.settings import Settings


class AlphaZeroSettings(SearchHyperparameters):
    simulations: int = Field(default=16, ge=1, le=MAX_SIMULATIONS)
    """The simulations for each move, in a game of turns."""
    candidates: int = Field(default=8, ge=1, le=1_024)
    """The moves drawn from the policy, among which the simulations choose."""
    trust: float = Field(default=0.5, gt=0, le=1_000)
    """Gumbel MuZero's `c_scale`: how far the search's values outweigh the network's logits."""
    matching_rounds: int = Field(default=100, ge=1, le=MAX_SIMULATIONS)
    """The rounds of regret matching for each move, in a game in which both move at once."""
    smoothing: Fraction = 0.03
    """In such a game, differences in value below this give a mix of moves, not a choice."""
    value_weight: float = Field(default=1.0, ge=0)
    """The weight of the value loss."""
    augment: bool = True
    """Whether a step is transformed by a random one of the game's symmetries each time."""

    algorithm_path = "sparring.trainers.algorithms.alphazero.algorithm:AlphaZero"

    def check_game(self, settings: Settings, game: Game) -> None:
        if game.hidden_information:
            raise InputError(
                f"AlphaZero cannot learn {game.name}, which has hidden information. Use PPO."
            )
        if reason := why_no_guided_search(game):
            raise InputError(f"AlphaZero cannot search {game.name}: {reason}. Use PPO.")

    def snapshot_fields(self, settings: Settings, game: Game) -> dict[str, Any]:
        """Have snapshots sample where both move at once, or the search's mix would be no use."""
        sample = settings.sample or game.simultaneous
        return super().snapshot_fields(settings, game) | {"sample": sample}

    def step_bytes(self, game: Game, legal_count: int) -> int:
        return game.observation_space.low.nbytes + FLOAT_BYTES * (2 * legal_count + 1)
