"""The betting game solved by backward induction.

A state is (matches played, my lead, my chips, their chips). Its match is a zero-sum matrix game
whose payoffs are the values of the states that follow, and a linear program solves that.
"""

from collections.abc import Iterator

import numpy as np
import scipy

from sparring.core.arrays import Floats
from sparring.envs.game import Game
from sparring.envs.games.betting.game import Betting
from sparring.players.player import Player, Turns
from sparring.players.solvers.exploitability import best_response, sampled_best_response
from sparring.players.solvers.solution import Estimate, ExactMetric, Solution

MAX_CHIPS, MAX_MATCHES = 20, 9  # the work grows as chips^4 * matches^2


class BettingSolution(Solution):
    """A Nash equilibrium of the betting game, with the value of every state."""

    game: Betting
    metric = ExactMetric(
        key="exploitability",
        title="Exploitability",
        meaning="What the best reply to this very policy earns a game, at +1 a win and -1 a loss.",
        perfect=0.0,
    )

    @classmethod
    def why_unsolvable(cls, game: Game) -> str | None:
        if game.options["chips"] <= MAX_CHIPS and game.options["matches"] <= MAX_MATCHES:
            return None
        return f"is too large to solve. The limit is {MAX_CHIPS} chips and {MAX_MATCHES} matches"

    def __init__(self, game: Betting) -> None:
        super().__init__(game)
        matches, size = game.matches, game.chips + 1
        leads = np.r_[: matches + 1, -matches:0]  # so that a lead is its own index
        self.values = np.zeros((matches + 1, len(leads), size, size))
        self.values[matches] = np.sign(leads)[:, None, None]
        self._strategies = np.zeros((matches, len(leads), size, size, size))
        for played in reversed(range(matches)):
            for lead in range(-played, played + 1):
                self._solve(played, lead)
        self.states = (matches * size) ** 2
        self.value = round(float(self.values[0, 0, -1, -1]), 9) + 0.0

    def policy(self, turns: Turns) -> Floats:
        mine, theirs, won, lost, played = turns.observations.T
        probs: Floats = self._strategies[played, won - lost, mine, theirs]
        return probs

    def state_values(self, turns: Turns) -> Floats:
        mine, theirs, won, lost, played = turns.observations.T
        values: Floats = self.values[played, won - lost, mine, theirs]
        return values

    def grade(self, player: Player) -> float:
        return max(best_response(self.game, player), 0.0)  # rounding can leave it just below

    def estimate(self, player: Player) -> Estimate:
        return sampled_best_response(self.game, player)

    def _solve(self, played: int, lead: int) -> None:
        """Solve every state that has this number of matches played and this lead."""
        size = self.game.chips + 1
        chip_pairs = list(np.ndindex(size, size))
        matrices = []
        for mine, theirs in chip_pairs:
            bets, replies = np.ogrid[: mine + 1, : theirs + 1]
            after = lead + np.sign(bets - replies), mine - bets, theirs - replies
            matrices.append(self.values[played + 1][after])
        for (mine, theirs), (value, strategy) in zip(chip_pairs, _maximin(matrices), strict=True):
            self.values[played, lead, mine, theirs] = value
            self._strategies[played, lead, mine, theirs, : mine + 1] = strategy


def _maximin(matrices: list[Floats]) -> Iterator[tuple[float, Floats]]:
    """Yield each matrix game's value, and an optimal mixed strategy over its rows.

    With payoffs made positive, the least `sum(x)` such that `x @ payoffs >= 1` is 1 / value. The
    games are independent blocks of one program, since setting one up costs more than solving it.
    """
    shift = 2.0
    constraints = scipy.sparse.block_diag([-(matrix.T + shift) for matrix in matrices])
    result = scipy.optimize.linprog(
        np.ones(constraints.shape[1]),
        constraints,
        -np.ones(constraints.shape[0]),
        method="highs-ds",
    )
    if not result.success:
        raise ArithmeticError(f"A linear program failed: {result.message}")
    for weights in np.split(result.x.clip(0), np.cumsum([len(m) for m in matrices])[:-1]):
        yield 1 / weights.sum() - shift, weights / weights.sum()
