"""Setting up positions and asking players about them."""

from pathlib import Path

import numpy as np
import pytest

from sparring.envs import make
from sparring.envs.compiled_batch import CompiledBatch
from sparring.envs.registry import GAMES, find_game
from sparring.envs.seeds import derive
from sparring.envs.tetris.pieces import NAMES
from sparring.envs.tetris.rules import PIECE, STACKS
from sparring.players.player import Turns
from sparring.players.uniform import RandomPlayer

VARIANTS = [
    *GAMES,
    "betting:chips=3,matches=2",
    "chess:rules=king-capture,max_plies=60",
    "chess:invalid=penalise,max_attempts=3,shaping=true,starts=kings-and-rooks+kings-and-pawns",
    "chess:rules=king-capture,encoding=pieces,invalid=penalise,shaping=true",
    "chess:rules=king-capture,encoding=pieces,extra_queens=8,starts=kings-and-pawns",
    "2048:rules=standard",
    "tetris:num_rows=4,num_cols=4",
    "tetris:num_rows=20,num_cols=7,time_limit=null",
    "tetris:time_limit=5",
]


def after(game, moves=(), copies=1):
    """A batch of games that have all had these moves. A simultaneous move is a pair."""
    batch = find_game(game).batch(np.arange(copies))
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


def from_fen(fen, *moves, **options):
    """A chess environment in this position, after these moves in UCI notation."""
    env = make("chess", fen=fen, **options)
    env.reset(seed=0)
    for move in moves:
        env.step(legal_moves(env)[move])
    return env


def legal_moves(env):
    """The mover's legal actions, by name."""
    mask = env.observe(env.agent_selection)["action_mask"]
    return {env.action_name(action): action for action in np.flatnonzero(mask)}


def relisted(env):
    """The environment, with its legal actions listed again after an edit of its state."""
    env._batch = CompiledBatch(env.game, env.batch.states)
    return env


def with_grid(drawing, piece, **options):
    """A Tetris environment with these rows, from the top down, and this piece to place."""
    grid = np.array([[int(cell) for cell in row] for row in drawing.split("/")])
    env = make("tetris", num_rows=len(grid), num_cols=grid.shape[1], **options)
    env.reset(seed=0)
    state = env.batch.states[0]
    env.game.grid(state)[:], state[PIECE] = grid, NAMES.index(piece)
    state[STACKS : STACKS + grid.shape[1]] = np.maximum.accumulate(grid).sum(axis=0)
    return relisted(env)


def shared_file(name):
    """A public test file from beside the checkout. The test is skipped if that is absent."""
    path = Path(__file__).resolve().parents[3] / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"There is no {path}.")
    return path
