"""The one measure by which a sweep compares its trials. A run's own Elo has a scale of its own."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from statistics import fmean

from sparring.core.user_code.loading import UserCodeError
from sparring.core.user_code.watchdog import time_limit
from sparring.envs.game import Game
from sparring.league.matches.blocks import Block, GameRecord, block_games
from sparring.league.matches.scheduler import Scheduler
from sparring.league.matches.seating import whole_rounds
from sparring.players.player import Player
from sparring.players.solvers import exact_metric, grade
from sparring.players.solvers.solution import ExactMetric


@dataclass(frozen=True)
class Yardstick:
    """The game's exact measure, or the mean result of games that all play on the same seeds."""

    game: Game
    exact: ExactMetric | None
    by_wins: bool
    games: int
    """The games against each opponent, or in all where there is none."""
    seed: int
    timeout: float
    opponents: Sequence[Player] = ()

    @staticmethod
    def exact_metric_of(game: Game) -> ExactMetric | None:
        """Return the exact measure, unless it is a team's, for which any convention is perfect."""
        return exact_metric(game) if game.has_opponents else None

    @property
    def title(self) -> str:
        if self.exact:
            return self.exact.title
        if not self.game.has_opponents:
            return "Mean score"
        return f"{'Score' if self.by_wins else 'Mean return'} against the shared opponents"

    @property
    def needs_opponents(self) -> bool:
        return self.game.has_opponents and not self.exact

    @property
    def is_higher_better(self) -> bool:
        return not self.exact or self.exact.perfect > 0

    def score(self, player: Player) -> tuple[float, list[str]]:
        """Return the player's score, and notes on any games that failed."""
        if self.exact:
            with time_limit(self.timeout):
                return grade(player)[self.exact.key], []
        game, players = self.game, [player, *self.opponents]
        games = whole_rounds(self.games, game) if self.opponents else self.games
        matches = [(0, *[other] * (game.seats - 1)) for other in range(1, len(players))] or [(0,)]
        blocks = Block(self.seed, 0, games, game.opening_steps).split(block_games(*players))
        scheduler = Scheduler(games, timeout=self.timeout)
        results: list[float] = []
        for _, played in scheduler.play(product(matches, blocks), players):
            scheduler.left_out.add(played.failures.values())
            results += map(self._result, played.records)
        notes = [
            *scheduler.left_out.notes("Games left out of its score, which may bias it"),
            *scheduler.forfeited.notes("Games of its score that were forfeited"),
        ]
        if not results:
            raise UserCodeError(f"No game could be finished. {notes[0]}")
        return fmean(results), notes

    def _result(self, record: GameRecord) -> float:
        if not self.opponents:
            return record.score
        return (record.result + 1) / 2 if self.by_wins else record.returns[record.seating.index(0)]
