"""A runner's endless batch of training games, and the opponents seated in them."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sparring.envs.arrays import Array, Floats, Ints
from sparring.envs.compiled_batch import CompiledBatch
from sparring.envs.game import Game
from sparring.envs.seeds import MAX_SEED, derive
from sparring.league.pool.matchmaking import Opponent, Record
from sparring.players.player import Player, Turns

LEARNER = ANY_SEAT = -1


class Openings(NamedTuple):
    """A share of games start with random moves, from 1 to `steps`, that nobody learns from."""

    share: float = 0.0
    steps: int = 1


NO_OPENINGS = Openings()


class Arena:
    """A game's opponent is drawn from the line-up when the game starts, and plays it to the end."""

    def __init__(
        self,
        game: Game,
        size: int,
        seed: int,
        lineup: Sequence[Opponent],
        openings: Openings = NO_OPENINGS,
    ) -> None:
        self._openings, self._random = openings, np.random.default_rng(seed)
        self._seeds = np.zeros(size, np.int64)
        self.batch = game.batch(self._seeds)
        self._seated = np.full((size, game.seats), LEARNER)  # LEARNER, or a key of `_players`
        self._players: dict[int, Player] = {}
        self._returns = np.zeros((size, game.seats))
        self.totals: Counter[str] = Counter()
        """Sums over the games that have finished since this was last cleared."""
        self._finished: list[tuple[Ints, Array]] = []  # who sat in those games, and their scores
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

    def open_step(self) -> tuple[Turns, Ints]:
        """The learner's turns, and the step's actions, (n, seats), with the opponents' in place."""
        rows, seats = self.batch.waiting()
        turns = Turns.of(self.batch, rows, seats, derive(self._seeds[rows], seats))
        seated = self._seated[rows, seats]
        actions = np.zeros(self._seated.shape, np.int64)
        for key, player in self._players.items():
            if own := turns[seated == key]:
                actions[own.rows, own.seats] = player.choose(own)
        return turns[seated == LEARNER], actions

    def step(self, actions: Ints) -> Floats:
        rewards = self.batch.step(actions)
        self._returns += rewards
        return rewards

    def forgone(self, rows: Ints) -> Turns:
        """The learner's turns that would have come next in the truncated games of `rows`."""
        batch = self.batch.uncut(rows)
        places, seats = batch.waiting()
        turns = Turns.of(batch, places, seats, self._seeds[rows[places]])
        return turns[self._seated[rows[places], seats] == LEARNER]

    def replace(self, rows: Ints) -> None:
        """Count the finished games in `rows`, and start new ones there."""
        learning = self._seated[rows] == LEARNER
        self.totals.update(
            games=len(rows),
            steps=int(self.batch.steps[rows].sum()),
            seats=int(learning.sum()),
            returns=self._returns[rows][learning].sum(),
        )
        self._finished.append((self._seated[rows], self.batch.scores[rows]))
        self._start(rows)

    def results(self) -> dict[str, Record]:
        """The learner's against each opponent by name, since the last call."""
        if not self._finished:
            return {}
        seated, scores = map(np.concatenate, zip(*self._finished, strict=True))
        self._finished.clear()
        points = (1 + np.where(seated[:, 0] == LEARNER, scores, -scores)) / 2
        own = {player.name: points[(seated == key).any(1)] for key, player in self._players.items()}
        return {name: (float(each.sum()), len(each)) for name, each in own.items() if len(each)}

    def _start(self, rows: Ints) -> None:
        count, seats = len(rows), self.batch.game.seats
        self._seeds[rows] = self._random.integers(MAX_SEED, size=count)
        self.batch.reset(rows, self._seeds[rows])
        if self._openings.share:
            assert isinstance(self.batch, CompiledBatch)
            steps = self._random.integers(self._openings.steps, size=count) + 1
            steps *= self._random.random(count) < self._openings.share
            self.batch.wander(rows, steps, self._random.integers(MAX_SEED, size=count))
        self._returns[rows] = 0.0
        self._seated[rows] = LEARNER
        drawn = self._thresholds.searchsorted(self._random.random(count), "right")
        places = np.where(self._seats[drawn] == ANY_SEAT, self._seeds[rows], self._seats[drawn])
        self._seated[rows, places % seats] = self._lineup[drawn]
