"""The meta-game of policy-space response oracles, or PSRO (Lanctot et al., 2017).

Its strategies are the pool's snapshots, and its payoffs their mean margins in games between them.
Those games are its own, and not the rated ones, since which snapshots get rated depends on the
clock. They are seeded, so a resumed run plays them again and finds the same payoffs.
"""

import itertools
from collections.abc import Sequence
from statistics import fmean

import numpy as np

from sparring.core.arrays import Floats
from sparring.core.seeds import derive
from sparring.league.matches.blocks import Block, GameRecord
from sparring.league.matches.seating import whole_rounds
from sparring.league.pool.snapshots import SnapshotPool
from sparring.league.ratings.nash import nash_mixture

SALT = -3


class MetaGame:
    """The empirical game between a pool's snapshots. Each pair meets when it is first asked for."""

    def __init__(self, pool: SnapshotPool) -> None:
        self._pool = pool
        self._margins: dict[tuple[int, int], float] = {}  # of the earlier step over the later
        self._steps: list[int] = []
        self._mixture: Floats = np.zeros(0)

    def mixture(self, steps: Sequence[int]) -> Floats:
        """Return the Nash mixture over the snapshots of these steps, which are in rising order."""
        if (steps := list(steps)) == self._steps:
            return self._mixture
        pairs = list(itertools.combinations(steps, 2))
        self._play([pair for pair in pairs if pair not in self._margins])
        self._margins = {pair: self._margins[pair] for pair in pairs}
        margins = np.zeros((len(steps), len(steps)))
        margins[np.triu_indices(len(steps), 1)] = list(self._margins.values())
        scores = 0.5 + (margins - margins.T) / (2 * np.abs(margins).max() or 1)
        self._steps, self._mixture = steps, nash_mixture(scores)
        return self._mixture

    def _play(self, pairs: list[tuple[int, int]]) -> None:
        """Have each pair take every other seat at a table."""
        game, rating = self._pool.game, self._pool.rating_games
        steps, games = sorted({*itertools.chain(*pairs)}), whole_rounds(rating.settings.games, game)
        blocks = (
            (
                tuple(steps.index(pair[seat % 2]) for seat in range(game.seats)),
                Block(int(derive(rating.seed, SALT, *pair)[0]), 0, games, rating.opening_steps),
            )
            for pair in pairs
        )
        players = [self._pool.player(step) for step in steps]
        for job, (records, _) in rating.scheduler.play(blocks, players):
            self._margins[pairs[job.number]] = fmean(list(map(self._margin, records)) or [0.0])

    def _margin(self, record: GameRecord) -> float:
        if self._pool.game.is_win_loss:
            return record.result
        by_player = [record.returns[record.seating.index(n)] for n in range(len(record.seating))]
        return fmean(by_player[::2]) - fmean(by_player[1::2])
