"""The schema of a training config. docs/training.md lists these keys, and a test compares them."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from sparring.envs.options import Options
from sparring.envs.seeds import MAX_SEED
from sparring.league.matchmaking import SelfPlaySettings
from sparring.league.pool import RatingSettings
from sparring.league.tournaments import MAX_WORKERS
from sparring.players.architecture import Architecture

_UNITS = {"h": 3600, "m": 60, "s": 1}
_PART = r"(\d+(?:\.\d+)?)\s*([hms])\s*"


def _seconds(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    text = value.strip().lower()
    text += "s" if re.fullmatch(r"[\d.]+", text) else ""
    if not re.fullmatch(f"(?:{_PART})+", text):
        raise ValueError("Write a time such as 90s, 10m or 2h")
    return sum(float(count) * _UNITS[unit] for count, unit in re.findall(_PART, text))


Duration = Annotated[float, Field(gt=0), BeforeValidator(_seconds)]
Fraction = Annotated[float, Field(ge=0, le=1)]


class PPOSettings(Options):
    batch_size: int = Field(default=16_384, ge=1, le=2**22)
    """The steps gathered for each iteration, over all runners."""
    minibatch_size: int = Field(default=2_048, ge=1)
    """The steps in each gradient update."""
    epochs: int = Field(default=2, ge=1, le=1_000)
    """The passes over each batch."""
    learning_rate: float = Field(default=1e-3, gt=0, le=1)
    """Adam's step size."""
    gamma: Fraction = 1.0
    """The discount from one of a seat's moves to its next."""
    gae_lambda: Fraction = 0.95
    """How far advantages rest on real rewards (1) or on the value head (0)."""
    clip: float = Field(default=0.2, gt=0)
    """How far from 1 the ratio of new to old chances may go and still count."""
    entropy: float = Field(default=0.01, ge=0)
    """The weight of the entropy bonus."""
    value_weight: float = Field(default=0.5, ge=0)
    """The weight of the value loss."""
    max_grad_norm: float = Field(default=1.0, gt=0)
    """Gradients are scaled down to at most this length."""

    @model_validator(mode="after")
    def _minibatch_fits(self) -> Self:
        if self.minibatch_size > self.batch_size:
            raise ValueError("minibatch_size must be at most batch_size")
        return self


class Settings(Options):
    game: str = Field(coerce_numbers_to_str=True)
    """The game, with any options."""
    algorithm: Literal["ppo"] = "ppo"
    """The learning algorithm."""
    seed: int = Field(default=0, ge=0, le=MAX_SEED)
    """Seeds the weights, the games and the matchmaking."""
    time: Duration | None = None
    """Stop after this much training time in all, such as `90s`, `10m` or `2h`."""
    steps: int | None = Field(default=None, ge=1)
    """Stop after this many steps in all. With `time` too, at whichever comes first."""
    workers: int | None = Field(default=None, ge=0, le=MAX_WORKERS)
    """Remote runners. With 0 the driver plays; by default, one for every four cores."""
    games_per_runner: int = Field(default=512, ge=1, le=2**16)
    """The games that each runner plays side by side."""
    sample: bool = False
    """Whether snapshots draw their moves from the policy, or play the likeliest."""
    network: Architecture = Architecture()
    ppo: PPOSettings = PPOSettings()
    self_play: SelfPlaySettings = SelfPlaySettings()
    rating: RatingSettings = RatingSettings()
