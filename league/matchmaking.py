"""Whom the learning policy meets in its training games."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

from pydantic import AfterValidator, Field

from sparring.envs.options import Options
from sparring.envs.seeds import below, mix
from sparring.league.pool import Pool
from sparring.players.player import Player

Share = Annotated[float, Field(ge=0, le=1)]


def _shares_fit(shares: dict[str, float]) -> dict[str, float]:
    if sum(shares.values()) > 1 + 1e-9:
        raise ValueError("The shares of the baselines add up to more than 1")
    return shares


Baselines = Annotated[dict[str, Share], Field(max_length=20), AfterValidator(_shares_fit)]


class SelfPlaySettings(Options):
    save_steps: int = Field(default=500_000, ge=1)
    """The steps between snapshots."""
    swap_steps: int = Field(default=100_000, ge=1)
    """The steps between draws of the snapshot to play against."""
    window: int = Field(default=10, ge=1)
    """How many of the newest snapshots that one is drawn from."""
    play_against_latest_model_ratio: Share = 0.5
    """The share of self-play games in which the learning policy takes both seats."""
    baselines: Baselines = Field(default={})
    """Fixed opponents by spec, each with its share of all games. The rest are self-play."""


class Opponent(NamedTuple):
    """One entry of a line-up: who plays a share of the games that start now."""

    share: float
    player: Player | None
    """None for the learning policy itself."""


@dataclass
class Swaps:
    """Where matchmaking stands. A checkpoint keeps it."""

    count: int = 0
    at_step: int = 0
    snapshot: int = 0


class Matchmaker:
    def __init__(self, settings: SelfPlaySettings, pool: Pool, seed: int, swaps: Swaps) -> None:
        self.swaps = swaps
        self._settings, self._pool, self._seed = settings, pool, seed
        steps = pool.steps
        self._frozen = pool.player(swaps.snapshot if swaps.snapshot in steps else steps[-1])

    def lineup(self, step: int, baselines: list[Opponent], latest_ratio: float) -> list[Opponent]:
        """The `baselines`, and self-play for the rest: against itself, or a frozen snapshot."""
        if self._frozen.game.seats == 1:
            return [Opponent(1.0, None)]
        settings, swaps = self._settings, self.swaps
        if step - swaps.at_step >= settings.swap_steps:
            window = self._pool.steps[-settings.window :]
            swaps.count, swaps.at_step = swaps.count + 1, step
            swaps.snapshot = window[below(mix(self._seed, swaps.count), len(window))]
            self._frozen = self._pool.player(swaps.snapshot)
        self_play = 1 - sum(baseline.share for baseline in baselines)
        latest = self_play * latest_ratio
        lineup = [Opponent(latest, None), Opponent(self_play - latest, self._frozen), *baselines]
        return [opponent for opponent in lineup if opponent.share > 0]
