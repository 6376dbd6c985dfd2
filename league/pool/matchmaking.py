"""Matchmaking: choosing the opponents of a learning policy's training games.

PFSP is prioritised fictitious self-play, as in AlphaStar (Vinyals et al., 2019). `nash` draws
from the equilibrium of the pool's meta-game, as PSRO does.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from sparring.core.options import Options
from sparring.league.pool.meta_game import MetaGame
from sparring.league.pool.snapshots import SnapshotPool
from sparring.league.ratings.config import MAX_ANCHOR
from sparring.players.player import Player

Share = Annotated[float, Field(ge=0, le=1)]
MatchScore = Sequence[float]
"""The learning policy's points against an opponent, and the number of those games.

A game that is won, drawn or lost gives 1, 1/2 or 0. Where returns vary in size, it gives 1/2 plus
half the policy's margin, in units of the mean size of a margin.
"""

DRAWS = 4  # opponents at a time from a mixture, so that the policy cannot fit itself to one
RECORD_DECAY = 0.9  # applied to the records at each swap, since the policy has moved on
MOST_KEPT = 16  # of the newest snapshots, which stay loaded once they have been drawn
MIN_WEIGHT = 1e-3  # so that even a beaten opponent is met again some day


def _shares_fit(shares: dict[str, float]) -> dict[str, float]:
    if sum(shares.values()) > 1 + 1e-9:
        raise ValueError("The shares of the baselines add up to more than 1")
    return shares


Baselines = Annotated[dict[str, Share], Field(max_length=20), AfterValidator(_shares_fit)]


class SelfPlaySettings(Options):
    """The `self_play` settings: those of Unity ML-Agents, with the same meaning, and some more."""

    save_steps: int = Field(default=500_000, ge=1)
    """The steps between snapshots."""
    swap_steps: int = Field(default=100_000, ge=1)
    """The steps between draws of the snapshot to play against."""
    team_change: int | None = Field(default=None, ge=1)
    """The steps between changes of the learning seat. Without it, all seats learn."""
    window: int = Field(default=10, ge=1)
    """How many of the newest snapshots `uniform` and `nash` draw from."""
    play_against_latest_model_ratio: Share = 0.5
    """The share of self-play games that are against the learning policy itself."""
    initial_elo: float | None = Field(default=None, ge=-MAX_ANCHOR, le=MAX_ANCHOR)
    """The rating of the first snapshot, which then fixes the scale in place of `random`."""
    matchmaking: Literal["latest", "uniform", "pfsp", "nash"] = "uniform"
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
    """An opponent, and its share of the other seats in newly started games."""

    share: float
    player: Player | None
    """The opposing player, or None for the learning policy itself."""
    seat: int | None = None
    """The seat before the learning policy's, or None if that is drawn at random."""


@dataclass
class MatchmakingState:
    """The state of matchmaking between opponent swaps. Checkpoints store its fields by name."""

    count: int = 0
    """Number of swaps so far."""
    at_step: int = 0
    """The training step of the last swap."""
    snapshots: list[int] = field(default_factory=list)
    """The steps of the snapshots that were drawn at the last swap."""
    learning_seat: int = 0
    seat_since: int = 0
    """The training step at which `learning_seat` last changed."""
    records: dict[str, MatchScore] = field(default_factory=dict)
    """The policy's recent points and games against each snapshot, by the snapshot's step."""


class Matchmaker:
    """The sampler of one learning policy's opponents from the snapshot pool."""

    def __init__(
        self,
        settings: SelfPlaySettings,
        pool: SnapshotPool,
        seed: int,
        state: MatchmakingState,
        freeze: Callable[[], Player],
    ) -> None:
        """Continue from `state`. `freeze` returns a frozen copy of the current main policy."""
        self._settings, self._pool, self._seed = settings, pool, seed
        self._state, self._freeze = state, freeze
        self._meta_game = MetaGame(pool)
        self._frozen: list[Opponent] = []
        self._copy: Player | None = None
        self._players: dict[int, Player] = {}  # a runner keeps each for as long as this does
        self._steps: dict[str, int] = {}  # of the snapshots that have been opponents, by name
        self._set_opponents(
            [step for step in state.snapshots if step in pool.steps] or pool.steps[-1:]
        )

    def opponents(
        self, step: int, baselines: list[Opponent], latest_ratio: float, is_main: bool = True
    ) -> list[Opponent]:
        """Return the opponents for new games: the `baselines`, and self-play for the rest.

        `latest_ratio` of self-play is against the main policy, and the rest against snapshots.
        """
        if (seats := self._pool.game.seats) == 1:
            return [Opponent(1.0, None)]
        settings, state, seat = self._settings, self._state, None
        if step - state.at_step >= settings.swap_steps:
            self._swap(step)
        if settings.team_change:
            if step - state.seat_since >= settings.team_change:
                state.learning_seat, state.seat_since = (state.learning_seat + 1) % seats, step
                self._copy = None
            seat = (state.learning_seat - 1) % seats
        if latest_ratio and (settings.team_change or not is_main):  # then that seat must not learn
            self._copy = self._copy or self._freeze()

        self_play = 1 - sum(baseline.share for baseline in baselines)
        latest = self_play * latest_ratio
        frozen = [Opponent((self_play - latest) * o.share, o.player) for o in self._frozen]
        opponents = [Opponent(latest, self._copy), *frozen, *baselines]
        return [opponent._replace(seat=seat) for opponent in opponents if opponent.share > 0]

    def record(self, results: Mapping[str, MatchScore]) -> None:
        """Add the results of finished training games, given by the opponent's name."""
        records = self._state.records
        for name in results.keys() & self._steps.keys():
            key = str(self._steps[name])
            records[key] = np.add(records.get(key, 0.0), results[name]).tolist()

    def scores(self) -> list[float]:
        """Return the policy's mean score against each snapshot; near 1/2 without recent games."""
        records = (self._state.records.get(str(step), (0, 0)) for step in self._pool.steps)
        return [(min(max(points, 0), games) + 1) / (games + 2) for points, games in records]

    def _swap(self, step: int) -> None:
        settings, state, steps = self._settings, self._state, self._pool.steps
        state.count, state.at_step = state.count + 1, step
        rng = np.random.default_rng([self._seed, state.count])
        if settings.matchmaking == "pfsp":
            weights = (1 - np.array(self.scores())) ** settings.pfsp_power
            weights = np.maximum(weights / weights.max(), MIN_WEIGHT)
            drawn = rng.choice(steps, DRAWS, p=weights / weights.sum())
        elif settings.matchmaking == "nash":
            # An older snapshot stays in the meta-game for as long as it keeps being drawn.
            steps = sorted({*steps[-settings.window :], *state.snapshots} & {*steps})
            drawn = rng.choice(steps, DRAWS, p=self._meta_game.mixture(steps))
        else:
            window = settings.window if settings.matchmaking == "uniform" else 1
            drawn = rng.choice(steps[-window:], 1)
        self._set_opponents(drawn.tolist())
        decayed = {key: [RECORD_DECAY * n for n in record] for key, record in state.records.items()}
        state.records = {key: record for key, record in decayed.items() if record[1] >= 0.1}

    def _set_opponents(self, steps: list[int]) -> None:
        self._state.snapshots, self._frozen, self._copy = steps, [], None
        kept = {*steps, *self._pool.steps[-min(self._settings.window, MOST_KEPT) :]}
        self._players = {step: player for step, player in self._players.items() if step in kept}
        for step, times in Counter(steps).items():
            player = self._players[step] = self._players.get(step) or self._pool.player(step)
            self._frozen.append(Opponent(times / len(steps), player))
            self._steps[player.name] = step
