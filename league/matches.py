"""Playing a block of games between given players, side by side."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sparring.envs.arrays import Ints
from sparring.envs.batch import Batch
from sparring.envs.seeds import derive
from sparring.players.player import Player, Turns
from sparring.players.uniform import RandomPlayer

MOVE_TYPE = "<u2"
OPENING = -1  # a salt that no seat has


@dataclass(frozen=True)
class Block:
    """Games `start` to `stop` of a match. Games 2k and 2k + 1 make up round k.

    The two games of a round share their seed and so their opening, and the seats are swapped.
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
    score: int
    """The result for seat 0."""
    ending: str
    moves: bytes
    """Every action in the order played, as MOVE_TYPE."""


def play_block(block: Block, *players: Player) -> list[GameRecord]:
    game = players[0].game
    rounds, swaps = np.divmod(np.arange(block.start, block.stop), len(players))
    seeds = derive(block.seed, rounds)
    batch = Batch.new(game, seeds)
    history: list[Ints] = []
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
        batch.step(actions)
        history.append(actions)

    moves = np.hstack(history)
    return [
        GameRecord(
            int(rounds[row]),
            bool(swaps[row]),
            int(seeds[row]),
            int(batch.scores[row]),
            batch.ending(row),
            _packed(moves[row]),
        )
        for row in range(len(batch))
    ]


def _packed(actions: Ints) -> bytes:
    return actions[actions >= 0].astype(MOVE_TYPE).tobytes()
