"""The betting game solved by backward induction, and the exact best response to any player.

A state is (matches played, my lead, my chips, their chips). Its match is a zero-sum matrix game
whose payoffs are the values of the states that follow, and a linear program solves that.
"""

from collections.abc import Iterator

import numpy as np
import scipy

from sparring.envs.arrays import Floats, Ints
from sparring.envs.betting.game import Betting
from sparring.envs.betting.rules import CHIPS, PLAYED, WINS
from sparring.envs.compiled_batch import CompiledBatch
from sparring.envs.game import Game
from sparring.envs.seeds import derive
from sparring.envs.state import STEPS
from sparring.players.player import Player, Turns, normalised
from sparring.players.random_split import RandomSplit, split_chances
from sparring.players.solved.solution import Measure, Solution

MOST_CHIPS, MOST_MATCHES = 20, 9  # the work grows as chips^4 * matches^2
GRADING_SEED = 0


class BettingSolution(Solution):
    game: Betting
    measure = Measure(
        key="exploitability",
        title="Exploitability",
        meaning="What the best reply to this very policy earns a game, at +1 a win and -1 a loss.",
        perfect=0.0,
    )

    @classmethod
    def obstacle(cls, game: Game) -> str | None:
        if game.options["chips"] <= MOST_CHIPS and game.options["matches"] <= MOST_MATCHES:
            return None
        return f"is too large to solve. The limit is {MOST_CHIPS} chips and {MOST_MATCHES} matches"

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
        chances: Floats = self._strategies[played, won - lost, mine, theirs]
        return chances

    def worth(self, turns: Turns) -> Floats:
        mine, theirs, won, lost, played = turns.observations.T
        values: Floats = self.values[played, won - lost, mine, theirs]
        return values

    def grade(self, player: Player) -> float:
        return max(best_response(self.game, player), 0.0)  # rounding can leave it just below

    def _solve(self, played: int, lead: int) -> None:
        size = self.game.chips + 1
        purses = list(np.ndindex(size, size))
        matrices = []
        for mine, theirs in purses:
            bets, replies = np.ogrid[: mine + 1, : theirs + 1]
            after = lead + np.sign(bets - replies), mine - bets, theirs - replies
            matrices.append(self.values[played + 1][after])
        for (mine, theirs), (value, strategy) in zip(purses, _maximin(matrices), strict=True):
            self.values[played, lead, mine, theirs] = value
            self._strategies[played, lead, mine, theirs, : mine + 1] = strategy


def _maximin(matrices: list[Floats]) -> Iterator[tuple[float, Floats]]:
    """Each game's value and an optimal mix of its rows.

    With payoffs made positive, the least `sum(x)` such that `x @ payoffs >= 1` is 1 / value. The
    games are independent blocks of one program, since setting one up costs more than solving it.
    """
    shift = 2.0
    limits = scipy.sparse.block_diag([-(matrix.T + shift) for matrix in matrices])
    result = scipy.optimize.linprog(
        np.ones(limits.shape[1]), limits, -np.ones(limits.shape[0]), method="highs-ds"
    )
    if not result.success:
        raise ArithmeticError(f"A linear program failed: {result.message}")
    for weights in np.split(result.x.clip(0), np.cumsum([len(m) for m in matrices])[:-1]):
        yield 1 / weights.sum() - shift, weights / weights.sum()


def best_response(game: Betting, player: Player, loss: float = -1.0) -> float:
    """What the best reply to `player` earns, at 1 for a win, 0 for a draw and `loss` for a loss.

    The reply sees every past bet. Arrays have the axes (ties, the player's wins, the reply's wins,
    the player's chips, the reply's chips), where `ties` is the memory of `random-split`.
    """
    matches, size = game.matches, game.chips + 1
    memory = matches + 1 if isinstance(player, RandomSplit) else 1
    after_zero, after_more = np.minimum(np.arange(memory) + 1, memory - 1), [min(1, memory - 1)]
    wins, losses = np.ogrid[: matches + 1, : matches + 1]
    final = np.select([losses > wins, losses < wins], [1.0, loss])
    values = np.broadcast_to(final[:, :, None, None], (memory, *final.shape, size, size))
    for played in reversed(range(matches)):
        count = played + 1
        chances = _chances(game, player, played)
        earnings = np.zeros((size, memory, count, count, size, size))  # by the reply's bet
        for reply in range(size):
            earnings[reply, ..., :reply] = -np.inf
            for bet in range(size):
                won, lost = int(bet > reply), int(bet < reply)
                after = values[
                    :, won : won + count, lost : lost + count, : size - bet, : size - reply
                ]
                earnings[reply, ..., bet:, reply:] += (
                    chances[..., bet:, reply:, bet] * after[after_more if bet else after_zero]
                )
        values = earnings.max(axis=0)
    return float(values[0, 0, 0, -1, -1])


def _chances(game: Betting, player: Player, played: int) -> Floats:
    """The player's chance of each bet, on the axes of `best_response` and one more for the bet."""
    count, size = played + 1, game.chips + 1
    if isinstance(player, RandomSplit):
        chances = split_chances(game.chips, game.matches - count, game.matches)
        return np.broadcast_to(
            chances[:, None, None, :, None], (len(chances), 1, 1, size, size, size)
        )
    wins, losses, mine, theirs = np.indices((count, count, size, size)).reshape(4, -1)
    rows: Ints = np.flatnonzero(wins + losses <= played)
    states = game.batch(np.zeros(len(wins), np.int64)).states
    states[:, [WINS, WINS + 1, CHIPS, CHIPS + 1]] = np.column_stack([wins, losses, mine, theirs])
    states[:, [PLAYED, STEPS]] = played
    # Both seats see the game alike, so the first stands for both.
    turns = Turns.of(
        CompiledBatch(game, states), rows, np.zeros_like(rows), derive(GRADING_SEED, rows)
    )
    chances = np.zeros((len(states), size))
    chances[rows] = normalised(player.policy(turns).astype(float))
    return chances.reshape(1, count, count, size, size, size)
