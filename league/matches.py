"""Playing a block of games between given players, side by side."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from sparring.envs.arrays import Ints
from sparring.envs.batch import Batch
from sparring.envs.compiled_batch import CompiledBatch
from sparring.envs.compiled_game import CompiledGame
from sparring.envs.game import Game
from sparring.envs.seeds import derive
from sparring.players.player import ForfeitError, Player, Turns
from sparring.players.uniform import RandomPlayer

MOVE_TYPE = "<u2"
OPENING = -1  # a salt that no seat has
MOVE_LIMIT = "move limit"


class Opening(NamedTuple):
    """An entry of a book."""

    fen: str | None
    moves: tuple[str, ...]
    """By their names."""


@dataclass(frozen=True)
class Block:
    """Games `start` to `stop` of a match.

    Between two players, games 2k and 2k + 1 make up round k. They share their seed and so their
    opening, and the seats are swapped. For a single player, each game is a round.
    """

    seed: int
    start: int
    stop: int
    opening_steps: int = 0
    """The random steps that start each game."""
    max_steps: int | None = None
    """After so many, a game for two is drawn, and a game for one has its score."""
    openings: Sequence[Opening] = ()
    """If they come from a book, one for each game."""

    def split(self, games: int) -> Iterator["Block"]:
        """In parts of so many games."""
        for start in range(self.start, self.stop, games):
            openings = self.openings[start - self.start :][:games]
            yield replace(self, start=start, stop=min(start + games, self.stop), openings=openings)


class GameRecord(NamedTuple):
    round: int
    swapped: bool
    """Whether the match's second player had seat 0."""
    seed: int
    score: float
    """The result for seat 0, or a single player's score."""
    ending: str
    """The reason. That of a forfeit goes on after a colon, with what exactly happened."""
    moves: bytes
    """Every action in the order played, as MOVE_TYPE."""
    steps: int
    returns: list[float]
    """The sum of each seat's rewards."""
    facts: dict[str, int]
    fen: str | None
    """Where it started, if a book gave the position."""

    @property
    def result(self) -> float:
        """The score of the match's first player."""
        return -self.score if self.swapped else self.score


def block_games(*players: Player) -> int:
    """The size of a match's blocks. It must not depend on the number of workers."""
    return min(player.block_games for player in players)


def warm_up(game: Game) -> None:
    """Compile the rules here, where a notice is seen, and not in every worker at once."""
    game.batch(np.zeros(1, np.int64))


def begun(game: Game, seeds: Ints, fens: Sequence[str | None]) -> Batch:
    """A new game for each seed, from its FEN if it has one."""
    batch = game.batch(seeds)
    if not any(fens):
        return batch
    assert isinstance(game, CompiledGame)
    for row, fen in enumerate(fens):
        batch.states[row] = game.varied({"fen": fen}).batch(seeds[[row]]).states[0]
    return CompiledBatch(game, batch.states)


def play_block(block: Block, *players: Player) -> list[GameRecord]:
    parts = [block] if all(player.batched for player in players) else block.split(1)
    with contextlib.ExitStack() as stack:
        for player in players:
            stack.callback(player.close)
        return [record for part in parts for record in _Games(part, players).play()]


class _Games:
    def __init__(self, block: Block, players: Sequence[Player]) -> None:
        self._block, self._players, self._game = block, players, players[0].game
        self._rounds, self._swaps = np.divmod(np.arange(block.start, block.stop), len(players))
        self._seeds = derive(block.seed, self._rounds)
        self._openings = block.openings or [Opening(None, ())] * len(self._seeds)
        self._book_steps = np.array([len(opening.moves) for opening in self._openings])
        self._batch = begun(self._game, self._seeds, [opening.fen for opening in self._openings])
        self._returns = np.zeros((len(self._seeds), self._game.seats))
        self._history: list[Ints] = []

    def play(self) -> list[GameRecord]:
        batch, limit = self._batch, self._block.max_steps
        for step in itertools.count() if limit is None else range(limit):
            if batch.over.all():
                break
            try:
                actions = self._actions(step)
            except ForfeitError as forfeit:
                # Only a player that is not `batched` can forfeit, so there is just one game.
                (seat,) = batch.waiting()[1].tolist()
                return [self._records()[0]._replace(score=2 * seat - 1, ending=forfeit.ending)]
            self._returns += batch.step(actions)
            self._history.append(actions)
        return self._records()

    def _actions(self, step: int) -> Ints:
        batch, seeds, swaps = self._batch, self._seeds, self._swaps
        rows, seats = batch.waiting()
        actions = np.full((len(batch), self._game.seats), -1)
        if step < self._block.opening_steps:
            turns = Turns.of(batch, rows, seats, derive(seeds[rows], OPENING, seats))
            actions[rows, seats] = RandomPlayer(self._game).choose(turns)
            return actions
        turns = Turns.of(batch, rows, seats, derive(seeds[rows], swaps[rows], seats))
        in_book = step < self._book_steps[rows]
        if in_book.any():
            own = turns[in_book]
            actions[own.rows, own.seats] = own.named(
                self._openings[r].moves[step] for r in own.rows
            )
        movers = np.where(in_book, OPENING, seats ^ swaps[rows])
        for index, player in enumerate(self._players):
            if own := turns[movers == index]:
                actions[own.rows, own.seats] = player.choose(own)
        return actions

    def _records(self) -> list[GameRecord]:
        batch, over = self._batch, self._batch.over
        moves = np.hstack([np.full((len(batch), 0), -1), *self._history])
        scores = batch.scores if self._game.seats == 1 else batch.scores * over
        facts = self._game.facts(batch.states)
        return [
            GameRecord(
                int(self._rounds[row]),
                bool(self._swaps[row]),
                int(self._seeds[row]),
                scores[row].item(),
                batch.ending(row) if over[row] else MOVE_LIMIT,
                moves[row][moves[row] >= 0].astype(MOVE_TYPE).tobytes(),
                int(batch.steps[row]),
                self._returns[row].tolist(),
                {name: int(values[row]) for name, values in facts.items()},
                self._openings[row].fen,
            )
            for row in range(len(batch))
        ]
