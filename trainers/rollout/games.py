"""A runner's vector of training games, which restart as they end, and the opponents in them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sparring.core.arrays import Bools, Floats, Ints
from sparring.core.seeds import MAX_SEED, derive
from sparring.core.user_code.loading import UserCodeError
from sparring.envs.game import Game
from sparring.envs.utility import results_of
from sparring.league.pool.matchmaking import Opponent
from sparring.players.player import Player, Turns, cause_of, try_choose
from sparring.trainers.rollout.episodes import EpisodeStats

LEARNER = ANY_SEAT = -1
CONSTANT_FAILURE = 50  # games in a row, or twice the batch if that is more


class RandomOpenings(NamedTuple):
    """A share of games start with random moves, from 1 to `steps`, that nobody learns from."""

    share: float = 0.0
    steps: int = 1


NO_OPENINGS = RandomOpenings()


class TrainingGames:
    """The learner has a seat in each game. Whoever has each other seat is drawn when it starts."""

    def __init__(
        self,
        game: Game,
        size: int,
        seed: int,
        lineup: Sequence[Opponent],
        openings: RandomOpenings = NO_OPENINGS,
    ) -> None:
        self._openings, self._random = openings, np.random.default_rng(seed)
        self._seeds = np.zeros(size, np.int64)
        self.batch = game.batch(self._seeds)
        self._seated = np.full((size, game.seats), LEARNER)  # LEARNER, or a key of `_players`
        self._players: dict[int, Player] = {}
        self._returns = np.zeros((size, game.seats))
        self.stats = EpisodeStats()
        """What has happened since `take_stats`. Its `scores` are filled in only then."""
        self._finished: list[tuple[Ints, Floats]] = []  # who sat in those games, and their returns
        self._stakes = np.zeros(2)  # the sum of the sizes of all margins so far, and their number
        self._failed_in_a_row = 0
        self.set_lineup(lineup)
        self._start(np.arange(size))

    def set_lineup(self, lineup: Sequence[Opponent]) -> None:
        """Choose the opponents of the games that start from now on."""
        self._players = {key: p for key, p in self._players.items() if (self._seated == key).any()}
        keys = {player.name: key for key, player in self._players.items()}
        for opponent in lineup:
            if opponent.player and opponent.player.name not in keys:
                keys[opponent.player.name] = key = max(self._players, default=0) + 1
                self._players[key] = opponent.player
        self._lineup = np.array([keys[o.player.name] if o.player else LEARNER for o in lineup])
        self._seats = np.array([ANY_SEAT if o.seat is None else o.seat for o in lineup])
        shares = np.cumsum([opponent.share for opponent in lineup])
        self._thresholds = shares[:-1] / shares[-1]

    def opponents_act(self) -> tuple[Turns, Ints]:
        """Return the learner's turns, and actions, (n, seats), with the opponents' filled in."""
        rows, seats = self.batch.pending_decisions()
        turns = Turns.of(self.batch, rows, seats, derive(self._seeds[rows], seats))
        seated = self._seated[rows, seats]
        actions = np.zeros(self._seated.shape, np.int64)
        for key, player in self._players.items():
            if theirs := turns[seated == key]:
                actions[theirs.rows, theirs.seats], errors = try_choose(player, theirs)
                if errors:
                    self.batch.abandon({row: cause_of(error) for row, error in errors.items()})
                    seated[np.isin(rows, list(errors))] = 0  # nobody's
        return turns[seated == LEARNER], actions

    def step(self, actions: Ints) -> Floats:
        rewards = self.batch.step(actions)
        self._returns += rewards
        return rewards

    def turns_after_truncation(self, rows: Ints) -> Turns:
        """Return the learner's turns that would have come next in these truncated games."""
        batch = self.batch.untruncated(rows)
        indices, seats = batch.pending_decisions()
        turns = Turns.of(batch, indices, seats, self._seeds[rows[indices]])
        return turns[self._seated[rows[indices], seats] == LEARNER]

    def restart(self, rows: Ints) -> None:
        """Count the games in `rows`, which are all those that are over, and start new ones."""
        finished = self._count_failures(rows) if self.batch.failures else rows
        if len(finished):
            self._failed_in_a_row, seated = 0, self._seated[finished]
            self.stats.returns += self._returns[finished][seated == LEARNER].tolist()
            self.stats.lengths += self.batch.steps[finished].tolist()
            self._finished.append((seated, self.batch.returns[finished]))
        self._start(rows)

    def take_stats(self) -> EpisodeStats:
        """Return what has happened since the last call."""
        stats, self.stats = self.stats, EpisodeStats()
        if self._finished:
            seated, returns = map(np.concatenate, zip(*self._finished, strict=True))
            self._finished.clear()
            points = (1 + self._margins(seated == LEARNER, returns)) / 2
            for key, player in self._players.items():
                if len(against := points[(seated == key).any(axis=1)]):
                    stats.scores[player.name] = float(against.sum()), len(against)
        return stats

    def _margins(self, is_ours: Bools, returns: Floats) -> Floats:
        """Return the learner's lead over the other seats in each game, in units of the usual."""
        game, theirs = self.batch.game, np.count_nonzero(~is_ours, axis=1)
        returns = results_of(returns) if game.is_win_loss else returns
        margins: Floats = (returns * is_ours).sum(axis=1) / (game.seats - theirs)
        margins -= (returns * ~is_ours).sum(axis=1) / theirs.clip(1)
        if game.is_win_loss:
            return margins / 2
        self._stakes += np.abs(margins[theirs > 0]).sum(), np.count_nonzero(theirs)
        return margins * float(self._stakes[1] / (self._stakes[0] or 1))

    def _count_failures(self, rows: Ints) -> Ints:
        """Return those of `rows` whose games did not fail. Constant failure is an error."""
        failures, self.batch.failures = self.batch.failures, {}
        self.stats.failures += failures.values()
        self._failed_in_a_row += len(failures)
        if self._failed_in_a_row >= max(2 * len(self.batch), CONSTANT_FAILURE):
            cause, count = self.stats.failures[-1], self._failed_in_a_row
            raise UserCodeError(f"{cause} The last {count:,} games have all failed.")
        return np.setdiff1d(rows, list(failures))

    def _start(self, rows: Ints) -> None:
        count, seats = len(rows), self.batch.game.seats
        self._seeds[rows] = self._random.integers(MAX_SEED, size=count)
        self.batch.reset(rows, self._seeds[rows])
        if self._openings.share:
            steps = self._random.integers(self._openings.steps, size=count) + 1
            steps *= self._random.random(count) < self._openings.share
            self.batch.play_random_moves(rows, steps, self._random.integers(MAX_SEED, size=count))
        self._returns[rows] = 0.0
        self._seated[rows] = LEARNER
        drawn = self._thresholds.searchsorted(self._random.random(count), "right")
        chosen = np.where(self._seats[drawn] == ANY_SEAT, self._seeds[rows], self._seats[drawn])
        for before in range(max(seats - 1, 1)):  # the seats before the learner's
            if before:
                drawn = self._thresholds.searchsorted(self._random.random(count), "right")
            self._seated[rows, (chosen - before) % seats] = self._lineup[drawn]
