"""The games by which a snapshot is rated. They need no store, so another process can play them."""

import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field

from sparring.core.options import Options
from sparring.core.seeds import derive
from sparring.envs.game import Game
from sparring.league.limits import MAX_GAMES
from sparring.league.matches.blocks import Block, GameRecord
from sparring.league.matches.scheduler import Scheduler
from sparring.league.matches.seating import Match, whole_rounds
from sparring.league.pool.posterior import EloPosterior
from sparring.league.ratings.scale import Z95, Strength
from sparring.players.player import Player
from sparring.players.solvers import grade

SINGLE_PLAYER_SALT = -1  # for the seeds that everyone plays where there is no opponent

Played = dict[Match, list[GameRecord]]
"""Games by the ids of their match's players, of whom the one that is rated comes first."""


class RatingSettings(Options):
    """The `rating` settings: which games each snapshot plays for its rating."""

    anchors: tuple[str, ...] = Field(default=("random",), min_length=1, max_length=20)
    """Fixed players that every snapshot meets, as it does the baselines."""
    peers: int = Field(default=3, ge=0, le=20)
    """Number of earlier snapshots that it also meets: the most informative ones."""
    games: int = Field(default=100, ge=2, le=100_000, multiple_of=2)
    """Number of games against each opponent, or in all in a single-player game."""
    time_share: float = Field(default=0.15, gt=0, le=1)
    """The largest share of the run's time that rating may take. 1 rates every snapshot."""
    rank_by: Literal["return", "elo"] | None = None
    """What ranks the snapshots. By default it is the mean return, unless only who wins counts."""
    final_games: int | None = Field(default=None, ge=2, le=MAX_GAMES)
    """With `exploit`, the fresh games that measure the attacker. By default the clock decides."""


class RatingJob(NamedTuple):
    """A player to be rated, and what is known of those that it may meet. All go by their ids."""

    player_id: int
    load: Mapping[int, Callable[[], Player]]
    """How to load the player, and each rated snapshot that may be its peer, oldest first."""
    strengths: Mapping[int, Strength]
    is_anchor: bool = False


@dataclass
class RatingResult:
    player_id: int
    measures: dict[str, float]
    played: Played = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)
    """The cause of each game that is left out."""


@dataclass
class RatingGames:
    settings: RatingSettings
    scheduler: Scheduler
    seed: int
    opening_steps: int
    game: Game
    """The game as the store has it, which says how it is rated."""
    keeps_returns: bool
    """Whether the players' mean returns against the anchors are wanted."""
    grades: bool = True
    """Whether their exact measures are."""
    anchors: dict[int, Player] = field(default_factory=dict)

    def play(self, job: RatingJob) -> RatingResult:
        """Have the job's player meet the anchors and some peers, and take its exact measures."""
        player = job.load[job.player_id]()
        measures = grade(player) if self.grades and player.readable else {}
        result = RatingResult(job.player_id, measures)
        players = self.anchors | {job.player_id: player}
        if not self.game.has_opponents:
            seed = int(derive(self.seed, SINGLE_PLAYER_SALT)[0])
            self._play(result, (job.player_id,), players, Block(seed, 0, self.settings.games))
            return result
        for match in self._anchor_matches(job):
            self._play(result, match, players)
        if peers := [peer for peer in job.load if peer != job.player_id]:
            play_peers = self._play_spread_peers if self.keeps_returns else self._play_close_peers
            play_peers(result, players, peers, job)
        return result

    def _anchor_matches(self, job: RatingJob) -> list[Match]:
        """Return the player's matches against each anchor, which has all the other seats.

        A new anchor also meets itself, and is met by the others, so that all have those matches.
        """
        own, others = job.player_id, self.game.seats - 1
        matches = [(own, *[anchor] * others) for anchor in self.anchors]
        if job.is_anchor and self.keeps_returns:
            met = [own, *(self.anchors if others > 1 else ())]
            matches += [(anchor, *[own] * others) for anchor in met]
        return matches

    def _play_spread_peers(
        self, result: RatingResult, players: dict[int, Player], peers: list[int], job: RatingJob
    ) -> None:
        """Play the newest peer and others from across the run, at as few tables as hold them."""
        count, others = min(self.settings.peers, len(peers)), self.game.seats - 1
        chosen = [peers[-1 - index * len(peers) // count] for index in range(count)]
        players = players | {peer: job.load[peer]() for peer in chosen}
        seats = itertools.cycle([*chosen, *self.anchors])
        for _ in range(0, count, others):
            self._play(result, (job.player_id, *itertools.islice(seats, others)), players)

    def _play_close_peers(
        self, result: RatingResult, players: dict[int, Player], peers: list[int], job: RatingJob
    ) -> None:
        """Play one peer at a time, each the most informative given the results so far."""
        strengths, games = job.strengths, self.settings.games
        posterior = EloPosterior(strengths[peers[-1]].value)
        for (_, other), records in result.played.items():
            if other in strengths:  # an anchor that a resume has added may be unrated
                posterior.update(strengths[other].value, [r.result for r in records])
        peers = peers[::-1]  # so that the newest wins a tie
        for _ in range(min(self.settings.peers, len(peers))):
            elos, _, highs = np.array([strengths[peer] for peer in peers]).T
            peer = peers.pop(posterior.most_informative(elos, (highs - elos) / Z95, games))
            self._play(result, match := (job.player_id, peer), players | {peer: job.load[peer]()})
            posterior.update(strengths[peer].value, [r.result for r in result.played[match]])

    def _play(
        self,
        result: RatingResult,
        match: Match,
        players: Mapping[int, Player],
        block: Block | None = None,
    ) -> None:
        seed, games = (
            int(derive(self.seed, *match)[0]),
            whole_rounds(self.settings.games, self.game),
        )
        block = block or Block(seed, 0, games, self.opening_steps)
        seated = [players[player] for player in match]
        ((_, block_result),) = self.scheduler.play([(tuple(range(len(match))), block)], seated)
        result.played[match] = block_result.records
        result.failures += block_result.failures.values()
