"""Tests of chess against python-chess and `chess_v6`, move by move in seeded random games."""

import chess
import numpy as np
import pytest

from sparring.core.jit import compiled
from sparring.envs import make
from sparring.envs.games.chess.fen import START
from sparring.envs.games.chess.moves import MAX_MOVES
from sparring.envs.games.chess.rules import action_to_move
from sparring.envs.registry import find_game


@compiled
def decode(state, actions, out):
    for index in range(len(actions)):
        out[index] = action_to_move(state, actions[index])


def packed(move):
    return move.from_square | move.to_square << 6 | ((move.promotion or 1) - 1) << 12


def ending_of(board, moves):
    if not moves and board.is_check():
        return "checkmate"
    if board.is_insufficient_material():
        return "insufficient material"
    if not moves:
        return "stalemate"
    if board.halfmove_clock >= 100:
        return "fifty moves"
    return "threefold repetition" if board.halfmove_clock >= 8 and board.is_repetition() else None


def play_side_by_side(fen, seed):
    """Check each position of one random game, and return how it ended."""
    batch = find_game("chess", fen=fen, max_plies=None).batch(np.array([seed]))
    board, generator = chess.Board(fen), np.random.default_rng(seed)
    state, ours = batch.states[0], np.empty(MAX_MOVES, np.int64)
    while True:
        theirs = {packed(move): move for move in board.legal_moves}
        if ending := ending_of(board, theirs):
            break
        seat = int(not board.turn)
        count = batch.legal_counts[0, seat]
        decode(state, batch.legal[0, seat, :count], ours)
        assert sorted(ours[:count].tolist()) == sorted(theirs), board.fen()
        index = int(generator.random() * count)
        board.push(theirs[ours[index]])
        batch.step(batch.legal[:, :, index])
    assert batch.over[0]
    assert (batch.ending(0), batch.game.fen_of(state)) == (ending, board.fen())
    assert batch.scores[0] == (0 if ending != "checkmate" else -1 if board.turn else 1)
    return ending


@pytest.mark.slow
def test_python_chess_agrees_on_every_move_and_ending():
    """Whole games are long, so most start near an ending of some kind."""
    games = {
        START: 100,
        "r3k2r/p1ppqpb1/bn2pnp1/3PN3/1p2P3/2N2Q1p/PPPBBPPP/R3K2R w KQkq - 0 1": 30,
        "4k3/p1p1p1p1/8/1P1P1P1P/p1p1p1p1/8/1P1P1P1P/4K3 w - - 0 1": 30,
        "r3k2r/8/8/8/8/8/8/R3K2R w KQkq - 85 60": 400,
        "7k/8/5KQ1/8/8/8/8/8 w - - 70 60": 500,
        "8/8/8/3kb3/8/3KN3/8/8 b - - 80 60": 500,
        "k1b5/1p1p4/1P1P4/8/8/4p1p1/4P1P1/5B1K w - - 0 1": 440,
    }
    endings = {
        play_side_by_side(fen, seed) for fen, count in games.items() for seed in range(count)
    }
    assert len(endings) == 5


@pytest.mark.filterwarnings("ignore:The old environment creation API")
def test_actions_are_numbered_as_in_chess_v6():
    peer = pytest.importorskip("pettingzoo.classic.chess.chess_utils")
    env, generator, promotions = make("chess"), np.random.default_rng(0), 0
    for seed in range(8):
        env.reset(seed=seed)
        board = chess.Board()
        while not env.batch.over[0]:
            actions = np.flatnonzero(env.last()[0]["action_mask"]).tolist()
            assert actions == sorted(peer.legal_moves(board))
            action = generator.choice(actions)
            move = peer.action_to_move(board, action, int(not board.turn))
            assert env.action_name(action) == move.uci()
            promotions += bool(move.promotion)
            board.push(move)
            env.step(action)
    assert promotions
