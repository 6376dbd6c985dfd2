"""Test helpers that set up positions and let players move in them."""

from pathlib import Path

import numpy as np
import pytest

from sparring.core.seeds import derive
from sparring.envs import make
from sparring.envs.compiled.game import CompiledBatch
from sparring.envs.games.tetris.pieces import NAMES
from sparring.envs.games.tetris.rules import COLUMN_HEIGHTS, PIECE
from sparring.envs.registry import GAMES, find_game
from sparring.players.baselines.uniform import RandomPlayer
from sparring.players.player import Turns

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


def batch_after(game, moves=(), copies=1):
    """Return a batch of games that have all had these moves. A simultaneous move is a pair."""
    batch = find_game(game).batch(np.arange(copies))
    for move in moves:
        batch.step(np.full(batch.legal_counts.shape, move))
    return batch


def turns_of(batch, seed=0):
    """Return the `Turns` for every decision that the batch's next step needs."""
    rows, seats = batch.pending_decisions()
    return Turns.of(batch, rows, seats, derive(seed, rows, seats))


def step_with(player, batch, seed=0):
    """Step the batch with `player` acting for every seat, and return the rewards."""
    turns = turns_of(batch, seed)
    actions = np.zeros_like(batch.legal_counts)
    actions[turns.rows, turns.seats] = player.choose(turns)
    return batch.step(actions)


def random_positions(game, steps, count=200):
    """Return a batch of `count` games after `steps` random steps. Some may be over."""
    batch = batch_after(game, copies=count)
    for _ in range(steps):
        step_with(RandomPlayer(batch.game), batch)
    return batch


def from_fen(fen, *moves, **options):
    """Return a chess environment in this position, after these moves in UCI notation."""
    env = make("chess", fen=fen, **options)
    env.reset(seed=0)
    for move in moves:
        env.step(legal_moves(env)[move])
    return env


def legal_moves(env):
    """Return the mover's legal actions, keyed by name."""
    mask = env.observe(env.agent_selection)["action_mask"]
    return {env.action_name(action): action for action in np.flatnonzero(mask)}


def refresh_legal_actions(env):
    """Recompute the environment's legal actions after an edit of its state, and return it."""
    env._batch = CompiledBatch(env.game, env.batch.states)
    return env


def with_grid(drawing, piece, **options):
    """Return a Tetris environment with these rows, from the top down, and this piece to place."""
    grid = np.array([[int(cell) for cell in row] for row in drawing.split("/")])
    env = make("tetris", num_rows=len(grid), num_cols=grid.shape[1], **options)
    env.reset(seed=0)
    state = env.batch.states[0]
    env.game.grid(state)[:], state[PIECE] = grid, NAMES.index(piece)
    state[COLUMN_HEIGHTS : COLUMN_HEIGHTS + grid.shape[1]] = np.maximum.accumulate(grid).sum(axis=0)
    return refresh_legal_actions(env)


def shared_file(name):
    """Return the path of a public test file beside the checkout, or skip the test if absent."""
    path = Path(__file__).resolve().parents[3] / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"There is no {path}.")
    return path
