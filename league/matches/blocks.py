"""Playing a block of games between given players, as one batch."""

import contextlib
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from sparring.core.arrays import Ints
from sparring.core.seeds import derive
from sparring.core.user_code.loading import UserCodeError
from sparring.envs.compiled.game import CompiledBatch, CompiledGame
from sparring.envs.game import Batch, Game
from sparring.envs.utility import DECIMALS
from sparring.envs.wrappers.game import EnvGame
from sparring.league.matches.seating import seating
from sparring.players.baselines.uniform import RandomPlayer
from sparring.players.player import ForfeitError, Player, Turns, cause_of, try_choose

MOVE_TYPE = "<u2"
OPENING = -1  # a salt that no seat has
MOVE_LIMIT = "move limit"


class Opening(NamedTuple):
    """An entry of an opening book."""

    fen: str | None
    moves: tuple[str, ...]
    """The names of the moves that are played from `fen`, or from the usual start."""


@dataclass(frozen=True)
class Block:
    """Games `start` to `stop` of a match.

    With `n` players, each `n` games in a row make up a round, and share their seed.
    """

    seed: int
    start: int
    stop: int
    opening_steps: int = 0
    """Number of random steps that start each game."""
    max_steps: int | None = None
    """The step limit, at which a game of wins and losses is drawn. Any other keeps its returns."""
    openings: Sequence[Opening] = ()
    """One book opening for each game, or none if there is no book."""

    def split(self, games: int) -> Iterator["Block"]:
        """Yield consecutive parts of this block, each of at most `games` games."""
        for start in range(self.start, self.stop, games):
            openings = self.openings[start - self.start :][:games]
            yield replace(self, start=start, stop=min(start + games, self.stop), openings=openings)


def result_of(returns: Sequence[float], seat: int) -> int:
    """Return +1 if the seat has the highest return alone, 0 if it shares that, and else -1."""
    lead = round(returns[seat] - max(*returns[:seat], *returns[seat + 1 :], -math.inf), DECIMALS)
    return (lead > 0) - (lead < 0)


def score_of(returns: Sequence[float]) -> float:
    """Return a single player's or a team's score, as an int if it is whole."""
    score = float(sum(returns) / len(returns) if min(returns) < max(returns) else returns[0])
    return int(score) if score.is_integer() else score


class GameRecord(NamedTuple):
    """The outcome and the moves of one finished game."""

    number: int
    """The game's number in its match."""
    seating: tuple[int, ...]
    """Who had each seat, as indices into the match."""
    seed: int
    returns: tuple[float, ...]
    """The outcome: a return for each seat."""
    ending: str
    """Why the game ended. For a forfeit, a colon and the details follow."""
    moves: bytes
    """Every action in the order played, as MOVE_TYPE."""
    steps: int
    total_reward: float
    """The sum of the rewards of the match's first player, with any shaping."""
    facts: dict[str, int]
    fen: str | None = None
    """The starting position, if a book gave one."""
    result_only: bool = False
    """Whether `returns` only say who won, since the game was broken off."""

    @property
    def round(self) -> int:
        return self.number // (max(self.seating) + 1)

    @property
    def result(self) -> int:
        """Whether the match's first player won, drew or lost: +1, 0 or -1."""
        return result_of(self.returns, self.seating.index(0))

    @property
    def score(self) -> float:
        """A single player's or a team's score."""
        return score_of(self.returns)


class BlockResult(NamedTuple):
    """The games of a block that finished, and those that failed."""

    records: list[GameRecord]
    failures: dict[int, str]
    """The cause of each game that has no result, by its number in the match."""


def block_games(*players: Player) -> int:
    """Return the size of a match's blocks, which must not depend on the number of workers."""
    return min(player.block_games for player in players)


def warm_up(game: Game) -> None:
    """Compile the rules here, where a notice is seen, and not in every worker at once."""
    game.batch(np.zeros(1, np.int64))


def start_games(game: Game, seeds: Ints, fens: Sequence[str | None]) -> Batch:
    """Return a batch with a new game for each seed, from its FEN if it has one."""
    batch = game.batch(seeds)
    if not any(fens):
        return batch
    assert isinstance(game, CompiledGame)
    for row, fen in enumerate(fens):
        batch.states[row] = game.varied({"fen": fen}).batch(seeds[[row]]).states[0]
    return CompiledBatch(game, batch.states)


def try_block(block: Block, *players: Player) -> BlockResult:
    """Play the games. A player that fails forfeits, and any other failure costs only its game."""
    parts = [block] if all(player.batched for player in players) else block.split(1)
    block_result = BlockResult([], {})
    with contextlib.ExitStack() as stack:
        for player in players:
            stack.callback(player.close)
        for part in parts:
            records, failures = _BlockRunner(part, players).play()
            block_result.records.extend(records)
            block_result.failures.update(failures)
    return block_result


def play_block(block: Block, *players: Player) -> list[GameRecord]:
    """Return the record of every game, or raise the cause of the first that has none."""
    records, failures = try_block(block, *players)
    if failures:
        raise UserCodeError(next(iter(failures.values())))
    return records


class _BlockRunner:
    """The games of one block, stepped together until all are over."""

    def __init__(self, block: Block, players: Sequence[Player]) -> None:
        self._block, self._players, self._game = block, players, players[0].game
        numbers = range(block.start, block.stop)
        self._rounds, self._rotations = np.divmod(np.array(numbers), len(players))
        self._seatings = np.array([seating(len(players), self._game.seats, n) for n in numbers])
        self._seeds = derive(block.seed, self._rounds)
        self._openings = block.openings or [Opening(None, ())] * len(self._seeds)
        self._book_steps = np.array([len(opening.moves) for opening in self._openings])
        self._batch = start_games(
            self._game, self._seeds, [opening.fen for opening in self._openings]
        )
        self._rewards = np.zeros((len(self._seeds), self._game.seats))
        self._history: list[Ints] = []
        self._forfeits: dict[int, tuple[int, str]] = {}  # seat 0's result and the ending, by row

    def play(self) -> BlockResult:
        batch, limit = self._batch, self._block.max_steps
        for step in itertools.count() if limit is None else range(limit):
            if batch.over.all():
                break
            actions = self._actions(step)
            self._rewards += batch.step(actions)
            self._history.append(actions)
        records = self._records()
        for row, (result, ending) in self._forfeits.items():
            returns = result, -result
            records[row] = records[row]._replace(returns=returns, ending=ending, result_only=True)
        failures = {row: why for row, why in batch.failures.items() if row not in self._forfeits}
        return BlockResult(
            [record for row, record in enumerate(records) if row not in failures],
            {self._block.start + row: cause for row, cause in failures.items()},
        )

    def _actions(self, step: int) -> Ints:
        batch, seeds = self._batch, self._seeds
        rows, seats = batch.pending_decisions()
        actions = np.full((len(batch), self._game.seats), -1)
        if step < self._block.opening_steps:
            turns = Turns.of(batch, rows, seats, derive(seeds[rows], OPENING, seats))
            actions[rows, seats] = RandomPlayer(self._game).choose(turns)
            return actions
        turns = Turns.of(batch, rows, seats, derive(seeds[rows], self._rotations[rows], seats))
        in_book = step < self._book_steps[rows]
        if in_book.any():
            book_turns = turns[in_book]
            actions[book_turns.rows, book_turns.seats] = book_turns.actions_named(
                self._openings[r].moves[step] for r in book_turns.rows
            )
        movers = np.where(in_book, OPENING, self._seatings[rows, seats])
        causes: dict[int, str] = {}
        for index, player in enumerate(self._players):
            if its_turns := turns[movers == index]:
                actions[its_turns.rows, its_turns.seats], errors = try_choose(player, its_turns)
                for row, error in errors.items():
                    causes[row] = cause_of(error)
                    # No return would be the right one, so any other game gets no outcome.
                    if isinstance(error, ForfeitError) and self._game.is_win_loss:
                        self._forfeit(row, int(self._seatings[row, 1] == index), error.ending)
        if causes:
            batch.abandon(causes)
            actions[list(causes)] = -1
        return actions

    def _forfeit(self, row: int, seat: int, ending: str) -> None:
        """Record that the seat loses that game. If both seats forfeit at once, they draw."""
        self._forfeits[row] = 0 if row in self._forfeits else 2 * seat - 1, ending

    def _records(self) -> list[GameRecord]:
        batch, over = self._batch, self._batch.over
        moves = np.hstack([np.full((len(batch), 0), -1), *self._history])
        is_drawn = ~over & self._game.is_win_loss
        returns = np.where(is_drawn[:, None], 0.0, batch.returns).tolist()
        rewards = self._rewards[np.arange(len(batch)), self._seatings.argmin(axis=1)].tolist()
        facts, has_other_returns = self._game.facts(batch.states), isinstance(self._game, EnvGame)
        return [
            GameRecord(
                self._block.start + row,
                tuple(self._seatings[row].tolist()),
                int(self._seeds[row]),
                tuple(returns[row]),
                batch.ending(row) if over[row] else MOVE_LIMIT,
                moves[row][moves[row] >= 0].astype(MOVE_TYPE).tobytes(),
                int(batch.steps[row]),
                rewards[row],
                {name: int(values[row]) for name, values in facts.items()},
                self._openings[row].fen,
                has_other_returns and bool(is_drawn[row]),
            )
            for row in range(len(batch))
        ]
