"""Setting up positions and asking players about them."""

import numpy as np

from sparring.envs.batch import Batch
from sparring.envs.registry import find_game
from sparring.envs.seeds import derive
from sparring.players.player import Turns
from sparring.players.uniform import RandomPlayer


def after(game, moves=(), copies=1):
    """A batch of games that have all had these moves. A simultaneous move is a pair."""
    batch = Batch.new(find_game(game), np.arange(copies))
    for move in moves:
        batch.step(np.full(batch.legal_counts.shape, move))
    return batch


def turns_of(batch, seed=0):
    rows, seats = batch.waiting()
    return Turns.of(batch, rows, seats, derive(seed, rows, seats))


def step_with(player, batch, seed=0):
    turns = turns_of(batch, seed)
    actions = np.zeros_like(batch.legal_counts)
    actions[turns.rows, turns.seats] = player.choose(turns)
    return batch.step(actions)


def scattered(game, steps, count=200):
    """Games after `steps` random steps. Some may be over."""
    batch = after(game, copies=count)
    for _ in range(steps):
        step_with(RandomPlayer(batch.game), batch)
    return batch
