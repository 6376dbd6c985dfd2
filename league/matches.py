"""Playing a block of games between given players, side by side."""

import itertools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sparring.envs.arrays import Ints
from sparring.envs.game import Game
from sparring.envs.seeds import derive
from sparring.players.player import Player, Turns
from sparring.players.uniform import RandomPlayer

BLOCK_GAMES = 100  # fixed, so that the games do not depend on the number of workers
MOVE_TYPE = "<u2"
OPENING = -1  # a salt that no seat has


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


class GameRecord(NamedTuple):
    round: int
    swapped: bool
    """Whether the match's second player had seat 0."""
    seed: int
    score: float
    """The result for seat 0, or a single player's score."""
    ending: str
    moves: bytes
    """Every action in the order played, as MOVE_TYPE."""
    steps: int
    returns: list[float]
    """The sum of each seat's rewards."""
    facts: dict[str, int]

    @property
    def result(self) -> float:
        """The score of the match's first player."""
        return -self.score if self.swapped else self.score


def blocks(seed: int, games: int, opening_steps: int = 0) -> list[Block]:
    bounds = itertools.pairwise([*range(0, games, BLOCK_GAMES), games])
    return [Block(seed, start, stop, opening_steps) for start, stop in bounds]


def warm_up(game: Game) -> None:
    """Compile the rules here, where a notice is seen, and not in every worker at once."""
    game.batch(np.zeros(1, np.int64))


def play_block(block: Block, *players: Player) -> list[GameRecord]:
    game = players[0].game
    rounds, swaps = np.divmod(np.arange(block.start, block.stop), len(players))
    seeds = derive(block.seed, rounds)
    batch = game.batch(seeds)
    history: list[Ints] = []
    returns = np.zeros((len(batch), game.seats))
    while not batch.over.all():
        rows, seats = batch.waiting()
        actions = np.full((len(batch), game.seats), -1)
        if len(history) < block.opening_steps:
            turns = Turns.of(batch, rows, seats, derive(seeds[rows], OPENING, seats))
            actions[rows, seats] = RandomPlayer(game).choose(turns)
        else:
            turns = Turns.of(batch, rows, seats, derive(seeds[rows], swaps[rows], seats))
            for index, player in enumerate(players):
                if own := turns[seats ^ swaps[rows] == index]:
                    actions[own.rows, own.seats] = player.choose(own)
        returns += batch.step(actions)
        history.append(actions)

    moves = np.hstack([np.full((len(batch), 0), -1), *history])
    facts = game.facts(batch.states)
    return [
        GameRecord(
            int(rounds[row]),
            bool(swaps[row]),
            int(seeds[row]),
            batch.scores[row].item(),
            batch.ending(row),
            _packed(moves[row]),
            int(batch.steps[row]),
            returns[row].tolist(),
            {name: int(values[row]) for name, values in facts.items()},
        )
        for row in range(len(batch))
    ]


def _packed(actions: Ints) -> bytes:
    return actions[actions >= 0].astype(MOVE_TYPE).tobytes()
