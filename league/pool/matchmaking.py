"""Whom a learning policy meets in its training games."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from sparring.envs.options import Options
from sparring.league.pool.snapshots import Pool
from sparring.league.ratings.method import MAX_ANCHOR
from sparring.players.player import Player

Share = Annotated[float, Field(ge=0, le=1)]
Record = Sequence[float]
"""The learning policy's points against an opponent, and the number of those games."""

PFSP_DRAWS = 4  # opponents at a time, so that the policy cannot fit itself to one
FADING = 0.9  # the part of its records that a swap leaves, since the policy has moved on
LEAST_WEIGHT = 1e-3  # so that even a beaten opponent is met again some day


def _shares_fit(shares: dict[str, float]) -> dict[str, float]:
    if sum(shares.values()) > 1 + 1e-9:
        raise ValueError("The shares of the baselines add up to more than 1")
    return shares


Baselines = Annotated[dict[str, Share], Field(max_length=20), AfterValidator(_shares_fit)]


class SelfPlaySettings(Options):
    """ML-Agents' keys, with their meaning there, and some more."""

    save_steps: int = Field(default=500_000, ge=1)
    """The steps between snapshots."""
    swap_steps: int = Field(default=100_000, ge=1)
    """The steps between draws of the snapshot to play against."""
    team_change: int | None = Field(default=None, ge=1)
    """The steps between changes of the learning seat. Without it, both seats learn."""
    window: int = Field(default=10, ge=1)
    """How many of the newest snapshots `uniform` draws from."""
    play_against_latest_model_ratio: Share = 0.5
    """The share of self-play games that are against the learning policy itself."""
    initial_elo: float | None = Field(default=None, ge=-MAX_ANCHOR, le=MAX_ANCHOR)
    """The rating of the first snapshot, which then fixes the scale in place of `random`."""
    matchmaking: Literal["latest", "uniform", "pfsp"] = "uniform"
    """How that snapshot is drawn."""
    pfsp_power: float = Field(default=2.0, ge=0, le=20)
    """`pfsp` weighs a snapshot by its score against the learning policy, to this power."""
    baselines: Baselines = Field(default={})
    """Fixed opponents by spec, each with its share of all games. The rest are self-play."""
    keep: int | None = Field(default=None, ge=1)
    """The most snapshots to keep files of. The results of the others stay."""

    @model_validator(mode="after")
    def _window_fits(self) -> Self:
        if self.keep is not None and self.keep < self.window + 2:
            raise ValueError(
                f"keep must be at least {self.window + 2}, for the window, the first and the best"
            )
        return self


class Opponent(NamedTuple):
    """One entry of a line-up: who plays a share of the games that start now."""

    share: float
    player: Player | None
    """None for the learning policy itself."""
    seat: int | None = None
    """The opponent's, if it is not drawn at random."""


@dataclass
class Swaps:
    """Where matchmaking stands. A checkpoint keeps it."""

    count: int = 0
    at_step: int = 0
    snapshots: list[int] = field(default_factory=list)
    learning_seat: int = 0
    seat_since: int = 0
    records: dict[str, Record] = field(default_factory=dict)
    """Recent ones, by the snapshot's step."""


class Matchmaker:
    def __init__(
        self,
        settings: SelfPlaySettings,
        pool: Pool,
        seed: int,
        swaps: Swaps,
        freeze: Callable[[], Player],
    ) -> None:
        """`freeze` makes a copy of the main policy as it is now."""
        self._settings, self._pool, self._seed = settings, pool, seed
        self._swaps, self._freeze = swaps, freeze
        self._frozen: list[Opponent] = []
        self._copy: Player | None = None
        self._steps: dict[str, int] = {}  # of the snapshots that have been fielded, by name
        self._field([step for step in swaps.snapshots if step in pool.steps] or pool.steps[-1:])

    def lineup(
        self, step: int, baselines: list[Opponent], latest_ratio: float, is_main: bool = True
    ) -> list[Opponent]:
        """The `baselines`, and self-play for the rest: against the main policy, or snapshots."""
        if self._pool.game.seats == 1:
            return [Opponent(1.0, None)]
        settings, swaps, seat = self._settings, self._swaps, None
        if step - swaps.at_step >= settings.swap_steps:
            self._swap(step)
        if settings.team_change:
            if step - swaps.seat_since >= settings.team_change:
                swaps.learning_seat, swaps.seat_since = 1 - swaps.learning_seat, step
                self._copy = None
            seat = 1 - swaps.learning_seat
        if latest_ratio and (settings.team_change or not is_main):  # then that seat must not learn
            self._copy = self._copy or self._freeze()

        self_play = 1 - sum(baseline.share for baseline in baselines)
        latest = self_play * latest_ratio
        frozen = [Opponent((self_play - latest) * o.share, o.player) for o in self._frozen]
        lineup = [Opponent(latest, self._copy), *frozen, *baselines]
        return [opponent._replace(seat=seat) for opponent in lineup if opponent.share > 0]

    def record(self, results: Mapping[str, Record]) -> None:
        """Take note of finished training games, by the opponent's name."""
        records = self._swaps.records
        for name in results.keys() & self._steps.keys():
            key = str(self._steps[name])
            records[key] = np.add(records.get(key, 0.0), results[name]).tolist()

    def scores(self) -> list[float]:
        """The learning policy's against each snapshot. With no recent games, it is about 1/2."""
        records = (self._swaps.records.get(str(step), (0, 0)) for step in self._pool.steps)
        return [(points + 1) / (games + 2) for points, games in records]

    def _swap(self, step: int) -> None:
        settings, swaps, steps = self._settings, self._swaps, self._pool.steps
        swaps.count, swaps.at_step = swaps.count + 1, step
        random = np.random.default_rng([self._seed, swaps.count])
        if settings.matchmaking == "pfsp":
            weights = (1 - np.array(self.scores())) ** settings.pfsp_power
            weights = np.maximum(weights / weights.max(), LEAST_WEIGHT)
            drawn = random.choice(steps, PFSP_DRAWS, p=weights / weights.sum())
        else:
            window = settings.window if settings.matchmaking == "uniform" else 1
            drawn = random.choice(steps[-window:], 1)
        self._field(drawn.tolist())
        faded = {key: [FADING * n for n in record] for key, record in swaps.records.items()}
        swaps.records = {key: record for key, record in faded.items() if record[1] >= 0.1}

    def _field(self, steps: list[int]) -> None:
        self._swaps.snapshots, self._frozen, self._copy = steps, [], None
        for step, times in Counter(steps).items():
            player = self._pool.player(step)
            self._frozen.append(Opponent(times / len(steps), player))
            self._steps[player.name] = step
